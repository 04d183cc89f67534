"""The lineage: a rooted tree over groups of cells, and the order of the cells along it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, shortest_path

from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.graph.landmarks import place_landmarks
from scext_lineage._core.graph.pseudotime import distances_from, initial_cell, pseudotime_from
from scext_lineage._core.graph.rooted import cheapest_arborescence
from scext_lineage._core.soptsc.group_graph import contact_in, group_graph
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, tree_of

CONTACT_POWER = 0.3
ORDER_WEIGHT = 3.5
SLIGHT_CONTACT = 0.025  # of an average group's links
LEAST_SEPARATION = 0.02  # of the mean distance between the two groups' cells
RESAMPLED_TREES = 50
GRAPHS_PER_TREE = 4
OVERLAP = 1.5  # through a narrow neck, paths are at least twice as long as within either group
LOOP_EDGES = 4


class Lineage(NamedTuple):
    """A tree over groups. Its matrices are groups by groups."""

    parent: np.ndarray
    length: np.ndarray
    support: np.ndarray
    """The share of resampled trees that join the two groups."""
    population: np.ndarray
    """For each group, a number that it shares with all groups that a chain of touching ones leads to."""
    loops: np.ndarray
    """Pairs of groups that close a ring."""
    touching: np.ndarray
    """The share of the landmark graphs in which the two groups touch."""
    start: int
    pseudotime: np.ndarray


def infer_lineage(
    points: np.ndarray,
    labels: np.ndarray,
    roots: np.ndarray | None,
    connectivities: sparse.csr_array | None = None,
    seed: int = 0,
) -> Lineage:
    """Join the groups numbered in `labels`, starting among the cells `roots`, or at a guess if that is None."""
    labels = labels.astype(np.intp)
    landmarks = place_landmarks(points, seed, labels, roots)
    graph = group_graph(points, landmarks, labels, seed)
    contact = graph.contact
    if connectivities is not None:
        contact = np.broadcast_to(contact_in(connectivities, labels), contact.shape)
    length = _separation(graph.distance)
    start = initial_cell(landmarks, np.flatnonzero(labels == _outermost(length)) if roots is None else roots)
    root = int(labels[start])
    distances = distances_from(landmarks, start)
    later = np.array([_chance_of_later(distance, labels[landmarks.cells]) for distance in distances])
    parent = _tree(length, contact, later, root)

    joined, rng = np.zeros_like(length), np.random.default_rng(seed)
    for _ in range(RESAMPLED_TREES):
        drawn = rng.choice(len(contact), GRAPHS_PER_TREE, replace=False)
        joined += _adjacency(_tree(_separation(graph.distance[drawn]), contact[drawn], later[drawn], root))
    population = _populations(graph.distance.mean(axis=0), graph.touching)
    loops = _closing_pairs(_adjacency(parent) & (population == population[:, None]), graph.touching)
    time = pseudotime_from(landmarks, distances, start)
    return Lineage(parent, length, joined / RESAMPLED_TREES, population, loops, graph.touching, start, time)


def lineage_fit(
    lineage: Lineage, points: np.ndarray, labels: np.ndarray, roots: np.ndarray | None
) -> tuple[Fit, np.ndarray]:
    """Return the lineage as a tree with a node for each group, and the group of each node."""
    labels, children = labels.astype(np.intp), np.flatnonzero(lineage.parent >= 0)
    edges = np.column_stack([lineage.parent[children], children])
    tree, group = tree_of(group_means(points, labels), edges, int(labels[lineage.start]))
    node, above, pairs = np.argsort(group), group[np.maximum(tree.parent, 0)], tuple(lineage.loops.T)
    support = np.append(1.0, lineage.support[above, group][1:])
    return Fit(
        tree=tree,
        places=Places.at_nodes(node[labels]),
        node_support=support,
        edge_support=support,
        bridge=lineage.population[above] != lineage.population[group],
        loops=Loops(node[lineage.loops], lineage.length[pairs], lineage.touching[pairs]),
        coordinates=points,
        order=lineage.pseudotime,
        roots=roots,
        lengths=lineage.length[above, group],
    ), group


def _separation(distances: np.ndarray) -> np.ndarray:
    """Take each group's own spread out of the mean distances, or a wide group would seem far from all others."""
    distance = distances.mean(axis=0)
    spread = distance.diagonal()
    separation = np.maximum(distance - (spread + spread[:, None]) / 2, LEAST_SEPARATION * distance + 1e-6)
    np.fill_diagonal(separation, 0)
    return separation


def _chance_of_later(time: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the chance that a cell of the row's group comes later than one of the column's."""
    shares = np.eye(labels.max() + 1)[labels[np.argsort(time)]] / np.bincount(labels)
    return shares.T @ (shares.cumsum(axis=0) - shares)


def _tree(length: np.ndarray, contact: np.ndarray, later: np.ndarray, root: int) -> np.ndarray:
    """Prefer edges that are short, that join groups with many neighbours in common, and whose parent comes first.

    Without the last, two fates that resemble each other are joined to one another and not to their progenitor.
    """
    contact, later = contact.mean(axis=0), later.mean(axis=0)
    cost = np.log(length + np.eye(len(length))) - CONTACT_POWER * np.log(contact + SLIGHT_CONTACT / len(length))
    return cheapest_arborescence(cost + ORDER_WEIGHT * later, root)


def _outermost(length: np.ndarray) -> int:
    """Return the group with the longest paths to the others over the minimum spanning tree."""
    return int(shortest_path(minimum_spanning_tree(length), directed=False).sum(axis=1).argmax())


def _adjacency(parent: np.ndarray) -> np.ndarray:
    is_parent = parent == np.arange(len(parent))[:, None]
    return is_parent | is_parent.T


def _populations(distance: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Also join groups that overlap: the cells of a small, noisy one may have no mutual neighbours at all."""
    spread = distance.diagonal()
    return connected_components((touching >= 0.5) | (distance <= OVERLAP * np.minimum.outer(spread, spread)))[1]


def _closing_pairs(joined: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Find groups that touch across a hole in the data.

    Any contact that a few joined edges lead around is joined in turn, which fills a sheet or a cloud but no ring.
    """
    joined, pairs = joined.copy(), list[tuple[np.intp, ...]]()
    while True:
        edges = shortest_path(sparse.csr_array(joined), unweighted=True)
        filling = (touching > 0) & (edges > 1) & (edges < LOOP_EDGES)
        closing = (touching >= 0.5) & (edges >= LOOP_EDGES)
        if filling.any():
            joined |= filling
        elif closing.any():
            pair = np.unravel_index((touching * closing).argmax(), closing.shape)
            joined[pair] = joined[pair[::-1]] = True
            if np.isfinite(edges[pair]):
                pairs.append(pair)
        else:
            return np.array(pairs, np.intp).reshape(-1, 2)
