"""Step 5: moving the tree into the middle of its cells, and its forks to where the cells really part."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.trajectory.tree import Places, Tree

STEP = 0.25
"""The length of an edge, in spreads of the data."""
ROUNDS = 3
STIFFNESS = 3.0
"""How much a node's neighbours hold it in line, against the pull of its own cells."""
ROOT_REACH = 3
"""The root's own population reaches this many times as far as the root's neighbours."""
UNDECIDED_CELLS = 20
"""The cells nearest to a fork are one another's neighbours, so they belong to neither arm yet."""
MOST_UNDECIDED = 0.6
"""Of an arm's length."""


def aligned(tree: Tree, cells: np.ndarray, step: float) -> Tree:
    """Return the tree as a smooth curve through the cells. The root and the ends stay, and so does the shape."""
    for _ in range(ROUNDS):
        tree = relaxed(relaxed(evenly_spaced(tree, step), cells), cells)
    return evenly_spaced(tree, step)


def evenly_spaced(tree: Tree, step: float) -> Tree:
    """Return the same branches with nodes about `step` apart."""
    return _rebuilt(tree, step, np.zeros(tree.branches()[-1] + 1))[0]


def relaxed(tree: Tree, cells: np.ndarray) -> Tree:
    """Move the inner nodes towards the means of their cells, as far as keeps the branches smooth."""
    size, node_of = len(tree.parent), tree.project(cells).node
    counts, sums = np.bincount(node_of, minlength=size), indicator(node_of, size).T @ cells
    free = (tree.degree > 1) & (tree.parent >= 0)
    # Two cells pull half as hard as a crowd, so that a rare branch counts nearly as much as a common one.
    pull = np.where(free, counts / (counts + 2) + 1e-3, 1e6)
    wanted = np.where((free & (counts > 0))[:, None], sums / np.maximum(counts, 1)[:, None], tree.positions)
    links = sparse.csr_array((np.ones(size - 1), tuple(tree.edges().T)), (size, size))
    bends = (sparse.eye_array(size) - sparse.diags_array(1 / tree.degree) @ (links + links.T)).tocsr()[free]
    system = splu(sparse.csc_array(sparse.diags_array(pull) + STIFFNESS * bends.T @ bends))
    return tree._replace(positions=system.solve(pull[:, None] * wanted).astype(np.float32))


def with_settled_forks(tree: Tree, places: Places, root_noise: float, step: float) -> tuple[Tree, Places]:
    """Leave the cells that have not yet chosen an arm in the fork, and merge forks that lie within that stretch."""
    lengths, branch = tree.lengths(), tree.branches()
    depth = tree.depths(lengths)
    base, last = _bases_and_lasts(tree)
    of_cell, spans = branch[places.edge], depth[last] - depth[base]
    past = (depth[places.edge] - depth[base][of_cell]).astype(np.float32) - (1 - places.along) * lengths[
        places.edge
    ].astype(np.float32)
    skipped = np.zeros(len(base))
    for fork in np.flatnonzero(tree.n_children() > 1):
        arms = base == fork
        if len(own := past[arms[of_cell]]):
            skipped[arms] = np.partition(own, rank := min(UNDECIDED_CELLS, len(own) // 2))[rank]
        skipped[arms] = np.maximum(skipped[arms], ROOT_REACH * root_noise - depth[fork])
    merged = (skipped >= spans) & (tree.degree[last] > 2) & (tree.n_children()[base] > 1)
    skipped = np.where(merged, np.inf, np.minimum(skipped, MOST_UNDECIDED * spans))

    settled, first, count, start = _rebuilt(tree, step, skipped)
    position = np.maximum(past - skipped[of_cell], -1) / np.maximum(spans - skipped, 1e-30)[of_cell] * count[of_cell]
    number = np.clip(position, 0, np.maximum(count - 1, 0)[of_cell]).astype(np.int32)
    undecided = (past <= skipped[of_cell]) & (tree.n_children()[base] > 1)[of_cell]
    edge = np.where(undecided, start[of_cell], first[of_cell] + number)
    return settled, Places.on_edges(settled, edge, np.where(undecided, 1, np.clip(position - number, 0, 1)))


def _bases_and_lasts(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return the node that each branch leaves from, and its last."""
    last = np.bincount(tree.branches()).cumsum() - 1
    return tree.parent[np.append(1, last[:-1] + 1)], last


def _rebuilt(tree: Tree, step: float, skipped: np.ndarray) -> tuple[Tree, np.ndarray, np.ndarray, np.ndarray]:
    """Space nodes evenly over each branch but for its first `skipped` length; if infinite, its two forks become one.

    Also returns each branch's first new node, its number of them, and the new node that it leaves from.
    """
    lengths, (base, last) = tree.lengths(), _bases_and_lasts(tree)
    positions, parent, renumbered = [tree.positions[:1]], [-1], {0: 0}
    first, count, start = np.zeros((3, len(base)), np.int64)
    for branch, nodes in enumerate(np.split(np.arange(1, len(lengths)), last[:-1])):
        first[branch], start[branch] = len(parent), renumbered[base[branch]]
        if np.isinf(skipped[branch]):
            renumbered[last[branch]] = start[branch]
            continue
        chain, along = np.append(base[branch], nodes), np.append(0, lengths[nodes].cumsum())
        count[branch] = max(round((along[-1] - skipped[branch]) / step), 1)
        at = np.interp(np.linspace(skipped[branch], along[-1], count[branch] + 1)[1:], along, np.arange(len(chain)))
        before = np.minimum(at.astype(int), len(nodes) - 1)
        positions.append(tree.between(tree.positions, chain[before + 1], at - before))
        parent += [start[branch], *range(len(parent), len(parent) + count[branch] - 1)]
        renumbered[last[branch]] = len(parent) - 1
    return Tree.of_parents(np.vstack(positions).astype(np.float32), np.array(parent)), first, count, start


def without_empty_nodes(tree: Tree, places: Places) -> tuple[Tree, Places]:
    """Drop the nodes within a branch that hold no cell, so that one edge crosses each gap."""
    kept = (np.bincount(places.node, minlength=len(tree.parent)) > 0) | (tree.degree != 2) | (tree.parent < 0)
    above = np.maximum(tree.parent, 0)
    while not kept[above].all():
        above = np.where(kept[above], above, above[above])
    # Within a branch nodes are consecutive, so that the next kept node is the far end of the joined edge.
    number = np.cumsum(kept) - kept
    shorter = Tree.of_parents(tree.positions[kept], np.append(-1, number[above[kept][1:]]))
    return shorter, Places.on_edges(shorter, number[places.edge], places.along)
