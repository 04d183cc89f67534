"""Eq. 2 and 3 between chosen cells, without interpolation of w."""

from collections.abc import Iterable, Sequence

import numpy as np

from scext_lineage._core.signaling.formula import Receivers, log_weights
from scext_lineage._core.signaling.levels import Levels, Pair
from scext_lineage._core.signaling.screen import Screen
from scext_lineage._core.signaling.spatial import SpatialEdges
from scext_lineage._core.signaling.totals import log_row_sums

BLOCK_VALUES = 1 << 20


def cell_matrix(
    rounds: Iterable[tuple[Levels, np.ndarray]],
    pairs: Sequence[Pair],
    rows: np.ndarray,
    columns: np.ndarray,
    graph: SpatialEdges | None,
    *,
    shares: bool,
) -> np.ndarray:
    """Return the pairs' mean P, or their mean w, from the cells in `rows` to those in `columns`.

    P is normalised over all cells, whichever columns are asked for. `rounds` gives levels, and their pairs' numbers.
    """
    if graph is not None and shares:
        screen = Screen([pair._replace(pathway=-1) for pair in pairs], np.zeros(len(graph.starts) - 1), graph)
        for levels, numbers in rounds:
            screen.add(levels, numbers)
        return graph.edges(screen.edge_probability)[rows][:, columns].toarray()
    matrix = np.zeros((len(rows), len(columns)))
    for levels, numbers in rounds:
        _add_pairs(matrix, levels, [pairs[number] for number in numbers], rows, columns, shares)
    if graph is not None:
        matrix *= graph.edges(np.ones(len(graph.neighbors), bool))[rows][:, columns].toarray()
    matrix /= len(pairs)
    return matrix


def _add_pairs(
    matrix: np.ndarray, levels: Levels, pairs: Sequence[Pair], rows: np.ndarray, columns: np.ndarray, shares: bool
) -> None:
    target_means: dict[tuple[int, ...], np.ndarray] = {}
    for pair in pairs:
        senders, receivers = levels.senders(pair), levels.receivers(pair, target_means)
        row, sender = _among(rows, senders.cells, levels.n_cells)
        column, receiver = _among(columns, receivers.cells, levels.n_cells)
        if not len(row) or not len(column):
            continue
        level = senders.level[sender]
        chosen = Receivers(*(values[receiver] if len(values) else values for values in receivers))
        divisors = log_row_sums(level, receivers, levels.n_cells) if shares else np.zeros(len(row))
        step = max(1, BLOCK_VALUES // len(column))
        for start in range(0, len(row), step):
            block = slice(start, start + step)
            matrix[np.ix_(row[block], column)] += np.exp(log_weights(level[block], chosen) - divisors[block, None])


def _among(wanted: np.ndarray, cells: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where the cells that are in both lists stand in each."""
    place = np.full(n_cells, -1)
    place[cells] = np.arange(len(cells))
    found = np.flatnonzero(place[wanted] >= 0)
    return found, place[wanted[found]]
