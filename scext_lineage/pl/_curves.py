"""A tree as smooth lines: through the cells of an embedding, or in its own layout."""

import numpy as np
import pandas as pd

POINTS_PER_CURVE = 13
STIFFNESS = 0.003
"""Times the squared number of nodes on the longest path: a bend of under a tenth of that path is taken for noise."""
LEAST_STIFFNESS = 1.5
"""Irons out a zigzag from one node to the next."""
END_WEIGHT = 10
"""How much more firmly the root and the ends keep to their cells, which smoothing would draw inwards."""
ROBUST_ROUNDS = 3


def node_centres(cells: np.ndarray, node_of_cell: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return the median of each node's cells; NaN for a node without any."""
    return pd.DataFrame(cells).groupby(node_of_cell).median().reindex(range(n_nodes)).to_numpy(float)


def smoothed(centres: np.ndarray, edges: pd.DataFrame) -> np.ndarray:
    """Pull the nodes towards their neighbours, except over bridges. A centre that lies far off counts less."""
    source, target = (edges[end].to_numpy(np.intp) for end in ("source", "target"))
    known, depth = np.isfinite(centres).all(axis=1), np.zeros(len(centres))
    for above, below in zip(source, target, strict=True):
        depth[below] = depth[above] + 1
    passed = known.copy()  # a node without cells is drawn between others that have some
    for above, below in zip(source[::-1], target[::-1], strict=True):
        passed[above] |= passed[below]
    for above, below in zip(np.append(-1, source), np.append(0, target), strict=True):
        passed[below] &= known[below] or (above >= 0 and passed[above])
    gap = edges["bridge"].to_numpy(bool) & known[source] & known[target]
    links = np.zeros((len(centres),) * 2)
    links[source, target] = links[target, source] = passed[source] & passed[target] & ~gap
    pull = max(STIFFNESS * depth.max() ** 2, LEAST_STIFFNESS) * (np.diag(links.sum(axis=1)) - links)
    firmness = np.where(links.sum(axis=1) <= 1, END_WEIGHT, 1.0) * np.where(known, 1, 1e-6)
    wanted, weights = np.nan_to_num(centres), firmness
    for _ in range(ROBUST_ROUNDS):
        smoother = np.linalg.solve(np.diag(weights) + pull, np.diag(weights))
        found = smoother @ wanted
        found += smoother @ (wanted - found)  # Tukey's twicing, without which an arc would shrink out of its cells
        misses = np.linalg.norm(found - wanted, axis=1)
        weights = firmness / (1 + np.square(misses / (3 * np.median(misses[known]) + 1e-30)))
        weights = np.maximum(weights, 0.05 * firmness)
    return np.where(passed[:, None], found, np.nan)


def edge_curves(positions: np.ndarray, edges: pd.DataFrame, *, level: bool) -> np.ndarray:
    """Return points along each edge, on cubic curves that join without kinks.

    With `level`, curves are horizontal at forks and ends, and never overshoot a row.
    """
    source, target = (edges[end].to_numpy(np.intp) for end in ("source", "target"))
    steps = positions[target] - positions[source]
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    incoming, outgoing = np.zeros((2, *positions.shape))
    if level:
        slopes = steps[:, 1] / np.maximum(steps[:, 0], 1e-12)
        incoming[target, 0], outgoing[source, 0] = slopes, slopes
        through = (np.bincount(source, minlength=len(positions)) == 1) & (incoming[:, 0] * outgoing[:, 0] > 0)
        harmonic = 2 * incoming[:, 0] * outgoing[:, 0] / np.where(through, incoming[:, 0] + outgoing[:, 0], np.inf)
        tangents, lengths = np.column_stack([np.ones(len(positions)), harmonic]), steps[:, :1]
    else:
        directions = np.nan_to_num(steps / np.maximum(lengths, 1e-30))
        incoming[target] = directions
        np.add.at(outgoing, source, directions / np.bincount(source)[source, None])
        tangents = (incoming + outgoing) / 2
    first, second = (
        positions[source] + lengths * tangents[source] / 3,
        positions[target] - lengths * tangents[target] / 3,
    )
    along = np.linspace(0, 1, POINTS_PER_CURVE)[:, None]
    bernstein = np.array([1, 3, 3, 1]) * along ** np.arange(4) * (1 - along) ** np.arange(3, -1, -1)
    return bernstein @ np.stack([positions[source], first, second, positions[target]], axis=1)


def bowed(positions: np.ndarray, loops: pd.DataFrame) -> np.ndarray:
    """Return points along each loop, bent to the right, where a layout's ends lie, and so away from the edges."""
    start, stop = (positions[loops[end].to_numpy(np.intp), None] for end in ("source", "target"))
    normal = (stop - start)[..., ::-1] * [1, -1]
    along = np.linspace(0, 1, 2 * POINTS_PER_CURVE - 1)[:, None]
    return start + along * (stop - start) + 0.6 * along * (1 - along) * np.where(normal[..., :1] < 0, -normal, normal)
