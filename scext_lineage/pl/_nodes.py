"""Nodes coloured by their cells: by the mean of a number, or as pies of groups."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Colormap, Normalize, to_rgba_array
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform, ScaledTranslation

from scext_lineage.pl._style import MISSING_COLOR

MOST_LEGEND_ENTRIES = 120
COLORBAR_WIDTH = 0.7
"""In inches, with its numbers."""


class Coloring(NamedTuple):
    """One value a cell, with a colour scale for numbers or a colour for each group."""

    values: np.ndarray
    scale: ScalarMappable | None = None
    colors: dict[str, str] = {}  # noqa: RUF012

    @classmethod
    def of_numbers(
        cls, values: np.ndarray, *, cmap: str | Colormap | None, vmin: float | None, vmax: float | None
    ) -> "Coloring":
        """Limits that are not given will follow the nodes' means."""
        if vmin is not None and vmax is not None and vmin >= vmax:
            raise ValueError(f"`vmin` must be below `vmax`, but they are {vmin} and {vmax}.")
        colormap = plt.get_cmap(cmap).with_extremes(bad=MISSING_COLOR)
        return cls(values, ScalarMappable(Normalize(vmin, vmax), colormap))

    @classmethod
    def of_groups(cls, labels: Any, colors: dict[str, str]) -> "Coloring":
        """Give each group a number, and cells without a group the last."""
        codes = np.where(labels.codes < 0, len(labels.categories), labels.codes.astype(np.intp))
        return cls(codes, colors={name: colors[name] for name in labels.categories})

    def of_cells(self, cells: np.ndarray) -> np.ndarray:
        """Return these cells' RGBA colours."""
        if self.scale is not None:
            return self.scale.to_rgba(self.values[cells])
        return to_rgba_array([*self.colors.values(), MISSING_COLOR])[self.values[cells]]


def draw_nodes(
    panel: Axes,
    positions: np.ndarray,
    diameters: np.ndarray,
    node_of_cell: np.ndarray,
    coloring: Coloring,
) -> None:
    """Draw the nodes with their colour bar, if any. A node that has no cells, as after subsetting, stays white."""
    cells = np.flatnonzero((node_of_cell >= 0) & np.isfinite(coloring.values))
    node = node_of_cell[cells].astype(np.intp)
    counts = np.bincount(node, minlength=len(positions))
    x, y = positions.T
    shown = diameters > 0
    panel.scatter(
        x[shown], y[shown], diameters[shown] ** 2, c="white", edgecolors="#404040", zorder=3, gid="outlines", lw=1
    )
    if coloring.scale is not None:
        filled = np.flatnonzero(counts)
        means = np.bincount(node, coloring.values[cells])[filled] / counts[filled]
        _set_limits(coloring.scale.norm, means)
        scale: dict[str, Any] = {"cmap": coloring.scale.cmap, "norm": coloring.scale.norm}
        dots = panel.scatter(x[filled], y[filled], diameters[filled] ** 2, c=means, lw=0, zorder=3, **scale)
        dots.set_gid("nodes")
        draw_colorbar(panel, dots)
        return
    n_colors = len(coloring.colors) + 1
    slices, first, sizes = np.unique(node * n_colors + coloring.values[cells], return_index=True, return_counts=True)
    owner = slices // n_colors
    stop = (np.cumsum(sizes) - (np.cumsum(counts) - counts)[owner]) / counts[owner]
    start = stop - sizes / counts[owner]
    colors = coloring.of_cells(cells[first])
    pies = PathCollection(
        [_slice(begin, end) for begin, end in zip(start, stop, strict=True)],
        diameters[owner] ** 2 / 4,
        offsets=positions[owner],
        offset_transform=panel.transData,
        transform=IdentityTransform(),
        facecolors=colors,
        linewidths=0,
        zorder=3,
        gid="nodes",
    )
    panel.add_collection(pies, autolim=False)


def legend_entries(coloring: Coloring, node_of_cell: np.ndarray, labels: dict[int, str]) -> dict[str, str]:
    """Return the groups' colours; none if they are too many, or if the nodes' `labels` already name them all."""
    if not 0 < len(coloring.colors) <= MOST_LEGEND_ENTRIES:
        return {}
    number = {name: number for number, name in enumerate(coloring.colors)}
    named = np.full(max(node_of_cell.max(), *labels, 0) + 2, -1)
    named[list(labels)] = [number.get(name, -1) for name in labels.values()]
    return {} if (named[node_of_cell] == coloring.values).all() else coloring.colors


def draw_colorbar(panel: Axes, scale: ScalarMappable) -> None:
    """Put a colour bar of the same size beside a panel of any size."""
    edge = ScaledTranslation(1, 0.5, panel.transAxes)  # type: ignore[arg-type]
    bar = panel.inset_axes((0.08, -0.6, 0.11, 1.2), transform=panel.figure.dpi_scale_trans + edge)
    panel.figure.colorbar(scale, cax=bar).outline.set_linewidth(0.5)
    bar.tick_params(labelsize=8)


def _set_limits(norm: Any, means: np.ndarray) -> None:
    low, high = (means.min(), means.max()) if len(means) else (0.0, 1.0)
    if norm.vmin is None:
        norm.vmin = low if norm.vmax is None or low < norm.vmax else norm.vmax - 1
    if norm.vmax is None:
        norm.vmax = high if high > norm.vmin else norm.vmin + 1


def _slice(start: float, stop: float) -> Path:
    """Return part of the unit disc, clockwise from the top."""
    return Path.unit_circle() if stop - start == 1 else Path.wedge(90 - 360 * stop, 90 - 360 * start)
