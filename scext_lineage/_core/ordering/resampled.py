"""Connected neighbour graphs, each on a random part of a few points."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.nearest import smallest_in_rows
from scext_lineage._core.graph.paths import Graph
from scext_lineage._core.graph.spanning import spanning_edges
from scext_lineage._core.parallel import in_threads

KEPT_SHARE = 0.6
"""A short cut that needs two particular cells is then missing from most graphs."""
TRUSTING_ONE_IN = 4
"""Graphs that keep doubtful points: enough to order a sparse stretch, too few for a short cut to decide."""
SHORTEST_EDGE = 1e-6


class ResampledGraph(NamedTuple):
    """Mutual neighbours and a spanning tree among the points that are nodes. Every array has a row for each point."""

    is_node: np.ndarray
    lengths: Graph
    near: np.ndarray
    """The nearest nodes of each point, whether or not it is a node itself."""
    mutual: np.ndarray
    """Which of `near` are nodes that count the point among their own nearest."""

    def average(self, values: np.ndarray) -> np.ndarray:
        """Return the mean over each point's nearest nodes."""
        return values.take(self.near) @ np.full(self.near.shape[1], 1 / self.near.shape[1])

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """Average away each node's own noise. Only the nodes' values are read."""
        return self.average(self.average(values))

    def steps(self) -> Graph:
        """Return the graph with edges of length 1."""
        return self.lengths._replace(weights=np.ones(len(self.lengths.weights)))


def neighbor_count(n_points: int) -> int:
    """Return a number of neighbours that grows as the root of the points, as the error of their mean falls."""
    return min(int(np.clip(0.65 * np.sqrt(n_points), 4, 25)), max(1, n_points // 4))


def resampled_graphs(
    points: np.ndarray, k: int, count: int, rng: np.random.Generator, doubtful: np.ndarray | None = None
) -> list[ResampledGraph]:
    """Link mutual neighbours, which leaves out the stray cells that would join stages by a short cut.

    Most of the `count` graphs leave out the `doubtful` points.
    All pairs of points are compared, so keep them to a few thousand, centred and of about unit length.
    """
    size = len(points)
    distances = _pairwise(points)
    candidates = smallest_in_rows(distances, min(2 * k + 10, size))

    def link(is_node: np.ndarray) -> ResampledGraph:
        near, mutual = np.full((size, k), is_node.argmax()), np.zeros((size, k), bool)
        _nearest_nodes(distances, candidates, is_node, near, mutual, np.zeros(size, np.float32))
        parent, child = spanning_edges(distances, is_node).T
        rows = np.concatenate([np.nonzero(mutual)[0], child, parent])
        by_row = np.argsort(rows.astype(np.min_scalar_type(size)), kind="stable")
        rows, columns = rows[by_row], np.concatenate([near[mutual], parent, child])[by_row]
        lengths = Graph(np.searchsorted(rows, np.arange(size + 1)), columns, distances[rows, columns].astype(float))
        return ResampledGraph(is_node, lengths, near, mutual)

    nodes = np.array([rng.permutation(size) < np.ceil(KEPT_SHARE * size) for _ in range(count)])
    if doubtful is not None:
        nodes[np.arange(count) % TRUSTING_ONE_IN > 0] &= ~doubtful
    return in_threads(link, nodes)


def _pairwise(points: np.ndarray) -> np.ndarray:
    points = points.astype(np.float32)
    distances = points @ points.T
    half_norms = distances.diagonal() / 2
    distances -= half_norms + half_norms[:, None]  # in one step, which keeps the matrix exactly symmetric
    distances *= -2
    return np.sqrt(np.maximum(distances, SHORTEST_EDGE**2, out=distances), out=distances)


@kernel
def _nearest_nodes(
    distances: np.ndarray,
    candidates: np.ndarray,
    is_node: np.ndarray,
    near: np.ndarray,
    mutual: np.ndarray,
    reach: np.ndarray,
) -> None:
    size, k = near.shape
    for point in range(size):
        found, any_node = 0, near[point, 0]
        for rank in range(candidates.shape[1]):
            near[point, found] = candidates[point, rank]
            found += is_node[candidates[point, rank]]
            if found == k:
                break
        if not found:
            for other in range(size):
                if is_node[other] and distances[point, other] < distances[point, any_node]:
                    any_node = other
        for slot in range(found, k):
            near[point, slot] = near[point, 0] if found else any_node
        reach[point] = distances[point, near[point, k - 1]]
    for point in range(size):
        if is_node[point]:
            for slot in range(k):
                mutual[point, slot] = distances[point, near[point, slot]] <= reach[near[point, slot]]
