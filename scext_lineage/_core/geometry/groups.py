"""Points that are sorted into numbered groups."""

import numpy as np
from scipy import sparse


def indicator(groups: np.ndarray, n_groups: int | None = None) -> sparse.csr_array:
    """Return a matrix of points by groups, with a 1 in each row. Give `n_groups` if the last ones may be empty."""
    ones, starts = np.ones(len(groups), np.float32), np.arange(len(groups) + 1, dtype=np.int32)
    return sparse.csr_array((ones, groups, starts), None if n_groups is None else (len(groups), n_groups))


def group_means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean point of each group that has any."""
    sizes = np.bincount(groups)
    return (indicator(groups).T @ points)[sizes > 0] / sizes[sizes > 0, None].astype(np.float32)


def members(groups: np.ndarray) -> list[np.ndarray]:
    """Return the positions of each group's points."""
    by_group = indicator(groups).tocsc()
    return np.split(by_group.indices.astype(np.intp), by_group.indptr[1:-1])


def ranks_within(sizes: np.ndarray) -> np.ndarray:
    """Return each point's place in its group, for points sorted into groups of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def renumbered(groups: np.ndarray) -> np.ndarray:
    """Renumber the groups from 0 without gaps, in the same order."""
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
