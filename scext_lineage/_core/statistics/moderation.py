"""Variances from few samples, steadied by those of the other features (Smyth 2004)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

LEAST_FEATURES = 10
"""Fewer say too little about how variances are distributed."""
FEATURES_PER_LEVEL = 100
"""The typical variance is found among this many features of like level, which gives it to about a tenth."""
MOST_PRIOR_DEGREES = 50.0
"""The prior is itself an estimate, so it never counts as exact."""


def moderate(
    variance: np.ndarray, degrees: np.ndarray, level: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each variance drawn towards what is typical at its `level`, and its raised degrees of freedom."""
    degrees = np.broadcast_to(degrees, variance.shape)
    known = (variance > 0) & (degrees > 0)
    if known.sum() < LEAST_FEATURES:
        return variance, degrees
    half = degrees[known] / 2
    logs = np.log(variance[known]) - digamma(half) + np.log(half)
    typical = np.full(len(variance), logs.mean()) if level is None else _trend(level[known], logs, level)
    excess = np.var(logs - typical[known], ddof=1) - polygamma(1, half).mean()
    prior = MOST_PRIOR_DEGREES
    if excess > polygamma(1, prior / 2):
        prior = 2 * brentq(lambda x: polygamma(1, x) - excess, 1e-6, prior / 2)
    typical = np.exp(typical + digamma(prior / 2) - np.log(prior / 2))
    tested = degrees > 0
    return (prior * typical + degrees * variance) / (prior + degrees), np.where(tested, prior + degrees, 0)


def _trend(levels: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    parts = np.array_split(np.argsort(levels, kind="stable"), max(1, len(levels) // FEATURES_PER_LEVEL))
    return np.interp(at, [levels[part].mean() for part in parts], [values[part].mean() for part in parts])
