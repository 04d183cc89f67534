"""Growing the tree of clusters: cut into pieces, join them, and look again inside each cluster that stands."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.parallel import in_threads, stream
from scext_lineage._core.soptsc.borders import settled
from scext_lineage._core.soptsc.descent import descended
from scext_lineage._core.soptsc.hierarchy import ordered
from scext_lineage._core.soptsc.pieces import Links, louvain, subgraph
from scext_lineage._core.soptsc.shapes import Rows
from scext_lineage._core.soptsc.splits import Joins, joined, without_clouds

RESOLUTION = 2.0
"""Twice the usual, so that pieces are finer than clusters. The joins decide how many clusters there are."""
INNER_RESOLUTION = 1.0
"""Within one cluster, the usual resolution already gives five pieces or so."""
MOST_PIECES = 1500
"""Joining takes cubic time. More pieces than this are bundled, and parted again inside their clusters."""


class _Division(NamedTuple):
    groups: np.ndarray
    joins: Joins
    are_clusters: bool
    """Otherwise the groups are pieces of one cluster, and are not divided further."""


def grown(rows: Rows, features: np.ndarray, similarity: sparse.csr_array, seed: int) -> tuple[Joins, np.ndarray]:
    """Return a tree over small groups of cells, and each cell's group."""
    degrees, links = similarity @ np.ones(len(features), np.float32), Links.of(similarity)
    nodes, places = np.zeros(len(features), np.int32), np.arange(len(features), dtype=np.int32)

    def divide(node: int, cells: np.ndarray) -> _Division:
        if node == 0:
            return _divided(rows, features, links, degrees, RESOLUTION, stream(seed, 2, node))
        graph = subgraph(links, cells, nodes, places)
        own = Rows(rows.points, rows.positions[cells]), features.take(cells, axis=0)
        return _divided(*own, graph, degrees[cells], INNER_RESOLUTION, stream(seed, 2, node))

    # Nodes are numbered as they appear, so every node comes after its parent.
    splits: dict[int, tuple[np.ndarray, float]] = {}
    waiting, n_nodes = {0: np.arange(len(features))}, 1
    while waiting:
        level, waiting = waiting, {}
        divisions = in_threads(divide, level.keys(), level.values(), label="clusters")
        for (node, cells), (groups, joins, are_clusters) in zip(level.items(), divisions, strict=True):
            count = len(joins.odds) + 1
            numbers = np.append(n_nodes + np.arange(2 * count - 2)[::-1], node)
            n_nodes += 2 * count - 2
            splits |= {
                int(own): (numbers[sides], odds) for own, sides, odds in zip(numbers[count:], *joins, strict=True)
            }
            nodes[cells] = numbers[groups]
            for number, own in zip(numbers, members(groups) if are_clusters else (), strict=False):
                waiting[int(number)], places[cells[own]] = cells[own], np.arange(len(own))

    inner = sorted(splits, reverse=True)
    bottom_up = np.argsort(np.concatenate([np.setdiff1d(np.arange(n_nodes), inner), inner]))
    sides = np.array([splits[node][0] for node in inner], np.intp).reshape(-1, 2)
    joins = Joins(bottom_up[sides], np.array([splits[node][1] for node in inner]))
    return joins, descended(features, links, joins.sides, bottom_up[nodes])


def _divided(
    rows: Rows,
    features: np.ndarray,
    graph: Links,
    degrees: np.ndarray,
    resolution: float,
    rng: np.random.Generator,
) -> _Division:
    pieces = louvain(graph, resolution)
    if pieces.max() >= MOST_PIECES:
        pieces = kmeans(group_means(features, pieces), MOST_PIECES, rng).labels[pieces]
    pieces = settled(features, graph, pieces)
    joins = without_clouds(joined(features, graph, degrees, pieces), rows, features, pieces)
    hierarchy = ordered(joins, pieces)
    if hierarchy.n_supported > 1:
        clusters = settled(features, graph, hierarchy.cut(hierarchy.n_supported))
        if clusters.any():
            return _Division(clusters, joined(features, graph, degrees, clusters), are_clusters=True)
    return _Division(pieces, joins, are_clusters=False)
