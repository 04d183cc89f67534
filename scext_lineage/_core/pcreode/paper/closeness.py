"""Step 3, first half: closeness centrality, from the graph distances between all cells."""

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.graph.paths import Graph, shortest_paths

SOURCES_AT_ONCE = 64
"""Enough to fill the vector instructions, and few enough for their distances to stay in the processor's cache."""
STEPS = 1 << 29
"""Distances are whole numbers below this: finer than float32, and their minimum is one vector instruction."""


def closeness(graph: Graph) -> np.ndarray:
    """Return the number of nodes over the sum of each node's distances to all others.

    Sources that lie together reach the nodes in nearly the same order. So one of them is searched by Dijkstra's
    algorithm, and the distances from all are relaxed side by side in that order until none changes.
    """
    size = len(graph.indptr) - 1
    from_first = shortest_paths(graph, np.zeros(1))[0]
    if not from_first.any():
        return np.ones(size)
    step = 2 * from_first.max() / STEPS
    weights = np.rint(np.minimum(graph.weights / step, STEPS)).astype(np.int32)
    total, waiting, table = np.zeros(size), np.ones(size, bool), np.empty((size, SOURCES_AT_ONCE), np.int32)
    # Working inwards from the far side leaves few scattered nodes for the last batches.
    for source in np.argsort(-from_first):
        while waiting[source]:
            order = np.argsort(shortest_paths(graph, source[None])[0])
            sources = order[waiting[order]][:SOURCES_AT_ONCE]
            waiting[sources] = False
            table.fill(2 * STEPS)
            table[sources, np.arange(len(sources))] = 0
            _relax(graph.indptr, graph.indices, weights, order, table, np.ones(size, bool))
            total[sources] = table.sum(axis=0, dtype=np.int64)[: len(sources)] * step
    return size / total


@kernel
def _relax(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    table: np.ndarray,
    lowered: np.ndarray,
) -> None:
    """Pass on the distances of each node that was `lowered` since its last visit, until none is."""
    unsettled = True
    while unsettled:
        unsettled = False
        for node in order:
            if lowered[node]:
                lowered[node] = False
                for edge in range(indptr[node], indptr[node + 1]):
                    other, weight, changed = indices[edge], weights[edge], np.int32(0)
                    for lane in range(table.shape[1]):
                        known = table[other, lane]
                        table[other, lane] = least = min(known, np.int32(table[node, lane] + weight))
                        changed = np.int32(changed | (known ^ least))
                    lowered[other] |= changed != 0
                    unsettled |= changed != 0
