"""Small groups of like cells, whose mean expression is nearly free of noise, and how those of two data sets match."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.ingest.mixture import STEADY_CELLS
from scext_lineage._core.ingest.space import SPREAD_FLOOR

SMOOTHED_OVER = 15
"""Neighbours, as in scanpy. Averaging twice over them leaves little of a cell's noise for k-means to split."""
CELLS_PER_STATE, MOST_STATES = 25, 200
"""States just large enough for a steady mean. A small data set has as many as the root of its size, if that is more."""
MUTUAL = 1.5
"""A state is a match if its squared distance is within this factor of the best for the same state of the reference."""
SHIFT_ROUNDS = 3
"""Matches and shift settle within these."""
BEST_AGREEMENT = 0.01
"""Of a cell's squared noise: states of one type differ by this much even within one batch."""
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
    distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])  # copies would pass for a steady state
    cells, points = cells[distinct], points[distinct]
    near = nearest(points, points, int(np.clip(len(points) // SMOOTHED_OVER, 1, SMOOTHED_OVER))).indices
    count = min(max(len(points) // CELLS_PER_STATE, int(np.sqrt(len(points)))), MOST_STATES)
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
    """Return how badly each new state matches its nearest known one, and the shift of each gene among those that match.

    That is their squared distance after the shift, in units of what is usual for the batch. It counts for less the more
    both leave the reference's mean in one direction, as a type does that a batch has only made stronger or weaker.
    """
    noise = np.mean([np.average(states.variances, axis=0, weights=states.sizes) for states in (known, new)], axis=0)
    noise += SPREAD_FLOOR * noise.mean() + 1e-30
    signal = (known.signal() + new.signal()) / 2 + 1e-30
    weights = np.sqrt(signal / (signal + noise) / noise)
    centre = np.average(known.means, axis=0, weights=known.steadiness())
    ours, theirs = ((states.means - centre) * weights for states in (known, new))
    our_error, their_error = (states.errors() @ np.square(weights) for states in (known, new))

    shift = np.zeros(len(weights))
    for _ in range(SHIFT_ROUNDS):
        moved = theirs - shift
        our_squares, their_squares = np.square(ours).sum(1) - our_error, np.square(moved).sum(1) - their_error
        squares = np.maximum(their_squares[:, None] + our_squares - 2 * moved @ ours.T, 0)
        match, least = squares.argmin(axis=1), squares.min(axis=1)
        votes = new.steadiness() * known.steadiness()[match] * (least <= MUTUAL * squares.min(axis=0)[match])
        shift = votes @ (theirs - ours[match]) / votes.sum()

    order = np.argsort(least)
    usual = least[order[np.searchsorted(votes[order].cumsum(), votes.sum() / 2)]]
    lengths = np.maximum(our_squares, LEAST_SIGNAL * our_error)[match]
    lengths *= np.maximum(their_squares, LEAST_SIGNAL * their_error)
    cosine = np.einsum("ij,ij->i", moved, ours[match]) / (np.sqrt(lengths) + 1e-30)
    relative = least / (usual + BEST_AGREEMENT * noise @ np.square(weights))
    return relative * np.sqrt(np.maximum(1 - cosine, 0)), shift / weights
