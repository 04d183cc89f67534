"""Where groups of cells lie on a rooted tree, and so how they are related."""

import numpy as np

RELATIONS = ("feedforward", "feedback", "autocrine", "between branches")
MOST_ASIDE = 0.25


def group_nodes(counts: np.ndarray, below: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Return each group's median node, from groups-by-nodes counts. `below[a, b]`: b is a or descends from it.

    That is the deepest node with most of the group's cells at or beyond it. A group with a quarter of its cells on
    other arms of a fork stays at the fork, so that progenitors are ancestors of both arms.
    """
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    beyond = shares @ below.T
    aside = np.where(parent >= 0, (beyond - shares)[:, parent] - beyond, 0)
    blocked = (aside >= MOST_ASIDE) @ below
    return np.argmax(((beyond > 0.5) & ~blocked) * below.sum(axis=0), axis=1)


def relations(nodes: np.ndarray, time: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return sources by targets of `RELATIONS`. Of two groups at one node, the earlier is the ancestor."""
    rank = np.argsort(np.argsort(time, kind="stable"))
    ancestor = np.where(nodes[:, None] == nodes, rank[:, None] < rank, below[np.ix_(nodes, nodes)])
    return np.select([ancestor, ancestor.T, np.eye(len(nodes), dtype=bool)], [0, 1, 2], 3)
