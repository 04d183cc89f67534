"""Comparing conditions with samples, not cells, as the replicates."""

import numpy as np
from scipy.linalg import orth
from scipy.special import binom

from scext_lineage._core.statistics.moderation import moderate
from scext_lineage._core.statistics.significance import Comparison, Summary, t_test, welch

CONFOUNDED = 1e-8
"""Covariates that leave less than this of the conditions' sum of squares leave only rounding error."""


def compare(
    values: np.ndarray,
    reference: np.ndarray,
    *,
    paired: bool = False,
    covariates: np.ndarray | None = None,
    moderated: bool = False,
    least_variance: np.ndarray | float = 0.0,
) -> Comparison:
    """Two-sided t-test of each column, samples by features, in which NaN marks a missing value.

    Paired samples share a row number. `covariates` has a row for each sample, those of `values` first. `moderated`
    lets features of like mean share what they know of their variance. `least_variance` is the variance of a
    difference that measurement alone would cause: a few samples that agree more closely than that are not believed.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if covariates is not None or moderated:
            stacked = np.concatenate([values, reference])
            known = nuisance(len(stacked), paired, covariates)
            difference, variance, degrees, precision = _regress(stacked, np.arange(len(stacked)) < len(values), known)
            if moderated:
                variance, degrees = moderate(variance, degrees, _summary(stacked).mean)
            found = t_test(difference, np.maximum(variance / precision, least_variance), degrees)
            orders = 2.0 ** len(values) if paired else binom(len(stacked), len(values))
        elif paired:
            n, difference, variance = _summary(values - reference)
            found, orders = t_test(difference, np.maximum(variance / n, least_variance), n - 1), 2.0**n
        else:
            own, other = _summary(values), _summary(reference)
            n, m = own.size, other.size
            # Welch's variance alone is too small whenever the side with fewer samples is tight by chance.
            pooled = ((n - 1) * own.variance + (m - 1) * other.variance) / (n + m - 2) * (1 / n + 1 / m)
            found, orders = welch(own, other, np.maximum(pooled, least_variance)), binom(n + m, n)
    # Without any spread, all that is known is that no other assignment of the samples is as extreme.
    return found._replace(pvalue=np.where(np.isinf(found.statistic), 2 / orders, found.pvalue))


def compare_shares(
    counts: np.ndarray, reference: np.ndarray, *, paired: bool = False, covariates: np.ndarray | None = None
) -> tuple[Comparison, np.ndarray, np.ndarray]:
    """Compare the share of each sample's cells in each class; also return each side's mean shares."""
    shares, counting_noise = [], 0.0
    for side in (counts, reference):
        totals = side.sum(axis=1)
        shares.append(side / np.where(totals > 0, totals, np.nan)[:, None])
        # On the arcsine scale a share of n cells has variance 1 / 4n, whatever its size.
        counting_noise += np.mean(0.25 / totals[totals > 0]) / np.count_nonzero(totals)
    own, other = (np.arcsin(np.sqrt(side)) for side in shares)
    found = compare(own, other, paired=paired, covariates=covariates, least_variance=counting_noise)
    return found, np.nanmean(shares[0], axis=0), np.nanmean(shares[1], axis=0)


def nuisance(n_samples: int, paired: bool, covariates: np.ndarray | None) -> np.ndarray:
    """Return the columns of a linear model other than the condition: a mean, or one for each pair, and covariates."""
    means = np.tile(np.eye(n_samples // 2), (2, 1)) if paired else np.ones((n_samples, 1))
    return means if covariates is None else np.column_stack([means, covariates])


def unexplained(values: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the residuals of a least-squares fit on these columns, and their degrees of freedom."""
    basis = orth(columns)
    return values - basis @ (basis.T @ values), len(values) - basis.shape[1]


def _regress(values: np.ndarray, treated: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the condition's effect, the residual variance, its degrees of freedom and the effect's precision."""
    found = np.tile([[np.nan], [np.nan], [0], [np.nan]], values.shape[1])
    present = ~np.isnan(values)
    packed = np.ascontiguousarray(np.packbits(present, axis=0).T)
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    for features in np.split(np.argsort(patterns, kind="stable"), np.cumsum(np.bincount(patterns))[:-1]):
        rows = present[:, features[:1]].any(axis=1)
        if min(treated[rows].sum(), (~treated[rows]).sum()) < 2:
            continue
        contrast, degrees = unexplained(treated[rows].astype(float), known[rows])
        if (precision := contrast @ contrast) > CONFOUNDED:
            own = values[:, features][rows].astype(float)
            rest = unexplained(own - own[0], known[rows])[0]  # equal values leave exactly nothing
            effect = contrast @ rest / precision
            variance = ((rest - np.outer(contrast, effect)) ** 2).sum(axis=0) / (degrees - 1)
            found[:, features] = np.broadcast_arrays(effect, variance, degrees - 1, precision)
    return found


def _summary(values: np.ndarray) -> Summary:
    """Count, mean and variance of each column; equal values have exactly their own mean and no variance."""
    count = np.sum(~np.isnan(values), axis=0)
    least = np.fmin.reduce(values, axis=0)
    mean = least + np.nansum(values - least, axis=0) / count
    return Summary(count, mean, np.nansum((values - mean) ** 2, axis=0) / (count - 1))
