"""Each group's role as sender and receiver."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path

from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.signaling import Names
from scext_lineage.get import _signaling_roles
from scext_lineage.pl._signaling_style import MOST_ROWS, grid_panel, nothing_passes
from scext_lineage.pl._style import finish

SIDES = {"sent": ("#d55e00", Path.wedge(90, 270)), "received": ("#0072b2", Path.wedge(270, 90))}
LARGEST_AREA = 190


def signaling_roles(
    adata: AnnData,
    *,
    pathway: Names = None,
    max_qvalue: float | None = 0.05,
    n_pathways: int = 25,
    key: str = "soptsc",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw who sends (left half) and who receives (right half) each pathway, and all pathways together.

    A half's area is the group's part, relative to the largest in its row. Pathways are ordered by their main sender.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway, max_qvalue
        As in :func:`~scext_lineage.get.signaling_roles`.
    n_pathways
        The most rows: the pathways with the best scores.
    key, ax, show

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
        >>> sl.pl.signaling_roles(adata)
    """
    whole_number("n_pathways", n_pathways, least=1, most=MOST_ROWS)
    table = _signaling_roles.signaling_roles(adata, pathway=pathway, max_qvalue=max_qvalue, key=key)
    if table.empty:
        return finish([nothing_passes(ax, "Roles", max_qvalue)], show, ax=ax)
    groups = list(table["group"].cat.categories)
    names = table["pathway"].to_numpy()[:: len(groups)]
    values = {side: table[side].to_numpy().reshape(len(names), -1) for side in SIDES}
    order = np.lexsort([values[side][:n_pathways].argmax(axis=1) for side in ("received", "sent")])
    panel = grid_panel(ax, [f"All {len(names):,}", *names[order]], groups, step=0.24, inches_right=1.2)
    for side, (color, half) in SIDES.items():
        shown = np.vstack([values[side].sum(axis=0), values[side][order]])
        y, x = np.nonzero(shown)
        areas = LARGEST_AREA * (shown / shown.max(axis=1, keepdims=True))[y, x]
        panel.scatter(x, y, areas, color, marker=half, linewidths=0, zorder=2, label=side)
    panel.axhline(0.5, color="black", linewidth=0.6)
    panel.grid(True, color="#eeeeee", linewidth=0.6)
    handles = [Line2D([], [], marker=half, color=color, linestyle="", ms=11, mew=0) for color, half in SIDES.values()]
    panel.legend(
        handles, ["Sends", "Receives"], loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    return finish([panel], show, ax=ax)
