"""Names beside nodes, placed where they cover no other name and least else."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from scext_lineage.pl._style import plain

FONT_SIZE = 8
SIDES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (1, 1), (-1, -1), (-1, 1)])
GAPS = np.array([2, 9, 17, 27, 40, 56])
"""In points. A label at any but the first is tied to its node by a line."""
GRID_STEP = 7
"""In points, between the places that are tried when none near the node is free."""
MOST_LINE_POINTS = 3000
FORBIDDEN = 1e6


class NodeLabels(Artist):
    """Adds the labels to a panel as ordinary annotations, and moves them just before they are drawn.

    Only then is it known how large the panel is, and so what would overlap. `outwards` marks the nodes whose label
    belongs at their right.
    """

    zorder = 0

    def __init__(
        self,
        panel: Axes,
        positions: np.ndarray,
        diameters: np.ndarray,
        labels: dict[int, str],
        on_lines: np.ndarray,
        outwards: np.ndarray,
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.panel, self.positions, self.radii, self.outwards = panel, positions, diameters / 2, outwards
        self.on_lines = on_lines[:: 1 + len(on_lines) // MOST_LINE_POINTS]
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": FONT_SIZE, "zorder": 5, "in_layout": False}
        style["path_effects"] = [withStroke(linewidth=2.5, foreground="white", alpha=0.9)]
        self.texts = {
            node: panel.annotate(plain(labels[node]), positions[node], (0, 0), textcoords="offset points", **style)
            for node in sorted(labels, key=lambda node: not outwards[node])
            if np.isfinite(positions[node]).all()
        }
        self.ties = LineCollection([], colors="#606060", linewidths=0.5, zorder=2.5, in_layout=False, gid="ties")
        panel.add_collection(self.ties, autolim=False)

    def draw(self, renderer: RendererBase) -> None:
        """Give each label in turn the freest place near its node."""
        point, to_pixels = np.asarray(renderer.points_to_pixels(1.0)), self.panel.transData
        centres, on_lines = (to_pixels.transform(xy) / point for xy in (self.positions, self.on_lines))
        frame = self.panel.bbox.get_points() / point
        nodes, dots = _boxes(centres, 0.9 * self.radii[:, None]), _boxes(on_lines, 1.5)
        placed, ties = np.empty((0, 2, 2)), []
        for node, text in self.texts.items():
            half = np.array(text.get_window_extent(renderer).size) / point / 2 + 0.5
            clear = (self.radii[node] + GAPS[:, None, None]) / np.linalg.norm(SIDES, axis=1, keepdims=True)
            spots = centres[node] + (SIDES * (half + clear)).reshape(-1, 2)
            habit = np.tile(2.0 * np.arange(len(SIDES)), len(GAPS))
            habit[2] -= 60 * self.outwards[node]
            for retry in (False, True):
                boxes = _boxes(spots, half)
                nearest = np.clip(centres[node], boxes[:, 0], boxes[:, 1])
                gaps = np.linalg.norm(nearest - centres[node], axis=1) - self.radii[node]
                cost = FORBIDDEN * (_overlap(boxes, placed) + 4 * half.prod() - _overlap(boxes, frame[None]))
                cost += 3 * _overlap(boxes, nodes) + _overlap(boxes, dots) + 6 * np.abs(gaps) + habit
                if retry or cost.min() < FORBIDDEN / 100:
                    break
                grid = (np.arange(low, high, GRID_STEP) for low, high in zip(frame[0], frame[1], strict=True))
                spots = np.vstack([spots, np.stack(np.meshgrid(*grid), axis=-1).reshape(-1, 2)])
                habit = np.zeros(len(spots))
            best = cost.argmin()
            text.xyann = tuple(spots[best] - centres[node])
            text.set_multialignment(("right", "center", "left")[int(np.sign(round(text.xyann[0]))) + 1])
            placed = np.concatenate([placed, boxes[best, None]])
            if gaps[best] > GAPS[:2].mean():
                ties.append(to_pixels.inverted().transform(np.array([centres[node], nearest[best]]) * point))
        self.ties.set_segments(ties)


def _boxes(centres: np.ndarray, half: np.ndarray | float) -> np.ndarray:
    return np.stack([centres - half, centres + half], axis=1)


def _overlap(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the area that each box, a pair of corners, shares with all the others."""
    others = others[((others[:, 1] > boxes.min(axis=(0, 1))) & (others[:, 0] < boxes.max(axis=(0, 1)))).all(axis=1)]
    width, height = (
        np.minimum(boxes[:, 1, axis, None], others[:, 1, axis])
        - np.maximum(boxes[:, 0, axis, None], others[:, 0, axis])
        for axis in (0, 1)
    )
    return (width.clip(0) * height.clip(0)).sum(axis=1)
