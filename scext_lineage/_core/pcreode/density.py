"""Step 1: local density, and the chance that down-sampling keeps each cell."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.pcreode.geometry import distances

PROBES = 200
SHARE_IN_RADIUS = 0.02
FEWEST_IN_RADIUS = 5
NOISE_PERCENTILE = 1.0
NOISE_SHARE = 0.05
KEPT_CELLS = 400
MOST_KEPT_SHARE = 0.8


class Thresholds(NamedTuple):
    """The paper's radius, outlier density and target density."""

    radius: float
    noise: float
    target: float


def local_density(points: np.ndarray, reference: np.ndarray, radius: float) -> np.ndarray:
    """Count the rows of `reference` within `radius` of each point."""
    reference = np.asfortranarray(reference, np.float32)

    def count(rows: slice) -> np.ndarray:
        counts = np.zeros(rows.stop - rows.start)
        _count_within(distances(points[rows], reference), np.float32(radius), counts)
        return counts

    return np.concatenate(in_threads(count, slices(len(points), PROBES)))


def typical_radius(points: np.ndarray) -> float:
    """Return the radius that holds a small, fixed share of the (shuffled) points around a typical one."""
    rank = min(max(FEWEST_IN_RADIUS, int(SHARE_IN_RADIUS * len(points))), len(points) - 1)
    between = distances(points[:PROBES], points)
    reach = np.partition(between, rank, axis=1)[:, rank]
    return float(np.median(reach[reach > 0]) if reach.any() else between.max() / 100)


def noise_density(density: np.ndarray) -> float:
    """Return a density that only stray cells fall under: being among the sparsest is not enough, as rare types are."""
    return float(min(np.percentile(density, NOISE_PERCENTILE), NOISE_SHARE * np.median(density)))


def target_density(density: np.ndarray) -> float:
    """Return the target that leaves a run enough cells to trace a tree, and few enough for runs to differ."""
    wanted = min(KEPT_CELLS, MOST_KEPT_SHARE * len(density))
    ordered = np.sort(density)
    kept = np.arange(len(ordered)) + ordered * np.cumsum(1 / ordered[::-1])[::-1]
    return float(np.interp(wanted, np.r_[0, kept], np.r_[0, ordered]))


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
