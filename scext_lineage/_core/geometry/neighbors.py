"""Each point's nearest neighbours among all, with a recall that is measured."""

import numpy as np

from scext_lineage._core.geometry.nearest import Neighbors, nearest
from scext_lineage._core.geometry.partitioned import (
    GROUP_SIZE,
    Buckets,
    partition,
    ranks_from_home,
    reach_needed,
    search,
)
from scext_lineage._core.parallel import slices, stream

MOST_EXACT = 5000
"""Up to here comparing all pairs is as quick as choosing among them."""
PROBES = 512
"""Points whose true neighbours are looked up, which measures recall to within 0.01."""
AIMED_RECALL, LEAST_RECALL = 0.93, 0.915
"""Shares of the probes' true neighbours: far enough above 0.9 that the share of all points' is not below it."""
RIVALS_RECALL = 0.995
"""The share of the probes' true neighbours that lie in the groups which a point considers at all."""
DESCENT_COMPARISONS = 100_000
"""pynndescent spends on a point about as long as this many comparisons of the quick search take."""
COMPILING_COMPARISONS = 2.5e10
"""And about as long as this many on compiling, the first time."""
DESCENT_NEIGHBORS = 60
"""In many dimensions it finds the nearest few only if it keeps track of far more."""
MOST_DESCENT_POINTS = 4_000_000
"""Those lists and its candidates take 1.5 kB a point, ten times what the quick search needs."""


def neighbors(points: np.ndarray, k: int) -> Neighbors:
    """Find each point's `k` nearest other points: exactly among up to `MOST_EXACT`, and else at least nine in ten."""
    points = np.ascontiguousarray(points, np.float32)  # or each `take` would copy them all
    if len(points) <= MOST_EXACT:
        return _without_self(nearest(points, points, k + 1))
    return _without_self(_approximate(partition(points), k + 1))


def reordered_neighbors(
    points: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Neighbors]:
    """Return a new order, the points in that order, and their `neighbors` there.

    Many points are sorted by place, so that a pass over their graph stays in the processor's cache. Few are shuffled.
    """
    points = np.ascontiguousarray(points, np.float32)
    if len(points) <= MOST_EXACT:
        order = rng.permutation(len(points))
        return order, points[order], neighbors(points[order], k)
    order, groups = partition(points).in_order()
    return order, groups.points, _without_self(_approximate(groups, k + 1))


def _approximate(groups: Buckets, k: int) -> Neighbors:
    """Search as far as the probes show to be needed. Where that is too far, pynndescent is quicker."""
    points, probes = groups.points, stream(0, 1).choice(len(groups.points), PROBES, replace=False)
    true = nearest(points, points[probes], k)
    needed, ranks, holders = reach_needed(groups, probes, k), ranks_from_home(groups, probes), groups.home[true.indices]
    # Considering as many centres as a group has points takes no longer than one visit.
    rivals = max(int(np.quantile(np.take_along_axis(ranks, holders[:, 1:], 1), RIVALS_RECALL)), GROUP_SIZE)
    needed[ranks > rivals] = np.inf
    reach = max(float(np.quantile(np.take_along_axis(needed, holders[:, 1:], 1), AIMED_RECALL)), 0)
    visits = (needed < reach).mean(axis=0)
    saved = len(points) * (visits @ np.bincount(groups.home) - DESCENT_COMPARISONS)
    if saved > COMPILING_COMPARISONS and len(points) <= MOST_DESCENT_POINTS:
        found = _by_descent(points, k)
        if (found.indices[probes, :, None] == true.indices[:, None, 1:]).any(axis=1).mean() >= LEAST_RECALL:
            return found
    return search(groups, k, reach, rivals, visits.sum())


def _by_descent(points: np.ndarray, k: int) -> Neighbors:
    from pynndescent import NNDescent  # slow to import

    # Its result depends on the number of threads.
    index = NNDescent(points, n_neighbors=max(DESCENT_NEIGHBORS, 2 * k), random_state=0, n_jobs=1)
    indices, distances = index.neighbor_graph
    found = Neighbors(np.array(indices[:, :k], np.int32), np.array(distances[:, :k], np.float32))
    if (short := (found.indices < 0).any(axis=1)).any():
        found.indices[short], found.distances[short] = nearest(points, points[short], k)
    return found


def _without_self(found: Neighbors) -> Neighbors:
    """Drop each point from its own row, within the same memory."""
    n_points, k = len(found.indices), found.indices.shape[1] - 1
    kept = Neighbors(*(part.ravel()[: n_points * k].reshape(n_points, k) for part in found))
    for rows in slices(n_points, 1 << 16):
        others = found.indices[rows] != np.arange(rows.start, rows.stop)[:, None]
        others[others.all(axis=1), -1] = False  # among identical points, a point may not have found itself
        for old, new in zip(found, kept, strict=True):
            new[rows] = old[rows][others].reshape(-1, k)
    return kept
