"""The cells that all runs draw from, prepared once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.pcreode import density as densities
from scext_lineage._core.pcreode.denoising import denoise
from scext_lineage._core.pcreode.density import Thresholds

MOST_CELLS = 4000
MOST_PER_GROUP = 100
KEPT_PER_GROUP = 25
MOST_KEPT = 2000
NOISES_IN_RADIUS = 3
PROBED_PAIRS = 300


class Pool(NamedTuple):
    """One row a pooled cell."""

    cells: np.ndarray
    points: np.ndarray
    denoised: np.ndarray
    neighbors: np.ndarray
    density: np.ndarray
    """The estimated number of all cells within the radius."""
    keep: np.ndarray
    """The probability of being in a run."""
    noise: float
    thresholds: Thresholds
    is_round: bool
    """The cells fill a round region, which a tree could only fill in an arbitrary way."""


def sampled_cells(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a shuffled sample that is large enough to show a branch with 1% of the cells."""
    return with_few_copies(points, rng.choice(len(points), min(len(points), MOST_CELLS), replace=False))


def make_pool(
    points: np.ndarray,
    sample: np.ndarray,
    protected: Sequence[np.ndarray],
    given: tuple[float | None, float | None, float | None],
    rng: np.random.Generator,
    *,
    smooth: bool,
) -> Pool:
    """Denoise the sample and the protected groups, and set the thresholds (radius, noise, target) not `given`."""
    extra = [rng.permutation(group)[:MOST_PER_GROUP] for group in protected]
    cells = np.append(sample, np.setdiff1d(np.concatenate([sample[:0], *extra]), sample))
    pooled = np.ascontiguousarray(points[cells])
    denoised, neighbors, noise = denoise(pooled)
    if not smooth:
        denoised, neighbors = pooled, np.arange(len(cells), dtype=np.int32)[:, None]

    typical = densities.typical_radius(denoised[: len(sample)])
    radius, noise_density, target = given
    radius = typical if radius is None else radius
    density = np.maximum(densities.local_density(denoised, denoised[: len(sample)], radius), 1)
    density *= len(points) / len(sample)
    noise_density = densities.noise_density(density) if noise_density is None else noise_density
    if (density > noise_density).sum() < 3:
        raise ValueError(
            f"`noise={noise_density:g}` leaves hardly any cell: densities within radius {radius:.3g} reach only "
            f"{density.max():.3g}. Lower `noise` or raise `radius`, or leave both out."
        )
    target = densities.target_density(density[density > noise_density]) if target is None else target
    thresholds = Thresholds(radius, noise_density, target)
    keep = densities.keep_probability(density, thresholds)
    keep *= min(1, MOST_KEPT / keep.sum())
    for group in protected:
        members = np.isin(cells, group)
        keep[members] = np.maximum(keep[members], min(1, KEPT_PER_GROUP / members.sum()))
    # In two or three dimensions neighbours are so near that averaging them shows little of the noise.
    noise = max(noise, typical / NOISES_IN_RADIUS)
    return Pool(
        cells, pooled, denoised, neighbors, density, keep, noise, thresholds, _is_round(denoised, keep, noise, rng)
    )


def _is_round(points: np.ndarray, keep: np.ndarray, noise: float, rng: np.random.Generator) -> bool:
    """Tell whether the points are wide in two directions, and there are points halfway between any two."""
    pairs = points[rng.choice(len(points), (2, PROBED_PAIRS), p=keep / keep.sum())].astype(np.float64)
    spreads = np.append(np.linalg.svd(pairs[0] - pairs[1], compute_uv=False), 0) / np.sqrt(2 * PROBED_PAIRS)
    gaps = distances(pairs.mean(axis=0), points).min(axis=1)
    return bool(spreads[1] > max(spreads[0] / 2.5, 2 * noise) and np.quantile(gaps, 0.95) < 2.2 * noise)
