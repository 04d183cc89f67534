"""What the getters that test all genes share: reading them, and joining their tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.expression import Expression, gene_mask
from scext_lineage._anndata.matrix import Block
from scext_lineage._anndata.normalised import require_normalised
from scext_lineage._anndata.running import running
from scext_lineage._core.statistics.moments import Moments, group_moments


def gene_blocks(
    adata: AnnData, source: Expression, mask_var: str | np.ndarray | None
) -> tuple[pd.Index, Iterator[Block]]:
    """Return the names of the genes to test, and their values for consecutive blocks of cells."""
    require_normalised(source)
    columns = gene_mask(adata, mask_var, source)
    return source.genes if columns is None else source.genes[columns], (block for _, block in source.chunks(columns))


def gene_moments(
    adata: AnnData, source: Expression, mask_var: str | np.ndarray | None, groups: np.ndarray, n_groups: int = 0
) -> tuple[pd.Index, Moments]:
    """Return the names of the genes to test, and their sums in each group of cells."""
    names, blocks = gene_blocks(adata, source, mask_var)
    with running(adata):
        return names, group_moments(blocks, groups, len(names), n_groups)


def ranked(tables: list[pd.DataFrame], by: str, *, ascending: bool = False) -> pd.DataFrame:
    """Sort each table, and join them."""
    return pd.concat([table.sort_values(by, ascending=ascending, kind="stable") for table in tables], ignore_index=True)
