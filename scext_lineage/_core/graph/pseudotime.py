"""Pseudotime: distance from the root along the data, averaged over an ensemble of landmark graphs."""

import numpy as np

from scext_lineage._core.graph.landmarks import Landmarks, place_landmarks
from scext_lineage._core.graph.paths import remoteness, shortest_paths
from scext_lineage._core.graph.resampled import ResampledGraph
from scext_lineage._core.parallel import in_threads

STARTING_NODES = 8


def pseudotime(points: np.ndarray, roots: np.ndarray, seed: int = 0) -> np.ndarray:
    """Order two or more cells from 0 to 1. `roots` are the positions of the root cell, or of a root group's cells."""
    landmarks = place_landmarks(points, seed, roots=roots)
    start = initial_cell(landmarks, roots)
    return pseudotime_from(landmarks, distances_from(landmarks, start), start)


def distances_from(landmarks: Landmarks, start: int) -> np.ndarray:
    """Return graphs by landmarks: the distance from the cell `start`."""

    def distance(graph: ResampledGraph) -> np.ndarray:
        return _smoothed(graph, remoteness(graph.lengths, _nodes_near(landmarks, graph, start)))

    return np.array(in_threads(distance, landmarks.graphs))


def pseudotime_from(landmarks: Landmarks, distances: np.ndarray, start: int) -> np.ndarray:
    """Order the cells from `start`, at 0, to the farthest, at 1."""
    time = landmarks.spread(distances.sum(axis=0))
    time -= time.min()
    time[start] = 0
    return time / (time.max() or 1.0)


def initial_cell(landmarks: Landmarks, roots: np.ndarray) -> int:
    """Return the root cell that lies deepest in its group: the far end of a tip, the middle of a central group.

    If all cells are roots, that is an end of the data.
    """
    if len(roots) == 1:
        return int(roots[0])
    is_root = np.isin(landmarks.cells, roots)
    depth = np.zeros(len(is_root))
    for graph in landmarks.graphs:
        # Neighbours vote, so that a few mislabelled cells inside the group do not count as its border.
        outside = np.flatnonzero(graph.is_node & ~is_root & (graph.average(is_root) < 0.5))
        sources = outside if len(outside) else _nodes_near(landmarks, graph, roots[0])
        depth += _smoothed(graph, shortest_paths(graph.lengths, sources)[0])
    return int(roots[landmarks.spread(depth, roots).argmax()])


def _smoothed(graph: ResampledGraph, distance: np.ndarray) -> np.ndarray:
    """Average away each node's own noise, and give every graph the same say."""
    distance = graph.average(graph.average(distance))
    return distance / (distance.mean() or 1.0)


def _nodes_near(landmarks: Landmarks, graph: ResampledGraph, cell: int) -> np.ndarray:
    """Return a few nodes to start from: any single one may be a stray that hangs on the wrong part of the graph."""
    around = landmarks.around[cell]
    nodes = around[graph.is_node[around]]
    return (nodes if len(nodes) else graph.near[around[0]])[:STARTING_NODES]
