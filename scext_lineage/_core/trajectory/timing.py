"""Pseudotime that starts in the root and rises along every edge."""

import numpy as np

from scext_lineage._core.trajectory.tree import Places, Tree

LEAST_PACE = 0.01
"""Of the tree's mean pace: time passes on every edge, yet an order that is merely slow there is left alone."""
LEAST_KEPT = 0.1
"""A cell keeps this much of its time however far its node is moved back, so that none reaches the start."""


def first_cell(tree: Tree, node_of: np.ndarray, order: np.ndarray, roots: np.ndarray | None) -> int:
    """Return the earliest of the root's cells on the first branch that holds any, or without a root of all cells."""
    cells = np.arange(len(order)) if roots is None else roots
    forks_passed = tree.depths(tree.n_children()[tree.parent] > 1)[node_of[cells]]
    cells = cells[forks_passed == forks_passed.min()]
    return int(cells[order[cells].argmin()])


def along_tree(tree: Tree, lengths: np.ndarray, places: Places, order: np.ndarray, start: int) -> np.ndarray:
    """Change `order` as little as it takes for the mean of each node's cells to exceed that of its parent.

    Cells of one node keep their order. The cell `start` alone gets 0, and the latest gets 1.
    """
    time = np.maximum(order - order.min(), 1e-6 * (np.ptp(order) or 1), dtype=float)
    time[start] = 0
    counts = np.bincount(places.node, minlength=len(tree.parent))
    means = node_means(tree, places.node, time)
    depth = tree.depths(lengths + 1e-3 * (lengths.mean() or 1))
    least = LEAST_PACE * depth * time.max() / (depth.max() or 1)
    # A node that has gathered a stray population is spread out in time, so it gives way to its neighbours.
    variances = node_means(tree, places.node, np.square(time - means[places.node]))
    precision = (counts + 1e-6) / (variances + np.median(variances) + 1e-12)
    rising = isotonic(tree.parent, means - least, precision) + least
    rising += max(LEAST_KEPT * means[0] - rising[0], 0)

    time = np.maximum(time + (rising - means)[places.node], LEAST_KEPT * time)
    time[start] = 0
    reached = node_means(tree, places.node, time)
    time *= (rising / np.where(reached > 0, reached, 1))[places.node]
    return time / (time.max() or 1.0)


def node_means(tree: Tree, node_of: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average over each node's cells; a node without cells takes its parent's value."""
    counts = np.bincount(node_of, minlength=len(tree.parent))
    means = np.bincount(node_of, values, len(counts)) / np.maximum(counts, 1)
    for node in np.flatnonzero(counts == 0):
        means[node] = means[tree.parent[node]] if node else values.min()
    return means


def isotonic(parent: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the values nearest in weighted squares that never fall from parent to child.

    The lowest open block of nodes is pooled with its parent's block, or is final once that one is.
    """
    block, is_open = np.arange(len(parent)), np.ones(len(parent), bool)
    sums, weights = values * weights, weights.astype(float)
    for _ in parent:
        lowest = np.where(is_open, sums / weights, np.inf).argmin()
        is_open[lowest] = False
        if lowest and is_open[above := block[parent[lowest]]]:
            sums[above] += sums[lowest]
            weights[above] += weights[lowest]
            block[block == lowest] = above
    return (sums / weights)[block]
