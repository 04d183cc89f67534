"""The ensemble: steps 2 to 5 on each of many down-samplings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import run_tasks, stream
from scext_lineage._core.pcreode.paper.alignment import aligned, without_loose_ends
from scext_lineage._core.pcreode.paper.closeness import closeness
from scext_lineage._core.pcreode.paper.end_states import end_states
from scext_lineage._core.pcreode.paper.graph import density_graph
from scext_lineage._core.pcreode.paper.placement import place
from scext_lineage._core.pcreode.paper.sampling import Sampling, down_sample
from scext_lineage._core.trajectory.tree import Tree, tree_of


class PaperRun(NamedTuple):
    """One tree of the ensemble, and the sample that it was built on."""

    tree: Tree
    cells: np.ndarray
    """The cell that each node is."""
    sampled: np.ndarray
    closeness: np.ndarray
    """Of the sampled cells."""


def paper_runs(
    points: np.ndarray, sampling: Sampling, protected: Sequence[np.ndarray], *, n_runs: int, sparse: bool, seed: int
) -> list[PaperRun]:
    """Build `n_runs` trees."""
    return run_tasks(_run, range(n_runs), points, sampling, protected, sparse, seed, label="p-Creode runs")


def cell_closeness(points: np.ndarray, runs: Sequence[PaperRun]) -> np.ndarray:
    """Return each cell's mean closeness over the runs that drew it, or that of the nearest cell in the first run."""
    total, count = np.zeros(len(points), np.float32), np.zeros(len(points), np.float32)
    for run in runs:
        total[run.sampled] += run.closeness
        count[run.sampled] += 1
    mean, first = total / np.maximum(count, 1), runs[0].sampled
    if (missed := count == 0).any():
        mean[missed] = mean[first[nearest(points[first], points[missed], 1).indices[:, 0]]]
    return mean


def _run(
    number: int, points: np.ndarray, sampling: Sampling, protected: Sequence[np.ndarray], sparse: bool, seed: int
) -> PaperRun:
    rng = stream(seed, 2, number)
    sampled = down_sample(sampling.keep, rng)
    kept = points[sampled]
    graph = density_graph(kept, sampling.density[sampled])
    centrality = closeness(graph)
    ends = end_states(kept, centrality, [np.searchsorted(sampled, cells) for cells in protected], rng, sparse=sparse)
    nodes = np.unique(place(graph, ends))
    moved = aligned(kept[nodes], points, rng.permutation(np.flatnonzero(sampling.keep)))
    path_nodes = nearest(kept, moved, 1).indices[~np.isin(nodes, ends), 0]  # the end states stay where they are
    edges = without_loose_ends(place(graph, np.union1d(ends, path_nodes)), ends)
    tree, order = tree_of(kept, edges)
    return PaperRun(tree, sampled[order], sampled.astype(np.int32), centrality.astype(np.float32))
