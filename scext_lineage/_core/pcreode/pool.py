"""The cells that all runs draw from: a uniform sample, and the rare states that it would miss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.ordering.landmarks import at_most

UNIFORM_CELLS = 4000
"""Forty for each branch of a tree with fifty ends."""
CENTRES = 64
"""So many stand for the cells pooled so far, when all others are searched for something new."""
SEARCHED_CELLS, NARROWING = 600, 8
"""Each search looks at so many cells, among the farthest eighth of those that the search before drew from."""
DENSEST_SEARCH = 0.25
"""A branch of 300 cells then has 75 in the pool, while a dozen odd cells in a million stay below notice."""
COMPANIONS = 10
NEW_STATE = 1.25
"""Averaging takes a noisy cell back among the others. A new state stays this many times as far out as they lie."""
STRAY = 4
"""A cell is a stray if its third neighbour is this many times as far as it is for nine cells in ten."""
MOST_PER_GROUP = 100


class Pool(NamedTuple):
    """One row a pooled cell, in random order."""

    cells: np.ndarray
    stands_for: np.ndarray
    """How many of all cells."""


def pooled_cells(points: np.ndarray, named: Sequence[np.ndarray], rng: np.random.Generator) -> Pool:
    """Sample cells so that every state is seen, however rare, and some of each `named` set."""
    cells = at_most(len(points), UNIFORM_CELLS, rng)
    stands_for = np.full(len(cells), len(points) / len(cells))
    if len(cells) < DENSEST_SEARCH * len(points):
        cells, stands_for = _with_rare_states(points, cells, stands_for, rng)
    drawn = np.concatenate([cells[:0], *(at_most(own, MOST_PER_GROUP, rng) for own in named)])
    usual = np.isin(cells, _without_strays(points, with_few_copies(points, cells)))
    cells, first = np.unique(np.append(cells[usual], drawn), return_index=True)
    shuffled = rng.permutation(len(cells))
    return Pool(cells[shuffled], np.append(stands_for[usual], np.ones(len(drawn)))[first[shuffled]])


def _with_rare_states(
    points: np.ndarray, cells: np.ndarray, stands_for: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Search ever fewer cells ever more closely: those that lie farthest from all that is pooled."""
    centres = kmeans(points[cells], CENTRES, rng).centres
    away = nearest(centres, points, 1).distances[:, 0]
    usual, far, rate = np.median(away[cells]), np.arange(len(points)), 0.0
    while rate < DENSEST_SEARCH:
        farthest = np.argpartition(-away, count := len(far) // NARROWING)[:count]
        far, away = far[farthest], away[farthest]
        rate = min(SEARCHED_CELLS / len(far), DENSEST_SEARCH)
        drawn = np.setdiff1d(at_most(far, round(rate * len(far)), rng), cells)
        known = points[np.append(cells, drawn)]
        smoothed = known[nearest(known, points[drawn], COMPANIONS + 1).indices[:, 1:]].mean(axis=1)
        new = drawn[nearest(centres, smoothed, 1).distances[:, 0] > NEW_STATE * usual]
        cells, stands_for = np.append(cells, new), np.append(stands_for, np.full(len(new), 1 / rate))
        if len(new) > CENTRES:  # well sampled by now, so that these must not hide anything rarer
            centres = np.vstack([centres, added := kmeans(points[new], len(new) // (2 * COMPANIONS), rng).centres])
            away = np.minimum(away, nearest(added, points[far], 1).distances[:, 0])
    return cells, stands_for


def _without_strays(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Leave out cells that are like no others: a single one could take over an axis."""
    own = points[cells]
    offsets = np.linalg.norm(own - np.median(own[:256], axis=0), axis=1)
    reach = STRAY * np.quantile(nearest(own, own[:256], min(4, len(own))).distances[:, -1], 0.9)
    suspects = np.flatnonzero(offsets > reach) if reach > 0 else cells[:0]
    suspects = suspects[offsets[suspects] > np.quantile(offsets, 0.9)]
    return np.delete(cells, suspects[nearest(own, own[suspects], min(4, len(own))).distances[:, -1] > reach])
