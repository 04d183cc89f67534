"""Sums of expression for groups of cells, gathered in one pass over blocks of rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel

NONZERO, SUM, SQUARES, CUBES = range(4)
VALUES_AT_ONCE = 1 << 18


class Moments(NamedTuple):
    """All that curves and tests need to know about the cells."""

    sizes: np.ndarray
    """Cells in each group."""
    sums: np.ndarray
    """Groups by features by the four sums `NONZERO`, `SUM`, `SQUARES` and `CUBES`."""

    @property
    def means(self) -> np.ndarray:
        return self.sums[..., SUM] / self.sizes[:, None]

    @property
    def nonzero_shares(self) -> np.ndarray:
        return self.sums[..., NONZERO] / self.sizes[:, None]

    @property
    def scatter(self) -> np.ndarray:
        """Sum of squares about each group's mean."""
        return np.maximum(self.sums[..., SQUARES] - self.sums[..., SUM] * self.means, 0)

    @property
    def cubed_scatter(self) -> np.ndarray:
        """Sum of cubes about each group's mean."""
        means = self.means
        return self.sums[..., CUBES] - means * (3 * self.sums[..., SQUARES] - 2 * means * self.sums[..., SUM])

    def take(self, groups: np.ndarray) -> Self:
        return type(self)(self.sizes[groups], self.sums[groups])

    def pooled(self, parts: Iterable[np.ndarray]) -> Self:
        """One group for each set of groups in `parts`."""
        weights = sparse.csr_array([np.bincount(part, minlength=len(self.sizes)) for part in parts], dtype=np.float64)
        sums = weights @ self.sums.reshape(len(self.sizes), -1)
        return type(self)(weights @ self.sizes, sums.reshape(-1, *self.sums.shape[1:]))


def group_moments(blocks: Iterable[Any], groups: np.ndarray, n_features: int, n_groups: int = 0) -> Moments:
    """Sum consecutive blocks of rows, dense or sparse, by each row's group. Group -1 is skipped."""
    groups = np.ascontiguousarray(groups, np.int64)
    sizes = np.bincount(groups[groups >= 0], minlength=n_groups).astype(np.float64)
    sums = np.zeros((len(sizes), n_features, 4))
    start = 0
    for block in blocks:
        rows = groups[start : start + block.shape[0]]
        start += len(rows)
        if sparse.issparse(block):
            _add_sparse(*csr_parts(block), rows, sums)
        else:
            step = max(1, VALUES_AT_ONCE // max(n_features, 1))
            for part in (slice(first, first + step) for first in range(0, len(rows), step)):
                _add_dense(np.require(block[part], np.float64, ["C", "W", "E"]), rows[part], sums)
    return Moments(sizes, sums)


def csr_parts(block: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a sparse block's pointers, columns and values, in the types that the kernels are compiled for."""
    csr = block.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    columns, values = np.require(csr.indices, np.int32, ["C", "W"]), np.require(csr.data, np.float32, ["C", "W"])
    return csr.indptr.astype(np.int64), columns, values


@kernel
def _add_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(groups)):
        if groups[row] >= 0:
            for entry in range(indptr[row], indptr[row + 1]):
                _add(sums, groups[row], np.int64(indices[entry]), np.float64(data[entry]))


@kernel
def _add_dense(values: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(groups)):
        if groups[row] >= 0:
            for feature in range(values.shape[1]):
                _add(sums, groups[row], feature, values[row, feature])


@kernel
def _add(sums: np.ndarray, group: int, feature: int | np.int64, value: float) -> None:
    sums[group, feature, NONZERO] += value != 0
    sums[group, feature, SUM] += value
    sums[group, feature, SQUARES] += value * value
    sums[group, feature, CUBES] += value * value * value
