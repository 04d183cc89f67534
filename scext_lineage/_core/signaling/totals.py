"""One pair's sums over groups and cells, in time linear in the cells.

A row of w depends on its sender only through the ligand level. So rows are computed at a few levels, the nodes,
and each sender's row is their polynomial interpolant in log L. A range of levels that is too wide for that is halved.
"""

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.signaling.formula import Receivers, Senders, inlined, receive

NODES = 32
TOLERANCE = 1e-7

_ANGLES = np.pi * (np.arange(NODES) + 0.5) / NODES
_CHEBYSHEV = np.cos(_ANGLES)
_BARYCENTRIC = np.sin(_ANGLES) * (-1) ** np.arange(NODES)
_LAST_COEFFICIENTS = np.cos(np.outer(_ANGLES, [NODES - 2, NODES - 1])) * 2 / NODES


def pair_totals(
    senders: Senders, receivers: Receivers, codes: np.ndarray, sizes: np.ndarray, per_cell: np.ndarray | None
) -> np.ndarray:
    """Return the means of w and of P from group to group (Eq. 4) when any cell can signal to any other.

    Each cell's mean w over receivers, and over senders, is added to the two rows of `per_cell`.
    """
    totals = np.zeros((2, len(sizes), len(sizes)))
    pending = [(senders.cells, np.log(senders.level))]
    while pending:
        cells, logs = pending.pop()
        low, high = logs.min(), logs.max()
        if len(cells) <= NODES or low == high:
            nodes = np.unique(logs)
            _add_range(cells, logs, nodes, np.ones(len(nodes)), receivers, codes, sizes, totals, per_cell)
            continue
        middle = (low + high) / 2
        nodes = middle + (high - middle) * _CHEBYSHEV
        if not _add_range(cells, logs, nodes, _BARYCENTRIC, receivers, codes, sizes, totals, per_cell):
            # The strong half goes first: the faint half's error then counts against the strong half's signal.
            pending += [(cells[half], logs[half]) for half in (logs <= middle, logs > middle)]
    return np.maximum(totals, 0)


def log_row_sums(levels: np.ndarray, receivers: Receivers, n_cells: int) -> np.ndarray:
    """Return the log of Eq. 2's divisor for senders with these ligand levels, without interpolation."""
    distinct, sender = np.unique(levels, return_inverse=True)
    one_group, unused, logs = np.zeros(n_cells, np.int32), np.empty(len(receivers.cells)), []
    for block in np.split(distinct, np.arange(NODES, len(distinct), NODES)):
        least_costs, sums = np.full(len(block), np.inf), np.zeros((1, len(block)))
        receive(1 / block, np.zeros(len(block)), *receivers, one_group, least_costs, sums, unused)
        logs.append(np.log(sums[0]) - least_costs)
    return np.concatenate(logs)[sender]


def _add_range(
    cells: np.ndarray,
    logs: np.ndarray,
    nodes: np.ndarray,
    barycentric: np.ndarray,
    receivers: Receivers,
    codes: np.ndarray,
    sizes: np.ndarray,
    totals: np.ndarray,
    per_cell: np.ndarray | None,
) -> bool:
    """Add these senders' signal to `totals`, unless the nodes are too few to be accurate."""
    mass, sums = np.zeros((2, len(sizes), len(nodes)))
    _spread(cells, logs, codes, nodes, barycentric, mass)
    inverse_levels, least_costs = np.exp(-nodes), np.full(len(nodes), np.inf)
    received = np.empty(len(receivers.cells))
    receive(inverse_levels, mass.sum(axis=0) / len(codes), *receivers, codes, least_costs, sums, received)
    row_sums, scale = sums.sum(axis=0), np.exp(-least_costs)
    mass /= sizes[:, None]
    sums /= sizes[:, None]
    curves = np.array([sums * scale, sums / row_sums])
    means = mass @ curves.transpose(0, 2, 1) + totals
    if barycentric is _BARYCENTRIC:
        errors = np.abs(curves @ _LAST_COEFFICIENTS).max(axis=(1, 2)) * mass.sum(axis=1).max()
        if (errors > TOLERANCE * means.max(axis=(1, 2)) + 1e-300).any():
            return False
    totals[:] = means
    if per_cell is not None:
        _interpolate(cells, logs, nodes, barycentric, row_sums * scale / len(codes), per_cell[0])
        per_cell[1, receivers.cells] += received
    return True


@inlined
def _lagrange(log: float, nodes: np.ndarray, barycentric: np.ndarray, terms: np.ndarray) -> float:
    """Fill `terms` with the nodes' weights at `log`, and return the factor that makes them sum to 1."""
    total = 0.0
    for node in range(len(nodes)):
        gap = log - nodes[node]
        terms[node] = barycentric[node] / (gap if gap != 0 else 1e-150)
        total += terms[node]
    return 1 / total


@summing_kernel
def _spread(
    cells: np.ndarray, logs: np.ndarray, codes: np.ndarray, nodes: np.ndarray, barycentric: np.ndarray, mass: np.ndarray
) -> None:
    terms = np.empty(len(nodes))
    for sender in range(len(cells)):
        factor, group = _lagrange(logs[sender], nodes, barycentric, terms), codes[cells[sender]]
        for node in range(len(nodes)):
            mass[group, node] += factor * terms[node]


@summing_kernel
def _interpolate(
    cells: np.ndarray, logs: np.ndarray, nodes: np.ndarray, barycentric: np.ndarray, curve: np.ndarray, sent: np.ndarray
) -> None:
    terms = np.empty(len(nodes))
    for sender in range(len(cells)):
        factor, total = _lagrange(logs[sender], nodes, barycentric, terms), 0.0
        for node in range(len(nodes)):
            total += terms[node] * curve[node]
        sent[cells[sender]] += factor * total if factor * total > 0 else 0.0
