"""The p-Creode paper's gene selection."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression, expression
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
    key_added: str = "smoothly_variable",
    random_state: RandomState = 0,
    copy: bool = False,
) -> AnnData | None:
    """Select genes that vary smoothly between cells, as the p-Creode paper does for RNA-seq.

    A gene is selected if its variance exceeds its neighbourhood variance, the mean squared difference between
    neighbouring cells (Welch et al. 2016). Pass the selection to a tool as `mask_var="smoothly_variable"`.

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
    use_rep, n_pcs
        Where neighbours are found. Default: `obsm["X_pca"]`, or else principal components of the sampled cells.
    layer
        Layer to read in place of `X`.
    key_added
        Name of the column of `var`.
    random_state
        Seed of the sample.
    copy
        Return a copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Sets:

    `var["smoothly_variable"]`
        Whether the gene is selected.
    `var["smoothly_variable_ratio"]`
        Variance over neighbourhood variance: about 0.5 for noise, and 0 for a constant gene.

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
        if adata.n_obs < 3:
            raise ValueError(f"`adata` has {adata.n_obs} cells, and neighbourhoods need at least 3.")
        if n_top_genes is not None:
            whole_number("n_top_genes", n_top_genes, least=1, most=adata.n_vars)
        size = min(adata.n_obs, whole_number("max_cells", max_cells, least=3))
        if n_neighbors is not None:
            whole_number("n_neighbors", n_neighbors, least=1, most=size - 1)
        cells = np.sort(stream(seed_from(random_state)).choice(adata.n_obs, size, replace=False))
        source = expression(adata, layer=layer)
        require_normalised(source)
        values = _rows(source, cells)
        if use_rep is None and layer is None and "X_pca" in adata.obsm:
            use_rep = "X_pca"
        if use_rep in (None, "X"):
            points, _ = representation(AnnData(values), use_rep=use_rep, n_pcs=n_pcs)
        else:
            points, _ = representation(adata, cells=cells, use_rep=use_rep, n_pcs=n_pcs)
        indices = neighbors(points, n_neighbors or min(MOST_NEIGHBORS, size - 1)).indices
        ratio = variance_ratio(values, indices[:, : n_neighbors or fewest_connecting(indices)])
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


def _rows(source: Expression, cells: np.ndarray) -> np.ndarray | sparse.csr_array:
    chosen = np.isin(np.arange(source.matrix.shape[0]), cells)
    blocks = [block[chosen[rows]] for rows, block in source.chunks()]
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)
