"""The pooled cells seen in several ways, so that the runs do not all share the errors of one."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import in_threads
from scext_lineage._core.pcreode.space import WHITENING, Space

VIEWS = ((WHITENING, 1.0), (0.5, 1.5), (0.75, 1.0), (0.5, 0.7))
"""How far axes are whitened, and the relative size of a neighbourhood. The first view is the space itself."""
MOST_NEIGHBORS = 15
"""As in scanpy: the average of so many has a quarter of a cell's noise."""
SHORTLIST = 2
"""Every view picks its neighbours among this many times the most that any needs."""


class View(NamedTuple):
    """The pooled cells, with a spread of 1."""

    points: np.ndarray
    smoothed: np.ndarray
    neighbors: np.ndarray
    """The cells that each smoothed position averages, nearest first."""
    looseness: np.ndarray
    """How far those lie from it, against the usual. Doublets and damaged cells are loose."""
    noise: float
    """The standard deviation of what smoothing removes, in its widest direction."""
    unit: float
    """The spread before it was scaled to 1."""

    def average(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of one value a cell over each cell's neighbours."""
        return values[self.neighbors].mean(axis=1, dtype=np.float32)


def views_of(space: Space, pool: np.ndarray) -> list[View]:
    """Return each of the `VIEWS` of the cells `pool`."""
    points, n_axes = space.coordinates[pool], len(space.spreads)
    sizes = [neighborhood_size(len(pool), scale) for _, scale in VIEWS]

    unit = spread_of(points[:, :n_axes])

    def tilted(whitening: float) -> np.ndarray:
        weights = np.ones(points.shape[1], np.float32)
        weights[:n_axes] = (space.spreads / space.spreads[0]) ** (WHITENING - whitening)
        weights[:n_axes] *= unit / spread_of(points[:, :n_axes] * weights[:n_axes])
        return points * (weights / np.float32(unit))

    middle = tilted(float(np.mean([whitening for whitening, _ in VIEWS])))
    shortlist = nearest(middle, middle, min(SHORTLIST * max(sizes), len(pool))).indices
    return in_threads(lambda view, k: _view(tilted(view[0]), unit, shortlist, k, space.rare), VIEWS, sizes)


def neighborhood_size(n_cells: int, scale: float = 1) -> int:
    """Return how many of so many cells are averaged: few enough to lie on one branch."""
    return min(int(np.clip(scale * np.sqrt(n_cells) / 2.5, 2, scale * MOST_NEIGHBORS)), n_cells)


def widest_spread(offsets: np.ndarray) -> float:
    """Return the root mean square of some offsets along the direction in which it is greatest."""
    return float(np.sqrt(max(np.linalg.eigvalsh((offsets.T @ offsets).astype(float))[-1] / len(offsets), 0)))


def spread_of(points: np.ndarray) -> float:
    """Return the root mean square distance from the middle, which a few foreign cells do not inflate."""
    squares = np.square(points - points.mean(axis=0), dtype=float).sum(axis=1)
    return float(np.sqrt(np.minimum(squares, np.quantile(squares, 0.95) or np.inf).mean()))


def _view(points: np.ndarray, unit: float, shortlist: np.ndarray, k: int, rare: list[np.ndarray]) -> View:
    """Average each cell's neighbours, then those of that average, which no longer lean towards the cell's own noise."""
    smoothed, neighbors, reach = points.copy(), np.empty((len(points), k), np.int32), np.empty(len(points), np.float32)
    for _ in range(2):
        _average_nearest(points, shortlist, smoothed, neighbors, reach, np.empty(k, np.float32))
    for rows in rare:
        if len(rows) < k:  # its cells would be averaged with others, and so be pulled back among them
            smoothed[rows], neighbors[rows] = points[rows].mean(axis=0), np.resize(rows, k)
    usual = np.median(reach) or reach.max() or 1.0
    return View(points, smoothed, neighbors, np.maximum(reach / usual, 0.1), widest_spread(points - smoothed), unit)


@summing_kernel
def _average_nearest(
    points: np.ndarray,
    shortlist: np.ndarray,
    centres: np.ndarray,
    neighbors: np.ndarray,
    reach: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Move each centre to the mean of the nearest points on its shortlist."""
    k = len(squares)
    for i in range(len(centres)):
        for rank in range(shortlist.shape[1]):
            other, square = shortlist[i, rank], np.float32(0)
            for axis in range(points.shape[1]):
                square += (points[other, axis] - centres[i, axis]) * (points[other, axis] - centres[i, axis])
            slot = rank if rank < k else k - 1
            if rank < k or square < squares[slot]:
                while slot > 0 and squares[slot - 1] > square:
                    squares[slot], neighbors[i, slot] = squares[slot - 1], neighbors[i, slot - 1]
                    slot -= 1
                squares[slot], neighbors[i, slot] = square, other
        reach[i] = 0
        for axis in range(points.shape[1]):
            centres[i, axis] = 0
        for slot in range(k):
            reach[i] += np.sqrt(squares[slot]) / k
            for axis in range(points.shape[1]):
                centres[i, axis] += points[neighbors[i, slot], axis] / np.float32(k)
