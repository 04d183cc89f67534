"""The default clustering, from coordinates to a hierarchy."""

import numpy as np

from scext_lineage._core.geometry.copies import Copies
from scext_lineage._core.geometry.nearest import Neighbors
from scext_lineage._core.geometry.neighbors import reordered_neighbors
from scext_lineage._core.parallel import stream
from scext_lineage._core.soptsc.depth import without_depth
from scext_lineage._core.soptsc.features import weighted_features
from scext_lineage._core.soptsc.growth import grown
from scext_lineage._core.soptsc.hierarchy import Hierarchy, deepened, ordered
from scext_lineage._core.soptsc.low_rank import self_representation
from scext_lineage._core.soptsc.shapes import Rows
from scext_lineage._core.soptsc.similarity import CellGraph, before_gap, equal_weights, mean_similarity, on_neighbors
from scext_lineage._core.statistics.depth import Counts

FEWEST_DISTINCT = 10
"""Fewer distinct cells have no neighbourhoods to speak of."""


def clustered(
    points: np.ndarray,
    copies: Copies,
    counts: Counts | None,
    *,
    n_neighbors: int,
    error_weight: float | None,
    seed: int,
) -> tuple[Hierarchy, CellGraph, np.ndarray]:
    """Return the hierarchy of the distinct cells, whose rows `points` holds, the graph of all, and the features."""
    features = features_of(points, seed)
    if len(features) == 1:
        order, local, found = (
            np.zeros(1, np.intp),
            features,
            Neighbors(np.zeros((1, 1), np.int32), np.zeros((1, 1), np.float32)),
        )
    else:
        order, local, found = reordered_neighbors(features, min(n_neighbors, len(features) - 1), stream(seed, 4))
    del features  # `local` is the same in another order, and ten million cells have no room for both
    if error_weight is None or len(points) == 1:
        weights = equal_weights(before_gap(found), found.indices.shape[1])
    else:
        weights = self_representation(local, found.indices, before_gap(found), error_weight, stream(seed, 1))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    if copies.exist and len(points) < min(FEWEST_DISTINCT, len(copies.kinds) / 2):
        # A few heaps of identical cells have no noise, so each is a cluster.
        single = Hierarchy(np.zeros(len(points), np.int32), np.zeros(0, np.int32), np.zeros(0))
        hierarchy = deepened(single, local[places], len(points))
        hierarchy = hierarchy._replace(odds=np.full(len(points) - 1, len(copies.kinds)))
    else:
        joins, leaves = grown(Rows(points, order), local, mean_similarity(weights, found.indices), seed)
        hierarchy = ordered(joins, leaves[places])
        if counts is not None:
            hierarchy = without_depth(hierarchy, copies.firsts, counts, stream(seed, 3))

    rows = places[copies.kinds]  # a copy is tied to the neighbours of the first
    weights, indices, distances = (part.take(rows, axis=0) for part in (weights, *found))
    del found
    indices = copies.firsts[order].astype(np.int32)[indices]
    graph = CellGraph(mean_similarity(weights, indices), on_neighbors(distances, indices))
    del weights, indices, distances
    return hierarchy, graph, local.take(places, axis=0)


def features_of(points: np.ndarray, seed: int) -> np.ndarray:
    """Return the coordinates in which cells are compared."""
    return weighted_features(points, stream(seed, 0))
