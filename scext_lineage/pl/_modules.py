"""The trend of each module of genes."""

import textwrap
from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.routes import Paths
from scext_lineage.get import _modules
from scext_lineage.pl._style import Palette
from scext_lineage.pl._trends import TITLE_LETTERS, draw_trends


def gene_modules(
    adata: AnnData,
    modules: pd.DataFrame | None = None,
    *,
    path: Paths = None,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    palette: Palette = None,
    ncols: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw each module's mean expression along every path, under the names of its strongest genes.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    modules
        Rows of :func:`~scext_lineage.get.gene_modules`' table, or any table of `names` and their `module`.
        Default: that function's result.
    path, start, key, layer, use_raw, gene_symbols
    palette
        Colours of the paths. Default: those of their last branches.
    ncols
        Panels in a row. Default: by their number.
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
        >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        >>> sl.pl.gene_modules(adata)
    """
    route: dict[str, Any] = {"path": path, "start": start, "key": key}
    matrix: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    if modules is None:
        modules = _modules.gene_modules(adata, **route, **matrix)
    if not isinstance(modules, pd.DataFrame) or not {"names", "module"} <= set(modules) or modules.empty:
        raise ValueError("`modules` must have rows of `names` and `module`, as from `sl.get.gene_modules`.")
    modules = modules.dropna(subset=["names", "module"]).astype({"names": str})
    members = {_title(name, own["names"]): own["names"] for name, own in modules.groupby("module", observed=True)}
    table = _modules.module_trends(adata, members, expression(adata, **matrix), **route)
    return draw_trends(adata, table, key=key, ylabel="Mean expression", palette=palette, ncols=ncols, ax=ax, show=show)


def _title(module: object, genes: pd.Series) -> str:
    first = textwrap.shorten(", ".join(genes[:TITLE_LETTERS]), TITLE_LETTERS, placeholder="").rstrip(",")
    return f"Module {module} ({len(genes):,} {'gene' if len(genes) == 1 else 'genes'})\n{first}"
