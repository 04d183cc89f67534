"""One run's tree, rooted, with every cell on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.graph.layout import tree_layout
from scext_lineage._core.parallel import in_threads, slices, stream
from scext_lineage._core.pcreode.gaps import bridges_and_loops
from scext_lineage._core.pcreode.geometry import distances
from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.pcreode.support import Support, support
from scext_lineage._core.pcreode.tree import Projection, Tree, tree_of

BLOCK_CELLS = 4096
SAMPLED_PER_NODE = 40
MOST_ROOT_CELLS = 2000
SNAP_SHARE = 0.25
SNAP_STEPS = 1.5
LAYOUT_SCATTER = 0.012


class Mapping(NamedTuple):
    """Node 0 is the root."""

    tree: Tree
    order: np.ndarray
    """Each node's number in the run."""
    support: Support
    bridge: np.ndarray
    loops: np.ndarray
    layout: np.ndarray
    places: Projection
    cell_layout: np.ndarray
    fates: np.ndarray
    """Cells by the tree's ends other than the root, in the order of the nodes."""


def map_cells(
    runs: Sequence[Run], chosen: int, coordinates: np.ndarray, roots: np.ndarray | None, seed: int
) -> Mapping:
    """Root the chosen run at the cells `roots`, or at a guess, and relate it to the other runs and to all cells."""
    rng = stream(seed, 1)
    run = runs[chosen]
    first = _guessed_root(run) if roots is None else _root(run, coordinates[rng.permutation(roots)[:MOST_ROOT_CELLS]])
    tree, order = tree_of(run.tree.positions, run.tree.edges(), first)
    blocks = [coordinates[rows] for rows in slices(len(coordinates), BLOCK_CELLS)]
    places = Projection(*map(np.concatenate, zip(*in_threads(tree.project, blocks), strict=True)))

    sample = _evenly_over_nodes(places.node, rng)
    cells = np.asfortranarray(coordinates[sample])
    variance = tree.scatter(cells)[1].diagonal().max() + 1e-30
    node_fates = _node_fates(tree, np.bincount(places.node, minlength=len(order)))
    fates = np.vstack(in_threads(lambda block: _nearness(tree, block, variance).T @ node_fates, blocks))
    layout = tree_layout(tree.parent, tree.lengths())
    agreement = support(tree, runs, cells)
    return Mapping(
        tree,
        order,
        agreement,
        *bridges_and_loops(tree, cells, agreement.routes),
        layout,
        places,
        _beside(tree, layout, places, rng),
        fates / fates.sum(axis=1, keepdims=True),
    )


def starting_cells(mapped: Mapping, coordinates: np.ndarray, roots: np.ndarray | None) -> np.ndarray:
    """Return the cells among which pseudotime starts: those of the root that lie where the tree starts."""
    tree = mapped.tree
    if roots is not None and tree.degree[0] == 1:
        on_first_branch = roots[tree.branches()[mapped.places.edge[roots]] == 0]
        if len(on_first_branch):
            return on_first_branch
    candidates = np.arange(len(coordinates)) if roots is None else roots
    return candidates[distances(tree.positions[:1], coordinates[candidates]).argmin(axis=1)]


def _root(run: Run, cells: np.ndarray) -> int:
    """Return the end that the root's cells lie near, or else the node in their middle."""
    tree = run.tree
    lengths, branch = tree.lengths(), tree.branches()
    to_cells = tree.path_sums(lengths)[:, tree.project(cells).node]
    ends = np.flatnonzero((tree.degree == 1) & (run.named < 0))
    # A root group that fills a branch has its middle far from the tip, so its nearest tenth decides.
    gaps = np.quantile(to_cells[ends], 0.1, axis=1)
    spans = np.bincount(branch, lengths)[branch[ends]]
    near = gaps <= np.clip(SNAP_STEPS * np.median(lengths[1:]), SNAP_SHARE * spans, spans / 2)
    near &= np.median(to_cells[ends], axis=1) <= spans
    if near.any():
        return int(ends[near][to_cells[ends[near]].mean(axis=1).argmin()])
    return int(np.where((run.named < 0) | (run.named >= 0).all(), to_cells.mean(axis=1), np.inf).argmin())


def _guessed_root(run: Run) -> int:
    """Return the end nearest to all other nodes: fates diverge, so their origin tends to be central."""
    remote = run.tree.path_sums(run.tree.lengths()).mean(axis=1)
    return int(np.where((run.tree.degree == 1) & (run.named < 0), remote, remote + remote.max()).argmin())


def _evenly_over_nodes(node_of: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.flatnonzero(rng.random(len(node_of)) * np.bincount(node_of)[node_of] < SAMPLED_PER_NODE)


def _node_fates(tree: Tree, counts: np.ndarray) -> np.ndarray:
    """Send cells down each arm of a fork in proportion to the cells that are found down it."""
    mass = tree.subtrees() @ (counts + 1.0)
    ends = 1 + np.flatnonzero(tree.degree[1:] == 1)
    fates = np.zeros((len(mass), len(ends)))
    fates[ends, np.arange(len(ends))] = 1
    for node in range(len(mass) - 1, 0, -1):
        parent = tree.parent[node]
        fates[parent] += fates[node] * mass[node] / (mass[parent] - counts[parent] - 1)
    return fates.astype(np.float32)


def _nearness(tree: Tree, cells: np.ndarray, variance: float) -> np.ndarray:
    """Return nodes by cells: the likelihood that the cell is that node plus noise, relative to its best node."""
    squares = np.square(distances(tree.positions, cells))
    return np.exp(np.maximum((squares.min(axis=0) - squares) / np.float32(2 * variance), -40))


def _beside(tree: Tree, layout: np.ndarray, places: Projection, rng: np.random.Generator) -> np.ndarray:
    """Put each cell at its place on the drawn tree, scattered so that cells do not hide one another."""
    jitter = rng.standard_normal((len(places.edge), 2), np.float32) * LAYOUT_SCATTER * np.ptp(layout, axis=0).max()
    return (tree.between(layout, places.edge, places.along) + jitter).astype(np.float32)
