"""One run: steps 1 to 5 on a fresh sample of the pool."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.graph.paths import Graph, remoteness, shortest_paths
from scext_lineage._core.pcreode import alignment, pruning
from scext_lineage._core.pcreode.denoising import averaged
from scext_lineage._core.pcreode.density import KEPT_CELLS
from scext_lineage._core.pcreode.ends import kmeans_ends, persistent_ends
from scext_lineage._core.pcreode.knn import density_graph
from scext_lineage._core.pcreode.placement import place
from scext_lineage._core.pcreode.pool import Pool
from scext_lineage._core.trajectory.tree import Tree, tree_of

PAPER_NEIGHBORS, NEIGHBORS = (2, 10), (5, 12)
LANDMARKS = 12
NOISES_IN_A_STEP = 3
LEAST_PERSISTENCE_SHARE = 0.03
MOST_DETOURS = 8
ALIGNED_CELLS = 1000
DENOISED_SHARE = 0.7
ROUNDS = 3
FEWEST_STEPS, MOST_STEPS = 6, 60
NEIGHBORHOODS_IN_A_TWIG = 0.75


class EndStates(NamedTuple):
    """How a run finds its ends."""

    rule: Literal["auto", "kmeans", "named"]
    sparse: bool = False
    """For "kmeans": the paper's changes for sparse data."""
    groups: tuple[np.ndarray, ...] = ()
    """For "named": each end's rows in the pool."""
    root: np.ndarray | None = None
    """For "named": the root's rows, which the tree must reach too."""


class Run(NamedTuple):
    """One tree of the ensemble."""

    tree: Tree
    cells: np.ndarray
    """The cell that stands for each node."""
    named: np.ndarray
    """Which named end each node is, or -1."""
    blob: bool


def one_run(pool: Pool, ends: EndStates, rng: np.random.Generator) -> Run:
    """Down-sample, link, find the ends, place and align."""
    required = [*ends.groups, *([] if ends.root is None else [ends.root])]
    kept = down_sampled(pool.keep, rng, required)
    # Reweighting the cells makes runs differ as repeated experiments would, and not only by the cells kept.
    positions = averaged(pool.points, pool.neighbors[kept], rng.exponential(size=len(pool.keep)).astype(np.float32))
    plain, weighted = graphs(positions, pool.density[kept], as_in_paper=ends.rule == "kmeans")
    remote = remoteness(weighted if ends.rule == "kmeans" else plain, rng.permutation(len(kept))[:LANDMARKS])
    if ends.rule == "auto":
        edges = _covering_edges(plain, weighted, remote, pool.density[kept], NOISES_IN_A_STEP * pool.noise)
    elif ends.rule == "kmeans":
        edges = place(weighted, kmeans_ends(positions, remote, rng, sparse=ends.sparse))
    else:
        tips = np.array([_outer_member(np.flatnonzero(np.isin(kept, rows)), remote) for rows in required])
        edges, positions = _edges_to(tips, len(ends.groups), weighted, positions)

    rate = np.sqrt(pool.keep)
    rate = np.minimum(1, rate * ALIGNED_CELLS / rate.sum())
    rows = down_sampled(rate, rng, [])
    cells = np.asfortranarray(pool.points[rows])
    tree = _aligned(
        tree_of(positions, edges)[0], pool, cells, pool.denoised[rows], 1 / np.maximum(rate[rows], 1e-6), ends
    )
    standing_for, named = rows[_typical_cells(tree, cells)], np.full(len(tree.parent), -1)
    if ends.rule == "named":
        leaves, groups = np.flatnonzero(tree.degree == 1), np.arange(len(ends.groups))
        leaves = leaves[linear_sum_assignment(distances(positions[tips[groups]], tree.positions[leaves]))[1]]
        standing_for[leaves], named[leaves] = kept[tips[groups]], groups
    return Run(tree, pool.cells[standing_for], named, pool.is_round or pruning.is_blob(tree, cells))


def down_sampled(keep: np.ndarray, rng: np.random.Generator, required: list[np.ndarray]) -> np.ndarray:
    """Keep each row with its probability, but at least three, and one from each of the `required` sets."""
    chosen = rng.random(len(keep)) < keep
    if chosen.sum() < 3:
        chosen[rng.choice(len(keep), 3, replace=False, p=keep / keep.sum())] = True
    for rows in required:
        chosen[rng.choice(rows)] = True
    return np.flatnonzero(chosen)


