"""Curves of expression along the paths of a trajectory."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scext_lineage._anndata.routes import Paths
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.trajectory import Trajectory, read_trajectory
from scext_lineage.get import _trends
from scext_lineage.pl._style import Palette, figure_legend, finish, open_frame, palette_colors, panels, plain
from scext_lineage.pl._tree_colors import TRUNK, branch_colors, column_colors

MOST_PANELS = 100
MOST_BANDS = 12
WIDEST_ROW = 6
TITLE_LETTERS = 32
"""As many as fit over a panel."""


def gene_trends(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    groupby: str | None = None,
    path: Paths = None,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    palette: Palette = None,
    ncols: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw each gene along pseudotime: a curve and its 95% band for each path, a panel for each gene.

    Curves are grey until their paths part, and dotted where they cross a long stretch without cells. A panel of more
    than 12 curves has no bands.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    genes
        Up to 100 genes, or numeric columns of `obs`.
    groupby
        Column of `obs`, such as the conditions. Each gene then has a panel for each path, with a curve for each group.
    path, start, key, layer, use_raw, gene_symbols
    palette
        Colours of the paths, or of the groups. Default: those that other plots give them.
    ncols
        Panels in a row. Default: by their number; with `groupby`, one for each path.
    ax
    show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        >>> sl.pl.gene_trends(adata, ["Lgr5", "Wnt4"])
    """
    table = _trends.gene_trends(
        adata,
        genes,
        groupby=groupby,
        path=path,
        start=start,
        key=key,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
    )
    units = {name: "Value" if name in adata.obs else "Expression" for name in table["name"].cat.categories}
    return draw_trends(
        adata, table, key=key, ylabel=units, groupby=groupby, palette=palette, ncols=ncols, ax=ax, show=show
    )


def draw_trends(
    adata: AnnData,
    table: pd.DataFrame,
    *,
    key: str | None,
    ylabel: str | dict[str, str] = "",
    groupby: str | None = None,
    palette: Palette = None,
    ncols: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw a table of trends: a panel for each name, or with `groupby` for each name and path."""
    trajectory = read_trajectory(adata, key)
    by_panel = table.groupby(["name"] if groupby is None else ["name", "path"], observed=True)
    if len(by_panel) > MOST_PANELS:
        raise ValueError(
            f"{len(by_panel):,} panels are over the limit of {MOST_PANELS}. Draw fewer at a time, or use "
            "`sl.pl.trend_heatmap`."
        )
    ends = list(table["path"].cat.remove_unused_categories().cat.categories)
    if groupby is None:
        own = (
            branch_colors(trajectory)
            if palette is None
            else dict(zip(ends, palette_colors(ends, palette), strict=True))
        )
        colors = {end: own[end] for end in ends}
    else:
        drawn = set(table["group"].unique())
        colors = {name: color for name, color in column_colors(adata, groupby, palette).items() if name in drawn}
    if ncols is None:
        ncols = len(ends) if groupby is not None and 1 < len(ends) <= WIDEST_ROW else panel_columns(len(by_panel))
    size = (3.2, 2.6) if len(by_panel) > 3 else (3.6, 3.0)
    axes = panels(len(by_panel), ax, size=size, ncols=whole_number("ncols", ncols, least=1))
    first_of: dict[str, Axes] = {}
    fork = _parting_time(trajectory, ends) if groupby is None else -np.inf
    for panel, ((name, *end), rows) in zip(axes, by_panel, strict=True):
        for label, curve in rows.groupby("path" if groupby is None else "group", observed=True):
            _draw_curve(panel, curve, colors[label], fork, band=len(colors) <= MOST_BANDS)
        if first_of.setdefault(name, panel) is not panel:
            panel.sharey(first_of[name])
        panel.set_title(plain("\n".join([name, *map(path_title, end)])), fontsize="medium")
        panel.set(xlabel=time_label(trajectory), ylabel=ylabel if isinstance(ylabel, str) else ylabel[name])
        open_frame(panel)
    for panel in axes:
        panel.autoscale_view()
    figure_legend(axes, colors, title="Path to" if groupby is None else groupby, ax=ax)
    return finish(axes, show, ax=ax)


def panel_columns(count: int) -> int:
    """Return the number of panels in a row that makes a figure about square."""
    return count if count <= 3 else int(np.ceil(np.sqrt(count)))


def path_title(end: str) -> str:
    """Name a path, in lines that fit over a panel."""
    return textwrap.fill(f"Path to {end}", TITLE_LETTERS)


def _parting_time(trajectory: Trajectory, ends: list[str]) -> float:
    """Return the pseudotime of the last node that several paths all pass."""
    shared = set.intersection(*(set(trajectory.path(end)) for end in ends)) if len(ends) > 1 else set()
    times = trajectory.nodes["pseudotime"][trajectory.nodes["branch"].isin(shared)]
    return float(times.max()) if len(times) else -np.inf


def _draw_curve(panel: Axes, curve: pd.DataFrame, color: str, fork: float, *, band: bool) -> None:
    """Draw the trunk in grey, or it would seem to belong to the path that is drawn last."""
    time, mean, gap = (curve[column].to_numpy() for column in ("pseudotime", "mean", "gap"))
    on_trunk = time <= fork
    beyond = ~np.append(on_trunk[1:], on_trunk[-1])  # from the trunk's last point, so that the two parts meet
    for part, own, alpha in ((on_trunk, TRUNK, 0.1), (beyond, color, 0.2)):
        if not part.any():
            continue
        if band:
            panel.fill_between(time, curve["lower"], curve["upper"], part & ~gap, color=own, alpha=alpha, linewidth=0)
        panel.plot(time[part], np.where(gap, np.nan, mean)[part], color=own, linewidth=1.8 if band else 1.1)
        if gap[part].any():
            panel.plot(time[part], mean[part], color=own, linewidth=1.1, linestyle=":")


def time_label(trajectory: Trajectory) -> str:
    """Name the pseudotime axis, with a caution where no root was given."""
    return "Pseudotime (direction guessed)" if trajectory.root_guessed else "Pseudotime"
