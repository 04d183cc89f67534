"""The lineage as the paper finds it: hops on the similarity graph, and the spanning tree of the clusters."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree, shortest_path
from scipy.stats import kendalltau

from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.soptsc.lineage.tree import Lineage
from scext_lineage._core.trajectory.fit import Loops

BLOCK_SOURCES = 256


def paper_lineage(
    similarity: sparse.csr_array, points: np.ndarray, labels: np.ndarray, roots: np.ndarray | None
) -> Lineage:
    """Follow Wang et al. (2019). The first cluster is the commonest among `roots`, and the first cell is one of them.

    The paper assumes a connected graph. Here separate parts are joined where they are nearest in `points`.
    """
    similar = (similarity + similarity.T) > 0
    graph = _connected(similar, points)
    sizes = np.bincount(labels)
    shares = indicator(labels) / sizes

    def to_clusters(rows: slice) -> np.ndarray:
        return shortest_path(graph, unweighted=True, indices=np.arange(rows.start, rows.stop)) @ shares

    from_cells = np.vstack(in_threads(to_clusters, slices(len(labels), BLOCK_SOURCES), label="Paths"))
    between = shares.T @ from_cells
    spanning = minimum_spanning_tree(sparse.csr_array(np.triu(between, 1)))
    if roots is None:
        first = int(shortest_path(spanning, directed=False).sum(axis=1).argmax())
    else:
        first = int(np.bincount(labels[roots]).argmax())
    parent = np.maximum(breadth_first_order(spanning, first, directed=False)[1], -1)

    candidates = np.flatnonzero(labels == first) if roots is None else roots[labels[roots] == first]
    start = int(candidates[0])
    if len(sizes) > 1:
        position = shortest_path(spanning, directed=False, unweighted=True, indices=first)
        concordance = np.nan_to_num([kendalltau(from_cells[cell], position)[0] for cell in candidates], nan=-1)
        # Few clusters leave many ties, which the paper does not settle. The outermost cell takes them.
        start = int(candidates[np.lexsort((from_cells[candidates] @ sizes, concordance))[-1]])
    time = shortest_path(graph, unweighted=True, indices=start)

    own = np.arange(len(sizes))
    above = np.where(parent < 0, own, parent)
    population = connected_components(shares.T @ similar @ shares)[1]
    length = np.where(parent < 0, 0, between[above, own])
    return Lineage(
        parent, length, np.full(len(own), np.nan), population[above] != population, Loops(), start, time / time.max()
    )


def _connected(graph: sparse.csr_array, points: np.ndarray) -> sparse.csr_array:
    """Link each part of the graph but the largest to the nearest cell outside it, until one is left."""
    while (part := connected_components(graph)[1]).any():
        links = []
        for number in np.argsort(-np.bincount(part), kind="stable")[1:]:
            inside, outside = np.flatnonzero(part == number), np.flatnonzero(part != number)
            found = nearest(points[outside], points[inside], 1)
            closest = found.distances[:, 0].argmin()
            links.append((inside[closest], outside[found.indices[closest, 0]]))
        added = sparse.csr_array((np.ones(len(links), bool), tuple(np.array(links).T)), graph.shape)
        graph = graph + added + added.T
    return graph
