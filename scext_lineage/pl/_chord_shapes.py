"""The parts of a chord diagram, around a ring of radius 1. Angles run clockwise from the top."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Wedge

from scext_lineage.pl._signaling_style import LINE_LETTERS, wrapped
from scext_lineage.pl._style import label_inches, plain

INNER, OUTER, LABELS = 1.0, 1.06, 1.1
HEAD, LEAST_HEAD = 0.07, 0.016
LEAST_RING_SHARE = 0.45
MOST_LEVEL_LABELS = 8
MOST_WRAPPED_LABELS = 20


def arcs(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each arc starts, and its angle, in proportion to its size. Small ones get room for a label."""
    slot = min(np.pi / len(sizes) * 1.3, 0.35 if len(sizes) <= MOST_LEVEL_LABELS else 0.2)
    gap = min(0.05, slot / 4)
    scales = np.linspace(0, 2 * np.pi, 1000) / sizes.sum()
    rooms = np.maximum(scales[:, None] * sizes + gap, slot)
    best = np.flatnonzero(rooms.sum(axis=1) <= 2 * np.pi)[-1]
    spans = scales[best] * sizes
    return np.cumsum(rooms[best]) - (rooms[best] + spans) / 2, spans


def point(angle: np.ndarray | float, radius: float = INNER) -> np.ndarray:
    """Return positions on a circle."""
    return radius * np.stack([np.sin(angle), np.cos(angle)], axis=-1)


def curve(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Return a curve between two points that bends to the centre, the deeper the further they are apart."""
    pull = 0.72 * (1 - np.linalg.norm(start - stop) / 2) ** 1.5 + 0.05
    t = np.linspace(0, 1, 40)[:, None]
    return (1 - t) ** 2 * (1 - t + 3 * t * pull) * start + t**2 * (t + 3 * (1 - t) * pull) * stop


def ribbon(source: float, target: float, width: float) -> np.ndarray:
    """Return the outline of an arrow from the arc that starts at `source` to the one that starts at `target`."""
    foot = point(np.linspace(source, source + width, 20), INNER - 0.01)
    neck = INNER - 0.01 - HEAD - 0.2 * width
    barb = max(LEAST_HEAD - width / 2, 0.12 * width)
    shoulders = point(target + np.array([0, -barb, width + barb, width]), neck)
    head = [*shoulders[:2], point(target + width / 2, INNER - 0.01), *shoulders[2:]]
    return np.vstack([foot, curve(foot[-1], head[0]), head, curve(head[-1], foot[0])])


def arrowhead(angle: float) -> np.ndarray:
    """Return a triangle that points at the ring."""
    return np.array([point(angle, 0.995), point(angle - LEAST_HEAD, 0.94), point(angle + LEAST_HEAD, 0.94)])


def draw_ring(ax: Axes, starts: np.ndarray, spans: np.ndarray, names: Sequence[str], colors: Sequence[str]) -> None:
    """Draw the arcs and their names, and set limits that hold both."""
    labels = [wrapped(name) if len(names) <= MOST_WRAPPED_LABELS else plain(name) for name in names]
    level = len(names) <= MOST_LEVEL_LABELS
    size = _fit(ax, labels, np.diff(starts + spans / 2).min(initial=1))
    for start, span, label, color in zip(starts, spans, labels, colors, strict=True):
        middle, half = np.degrees(start + span / 2), max(np.degrees(span) / 2, 0.3)
        ax.add_patch(
            Wedge((0, 0), OUTER, 90 - middle - half, 90 - middle + half, width=OUTER - INNER, color=color, lw=0)
        )
        x, y = point(np.radians(middle), LABELS)
        side = "left" if x >= 0 else "right"
        if level:
            height = "bottom" if y > 0.6 else "top" if y < -0.6 else "center"
            ax.text(x, y, label, ha="center" if abs(x) < 0.15 else side, va=height, fontsize=size)
        else:
            turn = 90 - middle if x >= 0 else 270 - middle
            ax.text(x, y, label, ha=side, va="center", rotation=turn, rotation_mode="anchor", fontsize=size)
    if level:
        lines = max(label.count("\n") for label in labels) + 1
        reach = LABELS + lines * size * 1.3 * ax.get_xlim()[1] / _half_side(ax)
        ax.set_ylim(-reach, reach)
    ax.set_aspect("equal")
    ax.set_axis_off()


def figure_size(names: Sequence[str]) -> tuple[float, float]:
    """Return inches that leave these groups' labels legible."""
    letters = max(map(len, names))
    letters = min(letters, LINE_LETTERS if len(names) <= MOST_WRAPPED_LABELS else 2 * LINE_LETTERS)
    ring = min(max(3.6, 0.07 * len(names)), 14)
    width = ring + 0.2 + 0.15 * letters
    return width, (ring + 0.6 if len(names) <= MOST_LEVEL_LABELS else width) + 0.6


def _half_side(ax: Axes, *, level: bool = True) -> float:
    box = ax.get_window_extent()
    return (box.width if level else min(box.size)) / 2 * 72 / ax.figure.dpi


def _fit(ax: Axes, labels: Sequence[str], least_angle: float) -> float:
    """Set the limits, and return the largest font, up to the usual one, at which labels neither touch nor stick out."""
    font = FontProperties(size="medium" if len(labels) <= MOST_LEVEL_LABELS else "small")
    longest = 72 * label_inches(labels, font.get_size_in_points()) + 1
    half = _half_side(ax, level=len(labels) <= MOST_LEVEL_LABELS)
    shrink = min(1, (1 - LEAST_RING_SHARE) * half / longest)
    radius = half - shrink * longest
    ax.set(
        xlim=(-LABELS * half / radius, LABELS * half / radius), ylim=(-LABELS * half / radius, LABELS * half / radius)
    )
    n_lines = max(label.count("\n") for label in labels) + 1
    return min(shrink * font.get_size_in_points(), radius * least_angle / n_lines / 1.1)
