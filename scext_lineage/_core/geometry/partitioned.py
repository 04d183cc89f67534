"""The quick neighbour search: points are split into compact groups, and each visits only the groups near it.

A point visits a group if that group's centre is hardly farther than its own: if the squared distances differ by at
most `reach` times the squared distance to its k-th neighbour at home. So it looks far where the data have many
dimensions, and near where they have few. Only the `rivals` groups nearest to its own are considered, since
comparing every point with every centre would take quadratic time.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from scext_lineage._core.geometry.groups import group_means, members, renumbered
from scext_lineage._core.geometry.kmeans import lloyd
from scext_lineage._core.geometry.nearest import Block, Neighbors, nearest
from scext_lineage._core.parallel import in_threads, slices, stream

GROUP_SIZE = 256
"""Smaller groups save few comparisons, and make each slower."""
LARGEST_GROUP = 32 * GROUP_SIZE
"""Only a heap of identical points is larger, and searching all of it would take quadratic time."""
SAMPLED_PER_GROUP = 32
KMEANS_STEPS = 3
MOST_FLAT_CENTRES = 1000
"""Among more centres than this, the nearest is itself sought in a few regions only."""
REGIONS_VISITED = 4
TASK_POINTS = (4096, 65_536)
TASK_VISITS = 1 << 23
FEWEST_TASKS = 8


class Buckets(NamedTuple):
    """Points in groups. Groups that lie together have numbers close together."""

    points: np.ndarray
    centres: np.ndarray
    home: np.ndarray
    members: list[np.ndarray]

    def block(self, group: int) -> Block:
        """Return a group's points for comparison."""
        names = self.members[group][:LARGEST_GROUP]
        return Block.of(self.points.take(names, axis=0), names, self.centres[group])

    def in_order(self) -> tuple[np.ndarray, "Buckets"]:
        """Return the points' positions group by group, and the same groups of a copy in that order."""
        order = np.concatenate(self.members)
        home = self.home[order]
        return order, Buckets(self.points.take(order, axis=0), self.centres, home, members(home))


