"""Two shapes that settle a split whatever the graph says: an empty gap, and one Gaussian cloud."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.soptsc.borders import discriminants

MOST_TESTED = 2000
"""Cells on which a shape is judged: their sampling error is well below the thresholds."""
BANDWIDTH = 0.4
"""In standard deviations of a side: the usual rule of thumb for the density of a hundred cells."""
MOST_DIRECTIONS = 30
GAUSSIAN_MISFIT = 0.15
"""Quantiles that miss the normal law's by less than this, in standard deviations, show no second mode."""
CHANCE_MISFIT = 1.8
"""n Gaussian points seldom miss their quantiles by more than this over the root of n."""
MOST_MISFIT = 0.45
"""Two equal groups that lie well apart miss them by more, however few their cells."""


class Rows(NamedTuple):
    """Some cells' coordinates, which are not copied since only a sample is read."""

    points: np.ndarray
    positions: np.ndarray


def gap_depth(features: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return how many times denser the cells are at the lower of two groups' peaks than anywhere between them.

    Each half of the cells is laid along the direction that parts the groups in the other half.
    """
    sides = [cells[:: -(-2 * len(cells) // MOST_TESTED)] for cells in (first, second)]
    if min(map(len, sides)) < 2:
        return 0.0
    places = []
    for fitted, held in ((0, 1), (1, 0)):
        halves = [cells[fitted::2] for cells in sides]
        slopes = discriminants(features[np.concatenate(halves)], np.repeat([0, 1], list(map(len, halves)))).slopes
        along = [features[cells[held::2]] @ (slopes[1] - slopes[0]) for cells in sides]
        if (distance := along[1].mean() - along[0].mean()) <= 0:
            return 0.0
        places.append([(own - along[0].mean()) / distance for own in along])
    own, other = (np.concatenate(halves) for halves in zip(*places, strict=True))
    width = BANDWIDTH * np.sqrt((own.var() + other.var()) / 2) + 1e-3
    grid = np.linspace(np.median(own), np.median(other), 21)
    density = np.full(len(grid), 0.5)  # a count of zero stands for a half
    for cells, side in ((first, own), (second, other)):
        density += len(cells) * np.exp(-0.5 * ((side[:, None] - grid) / width) ** 2).mean(axis=0)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return float((peaks / density).max())


def is_gaussian(rows: Rows, parts: list[np.ndarray]) -> bool:
    """Tell whether, in the direction of each part, the standardised quantiles are close to the normal law's."""
    every = -(-sum(map(len, parts)) // MOST_TESTED)
    parts = [part[::every] for part in parts]
    sample = rows.points[rows.positions[np.concatenate(parts)]].astype(np.float64)
    sample -= sample.mean(axis=0)
    means = group_means(sample, np.repeat(np.arange(len(parts)), list(map(len, parts))))
    along = np.sort(means[:: -(-len(means) // MOST_DIRECTIONS)] @ sample.T, axis=1)
    spread = along.std(axis=1, keepdims=True)
    expected = spread * ndtri((np.arange(len(sample)) + 0.5) / len(sample))
    allowed = np.clip(CHANCE_MISFIT / np.sqrt(len(sample)), GAUSSIAN_MISFIT, MOST_MISFIT)
    return bool((((along - expected) ** 2).mean(axis=1, keepdims=True) <= (allowed * spread) ** 2).all())
