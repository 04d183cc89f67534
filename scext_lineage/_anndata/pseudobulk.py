"""Mean expression of each group in each replicate, and the responses of targets in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression
from scext_lineage._anndata.samples import Design
from scext_lineage._anndata.signal_input import linear_sums


class Pseudobulk(NamedTuple):
    """Replicates by groups by genes, NaN where a replicate has too few of a group's cells; and the cells' numbers."""

    means: np.ndarray
    n_cells: np.ndarray


def pseudobulk(
    adata: AnnData, source: Expression, genes: Sequence[str], design: Design, codes: np.ndarray, min_cells: int
) -> Pseudobulk:
    """Average the cells, without the logarithm. `codes` gives each one's group, or -1."""
    shape, cells = (len(design.table), int(codes.max()) + 1), np.flatnonzero((design.codes >= 0) & (codes >= 0))
    sets = design.codes[cells] * shape[1] + codes[cells]
    sizes = np.bincount(sets, minlength=np.prod(shape)).reshape(shape)
    if sizes.max() < min_cells:
        raise ValueError(f"No sample has {min_cells} cells of any group. Lower `min_cells`, or use coarser groups.")
    weights = sparse.csr_array((np.ones(len(cells), np.float32), (cells, sets)), (adata.n_obs, sizes.size))
    sums = linear_sums(adata, source, genes, weights).reshape(*shape, len(genes))
    return Pseudobulk(sums / np.where(sizes >= min_cells, sizes, np.nan)[..., None], sizes)
