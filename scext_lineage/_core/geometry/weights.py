"""How much of each axis is signal."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest

PROBES = 2000
"""Enough cells to know a share to about 0.02."""
LEAST_SHARE = 0.01
"""Below the error of the estimate, so that no axis is dropped on chance alone."""


def signal_share(sample: np.ndarray, k: int, space: np.ndarray | None = None) -> np.ndarray:
    """Return how much of each axis a cell shares with its `k` neighbours: near 0 for noise, near 1 for structure.

    `sample` is shuffled. Neighbours are found in `space`, which has the same rows, and by default is `sample` itself.
    An axis is weighted by `share ** a / variance ** b`, where `b` says how far to whiten.
    """
    space, centred = sample if space is None else space, sample - sample.mean(axis=0, dtype=np.float64)
    around = centred[nearest(space, space[:PROBES], min(k + 1, len(sample))).indices[:, 1:]].mean(axis=1)
    probes = centred[:PROBES]
    variances = np.square(probes).mean(axis=0)
    shared = np.divide((around * probes).mean(axis=0), variances, out=np.zeros_like(variances), where=variances > 0)
    return np.clip(shared, LEAST_SHARE, 1).astype(np.float32)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; rows of zeros stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.where(lengths > 0, lengths, 1)[:, None]
