"""Positions in the plane for a tree's nodes."""

import numpy as np

from scext_lineage._core.trajectory.tree import Places, Tree

CELL_SCATTER = 0.012  # of the layout's width
WIDEST_FAN = np.pi  # wedges wider than a half turn are not convex, and could overlap


def tree_layout(parent: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Lay a rooted tree out from left to right, with each edge at its `length` and no two edges crossing.

    `parent` is -1 at the root, and `length[i]` belongs to the edge above node i. Each subtree gets a wedge of
    directions in proportion to its leaves and grows along the wedge's middle, so it cannot meet another.
    """
    children: list[list[int]] = [[] for _ in parent]
    for node in np.flatnonzero(parent >= 0).tolist():
        children[parent[node]].append(node)
    order = [int(np.flatnonzero(parent < 0)[0])]
    for node in order:
        order.extend(children[node])
    leaves = np.zeros(len(parent))
    for node in reversed(order):
        leaves[node] = max(1, leaves[children[node]].sum())

    positions = np.zeros((len(parent), 2))
    share = min(WIDEST_FAN / leaves[order[0]], np.pi * 0.4)
    upper = np.full(len(parent), share * leaves[order[0]] / 2)
    for node in order:
        edge = upper[node]
        for child in children[node]:
            upper[child] = edge
            direction = edge - share * leaves[child] / 2
            positions[child] = positions[node] + length[child] * np.array([np.cos(direction), np.sin(direction)])
            edge -= share * leaves[child]
    return positions


def layered_layout(parent: np.ndarray) -> np.ndarray:
    """Give each generation a column and each leaf a row, for nodes in depth-first order.

    No two edges cross, and nodes are at least 1 apart.
    """
    inner = np.isin(np.arange(len(parent)), parent)
    positions = np.zeros((len(parent), 2))
    positions[~inner, 1] = -np.arange(np.count_nonzero(~inner))
    for node in range(1, len(parent)):
        positions[node, 0] = positions[parent[node], 0] + 1
    for node in np.flatnonzero(inner)[::-1]:
        rows = positions[parent == node, 1]
        positions[node, 1] = (rows.min() + rows.max()) / 2
    return positions


def beside(tree: Tree, layout: np.ndarray, places: Places, rng: np.random.Generator) -> np.ndarray:
    """Put each cell at its place on the drawn tree, scattered so that cells do not hide one another."""
    layout = layout.astype(np.float32)
    scatter = np.float32(CELL_SCATTER * (np.ptp(layout, axis=0).max() or 1))
    return tree.between(layout, places.edge, places.along) + scatter * rng.standard_normal((len(places.edge), 2), "f")
