"""Step 4: hierarchical placement."""

from itertools import pairwise

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.graph.paths import Graph, spread


def place(graph: Graph, ends: np.ndarray) -> np.ndarray:
    """Join the two closest pieces by their shortest path until one is left, and return the edges used.

    Each of the distinct `ends` starts as a piece, and the cells on a path become part of the piece that it makes.
    """
    size = len(graph.indptr) - 1
    piece, distance, previous = np.full(size, -1), np.full(size, np.inf), np.full(size, -1)
    piece[ends] = placed = ends.astype(np.int64)
    edges: list[tuple[int, int]] = []
    for _ in range(len(ends) - 1):
        spread(*graph, placed, distance, previous)
        left, right = _cheapest_crossing(*graph, piece, distance, previous, piece.copy())
        path = _way_back(left, previous)[::-1] + _way_back(right, previous)
        edges += pairwise(path)
        piece[piece == piece[path[-1]]] = piece[path] = piece[path[0]]
        placed = np.array(path[1:-1], np.int64)
    return np.array(edges, np.int64).reshape(-1, 2)


def _way_back(node: int, previous: np.ndarray) -> list[int]:
    path = [node]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return path


@kernel
def _cheapest_crossing(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    piece: np.ndarray,
    distance: np.ndarray,
    previous: np.ndarray,
    nearest_piece: np.ndarray,
) -> tuple[int, int]:
    """Return the edge at which the shortest path between two pieces passes from one's surroundings to the other's."""
    for node in range(len(piece)):
        known = node
        while nearest_piece[known] < 0:
            known = previous[known]
        nearest_piece[node] = nearest_piece[known]
    left, right, least = 0, 0, np.inf
    for node in range(len(piece)):
        if 2 * distance[node] <= least:  # the nearer end of a cheaper crossing lies within half its cost
            for edge in range(indptr[node], indptr[node + 1]):
                other = indices[edge]
                cost = distance[node] + weights[edge] + distance[other]
                if cost < least and nearest_piece[other] != nearest_piece[node]:
                    left, right, least = node, other, cost
    return left, right
