"""States of a few cells, whose genes are spread so thinly over the late components that no single one shows them."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.weights import unit_rows

FEWEST_CELLS = 8
"""Fewer cannot be told from a few damaged cells."""
STANDS_CLEAR = 7
"""In standard deviations of all cells. Only a state of under 2% of them can, and larger ones get an axis anyway."""
PROTECTED_STANDS_CLEAR = 3
"""The user vouches for the group, so it need only lie beyond the noise."""
ROUNDS = 5


def rare_states(
    whitened: np.ndarray, protected: Sequence[np.ndarray], *, search: bool
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return a direction for each rare state, as columns, how far out along it its cells lie, and their rows.

    `search` looks for more than the `protected` rows. It needs components of many genes: in a panel of markers,
    every rarely expressed one would pass for a state.
    """
    found = [(rows, PROTECTED_STANDS_CLEAR) for rows in protected if len(rows) > 1]
    if search:
        found += [(rows, STANDS_CLEAR) for rows in _heavy_tails(whitened)]
    states = [(rows, np.median(_heights(whitened, rows)[rows]), least) for rows, least in found]
    clear = [(rows, height) for rows, height, least in states if height > least]
    directions = np.array([whitened[rows].mean(axis=0) for rows, _ in clear]).reshape(-1, whitened.shape[1])
    return unit_rows(directions).T, np.array([height for _, height in clear]), [rows for rows, _ in clear]


def _heavy_tails(whitened: np.ndarray) -> list[np.ndarray]:
    """Return groups of cells that lie far out in one direction, each grown from a cell and those most like it."""
    outer = np.flatnonzero(np.square(whitened).sum(axis=1) > STANDS_CLEAR**2)
    if len(whitened) < FEWEST_CELLS * STANDS_CLEAR**2 or not len(outer):
        return []
    angles = unit_rows(whitened)
    seeds = nearest(angles, angles[outer], FEWEST_CELLS).indices
    lengths = np.linalg.norm(whitened[seeds].mean(axis=1), axis=1)
    taken, groups = np.zeros(len(whitened), bool), []
    for seed in seeds[np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths > STANDS_CLEAR)]]:
        if taken[seed].mean() >= 0.5:
            continue
        rows = seed
        for _ in range(ROUNDS):
            heights = _heights(whitened, rows)
            rows = np.flatnonzero(heights > np.partition(heights, -FEWEST_CELLS // 2)[-FEWEST_CELLS // 2] / 2)
        if len(rows) >= FEWEST_CELLS and taken[rows].mean() < 0.5:
            groups.append(rows)
        taken[rows] = taken[seed] = True
    return groups


def _heights(whitened: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Project all cells on the direction of a group. Its own cells are left out of it in turn, or noise would agree."""
    total = whitened[rows].sum(axis=0)
    heights = whitened @ unit_rows(total[None])[0]
    heights[rows] = np.einsum("ij,ij->i", whitened[rows], unit_rows(total - whitened[rows]))
    return heights
