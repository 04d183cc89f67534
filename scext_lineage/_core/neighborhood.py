"""Neighbourhood variance (Welch et al. 2016): how much a gene differs between cells that are alike."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scext_lineage._core.statistics.differences import ROUNDING

GENES_AT_ONCE = 2000


def fewest_connecting(indices: np.ndarray) -> int:
    """Return the fewest neighbours a cell that join up the graph as far as all of them do."""
    parts = [connected_components(_graph(indices[:, :k]))[0] for k in range(1, indices.shape[1] + 1)]
    return parts.index(parts[-1]) + 1


def variance_ratio(values: np.ndarray | sparse.csr_array, indices: np.ndarray) -> np.ndarray:
    """Return each column's variance over its mean squared difference between neighbours; 0 if it is constant.

    Pure noise gives one half, since the difference of two independent values has twice their variance.
    """
    graph, starts = _graph(indices), range(0, values.shape[1], GENES_AT_ONCE)
    return np.concatenate([_ratio(values[:, at : at + GENES_AT_ONCE].astype(np.float64), graph) for at in starts])


def _ratio(values: np.ndarray | sparse.csr_array, graph: sparse.csr_array) -> np.ndarray:
    n_cells, squares = values.shape[0], values**2
    total = squares.sum(axis=0)
    scatter = total - values.sum(axis=0) ** 2 / n_cells
    degrees = graph.sum(axis=0) + graph.sum(axis=1)
    between_neighbours = degrees @ squares - 2 * (values * (graph @ values)).sum(axis=0)
    local = np.maximum(between_neighbours / (graph.nnz - 1), ROUNDING * total / n_cells)
    return np.divide(scatter / (n_cells - 1), local, out=np.zeros_like(local), where=scatter > ROUNDING * total)


def _graph(indices: np.ndarray) -> sparse.csr_array:
    n_cells, k = indices.shape
    return sparse.csr_array((np.ones(indices.size), indices.ravel(), np.arange(n_cells + 1) * k), (n_cells, n_cells))
