"""The weighting of principal axes: by how much of each is signal, and against its size."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest

PROBES = 2000
"""Enough cells to know a share to about 0.02."""
LEAST_SHARE = 0.01
"""Below the error of the estimate, so that no axis is dropped on chance alone."""
ROUNDS = 3
"""Shares and neighbours depend on each other. With many more rounds, an axis of noise confirms itself."""


def signal_share(sample: np.ndarray, k: int, space: np.ndarray | None = None) -> np.ndarray:
    """Return how much of each axis a cell shares with its `k` neighbours: near 0 for noise, near 1 for structure.

    `sample` is shuffled. Neighbours are found in `space`, which has the same rows, and by default is `sample` itself.
    """
    space, centred = sample if space is None else space, sample - sample.mean(axis=0, dtype=np.float64)
    around = centred[nearest(space, space[:PROBES], min(k + 1, len(sample))).indices[:, 1:]].mean(axis=1)
    probes = centred[:PROBES]
    variances = np.square(probes).mean(axis=0)
    shared = np.divide((around * probes).mean(axis=0), variances, out=np.zeros_like(variances), where=variances > 0)
    return np.clip(shared, LEAST_SHARE, 1).astype(np.float32)


def settled_share(
    sample: np.ndarray, variances: np.ndarray, *, trust: float, whitening: float, on_sphere: bool = False
) -> np.ndarray:
    """Return `signal_share` among neighbours that are found anew under the `axis_weights` that it gives."""
    k = min(int(np.clip(0.6 * np.sqrt(len(sample)), 5, 20)), max(len(sample) // 3, 1))
    weights = axis_weights(np.ones(len(variances)), variances, trust=0, whitening=0)
    for _ in range(ROUNDS):
        space = sample * weights.astype(np.float32)
        share = signal_share(sample, k, unit_rows(space) if on_sphere else space)
        weights = axis_weights(share, variances, trust=trust, whitening=whitening)
    return share


def axis_weights(share: np.ndarray, variances: np.ndarray, *, trust: float, whitening: float) -> np.ndarray:
    """Weigh each axis by `share ** trust / spread ** whitening`, so that the total variance is 1."""
    spreads = np.sqrt(variances)
    weights = np.divide(share**trust, spreads**whitening, out=np.zeros(len(spreads)), where=spreads > 0)
    return weights / (np.linalg.norm(weights * spreads) or 1.0)


def main_axes(weights: np.ndarray, variances: np.ndarray, held: float) -> np.ndarray:
    """Return the fewest axes that hold this share of the weighted variance, from the largest down."""
    weighted = weights**2 * variances
    ranked = np.argsort(-weighted, kind="stable")
    return ranked[: 1 + np.searchsorted(weighted[ranked].cumsum(), held * weighted.sum())]


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; rows of zeros stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.where(lengths > 0, lengths, 1)[:, None]
