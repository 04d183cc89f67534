"""Some columns of a CSR matrix in CSC form, on several threads and without a copy in between."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.parallel import in_threads


def take_columns(
    read: Callable[[slice], sparse.csr_array], blocks: Sequence[slice], columns: np.ndarray, n_columns: int
) -> sparse.csc_array:
    """Return distinct `columns` as float32. Each block is read twice: to count its entries, and to copy them."""
    place = np.full(n_columns, len(columns), np.uint32)
    place[columns] = np.arange(len(columns))
    cursors = np.zeros((len(blocks), len(columns) + 1), np.int64)
    values, cells = np.empty(0, np.float32), np.empty(0, np.int32)

    def sweep(rows: slice, own: np.ndarray) -> None:
        block = read(rows)
        _sweep(block.data, block.indices, block.indptr, place, values, cells, rows.start, own)

    in_threads(sweep, blocks, cursors)
    starts = np.append(0, np.cumsum(cursors.sum(axis=0)))
    cursors[:] = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
    values, cells = np.empty(starts[-2], np.float32), np.empty(starts[-2], np.int32)
    in_threads(sweep, blocks, cursors)
    starts = starts[:-1].astype(np.int32 if len(values) < 2**31 else np.int64)
    return sparse.csc_array((values, cells, starts), (blocks[-1].stop, len(columns)))


@kernel
def _sweep(
    data: np.ndarray,
    indices: np.ndarray,
    pointers: np.ndarray,
    place: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    first: int,
    cursors: np.ndarray,
) -> None:
    """Advance each column's cursor over these rows, and copy the entries unless `values` is empty."""
    unwanted, wanted = len(cursors) - 1, np.empty(len(place), np.uint64)
    for row in range(len(pointers) - 1):
        for start in range(pointers[row], pointers[row + 1], len(wanted)):
            # Listing the wanted entries first avoids a branch that the processor cannot predict.
            count, end = 0, start + len(wanted) if start + len(wanted) < pointers[row + 1] else pointers[row + 1]
            for entry in range(np.uint64(start), np.uint64(end)):
                wanted[count] = entry
                count += place[np.uint64(indices[entry])] != unwanted
            for number in range(count):
                column = place[indices[wanted[number]]]
                if len(values):
                    values[cursors[column]], cells[cursors[column]] = data[wanted[number]], first + row
                cursors[column] += 1
