"""The exact nearest of some reference points, by Euclidean distance."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.parallel import in_threads, slices

BLOCK_ENTRIES = 1 << 16
"""Distances that are computed at once, which stay in the processor's cache until they are read."""
BLOCK_COLUMNS = 1024
FEWEST_BLOCK_ROWS = 128
TASK_ENTRIES = 1 << 21
MOST_TASK_ROWS = 8192
STRIDE = 32
DE_BRUIJN = 0x077CB531
LOWEST_BIT = np.argsort((DE_BRUIJN << np.arange(STRIDE)) % 2**32 >> 27).astype(np.uint8)
"""The place of a single bit, by the top five bits of its product with `DE_BRUIJN`."""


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
            _keep_smallest(queries[part] @ self.doubled, self.norms, self.names, norms[part], rows[part], *found)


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
    """Insert into sorted rows. Most of the work is in loops of fixed length, which run as vector instructions."""
    last, width = indices.shape[1] - 1, products.shape[1]
    lanes = np.empty(STRIDE, np.float32)
    for i in range(len(rows)):
        row, own = rows[i], query_norms[i]
        bound = values[row, last]
        if bound == np.inf and last < STRIDE <= width:  # the k-th least of some minima is at least the k-th least value
            for step in range(STRIDE):
                lanes[step] = np.inf
            for start in range(0, width - STRIDE + 1, STRIDE):
                for step in range(STRIDE):
                    at = np.uint64(start + step)
                    value = norms[at] + products[i, at] + own
                    lanes[step] = value if value < lanes[step] else lanes[step]
            for lane in range(STRIDE):
                value, rank = lanes[lane], 0
                for step in range(STRIDE):
                    rank += lanes[step] <= value
                bound = value if (rank > last) & (value < bound) else bound
        for start in range(0, width, STRIDE):
            within = np.uint32(0)  # one bit a column
            if start + STRIDE <= width:
                for step in range(STRIDE):
                    at = np.uint64(start + step)
                    within = np.uint32(within | (norms[at] + products[i, at] + own <= bound) << step)
            else:
                within = np.uint32((1 << (width - start)) - 1)
            while within:
                at = np.uint64(
                    start + LOWEST_BIT[np.uint32((within & (~within + np.uint32(1))) * np.uint32(DE_BRUIJN)) >> 27]
                )
                within = np.uint32(within & (within - 1))
                value, slot = norms[at] + products[i, at] + own, last
                if value < values[row, last]:
                    while slot > 0 and values[row, slot - 1] > value:
                        values[row, slot], indices[row, slot] = values[row, slot - 1], indices[row, slot - 1]
                        slot -= 1
                    values[row, slot], indices[row, slot] = value, names[at]
                    bound = min(bound, values[row, last])
