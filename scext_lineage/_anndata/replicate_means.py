"""Mean expression of each group in each replicate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression
from scext_lineage._anndata.normalised import untransformed_block
from scext_lineage._anndata.samples import Design


class ReplicateMeans(NamedTuple):
    """Replicates by groups by genes, NaN where a replicate has too few of a group's cells; and the cells' numbers."""

    means: np.ndarray
    noise: np.ndarray
    """The variance that each mean owes to the drawing of its cells."""
    n_cells: np.ndarray


def replicate_means(
    adata: AnnData, source: Expression, genes: Sequence[str], design: Design, codes: np.ndarray, min_cells: int
) -> ReplicateMeans:
    """Average the cells, without the logarithm. `codes` gives each one's group, or -1."""
    shape, cells = (len(design.table), int(codes.max()) + 1), np.flatnonzero((design.codes >= 0) & (codes >= 0))
    sets = design.codes[cells] * shape[1] + codes[cells]
    sizes = np.bincount(sets, minlength=np.prod(shape)).reshape(shape)
    if sizes.max() < min_cells:
        raise ValueError(f"No sample has {min_cells} cells of any group. Lower `min_cells`, or use coarser groups.")
    weights = sparse.csr_array((np.ones(len(cells), np.float32), (cells, sets)), (adata.n_obs, sizes.size))
    sums, squares = _linear_sums(adata, source, genes, weights).reshape(2, *shape, len(genes))
    counted = np.where(sizes >= min_cells, sizes, np.nan)[..., None]
    within, degrees = (
        (squares - sums**2 / np.maximum(sizes, 1)[..., None]).clip(min=0),
        (sizes - 1).clip(min=0)[..., None],
    )
    # A few cells may all lack a gene, so their variance is at least that of the group in all samples.
    variance = np.maximum(within / np.maximum(degrees, 1), within.sum(axis=0) / np.maximum(degrees.sum(axis=0), 1))
    return ReplicateMeans(sums / counted, variance / counted, sizes)


def means_along_edges(
    adata: AnnData,
    source: Expression,
    genes: Sequence[str],
    design: Design,
    cells: np.ndarray,
    contacts: sparse.csr_array,
    bulk: ReplicateMeans,
) -> np.ndarray:
    """Return replicates by links by genes: what the mean cell of the source offers its neighbours in the target."""
    (n_replicates, n_groups), edges = bulk.n_cells.shape, contacts.tocoo()
    cell = cells[edges.row]
    used, sets = design.codes[cell] >= 0, design.codes[cell] * n_groups**2 + edges.col
    weights = sparse.csr_array((edges.data[used], (cell[used], sets[used])), (adata.n_obs, n_replicates * n_groups**2))
    sums = _linear_sums(adata, source, genes, weights)[0].reshape(n_replicates, n_groups**2, -1)
    return sums / np.where(np.isnan(bulk.means[..., 0]), np.nan, bulk.n_cells).repeat(n_groups, axis=1)[..., None]


def _linear_sums(adata: AnnData, source: Expression, genes: Sequence[str], weights: sparse.csr_array) -> np.ndarray:
    """Return weighted sums of the values without their logarithm, and of their squares, as sets of cells by genes."""
    sums = np.zeros((2, weights.shape[1], len(genes)))
    for rows, block in source.chunks(source.positions(genes)):
        linear, by_set = untransformed_block(adata, source, block), weights[rows].T.tocsr().astype(float)
        for total, values in zip(sums, (linear, linear.power(2)), strict=True):
            own = (by_set @ values).tocoo()
            total[own.coords] += own.data
    return sums
