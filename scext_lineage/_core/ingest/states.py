"""Small groups of like cells, whose mean expression is nearly free of noise, and how those of two data sets match."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.geometry.neighbors import nearest
from scext_lineage._core.ingest.mixture import STEADY_CELLS
from scext_lineage._core.ingest.space import SPREAD_FLOOR

SMOOTHED_OVER = 15
"""Neighbours, as in scanpy. Averaging twice over them leaves little of a cell's noise for k-means to split."""
MOST_STATES = 200
"""Up to here there are as many states as the root of the number of cells: small enough to be of one kind."""
MUTUAL = 1.5
"""A state is a match if its squared distance is within this factor of the best for the same state of the reference."""
SHIFT_ROUNDS = 2
BEST_AGREEMENT = 0.02
"""States of one type differ by this much correlation even within one batch."""
LEAST_SIGNAL = 0.2
"""The share of a squared length that is kept however large its sampling error seems."""


class States(NamedTuple):
    """One row a state."""

    centres: np.ndarray
    """In the common space."""
    squares: np.ndarray
    """The mean squared distance of its cells from the centre."""
    means: np.ndarray
    variances: np.ndarray
    sizes: np.ndarray

    def steadiness(self) -> np.ndarray:
        """Return a weight that grows with size, but lets no common type outvote the others."""
        return self.sizes / (self.sizes + STEADY_CELLS)

    def errors(self) -> np.ndarray:
        """Return the sampling variance of each mean."""
        return self.variances / self.sizes[:, None]

    def signal(self) -> np.ndarray:
        """Return each gene's variance between the states."""
        deviations = self.means - np.average(self.means, axis=0, weights=self.steadiness())
        return np.maximum(np.average(np.square(deviations) - self.errors(), axis=0, weights=self.steadiness()), 0)


def states_of(cells: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> States:
    """Group cells by their `points` in the common space. Rare kinds get states of their own."""
    near = nearest(points, points, int(np.clip(len(points) // SMOOTHED_OVER, 1, SMOOTHED_OVER))).indices
    count = min(int(1.5*np.sqrt(len(points))), MOST_STATES)
    state = kmeans(points[near].mean(axis=1)[near].mean(axis=1), count, rng, steps=6, power=4).labels
    sizes = np.bincount(state)

    def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = group_means(values, state)
        sums = group_means(np.square(values - means[state]), state) * sizes[:, None]
        pooled = sums.sum(axis=0) / max(len(state) - len(sizes), 1)
        return means.astype(np.float64), (sums + pooled) / sizes[:, None]  # pooled: a state of one cell has no variance

    centres, spreads = moments(points)
    return States(centres.astype(np.float32), spreads.sum(axis=1), *moments(cells), sizes)


def mismatch(known: States, new: States) -> tuple[np.ndarray, np.ndarray]:
    """Return how badly each new state matches its best known one, and the shift of each gene among those that match.

    It is the geometric mean of two values of 1 - correlation: of the states' deviations from the reference's mean, and
    of the states themselves, in units of what the batch's matching states have. Genes weigh as they tell states apart.
    """
    noise = sum(np.average(states.variances, axis=0, weights=states.sizes) for states in (known, new)) / 2
    noise = noise + SPREAD_FLOOR * np.mean(noise) + 1e-30
    signal = (known.signal() + new.signal()) / 2 + 1e-30
    weights = np.sqrt(signal / (signal + noise) / np.sqrt(noise))
    ours, theirs = known.means * weights, new.means * weights
    our_error, their_error = known.errors() @ weights**2, new.errors() @ weights**2

    shift = np.zeros(len(weights))
    for _ in range(SHIFT_ROUNDS):
        moved = theirs - shift
        squares = (np.square(moved).sum(axis=1) - their_error)[:, None] + np.square(ours).sum(axis=1) - our_error
        squares = np.maximum(squares - 2 * moved @ ours.T, 0)
        match = squares.argmin(axis=1)
        votes = new.steadiness() * known.steadiness()[match] * (squares.min(1) <= MUTUAL * squares.min(0)[match])
        shift = votes @ (theirs - ours[match]) / votes.sum()

    def discord(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        lengths = np.outer(_true_lengths(other, their_error), _true_lengths(one, our_error))
        return np.maximum(1 - (other @ one.T / lengths).max(axis=1), 0)

    centre, flat = np.average(ours, axis=0, weights=known.steadiness()), weights / np.linalg.norm(weights)
    of_deviations = discord(ours - centre, theirs - shift - centre)
    of_profiles = discord(*(means - np.outer(means @ flat, flat) for means in (ours, theirs - shift)))
    order = np.argsort(of_profiles)
    usual = of_profiles[order[np.searchsorted(votes[order].cumsum(), votes.sum() / 2)]]
    return np.sqrt(of_deviations * of_profiles / (usual + BEST_AGREEMENT)), shift / weights


def _true_lengths(rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    squares = np.square(rows).sum(axis=1)
    return np.sqrt(np.maximum(squares - errors, LEAST_SIGNAL * errors)) + 1e-30
