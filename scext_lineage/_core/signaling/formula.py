"""The weight w of one sender's signal to one receiver.

With y = 1 / (L R), b = 1 / U and d = D, the paper's product is `exp(-y) / (exp(y) + exp(b)) / (exp(y) + exp(d))`.
Its bulk is `exp(-cost)`, where the cost takes the larger term of each sum. Subtracting a sender's least cost
before exponentiating keeps Eq. 2's shares exact however faint the signal is.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from scext_lineage._core.compiled import kernel, summing_kernel

NEGLIGIBLE = 100.0
HALVINGS = 10

inlined = register_jitable(forceinline=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
"""Marks a part of a kernel. A loop that holds a real call does not vectorise."""


class Senders(NamedTuple):
    """The cells that express a ligand."""

    cells: np.ndarray
    level: np.ndarray


class Receivers(NamedTuple):
    """The cells that can receive a signal. `up` or `down` is empty where a pair has no such targets."""

    cells: np.ndarray
    rate: np.ndarray
    """1 / R"""
    up: np.ndarray
    """1 / U"""
    down: np.ndarray
    """D"""


@inlined
def decay(x: float) -> float:
    """Return exp(-x) for x >= 0 to within 1e-12, by arithmetic alone, so that loops over it vectorise."""
    small = (x if x < NEGLIGIBLE else NEGLIGIBLE) / 2**HALVINGS
    value = 1 - small * (1 - small * (1 / 2 - small * (1 / 6 - small * (1 / 24))))
    for _ in range(HALVINGS):
        value *= value
    return value if x < NEGLIGIBLE else 0.0


@inlined
def cost(y: float, up: float, down: float) -> float:
    """Return -log(w) to within log(4). A negative `up` or `down` stands for no such targets."""
    return y + (0.0 if up < 0 else y if y > up else up) + (0.0 if down < 0 else y if y > down else down)


@inlined
def weight(y: float, up: float, down: float, least_cost: float) -> float:
    """Return w times exp(least_cost)."""
    rest = 1.0
    if up >= 0:
        rest += decay(abs(y - up))
    if down >= 0:
        rest *= 1 + decay(abs(y - down))
    return decay(cost(y, up, down) - least_cost) / rest


def log_weights(level: np.ndarray, receivers: Receivers) -> np.ndarray:
    """Return log(w) from senders with these ligand levels to every receiver, as a dense array."""
    y = receivers.rate / level[:, None]
    logs = -y
    for target in (receivers.up, receivers.down):
        if len(target):
            logs -= np.logaddexp(y, target)
    return logs


@summing_kernel
def receive(
    inverse_levels: np.ndarray,
    mass: np.ndarray,
    cells: np.ndarray,
    rate: np.ndarray,
    ups: np.ndarray,
    downs: np.ndarray,
    codes: np.ndarray,
    least_costs: np.ndarray,
    sums: np.ndarray,
    received: np.ndarray,
) -> None:
    """Sum each node's row of w, times exp(its least cost), by group; and sum each receiver's column by `mass`."""
    for receiver in range(len(cells)):
        up, down = ups[receiver] if len(ups) else -1.0, downs[receiver] if len(downs) else -1.0
        for node in range(len(mass)):
            here = cost(inverse_levels[node] * rate[receiver], up, down)
            least_costs[node] = here if here < least_costs[node] else least_costs[node]
    for node in range(len(mass)):
        mass[node] *= math.exp(-least_costs[node])
    for receiver in range(len(cells)):
        up, down = ups[receiver] if len(ups) else -1.0, downs[receiver] if len(downs) else -1.0
        group, total = codes[cells[receiver]], 0.0
        for node in range(len(mass)):
            scaled = weight(inverse_levels[node] * rate[receiver], up, down, least_costs[node])
            sums[group, node] += scaled
            total += scaled * mass[node]
        received[receiver] = total if total > 0 else 0.0


@kernel
def along_edges(
    cells: np.ndarray,
    level: np.ndarray,
    place: np.ndarray,
    rate: np.ndarray,
    ups: np.ndarray,
    downs: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    edge_probability: np.ndarray,
    sums: np.ndarray,
    per_cell: np.ndarray,
) -> None:
    """Add up w and P between neighbours. `place` gives each cell's number among the receivers, or -1."""
    for number in range(len(cells)):
        sender, least, row_sum = cells[number], math.inf, 0.0
        first = starts[sender]
        for sweep in range(2):
            for edge in range(first, starts[sender + 1]):
                at = place[neighbors[edge]]
                if at < 0:
                    continue
                y = rate[at] / level[number]
                up, down = ups[at] if len(ups) else -1.0, downs[at] if len(downs) else -1.0
                if sweep == 0:
                    least = cost(y, up, down) if cost(y, up, down) < least else least
                else:
                    weights[edge - first] = weight(y, up, down, least)
                    row_sum += weights[edge - first]
        scale = math.exp(-least)
        per_cell[0, sender] += row_sum * scale / len(codes)
        for edge in range(first, starts[sender + 1]):
            receiver = neighbors[edge]
            if place[receiver] >= 0:
                own = weights[edge - first]
                edge_probability[edge] += own / row_sum
                sums[0, codes[sender], codes[receiver]] += own * scale
                sums[1, codes[sender], codes[receiver]] += own / row_sum
                per_cell[1, receiver] += own * scale / len(codes)
