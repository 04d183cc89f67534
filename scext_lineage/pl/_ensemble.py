"""The scores between the trees of p-Creode's ensemble."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.patches import Rectangle

from scext_lineage.get._ensemble import scores, topologies
from scext_lineage.pl._style import finish, panels

LEAST_LABELLED_SHARE = 0.05


def ensemble(
    adata: AnnData,
    *,
    key: str = "pcreode",
    cmap: str | Colormap = "magma_r",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Plot the p-Creode score of every two runs, with a box around each topology.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode`.
    key
    cmap
    ax
    show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::

        import scext_lineage as sl

        adata = sl.datasets.simulate()
        sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        sl.pl.ensemble(adata)
    """
    matrix, table = scores(adata, key=key), topologies(adata, key=key)
    [panel] = panels(1, ax, size=(6.6, 4.2))
    # A fixed least range keeps an ensemble that agrees from looking as varied as one that does not.
    most = max(1, np.quantile(matrix, 0.99))
    image = panel.imshow(matrix, cmap=cmap, vmin=0, vmax=most, interpolation="nearest", aspect="auto")
    panel.figure.colorbar(image, ax=panel, shrink=0.7, label="p-Creode score")
    sizes = table["share"].to_numpy() * len(matrix)
    starts = sizes.cumsum() - sizes - 0.5
    for start, size in zip(starts, sizes, strict=True):
        panel.add_patch(Rectangle((start, start), size, size, fill=False, edgecolor="#1b9e77", linewidth=1.2))
    shown = ((table["share"] >= LEAST_LABELLED_SHARE) | table["selected"]).to_numpy()
    middles = starts + sizes / 2
    crowded = np.abs(middles - middles[table["selected"].to_numpy()]) < LEAST_LABELLED_SHARE * len(matrix)
    shown = shown & (table["selected"].to_numpy() | ~crowded)
    labels = [f"topology {row.Index}: {row.n_ends} ends, {row.share:.0%}" for row in table[shown].itertuples()]
    panel.set_yticks(middles[shown], labels, fontsize="small")
    for label, selected in zip(panel.get_yticklabels(), table["selected"][shown], strict=True):
        label.set_fontweight("bold" if selected else "normal")
    panel.set(xticks=[], xlabel=f"{len(matrix)} runs")
    panel.grid(visible=False)
    return finish([panel], show, ax=ax)
