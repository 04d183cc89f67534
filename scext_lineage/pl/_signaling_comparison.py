"""What a condition does to signaling, and to the ligands' targets."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Colormap

from scext_lineage._anndata.running import whole_number
from scext_lineage.get import _ligand_activity, _signaling_comparison
from scext_lineage.get._signaling import SIGNIFICANCE, check_qvalue
from scext_lineage.pl._signaling_style import (
    MOST_ROWS,
    color_bar,
    grid_panel,
    mark_significant,
    say_nothing_passes,
)
from scext_lineage.pl._style import finish, label_inches, open_frame, panels, plain

LEAST_RESPONSE_RANGE = 0.3
"""A log fold change. With a narrower scale, noise would be drawn as strongly as a response."""
PARTS = {
    "ligand_change": ("Ligand", "#e69f00"),
    "receptor_change": ("Receptor", "#56b4e9"),
    "target_change": ("Targets", "#009e73"),
}


def signaling_comparison(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    max_qvalue: float | None = 0.05,
    n_channels: int = 20,
    ax: Axes | None = None,
    show: bool | None = None,
    **options: Any,
) -> Axes | list[Axes] | None:
    """Draw the channels that each condition turns up and down most, with the parts of ligand, receptor and targets.

    Every pair's most significant channel comes before any pair's second.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with the cells and expression that it saw.
    sample, condition
    max_qvalue
        Draw only channels with a q-value up to this.
    n_channels
        The most bars in a panel.
    ax, show
    **options
        Passed to :func:`~scext_lineage.get.signaling_comparison`, such as `reference`, `level` or `key`.

    Returns
    -------
    The axes, a panel for each condition but the reference, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
        >>> sl.pl.signaling_comparison(adata, "sample", "condition", max_qvalue=None)
    """
    whole_number("n_channels", n_channels, least=1, most=MOST_ROWS)
    check_qvalue(max_qvalue)
    table = _signaling_comparison.signaling_comparison(adata, sample, condition, **options)
    passes = table["qvalue"] <= (1 if max_qvalue is None else max_qvalue)
    contrasts = {
        f"{own} against {other}": table.iloc[rows[passes.to_numpy()[rows]]]
        for (own, other), rows in table.groupby(["condition", "reference"]).indices.items()
    }
    shown = {title: _top(rows, n_channels) for title, rows in contrasts.items()} or {condition: table}
    width = label_inches(label for rows in shown.values() for label in rows.get("label", ()))
    axes = panels(len(shown), ax, size=(width + 4.6, 0.21 * max(map(len, shown.values())) + 1.3), ncols=1)
    for panel, (title, rows) in zip(axes, shown.items(), strict=True):
        if rows.empty:
            say_nothing_passes(panel, title, max_qvalue)
            continue
        _draw_bars(panel, rows)
        up, down = (int((sign * contrasts[title]["logfoldchange"] > 0).sum()) for sign in (1, -1))
        limit = "" if max_qvalue is None else f" at q ≤ {max_qvalue:g}"
        panel.set_title(plain(f"{title}\n{up:,} channels up and {down:,} down{limit}"), fontsize="medium")
    return finish(axes, show, ax=ax)


def ligand_activity(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    groupby: str,
    n_ligands: int = 12,
    cmap: str | Colormap = "RdBu_r",
    ax: Axes | None = None,
    show: bool | None = None,
    **options: Any,
) -> Axes | list[Axes] | None:
    """Draw how the ligands' targets respond in each group. A dot marks q up to 0.05, and grey too few samples.

    Parameters
    ----------
    adata
        Log-normalised expression, best with all genes.
    sample, condition
    groupby
        Column of `obs` with the groups of cells that may respond.
    n_ligands
        The most rows, which are those with the least p-values. Ligands with the same targets share one.
    cmap, ax, show
    **options
        Passed to :func:`~scext_lineage.get.ligand_activity`, such as `reference` or `pathways`.

    Returns
    -------
    The axes, unless the figure is shown. With several conditions, each has its own columns.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata, pairs = sl.datasets.simulate(), sl.datasets.pathways("mouse")
        >>> sl.pl.ligand_activity(adata, "sample", "condition", groupby="cell_type", pathways=pairs)
    """
    whole_number("n_ligands", n_ligands, least=1, most=MOST_ROWS)
    table = _ligand_activity.ligand_activity(adata, sample, condition, groupby=groupby, **options)
    title, several = f"against {table['reference'][0]}", table["condition"].nunique() > 1
    wide = table.pivot(index="ligand", columns=["condition", "group"], values=["score", "pvalue", "qvalue"])
    wide = wide.loc[table["ligand"].unique()].sort_index(axis=1)
    alike = wide.index.groupby(pd.util.hash_pandas_object(wide, index=False))
    names = {own[0]: own[0] + (f" and {len(own) - 1} alike" if len(own) > 1 else "") for own in alike.values()}
    wide = wide.loc[wide["pvalue"].loc[list(names)].min(axis=1).sort_values(kind="stable").index[:n_ligands]]
    wide = wide.loc[wide["score"].mean(axis=1).sort_values(ascending=False, kind="stable").index]
    columns = [f"{group}, {own}" if several else group for own, group in wide["score"]]
    panel = grid_panel(ax, [names[ligand] for ligand in wide.index], columns, step=0.24, inches_right=1.1)
    norm = CenteredNorm(halfrange=np.nanmax(np.abs(wide["score"].to_numpy(float)), initial=LEAST_RESPONSE_RANGE))
    image = panel.imshow(wide["score"], cmap=cmap, norm=norm, aspect="auto", interpolation="nearest")
    mark_significant(panel, (wide["qvalue"] <= SIGNIFICANCE).to_numpy(), 0.24)
    panel.set_facecolor("#cccccc")
    panel.set_title(
        plain(f"Targets {title}" if several else f"Targets in {table['condition'][0]} {title}"), fontsize="medium"
    )
    color_bar(panel, image, "Response", inches_right=0.12)
    return finish([panel], show, ax=ax)


def _top(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    name = ["ligand", "receptor"] if "ligand" in rows else ["pathway"]
    rows = rows.iloc[np.argsort(rows.groupby(name, observed=True).cumcount().to_numpy(), kind="stable")[:count]]
    columns = rows[[*name, "source", "target"]].to_numpy()
    labels = [f"{' → '.join(own)}   ({source} → {target})" for *own, source, target in columns]
    return rows.assign(label=labels).sort_values("logfoldchange")


def _draw_bars(ax: Axes, rows: pd.DataFrame) -> None:
    y, reached = np.arange(len(rows)), np.zeros((2, len(rows)))
    ax.use_sticky_edges = False
    for column, (label, color) in PARTS.items():
        change = rows[column].to_numpy()
        side = (change > 0).astype(int)
        if change.any():
            ax.barh(y, change, 0.75, reached[side, y], color=color, label=label)
        reached[side, y] += change
    ax.plot(rows["logfoldchange"], y, "o", color="black", markersize=3, label="Together")
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_yticks(y, map(plain, rows["label"]), fontsize="small")
    ax.set(xlabel="log2 fold change", ylim=(-0.6, len(rows) - 0.4))
    open_frame(ax)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
