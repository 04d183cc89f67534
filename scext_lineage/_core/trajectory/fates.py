"""Each cell's probability of reaching each end of the tree.

A random walk among a sample of the cells goes forward in pseudotime until an end absorbs it, as in Palantir and
CellRank. Every cell then takes the mean over its nearest sampled cells, so the cost is linear in the cells.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.special import entr

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import in_threads, slices, stream
from scext_lineage._core.trajectory.fit import Fit
from scext_lineage._core.trajectory.tree import Tree
from scext_lineage._core.trajectory.walk import TINY, Sample, by_neighbor, linked_sample, net_drift, step_probabilities

SAMPLED_CELLS = 1500
"""The walk among these is solved exactly in a few hundredths of a second."""
SAMPLED_PER_BRANCH = 30
MOST_SAMPLED_CELLS = 4000
SAMPLED_PER_NAMED_END = 20
FEWEST_NAMED_CELLS = 3
TREE_RATE = 0.1
"""How often in a unit of pseudotime a walk is left to follow the tree from there on, which takes it over bridges."""
LEAST_TO_TREE = 1e-3
END_SHARE = 1 / 3
"""Of a final branch's cells, those nearest to its tip are taken to have arrived."""
RETREAT_STEPS = 1.0
"""A cell that must go this many typical steps back in time to get to the tree is as likely off it as on it."""
SIDEWAYS_STEP = 0.25
"""What a step at the same time counts as, in steps back: a fate beside an end is not on its way there."""
EARLY_SHARE = 0.1
MOST_REWEIGHTING = 2
"""A tilt explains this much either way. With more, a rare fate loses its own cells to a common one."""
BALANCING_ROUNDS = 20
MOST_AROUND = 10
BLOCK_CELLS = 16_384


def fate_probabilities(fit: Fit, time: np.ndarray, node_cells: np.ndarray, seed: int) -> np.ndarray:
    """Return cells by the tree's leaves. Rows sum to 1, and are even for cells that the tree does not reach."""
    n_ends = len(fit.tree.leaves())
    if n_ends == 1:
        return np.ones((len(time), 1), np.float32)
    n_branches = 1 + fit.tree.branches().max()
    sample = linked_sample(fit.coordinates, _sampled_cells(fit, node_cells, n_branches, stream(seed, 3)), n_branches)
    cells, time = sample.cells, time[sample.cells]
    by_cell = np.argsort(cells)
    anchors = by_cell[np.searchsorted(cells, node_cells, sorter=by_cell)]
    retreats = _retreats(sample, fit.order[cells])
    named = {leaf: np.flatnonzero(np.isin(cells, own, kind="table")) for leaf, own in fit.end_cells.items()}
    arrived = _arrivals(fit, sample, time, anchors, named, connected_components(retreats, connection="strong")[1])

    drift = None if fit.transitions is None else net_drift(sample, fit.coordinates, fit.transitions)
    to_tree = np.float32(max(TREE_RATE * _typical_step(sample, time), LEAST_TO_TREE))
    steps = (1 - to_tree) * step_probabilities(sample, time, drift)
    by_tree = fit.tree.between(node_fates(fit.tree, fit.places.node), fit.places.edge[cells], fit.places.along[cells])
    on_way, fates = arrived < 0, np.eye(n_ends, dtype=np.float32)[arrived]
    absorbed = steps[on_way][:, ~on_way] @ fates[~on_way] + to_tree * by_tree[on_way]
    if on_way.any():
        system = (sparse.eye_array(len(absorbed), dtype=np.float32) - steps[on_way][:, on_way]).toarray(order="F")
        fates[on_way] = linalg.lu_solve(linalg.lu_factor(system, overwrite_a=True, check_finite=False), absorbed).clip(
            0
        )

    if drift is None:  # a directed graph knows better than a steady flow
        fates = _balanced(fates, time)
    on_tree = np.concatenate(
        [_around_nodes(sample, anchors[fit.places.node[cells]]), anchors, np.flatnonzero(~on_way), *named.values()]
    )
    retreat = dijkstra(retreats.T, indices=np.unique(on_tree), min_only=True)
    reached = 0.5 ** ((retreat / RETREAT_STEPS) ** 4)[:, None]
    return _for_all_cells(sample, fit.coordinates, (reached * fates + (1 - reached) / n_ends).astype(np.float32))


def _sampled_cells(fit: Fit, node_cells: np.ndarray, n_branches: int, rng: np.random.Generator) -> np.ndarray:
    """Draw from each node by the root of its size, so that rare branches have a walk and dense ones keep their pull."""
    node_of = fit.places.node
    rank = rng.random(len(node_of), np.float32) * np.sqrt(np.bincount(node_of), dtype=np.float32)[node_of]
    count = min(max(SAMPLED_CELLS, SAMPLED_PER_BRANCH * n_branches), MOST_SAMPLED_CELLS, len(rank))
    named = [rng.permutation(cells)[:SAMPLED_PER_NAMED_END] for cells in fit.end_cells.values()]
    return rng.permutation(np.unique(np.concatenate([np.argpartition(rank, count - 1)[:count], node_cells, *named])))


