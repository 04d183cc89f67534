"""How large a tree's panel is, and what part of the plane it shows."""

from textwrap import fill

import numpy as np

from scext_lineage.pl._drawing import Drawing
from scext_lineage.pl._labels import FONT_SIZE
from scext_lineage.pl._style import text_width

PANEL_SIZE = (5.0, 4.2)
FRAME = np.array([0.15, 0.65])
"""Inches that go to margins, the title and the key."""
LARGEST_SIDE = 40
PAGE_HEIGHT = 800
"""In points: rows move together, as far as their nodes allow, to stay within this."""
LABEL_CHARACTERS = 16
"""Names of inner groups are wrapped at this."""


def shown_labels(tree: Drawing) -> dict[int, str]:
    """Return the labels with the root marked, and wrapped where they stand between other nodes."""
    labels = {
        node: text
        if tree.embedded or not tree.n_children[node]
        else fill(text, LABEL_CHARACTERS, break_long_words=False)
        for node, text in tree.labels.items()
    }
    mark = "root (guessed)" if tree.root_guessed else "root"
    return {0: f"{labels.pop(0, '')}\n{mark}".lstrip("\n")} | labels


def panel_size(tree: Drawing) -> tuple[float, float]:
    """Return a panel's size in inches, without a legend: one with room for every label."""
    if tree.embedded:
        side = max(
            4.2, np.sqrt(12 * _label_widths(tree).sum() * 1.5 * FONT_SIZE) / 72
        )  # labels may cover a twelfth of it
        return min(side, LARGEST_SIDE), min(side + 0.3, LARGEST_SIDE)
    width, height = _layout_size(tree)
    size = (np.array([width, height]) + _margins(tree, width).sum(axis=1)) / 72 + FRAME
    return float(np.clip(size[0], 3.2, LARGEST_SIDE)), float(min(size[1], LARGEST_SIDE))


def limits(tree: Drawing, size: np.ndarray) -> np.ndarray:
    """Return the lower and upper limit of x and of y, for axes of this size in points."""
    points = tree.positions if tree.cells is None else np.vstack([tree.positions, tree.cells])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    extent = np.where(high > low, high - low, 1.0)
    margins = (
        np.full((2, 2), 0.06 * size.min())
        if tree.embedded
        else _margins(tree, min(_layout_size(tree)[0], 0.6 * size[0]))
    )
    margins *= np.minimum(0.6 * size / margins.sum(axis=1), 1)[:, None]
    unit = extent / (size - margins.sum(axis=1))
    middle = (low + high) / 2
    return np.column_stack([middle - extent / 2 - margins[:, 0] * unit, middle + extent / 2 + margins[:, 1] * unit])


def _layout_size(tree: Drawing) -> tuple[float, float]:
    """Return the points between the outermost nodes of a layout. Few rows get more room each."""
    columns, rows, largest = np.ptp(tree.positions[:, 0]), np.sum(tree.n_children == 0) - 1, tree.diameters.max()
    if not tree.of_groups:
        return float(np.clip(220 + 12 * rows, 240, 520)), rows * max(largest + 3, 13 + 120 / (rows + 1))
    inner = np.flatnonzero(tree.n_children)
    lines = max((text.count("\n") + 1 for node, text in shown_labels(tree).items() if node in inner[1:]), default=0)
    column = max(np.quantile(_label_widths(tree)[inner], 0.9) + 8 if len(inner) else 0, 1.6 * largest, 44)
    row = max(largest + 8 + 1.2 * FONT_SIZE * lines, 20 + 100 / (rows + 1))
    return columns * max(column, 1.5 * rows), rows * min(row, max(PAGE_HEIGHT / (rows + 1), largest + 4))


def _margins(tree: Drawing, width: float) -> np.ndarray:
    """Return the points that nodes and labels need left and right of a layout this wide, and below and above."""
    widths, radius = _label_widths(tree), tree.diameters.max() / 2 + 4
    beside = radius + (2.6 if tree.of_groups or len(tree.loops) else 1.4) * FONT_SIZE
    x = tree.positions[:, 0]
    right = (widths - width * (x.max() - x) / (np.ptp(x) or 1))[tree.n_children == 0].max() + radius + 4
    left = widths[0] + radius + 6 if tree.n_children[0] > 2 else widths[0] / 2 + 3  # a fan leaves no room below
    return np.array([[max(left, radius), max(right, 30 * bool(len(tree.loops)))], [beside, beside]])


def _label_widths(tree: Drawing) -> np.ndarray:
    widths = np.zeros(len(tree.positions))
    for node, text in shown_labels(tree).items():
        widths[node] = max(text_width(line, FONT_SIZE) for line in text.split("\n"))
    return widths
