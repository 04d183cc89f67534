"""How much of the ensemble agrees with each part of one tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.trajectory.tree import Tree

END_REACH = 0.4
"""An end may move by this share of the way to the next end or the root, and still be the same one."""


class Support(NamedTuple):
    """Shares of the runs. A run that found only a cloud supports nothing."""

    edges: np.ndarray
    """For the edge above each node: the runs in which some edge leads to the same ends, and to no others of these."""
    nodes: np.ndarray
    """That of the edge above. A fork also needs ends on two of its arms."""


def support(tree: Tree, runs: Sequence[Run]) -> Support:
    """Compare the rooted `tree` with every run, on the ends that both have."""
    leaves = tree.leaves()
    marks = tree.positions[np.append(0, leaves)]
    apart = distances(marks, marks)
    np.fill_diagonal(apart, np.inf)
    reach, below = END_REACH * apart.min(axis=1)[1:], tree.subtrees()[:, leaves].astype(np.float32)
    edges, nodes = np.zeros((2, len(below)))
    for other in (run.tree for run in runs if not run.blob):
        between = distances(marks, other.positions)
        between[1:, other.degree > 1] = np.inf
        images, found = between.argmin(axis=1), between[1:].min(axis=1) <= reach
        sides = other.subtrees()[:, images]
        theirs, own = (sides[:, 1:] ^ sides[:, :1])[:, found].astype(np.float32), below[:, found]
        sizes = own.sum(axis=1)
        misplaced = sizes[:, None] + theirs.sum(axis=1) - 2 * own @ theirs.T
        same = (sizes > 0) & ((misplaced.min(axis=1) == 0) | (sizes == found.sum()))
        edges += same
        nodes += same & (np.bincount(tree.parent[1:], sizes[1:] > 0, len(sizes)) >= np.minimum(tree.n_children(), 2))
    edges[0] = 0
    return Support(edges / len(runs), nodes / len(runs))
