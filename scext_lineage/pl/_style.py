"""What all plots share: panels, colours, plain text and the return value."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import matplotlib as mpl
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from scext_lineage._anndata.cells import groups
from scext_lineage._text.messages import listed

Palette = str | Sequence[Any] | Mapping[Any, Any] | None

MISSING_COLOR = "#d3d3d3"
LEGEND_ROWS = 18
OPPONENTS = np.array([(0.3, 0.59, 0.11), (0.6, -0.6, 0), (0.2, 0.2, -0.4)])
"""From RGB to lightness, red against green and yellow against blue, in which distances are roughly as seen."""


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
            colors = _extended(mpl.colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3], count)
    return [to_hex(color) for color in colors[:count]]


def _extended(first: np.ndarray, count: int) -> list[np.ndarray]:
    """Add, one by one, the colour that is least like all before it, of those that are neither pale nor nearly black."""
    grid = np.indices((16, 16, 16)).reshape(3, -1).T / 17.5  # short of full brightness, which does not print
    pool = np.vstack([first, grid[np.abs(grid @ OPPONENTS[0] - 0.5) < 0.3]])
    places, chosen, remoteness = pool @ OPPONENTS.T, [0], np.full(len(pool), np.inf)
    while len(chosen) < min(count, len(pool)):
        remoteness = np.minimum(remoteness, np.square(places - places[chosen[-1]]).sum(axis=1))
        chosen.append(len(chosen) if len(chosen) < len(first) else int(remoteness.argmax()))
    return list(pool[np.resize(chosen, count)])


@lru_cache(1000)
def text_width(text: str, size: float) -> float:
    """Return the width in points of one line of text at this font size."""
    with warnings.catch_warnings(action="ignore"):  # a missing glyph is reported when the text is drawn
        return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0]


def label_inches(names: Iterable[str], size: float = 9) -> float:
    """Return the room that the widest line of some labels needs."""
    return max((text_width(line, size) for name in names for line in name.split("\n") if line), default=0) / 72


def open_frame(ax: Axes) -> None:
    """Leave a panel its two axes, without a box or a grid."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)


def legend_size(names: Collection[str]) -> tuple[float, float]:
    """Return the width and height in inches that a legend of these groups needs."""
    if not names:
        return 0.0, 0.0
    size = FontProperties(size="small").get_size_in_points()
    columns = np.array_split([text_width(name, size) for name in names], _legend_columns(len(names)))
    return sum(column.max() + 3 * size for column in columns) / 72 + 0.1, len(columns[0]) * 1.4 * size / 72


def category_legend(ax: Axes, colors: Mapping[str, str], *, title: str | None = None) -> None:
    """Put a legend of groups to the right of a panel."""
    _legend(ax, colors, title, loc="center left", bbox_to_anchor=(1, 0.5))


def figure_legend(
    axes: Sequence[Axes], colors: Mapping[str, str], *, title: str | None = None, ax: Axes | None = None
) -> None:
    """Put one legend beside all `panels`, and enlarge the figure to hold it. The user's `ax` gets it at its side."""
    if ax is not None:
        category_legend(ax, colors, title=title)
        return
    figure = cast("Figure", axes[0].figure)
    width, height = legend_size(colors)
    figure.set_size_inches(figure.get_figwidth() + width, max(figure.get_figheight(), height + 0.6))
    _legend(figure, colors, title, loc="outside right center")


def _legend_columns(count: int) -> int:
    """Let a long legend grow in both directions."""
    return int(np.ceil(np.sqrt(count / LEGEND_ROWS) - 0.25)) if count > LEGEND_ROWS else 1


def _legend(holder: Axes | Figure, colors: Mapping[str, str], title: str | None, **place: Any) -> None:
    handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors.values()]
    spacing = {"handletextpad": 0.3, "handlelength": 1, "labelspacing": 0.3, "columnspacing": 1}
    place |= spacing | {"frameon": False, "fontsize": "small", "ncols": _legend_columns(len(handles))}
    legend = holder.legend(handles, [" "] * len(handles), title=None if title is None else plain(title), **place)
    for text, name in zip(legend.get_texts(), colors, strict=True):  # `legend` drops names that start with "_"
        text.set_text(plain(name))
