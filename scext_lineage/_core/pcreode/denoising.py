"""Cells averaged with their neighbours."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.neighbors import nearest

MOST_NEIGHBORS = 20
PASSES = 2


class Denoised(NamedTuple):
    """Where cells lie without their noise."""

    positions: np.ndarray
    neighbors: np.ndarray
    """The cells that each position averages."""
    noise: float
    """The standard deviation of what was removed, in its widest direction."""


def denoise(points: np.ndarray) -> Denoised:
    """Average each cell's neighbours, then those of that average, which no longer lean towards the cell's own noise."""
    k = int(np.clip(np.sqrt(len(points)) / 2.5, 1, MOST_NEIGHBORS))
    positions = points
    for _ in range(PASSES):
        neighbors = nearest(points, positions, k).indices
        positions = averaged(points, neighbors, np.ones(len(points), np.float32))
    removed = (points - positions).astype(np.float64)
    return Denoised(positions, neighbors, widest_spread(removed.T @ removed / len(points)))


def averaged(points: np.ndarray, neighbors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the points that each row of `neighbors` lists."""
    means = np.zeros((len(neighbors), points.shape[1]), np.float32)
    _fill_means(points, neighbors, weights, means)
    return means


def widest_spread(second_moments: np.ndarray) -> float:
    """Return the root mean square of some offsets along the direction in which it is greatest."""
    return float(np.sqrt(max(np.linalg.eigvalsh(second_moments)[-1], 0)))


@kernel
def _fill_means(points: np.ndarray, neighbors: np.ndarray, weights: np.ndarray, means: np.ndarray) -> None:
    for i in range(len(means)):
        total = np.float32(0)
        for j in neighbors[i]:
            total += weights[j]
        for j in neighbors[i]:
            share = weights[j] / total
            for axis in range(means.shape[1]):
                means[i, axis] += share * points[j, axis]
