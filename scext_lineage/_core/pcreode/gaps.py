"""Where the data is no tree: edges that cross empty space, and routes that the tree leaves out."""

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.trajectory.tree import Tree

MOST_NEIGHBORS = 15
BRIDGE_LINKS_PER_CELL = 0.05
LOOP_LINK_SHARE = 0.25
LOOP_RUN_SHARE = 0.25
LOOP_DETOUR = 5
LOOP_SHARE_OF_TREE = 0.4


def bridges_and_loops(tree: Tree, cells: np.ndarray, routes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether the edge above each node is a bridge, and the pairs of nodes that would close a loop.

    `routes` is the share of runs that go directly between two nodes: a sparse route counts if runs take it.
    """
    size = len(tree.parent)
    node_of = tree.project(cells).node
    found = neighbors(cells, int(np.clip(np.sqrt(len(cells)), 1, MOST_NEIGHBORS))).indices
    rows, ranks = np.nonzero((found[found] == np.arange(len(cells))[:, None, None]).any(axis=2))
    links = np.bincount(node_of[rows] * size + node_of[found[rows, ranks]], minlength=size**2).reshape(size, size)

    below, counts = tree.subtrees(), np.bincount(node_of, minlength=size)
    crossing = ((below @ links) * ~below).sum(axis=1)
    bridge = crossing <= BRIDGE_LINKS_PER_CELL * np.minimum(counts, counts[tree.parent])
    bridge[0] = False
    usual = np.median(crossing[1:])
    taken = ((links > LOOP_LINK_SHARE * usual) | (routes >= LOOP_RUN_SHARE)) & (routes.diagonal() > 0)
    return bridge, _loops(tree, links * taken)


def _loops(tree: Tree, links: np.ndarray) -> np.ndarray:
    """Take well-linked pairs that lie far apart on the tree, strongest first; each shortens the way for the rest."""
    lengths = tree.lengths()
    along, straight = tree.path_sums(lengths), distances(tree.positions, tree.positions)
    least = np.maximum(LOOP_DETOUR * np.maximum(straight, np.median(lengths[1:])), LOOP_SHARE_OF_TREE * along.max())
    loops = []
    while (open_links := np.where(along > least, links, 0)).any():
        a, b = np.unravel_index(open_links.argmax(), links.shape)
        loops.append((a, b))
        through = along[:, a, None] + straight[a, b] + along[b]
        along = np.minimum(along, np.minimum(through, through.T))
    return np.array(loops, np.int64).reshape(-1, 2)
