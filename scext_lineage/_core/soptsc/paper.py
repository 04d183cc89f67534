"""The paper's own clustering, with the settings of its authors' programs where the text gives none."""

from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.geometry.weights import unit_rows
from scext_lineage._core.parallel import stream
from scext_lineage._core.soptsc.factorisation import factor, leading_spectrum
from scext_lineage._core.soptsc.low_rank import self_representation
from scext_lineage._core.soptsc.similarity import CellGraph, max_similarity, on_neighbors

N_GENES = 2000
RAREST_EXPRESSION = 0.03
ERROR_WEIGHT = 0.5
N_AXES = 60
NEIGHBOR_RANGE = (10, 30)
NEIGHBOR_VARIANCE = 0.3
PERPLEXITY = 20


def selected_genes(values: Any) -> np.ndarray:
    """Return the columns that load most on the principal axes before the largest gap, the first gap aside."""
    if values.shape[1] <= N_GENES:
        return np.arange(values.shape[1])
    expressing = np.asarray((values != 0).sum(axis=0)).ravel() / values.shape[0]
    genes = np.flatnonzero(np.minimum(expressing, 1 - expressing) > RAREST_EXPRESSION)
    genes = genes if len(genes) >= N_GENES else np.arange(values.shape[1])
    axes = principal_axes(values[:, genes], N_AXES)
    loadings = np.abs(axes.directions[:, : 2 + np.diff(axes.variances[1:]).argmin()]).max(axis=1)
    return np.sort(genes[np.argsort(-loadings, kind="stable")[:N_GENES]])


def paper_neighbors(points: np.ndarray) -> int:
    """Return as many neighbours as it takes axes after the first to explain 30% of the rest of the variance."""
    variances = principal_axes(points, N_AXES).variances
    remaining = points.var(axis=0, dtype=np.float64).sum() - variances[0]
    count = (np.cumsum(variances[1:]) <= NEIGHBOR_VARIANCE * remaining).sum()
    return min(int(np.clip(count, *NEIGHBOR_RANGE)), len(points) - 1)


def paper_graph(points: np.ndarray, n_neighbors: int, error_weight: float, seed: int) -> CellGraph:
    """Write each cell as a low-rank mixture of its neighbours in a three-dimensional t-SNE."""
    features = unit_rows(points - points.min())
    indices, distances = neighbors(_embedded(features, seed), n_neighbors)
    weights = self_representation(features, indices, np.full(len(points), n_neighbors), error_weight, stream(seed, 1))
    return CellGraph(max_similarity(weights, indices), on_neighbors(distances, indices))


def paper_membership(similarity: sparse.csr_array, n_clusters: int) -> np.ndarray:
    """Return the rows of H, scaled to sum to 1, without the clusters that are no cell's largest."""
    found = factor(n_clusters, similarity, leading_spectrum(similarity, n_clusters))
    found = found[:, np.unique(found.argmax(axis=1))]
    return found / found.sum(axis=1, keepdims=True)


def _embedded(features: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE  # slow to import

    spread = features.std(axis=0)
    if (spread > 0).sum() <= 3 or len(features) <= 4:
        return features
    standardised = (features - features.mean(axis=0)) / np.where(spread > 0, spread, 1)
    with threadpool_limits(1):  # its sums depend on the number of threads
        tsne = TSNE(3, perplexity=min(PERPLEXITY, len(features) / 3), random_state=seed % 2**32)
        return tsne.fit_transform(standardised)
