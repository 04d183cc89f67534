"""Welch's t-test and the adjustment of p-values."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

SIGNIFICANCE = 0.05
"""The adjusted p-value under which a gene or a channel counts, where they are chosen for the user."""


class Summary(NamedTuple):
    """The observations on one side of a test. The three arrays broadcast against each other."""

    size: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Comparison(NamedTuple):
    """One value for each feature. `statistic` and `pvalue` are NaN where there are too few observations."""

    difference: np.ndarray
    statistic: np.ndarray
    pvalue: np.ndarray


def t_test(difference: np.ndarray, variance: np.ndarray, degrees: np.ndarray) -> Comparison:
    """Two-sided test of a difference whose own variance is known to so many degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(difference == 0, 0, difference / np.sqrt(variance))
    statistic = np.where(degrees > 0, statistic, np.nan)
    return Comparison(difference, statistic, 2 * stdtr(degrees, -np.abs(statistic)))


def welch(own: Summary, other: Summary, least_variance: np.ndarray | float = 0.0) -> Comparison:
    """Welch's test of `own` less `other`. The difference's variance is taken to be at least `least_variance`."""
    n, m = own.size, other.size
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = own.variance / n, other.variance / m
        variance = first + second
        degrees = 1 / ((first / variance) ** 2 / (n - 1) + (second / variance) ** 2 / (m - 1))
    degrees = np.where(np.minimum(n, m) < 2, 0, np.where(variance > 0, degrees, n + m - 2))
    return t_test(own.mean - other.mean, np.maximum(variance, least_variance), degrees)


def adjust(pvalues: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg adjustment over the tests that were made; NaN stays NaN."""
    adjusted = np.full(np.shape(pvalues), np.nan)
    made = ~np.isnan(pvalues)
    if made.any():
        adjusted[made] = false_discovery_control(pvalues[made])
    return adjusted
