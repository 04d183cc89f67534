"""Nearest neighbours by Euclidean distance: exact, or among the nearest groups of points when there are very many."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.parallel import in_threads, slices

BLOCK_ENTRIES = 1 << 17
FEWEST_BLOCK_ROWS = 32
TASK_ENTRIES = 1 << 20
MOST_TASK_ROWS = 4096
SEARCH_TASKS = 2
TASK_QUERIES = 125_000
MOST_EXACT = 5000
GROUP_SIZE = 128
LARGEST_GROUP = 4096
"""Only a heap of identical points is larger, and searching all of it would take quadratic time."""
GROUPS_SEARCHED = 12
CENTRE_GROUPS_SEARCHED = 5
REGIONS = 64
SAMPLED_PER_GROUP = 16
STRIDE = 32
DE_BRUIJN = 0x077CB531
LOWEST_BIT = np.argsort((DE_BRUIJN << np.arange(STRIDE)) % 2**32 >> 27).astype(np.uint8)
"""The place of a single bit, by the top five bits of its product with `DE_BRUIJN`."""


class Neighbors(NamedTuple):
    """One row a point, nearest first."""

    indices: np.ndarray
    distances: np.ndarray


class _Block(NamedTuple):
    """Reference points. A query's squared distances are `norms + query @ doubled`, plus its own norm."""

    names: np.ndarray
    norms: np.ndarray
    doubled: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, names: np.ndarray) -> "_Block":
        points = np.asarray(points, np.float32)
        return cls(names, np.einsum("ij,ij->i", points, points), np.ascontiguousarray(-2 * points.T))


def nearest(reference: np.ndarray, queries: np.ndarray, k: int) -> Neighbors:
    """Find the exact `k` nearest rows of `reference` to each query."""
    centre = reference.mean(axis=0)
    block, found = _Block.of(reference - centre, np.arange(len(reference))), _nothing_found(len(queries), k)

    def search(rows: slice) -> None:
        _compare(block, queries[rows] - centre, np.arange(rows.start, rows.stop), found)

    in_threads(search, slices(len(queries), int(np.clip(TASK_ENTRIES // len(reference), 1, MOST_TASK_ROWS))))
    return _with_roots(found)


def neighbors(points: np.ndarray, k: int) -> Neighbors:
    """Find each point's `k` nearest other points: exactly among up to `MOST_EXACT`, and else in linear time."""
    points = np.asarray(points - points.mean(axis=0), np.float32)
    found = _search(points, points, k + 1)
    others = found.indices != np.arange(len(points))[:, None]
    others[others.all(axis=1), -1] = False  # among identical points, a point may not have found itself
    return Neighbors(found.indices[others].reshape(-1, k), found.distances[others].reshape(-1, k))


def smallest_in_rows(values: np.ndarray, k: int) -> np.ndarray:
    """Return the columns of the `k` smallest values in each row of a square float32 matrix, in rising order."""
    found, zeros, numbers = _nothing_found(len(values), k), np.zeros(len(values), np.float32), np.arange(len(values))
    _keep_smallest(values, zeros, numbers, zeros, numbers, *found)
    return found.indices


def _search(reference: np.ndarray, queries: np.ndarray, k: int, n_searched: int = GROUPS_SEARCHED) -> Neighbors:
    """Compare each query with the groups whose centres are nearest, which are found in the same way."""
    if len(reference) <= max(MOST_EXACT, GROUP_SIZE * k // 2):
        return nearest(reference, queries, k)
    n_groups = len(reference) // GROUP_SIZE
    sample = reference[np.random.default_rng(0).choice(len(reference), SAMPLED_PER_GROUP * n_groups, replace=False)]
    centres = sample[:n_groups]
    for _ in range(2):
        centres = group_means(sample, _search(centres, sample, 1, CENTRE_GROUPS_SEARCHED).indices[:, 0])
    searched = _search(centres, queries, min(n_searched, len(centres)), CENTRE_GROUPS_SEARCHED).indices
    home = searched[:, 0] if queries is reference else _search(centres, reference, 1).indices[:, 0]

    found, groups = _nothing_found(len(queries), k), [group[:LARGEST_GROUP] for group in members(home)]
    blocks = [_Block.of(reference.take(group, axis=0), group) for group in groups]

    def search(rows: np.ndarray) -> None:
        own, best = queries.take(rows, axis=0), _nothing_found(len(rows), k)
        for visits in np.hsplit(searched[rows], [1]):  # the nearest group first, so that few others beat its points
            for block, visitors in zip(blocks, members(visits.ravel()) if visits.size else (), strict=False):
                if len(visitors):
                    visitors = visitors // visits.shape[1]
                    _compare(block, own.take(visitors, axis=0), visitors, best)
        found.indices[rows], found.distances[rows] = best

    # Queries that lie together visit the same few groups, which makes for few, large comparisons.
    region = nearest(centres[:REGIONS], centres, 1).indices[:, 0]
    together = np.argsort(
        (region.astype(np.int64) * len(centres) + np.arange(len(centres)))[searched[:, 0]], kind="stable"
    )
    in_threads(search, np.array_split(together, max(SEARCH_TASKS, len(queries) // TASK_QUERIES)))
    found = _with_roots(found)
    if (short := np.isinf(found.distances[:, -1])).any():
        found.indices[short], found.distances[short] = nearest(reference, queries[short], k)
    return found


def _nothing_found(n_queries: int, k: int) -> Neighbors:
    return Neighbors(np.zeros((n_queries, k), np.int32), np.full((n_queries, k), np.inf, np.float32))


def _with_roots(found: Neighbors) -> Neighbors:
    return Neighbors(found.indices, np.sqrt(np.maximum(found.distances, 0)))


def _compare(block: _Block, queries: np.ndarray, rows: np.ndarray, found: Neighbors) -> None:
    """Enter the block's points into the queries' `rows` of `found`, with squared distances."""
    queries = np.asarray(queries, np.float32)
    norms = np.einsum("ij,ij->i", queries, queries)
    for part in slices(len(queries), max(FEWEST_BLOCK_ROWS, BLOCK_ENTRIES // max(len(block.names), 1))):
        _keep_smallest(queries[part] @ block.doubled, block.norms, block.names, norms[part], rows[part], *found)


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
