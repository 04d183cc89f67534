"""A tree without some of its ends."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import stream
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, Tree
from scext_lineage._core.trajectory.walk import linked_sample

SAMPLED_CELLS = 3000
VOTERS = 7


def subtree(fit: Fit, stays: np.ndarray, seed: int) -> Fit:
    """Keep the nodes that `stays` marks, which include their ancestors, and place the other cells anew."""
    tree, places = fit.tree, fit.places
    number, nodes = np.cumsum(stays) - 1, np.flatnonzero(stays)
    smaller = Tree.of_parents(tree.positions[nodes], np.append(-1, number[tree.parent[nodes[1:]]]))
    like = _stand_ins(fit.coordinates, stays[places.edge], tree.depths(fit.edge_lengths())[places.node], seed)
    closed = stays[fit.loops.pairs].all(axis=1)
    return fit._replace(
        tree=smaller,
        places=Places.on_edges(smaller, number[places.edge[like]], places.along[like]),
        node_support=fit.node_support[nodes],
        edge_support=fit.edge_support[nodes],
        bridge=fit.bridge[nodes],
        loops=Loops(number[fit.loops.pairs[closed]], fit.loops.length[closed], fit.loops.support[closed]),
        lengths=fit.edge_lengths()[nodes],
        node_cells=None if fit.node_cells is None else fit.node_cells[nodes],
        end_cells={number[end]: cells for end, cells in fit.end_cells.items() if stays[end]},
    )


def _stand_ins(coordinates: np.ndarray, stays: np.ndarray, depth: np.ndarray, seed: int) -> np.ndarray:
    """Return each cell itself if it stays, and else that of its nearest staying cells which has the median depth."""
    like, moved = np.arange(len(stays)), np.flatnonzero(~stays)
    if len(moved):
        sample = linked_sample(coordinates, stream(seed, 4).permutation(np.flatnonzero(stays))[:SAMPLED_CELLS])
        k = min(VOTERS, len(sample.cells))
        near = sample.cells[nearest(sample.points, sample.space.project(coordinates[moved]), k).indices]
        like[moved] = near[np.arange(len(moved)), depth[near].argsort(axis=1)[:, k // 2]]
    return like