def _balanced(fates: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Weight the ends so that the earliest cells have the same mean fates as all cells, as in a steady flow.

    The slightest tilt in pseudotime would else send most walks down one arm. Committed cells hardly change.
    """
    early, odds, found = time <= np.quantile(time, EARLY_SHARE), np.ones(fates.shape[1], np.float32), fates
    for _ in range(BALANCING_ROUNDS):
        odds *= (found.mean(axis=0) + 1e-6) / (found[early].mean(axis=0) + 1e-6)
        odds = np.clip(odds / np.median(odds), 1 / MOST_REWEIGHTING, MOST_REWEIGHTING)
        found = fates * odds
        found /= found.sum(axis=1, keepdims=True)
    return found


def _around_nodes(sample: Sample, anchor: np.ndarray) -> np.ndarray:
    """Return the half of the sampled cells whose neighbourhoods lie nearest to that of their node's `anchor`."""
    centres = sample.points[sample.near[:, : sample.n_closest]].mean(axis=1)
    offsets = np.square(centres - centres[anchor]).sum(axis=1)
    strays = sample.across_gap(sample.near, sample.distances)[:, : sample.n_closest].any(axis=1)
    return np.flatnonzero((offsets <= np.median(offsets)) & ~strays)


def _typical_step(sample: Sample, time: np.ndarray) -> float:
    return float(np.median(np.sqrt(np.square(time[:, None] - time[sample.near]).mean(axis=1)))) + TINY


def _retreats(sample: Sample, time: np.ndarray) -> sparse.csr_array:
    """Return the steps to the closest cells that cross no gap, with how many typical steps back in time they go."""
    changes = time[:, None] - time[sample.near]
    typical = _typical_step(sample, time)
    source, rank = np.nonzero(~sample.across_gap(sample.near, sample.distances)[:, : sample.n_closest])
    ends = source.astype(np.int32), sample.near[source, rank].astype(np.int32)
    return sparse.csr_array((np.maximum(changes[source, rank] / typical + SIDEWAYS_STEP, TINY), ends), (len(time),) * 2)


def _arrivals(
    fit: Fit,
    sample: Sample,
    time: np.ndarray,
    anchors: np.ndarray,
    named: dict[int, np.ndarray],
    population: np.ndarray,
) -> np.ndarray:
    """Return the end that each sampled cell has arrived at, or -1. `anchors` are those that stand for the nodes."""
    branch_of, leaves = fit.tree.branches(), fit.tree.leaves()
    edge, node = fit.places.edge[sample.cells], fit.places.node[sample.cells]
    arrived = np.full(len(time), -1)
    for end, leaf in enumerate(leaves):
        tip = anchors[leaf]
        if len(own := named.get(leaf, ())) >= FEWEST_NAMED_CELLS:
            arrived[own[time[own] >= np.median(time[own])]] = end
            continue
        own = np.flatnonzero((branch_of[edge] == branch_of[leaf]) & (edge > 0) & (population == population[tip]))
        nearest_first = np.square(sample.points[own] - sample.points[tip]).sum(axis=1).argsort()
        arrived[own[nearest_first[: int(END_SHARE * len(own))]]] = end
        arrived[own[(node[own] == leaf) & (time[own] >= time[tip])]] = arrived[tip] = end
    return arrived


def _for_all_cells(sample: Sample, coordinates: np.ndarray, fates: np.ndarray) -> np.ndarray:
    """Average over each cell's nearest sampled cells. One beyond a gap has no say, and counts as undecided."""
    k, n_ends = min(MOST_AROUND, sample.n_closest), fates.shape[1]
    found = np.empty((len(coordinates), n_ends), np.float32)

    def fill(rows: slice) -> None:
        near, distances = nearest(sample.points, sample.space.project(coordinates[rows]), k)
        weights = np.exp(-np.square(distances / (distances[:, k // 2, None] + np.float32(TINY))).clip(max=50))
        weights *= ~sample.across_gap(near, distances) / weights.sum(axis=1, keepdims=True)
        mean = (
            by_neighbor(weights, near, len(fates)) @ fates
            + np.maximum(1 - weights.sum(axis=1, keepdims=True), 0) / n_ends
        )
        found[rows] = mean / mean.sum(axis=1, keepdims=True)

    in_threads(fill, slices(len(found), BLOCK_CELLS))
    return found


def node_fates(tree: Tree, node_of: np.ndarray) -> np.ndarray:
    """Send cells down each arm of a fork in proportion to the cells that are found down it."""
    counts, leaves = np.bincount(node_of, minlength=len(tree.parent)) + 1.0, tree.leaves()
    mass = tree.subtrees() @ counts
    fates = np.zeros((len(mass), len(leaves)))
    fates[leaves, np.arange(len(leaves))] = 1
    for node in range(len(mass) - 1, 0, -1):
        parent = tree.parent[node]
        fates[parent] += fates[node] * mass[node] / (mass[parent] - counts[parent])
    return fates.astype(np.float32)


def entropy(fates: np.ndarray) -> np.ndarray:
    """Return the Shannon entropy of each row, in nats: 0 for a cell with one fate."""
    return np.concatenate(
        in_threads(lambda rows: entr(fates[rows]).sum(axis=1), slices(max(len(fates), 1), BLOCK_CELLS))
    )
