"""Either tree, with its nodes coloured by their cells."""

from collections.abc import Sequence
from dataclasses import replace

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage.pl._drawing import cell_positions, default_color, tree_drawing
from scext_lineage.pl._style import Palette, finish
from scext_lineage.pl._tree import draw_tree
from scext_lineage.pl._tree_sizes import panel_size


def topology(
    adata: AnnData,
    color: str | Sequence[str] | None = None,
    *,
    basis: str | None = None,
    cells: bool | None = None,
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
    """Draw either tree, with its ends named and each node's area following the density of cells there.

    An edge's width is its support. Bridges between separate populations are dotted, and a route that closes a ring
    is dashed in red. The root has a ring around it, which is dotted if the root was guessed. An end state whose
    support is 0.8 or less has it written after its name. Where nodes would overlap, one stands for all their cells.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`, or a subset of it.
    color
        Genes or columns of `obs`, a panel for each. A node shows the mean of its cells, or a pie of their
        categories. Default: the branches, or the groups if the nodes are groups.
    basis
        An embedding such as `"umap"`, to draw the tree as a smooth curve through the cells. Default: the tree's own
        layout, with the root at the left and a row for each end.
    cells
        Whether to draw the cells, pale, behind the tree; at most 20,000 are. Default: only with `basis`.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.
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
        >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        >>> sl.pl.topology(adata, ["cell_type", "pcreode_pseudotime", "Wnt4"])
    """
    trajectory = read_trajectory(adata, key, default="pcreode")
    tree = tree_drawing(trajectory, basis, node_size)
    size = panel_size(tree)
    if cells is not None:
        tree = replace(tree, cells=cell_positions(trajectory, basis) if cells else None)
    color = default_color(trajectory) if color is None else color
    source = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    scale = {"cmap": cmap, "vmin": vmin, "vmax": vmax}
    axes = draw_tree(adata, tree, color, source=source, palette=palette, scale=scale, size=size, ncols=ncols, ax=ax)
    return finish(axes, show, ax=ax)
