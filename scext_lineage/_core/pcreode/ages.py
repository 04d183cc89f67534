"""Placing cells among others of their own age, which matters for those that lie off the tree, say while they divide."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.trajectory.timing import isotonic, node_means
from scext_lineage._core.trajectory.tree import Places, Tree

ROUNDS = 3
ORDER_SPREAD = 3.0
"""In spreads of the data. With less, pseudotime has to be bent to fit the tree."""
FARTHEST_MOVE = 1.5
"""In spreads of the data. A cell that is this much nearer to another branch belongs there, whatever its order."""


class TimedTree(NamedTuple):
    """A tree whose nodes have an age, in the units of their positions, that never falls."""

    tree: Tree
    ages: np.ndarray
    pace: float
    """The age of a cell whose order is 1."""
    spread: float

    def project(self, points: np.ndarray, order: np.ndarray) -> Places:
        """Find the place that is nearest to each cell in position and age together."""
        tree, points = self.tree, np.asfortranarray(points)
        aged = tree._replace(positions=np.column_stack([tree.positions, self.ages]).astype(np.float32))
        by_age = aged.project(np.vstack([points.T, self.pace * order], dtype=np.float32).T)
        nearest = tree.project(points)
        moved = np.flatnonzero(by_age.edge != nearest.edge)
        far, near = (
            np.square(points[moved] - tree.between(tree.positions, edge[moved], along[moved])).sum(axis=1)
            for edge, along, _ in (by_age, nearest)
        )
        stay = moved[far - near > (FARTHEST_MOVE * self.spread) ** 2]
        for found, plain in zip(by_age, nearest, strict=True):
            found[stay] = plain[stay]
        return by_age


def in_order(tree: Tree, cells: np.ndarray, order: np.ndarray, spread: float) -> TimedTree:
    """Give the nodes the age of their cells."""
    node_of, pace = tree.project(cells).node, ORDER_SPREAD * spread / (order.std() or 1.0)
    for _ in range(ROUNDS):
        counts = np.bincount(node_of, minlength=len(tree.parent))
        timed = TimedTree(
            tree, pace * isotonic(tree.parent, node_means(tree, node_of, order), counts + 1e-6), pace, spread
        )
        node_of = timed.project(cells, order).node
    return timed
