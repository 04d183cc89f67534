"""Step 2: the density-weighted d-kNN graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.graph.paths import Graph

FEWEST_NEIGHBORS, MOST_NEIGHBORS = 2, 10
"""The paper's k for the sparsest and the densest cell."""
SPARSEST_WEIGHT = 1.1
"""The paper's weight of an edge at the sparsest cell; between the densest it is one less."""


def density_graph(points: np.ndarray, density: np.ndarray) -> Graph:
    """Link each cell to more neighbours the denser it is, in one component, with dense routes made cheap."""
    size = len(points)
    relative = (density - density.min()) / (np.ptp(density) or 1)
    k = np.rint(FEWEST_NEIGHBORS + relative * (MOST_NEIGHBORS - FEWEST_NEIGHBORS))
    near = nearest(points, points, min(MOST_NEIGHBORS + 1, size)).indices
    others = near != np.arange(size)[:, None]
    cells, ranks = np.nonzero(others & (others.cumsum(axis=1) <= k[:, None]))
    links = _connected(points, _links(cells, near[cells, ranks], size))
    one, other = np.repeat(np.arange(size), np.diff(links.indptr)), links.indices
    lengths = np.linalg.norm(points[one] - points[other], axis=1).astype(np.float64)
    weights = lengths * (SPARSEST_WEIGHT - np.minimum(relative[one], relative[other]))
    return Graph(links.indptr.astype(np.int64), other.astype(np.int64), weights)


def _links(one: np.ndarray, other: np.ndarray, size: int) -> sparse.csr_array:
    pairs = np.append(one, other), np.append(other, one)
    return sparse.csr_array((np.ones(2 * len(one), bool), pairs), (size, size))


def _connected(points: np.ndarray, links: sparse.csr_array) -> sparse.csr_array:
    """Join components by their closest cells, as a minimum spanning tree of the components does (Boruvka)."""
    while (found := connected_components(links, directed=False))[0] > 1:
        count, component = found
        joins = []
        for number in np.delete(np.arange(count), np.bincount(component).argmax()):
            inside, outside = np.flatnonzero(component == number), np.flatnonzero(component != number)
            closest = nearest(points[outside], points[inside], 1)
            cell = closest.distances[:, 0].argmin()
            joins.append((inside[cell], outside[closest.indices[cell, 0]]))
        one, other = np.transpose(joins)
        links = links + _links(one, other, len(points))
    return links
