"""Pseudotime: steps from the root along the data, averaged over an ensemble of landmark graphs."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.graph.paths import remoteness, shortest_paths
from scext_lineage._core.ordering.clock import on_the_clock
from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.landmarks import Landmarks, place_landmarks, strata_of
from scext_lineage._core.ordering.resampled import ResampledGraph
from scext_lineage._core.parallel import in_threads

STARTING_NODES = 4
"""Any single node may be a stray that hangs on the wrong part of the graph."""
MAIN_ROUTE = 0.6
"""Of the longest route from the root. A shorter one may be no more than the width of a cloud."""
MOST_MAIN_ROUTES = 5
FRONT_DEPTH = 0.2
"""Steps by which a cell may lead the root and still be level with it: the noise of a smoothed distance."""
ROOT_SHARE = 0.3
"""The weight of the distance from the root itself, which orders the cells of the front and keeps the root first."""
MOST_ROOT_CELLS = 5000


def pseudotime(points: np.ndarray, direction: Direction, seed: int = 0, strata: np.ndarray | None = None) -> np.ndarray:
    """Order two or more cells from 0 to 1. No group that is numbered in `strata` is missed, however rare."""
    landmarks = place_landmarks(points, seed, [*direction.roots, *strata_of(strata)])
    return order_from(landmarks, [initial_cell(landmarks, roots) for roots in direction.roots], direction)


def order_from(landmarks: Landmarks, starts: Sequence[int], direction: Direction) -> np.ndarray:
    """Order the cells from the nearest of the cells `starts`. The first of those is at 0, and the last cell at 1."""
    around = landmarks.around(np.array(starts))[0]

    def progress(graph: ResampledGraph) -> np.ndarray:
        steps = np.min([_past_the_root(graph, starting_nodes(graph, near)) for near in around], axis=0)
        return steps / (steps.mean() or 1.0)

    time = landmarks.spread(np.sum(in_threads(progress, landmarks.graphs), axis=0))
    if direction.clock is not None:
        time = on_the_clock(direction.clock, time)
    time -= time.min()
    time[starts[0]] = 0
    return time / (time.max() or 1.0)


def initial_cell(landmarks: Landmarks, roots: np.ndarray) -> int:
    """Return the root cell that lies deepest in its group: the far end of a tip, the middle of a central group.

    If all cells are roots, that is an end of the data.
    """
    if len(roots) == 1:
        return int(roots[0])
    is_root, roots = np.isin(landmarks.cells, roots), roots[:: 1 + len(roots) // MOST_ROOT_CELLS]
    if sum((graph.average(is_root)[is_root] - 0.5).sum() for graph in landmarks.graphs) <= 0:
        # The group is scattered among other cells, as after gating on a marker, and its pockets are chance.
        points = landmarks.axes.project(landmarks.points[roots], landmarks.denoising)
        return int(roots[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()])
    depth = np.zeros(len(is_root))
    for graph in landmarks.graphs:
        # Neighbours vote, so that a few mislabelled cells inside the group do not count as its border.
        outside = np.flatnonzero(graph.is_node & ~is_root & (graph.average(is_root) < 0.5))
        distance = graph.smoothed(shortest_paths(graph.lengths, outside if len(outside) else graph.near[0])[0])
        depth += distance / (distance.mean() or 1.0)
    return int(roots[landmarks.spread(depth, roots).argmax()])


def starting_nodes(graph: ResampledGraph, around: np.ndarray) -> np.ndarray:
    """Return the nodes from which to search for a cell whose nearest landmarks are `around`."""
    nodes = around[graph.is_node[around]]
    return (nodes if len(nodes) else graph.near[around[0]])[:STARTING_NODES]


def _past_the_root(graph: ResampledGraph, sources: np.ndarray) -> np.ndarray:
    """Count steps from the front of cells that are level with the root, on the way to each of the far ends.

    Measured from the root alone, a cell that lies beside it, say in another phase of the cycle, would seem late.
    Steps, unlike lengths, do not take a noisy or sparse region for a long one.
    """
    steps = graph.steps()
    distance = graph.smoothed(remoteness(steps, sources))
    at_root, ahead, longest = distance[sources].mean(), np.full(len(distance), -np.inf), np.ptp(distance)
    for _ in range(MOST_MAIN_ROUTES):
        aside = distance - at_root - np.maximum(ahead, 0)
        if np.isfinite(ahead[0]) and aside.max() < MAIN_ROUTE * longest:
            break
        # Half the difference of the distances from a route's two ends says where along it a cell branches off.
        along = (distance - graph.smoothed(remoteness(steps, graph.near[aside.argmax(), :STARTING_NODES]))) / 2
        ahead = np.maximum(ahead, along - along[sources].mean())
    front = np.flatnonzero(graph.is_node & (ahead <= FRONT_DEPTH) & (distance < distance.max() / 2))
    past = graph.smoothed(shortest_paths(steps, np.union1d(front, sources))[0]) + ROOT_SHARE * distance
    return past - past.min()
