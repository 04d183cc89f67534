"""The exact nearest of some reference points, by Euclidean distance."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.parallel import in_threads, slices

BLOCK_ENTRIES = 1 << 16
"""Distances that are computed at once, which stay in the processor's cache until they are read."""
BLOCK_COLUMNS = 4096
FEWEST_BLOCK_ROWS = 128
TASK_ENTRIES = 1 << 21
MOST_TASK_ROWS = 8192
VECTOR = 32
"""Loops of a multiple of this length run wholly as vector instructions."""
MOST_LANES = 256


class Neighbors(NamedTuple):
    """One row a point, nearest first."""

    indices: np.ndarray
    distances: np.ndarray

    @classmethod
    def none(cls, n_queries: int, k: int) -> "Neighbors":
        """Return rows in which nothing is found yet."""
        return cls(np.zeros((n_queries, k), np.int32), np.full((n_queries, k), np.inf, np.float32))

    def with_roots(self) -> "Neighbors":
        """Turn squared distances into distances, in place."""
        np.sqrt(np.maximum(self.distances, 0, out=self.distances), out=self.distances)
        return self


class Block(NamedTuple):
    """Reference points, measured from an origin near them, which keeps float32 precise."""

    names: np.ndarray
    origin: np.ndarray
    norms: np.ndarray
    doubled: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, names: np.ndarray, origin: np.ndarray) -> "Block":
        """Prepare `points`, which will be reported as `names`."""
        points = np.asarray(points - origin, np.float32)
        return cls(names, origin, np.einsum("ij,ij->i", points, points), -2 * points.T)

    def enter(self, queries: np.ndarray, rows: np.ndarray, found: Neighbors) -> None:
        """Enter the points into the queries' `rows` of `found`, with squared distances."""
        queries = np.asarray(queries - self.origin, np.float32)
        norms = np.einsum("ij,ij->i", queries, queries)
        for part in slices(len(queries), max(FEWEST_BLOCK_ROWS, BLOCK_ENTRIES // max(len(self.names), 1))):
            products = queries[part] @ self.doubled
            _keep_smallest(products, self.norms, self.names, norms[part], rows[part], *found)


def nearest(reference: np.ndarray, queries: np.ndarray, k: int) -> Neighbors:
    """Find the `k` nearest rows of `reference` to each query, in time that grows with the product of their numbers."""
    found, parts = Neighbors.none(len(queries), k), slices(len(reference), max(BLOCK_COLUMNS, 4 * k))
    origin = np.median(reference[:: 1 + len(reference) // 64], axis=0)  # one far point would drag the mean away

    def block(part: slice) -> Block:
        return Block.of(reference[part], np.arange(part.start, part.stop), origin)

    # A long reference is prepared anew by each task, so that it is never copied whole.
    blocks = list(map(block, parts)) if len(reference) <= len(queries) else None

    def search(rows: slice) -> None:
        for own in blocks or map(block, parts):
            own.enter(queries[rows], np.arange(rows.start, rows.stop), found)

    step = int(np.clip(TASK_ENTRIES // len(reference), 2 * FEWEST_BLOCK_ROWS, MOST_TASK_ROWS))
    in_threads(search, slices(len(queries), step))
    return found.with_roots()


def smallest_in_rows(values: np.ndarray, k: int) -> np.ndarray:
    """Return the columns of the `k` smallest values in each row of a square float32 matrix, in rising order."""
    found, zeros, numbers = Neighbors.none(len(values), k), np.zeros(len(values), np.float32), np.arange(len(values))
    _keep_smallest(values, zeros, numbers, zeros, numbers, *found)
    return found.indices


@kernel
def _keep_smallest(
    products: np.ndarray,
    norms: np.ndarray,
    names: np.ndarray,
    query_norms: np.ndarray,
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Insert into sorted rows.

    Vector instructions flag the values within a row's bound, and the flags are then read eight at a time. For a first
    bound, columns are dealt to lanes: the k-th least of the lanes' minima is at least the k-th least value.
    """
    last, width, eight = indices.shape[1] - 1, np.uint64(products.shape[1]), np.uint64(8)
    n_lanes = np.uint64(min((2 * last // VECTOR + 1) * VECTOR, MOST_LANES, products.shape[1]))
    least, words = np.empty(n_lanes + width, np.float32), np.zeros(products.shape[1] // 8 + 1, np.uint64)
    flags, flagged, small = words.view(np.uint8), np.empty(len(words), np.uint64), np.empty(width + eight, np.uint64)
    for lane in range(n_lanes):
        least[lane] = np.inf
    for i in range(len(rows)):
        line, own, row = products[i], query_norms[i], np.uint64(rows[i])
        bound = values[row, last]
        if bound == np.inf:
            for at in range(width):
                value = norms[at] + line[at] + own
                least[n_lanes + at] = value if value < least[at] else least[at]
            for lane in range(n_lanes):
                value, rank = least[width + lane], np.int32(0)
                for other in range(n_lanes):
                    rank = np.int32(rank + (least[width + other] <= value))
                bound = value if (rank > last) & (value < bound) else bound
        for at in range(width):
            flags[at] = norms[at] + line[at] + own <= bound
        n_flagged, count = np.uint64(0), np.uint64(0)
        for word in range(np.uint64(len(words))):
            flagged[n_flagged] = eight * word
            n_flagged += np.uint64(words[word] != 0)
        for number in range(n_flagged):
            for offset in range(eight):
                small[count] = flagged[number] + offset
                count += np.uint64(flags[flagged[number] + offset])
        for number in range(count):
            value = norms[small[number]] + line[small[number]] + own
            if value < values[row, last]:
                slot = last
                while slot > 0 and values[row, np.uint64(slot - 1)] > value:
                    here, before = np.uint64(slot), np.uint64(slot - 1)
                    values[row, here], indices[row, here] = values[row, before], indices[row, before]
                    slot -= 1
                values[row, slot], indices[row, slot] = value, names[small[number]]
