"""Positions in the plane for a tree's nodes: the root at the left, and a row for each end, so that no edges cross."""

import numpy as np

from scext_lineage._core.trajectory.tree import Places, Tree

WIDTH = 10
"""Of a layout to scale, in rows."""
SHORTEST_BRANCH = 0.05
"""Of the tree's depth: a shorter branch is stretched to this, so that it shows."""
LONGEST_BRIDGE = 0.1
"""Of the tree's depth without bridges: empty space between populations says nothing, and would crowd out the cells."""
LONGEST_TURN = 2.0
"""The distance in which an arm gets from its fork to its own row."""
CELL_SCATTER = 0.09


def scaled_layout(tree: Tree, lengths: np.ndarray, bridge: np.ndarray) -> np.ndarray:
    """Lay the tree out with the distance from the root as x."""
    branch, n_children = tree.branches(), tree.n_children()
    lengths = np.where(tree.parent < 0, 0, lengths + 1e-3 * (lengths.mean() or 1))
    lengths = np.where(
        bridge, np.minimum(lengths, LONGEST_BRIDGE * (tree.depths(lengths * ~bridge).max() or 1)), lengths
    )
    stretch = SHORTEST_BRANCH * tree.depths(lengths).max() / np.maximum(np.bincount(branch, lengths), 1e-30)
    x = tree.depths(lengths * np.maximum(stretch, 1)[branch])
    x *= WIDTH / (x.max() or 1)
    y = _rows(tree)
    last = np.bincount(branch).cumsum() - 1
    base = tree.parent[np.minimum(np.append(1, last[:-1] + 1), len(x) - 1)]
    for fork in np.flatnonzero(n_children > 1):
        arms = np.flatnonzero(base == fork)
        turn = min((x[last[arms]] - x[fork]).min(), LONGEST_TURN)  # shared by the arms, which then cannot meet
        on_arms = np.isin(branch, arms) & (tree.parent >= 0)
        done = np.minimum((x[on_arms] - x[fork]) / turn, 1)
        y[on_arms] = y[fork] + (y[on_arms] - y[fork]) * done**2 * (3 - 2 * done)
    return np.column_stack([x, y])


def layered_layout(tree: Tree) -> np.ndarray:
    """Give each generation a column. Nodes are at least 1 apart."""
    return np.column_stack([tree.depths(np.ones(len(tree.parent))), _rows(tree)])


def beside(tree: Tree, layout: np.ndarray, places: Places, rng: np.random.Generator) -> np.ndarray:
    """Put each cell at its place on the drawn tree, scattered so that cells do not hide one another."""
    scatter = np.float32(CELL_SCATTER) * rng.standard_normal((len(places.edge), 2), np.float32)
    return tree.between(layout.astype(np.float32), places.edge, places.along) + scatter


def _rows(tree: Tree) -> np.ndarray:
    """Give the leaves rows in their order, and each other node the middle of its children's."""
    rows, leaves = np.zeros(len(tree.parent)), tree.leaves()
    rows[leaves] = -np.arange(len(leaves))
    for node in np.flatnonzero(tree.n_children())[::-1]:
        of_children = rows[tree.parent == node]
        rows[node] = (of_children.min() + of_children.max()) / 2
    return rows
