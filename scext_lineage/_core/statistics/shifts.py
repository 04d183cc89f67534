"""Each sample's progress along a path, and its leaning towards each fate."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.statistics.moments import SQUARES, SUM, Moments, group_moments

LEAST_CELLS = 5
"""A sample with fewer cells on a path has no mean worth comparing."""


class SampleMeans(NamedTuple):
    """Samples by paths; NaN where a sample has too few cells."""

    values: np.ndarray
    noise: np.ndarray
    """The variance that drawing so few cells gives each value."""


def progress(time: Moments, parent: np.ndarray, paths: list[np.ndarray]) -> SampleMeans:
    """Return mean pseudotimes, from its moments for each sample and branch.

    A cell before a fork counts for an arm by that arm's share of the sample's cells beyond the fork. If it counted
    in full, a change of fate would look like a delay on one arm and a speed-up on the other.
    """
    sizes = time.sizes.reshape(-1, len(parent))
    sums, squares = (time.sums[:, 0, column].reshape(sizes.shape) for column in (SUM, SQUARES))
    onward = sizes.copy()
    for branch, ancestor in enumerate(parent):
        while ancestor >= 0:
            onward[:, ancestor] += sizes[:, branch]
            ancestor = parent[ancestor]
    values, noise = np.empty((2, len(sizes), len(paths)))
    for number, path in enumerate(paths):
        arm, beyond = onward[:, path[1:]], (onward - sizes)[:, path[:-1]]
        # One cell that follows all samples' shares decides for a sample that has none beyond the fork.
        shares = (arm + arm.sum(axis=0) / beyond.sum(axis=0)) / (beyond + 1)
        weights = np.cumprod(np.column_stack([shares, np.ones(len(sizes))])[:, ::-1], axis=1)[:, ::-1]
        n, total, square = (table[:, path] for table in (sizes, sums, squares))
        mass = np.where(n.sum(axis=1) >= LEAST_CELLS, (weights * n).sum(axis=1), np.nan)
        values[:, number] = (weights * total).sum(axis=1) / mass
        mean = values[:, [number]]
        noise[:, number] = (weights**2 * (square - 2 * mean * total + n * mean**2)).sum(axis=1) / mass**2
    return SampleMeans(values, noise)


def leaning(fates: np.ndarray, steps: np.ndarray, samples: np.ndarray, n_samples: int) -> SampleMeans:
    """Return mean fate probabilities, as if all samples had come equally far. `steps` are stretches of pseudotime."""
    of_steps = group_moments([fates], steps, fates.shape[1])
    of_samples = group_moments([fates], np.where(steps >= 0, samples, -1), fates.shape[1], n_samples)
    shape, used = (n_samples, len(of_steps.sizes)), steps >= 0
    sizes = np.bincount(samples[used] * shape[1] + steps[used], minlength=np.prod(shape)).reshape(shape)
    n = np.where(of_samples.sizes >= LEAST_CELLS, of_samples.sizes, np.nan)[:, None]
    overall = of_steps.sizes @ of_steps.means / of_steps.sizes.sum()
    values = overall + (of_samples.sums[..., SUM] - sizes @ of_steps.means) / n
    return SampleMeans(values, sizes @ (of_steps.scatter / of_steps.sizes[:, None]) / n**2)
