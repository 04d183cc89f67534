"""SoptSC's lineage as a tree of groups."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage.pl._style import Palette
from scext_lineage.pl._topology import topology


def lineage(
    adata: AnnData,
    color: str | Sequence[str] | None = None,
    *,
    basis: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    palette: Palette = None,
    cmap: str | Colormap | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    node_size: float = 1.0,
    ncols: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the lineage: a node for each group, with an area that follows its number of cells.

    An edge's width is its support. Bridges between separate populations are dotted, and a route that closes a ring
    is dashed in red. The root has a ring around it, which is dotted if the root was guessed.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_lineage`, or a subset of it.
    color
        Genes or columns of `obs`, a panel for each. A node shows the mean of its cells, or a pie of their
        categories. Default: the groups themselves.
    basis
        An embedding such as `"umap"`, to draw the tree over the cells. Default: a layout with the root at the left,
        a column for each generation and no crossing edges.
    key
        Prefix of the stored result. Default: `"soptsc"`, or else the only tree there is.
    layer, use_raw, gene_symbols
    palette
    cmap, vmin, vmax
    node_size
        Factor on the nodes' diameters.
    ncols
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
        >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
        >>> sl.pl.lineage(adata, ["cell_type", "soptsc_pseudotime", "Wnt4"])
    """
    key = read_trajectory(adata, key, default="soptsc").key
    source: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    style: dict[str, Any] = {"palette": palette, "cmap": cmap, "vmin": vmin, "vmax": vmax, "node_size": node_size}
    return topology(adata, color, basis=basis, key=key, ncols=ncols, ax=ax, show=show, **(source | style))
