"""The similarity between cells: each cell's weights on its neighbours, made symmetric."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.nearest import Neighbors
from scext_lineage._core.parallel import in_threads, n_threads, slices

SMALLEST_ISLAND = 3
SMALLEST_ISLAND_SHARE = 0.005
"""Fewer cells than either, lying apart, are taken for outliers and stay tied to their neighbours."""
GAP_CHANCE = 1e-3
"""That any cell of an even cloud is cut off from its neighbours."""
SAME_PLACE = 1e-3
BLOCK_CELLS = 16_384


class CellGraph(NamedTuple):
    """Cells by cells: S, and the distances to each cell's neighbours."""

    similarity: sparse.csr_array
    distances: sparse.csr_array


def default_neighbors(n_cells: int) -> int:
    """Return one neighbour for each 30 cells, within 10 to 15, and at most a third of the cells."""
    return min(int(np.clip(n_cells // 30, 10, 15)), max(1, n_cells // 3))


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


def on_neighbors(values: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the cells-by-cells matrix that has each cell's `values` at its neighbours."""
    n_cells, k = indices.shape
    pointers = np.arange(0, indices.size + 1, k, dtype=sparse.get_index_dtype(maxval=2 * indices.size))
    return sparse.csr_array((values.ravel(), indices.ravel(), pointers), (n_cells, n_cells))


def equal_weights(counts: np.ndarray, k: int) -> np.ndarray:
    """Return for each cell the same weight on the first `counts` of its `k` neighbours, summing to 1."""
    return (np.arange(k) < counts[:, None]) / counts[:, None].astype(np.float32)


def mean_similarity(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return S = (|Z| + |Z'|) / 2, in which cells that choose each other count twice. Blocks keep the memory low."""
    weights = np.asarray(weights, np.float32)
    mirrored, n_cells = on_neighbors(weights, indices).T.tocsr(), len(indices)

    def merged(rows: slice) -> sparse.csr_array:
        pointers = np.arange(0, indices[rows].size + 1, indices.shape[1], dtype=np.int32)
        own = sparse.csr_array(
            (np.abs(weights[rows]).ravel(), indices[rows].flatten(), pointers), (len(pointers) - 1, n_cells)
        )
        own.sort_indices()  # sorted rows are merged in one pass
        return (own + abs(mirrored[rows])) / 2

    values, columns = np.empty(2 * indices.size, np.float32), np.empty(2 * indices.size, np.int32)
    starts, blocks = np.zeros(n_cells + 1, sparse.get_index_dtype(maxval=len(values))), slices(n_cells, BLOCK_CELLS)
    for batch in slices(len(blocks), 4 * n_threads()):
        for rows, block in zip(blocks[batch], in_threads(merged, blocks[batch]), strict=True):
            starts[rows.start : rows.stop + 1] = starts[rows.start] + block.indptr.astype(starts.dtype)
            entries = slice(starts[rows.start], starts[rows.stop])
            values[entries], columns[entries] = block.data, block.indices
    return sparse.csr_array((values[: starts[-1]], columns[: starts[-1]], starts), (n_cells, n_cells))


def max_similarity(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the paper's S = max(|Z|, |Z'|)."""
    own = on_neighbors(np.abs(weights, dtype=np.float32), indices.copy())
    own.sort_indices()
    return own.maximum(own.T.tocsr())
