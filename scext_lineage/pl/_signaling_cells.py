"""Each cell's sent and received signal, on an embedding and along pseudotime."""

from typing import Any

import matplotlib as mpl
import numpy as np
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from scext_lineage._anndata.representation import embedding
from scext_lineage._anndata.routes import Paths
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage.get import _cell_signaling
from scext_lineage.get._signaling import natural_level
from scext_lineage.pl._style import Palette, finish, panels, plain
from scext_lineage.pl._trends import draw_trends

MOST_PATHWAYS, BEST_PATHWAYS = 12, 3
TOP_PERCENTILE = 99
FAINT, SILENT_COLOR = 0.01, "#e0e0e0"
MOST_DOTS = 500_000


def signaling_embedding(
    adata: AnnData,
    basis: str,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    side: str | None = None,
    key: str = "soptsc",
    cmap: str | Colormap = "viridis",
    ncols: int = 2,
    ax: Axes | None = None,
    show: bool | None = None,
    **options: Any,
) -> Axes | list[Axes] | None:
    """Colour the cells of an embedding by what they send and what they receive.

    A figure has at most 500,000 dots. Beyond that, its panels show a random sample of the cells and say so.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    basis
        A key of `obsm`, such as `"umap"`, `"pcreode"` or `"spatial"`.
    pathway
        Up to 12 pathways, each of which gets its own panels. Default: the three with the best scores.
    ligand, receptor
        Pairs, whose mean gets the panels.
    side
        `"sent"` or `"received"`. Default: both.
    key
    cmap
        Colour map. It ends at the 99th percentile of the cells with any signal, unless `vmax` is given. Cells
        with under a hundredth of that are grey.
    ncols, ax, show
    **options
        Passed to :func:`scanpy.pl.embedding`, such as `size` or `vmax`.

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
        >>> sl.pl.signaling_embedding(adata, "pca", pathway="Wnt")
    """
    points = embedding(adata, basis)
    if points.shape[1] < 2:
        raise ValueError(f"obsm[{basis!r}] has one column. Name an embedding with at least two.")
    pathway = _few_pathways(adata, pathway, ligand, receptor, key)
    totals = _cell_signaling.titled_totals(adata, pathway, ligand, receptor, side, key)
    basis = basis.removeprefix("X_")
    shown = np.sort(np.random.default_rng(0).permutation(adata.n_obs)[: MOST_DOTS // totals.shape[1]])
    cells = AnnData(shape=(len(shown), 0), obsm={f"X_{basis}": points[shown]})
    options.setdefault("size", min(60, 60_000 / len(shown)))
    colors = mpl.colormaps.get_cmap(cmap).with_extremes(under=SILENT_COLOR)
    axes = panels(totals.shape[1], ax, size=(4.0, 3.3), ncols=whole_number("ncols", ncols, least=1))
    for panel, name in zip(axes, totals, strict=True):
        values = cells.obs["signal"] = totals[name].to_numpy()[shown]
        top = np.percentile(values[values > 0], TOP_PERCENTILE) if (values > 0).any() else 1
        own = {"title": plain(name), "vmin": FAINT * top, "vmax": top} | options
        sc.pl.embedding(cells, basis, color="signal", cmap=colors, ax=panel, show=False, **own)
        if basis.startswith("spatial"):
            panel.set_aspect("equal")
        if len(shown) < adata.n_obs:
            panel.set_title(f"{panel.get_title()}\n{len(shown):,} of {adata.n_obs:,} cells")
    return finish(axes, show, ax=ax)


def signaling_trends(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    side: str | None = None,
    path: Paths = None,
    key: str = "soptsc",
    lineage_key: str | None = None,
    palette: Palette = None,
    ncols: int = 2,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw sent and received signal along pseudotime: a curve and its 95% band for each path.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with a trajectory from
        :func:`~scext_lineage.tl.soptsc_lineage` or :func:`~scext_lineage.tl.pcreode`.
    pathway, ligand, receptor, side, path, key, lineage_key
        As in :func:`~scext_lineage.get.signaling_trends`, for up to 12 pathways. Default: the three best.
    palette
        Colours of the paths. Default: those of their last branches.
    ncols, ax, show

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
        >>> sl.pl.signaling_trends(adata, pathway="Wnt")
    """
    pathway = _few_pathways(adata, pathway, ligand, receptor, key)
    lineage_key = read_signaling(adata, key).trajectory(lineage_key).key
    table = _cell_signaling.signaling_trends(
        adata, pathway=pathway, ligand=ligand, receptor=receptor, side=side, path=path, key=key, lineage_key=lineage_key
    )
    return draw_trends(adata, table, key=lineage_key, ylabel="Signal", palette=palette, ncols=ncols, ax=ax, show=show)


def _few_pathways(adata: AnnData, pathway: Names, ligand: Names, receptor: Names, key: str) -> Names:
    result = read_signaling(adata, key)
    count = result.chosen(pathway)["pathway"].nunique()
    if natural_level(result, pathway, ligand, receptor) == "pairs" or count <= BEST_PATHWAYS:
        return pathway
    if pathway is not None:
        if count > MOST_PATHWAYS:
            raise ValueError(f"{count:,} pathways are over the limit of {MOST_PATHWAYS} a figure. Name fewer.")
        return pathway
    best = np.argsort(-result.values("pathways", "score").max(axis=(1, 2)), kind="stable")[:BEST_PATHWAYS]
    return [result.pathways[number] for number in best]
