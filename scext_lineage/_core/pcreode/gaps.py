"""Where the data is no tree: edges that cross empty space, and routes that the tree leaves out."""

import numpy as np
from scipy import sparse
from scipy.stats import poisson

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.trajectory.fit import Loops
from scext_lineage._core.trajectory.tree import Tree

MOST_NEIGHBORS = 15
SETTLING_ROUNDS = 5
STRAY_SHARE = 0.2
BRIDGE_LINKS_PER_CELL = 0.06
"""Along a continuum, each cell beside a cut has about one mutual neighbour across it. Doublets give a few."""
LOOP_LINK_SHARE = 0.1
"""Of the links across a usual edge."""
LOOP_DETOUR, LOOP_SHARE_OF_TREE = 1.4, 0.4
"""The tree's way between a loop's two nodes is this many times the direct one, and this share of its longest."""
HOLE = 0.6
"""No cell lies within this share of a ring's radius from its middle. Otherwise the cells are a sheet."""


def bridges_and_loops(tree: Tree, cells: np.ndarray) -> tuple[np.ndarray, Loops]:
    """Return whether the edge above each node is a bridge, and the loops, from some `cells` of every node."""
    size, node_of = len(tree.parent), tree.project(cells).node
    found = neighbors(cells, int(np.clip(np.sqrt(len(cells)), 1, min(MOST_NEIGHBORS, len(cells) - 1)))).indices
    rows, ranks = np.nonzero((found[found] == np.arange(len(cells))[:, None, None]).any(axis=2))
    pair_of = node_of[rows] * size + node_of[found[rows, ranks]]
    links = np.bincount(pair_of, minlength=size**2).reshape(size, size)

    below = tree.subtrees()
    crossing = ((below.astype(np.float32) @ links.astype(np.float32)) * ~below).sum(axis=1)
    graph = sparse.csr_array((np.ones(len(rows), np.float32), (rows, found[rows, ranks])), (len(cells),) * 2)
    least = max(LOOP_LINK_SHARE * np.median(crossing[1:]), 1)
    pairs = _closing_pairs(tree, cells, links * (links > least), rows, pair_of)
    lengths = np.linalg.norm(tree.positions[pairs[:, 0]] - tree.positions[pairs[:, 1]], axis=1)
    return _bridges(tree, below, graph, node_of), Loops(pairs, lengths, poisson.sf(least, links[*pairs.T]))


def _bridges(tree: Tree, below: np.ndarray, graph: sparse.csr_array, node_of: np.ndarray) -> np.ndarray:
    """Mark the edges that few links of the `graph` cross, for the size of the populations before and after them."""
    side, nodes = np.where(below.T[node_of], np.float32(1), np.float32(-1)), np.arange(len(below))
    # A node beside a gap holds cells from both of its sides, so each cell first follows most of its neighbours.
    for _ in range(SETTLING_ROUNDS):
        side = np.sign(graph @ side + side / 2)
    crossing = (graph.sum() - (side * (graph @ side)).sum(axis=0)) / 4
    counts, votes = np.bincount(node_of, minlength=len(nodes)), indicator(node_of, len(nodes)).T @ side
    stay_apart = (votes[nodes, nodes] >= 0) & (votes[tree.parent, nodes] <= 0) & (np.ptp(side, axis=0) > 0)
    largest = np.minimum((below * counts).max(axis=1), (below.T * counts)[tree.parent].max(axis=1))
    bridge, lengths = stay_apart & (crossing <= BRIDGE_LINKS_PER_CELL * largest), tree.lengths()
    # A few stray cells within a gap do not make it two.
    for node in np.flatnonzero(bridge):
        above = tree.parent[node]
        while tree.degree[above] == 2 and above > 0 and counts[above] <= STRAY_SHARE * largest[node]:
            if bridge[above]:
                bridge[min(above, node, key=lambda edge: lengths[edge])] = False
            above = tree.parent[above]
    return bridge


def _closing_pairs(
    tree: Tree, cells: np.ndarray, links: np.ndarray, rows: np.ndarray, pair_of: np.ndarray
) -> np.ndarray:
    """Take well-linked pairs that lie far apart on the tree, strongest first; each shortens the way for the rest.

    The links start at the cells `rows`, and `pair_of` is each one's flat index in `links`.
    """
    lengths = tree.lengths()
    along, straight = tree.path_sums(lengths), distances(tree.positions, tree.positions)
    usual = np.median(lengths[1:]) or 1.0
    least = np.maximum(LOOP_DETOUR * np.maximum(straight, usual), LOOP_SHARE_OF_TREE * along.max())
    loops = []
    while (open_links := np.where(along > least, links, 0)).any():
        a, b = np.unravel_index(open_links.argmax(), links.shape)
        meeting = cells[rows[pair_of == open_links.argmax()]].mean(axis=0)
        rest = np.linspace(tree.positions[[a, b]], meeting, 2 + int(straight[a, b] / usual / 2))[1:]
        ring = np.vstack([tree.positions[along[a] + along[b] <= along[a, b] * (1 + 1e-6)], *rest])
        if _has_hole(ring, cells):
            loops.append((a, b))
        through = along[:, a, None] + straight[a, b] + along[b]
        along = np.minimum(along, np.minimum(through, through.T))
    return np.array(loops, np.int64).reshape(-1, 2)


def _has_hole(ring: np.ndarray, cells: np.ndarray) -> bool:
    """Look at the cells in the plane of the ring, where their noise in other directions does not hide a filling."""
    middle = ring.mean(axis=0)
    plane = np.linalg.svd(ring - middle, full_matrices=False)[2][:2]
    radius = np.median(np.linalg.norm(ring - middle, axis=1))
    near = np.linalg.norm((cells - middle) @ plane.T, axis=1)[np.linalg.norm(cells - middle, axis=1) < 2 * radius]
    return bool(len(near) and np.quantile(near, 0.05) > HOLE * radius)
