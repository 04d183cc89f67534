"""A tree of nodes that each stand for some cells, as all trajectory plots draw it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.values import cell_values
from scext_lineage.pl._drawing import Drawing
from scext_lineage.pl._labels import NodeLabels
from scext_lineage.pl._nodes import COLORBAR_WIDTH, Coloring, draw_nodes, legend_entries
from scext_lineage.pl._style import Palette, category_legend, legend_size, panels, plain
from scext_lineage.pl._tree_colors import column_colors
from scext_lineage.pl._tree_sizes import FRAME, limits, shown_labels

MOST_PANELS = 60
MOST_BACKGROUND_CELLS = 20_000
LARGEST_BRANCH_LEGEND = 2.0
"""In inches."""
MOST_AVOIDED_CELLS = 500
THINNEST_EDGE, THICKEST_EDGE = 0.5, 3.0
LINE_STYLES: dict[str, dict[str, Any]] = {
    "edge": {"color": "#404040", "linestyle": "-"},
    "bridge": {"color": "#909090", "linestyle": (0, (1, 1.2))},
    "closes a ring": {"color": "#c0392b", "linestyle": (0, (3, 1.5))},
}


def draw_tree(
    adata: AnnData,
    tree: Drawing,
    color: str | Sequence[str],
    *,
    source: dict[str, Any],
    palette: Palette,
    scale: dict[str, Any],
    size: tuple[float, float],
    ncols: int,
    ax: Axes | None,
) -> list[Axes]:
    """Draw a panel for each key. `source` holds the options that pick genes, `scale` those of the colour bar."""
    keys = [color] if isinstance(color, str) else list(color)
    if not 1 <= len(keys) <= MOST_PANELS:
        raise ValueError(f"`color` must name from 1 to {MOST_PANELS} genes or columns, not {len(keys):,}.")
    values, ncols = cell_values(adata, keys, **source), whole_number("ncols", ncols, least=1)
    colorings = [
        Coloring.of_groups(values[key], column_colors(adata, key, palette))
        if isinstance(values[key], pd.Categorical)
        else Coloring.of_numbers(values[key], **scale)
        for key in keys
    ]
    legends = [legend_entries(coloring, tree.node_of_cell, tree.labels) for coloring in colorings]
    for number, key in enumerate(keys):  # the labels say all that a long list of branches would
        if key.endswith("_branch") and max(legend_size(legends[number])) > LARGEST_BRANCH_LEGEND:
            legends[number] = {}
    keyed = [
        legend_size(legend) if coloring.scale is None else (COLORBAR_WIDTH, 1.4)
        for coloring, legend in zip(colorings, legends, strict=True)
    ]
    beside = np.mean([max(width for width, _ in keyed[column::ncols]) for column in range(min(ncols, len(keys)))])
    height = max(size[1], max(height for _, height in keyed) + FRAME[1])
    axes = panels(len(keys), ax, size=(size[0] + beside, height), ncols=ncols)
    for panel, key, coloring, legend in zip(axes, keys, colorings, legends, strict=True):
        shown = tree.thinned(frame(panel, tree, None if ax is not None else (size[0], height)))
        _draw_line_key(panel, draw_lines(panel, shown))
        draw_nodes(panel, shown.positions, shown.diameters, shown.node_of_cell, coloring)
        if shown.cells is not None:
            rows, area = background_cells(len(shown.cells))
            pale = 1 - 0.4 * (1 - coloring.of_cells(rows))
            x, y = shown.cells[rows].T
            panel.scatter(x, y, area, c=pale, linewidths=0, zorder=1, rasterized=True, gid="cells")
        draw_root_and_labels(panel, shown)
        if legend:
            category_legend(panel, legend)
        panel.set_title(plain(key))
    return axes


def frame(panel: Axes, tree: Drawing, size: tuple[float, float] | None) -> np.ndarray:
    """Fit the panel to the tree, and return the points in a unit of x and of y. `size` is as planned, in inches."""
    points = 72 * (np.divide(panel.bbox.size, panel.figure.dpi) if size is None else np.subtract(size, FRAME))
    shown = limits(tree, points)
    panel.set_axis_off()
    panel.set(xlim=shown[0], ylim=shown[1])
    return points / np.ptp(shown, axis=1)


def background_cells(n_cells: int) -> tuple[np.ndarray, float]:
    """Return which cells to draw, in a shuffled order, and the area of each."""
    rows = np.random.default_rng(0).choice(n_cells, min(n_cells, MOST_BACKGROUND_CELLS), replace=False)
    return rows, float(np.clip(20_000 / len(rows), 1.5, 20))


def draw_lines(panel: Axes, tree: Drawing, thickness: float = 1.0) -> list[str]:
    """Draw the edges and loops, as wide as their support, and return the kinds of line that there are."""
    bridge, kinds = tree.edges["bridge"].to_numpy(bool), []
    links = (tree.edges[~bridge], tree.edges[bridge], tree.loops)
    lines = (tree.edge_lines[~bridge], tree.edge_lines[bridge], tree.loop_lines)
    for (kind, style), table, points in zip(LINE_STYLES.items(), links, lines, strict=True):
        if len(table):
            widths = thickness * (THINNEST_EDGE + (THICKEST_EDGE - THINNEST_EDGE) * table["support"].to_numpy(float))
            caps: dict[str, Any] = {"capstyle": "round" if kind == "edge" else "butt", "joinstyle": "round"}
            panel.add_collection(LineCollection(list(points), linewidths=widths, zorder=2, gid=kind, **style, **caps))
            kinds.append(kind)
    return kinds


def draw_root_and_labels(panel: Axes, tree: Drawing) -> None:
    """Put a ring around the root, and the labels beside their nodes."""
    diameters = tree.diameters.copy()
    diameters[0] += 6
    ring: dict[str, Any] = {
        "facecolors": "none",
        "edgecolors": "black",
        "linestyles": ":" if tree.root_guessed else "-",
    }
    x, y = tree.positions[0]
    panel.scatter(x, y, diameters[0] ** 2, lw=1.2, zorder=4, gid="root", **ring)
    on_lines = np.vstack([_points_along(lines) for lines in (tree.edge_lines, tree.loop_lines)])
    if tree.cells is not None and tree.embedded:
        on_lines = np.vstack([on_lines, tree.cells[background_cells(len(tree.cells))[0][:MOST_AVOIDED_CELLS]]])
    outwards = (tree.n_children == 0) & (not tree.embedded)
    panel.add_artist(NodeLabels(panel, tree.positions, diameters, shown_labels(tree), on_lines, outwards))


def _points_along(lines: np.ndarray) -> np.ndarray:
    """Fill in the curves, or a label would fit between two points of a long one."""
    return np.linspace(lines[:, :-1], lines[:, 1:], 3, endpoint=False, axis=2).reshape(-1, 2)


def _draw_line_key(panel: Axes, kinds: list[str]) -> None:
    widths = {"support 1": THICKEST_EDGE, "0.5": (THINNEST_EDGE + THICKEST_EDGE) / 2} if "edge" in kinds else {}
    key = {text: Line2D([], [], linewidth=width, **LINE_STYLES["edge"]) for text, width in widths.items()}
    key |= {kind: Line2D([], [], linewidth=2, **LINE_STYLES[kind]) for kind in kinds if kind != "edge"}
    if key:
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
        spacing: dict[str, Any] = {"ncols": len(key), "columnspacing": 1, "handlelength": 1.6, "handletextpad": 0.5}
        legend = Legend(panel, list(key.values()), list(key), frameon=False, fontsize=7, **place, **spacing)
        panel.add_artist(legend).set_clip_on(False)
