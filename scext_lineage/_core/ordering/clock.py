"""Sampling times: each cell's time as its expression tells it, and the order that follows."""

import numpy as np
from scipy.stats import rankdata

from scext_lineage._core.ordering.direction import Clock
from scext_lineage._core.ordering.landmarks import BLOCK_CELLS, Landmarks, at_most, strata_of
from scext_lineage._core.parallel import in_threads, slices, stream

MOST_TIME_POINTS = 40
SCORE_STAGES = 10
"""More distinct values than an experiment has time points are a score, whose range is cut into this many stages."""
BASIS_CELLS = 300
TRAINING_CELLS = 6000
"""Twenty for each coefficient, beyond which the fit hardly improves."""
PENALTIES = 10.0 ** np.arange(-4, 1.5, 0.5)
WITHIN_STAGE = 0.3
"""How far expression moves a cell of known time, as a share of its disagreement with it. Beyond this, stages mix."""
INTERIOR = 0.1
"""A cell of unknown time that seems to lie beyond the first or last stage is kept this far inside them."""


def stages_of(times: np.ndarray) -> np.ndarray:
    """Count times in stages, since cells change about as much between any two time points that were chosen."""
    known = np.isfinite(times)
    values, numbers, counts = np.unique(times[known], return_inverse=True, return_counts=True)
    earlier = counts.cumsum() - counts
    scale = np.arange(len(values)) if len(values) <= MOST_TIME_POINTS else earlier * (SCORE_STAGES - 1) / earlier[-1]
    stages = np.full(len(times), np.nan, np.float32)
    stages[known] = scale[numbers]
    return stages


def cells_by_stage(sampled: np.ndarray) -> list[np.ndarray]:
    """Return the cells of each stage, from the first."""
    known = np.flatnonzero(np.isfinite(sampled))
    return [known[own] for own in strata_of(np.rint(sampled[known]).astype(np.int32))]


def read_clock(landmarks: Landmarks, sampled: np.ndarray, seed: int) -> Clock:
    """Regress the stage on expression (kernel ridge regression). No cell's estimate is fitted to its own time."""
    rng, stages = stream(seed, 1), cells_by_stage(sampled)
    training = rng.permutation(np.concatenate([at_most(own, TRAINING_CELLS // len(stages), rng) for own in stages]))
    basis = landmarks.balanced(training[:BASIS_CELLS]).astype(float)

    def similarities(points: np.ndarray) -> np.ndarray:
        """Return a Gaussian kernel as wide as the data, whose total variance is 1."""
        own = basis.astype(points.dtype)
        return np.exp(points @ own.T - (np.square(points).sum(axis=1)[:, None] + np.square(own).sum(axis=1)) / 2)

    sizes, directions = np.linalg.eigh(similarities(basis))
    whitening = directions[:, sizes > 1e-6 * sizes[-1]] / np.sqrt(sizes[sizes > 1e-6 * sizes[-1]])
    features = similarities(landmarks.balanced(training).astype(float)) @ whitening
    centre, mean = features.mean(axis=0), sampled[training].mean(dtype=float)
    coefficients, held_out = _ridge(features - centre, sampled[training] - mean)
    weights, offset = whitening @ coefficients, mean - centre @ coefficients
    blocks = slices(len(sampled), BLOCK_CELLS // 4)
    expressed = np.concatenate(in_threads(lambda rows: similarities(landmarks.balanced(rows)) @ weights, blocks))
    expressed += offset
    expressed[training] = held_out + mean
    return Clock(sampled, expressed.astype(np.float32))


def on_the_clock(clock: Clock, order: np.ndarray) -> np.ndarray:
    """Order cells by their stage, and within it by expression: by the regression and by `order`, from the root."""
    last, matched = np.nanmax(clock.sampled), np.empty(len(order))
    matched[np.argsort(order, kind="stable")] = np.sort(clock.expressed)
    # The regression is flat within a stage that stands apart, and there the distance from the root decides.
    by_expression = (clock.expressed + matched + last * order / (order.max() or 1.0)) / 3
    inside = np.clip(clock.expressed, INTERIOR, last - INTERIOR)
    stage = np.where(np.isnan(clock.sampled), inside, clock.sampled)
    time = stage + WITHIN_STAGE * (by_expression - stage)
    # Ranks widen each stage, so that the cells within it are spread out as well as ordered.
    return time / last + rankdata(time) / len(time)


def _ridge(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients with the least leave-one-out error, and each row's value when it is left out."""
    variances, directions = np.linalg.eigh(features.T @ features)
    scores = features @ directions
    shrunk = 1 / (np.maximum(variances, 0)[:, None] + PENALTIES)
    coefficients = (scores.T @ target)[:, None] * shrunk
    leverage = np.square(scores) @ shrunk + 1 / len(target)
    errors = (target[:, None] - scores @ coefficients) / np.maximum(1 - leverage, 1e-9)
    best = np.square(errors).sum(axis=0).argmin()
    return directions @ coefficients[:, best], target - errors[:, best]
