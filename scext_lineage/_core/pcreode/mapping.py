"""One run's tree, rooted, with every cell on it."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.pseudotime import pseudotime
from scext_lineage._core.parallel import in_threads, slices, stream
from scext_lineage._core.pcreode.gaps import bridges_and_loops
from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.pcreode.space import weighted
from scext_lineage._core.pcreode.support import support
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, Tree, tree_of

BLOCK_CELLS = 4096
SAMPLED_PER_NODE = 40
MOST_ROOT_CELLS = 2000
SNAP_SHARE = 0.25
SNAP_STEPS = 1.5


def map_cells(
    runs: Sequence[Run], chosen: int, coordinates: np.ndarray, weights: np.ndarray, roots: np.ndarray | None, seed: int
) -> tuple[Fit, np.ndarray]:
    """Root the chosen run at the cells `roots`, or at a guess, and relate it to the other runs and to all cells.

    Also returns each node's number in the run.
    """
    rng, run, points = stream(seed, 1), runs[chosen], weighted(coordinates, weights)
    first = _guessed_root(run) if roots is None else _root(run, points[rng.permutation(roots)[:MOST_ROOT_CELLS]])
    tree, numbers = tree_of(run.tree.positions, run.tree.edges(), first)
    blocks = [points[rows] for rows in slices(len(points), BLOCK_CELLS)]
    places = Places(*map(np.concatenate, zip(*in_threads(tree.project, blocks), strict=True)))

    cells = np.asfortranarray(points[_evenly_over_nodes(places.node, rng)])
    agreement = support(tree, runs, cells)
    bridge, pairs = bridges_and_loops(tree, cells, agreement.routes)
    loops = Loops(pairs, distances(tree.positions, tree.positions)[*pairs.T], agreement.routes[*pairs.T])
    order = pseudotime(coordinates, Direction((_starting_cells(tree, places, points, roots),)), seed, places.node)
    return Fit(tree, places, agreement.nodes, agreement.edges, bridge, loops, coordinates, order, roots), numbers


def _starting_cells(tree: Tree, places: Places, coordinates: np.ndarray, roots: np.ndarray | None) -> np.ndarray:
    """Return the cells among which pseudotime starts: those of the root that lie where the tree starts."""
    if roots is not None and tree.degree[0] == 1:
        on_first_branch = roots[tree.branches()[places.edge[roots]] == 0]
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
