"""Some columns of a CSR matrix in CSC form, on several threads and without a copy in between."""

from functools import partial

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.parallel import in_threads

PART_VALUES = 1 << 22


def take_columns(matrix: sparse.csr_array, columns: np.ndarray) -> sparse.csc_array:
    """Return distinct `columns` as float32. Each thread counts its rows' entries, and then puts them in their place."""
    place = np.full(matrix.shape[1], len(columns), np.uint32)
    place[columns] = np.arange(len(columns))
    bounds = np.append(np.unique(matrix.indptr.searchsorted(np.arange(0, matrix.nnz, PART_VALUES))), matrix.shape[0])
    cursors = np.zeros((len(bounds) - 1, len(columns) + 1), np.int64)

    def sweep(values: np.ndarray, cells: np.ndarray) -> None:
        part = partial(_sweep, matrix.data, matrix.indices, matrix.indptr, place, values, cells)
        in_threads(part, bounds[:-1], bounds[1:], cursors)

    sweep(np.empty(0, np.float32), np.empty(0, np.int32))
    starts = np.append(0, np.cumsum(cursors.sum(axis=0)))
    cursors[:] = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
    values, cells = np.empty(starts[-2], np.float32), np.empty(starts[-2], np.int32)
    sweep(values, cells)
    starts = starts[:-1].astype(np.int32 if len(values) < 2**31 else np.int64)
    return sparse.csc_array((values, cells, starts), (matrix.shape[0], len(columns)))


@kernel
def _sweep(
    data: np.ndarray,
    indices: np.ndarray,
    pointers: np.ndarray,
    place: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    first: int,
    stop: int,
    cursors: np.ndarray,
) -> None:
    """Advance each column's cursor over these rows, and copy the entries unless `values` is empty."""
    unwanted, wanted = len(cursors) - 1, np.empty(len(place), np.uint64)
    for row in range(first, stop):
        for start in range(pointers[row], pointers[row + 1], len(wanted)):
            # Listing the wanted entries first avoids a branch that the processor cannot predict.
            count, end = 0, start + len(wanted) if start + len(wanted) < pointers[row + 1] else pointers[row + 1]
            for entry in range(np.uint64(start), np.uint64(end)):
                wanted[count] = entry
                count += place[np.uint64(indices[entry])] != unwanted
            for number in range(count):
                column = place[indices[wanted[number]]]
                if len(values):
                    values[cursors[column]], cells[cursors[column]] = data[wanted[number]], row
                cursors[column] += 1
