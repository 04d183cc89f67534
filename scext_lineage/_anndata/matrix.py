"""A cells-by-genes matrix that is read a block at a time: in memory, backed or in Dask; dense, CSR or CSC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from scext_lineage._core.columns import take_columns
from scext_lineage._core.parallel import in_threads, made_ahead, slices

Block: TypeAlias = np.ndarray | sparse.csr_array
Outcome = TypeVar("Outcome")

CHUNK_VALUES = 1 << 22
MOST_SINGLE_READS = 16
"""Reading more rows of a block one by one from a file takes longer than reading all of it."""
SAMPLED_CELLS = 2000
SAMPLED_STRETCHES = 4


@dataclass(frozen=True)
class Matrix:
    """Gives finite float32 blocks of cells, dense or CSR as stored. They may be views: never write to them."""

    matrix: Any
    name: str
    """How a user would write it: `X`, `raw.X` or `layers['counts']`."""

    def chunks(self, columns: np.ndarray | None = None) -> Iterator[tuple[slice, Block]]:
        """Yield consecutive cells, while the next are read."""
        matrix, columns = self._by_row(columns)
        return made_ahead(lambda rows: (rows, self.finite(_block(matrix, rows, columns))), _row_blocks(matrix))

    def map(
        self, function: Callable[[slice, Block], Outcome], columns: np.ndarray | None = None, *, label: str = ""
    ) -> list[Outcome]:
        """Return `function(rows, block)` for each of the `chunks`, which are read and worked on in threads."""
        matrix, columns = self._by_row(columns)
        return in_threads(
            lambda rows: function(rows, self.finite(_block(matrix, rows, columns))), _row_blocks(matrix), label=label
        )

    def rows(self, cells: np.ndarray, columns: np.ndarray | None = None) -> Block:
        """Return these cells, given as rising positions."""
        if _format(matrix := self.matrix) == "csc":
            return self.finite(sparse.csr_array(_whole_columns(matrix, columns)[cells], dtype=np.float32))
        parts = np.split(cells, cells.searchsorted([rows.stop for rows in _row_blocks(matrix)]))
        blocks = in_threads(lambda own: _some_rows(matrix, own, columns), [own for own in parts if len(own)])
        return self.finite(_stacked(blocks))

    def columns(self, columns: np.ndarray) -> sparse.csc_array:
        """Return these genes for all cells, as a matrix of its own."""
        matrix, (distinct, places) = self.matrix, np.unique(columns, return_inverse=True)
        if len(distinct) < len(columns):
            return self.columns(distinct)[:, places]
        if _format(matrix) == "csc":
            return self.finite(sparse.csc_array(_whole_columns(matrix, columns), dtype=np.float32))
        if _format(matrix) == "csr":
            blocks = _row_blocks(matrix)
            return self.finite(take_columns(lambda rows: _block(matrix, rows, None), blocks, columns, matrix.shape[1]))
        return sparse.vstack(self.map(lambda _, block: sparse.csr_array(block), columns), format="csr").tocsc()

    def dense(self, columns: np.ndarray) -> np.ndarray:
        """Return a few genes for all cells."""
        found = np.empty((self.matrix.shape[0], len(columns)), np.float32)

        def fill(rows: slice, block: Block) -> None:
            found[rows] = block if isinstance(block, np.ndarray) else block.toarray()

        self.map(fill, columns)
        return found

    @cached_property
    def sample(self) -> Block:
        """A few stretches of cells, or if stored by column some of the genes, to judge the values by. May hold NaN."""
        n_cells, n_genes = self.matrix.shape
        if _format(self.matrix) == "csc":
            genes = np.arange(0, n_genes, max(1, min(n_cells // SAMPLED_CELLS, n_genes // 20)))
            return sparse.csr_array(_whole_columns(self.matrix, genes), dtype=np.float32)
        length = max(1, min(SAMPLED_CELLS, int(CHUNK_VALUES / 4 / _values_per_cell(self.matrix))) // SAMPLED_STRETCHES)
        starts = range(0, n_cells, max(length, -(-n_cells // SAMPLED_STRETCHES))) or [0]
        blocks = [_block(self.matrix, slice(start, min(start + length, n_cells)), None) for start in starts]
        return _stacked(blocks)

    def finite(self, block: Any) -> Any:
        """Return a piece of the matrix, unless it holds NaN or infinity."""
        values = stored_values(block)
        if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
            raise ValueError(
                f"adata.{self.name} holds NaN or infinite values. Remove those cells or genes, or fill the values in."
            )
        return block

    def _by_row(self, columns: np.ndarray | None) -> tuple[Any, np.ndarray | None]:
        """Convert a CSC matrix, since taking rows from it would scan all of it for each block."""
        if _format(self.matrix) != "csc":
            return self.matrix, columns
        return _whole_columns(self.matrix, columns).tocsr(), None


def stored_values(block: Any) -> np.ndarray:
    """Return a dense block, or the entries of a sparse one."""
    return block.data if sparse.issparse(block) else block


def _format(matrix: Any) -> str:
    if hasattr(matrix, "dask"):
        return "csc" if _format(matrix._meta) == "csc" else "other"
    return getattr(matrix, "format", "other")


def _whole_columns(matrix: Any, columns: np.ndarray | None) -> Any:
    if columns is not None or not sparse.issparse(matrix):
        matrix = matrix[:, slice(None) if columns is None else columns]
    return matrix.compute() if hasattr(matrix, "dask") else matrix


def _values_per_cell(matrix: Any) -> float:
    if _format(matrix) != "csr":
        return max(matrix.shape[1], 1)
    stored = matrix.nnz if sparse.issparse(matrix) else matrix.group["data"].shape[0]
    return max(stored / max(matrix.shape[0], 1), 1)


def _row_blocks(matrix: Any) -> list[slice]:
    if hasattr(matrix, "dask"):  # a Dask chunk is read whole, however little of it is asked for
        ends = np.cumsum(matrix.chunks[0]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends[:-1]], ends, strict=True) if stop > start]
    return slices(matrix.shape[0], max(1, int(CHUNK_VALUES / _values_per_cell(matrix))))


def _stacked(blocks: list[Block]) -> Block:
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)


def _some_rows(matrix: Any, cells: np.ndarray, columns: np.ndarray | None) -> Block:
    """Return cells that lie within one block."""
    first, stop = int(cells[0]), int(cells[-1]) + 1
    if hasattr(matrix, "dask"):
        return _block(matrix, slice(first, stop), columns)[cells - first]
    if sparse.issparse(matrix) or isinstance(matrix, np.ndarray):
        found = matrix[cells]
    elif len(cells) <= MOST_SINGLE_READS:
        found = _stacked([_block(matrix, slice(cell, cell + 1), None) for cell in cells.tolist()])
    else:
        found = _block(matrix, slice(first, stop), None)[cells - first]
    return _block(found, slice(0, len(cells)), columns)


def _block(matrix: Any, rows: slice, columns: np.ndarray | None) -> Block:
    if _format(matrix) == "csr":  # slicing would copy rows in memory, and check those from disk
        parts = ("data", "indices", "indptr")
        data, indices, indptr = (getattr(matrix, p) if sparse.issparse(matrix) else matrix.group[p] for p in parts)
        pointers = indptr[rows.start : rows.stop + 1]
        stored = slice(int(pointers[0]), int(pointers[-1]))
        block = sparse.csr_array((len(pointers) - 1, matrix.shape[1]), dtype=np.float32)
        block.data, block.indices = data[stored].astype(np.float32, copy=False), indices[stored]
        block.indices = block.indices.astype(np.int32, copy=False)
        block.indptr = (pointers - pointers[0]).astype(np.int32, copy=False)
    else:
        block = matrix[rows]
    if hasattr(block, "dask"):
        block, columns = (block if columns is None else block[:, columns]).compute(), None
    if not sparse.issparse(block):
        return np.asarray(block if columns is None else np.take(block, columns, axis=1), np.float32)
    block = block if isinstance(block, sparse.csr_array) else sparse.csr_array(block)
    return (block if columns is None else block[:, columns]).astype(np.float32, copy=False)
