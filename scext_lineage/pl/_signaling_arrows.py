"""Arrows between the nodes of a drawn tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D, ScaledTranslation

from scext_lineage.pl._drawing import Drawing

BENDS = np.array([0.35, 0.55, 0.8, 1.2, -0.35, -0.55, -0.8, -1.2])
CROSSING_COST = 0.2
"""Of meeting an arrow, relative to a node."""
CLEARANCE = 7.0
"""In points."""


def draw_arrows(
    ax: Axes, tree: Drawing, source: np.ndarray, target: np.ndarray, styles: Sequence[dict[str, Any]]
) -> None:
    """Bend each arrow in turn around the nodes and the arrows before it."""
    ax.apply_aspect()
    to_points = 72 / ax.figure.dpi
    centres, frame = ax.transData.transform(tree.positions) * to_points, ax.bbox.get_points() * to_points
    taken = np.column_stack([centres, tree.diameters / 2 + CLEARANCE, np.ones(len(centres))])
    for start, stop, own in zip(source, target, styles, strict=True):
        if not np.isfinite(centres[[start, stop]]).all():
            continue
        style: dict[str, Any] = own | {
            "arrowstyle": "-|>",
            "mutation_scale": 7 + 3 * own["linewidth"],
            "joinstyle": "miter",
        }
        style |= {"zorder": 4, "clip_on": False, "in_layout": False}
        style["path_effects"] = [withStroke(linewidth=own["linewidth"] + 1.2, foreground="white")]
        leave, arrive = tree.diameters[[start, stop]] / 2 + 2
        if start == stop:
            ax.add_artist(_loop(ax, tree.positions[start], leave, style))
            continue
        bend, course = _freest(centres[start], centres[stop], taken, frame)
        taken = np.vstack([taken, np.column_stack([course, np.full((len(course), 2), (CLEARANCE, CROSSING_COST))])])
        ends = tuple(tree.positions[start]), tuple(tree.positions[stop])
        ax.add_artist(
            FancyArrowPatch(*ends, connectionstyle=f"arc3,rad={-bend}", shrinkA=leave, shrinkB=arrive, **style)
        )


def _freest(start: np.ndarray, stop: np.ndarray, taken: np.ndarray, frame: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the bend that meets the fewest discs (x, y, radius, cost) and stays in the frame, and points along it."""
    step, along = stop - start, np.linspace(0.2, 0.8, 13)[:, None]
    courses = start + along * step + 2 * along * (1 - along) * BENDS[:, None, None] * (-step[1], step[0])
    meets = ((np.linalg.norm(courses[:, :, None] - taken[:, :2], axis=3) < taken[:, 2]) * taken[:, 3]).max(axis=2)
    outside = ((courses < frame[0] + CLEARANCE) | (courses > frame[1] - CLEARANCE)).any(axis=2)
    best = np.argmin((meets + 3 * outside).sum(axis=1) + 6 * np.abs(BENDS) + 3 * (BENDS < 0))
    return float(BENDS[best]), courses[best]


def _loop(ax: Axes, centre: np.ndarray, radius: float, style: dict[str, Any]) -> FancyArrowPatch:
    left = np.array([(-0.6 * radius, 0.8 * radius), (-radius - 14, radius + 24)])
    path = Path(np.vstack([left, left[::-1] * (-1, 1)]), [Path.MOVETO, *[Path.CURVE4] * 3])
    at_node = ScaledTranslation(centre[0], centre[1], ax.transData)  # type: ignore[arg-type]
    return FancyArrowPatch(path=path, transform=Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + at_node, **style)
