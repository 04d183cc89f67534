"""SoptSC's low-rank self-representation, with each cell's weights confined to its neighbours.

Cells are rows here, so the problem is: minimise `|Z|_* + error_weight * sum_i |x_i - (ZX)_i|`, each row of Z
summing to 1. The nuclear norm is bounded above by its sum over patches of rows: first single rows, which costs one
small solve a cell, and then patches of nearby cells.
"""

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.parallel import in_threads, run_tasks, slices

PATCH_CELLS = 64
STEPS = 24
"""Enough to come within 2% of the least objective."""
SMOOTHING = 0.03
"""Singular values below this are penalised by their square, which makes the nuclear norm differentiable."""
SMALLEST_ERROR = 1e-3
REWEIGHTINGS = 2
TASK_CELLS = 8192


def self_representation(
    features: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    error_weight: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each cell's weights on the first `counts` of its neighbours. The features' rows have unit length."""
    n_cells, k = indices.shape
    parts = slices(n_cells, TASK_CELLS)
    weights = np.vstack(run_tasks(_rows_alone, parts, features, indices, counts, error_weight, label="similarity"))
    patches = members(kmeans(features, max(1, n_cells // PATCH_CELLS), rng).labels)

    def improve(cells: np.ndarray) -> np.ndarray:
        """Take all steps within one patch, whose bound does not depend on the others."""
        columns = np.unique(indices[cells], return_inverse=True)[1].reshape(-1, k)
        previous = own = weights[cells]
        for step in range(STEPS):
            own, previous = own + (own - previous) * step / (step + 3), own  # Nesterov's momentum
            targets, pulls = _majorised(own, columns)
            _fit_rows(features, cells, indices, counts, targets, error_weight / pulls, own)
        return own

    weights[np.concatenate(patches)] = np.vstack(in_threads(improve, patches))
    return weights


def _rows_alone(
    rows: slice, features: np.ndarray, indices: np.ndarray, counts: np.ndarray, error_weight: float
) -> np.ndarray:
    cells = np.arange(rows.start, rows.stop)
    weights = (np.arange(indices.shape[1]) < counts[cells, None]) / counts[cells, None]
    pulls = np.sqrt(counts[cells])  # 1 / |z| at equal weights
    _fit_rows(features, cells, indices, counts, np.zeros_like(weights), error_weight / pulls, weights)
    return weights


def _majorised(weights: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bound a patch's nuclear norm by `sum_i pull_i / 2 * |z_i - target_i|^2`, which touches it at `weights`."""
    patch = np.zeros((len(weights), columns.max() + 1))
    np.put_along_axis(patch, columns, weights, axis=1)
    squares, vectors = np.linalg.eigh(patch @ patch.T)
    inverse_values = 1 / np.sqrt(squares + SMOOTHING**2)
    inverse_root = vectors * inverse_values @ vectors.T
    pulls = np.minimum(np.abs(inverse_root).sum(axis=1), inverse_values[0])
    return weights - np.take_along_axis(inverse_root @ patch, columns, axis=1) / pulls[:, None], pulls


@summing_kernel
def _fit_rows(
    features: np.ndarray,
    cells: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    targets: np.ndarray,
    error_weights: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Lower `error_weight * |x - zX| + |z - target|^2 / 2` for the row z of each of `cells`, keeping its sum at 1."""
    k, width = indices.shape[1], features.shape[1]
    offsets = np.zeros((k, (width + 31) // 32 * 32), np.float32)  # padded to whole vectors
    gram, factor, sides = np.empty((k, k)), np.empty((k, k)), np.empty((2, k))
    for i in range(len(cells)):
        cell = cells[i]
        k = counts[cell]
        for a in range(k):
            other = indices[cell, a]
            for f in range(width):
                offsets[a, f] = features[other, f] - features[cell, f]
        for a in range(k):
            for b in range(a + 1):
                product = np.float32(0)
                for f in range(offsets.shape[1]):
                    product += offsets[a, f] * offsets[b, f]
                gram[a, b] = gram[b, a] = product
        for _ in range(REWEIGHTINGS):
            error = 0.0
            for a in range(k):
                for b in range(k):
                    error += weights[i, a] * gram[a, b] * weights[i, b]
            scale = error_weights[i] / np.sqrt(max(error, SMALLEST_ERROR**2))
            # Cholesky factor of I + scale * gram, with its diagonal inverted; solved for the target and for ones.
            for a in range(k):
                to_target, to_ones, diagonal = targets[i, a], 1.0, 1 + scale * gram[a, a]
                for b in range(a):
                    entry = scale * gram[a, b]
                    for c in range(b):
                        entry -= factor[a, c] * factor[b, c]
                    factor[a, b] = entry = entry * factor[b, b]
                    diagonal -= entry * entry
                    to_target -= entry * sides[0, b]
                    to_ones -= entry * sides[1, b]
                factor[a, a] = 1 / np.sqrt(max(diagonal, 1.0))
                sides[0, a], sides[1, a] = to_target * factor[a, a], to_ones * factor[a, a]
            missing, total = 1.0, 0.0
            for a in range(k):
                missing -= sides[0, a] * sides[1, a]
                total += sides[1, a] * sides[1, a]
            for a in range(k - 1, -1, -1):
                entry = sides[0, a] + sides[1, a] * missing / total
                for b in range(a + 1, k):
                    entry -= factor[b, a] * weights[i, b]
                weights[i, a] = entry * factor[a, a]
