"""Step 1 within the pool: each cell's density among all cells, and its chance of being drawn."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.pcreode import density as densities
from scext_lineage._core.pcreode.density import Thresholds
from scext_lineage._core.pcreode.pool import Pool

COUNTED_CELLS = 1000
"""A typical cell has twenty of them within its radius."""
CELLS_PER_TIP, FEWEST_TIPS = 12, 16
"""The target leaves enough cells to trace a route to each candidate tip, and to at least so many."""
SURVEYED_CELLS = 300


def pooled_density(smoothed: np.ndarray, pool: Pool, radius: float | None) -> tuple[np.ndarray, float]:
    """Return how many of all cells lie within the radius of each pooled one, and that radius."""
    radius = densities.typical_radius(smoothed) if radius is None else radius
    counted = smoothed[:COUNTED_CELLS]
    pooled = np.maximum(densities.local_density(smoothed, counted, radius) * len(smoothed) / len(counted), 1)
    return (pooled * pool.stands_for).astype(np.float32), radius


def keep_in_pool(
    density: np.ndarray, pool: Pool, given: tuple[float, float | None, float | None], n_tips: int
) -> tuple[Thresholds, np.ndarray]:
    """Complete the thresholds that are `given`, and return each pooled cell's chance of being kept."""
    radius, noise, target = given[0], given[1] or 0.0, given[2]
    densities.require_signal(density, radius, noise)
    if target is None:
        wanted = min(CELLS_PER_TIP * max(n_tips, FEWEST_TIPS), densities.MOST_KEPT_SHARE * len(density))
        target = densities.target_density((density / pool.stands_for)[density > noise], wanted)
    thresholds = Thresholds(radius, noise, target)
    return thresholds, np.minimum(densities.keep_probability(density, thresholds) * pool.stands_for, 1)


def for_every_cell(values: np.ndarray, pool: Pool, smoothed: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Give each cell outside the pool the value of a near one inside."""
    found = np.empty(len(coordinates), values.dtype)
    if len(pool.cells) < len(coordinates):
        found = values[nearest(smoothed[:SURVEYED_CELLS], coordinates, 1).indices[:, 0]]
    found[pool.cells] = values
    return found
