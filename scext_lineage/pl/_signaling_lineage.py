"""Signaling as arrows over the lineage."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from scext_lineage._anndata.group_lineage import place_groups
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage.get._signaling import between_groups
from scext_lineage.get._signaling_lineage import classed
from scext_lineage.pl._drawing import tree_drawing
from scext_lineage.pl._signaling_arrows import draw_arrows
from scext_lineage.pl._signaling_style import link_notes, no_signal, relative_weights
from scext_lineage.pl._style import Palette, finish, plain
from scext_lineage.pl._tree import draw_tree
from scext_lineage.pl._tree_sizes import PANEL_SIZE, panel_size

COLORS = {"feedforward": "#0072b2", "feedback": "#d55e00", "autocrine": "#009e73", "between branches": "#cc79a7"}
THINNEST, THICKEST = 0.7, 3.2
MOST_LINKS = 1000


def signaling_lineage(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = 0.05,
    n_links: int = 20,
    basis: str | None = None,
    key: str = "soptsc",
    lineage_key: str | None = None,
    palette: Palette = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw significant channels as arrows over the lineage, coloured by their kind and as wide as their strength.

    Of over 50 pairs or 5 pathways, or of pairs with and without targets, the width is the sum of their scores.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, and of :func:`~scext_lineage.tl.soptsc_lineage` or
        :func:`~scext_lineage.tl.pcreode` with a `root`.
    pathway, ligand, receptor, senders, receivers, max_qvalue, key, lineage_key
        As in :func:`~scext_lineage.get.signaling_lineage`. Channels between the same groups make one arrow.
    n_links
        The most arrows; the strongest are drawn.
    basis
        An embedding, such as `"umap"`, to draw the tree on.
    palette, ax, show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
        >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
        >>> sl.pl.signaling_lineage(adata)
    """
    whole_number("n_links", n_links, least=1, most=MOST_LINKS)
    result = read_signaling(adata, key)
    trajectory = result.trajectory(lineage_key)
    placement = place_groups(result, trajectory)
    links = classed(between_groups(result, pathway, ligand, receptor, senders, receivers, max_qvalue), placement)
    tree = tree_drawing(trajectory, basis)
    width, height = panel_size(tree)
    width = max(width, PANEL_SIZE[0])
    names = np.array(result.groups)
    labels = {int(node): ", ".join(names[placement.nodes == node]) for node in placement.nodes if node >= 0}
    groupby = result.entry["params"]["groupby"]
    [panel] = draw_tree(
        adata,
        replace(tree, labels=labels),
        groupby if groupby in adata.obs else f"{result.key}_signaling_group",
        source={},
        palette=palette,
        scale={},
        size=(width, max(height + 0.5, 0.65 * width)),  # room for arcs above and below a tree that is one line
        ncols=1,
        ax=ax,
    )
    shown = links[:n_links]
    source, target = (placement.nodes[shown[end].cat.codes] for end in ("source", "target"))
    widths = THINNEST + (THICKEST - THINNEST) * relative_weights(shown)
    styles = [
        {"color": COLORS[kind], "linewidth": width, "gid": kind}
        for kind, width in zip(shown["kind"], widths, strict=True)
    ]
    draw_arrows(panel, tree, source, target, styles)
    notes = link_notes(max_qvalue, n_links, len(links))
    _key(panel, [kind for kind in COLORS if kind in set(shown["kind"])], no_signal(max_qvalue))
    title = result.title(pathway, ligand, receptor) + (f" ({'; '.join(notes)})" if notes and len(links) else "")
    panel.set_title(plain(title), pad=20)
    return finish([panel], show, ax=ax)


def _key(ax: Axes, kinds: list[str], if_none: str) -> None:
    if not kinds:
        ax.text(0.5, 1, if_none.replace("\n", " "), ha="center", va="bottom", transform=ax.transAxes, size=8)
        return
    handles = [Line2D([], [], color=COLORS[kind], linewidth=2) for kind in kinds]
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0, "columnspacing": 1}
    legend = Legend(ax, handles, kinds, ncols=len(kinds), frameon=False, fontsize=8, handlelength=1.2, **place)
    ax.add_artist(legend).set_clip_on(False)
