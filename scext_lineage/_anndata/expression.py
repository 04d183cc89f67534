"""Expression values, wherever they are stored: X, a layer or raw; in memory, backed or in Dask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._text.messages import suggestion

Block: TypeAlias = np.ndarray | sparse.csr_array

CHUNK_VALUES = 1 << 23
SAMPLED_CELLS = 2000
SAMPLED_STRETCHES = 4


@dataclass(frozen=True)
class Expression:
    """A cells-by-genes matrix that is read a piece at a time."""

    matrix: Any
    genes: pd.Index
    name: str
    """How a user would write it: `X`, `raw.X` or `layers['counts']`."""

    def positions(self, genes: Sequence[str]) -> np.ndarray:
        """Return the column of each gene, which must be present exactly once."""
        found = self.genes.get_indexer_for(genes)
        if (found < 0).any():
            missing = next(gene for gene in genes if gene not in self.genes)
            raise KeyError(f"Gene {missing!r} is not in adata.{self.name}. {suggestion(missing, self.genes)}")
        if len(found) > len(genes):
            repeated = next(gene for gene in genes if (self.genes == gene).sum() > 1)
            raise ValueError(
                f"Several genes in adata.{self.name} are called {repeated!r}. "
                "Give them distinct names, for example with `adata.var_names_make_unique()`."
            )
        return found

    def chunks(self, columns: np.ndarray | None = None) -> Iterator[tuple[slice, Block]]:
        """Yield consecutive cells as finite float32 blocks, dense or CSR as stored. Never write to a block."""
        matrix, n_cells = self.matrix, self.matrix.shape[0]
        if getattr(matrix, "format", None) == "csc":  # taking rows from it would scan all of it for each chunk
            matrix, columns = (matrix[:, :] if columns is None else matrix[:, columns]).tocsr(), None
        values_per_cell = matrix.nnz / max(n_cells, 1) if sparse.issparse(matrix) else matrix.shape[1]
        step = max(1, int(CHUNK_VALUES / max(values_per_cell, 1)))
        starts = np.arange(0, n_cells, step)
        if hasattr(matrix, "dask"):  # a Dask chunk is read whole, however little of it is asked for
            starts = np.cumsum([0, *matrix.chunks[0][:-1]])
        for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), n_cells], strict=True):
            yield slice(start, stop), self.finite(_block(matrix, slice(start, stop), columns))

    def columns(self, columns: np.ndarray) -> sparse.csc_array:
        """Return these genes for all cells, as sparse float32."""
        if sparse.issparse(self.matrix) and self.matrix.format == "csc":
            return self.finite(sparse.csc_array(self.matrix[:, columns], dtype=np.float32))
        return sparse.vstack([sparse.csr_array(block) for _, block in self.chunks(columns)], format="csr").tocsc()

    def dense(self, columns: np.ndarray) -> np.ndarray:
        """Return a few genes for all cells, as dense float32."""
        return np.vstack(
            [block if isinstance(block, np.ndarray) else block.toarray() for _, block in self.chunks(columns)]
        )

    @cached_property
    def scale(self) -> Literal["counts", "log", "centred", "linear"]:
        """What the values look like, judged on a sample of cells.

        "counts" are whole numbers; "centred" values (z-scores, residuals) are often negative; "linear" ones
        are normalised but far too large to be logarithms; "log" is what `sc.pp.log1p` gives.
        """
        values = self._sampled_values()
        if not len(values):
            return "log"
        if values.min() < 0:
            return "centred"
        if (values == np.rint(values)).all():
            return "counts"
        return "linear" if values.max() > 50 else "log"  # log2 of a million is 20, and qPCR has 40 cycles

    def _sampled_values(self) -> np.ndarray:
        n_cells, n_genes = self.matrix.shape
        if getattr(self.matrix, "format", None) == "csc":
            blocks = [self.matrix[:, np.arange(0, n_genes, max(1, n_cells // SAMPLED_CELLS))]]
        else:
            length = max(1, min(SAMPLED_CELLS, CHUNK_VALUES // max(n_genes, 1)) // SAMPLED_STRETCHES)
            starts = range(0, n_cells, max(length, -(-n_cells // SAMPLED_STRETCHES)))
            blocks = [_block(self.matrix, slice(start, start + length), None) for start in starts]
        values = np.concatenate([_stored_values(self.finite(block)).ravel() for block in blocks])
        return values[values != 0]

    def finite(self, block: Any) -> Any:
        """Return a piece of the matrix, unless it holds NaN or infinity."""
        if not np.isfinite(_stored_values(block)).all():
            raise ValueError(
                f"adata.{self.name} holds NaN or infinite values. Remove those cells or genes, or fill the values in."
            )
        return block


def expression(
    adata: AnnData, *, layer: str | None = None, use_raw: bool | None = False, gene_symbols: str | None = None
) -> Expression:
    """Pick the matrix as scanpy does: with `use_raw=None`, raw if there is one and no layer is named."""
    if use_raw is None:
        use_raw = layer is None and adata.raw is not None
    if use_raw and layer is not None:
        raise ValueError("Give either `layer` or `use_raw=True`, not both.")
    if use_raw and adata.raw is None:
        raise ValueError("`use_raw=True`, but `adata.raw` is empty. Leave `use_raw` out.")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"There is no layer {layer!r}. {suggestion(layer, filter(None, adata.layers))}")
    holder = adata.raw if use_raw else adata
    matrix = holder.X if layer is None else adata.layers[layer]
    name = "raw.X" if use_raw else "X" if layer is None else f"layers[{layer!r}]"
    if matrix is None or matrix.shape[1] == 0:
        raise ValueError(f"adata.{name} holds no genes. Name the matrix that does with `layer` or `use_raw`.")
    if gene_symbols is not None and gene_symbols not in holder.var:
        raise KeyError(f"`gene_symbols`: var has no column {gene_symbols!r}. {suggestion(gene_symbols, holder.var)}")
    genes = holder.var_names if gene_symbols is None else holder.var[gene_symbols]
    return Expression(matrix, pd.Index([str(gene) for gene in genes.to_numpy()], dtype=object), name)


def gene_mask(adata: AnnData, mask_var: str | np.ndarray | None, source: Expression) -> np.ndarray | None:
    """Return the columns of `source` that `mask_var` keeps, or None for all of them."""
    if mask_var is None:
        return None
    keep = boolean_mask(adata.var, mask_var, "mask_var") if source.name != "raw.X" else _raw_mask(adata, mask_var)
    return np.flatnonzero(keep)


def boolean_mask(table: pd.DataFrame, mask: str | np.ndarray, option: str) -> np.ndarray:
    """Resolve `mask_obs` or `mask_var`, the name of a boolean column or a boolean array, against obs or var."""
    if isinstance(mask, str):
        if mask not in table:
            raise KeyError(f"`{option}`: there is no column {mask!r}. {suggestion(mask, table)}")
        mask = table[mask]
    values = np.asarray(mask)
    if values.dtype != bool or values.shape != (len(table),):
        raise ValueError(f"`{option}` must be {len(table):,} values, each True or False, or name such a column.")
    if not values.any():
        raise ValueError(f"`{option}` is False everywhere. It must be True for what is to be kept.")
    return values


def _raw_mask(adata: AnnData, mask: str | np.ndarray) -> np.ndarray:
    if mask in adata.raw.var if isinstance(mask, str) else len(mask) == adata.raw.n_vars:
        return boolean_mask(adata.raw.var, mask, "mask_var")
    return adata.raw.var_names.isin(adata.var_names[boolean_mask(adata.var, mask, "mask_var")])


def _stored_values(block: Any) -> np.ndarray:
    return block.data if sparse.issparse(block) else block


def _block(matrix: Any, rows: slice, columns: np.ndarray | None) -> Block:
    if sparse.issparse(matrix) and matrix.format == "csr":  # scipy's own slicing copies the rows
        pointers = matrix.indptr[rows.start : rows.stop + 1]
        stored = slice(pointers[0], pointers[-1])
        block = sparse.csr_array((len(pointers) - 1, matrix.shape[1]), dtype=matrix.dtype)
        block.data, block.indices, block.indptr = matrix.data[stored], matrix.indices[stored], pointers - pointers[0]
    else:
        block = matrix[rows]
    if hasattr(block, "dask"):
        block, columns = (block if columns is None else block[:, columns]).compute(), None
    if not sparse.issparse(block):
        return np.asarray(block if columns is None else np.take(block, columns, axis=1), np.float32)
    block = block if isinstance(block, sparse.csr_array) else sparse.csr_array(block)
    return (block if columns is None else block[:, columns]).astype(np.float32, copy=False)
