"""One space for the reference and the new cells, from samples of both on the genes that they share."""

import numpy as np

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.geometry.weights import unit_rows

N_AXES = 50
"""As many as a reference is usually fitted on."""
SPREAD_FLOOR = 0.1
"""Of the mean spread, added to each gene's, so that a gene seen in one cell gets no great weight."""
SAMPLED_CELLS, SAMPLED_PER_GROUP = 5000, 100
"""Enough to find the axes, and to place each group's mean within a tenth of its scatter."""


def even_sample(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return rising positions: all cells of the small groups, and equally many of each large one."""
    sizes = np.bincount(groups)
    ordered, wanted = np.sort(sizes), max(SAMPLED_CELLS, SAMPLED_PER_GROUP * len(sizes))
    totals = ordered.cumsum() + ordered * np.arange(len(sizes))[::-1]
    most = int(np.ceil(np.interp(wanted, np.append(0, totals), np.append(0, ordered))))
    return np.sort(np.concatenate([rng.choice(own, min(len(own), most), replace=False) for own in members(groups)]))


def gain(profiles: np.ndarray, batch: np.ndarray) -> float:
    """Return the factor that brings a batch to the units of the reference's `profiles`, as between two logarithms.

    Each cell is regressed on the profile that it resembles most, so neither its noise nor the batch's make-up matters.
    """
    lengths = batch @ unit_rows(profiles).T
    slopes = lengths.max(axis=1) / np.maximum(np.linalg.norm(profiles, axis=1)[lengths.argmax(axis=1)], 1e-30)
    return float(1 / np.median(slopes)) if np.median(slopes) > 0 else 1.0


def common_axes(parts: list[np.ndarray]) -> np.ndarray:
    """Return genes by axes: the principal directions of the variation within each of the data sets.

    Genes are divided by the root of their spread: halfway between the few strong genes deciding, and all being equal.
    """
    cells = np.vstack([part - part.mean(axis=0) for part in parts])
    spread = np.sqrt(np.einsum("ij,ij->j", cells, cells) / len(cells))
    weights = (spread + SPREAD_FLOOR * spread.mean()) ** -0.5
    cells *= weights
    axes = principal_axes(cells, N_AXES)
    return (weights[:, None] * axes.directions / np.sqrt(axes.variances[0]))[:, axes.variances > 0].astype(np.float32)