def partition(points: np.ndarray) -> Buckets:
    """Split the points by k-means on a sample."""
    count = max(1, len(points) // GROUP_SIZE)
    sample = points.take(stream(0).choice(len(points), min(SAMPLED_PER_GROUP * count, len(points)), replace=False), 0)
    centres = sample[:count]
    for _ in range(KMEANS_STEPS):
        centres = group_means(sample, _nearest_centre(centres, sample))
    centres = centres[np.argsort(_regions(centres).home, kind="stable")]
    home = _nearest_centre(centres, points)
    centres, home = centres[np.bincount(home, minlength=len(centres)) > 0], renumbered(home)
    return Buckets(points, centres, home, members(home))


def reach_needed(groups: Buckets, probes: np.ndarray, k: int) -> np.ndarray:
    """Return the reach at which each of the points `probes` would visit each group."""
    squares = cdist(groups.points[probes], groups.centres, "sqeuclidean")
    needed = np.empty_like(squares)
    for home, rows in enumerate(members(groups.home[probes])):
        if len(rows):
            queries, found = groups.points[probes[rows]], Neighbors.none(len(rows), k)
            groups.block(home).enter(queries, np.arange(len(rows)), found)
            unit = _unit(found.distances[:, -1], squares[rows, home])
            needed[rows] = (squares[rows] - squares[rows, home][:, None]) / unit[:, None]
    return needed


def ranks_from_home(groups: Buckets, probes: np.ndarray) -> np.ndarray:
    """Return for each of the points `probes`, and each group, how many centres are nearer to that of the point."""
    between = cdist(groups.centres[groups.home[probes]], groups.centres, "sqeuclidean")
    ranks = np.empty(between.shape, np.int32)
    np.put_along_axis(ranks, between.argsort(axis=1), np.arange(len(groups.centres)), axis=1)
    return ranks


def search(groups: Buckets, k: int, reach: float, rivals: int, visits: float) -> Neighbors:
    """Return each point's `k` nearest points, itself among them, in the `visits` or so groups within `reach`."""
    points, found = groups.points, Neighbors.none(len(groups.points), k)
    sizes = np.array([len(own) for own in groups.members])

    def task(homes: np.ndarray) -> None:
        cells = np.concatenate([groups.members[home] for home in homes])
        queries, best, visitors, visited = points.take(cells, axis=0), Neighbors.none(len(cells), k), [], []
        between = _squares_between(groups.centres, homes)
        for home, stop, to_centres in zip(homes, np.cumsum(sizes[homes]), between, strict=True):
            rows = np.arange(stop - sizes[home], stop)
            groups.block(home).enter(queries[rows], rows, best)
            if rivals < len(to_centres):
                to_centres[to_centres > np.partition(to_centres, rivals)[rivals]] = np.inf
            row, group = _visits(groups.centres, home, to_centres, queries[rows], best.distances[rows, -1], reach)
            visitors.append(rows[row].astype(np.int32))
            visited.append(group.astype(np.int32))
        _visit(groups, queries, np.concatenate(visitors), np.concatenate(visited), best)
        found.indices[cells], found.distances[cells] = best

    step = np.clip(min(len(points) // FEWEST_TASKS, int(TASK_VISITS / (1 + visits))), *TASK_POINTS)
    in_threads(task, members(renumbered((np.cumsum(sizes) - 1) // step)), label="neighbours")
    found.with_roots()
    if (short := np.isinf(found.distances[:, -1])).any():
        found.indices[short], found.distances[short] = nearest(points, points[short], k)
    return found


def _squares_between(centres: np.ndarray, some: np.ndarray) -> np.ndarray:
    shifted = centres - centres[some[0]].astype(np.float64)
    norms = np.einsum("ij,ij->i", shifted, shifted)
    return norms[some, None] + norms - 2 * shifted[some] @ shifted.T


def _unit(kth_square: np.ndarray, to_centre: np.ndarray) -> np.ndarray:
    """Where a group is too small to hold a k-th neighbour, take the mean square between two of its points."""
    return np.maximum(np.where(np.isfinite(kth_square), kth_square, 2 * to_centre), np.finfo(np.float32).tiny ** 0.5)


def _visits(
    centres: np.ndarray, home: int, to_centres: np.ndarray, queries: np.ndarray, kth_square: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of one group's queries and the other groups that they visit."""
    shifted = queries - centres[home]
    to_home = np.einsum("ij,ij->i", shifted, shifted)
    allowed = reach * _unit(kth_square, to_home)
    possible = to_centres <= np.square(np.sqrt(to_home) + np.sqrt(to_home + allowed)).max()  # the triangle inequality
    possible[home] = False
    others = np.flatnonzero(possible)
    steps = centres[others] - centres[home]
    gaps = shifted @ (-2 * steps.T)
    gaps += np.einsum("ij,ij->i", steps, steps)
    row, column = np.divmod(np.flatnonzero(gaps < allowed[:, None]), max(len(others), 1))
    return row, others[column]


def _visit(groups: Buckets, queries: np.ndarray, visitors: np.ndarray, visited: np.ndarray, found: Neighbors) -> None:
    for pairs in members(renumbered(visited)) if len(visited) else ():
        rows = visitors[pairs].astype(np.intp)
        groups.block(visited[pairs[0]]).enter(queries.take(rows, axis=0), rows, found)


def _regions(centres: np.ndarray) -> Buckets:
    count = int(np.sqrt(REGIONS_VISITED * len(centres)))  # as many regions to compare as centres within those visited
    labels, means = lloyd(centres, centres[:count], KMEANS_STEPS)
    return Buckets(centres, means, labels, members(labels))


def _nearest_centre(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    if len(centres) <= MOST_FLAT_CENTRES:
        return nearest(centres, points, 1).indices[:, 0]
    regions = _regions(centres)

    def task(rows: slice) -> np.ndarray:
        queries, found = points[rows], Neighbors.none(rows.stop - rows.start, 1)
        near = nearest(regions.centres, queries, min(REGIONS_VISITED, len(regions.centres))).indices
        _visit(regions, queries, np.arange(near.size) // near.shape[1], near.ravel(), found)
        return found.indices[:, 0]

    return np.concatenate(in_threads(task, slices(len(points), TASK_POINTS[1])))
