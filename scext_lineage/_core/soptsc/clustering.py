"""SoptSC's clustering, from coordinates to memberships."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.soptsc.cluster_count import Bounds, chosen_count, consensus_bounds
from scext_lineage._core.soptsc.factorisation import cell_factor, coarse_graph
from scext_lineage._core.soptsc.features import principal_components, weighted_features
from scext_lineage._core.soptsc.membership import memberships
from scext_lineage._core.soptsc.metacells import METACELLS, metacells
from scext_lineage._core.soptsc.similarity import before_gap, on_neighbors, self_representation, similarity_matrix


class CellGraph(NamedTuple):
    """Cells by cells: S, and the distances to each cell's neighbours."""

    similarity: sparse.csr_array
    distances: sparse.csr_array


class Clustering(NamedTuple):
    """Clusters are numbered from the largest."""

    graph: CellGraph
    membership: np.ndarray
    chosen: int
    """The number of clusters that the data suggest, whether or not another was asked for."""
    eigenvalues: np.ndarray
    bounds: Bounds


def cluster(
    points: np.ndarray,
    *,
    n_clusters: int | None,
    n_neighbors: int,
    error_weight: float,
    seed: int,
    graph: CellGraph | None = None,
) -> Clustering:
    """Cluster the rows of `points`. `graph` is that of an earlier call that differed only in `n_clusters`."""
    for_features, for_graph, for_groups, for_count, for_shares = np.random.default_rng(seed).spawn(5)
    components = principal_components(points)
    features = weighted_features(components, for_features)
    if graph is None:
        indices, distances = found = neighbors(features, n_neighbors)
        weights = self_representation(features, indices, before_gap(found), error_weight, for_graph)
        graph = CellGraph(similarity_matrix(weights, indices), on_neighbors(distances, indices))

    groups = metacells(features, graph.similarity, METACELLS, for_groups)
    if n_clusters is not None and n_clusters > groups.max() + 1:
        raise ValueError(f"`n_clusters={n_clusters}` is more than these cells can be split into, {groups.max() + 1}.")
    coarse = coarse_graph(graph.similarity, features, groups)
    chosen = chosen_count(coarse, groups, components, for_count)
    bounds = consensus_bounds(coarse, np.bincount(groups))
    shares = memberships(features, cell_factor(graph.similarity, groups, coarse, n_clusters or chosen), for_shares)
    order = np.argsort(-np.bincount(shares.argmax(axis=1)), kind="stable")
    return Clustering(graph, shares.take(order, axis=1), chosen, coarse.eigenvalues, bounds)
