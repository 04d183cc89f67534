"""Step 1: density-dependent down-sampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.pcreode.density import (
    Thresholds,
    cell_density,
    keep_probability,
    require_signal,
    target_density,
    typical_radius,
)

PAPER_CELLS = 14_000
"""The paper sets the target density so that a run keeps about this many cells."""
NOISE_PERCENTILE, TARGET_PERCENTILE, SPARSE_TARGET_PERCENTILE = 5, 50, 80
"""The authors' advice for data too small to reach that number."""
MOST_CELLS = 50_000
"""Closeness takes quadratic time: about half a minute a run at this size."""
RADIUS_SAMPLE = 5000
"""The paper sets the radius from this many cells."""
FEWEST_CELLS = 3


class Sampling(NamedTuple):
    """One row a cell."""

    density: np.ndarray
    keep: np.ndarray
    """The probability of being in a run: 0 for noise."""
    thresholds: Thresholds


def plan_sampling(
    points: np.ndarray,
    given: tuple[float | None, float | None, float | None],
    protected: Sequence[np.ndarray],
    rng: np.random.Generator,
    *,
    sparse: bool,
) -> Sampling:
    """Find every cell's density, and set the thresholds (radius, noise, target) that are not `given`."""
    radius, noise, target = given
    if radius is None:
        radius = typical_radius(points[rng.choice(len(points), min(len(points), RADIUS_SAMPLE), replace=False)])
    density = cell_density(points, radius, rng)
    if noise is None:
        noise = float(np.percentile(density, NOISE_PERCENTILE, method="lower"))
        noise = 0.0 if sparse or noise >= np.median(density) else noise
    require_signal(density, radius, noise)
    if target is None:
        usual = float(np.percentile(density, SPARSE_TARGET_PERCENTILE if sparse else TARGET_PERCENTILE))
        target = min(usual, target_density(density[density > noise], PAPER_CELLS))
    thresholds = Thresholds(radius, noise, target)
    keep = keep_probability(density, thresholds).astype(np.float32)
    for cells in protected:
        keep[cells] = 1
    if not FEWEST_CELLS <= (size := keep.sum(dtype=float)) <= MOST_CELLS:
        remedy = "Raise `target`" if size < FEWEST_CELLS else "Lower `target` or protect fewer cells"
        raise ValueError(
            f"A run would keep about {size:,.0f} cells, but the paper's procedure takes from {FEWEST_CELLS} to "
            f"{MOST_CELLS:,}. {remedy}: the target is {target:.3g}, and densities reach {density.max():.3g}."
        )
    return Sampling(density, keep, thresholds)


def down_sample(keep: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep each cell with its probability. A draw of too few cells for a tree is repeated."""
    while len(kept := np.flatnonzero(rng.random(len(keep), np.float32) < keep)) < FEWEST_CELLS:
        pass
    return kept
