"""How far a point lies from all mixtures of some others, which is its distance from their convex hull."""

from typing import Any

import numpy as np

from scext_lineage._core.compiled import summing_kernel

MOST_CORNERS = 300
"""Six for each of the fifty ends that a tree can be relied on to show."""
ENCLOSED_SHARE = 0.7
"""A tip between other branches may be a heap of doublets, so that its distance from them counts for less."""
TOLERANCE, MOST_STEPS = 0.03, 20
"""The search stops once the distance is known to this share, which mostly takes under ten steps."""


def corners(points: np.ndarray, known: np.ndarray, least: float, most: int = MOST_CORNERS) -> np.ndarray:
    """Return rows that are, one after another, the farthest from the hull of all earlier ones, down to `least`."""
    found, bounds = list(known), np.full(len(points), np.inf, np.float32)
    scratch = np.empty(len(points) + len(known), np.float32), np.empty(points.shape[1], np.float32)
    for _ in range(most):
        if (row := _farthest(points, np.array(found, np.int64), bounds, np.float32(least), *scratch)) < 0:
            break
        found.append(row)
    return np.array(found[len(known) :], np.int64)


def own_lengths(positions: np.ndarray, parent: np.ndarray, tips: np.ndarray, kept: np.ndarray, tip: int) -> np.ndarray:
    """Return, for each of several trees, how far a tip lies from the paths to the other `kept` tips and their hull.

    The trees' nodes are stacked. `tips` has a row of nodes for each tree, and a root has the parent -1.
    """
    lengths = np.empty(len(tips), np.float32)
    marks, rows = np.zeros(len(parent), np.bool_), np.empty(len(parent), np.int64)
    scratch = np.empty(len(parent), np.float32), np.empty(positions.shape[1], np.float32)
    _fill_own_lengths(positions, parent, tips, kept, int(tip), marks, rows, lengths, *scratch)
    return lengths


@summing_kernel
def _from_hull(
    points: np.ndarray, rows: np.ndarray, count: int, point: int, shares: np.ndarray, offset: np.ndarray
) -> np.float32:
    """Start at the nearest of `rows`, and shift weight from the worst to the best (pairwise Frank-Wolfe)."""
    square, best = np.float32(np.inf), 0
    for i in range(count):
        own, shares[i] = np.float32(0), 0
        for axis in range(len(offset)):
            own += (points[point, axis] - points[rows[i], axis]) * (points[point, axis] - points[rows[i], axis])
        if own < square:
            square, best = own, i
    shares[best] = 1
    for axis in range(len(offset)):
        offset[axis] = points[point, axis] - points[rows[best], axis]
    for _ in range(MOST_STEPS):
        most, least, worst = np.float32(-np.inf), np.float32(np.inf), 0
        for i in range(count):
            own = np.float32(0)
            for axis in range(len(offset)):
                own += offset[axis] * points[rows[i], axis]
            if own > most:
                most, best = own, i
            if shares[i] > 0 and own < least:
                least, worst = own, i
        if most - least <= TOLERANCE * square + 1e-6:
            break
        ahead, behind, own = points[rows[best]], points[rows[worst]], np.float32(0)
        for axis in range(len(offset)):
            own += (ahead[axis] - behind[axis]) * (ahead[axis] - behind[axis])
        step, square = (most - least) / own, np.float32(0)
        step = step if step < shares[worst] else shares[worst]
        shares[best] += step
        shares[worst] -= step
        for axis in range(len(offset)):
            offset[axis] -= step * (ahead[axis] - behind[axis])
            square += offset[axis] * offset[axis]
    return np.sqrt(square)


@summing_kernel
def _farthest(
    points: np.ndarray, rows: np.ndarray, bounds: np.ndarray, least: np.float32, shares: np.ndarray, offset: np.ndarray
) -> int:
    """Skip a point whose earlier distance cannot win, since a hull only grows."""
    found: Any = np.int64(-1)
    for point in range(len(points)):
        if bounds[point] > least:
            bounds[point] = _from_hull(points, rows, len(rows), point, shares, offset)
            if bounds[point] > least:
                least, found = bounds[point], point
    return found


@summing_kernel
def _fill_own_lengths(
    positions: np.ndarray,
    parent: np.ndarray,
    tips: np.ndarray,
    kept: np.ndarray,
    tip: int,
    marks: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    shares: np.ndarray,
    offset: np.ndarray,
) -> None:
    for tree in range(len(tips)):
        node = tips[tree, tip]
        while parent[node] >= 0:
            node = parent[node]
        marks[node], rows[0] = True, node
        count: Any = np.int64(1)  # a literal would compile the callees twice
        for other in range(len(kept)):
            node = tips[tree, other]
            while kept[other] and other != tip and not marks[node]:
                marks[node], rows[count] = True, node
                node, count = parent[node], count + 1
        outside = _from_hull(positions, rows, count, tips[tree, tip], shares, offset)
        enclosed = ENCLOSED_SHARE * _from_edges(positions, parent, rows, count, tips[tree, tip])
        lengths[tree] = outside if outside > enclosed else enclosed


@summing_kernel
def _from_edges(positions: np.ndarray, parent: np.ndarray, rows: np.ndarray, count: int, point: int) -> np.float32:
    least = np.float32(np.inf) if count > 1 else np.float32(0)
    for i in range(1, count):
        square, along, length = np.float32(0), np.float32(0), np.float32(1e-30)
        for axis in range(positions.shape[1]):
            offset = positions[point, axis] - positions[rows[i], axis]
            step = positions[parent[rows[i]], axis] - positions[rows[i], axis]
            square, along, length = square + offset * offset, along + offset * step, length + step * step
        foot = np.float32(0) if along < 0 else along if along < length else length
        square -= (along + along - foot) * foot / length
        least = square if square < least else least
    return np.sqrt(least if least > 0 else np.float32(0))
