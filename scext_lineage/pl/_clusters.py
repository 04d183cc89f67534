"""The spectrum behind the number of clusters, and the ordered similarity matrix."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, PowerNorm, to_rgba_array
from matplotlib.ticker import MaxNLocator

from scext_lineage import get
from scext_lineage.pl._style import Palette, category_colors, finish, label_inches, open_frame, panels, plain

RANKS_BEYOND = 10
LEAST_LABELLED_SHARE = 0.04


def cluster_spectrum(
    adata: AnnData, *, key: str = "soptsc", ax: Axes | None = None, show: bool | None = None
) -> Axes | list[Axes] | None:
    """Plot the eigenvalues behind the paper's bounds on the number of clusters, beside the number found.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    key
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
        >>> sl.tl.soptsc_cluster(adata)
        >>> sl.pl.cluster_spectrum(adata)
    """
    table = get.cluster_spectrum(adata, key=key)
    count, lower, upper = (table.attrs[name] for name in ("n_clusters", "lower_bound", "upper_bound"))
    shown = table.loc[: max(count, upper) + RANKS_BEYOND]
    [panel] = panels(1, ax, size=(5.0, 3.6))
    panel.axvspan(lower - 0.5, upper + 0.5, color="#eeeeee", linewidth=0, label=f"paper's bounds, {lower} to {upper}")
    panel.plot(shown["consensus"], ".-", color="#9aa3ad", linewidth=0.8, label="consensus matrix")
    panel.plot(shown["similarity"], "o-", color="#2a6f97", markersize=4, linewidth=1, label="similarity matrix")
    panel.axvline(count, color="black", linestyle="--", linewidth=1, label=f"{count} cluster{'s' * (count > 1)}")
    panel.set(xlabel="rank", ylabel="eigenvalue of the Laplacian")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    open_frame(panel)
    panel.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return finish([panel], show, ax=ax)


def similarity(
    adata: AnnData,
    *,
    groupby: str | None = None,
    n_bins: int = 150,
    key: str = "soptsc",
    palette: Palette = None,
    cmap: str | Colormap = "Purples",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Plot SoptSC's similarity matrix, with cells ordered by cluster.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    groupby, n_bins, key
        As in :func:`~scext_lineage.get.similarity`.
    palette
    cmap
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
        >>> sl.tl.soptsc_cluster(adata)
        >>> sl.pl.similarity(adata)
    """
    table = get.similarity(adata, groupby=groupby, n_bins=n_bins, key=key)
    colors, values, size = category_colors(adata, groupby or key, palette), table.to_numpy(), len(table)
    top = np.quantile(values[values > 0], 0.99) if values.any() else 1
    [panel] = panels(1, ax, size=(5.2 + label_inches(table.index), 4.2))
    image = panel.imshow(values, cmap=cmap, norm=PowerNorm(0.5, 0, top), extent=(0, size, size, 0))
    panel.figure.colorbar(image, ax=panel, shrink=0.6, ticks=MaxNLocator(3), label="mean similarity")
    strip, margin = to_rgba_array([colors[name] for name in table.index]), -0.03 * size
    panel.imshow(strip[:, None], extent=(margin, margin / 4, size, 0), interpolation="nearest")
    panel.imshow(strip[None], extent=(0, size, margin / 4, margin), interpolation="nearest")
    names, starts, counts = np.unique(table.index.to_numpy(str), return_index=True, return_counts=True)
    labelled = counts >= LEAST_LABELLED_SHARE * size
    panel.set_yticks((starts + counts / 2)[labelled], map(plain, names[labelled]), fontsize="small")
    panel.set(xlim=(margin, size), ylim=(size, margin), xticks=[], xlabel=plain(f"cells, by {groupby or key}"))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.grid(visible=False)
    return finish([panel], show, ax=ax)
