"""The top pairs, between the groups that they join."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, PowerNorm
from matplotlib.lines import Line2D

from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage.pl._signaling_style import MUTED, label_inches, say_nothing_passes, strength_bar
from scext_lineage.pl._style import finish, panels, plain

MOST_SHOWN = 200
STEP_INCHES = 0.21
QVALUES = (1, 0.05, 1e-3, 1e-6)
AREAS = (5, 35, 70, 120)


def signaling_dotplot(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = None,
    n_pairs: int = 20,
    n_links: int = 30,
    key: str = "soptsc",
    cmap: str | Colormap = "viridis",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the most significant pairs against sender and receiver, coloured by strength and sized by q-value.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway, ligand, receptor, senders, receivers, max_qvalue, key
        As in :func:`~scext_lineage.get.signaling`.
    n_pairs
        The most rows.
    n_links
        The most columns. Each pair's best sender and receiver come first, then the next best.
    cmap
        Colour map of the strength.
    ax
        Axes to draw in.
    show
        Whether to show the figure. Default: `sc.settings.autoshow`, unless `ax` is given.

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
        >>> sl.pl.signaling_dotplot(adata)
    """
    for option, count in (("n_pairs", n_pairs), ("n_links", n_links)):
        whole_number(option, count, least=1, most=MOST_SHOWN)
    result = read_signaling(adata, key)
    table = channels(result, "pairs", pathway, ligand, receptor, senders, receivers, max_qvalue)
    table = table[table["strength"] > 0].sort_values(["pvalue", "strength"], ascending=[True, False])
    if not len(table):
        [panel] = panels(1, ax, size=(4, 3))
        say_nothing_passes(panel, result.title(pathway, ligand, receptor), max_qvalue)
        return finish([panel], show, ax=ax)
    pair, link = ["pathway", "ligand", "receptor"], ["source", "target"]
    rows = table[pair].drop_duplicates()[:n_pairs].assign(y=lambda top: np.arange(len(top)))
    table = table.merge(rows)
    in_turn = table.iloc[np.argsort(table.groupby("y").cumcount().to_numpy(), kind="stable")]
    columns = in_turn[link].drop_duplicates()[:n_links].sort_values(link).assign(x=lambda top: np.arange(len(top)))
    table = table.merge(columns)
    repeated = rows.duplicated(pair[1:], keep=False)
    row_labels = [
        f"{row.ligand} → {row.receptor}" + (f" ({row.pathway})" if twice and row.pathway else "")
        for row, twice in zip(rows.itertuples(), repeated, strict=True)
    ]
    column_labels = [f"{column.source} → {column.target}" for column in columns.itertuples()]

    grid = STEP_INCHES * len(columns), max(STEP_INCHES * len(rows), 1.2)
    [panel] = panels(
        1, ax, size=(grid[0] + label_inches(row_labels) + 2.3, grid[1] + label_inches(column_labels) + 0.6)
    )
    areas = np.interp(-np.log10(table["qvalue"]), -np.log10(QVALUES), AREAS)
    norm = PowerNorm(0.5, 0, table["strength"].max())
    dots = panel.scatter(table["x"], table["y"], areas, table["strength"], cmap=cmap, norm=norm, linewidths=0, zorder=2)
    for x in np.flatnonzero(np.diff(columns["source"].cat.codes)):
        panel.axvline(x + 0.5, color="#cccccc", linewidth=0.6)
    panel.set_xticks(range(len(columns)), map(plain, column_labels), rotation=90, fontsize="small")
    panel.set_yticks(range(len(rows)), map(plain, row_labels), fontsize="small")
    panel.set(xlim=(-0.6, len(columns) - 0.4), ylim=(len(rows) - 0.4, -0.6), xlabel="Sender → receiver")
    panel.grid(False)
    handles = [Line2D([], [], marker="o", linestyle="", ms=area**0.5, mew=0, color=MUTED) for area in AREAS]
    labels = [*(f"{q:g}" for q in QVALUES[:-1]), f"≤ {QVALUES[-1]:g}"]
    panel.legend(
        handles, labels, title="q-value", loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    strength_bar(panel, dots, inches_right=1.15)
    return finish([panel], show, ax=ax)
