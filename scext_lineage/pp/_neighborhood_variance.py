"""The p-Creode paper's gene selection."""

from typing import Any

import numpy as np
from anndata import AnnData

from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._anndata.gene_names import acquisition_channels
from scext_lineage._anndata.normalised import require_normalised
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.neighborhood import fewest_connecting, variance_ratio
from scext_lineage._core.parallel import stream
from scext_lineage._text import messages
from scext_lineage.pp._target import target

MOST_NEIGHBORS = 15


def neighborhood_variance(
    adata: AnnData,
    *,
    n_top_genes: int | None = None,
    n_neighbors: int | None = None,
    max_cells: int = 5000,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    key_added: str = "smoothly_variable",
    random_state: RandomState = 0,
    copy: bool = False,
) -> AnnData | None:
    """Select genes that vary smoothly between cells, as :cite:t:`herring2018` do for RNA-seq.

    A gene is selected if its variance exceeds its neighbourhood variance, the mean squared difference between
    neighbouring cells :cite:p:`welch2016`. Pass the selection to a tool as `mask_var="smoothly_variable"`.

    Parameters
    ----------
    adata
        Normalised, log- or arcsinh-transformed data.
    n_top_genes
        Select this many genes with the highest ratio, in place of those whose ratio exceeds 1.
    n_neighbors
        Neighbours of each cell. Default: the fewest that connect the cells as far as 15 would.
    max_cells
        Larger data is judged on a random sample of this many cells.
    use_rep, n_pcs, layer, use_raw
    key_added
        Name of the column of `var`.
    random_state, copy

    Returns
    -------
    `None`, or the copy. Sets:

    `var["smoothly_variable"]`
        Whether the gene is selected.
    `var["smoothly_variable_ratio"]`
        Variance over neighbourhood variance: about 0.5 for noise, and 0 for a constant gene or an acquisition channel.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.pp.neighborhood_variance(adata, n_top_genes=100)
    >>> int(adata.var["smoothly_variable"].sum())
    100
    """
    with running(adata):
        if not isinstance(key_added, str) or not key_added or "/" in key_added:
            raise ValueError(f"`key_added` must be a name without '/', which .h5ad cannot hold, not {key_added!r}.")
        if key_added in adata.var and adata.var[key_added].dtype.kind != "b":
            raise ValueError(f"var[{key_added!r}] holds something other than a selection. Choose another `key_added`.")
        if adata.n_obs < 3:
            raise ValueError(f"`adata` has {adata.n_obs} cells, and neighbourhoods need at least 3.")
        if n_top_genes is not None:
            whole_number("n_top_genes", n_top_genes, least=1, most=adata.n_vars)
        size = min(adata.n_obs, whole_number("max_cells", max_cells, least=3))
        if n_neighbors is not None:
            whole_number("n_neighbors", n_neighbors, least=1, most=size - 1)
        cells = np.sort(stream(seed_from(random_state)).choice(adata.n_obs, size, replace=False))
        source = expression(adata, layer=layer, use_raw=use_raw)
        if source.name == "raw.X" and use_raw is None and not _holds_all_genes(source, adata):
            source = expression(adata, use_raw=False)
        require_normalised(source)
        columns = source.positions(list(adata.var_names)) if source.name == "raw.X" else None
        matrix: dict[str, Any] = {"layer": layer, "use_raw": use_raw} if use_rep in (None, "X") else {}
        points = representation(adata, cells=cells, use_rep=use_rep, n_pcs=n_pcs, **matrix).points
        indices = neighbors(points, n_neighbors or min(MOST_NEIGHBORS, size - 1)).indices
        ratio = variance_ratio(source.rows(cells, columns), indices[:, : n_neighbors or fewest_connecting(indices)])
        ratio[acquisition_channels(adata.var)] = 0
    selected = ratio > 1
    if n_top_genes is not None:
        selected = np.isin(np.arange(len(ratio)), np.argsort(-ratio, kind="stable")[:n_top_genes])
    if not selected.any():
        raise ValueError(
            "No gene varies more overall than between neighbouring cells: the data is noisy or has little structure. "
            "Pass `n_top_genes` to take the smoothest genes all the same."
        )
    messages.inform(f"selected {selected.sum():,} of {len(selected):,} genes")
    adata = target(adata, copy=copy)
    adata.var[key_added], adata.var[f"{key_added}_ratio"] = selected, ratio
    return adata if copy else None


def _holds_all_genes(source: Expression, adata: AnnData) -> bool:
    return source.genes.is_unique and bool(adata.var_names.isin(source.genes).all())
