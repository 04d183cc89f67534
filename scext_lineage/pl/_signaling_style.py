"""What the signaling plots share: the groups' colours and labels, and the notice that nothing passes."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import FormatStrFormatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from scext_lineage._anndata.signaling import Signaling
from scext_lineage.pl._style import Palette, category_colors, label_inches, palette_colors, panels, plain

MUTED = "#555555"
LINE_LETTERS = 30
MOST_ROWS = 200
MOST_INCHES = 24


def group_colors(result: Signaling, palette: Palette) -> dict[str, str]:
    """Return the colours that `groupby` has in scanpy's plots, as long as it still has the scored groups."""
    adata, groupby = result.adata, result.entry["params"]["groupby"]
    colors = category_colors(adata, groupby, palette) if groupby in adata.obs else {}
    if set(result.groups) <= set(colors):
        return {name: colors[name] for name in result.groups}
    shared = {name: color for name, color in colors.items() if name in result.groups}
    unused = [color for color in palette_colors([*result.groups, *shared]) if color not in shared.values()]
    return dict(zip(result.groups, unused, strict=False)) | shared


def no_signal(max_qvalue: float | None) -> str:
    """Return the reason that a plot is empty."""
    reason = "no signal between these groups" if max_qvalue is None else f"no channel has q ≤ {max_qvalue:g}"
    return f"Nothing passes the filter:\n{reason}"


def say_nothing_passes(ax: Axes, title: str, max_qvalue: float | None) -> None:
    """Fill a panel with the reason that it is empty."""
    ax.text(0.5, 0.5, no_signal(max_qvalue), ha="center", va="center", transform=ax.transAxes)
    ax.set_title(plain(title))
    ax.set_axis_off()


def nothing_passes(ax: Axes | None, title: str, max_qvalue: float | None) -> Axes:
    """Return a panel that says why it is empty."""
    [panel] = panels(1, ax, size=(4, 3))
    say_nothing_passes(panel, title, max_qvalue)
    return panel


def grid_panel(
    ax: Axes | None, rows: Sequence[str], columns: Sequence[str], *, step: float, inches_right: float
) -> Axes:
    """Return a panel with labelled rows and columns, which are `step` inches apart if the page allows it."""
    step = min(step, MOST_INCHES / max(len(rows), len(columns)))
    width, height = max(step * len(columns), 1.2) + inches_right, max(step * len(rows), 1.2) + 0.8
    [panel] = panels(1, ax, size=(width + label_inches(rows) + 0.4, height + label_inches(columns)))
    font = min(8.5, 60 * step)
    panel.set_xticks(range(len(columns)), map(plain, columns), rotation=90, fontsize=font)
    panel.set_yticks(range(len(rows)), map(plain, rows), fontsize=font)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    panel.grid(False)
    return panel


def mark_significant(ax: Axes, marked: np.ndarray, step: float) -> None:
    """Put a dot in the marked squares of a heatmap."""
    y, x = np.nonzero(marked)
    size = 22 * min(step, 0.25, MOST_INCHES / max(marked.shape))
    ax.scatter(x, y, size**2, "white", edgecolors="black", linewidths=0.6)


def relative_weights(links: pd.DataFrame) -> np.ndarray:
    """Return weights up to 1. None is 0, as that of a link is where no one cell has all of a complex's subunits."""
    weights = links["weight"].to_numpy(float) + 1e-300
    return np.maximum(weights / weights.max(initial=1e-300), 1e-6)


def wrapped(name: str) -> str:
    """Return a long name on several lines."""
    return plain(textwrap.fill(name, LINE_LETTERS))


def link_notes(max_qvalue: float | None, n_links: int, n_found: int) -> list[str]:
    """Say which links are drawn."""
    passing = [] if max_qvalue is None else [f"q ≤ {max_qvalue:g}"]
    return passing + ([f"strongest {n_links:,} of {n_found:,} links"] if n_found > n_links else [])


def caption(ax: Axes, notes: list[str]) -> None:
    """Say under a panel what it leaves out."""
    if notes:
        place: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (0, -4), "textcoords": "offset points"}
        ax.annotate("; ".join(notes), (0.5, 0), ha="center", va="top", fontsize="small", color=MUTED, **place)


def color_bar(ax: Axes, colored: ScalarMappable, label: str, *, inches_right: float) -> None:
    """Put a colour bar of fixed size beside a panel's top right corner."""
    corner = ax.figure.dpi_scale_trans + ScaledTranslation(1, 1, ax.transAxes)  # type: ignore[arg-type]
    bar = ax.figure.colorbar(colored, cax=ax.inset_axes((inches_right, -1.15, 0.12, 1.1), transform=corner))
    bar.set_ticks(MaxNLocator(3))
    bar.formatter = FormatStrFormatter("%g")
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="small")
