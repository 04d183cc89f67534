"""SoptSC's low-rank self-representation, with each cell's weights confined to its neighbours.

Cells are rows here, so the problem is: minimise `|Z|_* + error_weight * sum_i |x_i - (ZX)_i|`, each row of Z
summing to 1. The nuclear norm is bounded above by its sum over patches of rows: first single rows, which costs one
small solve a cell, and then, for as many steps as a fixed budget allows, patches of nearby cells.
"""

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.neighbors import Neighbors
from scext_lineage._core.parallel import in_threads, run_tasks, slices
from scext_lineage._core.soptsc.metacells import kmeans_groups

PATCH_CELLS = 64
MOST_STEPS = 24
CELL_STEPS = 15_000
SMOOTHING = 0.03
"""Singular values below this are penalised by their square, which makes the nuclear norm differentiable."""
SMALLEST_ERROR = 1e-3
REWEIGHTINGS = 2
TASK_CELLS = 8192
SMALLEST_ISLAND = 3
SMALLEST_ISLAND_SHARE = 0.005
GAP_CHANCE = 1e-3
SAME_PLACE = 1e-3


def default_neighbors(n_cells: int) -> int:
    """Return one neighbour for each 40 cells, within 7 to 15, and at most a third of the cells."""
    return min(int(np.clip(n_cells // 40, 7, 15)), max(1, n_cells // 3))


def before_gap(found: Neighbors) -> np.ndarray:
    """Count each cell's neighbours up to a jump in distance, so that a small population is not tied to strangers.

    At even density in D dimensions, neighbour j + 1 is r times as far as neighbour j with a chance of `r ** (-D * j)`.
    """
    n_cells, k = found.indices.shape
    fewest = max(SMALLEST_ISLAND, int(SMALLEST_ISLAND_SHARE * n_cells)) - 1
    if fewest >= k:
        return np.full(n_cells, k)
    distances = found.distances.astype(np.float64)
    jumps = np.diff(np.log(np.maximum(distances, SAME_PLACE)), axis=1) * np.arange(1, k)
    jumps[distances[:, :-1] < SAME_PLACE] = 0  # copies of a cell are no population
    typical = jumps.mean()  # 1 / D
    wide = jumps[:, fewest - 1 :] > typical * np.log(n_cells / GAP_CHANCE)
    return np.where(wide.any(axis=1), k - 1 - wide[:, ::-1].argmax(axis=1), k)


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
    if not (steps := min(MOST_STEPS, CELL_STEPS // n_cells)):
        return weights
    patches = members(kmeans_groups(features, max(1, n_cells // PATCH_CELLS), rng))

    def improve(cells: np.ndarray) -> np.ndarray:
        """Take all steps within one patch, whose bound does not depend on the others."""
        columns = np.unique(indices[cells], return_inverse=True)[1].reshape(-1, k)
        previous = own = weights[cells]
        for step in range(steps):
            own, previous = own + (own - previous) * step / (step + 3), own  # Nesterov's momentum
            targets, pulls = _majorised(own, columns)
            _fit_rows(features, cells, indices, counts, targets, error_weight / pulls, own)
        return own

    weights[np.concatenate(patches)] = np.vstack(in_threads(improve, patches))
    return weights


def on_neighbors(values: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the cells-by-cells matrix that has each cell's `values` at its neighbours."""
    n_cells, k = indices.shape
    pointers = np.arange(0, indices.size + 1, k, dtype=sparse.get_index_dtype(maxval=2 * indices.size))
    return sparse.csr_array((values.ravel(), indices.ravel(), pointers), (n_cells, n_cells))


def similarity_matrix(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return S = max(|Z|, |Z'|)."""
    own = on_neighbors(np.abs(weights, dtype=np.float32), indices.copy())
    own.sort_indices()  # sorted rows are merged in one pass
    return own.maximum(own.T.tocsr())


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
