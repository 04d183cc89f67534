"""One run's tree, rooted and aligned, with every cell on it."""

from collections.abc import Callable, Sequence

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.ordering.landmarks import at_most
from scext_lineage._core.parallel import in_threads, slices, stream
from scext_lineage._core.pcreode import alignment
from scext_lineage._core.pcreode.ages import in_order
from scext_lineage._core.pcreode.gaps import bridges_and_loops
from scext_lineage._core.pcreode.run import Run
from scext_lineage._core.pcreode.support import support
from scext_lineage._core.pcreode.views import neighborhood_size, spread_of
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, Tree, tree_of

BLOCK_CELLS = 4096
ALIGNED_CELLS, LINKED_CELLS = 4000, 3000
SAMPLED_PER_NODE = 40
MOST_ROOT_CELLS = 2000
SNAP_SHARE, SNAP_STEPS = 0.25, 1.5
"""A root within this share of an end's branch, or this many edges, is at that end."""


def map_cells(
    runs: Sequence[Run],
    chosen: int,
    first: int,
    coordinates: np.ndarray,
    order: np.ndarray,
    *,
    align: bool,
    roots: np.ndarray | None,
    seed: int,
) -> tuple[Fit, np.ndarray]:
    """Root the chosen run at its node `first`, and relate it to the other runs and to all cells.

    Also returns each node's number in the run. Once aligned, only the root and the ends have one; the others get -1.
    """
    rng, run = stream(seed, 1), runs[chosen]
    tree, numbers = tree_of(run.tree.positions, run.tree.edges(), first)
    places = _projected(tree, coordinates)
    if align:
        marked, uniform = numbers[np.append(0, tree.leaves())], at_most(len(coordinates), ALIGNED_CELLS, rng)
        rows = np.union1d(uniform, _evenly_over_nodes(places.node, rng))
        cells, spread = np.asfortranarray(coordinates[rows]), spread_of(coordinates[uniform])
        step = alignment.STEP * spread
        tree = alignment.aligned(tree, cells, step)
        root_noise = nearest(cells, tree.positions[:1], neighborhood_size(len(cells))).distances.mean()
        timed = in_order(tree, cells, order[rows], spread)
        places = _in_blocks(lambda rows: timed.project(coordinates[rows], order[rows]), tree, len(order))
        tree, places = alignment.with_settled_forks(tree, places, root_noise, step)
        tree, places = alignment.without_empty_nodes(tree, places)
        numbers = np.full(len(tree.parent), -1)
        numbers[np.append(0, tree.leaves())] = marked
    sample = np.union1d(at_most(len(coordinates), LINKED_CELLS, rng), _evenly_over_nodes(places.node, rng))
    agreement = support(tree, runs)
    bridge, loops = bridges_and_loops(tree, coordinates[sample])
    if run.blob:
        loops = Loops()
    return Fit(tree, places, agreement.nodes, agreement.edges, bridge, loops, coordinates, order, roots), numbers


def root_node(run: Run, coordinates: np.ndarray, roots: np.ndarray) -> int:
    """Return the end that the root's cells lie near, or else the node in their middle."""
    tree, cells = run.tree, coordinates[roots[:: 1 + len(roots) // MOST_ROOT_CELLS]]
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


def closeness_along(fit: Fit) -> np.ndarray:
    """Return the inverse of each cell's mean distance along the tree to all cells."""
    counts = np.bincount(fit.places.node, minlength=len(fit.tree.parent))
    remote = fit.tree.path_sums(fit.tree.lengths()) @ counts / counts.sum()
    return (1 / np.maximum(remote, 1e-30)).astype(np.float32)[fit.places.node]


def _projected(tree: Tree, points: np.ndarray) -> Places:
    return _in_blocks(lambda rows: tree.project(points[rows]), tree, len(points))


def _in_blocks(project: Callable[[slice], Places], tree: Tree, n_cells: int) -> Places:
    blocks = in_threads(lambda rows: Places.on_edges(tree, *project(rows)[:2]), slices(n_cells, BLOCK_CELLS))
    return Places(*map(np.concatenate, zip(*blocks, strict=True)))


def _evenly_over_nodes(node_of: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chance = (SAMPLED_PER_NODE / np.maximum(np.bincount(node_of), 1)).astype(np.float32)
    return np.flatnonzero(rng.random(len(node_of), np.float32) < chance[node_of])
