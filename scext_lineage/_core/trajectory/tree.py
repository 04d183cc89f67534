"""A tree of points, and where cells lie on it."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.distances import by_axis, fill_squares


class Places(NamedTuple):
    """Where cells lie on a tree."""

    edge: np.ndarray
    """The node at the far end of the cell's edge; 0 for a cell in the root itself, before any edge."""
    along: np.ndarray
    """0 at that node's parent, 1 at the node."""
    node: np.ndarray
    """The nearer of the two: the parent if `along` is under a half."""

    @classmethod
    def at_nodes(cls, node: np.ndarray) -> "Places":
        """Put the cells in the nodes themselves, as when each node is a group."""
        return cls(node.astype(np.int32), np.ones(len(node), np.float32), node.astype(np.int32))

    @classmethod
    def on_edges(cls, tree: "Tree", edge: np.ndarray, along: np.ndarray) -> "Places":
        """Put the cells between nodes."""
        node = np.where(along < 0.5, np.maximum(tree.parent, 0)[edge], edge)
        return cls(edge.astype(np.int32), along.astype(np.float32), node.astype(np.int32))


class Tree(NamedTuple):
    """Nodes in depth-first order, so a parent precedes its children and each branch and subtree is a range."""

    positions: np.ndarray
    parent: np.ndarray
    degree: np.ndarray

    @classmethod
    def of_parents(cls, positions: np.ndarray, parent: np.ndarray) -> "Tree":
        """Return the tree of nodes that are in depth-first order already."""
        return cls(positions, parent, np.bincount(parent[1:], minlength=len(parent)) + (parent >= 0))

    def n_children(self) -> np.ndarray:
        """Return each node's number of children."""
        return self.degree - (self.parent >= 0)

    def leaves(self) -> np.ndarray:
        """Return the nodes without children, which are the end states."""
        return np.flatnonzero(self.n_children() == 0)

    def depths(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum of `weights` over the edges from the root to each node."""
        depth = np.zeros(len(self.parent))
        for node, parent in enumerate(self.parent[1:].tolist(), 1):
            depth[node] = depth[parent] + weights[node]
        return depth

    def edges(self) -> np.ndarray:
        """Return (parent, child) for every node but the first."""
        return np.column_stack([self.parent[1:], np.arange(1, len(self.parent))])

    def lengths(self) -> np.ndarray:
        """Return the length of the edge above each node; 0 for the first."""
        steps = self.positions - self.positions[np.maximum(self.parent, 0)]
        return np.sqrt(np.square(steps, dtype=np.float64).sum(axis=1))

    def branches(self) -> np.ndarray:
        """Return the number of the unbranched stretch that holds the edge above each node; 0 for the first."""
        starts = (self.degree[self.parent] != 2) | (self.parent == 0)
        starts[:2] = False
        return starts.cumsum()

    def path_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return, for every two nodes, the sum of `weights` over the edges between them."""
        sums = np.zeros((len(self.parent), len(self.parent)))
        _fill_path_sums(self.parent, np.asarray(weights, np.float64), sums)
        return sums

    def subtrees(self) -> np.ndarray:
        """Return a matrix that says whether the column's node is the row's node or lies below it."""
        hops = self.path_sums(np.ones(len(self.parent)))
        return hops[0][:, None] + hops == hops[0]

    def project(self, points: np.ndarray) -> Places:
        """Find the point of the tree that is nearest to each point. Fastest for points in Fortran order."""
        edge, node = np.empty((2, len(points)), np.int64)
        along, squares = np.empty(len(points), np.float32), np.empty((len(self.parent) + 1, len(points)), np.float32)
        fill_squares(self.positions, by_axis(points), squares, False)
        _project(self.positions, self.parent, squares, edge, along, node)
        return Places(edge, along, node)

    def scatter(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each point's node, the second moments of their offsets from the tree, and each one's square."""
        edge, along, node = self.project(points)
        offsets, squares = np.empty(points.shape[::-1]), np.zeros(len(points))
        _fill_offsets(self.positions, self.parent, by_axis(points), edge, along, offsets, squares)
        return node, offsets @ offsets.T / len(points), squares

    def between(self, values: np.ndarray, edge: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Interpolate one row of `values` a node to places on the edges."""
        start = values[np.maximum(self.parent, 0)[edge]]
        return start + along[:, None] * (values[edge] - start)


def tree_of(positions: np.ndarray, edges: np.ndarray, first: int | None = None) -> tuple[Tree, np.ndarray]:
    """Return the tree that `edges` span, from `first` or else from an end, and the row of each of its nodes."""
    degree = np.bincount(edges.ravel(), minlength=1)
    order, parent = np.zeros(len(edges) + 1, np.int64), np.full(len(edges) + 1, -1)
    order[0] = (degree == 1).argmax() if first is None else first
    _walk(np.ascontiguousarray(edges, np.int64), order, parent, np.zeros(len(edges), np.bool_))
    return Tree(np.asarray(positions[order], np.float32), parent, degree[order]), order


@kernel
def _walk(edges: np.ndarray, order: np.ndarray, parent: np.ndarray, walked: np.ndarray) -> None:
    here, count = 0, 1
    while here >= 0 and count < len(order):
        for edge in range(len(edges)):
            if not walked[edge] and (edges[edge, 0] == order[here] or edges[edge, 1] == order[here]):
                walked[edge] = True
                order[count], parent[count] = edges[edge, 0] + edges[edge, 1] - order[here], here
                here, count = count, count + 1
                break
        else:
            here = parent[here]


@kernel
def _fill_path_sums(parent: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for node in range(1, len(parent)):
        for earlier in range(node):
            sums[node, earlier] = sums[earlier, node] = sums[parent[node], earlier] + weights[node]


@kernel
def _project(
    positions: np.ndarray,
    parent: np.ndarray,
    squares: np.ndarray,
    edge: np.ndarray,
    along: np.ndarray,
    nearer: np.ndarray,
) -> None:
    """Project by the law of cosines, which needs only the distances to an edge's two ends."""
    zero, half, one, least = np.float32(0), np.float32(0.5), np.float32(1), squares[len(parent)]
    for i in range(len(edge)):
        least[i], edge[i], along[i] = np.inf, 1, 0
    for node in range(1, len(parent)):
        square, starts, ends = np.float32(1e-30), squares[parent[node]], squares[node]
        for axis in range(positions.shape[1]):
            step = positions[node, axis] - positions[parent[node], axis]
            square += step * step
        for i in range(len(edge)):
            share = half + half * (starts[i] - ends[i]) / square
            share = zero if share < zero else one if share > one else share
            gap = starts[i] + share * (ends[i] - starts[i] - square * (one - share))
            if gap < least[i]:
                least[i], edge[i], along[i] = gap, node, share
    for i in range(len(edge)):
        nearer[i] = parent[edge[i]] if along[i] < half else edge[i]


@kernel
def _fill_offsets(
    positions: np.ndarray,
    parent: np.ndarray,
    axes: np.ndarray,
    edge: np.ndarray,
    along: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
) -> None:
    for i in range(len(edge)):
        start, end = positions[parent[edge[i]]], positions[edge[i]]
        for axis in range(len(axes)):
            offsets[axis, i] = offset = axes[axis, i] - start[axis] - along[i] * (end[axis] - start[axis])
            squares[i] += np.float64(offset) * offset
