"""The default clustering, from coordinates to a hierarchy."""

import numpy as np

from scext_lineage._core.geometry.copies import Copies
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.parallel import stream
from scext_lineage._core.soptsc.depth import without_depth
from scext_lineage._core.soptsc.growth import grown
from scext_lineage._core.soptsc.hierarchy import Hierarchy, deepened, ordered
from scext_lineage._core.soptsc.low_rank import self_representation
from scext_lineage._core.soptsc.similarity import CellGraph, before_gap, equal_weights, mean_similarity, on_neighbors
from scext_lineage._core.statistics.depth import Counts

FEWEST_DISTINCT = 10
"""Fewer distinct cells have no neighbourhoods to speak of."""


def clustered(
    points: np.ndarray,
    features: np.ndarray,
    copies: Copies,
    counts: Counts | None,
    *,
    n_neighbors: int,
    error_weight: float | None,
    seed: int,
) -> tuple[Hierarchy, CellGraph]:
    """Return the hierarchy of the distinct cells, whose rows `points` and `features` hold, and the graph of all."""
    if len(features) == 1:
        indices, distances, weights = np.zeros((1, 1), np.int32), np.zeros((1, 1), np.float32), np.ones((1, 1))
    else:
        indices, distances = found = neighbors(features, min(n_neighbors, len(features) - 1))
        if error_weight is None:
            weights = equal_weights(before_gap(found), indices.shape[1])
        else:
            weights = self_representation(features, indices, before_gap(found), error_weight, stream(seed, 1))
    similarity = mean_similarity(weights, indices)
    if copies.exist:  # each is tied to the neighbours of the first
        weights, indices, distances = (
            weights[copies.kinds],
            copies.firsts[indices[copies.kinds]],
            distances[copies.kinds],
        )
    graph = CellGraph(
        mean_similarity(weights, indices) if copies.exist else similarity, on_neighbors(distances, indices)
    )
    del weights

    if copies.exist and len(features) < min(
        FEWEST_DISTINCT, len(indices) / 2
    ):  # a few heaps of identical cells: no noise, so each is a cluster
        single = Hierarchy(np.zeros(len(features), np.int32), np.zeros(0, np.int32), np.zeros(0))
        return deepened(single, features, len(features))._replace(odds=np.full(len(features) - 1, len(indices))), graph
    hierarchy = ordered(*grown(points, features, similarity, seed))
    return hierarchy if counts is None else without_depth(hierarchy, copies.firsts, counts, stream(seed, 3)), graph
