"""The paper's sums for many pairs, and their means over pathways."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from scext_lineage._core.parallel import run_tasks, slices, tracked
from scext_lineage._core.signaling.levels import Genes, Levels, Pair
from scext_lineage._core.signaling.spatial import SpatialEdges, neighbor_totals
from scext_lineage._core.signaling.totals import Ligand

USUAL_TASKS = 24
LEAST_TASK_WORK, MOST_TASK_WORK = 1_000_000, 50_000_000
"""In pairs times cells. The most takes about a second, which bounds the wait after Ctrl-C."""
MOST_PENDING_VALUES = 100_000_000
"""Tasks are run in waves, since each returns values for all cells or edges."""


class _Batch(NamedTuple):
    between_groups: np.ndarray
    per_cell: dict[int, np.ndarray]
    edge_probability: np.ndarray


class Screen:
    """Gathered from the levels of some pairs at a time. No group in `codes` may be empty."""

    def __init__(self, pairs: Sequence[Pair], codes: np.ndarray, graph: SpatialEdges | None) -> None:
        self.pairs, self.codes, self.graph = pairs, codes.astype(np.int32), graph
        self.sizes = np.bincount(self.codes).astype(float)
        self.pathway_sizes = np.bincount([pair.pathway + 1 for pair in pairs])[1:]
        self.strength, self.probability = np.zeros((2, len(pairs), len(self.sizes), len(self.sizes)))
        """Pairs by sources by targets."""
        self.sent, self.received = np.zeros((2, len(self.pathway_sizes), len(codes)), np.float32)
        """Pathways by cells."""
        self.edge_probability = np.zeros(0 if graph is None else len(graph.neighbors))
        """The mean P of all pairs."""

    def add(self, levels: Levels, numbers: np.ndarray) -> None:
        """Score the pairs with these numbers."""
        # The tasks depend on the input alone, so the sums do not depend on the number of workers.
        work = len(numbers) * len(self.codes)
        n_tasks = min(len(numbers), max(min(USUAL_TASKS, 1 + work // LEAST_TASK_WORK), work // MOST_TASK_WORK))
        parts = np.array_split(numbers, n_tasks)
        shared = (*levels, self.codes, self.sizes, *(self.graph or (None, None)))
        waves = slices(n_tasks, max(2, MOST_PENDING_VALUES // (len(self.codes) + len(self.edge_probability))))
        for wave in tracked(waves, len(waves), "signaling" if len(waves) > 1 else ""):
            tasks = [[self.pairs[number] for number in part] for part in parts[wave]]
            for part, batch in zip(parts[wave], run_tasks(_score, tasks, *shared, label="signaling"), strict=True):
                self.strength[part], self.probability[part] = batch.between_groups
                self.edge_probability += batch.edge_probability / len(self.pairs)
                for number, (sent, received) in batch.per_cell.items():
                    self.sent[number] += sent / np.float32(self.pathway_sizes[number])
                    self.received[number] += received / np.float32(self.pathway_sizes[number])


def _score(
    pairs: Sequence[Pair],
    values: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    units: np.ndarray,
    n_cells: int,
    codes: np.ndarray,
    sizes: np.ndarray,
    edge_starts: np.ndarray | None,
    neighbors: np.ndarray | None,
) -> _Batch:
    levels = Levels(values, cells, starts, units, n_cells)
    graph = None if edge_starts is None or neighbors is None else SpatialEdges(edge_starts, neighbors)
    between_groups = np.zeros((2, len(pairs), len(sizes), len(sizes)))
    edge_probability = np.zeros(0 if graph is None else len(graph.neighbors))
    target_means: dict[Genes, np.ndarray] = {}
    per_cell: dict[int, np.ndarray] = {}
    for _, same_ligand in groupby(enumerate(pairs), key=lambda numbered: numbered[1].ligand):
        members = list(same_ligand)
        if not len((senders := levels.senders(members[0][1])).cells):
            continue
        if graph is None:
            totals = Ligand(senders, codes, sizes).totals
        else:
            totals = partial(neighbor_totals, senders, codes, sizes, graph, edge_probability)
        for number, pair in members:
            if len((receivers := levels.receivers(pair, target_means)).cells):
                if pair.pathway >= 0 and pair.pathway not in per_cell:
                    per_cell[pair.pathway] = np.zeros((2, n_cells), np.float32)
                between_groups[:, number] = totals(receivers, per_cell.get(pair.pathway))
    return _Batch(between_groups, per_cell, edge_probability)
