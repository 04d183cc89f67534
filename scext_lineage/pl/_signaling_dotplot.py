"""The top pairs, between the groups that they join."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, PowerNorm
from matplotlib.lines import Line2D

from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.signaling import Names, Signaling, read_signaling
from scext_lineage.get._signaling import SIGNIFICANCE, choose, is_survey, ranked
from scext_lineage.pl._signaling_style import MOST_ROWS, MUTED, color_bar, grid_panel, nothing_passes
from scext_lineage.pl._style import finish

PAIRS_PER_PATHWAY = 2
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
    """Draw the best pairs against sender and receiver, coloured by strength and sized by q-value.

    Of over 50 pairs or 5 pathways, or of pairs with and without targets, the colour is the score, and the two best
    pairs of every pathway come before any pathway's third.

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
    ax, show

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
        whole_number(option, count, least=1, most=MOST_ROWS)
    result = read_signaling(adata, key)
    keep = choose(result, "pairs", pathway, ligand, receptor, senders, receivers, max_qvalue)
    keep &= (result.values("pairs", "strength") > 0) | (result.values("pairs", "score") > 0)
    if not keep.any():
        return finish([nothing_passes(ax, result.title(pathway, ligand, receptor), max_qvalue)], show, ax=ax)
    survey = is_survey(result.chosen(pathway, ligand, receptor))
    top = _top_pairs(result, keep, n_pairs, varied=survey)
    keep[np.setdiff1d(np.arange(len(keep)), top)] = False
    positions = ranked(result, "pairs", np.flatnonzero(keep))
    table = result.rows("pairs", positions).assign(y=pd.Index(top).get_indexer(positions // keep[0].size))
    pair, link, value = ["pathway", "ligand", "receptor"], ["source", "target"], "score" if survey else "strength"
    rows = table.drop_duplicates("y").sort_values("y")
    in_turn = table.iloc[np.argsort(table.groupby("y").cumcount().to_numpy(), kind="stable")]
    columns = in_turn[link].drop_duplicates()[:n_links].sort_values(link).assign(x=lambda top: np.arange(len(top)))
    table = table.merge(columns)
    repeated = rows.duplicated(pair[1:], keep=False)
    row_labels = [
        f"{row.ligand} → {row.receptor}" + (f" ({row.pathway})" if twice and row.pathway else "")
        for row, twice in zip(rows.itertuples(), repeated, strict=True)
    ]
    column_labels = [f"{column.source} → {column.target}" for column in columns.itertuples()]

    panel = grid_panel(ax, row_labels, column_labels, step=STEP_INCHES, inches_right=1.9)
    areas = np.interp(-np.log10(table["qvalue"]), -np.log10(QVALUES), AREAS)
    norm = PowerNorm(0.5, 0, table[value].max())
    dots = panel.scatter(table["x"], table["y"], areas, table[value], cmap=cmap, norm=norm, linewidths=0, zorder=2)
    for x in np.flatnonzero(np.diff(columns["source"].cat.codes)):
        panel.axvline(x + 0.5, color="#cccccc", linewidth=0.6)
    panel.set_xlabel("Sender → receiver")
    handles = [Line2D([], [], marker="o", linestyle="", ms=area**0.5, mew=0, color=MUTED) for area in AREAS]
    labels = [*(f"{q:g}" for q in QVALUES[:-1]), f"≤ {QVALUES[-1]:g}"]
    panel.legend(
        handles, labels, title="q-value", loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    color_bar(panel, dots, value.capitalize(), inches_right=1.15)
    return finish([panel], show, ax=ax)


def _top_pairs(result: Signaling, keep: np.ndarray, count: int, *, varied: bool) -> np.ndarray:
    """Return the numbers of the pairs with the best kept channels, in order."""
    score, strength = (
        result.values("pairs", name).max(axis=(1, 2), where=keep, initial=-1) for name in ("score", "strength")
    )
    doubtful = result.values("pairs", "qvalue").min(axis=(1, 2), where=keep, initial=1) > SIGNIFICANCE
    order = np.lexsort((-strength, -score, doubtful))
    order = order[score[order] >= 0]
    pathway = result.entry["interactions"]["pathway"].astype(object).iloc[order]
    turn = pathway.groupby(pathway.to_numpy()).cumcount() // PAIRS_PER_PATHWAY * ((pathway != "") & varied)
    return order[np.sort(np.lexsort((turn, doubtful[order]))[:count])]
