"""How large a tree's panel and its nodes are."""

import numpy as np

from scext_lineage.pl._tree import Drawing

PANEL_SIZE = (5.0, 4.2)
TREE_POINTS = 250
"""The side of a square with the area that a tree gets, in a panel of the usual size."""
FRAME = (1.3, 0.8)
"""Inches that go to margins, the title and the keys."""


def panel_size(tree: Drawing) -> tuple[float, float]:
    """Return a panel's size in inches: one shaped like the tree, or with room for a label in each column and row."""
    if tree.cells is not None:
        return PANEL_SIZE
    if tree.to_scale:
        width, height = _extent(tree) * _points_per_unit(tree) / 72 + FRAME
        return max(width, 4.2), max(height, 2.4)
    columns, rows = _extent(tree) + 1
    column_width = np.clip(0.06 * np.mean([len(name) for name in tree.labels.values()]) + 0.2, 0.45, 1.2)
    return float(np.clip(1.6 + column_width * columns, 4.2, 16)), float(np.clip(1.2 + 0.5 * rows, 2.4, 16))


def typical_edge_points(tree: Drawing) -> float:
    """Return about how long the median edge is on the page, for a tree that is drawn to scale."""
    lengths = np.linalg.norm(np.diff(tree.segments(tree.edges), axis=1), axis=2)
    lengths = lengths[lengths > 0]
    return float(np.median(lengths)) * _points_per_unit(tree) if len(lengths) else np.inf


def node_diameters(amounts: np.ndarray, largest: float, smallest: float, node_size: float) -> np.ndarray:
    """Return diameters in points, with areas in proportion to `amounts` down to the smallest that can be read."""
    if not 0 < node_size < np.inf:
        raise ValueError(f"`node_size` must be a positive factor, not {node_size!r}.")
    return node_size * np.maximum(largest * np.sqrt(amounts / (amounts.max() or 1)), smallest)


def _extent(tree: Drawing) -> np.ndarray:
    return np.nanmax(tree.positions, axis=0) - np.nanmin(tree.positions, axis=0)


def _points_per_unit(tree: Drawing) -> float:
    width, height = _extent(tree)
    if tree.cells is not None:
        return 0.85 * TREE_POINTS / (max(width, height) or 1.0)
    return TREE_POINTS / (max(np.sqrt(width * height), width / 1.7, height / 1.3) or 1.0)
