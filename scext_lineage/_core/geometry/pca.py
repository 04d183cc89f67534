"""Principal axes."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, sparse

from scext_lineage._core.parallel import in_threads, slices

MOST_AXES = 100
"""Twice what scanpy computes. Later axes of a few thousand cells are noise."""
MOST_EXACT_COLUMNS = 300
"""Up to here the whole covariance matrix is cheaper than iterating."""
EXTRA_DIRECTIONS = 30
POWER_ITERATIONS = 5
"""With the extra directions, enough for the axes that stand above the noise to converge."""
ROUNDING = 1e-6
"""The relative error of float32 sums: a spread below it is none."""
BLOCK_ROWS = 8192

Points: TypeAlias = np.ndarray | sparse.csr_array


class Axes(NamedTuple):
    """Orthonormal directions through a centre, from the largest variance down."""

    centre: np.ndarray
    directions: np.ndarray
    """Columns of the points by axes. Those along which the points do not vary are zero."""
    variances: np.ndarray

    def only(self, kept: np.ndarray) -> "Axes":
        """Return some of the axes."""
        return Axes(self.centre, self.directions[:, kept], self.variances[kept])

    def project(self, points: Points, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return float32 coordinates of any points, each axis multiplied by its weight."""
        directions, found = self.directions * weights, np.empty((points.shape[0], len(self.variances)), np.float32)

        def fill(rows: slice) -> None:
            found[rows] = _scores(points[rows], self.centre, directions)

        in_threads(fill, slices(len(found), BLOCK_ROWS))
        return found


def principal_axes(points: Points, n_axes: int) -> Axes:
    """Return the leading axes, at most one a row or column. Fit on a sample, and `project` all points."""
    n_rows, n_columns = points.shape
    blocks = [points[rows] for rows in slices(n_rows, BLOCK_ROWS)]
    centre = np.sum([block.astype(np.float64).sum(axis=0) for block in blocks], axis=0) / n_rows
    basis = None
    if n_columns > MOST_EXACT_COLUMNS:
        basis = _leading_subspace(blocks, centre, min(n_axes + EXTRA_DIRECTIONS, n_rows, n_columns))

    def scatter(block: Points) -> np.ndarray:
        if basis is not None:
            centred = _scores(block, centre, basis).astype(np.float64)
        else:
            centred = (block if isinstance(block, np.ndarray) else block.toarray()) - centre
        return centred.T @ centred

    variances, directions = np.linalg.eigh(np.sum(in_threads(scatter, blocks), axis=0) / n_rows)
    kept = np.arange(len(variances))[::-1][: min(n_axes, n_rows)]
    variances, directions = variances[kept], directions[:, kept] if basis is None else basis @ directions[:, kept]
    varies = variances > ROUNDING**2 * (centre @ centre + variances[0])
    signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(kept))])
    return Axes(centre, directions * signs * varies, np.where(varies, variances, 0))


def _leading_subspace(blocks: list[Points], centre: np.ndarray, width: int) -> np.ndarray:
    def product(block: Points) -> np.ndarray:
        scores = _scores(block, centre, basis)
        scores /= np.float32(size)
        return block.T @ scores - np.outer(centre, scores.sum(axis=0, dtype=np.float64))

    size = np.abs(blocks[0][:100]).max() or 1.0  # keeps squares of any unit within float32
    basis = np.random.default_rng(0).normal(size=(len(centre), width))
    for _ in range(POWER_ITERATIONS):
        basis = linalg.qr(np.sum(in_threads(product, blocks), axis=0), mode="economic", check_finite=False)[0]
    return basis


def _scores(block: Points, centre: np.ndarray, directions: np.ndarray) -> np.ndarray:
    if isinstance(block, np.ndarray):
        return (block - centre.astype(np.float32)) @ directions.astype(np.float32)
    return block @ directions.astype(np.float32) - (centre @ directions).astype(np.float32)
