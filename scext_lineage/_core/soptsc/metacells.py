"""Small groups of like cells, on which the number of clusters is chosen whatever the number of cells."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.geometry.neighbors import nearest

METACELLS = 500
SAMPLED_PER_GROUP = 24
SEEDING_ROUNDS = 8
KMEANS_STEPS = 3


def metacells(features: np.ndarray, similarity: sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return each cell's group, of about `count`. Cells that no chain of similarity joins never share one."""
    if len(features) <= count:
        return np.arange(len(features))
    groups = kmeans_groups(features, count, rng)
    n_parts, part = connected_components(similarity, connection="strong")  # the quickest way for a symmetric matrix
    return groups if n_parts > count else renumbered(part * count + groups)


def kmeans_groups(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Split points into at most `count` compact groups. Seeds favour remote points, so rare kinds get their own."""
    sample = points[rng.permutation(len(points))[: SAMPLED_PER_GROUP * count]]
    seeds, remoteness = [], np.full(len(sample), 2.0)
    for batch in np.array_split(np.arange(count), min(SEEDING_ROUNDS, count)):
        odds = remoteness**4 + 1e-30
        seeds.append(sample[rng.choice(len(sample), len(batch), p=odds / odds.sum())])
        remoteness = np.minimum(remoteness, nearest(seeds[-1], sample, 1).distances[:, 0])
    centres = np.vstack(seeds)
    for _ in range(KMEANS_STEPS):
        centres = group_means(sample, nearest(centres, sample, 1).indices[:, 0])
    return renumbered(nearest(centres, points, 1).indices[:, 0])


def contracted(similarity: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """Return the summed similarity between each two groups."""
    total = np.zeros((int(groups.max()) + 1,) * 2)
    _add_entries(similarity.indptr, similarity.indices, similarity.data, groups.astype(np.int32), total)
    return total


@kernel
def _add_entries(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, groups: np.ndarray, total: np.ndarray
) -> None:
    for row in range(len(groups)):
        for entry in range(indptr[row], indptr[row + 1]):
            total[groups[row], groups[indices[entry]]] += values[entry]


def renumbered(groups: np.ndarray) -> np.ndarray:
    """Renumber the groups from 0 without gaps, in the same order."""
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
