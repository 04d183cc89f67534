"""A tree of nodes that each stand for some cells, as both trajectory plots draw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from scext_lineage._anndata.representation import embedding
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.values import cell_values
from scext_lineage.pl._labels import NodeLabels
from scext_lineage.pl._nodes import Coloring, draw_nodes
from scext_lineage.pl._style import Palette, category_colors, panels, plain

MOST_PANELS = 60
MOST_BACKGROUND_CELLS = 20_000
THINNEST_EDGE, THICKEST_EDGE = 0.5, 3.0
LINE_STYLES: dict[str, dict[str, Any]] = {
    "edge": {"color": "#404040", "linestyle": "-"},
    "bridge": {"color": "#909090", "linestyle": (0, (1, 1.2))},
    "closes a ring": {"color": "#c0392b", "linestyle": (0, (3, 1.5))},
}


@dataclass(frozen=True)
class Drawing:
    """What is drawn. Nodes are numbered by row, and `source` and `target` in the two tables are such numbers."""

    positions: np.ndarray
    diameters: np.ndarray
    """In points."""
    labels: dict[int, str]
    root: int
    root_guessed: bool
    edges: pd.DataFrame
    loops: pd.DataFrame
    node_of_cell: np.ndarray
    """-1 for cells that were left out."""
    cells: np.ndarray | None = None
    """Where to draw the cells themselves, if at all."""
    to_scale: bool = True

    def segments(self, links: pd.DataFrame) -> np.ndarray:
        """Return the positions of both ends of each edge or loop."""
        return self.positions[links[["source", "target"]].to_numpy(np.intp)]

    def on_basis(self, adata: AnnData, basis: str | None) -> "Drawing":
        """Move each node to the median of its cells in an embedding; one without cells gets NaN and is not drawn."""
        if basis is None:
            return self
        cells = embedding(adata, basis)[:, :2]
        if cells.shape[1] < 2:
            raise ValueError(f"`basis={basis!r}` has only one dimension. Name an embedding with at least two.")
        cells = np.where(np.isfinite(cells), cells, np.nan)
        medians = pd.DataFrame(cells).groupby(self.node_of_cell).median().reindex(range(len(self.positions)))
        if medians.isna().any(axis=1).all():
            raise ValueError(f"No cell of the tree has a position in `basis={basis!r}`. Name another embedding.")
        return replace(self, positions=medians.to_numpy(float), cells=cells, to_scale=True)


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
    values = cell_values(adata, keys, **source)
    colorings = [
        Coloring.of_groups(values[key], category_colors(adata, key, palette))
        if isinstance(values[key], pd.Categorical)
        else Coloring.of_numbers(values[key], **scale)
        for key in keys
    ]
    axes = panels(len(keys), ax, size=size, ncols=whole_number("ncols", ncols, least=1))
    for panel, key, coloring in zip(axes, keys, colorings, strict=True):
        _draw_lines(panel, tree)
        draw_nodes(panel, tree.positions, tree.diameters, tree.node_of_cell, coloring, tree.labels)
        if tree.cells is not None:
            _draw_cells(panel, tree.cells, coloring)
        _draw_root_and_labels(panel, tree)
        _frame(panel, tree)
        panel.set_title(plain(key))
    return axes


def _draw_lines(panel: Axes, tree: Drawing) -> None:
    bridge = tree.edges["bridge"].to_numpy(bool)
    key = {}
    for (kind, style), links in zip(
        LINE_STYLES.items(), (tree.edges[~bridge], tree.edges[bridge], tree.loops), strict=True
    ):
        if links.empty:
            continue
        widths = THINNEST_EDGE + (THICKEST_EDGE - THINNEST_EDGE) * links["support"].to_numpy(float)
        lines = tree.segments(links)
        if links is tree.loops:
            lines = _bowed(lines)
        panel.add_collection(LineCollection(list(lines), linewidths=widths, zorder=2, gid=kind, **style))
        if kind == "edge":
            key["support 1"] = Line2D([], [], linewidth=THICKEST_EDGE, **style)
            key["0.5"] = Line2D([], [], linewidth=(THINNEST_EDGE + THICKEST_EDGE) / 2, **style)
        else:
            key[kind] = Line2D([], [], linewidth=2, **style)
    if key:
        legend = Legend(
            panel,
            list(key.values()),
            list(key),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=len(key),
            frameon=False,
            fontsize=7,
            borderaxespad=0,
            columnspacing=1.2,
        )
        panel.add_artist(legend).set_clip_on(False)


def _bowed(segments: np.ndarray) -> np.ndarray:
    """Bend lines to the right, where a layout's ends lie, so that they do not run along the tree's own edges."""
    start, step = segments[:, :1], segments[:, 1:] - segments[:, :1]
    normal = step[..., ::-1] * [1, -1]
    along = np.linspace(0, 1, 25)[:, None]
    return start + along * step + 0.8 * along * (1 - along) * np.where(normal[..., :1] < 0, -normal, normal)


def _draw_cells(panel: Axes, cells: np.ndarray, coloring: Coloring) -> None:
    shown = np.random.default_rng(0).choice(len(cells), min(len(cells), MOST_BACKGROUND_CELLS), replace=False)
    pale = 1 - 0.4 * (1 - coloring.of_cells(shown))
    area = float(np.clip(20_000 / len(shown), 1.5, 20))
    panel.scatter(cells[shown, 0], cells[shown, 1], area, c=pale, linewidths=0, zorder=1, rasterized=True, gid="cells")


def _draw_root_and_labels(panel: Axes, tree: Drawing) -> None:
    diameters = tree.diameters.copy()
    diameters[tree.root] += 6
    x, y = tree.positions[tree.root]
    ring: dict[str, Any] = {
        "facecolors": "none",
        "edgecolors": "black",
        "linestyles": ":" if tree.root_guessed else "-",
    }
    panel.scatter(x, y, diameters[tree.root] ** 2, lw=1.2, zorder=4, gid="root", **ring)
    mark = "root (guessed)" if tree.root_guessed else "root"
    labels = {tree.root: ""} | tree.labels
    labels[tree.root] = f"{labels[tree.root]}\n{mark}".lstrip("\n")
    bows = _bowed(tree.segments(tree.loops))
    lines = np.concatenate([tree.segments(tree.edges), np.stack([bows[:, :-1], bows[:, 1:]], axis=2).reshape(-1, 2, 2)])
    panel.add_artist(NodeLabels(panel, tree.positions, diameters, labels, lines))


def _frame(panel: Axes, tree: Drawing) -> None:
    panel.set_axis_off()
    if tree.to_scale:
        panel.margins(0.13 if tree.cells is None else 0.05)
        panel.set_aspect("equal", adjustable="datalim")
        panel.autoscale_view()
    else:
        low, high = tree.positions.min(axis=0), tree.positions.max(axis=0)
        margin = np.maximum(0.6, [0.1, 0.02] * (high - low))
        panel.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
