"""A run's routes as a small tree in the space that all runs share."""

import numpy as np

from scext_lineage._core.pcreode.routes import Routes, on_routes
from scext_lineage._core.trajectory.tree import Tree, tree_of

SHORTEST_EDGE = 0.35
"""In spreads of the data. Over shorter stretches a route only zigzags between its cells."""
CLOSEST_FORKS = 0.5
"""Of the shortest edge. Forks that are closer are in no order."""


def skeleton(routes: Routes, ends: np.ndarray, space: np.ndarray, spread: float) -> tuple[Tree, np.ndarray, np.ndarray]:
    """Return the tree that leads to the tips `ends`, each node's row in the pool, and which tip it is or -1."""
    nodes = np.flatnonzero(on_routes(routes.parent, 1 + ends))[1:]
    # Each end gets a twig of its own, so that it stays an end even if another route runs through it.
    twigs = len(routes.rows) + np.arange(len(ends))
    edges = np.column_stack([np.append(routes.parent[nodes], 1 + ends), np.append(nodes, twigs)])
    rows, tip = np.append(routes.rows, routes.rows[1 + ends]), np.append(np.full(len(routes.rows), -1), ends)
    full, order = tree_of(space[rows], edges, 0)

    least = np.square(SHORTEST_EDGE * spread * np.where(full.degree > 2, CLOSEST_FORKS, 1))
    least[full.degree == 1], least[np.append(full.degree[1:] == 1, False) & (full.degree == 2)] = -1, np.inf
    merged_into, parents, kept = [0], [-1], [0]
    for node, above in enumerate(full.parent[1:].tolist(), 1):
        merged_into.append(merged_into[above])
        offset = full.positions[node] - full.positions[kept[merged_into[node]]]
        if offset @ offset > least[node]:
            parents.append(merged_into[node])
            merged_into[node] = len(kept)
            kept.append(node)
    return Tree.of_parents(full.positions[kept], np.array(parents)), rows[order[kept]], tip[order[kept]]