def graphs(positions: np.ndarray, density: np.ndarray, *, as_in_paper: bool) -> tuple[Graph, Graph]:
    """Return the d-kNN graph with plain lengths and with density weights."""
    between = distances(positions, positions)
    if as_in_paper:
        return density_graph(between, density, PAPER_NEIGHBORS)
    # Densities span orders of magnitude: on a linear scale, routes through doublets would cost hardly more.
    fewest, most = (max(2, round(k * min(1, len(positions) / KEPT_CELLS) ** 0.5)) for k in NEIGHBORS)
    return density_graph(between, np.log(density), (fewest, most), power=2)


def _covering_edges(plain: Graph, weighted: Graph, remote: np.ndarray, density: np.ndarray, step: float) -> np.ndarray:
    """Place the persistent ends, and reach out to any long stretch that is left, as half of a ring would be."""
    least = max(step, LEAST_PERSISTENCE_SHARE * remote.max())
    ends = persistent_ends(plain, remote, least)
    credit = np.where(density >= np.median(density), 1, 0.6)  # sparse cells far from the tree are often strays
    for _ in range(MOST_DETOURS):
        edges = place(weighted, ends)
        away = shortest_paths(plain, np.unique(edges))[0]
        reach = away * credit
        if reach.max() <= max(2 * least, remote.max() / 4, 4 * np.sort(away)[len(away) // 3]):
            break
        ends = np.append(ends, reach.argmax())
    return edges


def _outer_member(members: np.ndarray, remote: np.ndarray) -> int:
    """Return a cell far out in its group, but not the farthest, which may be mislabelled."""
    return int(members[np.argsort(remote[members])[len(members) * 3 // 4]])


def _edges_to(tips: np.ndarray, n_ends: int, graph: Graph, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place the tips. A named end that lies on the way to another gets a twig of its own, so that it stays an end."""
    edges = place(graph, np.unique(tips))
    passed = [tip for tip in tips[:n_ends] if (edges == tip).sum() != 1 or (tips == tip).sum() > 1]
    twigs = np.array([(tip, len(positions) + number) for number, tip in enumerate(passed)], np.int64).reshape(-1, 2)
    return np.vstack([edges, twigs]), np.vstack([positions, positions[twigs[:, 0]]])


def _aligned(
    tree: Tree, pool: Pool, cells: np.ndarray, denoised: np.ndarray, weights: np.ndarray, ends: EndStates
) -> Tree:
    calmed = np.asfortranarray(cells + np.float32(DENOISED_SHARE) * (denoised - cells))
    pin_ends = ends.rule == "named"
    for _ in range(ROUNDS):
        total = tree.lengths().sum()
        step = float(np.clip(NOISES_IN_A_STEP * pool.noise, total / MOST_STEPS, total / FEWEST_STEPS)) or pool.noise
        tree = alignment.evenly_spaced(tree, step)
        for _ in range(2):
            tree = alignment.relaxed(tree, calmed, pin_ends=pin_ends)
        if ends.rule == "auto":
            fewest_cells = NEIGHBORHOODS_IN_A_TWIG * pool.neighbors.shape[1]
            tree = pruning.pruned(alignment.reconnected(tree), cells, weights, step, fewest_cells)
    return pruning.simplified(alignment.relaxed(tree, calmed, pin_ends=pin_ends), calmed, step)


def _typical_cells(tree: Tree, cells: np.ndarray) -> np.ndarray:
    """Return a different cell for each node. An end's lies a little beyond it, as means stop short of the tips."""
    inward = tree.parent.copy()
    inward[0] = 1
    outward = (tree.positions - tree.positions[inward]) * (tree.degree == 1)[:, None]
    lengths = tree.lengths()[1:]
    outward *= np.minimum(1, np.median(lengths) / np.maximum(np.append(lengths[0], lengths), 1e-30))[:, None]
    between = distances(tree.positions + outward, cells)
    typical = between.argmin(axis=1)
    nodes, distinct = linear_sum_assignment(between)
    typical[nodes] = distinct
    return typical
