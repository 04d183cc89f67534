"""Signaling from each group to each other."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage.get._signaling import SIGNIFICANCE, between_groups, is_survey
from scext_lineage.pl._signaling_style import color_bar, grid_panel, mark_significant, nothing_passes
from scext_lineage.pl._style import finish, plain


def signaling_heatmap(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = None,
    key: str = "soptsc",
    cmap: str | Colormap = "Reds",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the strength from each sender (row) to each receiver (column). A dot marks a channel with q up to 0.05.

    Strengths of over 50 pairs or 5 pathways, or of pairs with and without targets, are not averaged. The colour is
    then the sum of the significant pairs' scores.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway, ligand, receptor
    senders, receivers
        The rows and the columns, in order. Default: all groups.
    max_qvalue
        Count only channels with a q-value up to this.
    key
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
        >>> sl.pl.signaling_heatmap(adata, pathway="Wnt")
    """
    result = read_signaling(adata, key)
    links = between_groups(result, pathway, ligand, receptor, senders, receivers, max_qvalue)
    title = result.title(pathway, ligand, receptor)
    if not len(links):
        return finish([nothing_passes(ax, title, max_qvalue)], show, ax=ax)
    rows, columns = result.named_groups(senders, "senders"), result.named_groups(receivers, "receivers")
    step = float(np.clip(2.4 / max(len(rows), len(columns)), 0.16, 0.45))
    panel = grid_panel(ax, rows, columns, step=step, inches_right=1.3)
    y, x = links["source"].cat.set_categories(rows).cat.codes, links["target"].cat.set_categories(columns).cat.codes
    weight, marked = np.zeros((len(rows), len(columns))), np.zeros((len(rows), len(columns)), bool)
    survey = is_survey(result.chosen(pathway, ligand, receptor))
    weight[y, x], marked[y, x] = links["weight"], (links["qvalue"] <= SIGNIFICANCE) & (not survey)
    image = panel.imshow(weight, cmap=cmap, vmin=0, aspect="auto", interpolation="nearest")
    mark_significant(panel, marked, step)
    key_to_dots = f"   (○ q ≤ {SIGNIFICANCE})" if marked.any() else ""
    panel.set(title=plain(title), ylabel="Sender", xlabel=f"Receiver{key_to_dots}")
    color_bar(panel, image, "Sum of scores" if survey else "Strength", inches_right=0.12)
    return finish([panel], show, ax=ax)
