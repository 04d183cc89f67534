"""Settling the borders between groups of cells.

A cell's neighbours are few and noisy. Gaussian groups with one shared covariance rest on all cells, and look along the
directions that part these particular groups.
"""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.soptsc.pieces import Links

STEPS = 4
"""More change no figure of accuracy."""
RIDGE = 0.05
"""Share of the mean variance that is added in every direction, for groups with fewer cells than axes."""
MOST_SAMPLED = 5000
"""Enough cells to know the shared covariance of 50 axes to a tenth."""
BLOCK_CELLS = 16_384


class Discriminants(NamedTuple):
    """A cell's log odds of being in each group are `cell @ slopes.T + intercepts`, up to a constant."""

    means: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray


def group_sums(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sum of each group's rows, in double precision."""
    sums = np.zeros((groups.max() + 1, features.shape[1]))
    _add_rows(features, groups.astype(np.int32, copy=False), sums)
    return sums


def discriminants(features: np.ndarray, groups: np.ndarray) -> Discriminants:
    """Fit Gaussian groups with a shared covariance. Groups are numbered without gaps."""
    sizes, every = np.bincount(groups), -(-len(features) // MOST_SAMPLED)
    means = (group_sums(features, groups) / sizes[:, None]).astype(np.float32)
    residuals = features[::every] - means[groups[::every]]
    covariance = (residuals.T @ residuals).astype(np.float64) / len(residuals)
    covariance += np.eye(len(covariance)) * (RIDGE * covariance.trace() / max(len(covariance), 1) + 1e-6)
    slopes = np.ascontiguousarray(np.linalg.solve(covariance, means.T).T, np.float32)
    return Discriminants(means, slopes, np.log(sizes) - 0.5 * (means * slopes).sum(axis=1, dtype=float))


def settled(features: np.ndarray, graph: Links, groups: np.ndarray) -> np.ndarray:
    """Move each cell to the likeliest of its neighbours' groups, with their votes as its prior. Groups may vanish."""
    groups = renumbered(groups).astype(np.int32)

    def choose(rows: slice) -> None:
        _choose(rows.start, rows.stop, *graph, features, model.slopes, model.intercepts, groups, chosen)

    for _ in range(STEPS):
        model, chosen = discriminants(features, groups), groups.copy()
        in_threads(choose, slices(len(groups), BLOCK_CELLS))
        if np.array_equal(chosen, groups):
            break
        groups = renumbered(chosen).astype(np.int32)
    return groups


@summing_kernel
def _add_rows(features: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for cell in range(len(groups)):
        own = sums[groups[cell]]
        for axis in range(len(own)):
            own[axis] += features[cell, axis]


@summing_kernel
def _choose(
    first: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    slopes: np.ndarray,
    intercepts: np.ndarray,
    groups: np.ndarray,
    chosen: np.ndarray,
) -> None:
    votes, met = np.zeros(len(slopes)), np.zeros(len(slopes) + 1, np.uint32)
    for cell in range(first, stop):
        strangers = 0
        for entry in range(indptr[cell], indptr[cell + 1]):
            strangers += groups[indices[entry]] != groups[cell]
        if not strangers:
            continue
        n_met = 0
        for entry in range(indptr[cell], indptr[cell + 1]):
            group = np.uint32(groups[indices[entry]])
            met[n_met] = group
            n_met += votes[group] == 0
            votes[group] += weights[entry] + 1e-12
        most = -np.inf
        for number in range(n_met):
            group = met[number]
            product = np.float32(0)
            for axis in range(features.shape[1]):
                product += features[cell, axis] * slopes[group, axis]
            odds = product + intercepts[group] + np.log(votes[group])
            if odds > most:
                chosen[cell], most = group, odds
            votes[group] = 0
