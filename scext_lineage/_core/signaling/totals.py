"""One pair's sums over groups and cells, in time linear in the cells.

A row of w depends on its sender only through the ligand level. So rows are computed at a few levels, the nodes,
and each sender's row is their polynomial interpolant in log L. A range of levels that is too wide for that is halved.
"""

from functools import cached_property

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.signaling.formula import Receivers, Senders, inlined, receive

NODES = 16
TOLERANCE = 1e-7

_ANGLES = np.pi * (np.arange(NODES) + 0.5) / NODES
_CHEBYSHEV = np.cos(_ANGLES)
_BARYCENTRIC = np.sin(_ANGLES) * (-1) ** np.arange(NODES)
_LAST_COEFFICIENTS = np.cos(np.outer(_ANGLES, [NODES - 2, NODES - 1])) * 2 / NODES


class _Range:
    """Senders whose levels lie close enough together, with their groups' weights at the nodes."""

    def __init__(self, cells: np.ndarray, logs: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> None:
        self.cells, self.logs, self.codes, self.sizes = cells, logs, codes, sizes
        low, high = logs.min(), logs.max()
        self.middle, self.exact = (low + high) / 2, len(cells) <= NODES or low == high
        self.nodes = np.unique(logs) if self.exact else self.middle + (high - self.middle) * _CHEBYSHEV
        self.barycentric = np.ones(len(self.nodes)) if self.exact else _BARYCENTRIC
        mass = np.zeros((len(sizes), len(self.nodes)))
        _spread(cells, logs, codes, self.nodes, self.barycentric, mass)
        self.overall, self.mass = mass.sum(axis=0) / len(codes), mass / sizes[:, None]
        self.inverse_levels, self.largest_share = np.exp(-self.nodes), self.mass.sum(axis=1).max()

    @cached_property
    def halves(self) -> list["_Range"]:
        """The faint half and the strong one."""
        halves = self.logs <= self.middle, self.logs > self.middle
        return [_Range(self.cells[half], self.logs[half], self.codes, self.sizes) for half in halves]

    def add(self, receivers: Receivers, totals: np.ndarray, per_cell: np.ndarray | None) -> bool:
        """Add these senders' signal, unless the nodes are too few to be accurate."""
        sums, least_costs = np.zeros(self.mass.shape), np.full(len(self.nodes), np.inf)
        received = np.empty(len(receivers.cells))
        receive(self.inverse_levels, self.overall.copy(), *receivers, self.codes, least_costs, sums, received)
        row_sums, scale = sums.sum(axis=0), np.exp(-least_costs)
        curves = np.array([scale, 1 / row_sums])[:, None] * (sums / self.sizes[:, None])
        means = self.mass @ curves.transpose(0, 2, 1) + totals
        if not self.exact:
            errors = np.abs(curves @ _LAST_COEFFICIENTS).max(axis=(1, 2)) * self.largest_share
            if (errors > TOLERANCE * means.max(axis=(1, 2)) + 1e-300).any():
                return False
        totals[:] = means
        if per_cell is not None:
            curve = row_sums * scale / len(self.codes)
            _interpolate(self.cells, self.logs, self.nodes, self.barycentric, curve, per_cell[0])
            per_cell[1, receivers.cells] += received
        return True


class Ligand:
    """A ligand's senders, prepared once for all its receptors. There must be some."""

    def __init__(self, senders: Senders, codes: np.ndarray, sizes: np.ndarray) -> None:
        self._all = _Range(senders.cells, np.log(senders.level), codes, sizes)

    def totals(self, receivers: Receivers, per_cell: np.ndarray | None) -> np.ndarray:
        """Return the means of w and of P from group to group (Eq. 4) when any cell can signal to any other.

        Each cell's mean w over receivers, and over senders, is added to the two rows of `per_cell`.
        """
        totals, pending = np.zeros((2, len(self._all.sizes), len(self._all.sizes))), [self._all]
        while pending:
            if not (senders := pending.pop()).add(receivers, totals, per_cell):
                # The strong half goes first: the faint half's error then counts against the strong half's signal.
                pending += senders.halves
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
