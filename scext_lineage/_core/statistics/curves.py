"""Penalised splines through binned cells, each feature as smooth as its own noise calls for."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import gaussian_filter1d

from scext_lineage._core.statistics.bins import bin_cells
from scext_lineage._core.statistics.moments import Moments, group_moments

MOST_SEGMENTS = 20
CELLS_PER_SEGMENT = 8
"""With fewer, a curve would swing from cell to cell where a path thins out."""
PENALTIES = np.logspace(3, -7, 21)
"""Candidate weights of roughness, for each cell: from a straight line to nearly interpolating."""
DEGREE_COST = 1.4
"""Cross-validation alone now and then chases noise; a surcharge on each degree of freedom stops that."""
LEAST_SLACK = 0.2
"""Keeps a lone cell at the tip, which no other cell can predict, from deciding the smoothness."""
STRAGGLERS = 2
LONGEST_STEP = 0.1
"""A larger share of the path without cells is a gap."""
MOST_STIFFNESS = 1000
FEATURES_AT_ONCE = 128
Z_95 = 1.959964


class Curves(NamedTuple):
    """Fitted means and their pointwise 95% band, as points by features."""

    time: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    gap: np.ndarray
    """Whether each point lies in a long stretch without cells."""


class _Fit(NamedTuple):
    """Spline coefficients, a row for each feature, and their errors."""

    coefficients: np.ndarray
    covariance: np.ndarray
    bias: np.ndarray


def smooth(time: np.ndarray, values: np.ndarray, n_points: int = 100) -> Curves:
    """Curves for the columns of `values` along one path. `time` needs two distinct values."""
    bins = bin_cells(time, np.zeros(len(time), np.intp), [np.zeros(1, np.intp)])
    moments = group_moments([values], bins.codes, values.shape[1])
    return fit_curves(bins.time, moments, time_grid(time, n_points))


def time_grid(time: np.ndarray, n_points: int) -> np.ndarray:
    """Even steps over the cells' times, short of the outermost two, which are often outliers far beyond the rest."""
    spare = min(STRAGGLERS, len(time) // CELLS_PER_SEGMENT // 2)
    ordered = np.partition(time, [spare, -1 - spare])
    first, last = ordered[spare], ordered[-1 - spare]
    return np.linspace(*((first, last) if first < last else (time.min(), time.max())), n_points)


def fit_curves(time: np.ndarray, moments: Moments, grid: np.ndarray) -> Curves:
    """Fit the bins, which lie at the ascending `time`, and evaluate on `grid`."""
    basis, grid_basis, bends = _spline_basis(time, moments.sizes, grid)
    after = np.clip(np.searchsorted(time, grid), 1, len(time) - 1)
    gap = time[after] - time[after - 1] > LONGEST_STEP * np.ptp(time)
    # Where no cell holds it down, a spline arches far beyond any value that was measured.
    grid_basis[gap] = np.column_stack([np.interp(grid[gap], time, spline) for spline in basis.T])
    sizes, means, scatter = moments.sizes, moments.means.T, moments.scatter.T
    mean, variance = np.empty((2, len(means), len(grid)))
    for start in range(0, len(means), FEATURES_AT_ONCE):
        rows = slice(start, start + FEATURES_AT_ONCE)
        fit = _fit(basis, bends.T @ bends, sizes, means[rows], scatter[rows])
        # One penalty for the whole path would make a gene that switches sharply ripple where it is flat.
        stiffness = _stiffness(fit.coefficients @ bends.T)
        fit = _fit(basis, bends.T * stiffness[:, None] @ bends, sizes, means[rows], scatter[rows])
        mean[rows] = fit.coefficients @ grid_basis.T
        noise = np.einsum("fgc,gc->fg", grid_basis @ fit.covariance, grid_basis)
        variance[rows] = np.maximum(noise, 0) + (fit.bias @ grid_basis.T) ** 2
    floor = np.where((means >= 0).all(axis=1), 0, -np.inf)
    mean, reach = np.maximum(mean.T, floor), Z_95 * np.sqrt(variance.T)
    return Curves(grid, mean, np.maximum(mean - reach, floor), mean + reach, gap)


def _fit(basis: np.ndarray, roughness: np.ndarray, sizes: np.ndarray, means: np.ndarray, scatter: np.ndarray) -> _Fit:
    """Choose each feature's penalty by cross-validation. `roughness` is one matrix, or one for each feature."""
    n_cells, gram = sizes.sum(), basis.T * sizes @ basis
    # In this basis the fit shrinks each coefficient by itself, so all penalties cost one decomposition.
    whiten = np.linalg.inv(np.linalg.cholesky(gram + n_cells * roughness))
    fidelity, rotation = np.linalg.eigh(whiten @ gram @ whiten.mT)
    fidelity = np.clip(fidelity, 0, 1)[..., None, :]
    to_basis = whiten.mT @ rotation
    at_bins = (basis @ to_basis).mT
    centre = (means @ sizes / n_cells)[:, None]
    centred = (means - centre)[:, None]
    scores = (centred * sizes) @ at_bins.mT

    gain = 1 / (fidelity + PENALTIES[:, None] * (1 - fidelity))
    leverage = DEGREE_COST * gain @ at_bins**2
    # Leave-one-cell-out error and the band both take each bin's own noise, which grows with expression.
    squares = scatter[:, None] + sizes * (centred - (gain * scores) @ at_bins) ** 2
    # A lone cell pulls the fit onto itself and so hides its noise; the whole path's noise stands in for it.
    hidden = leverage**2 * sizes * squares.sum(axis=2, keepdims=True) / n_cells
    squares = squares / np.maximum(1 - leverage, LEAST_SLACK) ** 2 + hidden
    best = np.where(leverage @ sizes > n_cells / 2, np.inf, squares.sum(axis=2)).argmin(axis=1)[:, None, None]
    gain = np.take_along_axis(np.broadcast_to(gain, (len(means), *gain.shape[-2:])), best, axis=1)
    influence = to_basis * gain @ at_bins
    return _Fit(
        coefficients=centre + ((gain * scores) @ to_basis.mT)[:, 0],
        covariance=influence * np.take_along_axis(squares, best, axis=1) @ influence.mT,
        # What smoothing the curve once more would remove estimates what smoothing removed from the truth.
        bias=((gain * (1 - gain * fidelity) * scores) @ to_basis.mT)[:, 0],
    )


def _stiffness(bends: np.ndarray) -> np.ndarray:
    """Weight of the penalty at each knot: 1 where an earlier fit bends most, and more where it is straighter."""
    local = gaussian_filter1d(bends**2, 1, axis=1, mode="nearest") + np.finfo(float).tiny
    return 1 / np.maximum(local / local.max(axis=1, keepdims=True), 1 / MOST_STIFFNESS)


def _spline_basis(time: np.ndarray, sizes: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cubic B-splines at the bins and on the grid, and the matrix that gives their second differences."""
    inner = _knots(time, sizes)
    inner[0], inner[-1] = min(inner[0], grid[0]), max(inner[-1], grid[-1])
    steps = np.arange(1, 4)
    knots = np.r_[inner[0] - (inner[1] - inner[0]) * steps[::-1], inner, inner[-1] + (inner[-1] - inner[-2]) * steps]
    splines = BSpline(knots, np.eye(len(inner) + 2), 3)
    # Slopes between the splines' centres, so that a straight line costs nothing on uneven knots.
    centres = np.convolve(knots[1:-1], np.ones(3) / 3, mode="valid")
    gaps = np.diff(centres)
    slopes = np.diff(np.eye(len(centres)), axis=0) / gaps[:, None]
    bends = np.diff(slopes, axis=0) * ((gaps[1:] + gaps[:-1]) / 2)[:, None]
    return splines(time), splines(grid), bends


def _knots(time: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Space knots evenly halfway between pseudotime and the bins' ranks, so that they gather where cells do."""
    distinct = np.unique(time)
    position = ((distinct - distinct[0]) / np.ptp(distinct) + np.linspace(0, 1, len(distinct))) / 2
    candidates = np.interp(np.linspace(0, 1, min(MOST_SEGMENTS, len(distinct)) + 1)[1:-1], position, distinct)
    knots, passed = [distinct[0]], 0
    for knot in candidates:
        before = sizes[time <= knot].sum()
        if min(before - passed, sizes.sum() - before) >= CELLS_PER_SEGMENT:
            knots.append(knot)
            passed = before
    return np.array([*knots, distinct[-1]])
