"""Whether a feature's mean differs between groups of cells: a test that holds for sparse genes."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlog1py

from scext_lineage._core.statistics.moments import CUBES, SQUARES, SUM, Moments
from scext_lineage._core.statistics.significance import Comparison, Summary, welch

ROUNDING = 1e-12
"""A variance below this share of the mean square is rounding error: the feature is constant."""


class Differences(NamedTuple):
    deviance: np.ndarray
    """Chi-squared on one degree of freedom fewer than there are groups, if the groups are alike."""
    pvalue: np.ndarray
    explained: np.ndarray
    """Share of the variance that lies between the groups."""
    spread: np.ndarray
    """Standard deviation over all cells; infinite for a constant feature, so that ratios to it are 0."""


def group_differences(moments: Moments) -> Differences:
    """Likelihood-ratio test under the shifted and scaled Poisson law that has the feature's first three moments.

    For a symmetric feature this is analysis of variance. For a gene seen in few cells it is the G-test of which
    groups they fall in, whose tail stays right where the F-test's is far too thin.
    """
    sizes, n_cells, n_groups = moments.sizes, moments.sizes.sum(), len(moments.sizes)
    raw = moments.sums.sum(axis=0) / n_cells
    mean, square, cube = raw[:, SUM], raw[:, SQUARES], raw[:, CUBES]
    variance = square - mean**2
    spread = np.sqrt(np.where(variance > ROUNDING * square, variance, np.inf))
    skew = (cube - 3 * mean * square + 2 * mean**3) / spread**3
    shifts = (moments.means - mean) / spread
    deviance = sizes @ (shifts**2 * poisson_factor(skew * shifts))
    # Williams' correction for few expressing cells, and the usual one for few cells.
    deviance *= (1 - 1 / n_cells) / (1 + skew**2 * (n_groups + 1) / (6 * n_cells))
    return Differences(deviance, chdtrc(n_groups - 1, deviance), np.minimum(sizes @ shifts**2 / n_cells, 1), spread)


def mean_difference(own: Moments, other: Moments) -> Comparison:
    """Welch's test of each group of cells against its counterpart; a constant feature or a lone cell gives p = 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        sides = [Summary(s.sizes[:, None], s.means, s.scatter / (s.sizes[:, None] - 1)) for s in (own, other)]
    found = welch(sides[0], sides[1], ROUNDING * (sides[0].mean ** 2 + sides[1].mean ** 2))
    return Comparison(found.difference, np.nan_to_num(found.statistic), np.nan_to_num(found.pvalue, nan=1))


def time_correlation(time: np.ndarray, moments: Moments, spread: np.ndarray) -> np.ndarray:
    """Pearson correlation of each feature with pseudotime, each cell taken at its bin's `time`."""
    weights = moments.sizes / moments.sizes.sum()
    centred = time - weights @ time
    return np.clip((weights * centred) @ moments.means / spread / np.sqrt(weights @ centred**2), -1, 1)


def poisson_factor(excess: np.ndarray) -> np.ndarray:
    """Poisson deviance over squared error, for a count of `1 + excess` times its expectation."""
    excess = np.maximum(excess, -1)
    small = np.abs(excess) < 1e-4
    safe = np.where(small, 1, excess)
    return np.where(small, 1, 2 * (xlog1py(1 + safe, safe) - safe) / safe**2)
