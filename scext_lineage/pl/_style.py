"""What all plots share: panels, colours, plain text and the return value."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.lines import Line2D

from scext_lineage._anndata.cells import groups
from scext_lineage._text.messages import listed

Palette = str | Sequence[Any] | Mapping[Any, Any] | None

MISSING_COLOR = "#d3d3d3"
LEGEND_ROWS = 18


def plain(text: object) -> str:
    """Return a user's text so that matplotlib draws it as it is, never as mathematics."""
    return str(text).replace("$", r"\$")


def panels(count: int, ax: Axes | None, *, size: tuple[float, float] = (5.0, 4.2), ncols: int = 3) -> list[Axes]:
    """Return the user's axes, or a new figure's; `size` is one panel's, in inches. Check all input before this."""
    if ax is not None:
        if count > 1:
            raise ValueError(f"`ax` holds one panel, but {count} are asked for. Leave `ax` out, or plot one at a time.")
        return [ax]
    columns = min(count, ncols)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def finish(axes: Sequence[Axes], show: bool | None, *, ax: Axes | None = None) -> Axes | list[Axes] | None:
    """Show the figure and return None, or return its axes. A figure that the user is composing (`ax`) stays open."""
    if show or (show is None and ax is None and sc.settings.autoshow):
        plt.show()
        return None
    return axes[0] if len(axes) == 1 else list(axes)


def category_colors(adata: AnnData, key: str, palette: Palette = None) -> dict[str, str]:
    """Return each group's colour, shared with scanpy's plots through `uns[f"{key}_colors"]`."""
    values = adata.obs[key]
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    names = [str(name) for name in (values.cat.categories if categorical else groups(adata, key).categories)]
    colors = adata.uns.get(f"{key}_colors", ())
    if palette is not None or len(colors) < len(names):
        colors = palette_colors(names, palette)
        if categorical and not adata.is_view:
            adata.uns[f"{key}_colors"] = colors
    return {name: to_hex(color, keep_alpha=False) for name, color in zip(names, colors, strict=False)}


def palette_colors(names: Sequence[str], palette: Palette = None) -> list[str]:
    """Return a colour for each name, from a colour map's name, a list, a mapping, or by default."""
    count = len(names)
    if isinstance(palette, Mapping):
        by_name = {str(name): color for name, color in palette.items()}
        if missing := [name for name in names if name not in by_name]:
            raise KeyError(f"`palette` has no colour for {listed(missing)}. Add them.")
        colors = [by_name[name] for name in names]
    elif isinstance(palette, str):
        colors = list(mpl.colormaps[palette](np.linspace(0, 1, count)))
    elif palette is not None:
        colors = [palette[number % len(palette)] for number in range(count)]
    else:
        colors = list(mpl.rcParams["axes.prop_cycle"].by_key()["color"])
        if count > len(colors):
            paired = mpl.colormaps["tab20"](np.r_[0:20:2, 1:20:2])
            extra = np.arange(max(count - len(paired), 0))
            hues = np.column_stack([extra * 0.618 % 1, 0.9 - 0.25 * (extra % 3), 0.55 + 0.3 * (extra % 2)])
            colors = [*paired, *hsv_to_rgb(hues)]
    return [to_hex(color) for color in colors[:count]]


def category_legend(ax: Axes, colors: Mapping[str, str], *, title: str | None = None) -> None:
    """Put a legend of groups to the right of a panel."""
    handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors.values()]
    legend = ax.legend(
        handles,
        [" "] * len(handles),
        title=None if title is None else plain(title),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
        handletextpad=0.1,
        ncols=max(1, -(-len(handles) // LEGEND_ROWS)),
    )
    for text, name in zip(legend.get_texts(), colors, strict=True):  # `legend` drops names that start with "_"
        text.set_text(plain(name))
