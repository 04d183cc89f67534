"""How much of the ensemble agrees with each part of one tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.trajectory.tree import Tree

MISPLACED_SHARE = 0.2
END_REACH = 1 / 3
FORK_REACH = 1 / 2


class Support(NamedTuple):
    """Shares of the runs. A run that found only a blob supports nothing."""

    edges: np.ndarray
    """For the edge above each node: the runs with an edge that splits the cells alike."""
    nodes: np.ndarray
    """For an end or a fork: the runs that have one at the same place. Otherwise the mean of its two edges."""
    routes: np.ndarray
    """For two nodes that are not neighbours: the runs that go from one to the other without a detour."""


def support(tree: Tree, runs: Sequence[Run], cells: np.ndarray) -> Support:
    """Compare `tree` with every run, on a sample of cells."""
    size = len(tree.parent)
    node_of = tree.project(cells).node
    counts = np.bincount(node_of, minlength=size)
    weights = 1 / counts[node_of]  # every node weighs the same, so a rare branch counts as much as a common one
    below = tree.subtrees().astype(float)
    inside, total = below @ (counts > 0), (counts > 0).sum()
    # Another run's nodes fall between these, so half a node's cells may change sides at any cut.
    tolerance = MISPLACED_SHARE * np.minimum(inside, total - inside) + 0.5
    reach, straight = _reach(tree), distances(tree.positions, tree.positions)
    edges, nodes, routes = np.zeros(size), np.zeros(size), np.zeros((size, size))
    for other in (run.tree for run in runs if not run.blob):
        width = len(other.parent)
        shared = np.bincount(node_of * width + other.project(cells).node, weights, size * width).reshape(size, width)
        other_below = other.subtrees()[1:].T
        misplaced = inside[:, None] + shared.sum(axis=0) @ other_below - 2 * below @ shared @ other_below
        edges += np.minimum(misplaced, total - misplaced).min(axis=1) <= tolerance

        between, lengths = distances(tree.positions, other.positions), other.lengths()
        same_kind = np.minimum(tree.degree, 3)[:, None] == np.minimum(other.degree, 3)
        nodes += (same_kind & (between <= reach[:, None])).any(axis=1)
        image = between.argmin(axis=1)
        routes += other.path_sums(lengths)[np.ix_(image, image)] <= 2 * straight + np.median(lengths[1:])
    edges[0] = 0
    of_edges = (edges + np.bincount(tree.parent[1:], edges[1:], size)) / tree.degree
    return Support(edges / len(runs), np.where(tree.degree == 2, of_edges, nodes) / len(runs), routes / len(runs))


def _reach(tree: Tree) -> np.ndarray:
    """Return how far an end or fork may move and still be the same one: a part of the way to the next."""
    key = tree.degree != 2
    between = distances(tree.positions, tree.positions)
    np.fill_diagonal(between, np.inf)
    step = np.median(tree.lengths()[1:])
    return np.maximum(between[:, key].min(axis=1) * np.where(tree.degree == 1, END_REACH, FORK_REACH), 1.5 * step)
