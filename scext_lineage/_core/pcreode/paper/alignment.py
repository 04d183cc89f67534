"""Step 5: consensus alignment."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import slices

CELLS_AT_A_TIME = 1000
"""The paper's batch."""


def aligned(nodes: np.ndarray, points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Go through the cells in `order`, a batch at a time, moving each node to the median of itself and its cells."""
    for batch in slices(len(order), CELLS_AT_A_TIME):
        cells = points[order[batch]]
        node_of = np.append(np.arange(len(nodes)), nearest(nodes, cells, 1).indices[:, 0])
        nodes = _medians(np.vstack([nodes, cells]), node_of)
    return nodes


def without_loose_ends(edges: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Remove the lineages that lead to no end state."""
    while True:
        degree = np.bincount(edges.ravel())
        loose = (degree[edges] == 1) & ~np.isin(edges, ends)
        if not loose.any():
            return edges
        edges = edges[~loose.any(axis=1)]


def _medians(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's median along each axis."""
    axes = np.ascontiguousarray(points.T)
    by_value = np.argsort(axes, axis=1)
    by_group = np.argsort(groups.astype(np.uint16)[by_value], axis=1, kind="stable")  # 16 bits sort in linear time
    sizes = np.bincount(groups)
    middles = sizes.cumsum() - sizes + np.array([(sizes - 1) // 2, sizes // 2])
    rows = np.arange(len(axes))[:, None, None]
    return axes[rows, by_value[rows, by_group[rows, middles]]].mean(axis=1).T
