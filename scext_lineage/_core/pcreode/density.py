"""Step 1: local density, and the chance that down-sampling keeps each cell."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.parallel import in_threads, slices

PROBES = 200
"""Cells whose median reach sets the radius, and whose distances to a reference fit in the processor's cache."""
SHARE_IN_RADIUS, FEWEST_IN_RADIUS = 0.02, 5
"""Wide enough for counts to be steady, and narrow enough to tell a branch from its neighbours."""
MOST_KEPT_SHARE = 0.8
"""Runs that kept more of the cells would hardly differ."""
MOST_EXACT, MOST_COUNTED = 25_000, 100_000
"""Up to the first, all pairs of cells are counted within seconds. The second keeps the time linear beyond."""
COUNTED_AT_ONCE = 2500
ENOUGH_COUNTED = 100
"""A count of this many has a standard error of a tenth."""


class Thresholds(NamedTuple):
    """The paper's radius, outlier density and target density."""

    radius: float
    noise: float
    target: float


def local_density(
    points: np.ndarray, reference: np.ndarray, radius: float, cells: np.ndarray | None = None
) -> np.ndarray:
    """Count the rows of `reference` within `radius` of each point, or of those numbered in `cells`."""
    reference = np.asfortranarray(reference, np.float32)

    def count(rows: slice) -> np.ndarray:
        counts = np.zeros(rows.stop - rows.start)
        _count_within(distances(points[rows if cells is None else cells[rows]], reference), np.float32(radius), counts)
        return counts

    return np.concatenate(in_threads(count, slices(len(points if cells is None else cells), PROBES)))


def cell_density(points: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    """Return the number of cells within `radius` of each, itself included.

    Beyond `MOST_EXACT` cells, each is compared with random others until enough lie within, and the count is scaled up.
    """
    size = len(points)
    counted = rng.choice(size, min(size, MOST_COUNTED), replace=False)
    others, met, counting = np.zeros(size, np.float32), np.zeros(size, np.float32), np.arange(size)
    for part in slices(len(counted), COUNTED_AT_ONCE):
        itself = np.isin(counting, counted[part])
        others[counting] += local_density(points, points[counted[part]], radius, counting) - itself
        met[counting] += part.stop - part.start - itself
        if size > MOST_EXACT and not len(counting := counting[others[counting] < ENOUGH_COUNTED]):
            break
    return 1 + others * ((size - 1) / met)


def typical_radius(points: np.ndarray) -> float:
    """Return the radius that holds a small, fixed share of the (shuffled) points around a typical one."""
    rank = min(max(FEWEST_IN_RADIUS, int(SHARE_IN_RADIUS * len(points))), len(points) - 1)
    between = distances(points[:PROBES], points)
    reach = np.partition(between, rank, axis=1)[:, rank]
    return float(np.median(reach[reach > 0]) if reach.any() else between.max() / 100)


def require_signal(density: np.ndarray, radius: float, noise: float) -> None:
    """Refuse thresholds under which too few cells for a tree are more than noise."""
    if (density > noise).sum() < 3:
        raise ValueError(
            f"`noise={noise:g}` leaves hardly any cell: densities within radius {radius:.3g} reach only "
            f"{density.max():.3g}. Lower `noise` or raise `radius`, or leave both out."
        )


def target_density(density: np.ndarray, n_kept: float) -> float:
    """Return the target that leaves `n_kept` cells."""
    ordered = np.sort(density).astype(np.float64)
    kept = np.arange(len(ordered)) + ordered * np.cumsum(1 / ordered[::-1])[::-1]
    return float(np.interp(n_kept, np.r_[0, kept], np.r_[0, ordered]))


def keep_probability(density: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Return 0 for noise, 1 up to the target density, and target over density above it."""
    return np.where(density > thresholds.noise, thresholds.target / np.maximum(density, thresholds.target), 0.0)


@kernel
def _count_within(between: np.ndarray, radius: np.float32, counts: np.ndarray) -> None:
    for i in range(len(between)):
        inside = 0
        for j in range(between.shape[1]):
            inside += between[i, j] <= radius
        counts[i] = inside
