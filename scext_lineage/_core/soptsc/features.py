"""The coordinates in which cells are compared."""

import numpy as np

from scext_lineage._core.geometry.pca import MOST_AXES, principal_axes
from scext_lineage._core.geometry.weights import axis_weights, settled_share, unit_rows
from scext_lineage._core.parallel import in_threads, slices

MOST_FITTED = 20_000
MOST_SAMPLED = 3000
"""Cells among which neighbours are found for the weights: few enough for an exact search."""
LIFT = 0.3
"""A constant column, in root mean square lengths, that keeps cells near the centre together on the unit sphere."""
NEGLIGIBLE = 1e-5
"""An axis with less than this share of the largest variance is rounding error, as where columns add up to one."""
STRAY = 30
"""A few cells this many times as far out as the rest would claim an axis, and shrink all others to nothing."""
BLOCK_CELLS = 16_384


def weighted_features(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the cells' principal components, weighted, with each cell scaled to unit length.

    By variance alone, one large component decides who is a neighbour and many noisy ones blur it. So each is weighted
    by the root of the share of it that neighbours have in common, over its standard deviation.
    """
    fitted = points[rng.choice(len(points), min(len(points), MOST_FITTED), replace=False)]
    remoteness = np.abs(fitted - np.median(fitted[:MOST_SAMPLED], axis=0)).max(axis=1)
    fitted = fitted[remoteness <= (STRAY * np.quantile(remoteness, 0.95) or np.inf)]
    axes = principal_axes(fitted, MOST_AXES)
    kept = axes.variances > NEGLIGIBLE * axes.variances[0]
    axes = axes.only(kept)
    features = np.full((len(points), kept.sum() + 1), LIFT, np.float32)
    weights = np.ones(kept.sum())
    if kept.any():
        sample = axes.project(fitted[:MOST_SAMPLED])
        share = settled_share(sample, axes.variances, trust=0.5, whitening=0.5, on_sphere=True)
        weights = axis_weights(share, axes.variances, trust=0.5, whitening=0.5)

    def fill(rows: slice) -> None:
        features[rows, :-1] = axes.project(points[rows], weights)
        features[rows] = unit_rows(features[rows])

    in_threads(fill, slices(len(points), BLOCK_CELLS))
    return features
