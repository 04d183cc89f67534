"""One value a cell, from a column of obs or from a gene."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.expression import expression
from scext_lineage._text.messages import suggestion


def cell_values(
    adata: AnnData,
    keys: Sequence[str],
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
) -> dict[str, np.ndarray | pd.Categorical]:
    """Return floats for genes and numeric columns, and groups for other columns. Genes are read in one pass."""
    values: dict[str, np.ndarray | pd.Categorical] = {}
    for key in keys:
        if key in adata.obs:
            if gene_symbols is None and key in adata.var_names:
                raise ValueError(f"{key!r} is both a gene and a column of obs. Rename the column.")
            numeric = adata.obs[key].dtype.kind in "fiu"
            values[key] = adata.obs[key].to_numpy(float, na_value=np.nan) if numeric else groups(adata, key)
    if genes := [key for key in keys if key not in values]:
        source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        for gene in genes:
            if gene not in source.genes:
                raise KeyError(
                    f"{gene!r} is neither a column of obs nor a gene in adata.{source.name}. "
                    + suggestion(gene, [*adata.obs, *source.genes])
                )
        values |= dict(zip(genes, source.dense(source.positions(genes)).T, strict=True))
    return {key: values[key] for key in keys}
