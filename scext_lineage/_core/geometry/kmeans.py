"""k-means. scikit-learn's spends longer on its set-up than these small problems take, and seeds one at a time."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import group_means, renumbered
from scext_lineage._core.geometry.nearest import nearest

SAMPLED_PER_GROUP = 24
"""Enough points to place a centre within a fifth of its group's spread."""
FEWEST_SAMPLED = 3000
SEEDING_ROUNDS = 8
"""Seeds are drawn in this many batches: up to nine seeds one at a time, and thousands in as few passes."""


class Partition(NamedTuple):
    """Groups are numbered without gaps."""

    labels: np.ndarray
    centres: np.ndarray


def kmeans(points: np.ndarray, count: int, rng: np.random.Generator, *, steps: int = 3, power: float = 2) -> Partition:
    """Split points into at most `count` compact groups, whose centres are fitted on a sample.

    The odds of a seed are its distance from earlier ones to this `power`: 2 is k-means++, and 4 gives rare kinds
    a group of their own.
    """
    size = max(FEWEST_SAMPLED, SAMPLED_PER_GROUP * count)
    sample = points if len(points) <= size else points[np.sort(rng.choice(len(points), size, replace=False))]
    fitted = lloyd(sample, _seeds(sample, min(count, len(sample)), rng, power), steps)
    return fitted if sample is points else lloyd(points, fitted.centres, 0)


def lloyd(points: np.ndarray, centres: np.ndarray, steps: int) -> Partition:
    """Move the centres to their points' means, up to `steps` times. Centres without points are dropped."""
    labels = nearest(centres, points, 1).indices[:, 0]
    for _ in range(steps):
        centres, earlier = group_means(points, labels), labels
        labels = nearest(centres, points, 1).indices[:, 0]
        if np.array_equal(labels, earlier):
            break
    return Partition(renumbered(labels), centres[np.bincount(labels, minlength=len(centres)) > 0])


def _seeds(points: np.ndarray, count: int, rng: np.random.Generator, power: float) -> np.ndarray:
    seeds = [points[rng.integers(len(points), size=1)]]
    remoteness = np.full(len(points), np.inf)
    for batch in np.array_split(np.arange(count - 1), min(SEEDING_ROUNDS, count - 1)) if count > 1 else ():
        remoteness = np.minimum(remoteness, nearest(seeds[-1], points, 1).distances[:, 0])
        if not remoteness.any():
            break
        odds = (remoteness / remoteness.max()) ** power
        size = min(len(batch), int(np.count_nonzero(odds)))
        seeds.append(points[rng.choice(len(points), size, replace=False, p=odds / odds.sum())])
    return np.vstack(seeds)
