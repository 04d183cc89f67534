"""Scoring and testing many pairs, and joining them into pathways."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.parallel import run_tasks
from scext_lineage._core.signaling import significance, spatial
from scext_lineage._core.signaling.levels import Levels, Pair
from scext_lineage._core.signaling.spatial import Contacts, Graph
from scext_lineage._core.signaling.tails import BINS, joint_histogram
from scext_lineage._core.signaling.totals import pair_totals

USUAL_TASKS = 24
LEAST_TASK_WORK, MOST_TASK_WORK = 1_000_000, 50_000_000
"""In pairs times cells. The most takes about a second, which bounds the wait after Ctrl-C."""


class Channels(NamedTuple):
    """Arrays of pairs or pathways by source groups by target groups."""

    strength: np.ndarray
    probability: np.ndarray
    log_pvalue: np.ndarray


class Screen(NamedTuple):
    """`sent` and `received` are pathways by cells; `edge_probability` is the mean P of all pairs on a graph's edges."""

    pairs: Channels
    pathways: Channels
    sent: np.ndarray
    received: np.ndarray
    edge_probability: np.ndarray


class _Batch(NamedTuple):
    channels: Channels
    per_cell: dict[int, np.ndarray]
    edge_probability: np.ndarray


def screen(
    levels: Levels, pairs: Sequence[Pair], codes: np.ndarray, graph: Graph | None, *, test: bool = True
) -> Screen:
    """Score every pair between the groups in `codes`, none of which may be empty. Pathways are numbered from 0."""
    codes = codes.astype(np.int32)
    sizes = np.bincount(codes).astype(float)
    pathway = np.array([pair.pathway for pair in pairs])
    # The batches depend on the input alone, so the sums do not depend on the number of workers.
    order = np.argsort(pathway, kind="stable")
    work = len(pairs) * len(codes)
    n_tasks = min(len(pairs), max(min(USUAL_TASKS, 1 + work // LEAST_TASK_WORK), work // MOST_TASK_WORK))
    tasks = [[pairs[number] for number in part] for part in np.array_split(order, n_tasks)]
    between = spatial.contacts(graph, codes, len(sizes)) if graph is not None and test else None
    shared = (*levels, codes, sizes, *(graph or (None, None)), between, test)
    batches = run_tasks(_score, tasks, *shared, label="signaling")

    restored = np.argsort(order)
    channels = Channels(
        *(np.concatenate(parts)[restored] for parts in zip(*(b.channels for b in batches), strict=True))
    )
    members = [np.flatnonzero(pathway == number) for number in range(pathway.max() + 1)]
    consensus = Channels(*np.zeros((3, len(members), len(sizes), len(sizes))))
    for number, rows in enumerate(members):
        strength, probability, log_pvalue = (values[rows] for values in channels)
        consensus.strength[number], consensus.probability[number] = strength.mean(axis=0), probability.mean(axis=0)
        consensus.log_pvalue[number] = significance.combined_log_pvalues(log_pvalue, strength, sizes)
    per_cell = np.zeros((2, len(members), len(codes)), np.float32)
    edge_probability = np.zeros(len(batches[0].edge_probability))
    while batches:
        batch = batches.pop()
        edge_probability += batch.edge_probability
        for number, sums in batch.per_cell.items():
            per_cell[:, number] += sums / len(members[number])
    return Screen(channels, consensus, per_cell[0], per_cell[1], edge_probability / len(pairs))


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
    between: Contacts | None,
    test: bool,
) -> _Batch:
    levels = Levels(values, cells, starts, units, n_cells)
    graph = None if edge_starts is None or neighbors is None else Graph(edge_starts, neighbors)
    channels = Channels(*np.zeros((3, len(pairs), len(sizes), len(sizes))))
    joint, widths = np.zeros((len(pairs), BINS, BINS)), np.zeros((len(pairs), 2))
    edge_probability = np.zeros(0 if graph is None else len(graph.neighbors))
    target_means: dict[tuple[int, ...], np.ndarray] = {}
    per_cell: dict[int, np.ndarray] = {}
    for number, pair in enumerate(pairs):
        senders, receivers = levels.senders(pair), levels.receivers(pair, target_means)
        if not len(senders.cells) or not len(receivers.cells):
            continue
        if graph is None:
            totals = pair_totals(senders, receivers, codes, sizes)
        else:
            totals, weights = spatial.neighbor_totals(senders, receivers, codes, sizes, graph, edge_probability)
            if between is not None:
                channels.log_pvalue[number] = spatial.edge_log_pvalues(totals.strength, weights, sizes, between)
        channels.strength[number], channels.probability[number] = totals.strength, totals.probability
        if test and graph is None:
            joint[number], widths[number] = joint_histogram(totals.sent, totals.received)
        if pair.pathway >= 0:
            if pair.pathway not in per_cell:
                per_cell[pair.pathway] = np.zeros((2, n_cells), np.float32)
            per_cell[pair.pathway][0] += totals.sent
            per_cell[pair.pathway][1] += totals.received
    if test:
        if graph is None:
            channels.log_pvalue[:] = significance.strength_log_pvalues(channels.strength, joint, widths, sizes)
        targeted = np.array([bool(pair.up or pair.down) for pair in pairs])
        channels.log_pvalue[:] *= significance.mutual(channels.strength, sizes, targeted)
    return _Batch(channels, per_cell, edge_probability.astype(np.float32))
