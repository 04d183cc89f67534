"""Nested clusters for every number of them."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.soptsc.splits import Joins, inherited, totals


class Hierarchy(NamedTuple):
    """Splits in the order in which they are made. All cells start in cluster 0, and split j makes cluster j + 1."""

    leaves: np.ndarray
    """Each cell's cluster once every split is made."""
    origins: np.ndarray
    """The cluster that each split divides."""
    odds: np.ndarray
    """That each split parts different clusters. Those above 1 come first."""

    @property
    def support(self) -> np.ndarray:
        """The odds as a chance."""
        return self.odds / (1 + self.odds)

    @property
    def n_supported(self) -> int:
        """The number of clusters that the data suggest."""
        return 1 + int((self.odds > 1).sum())

    def holders(self, n_clusters: int) -> np.ndarray:
        """Return the cluster that holds each leaf when there are `n_clusters`."""
        holders = np.arange(len(self.origins) + 1, dtype=np.int32)
        for leaf in range(n_clusters, len(holders)):
            holders[leaf] = holders[self.origins[leaf - 1]]
        return holders

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return each cell's cluster."""
        return self.holders(n_clusters)[self.leaves]

    def joins(self) -> Joins:
        """Return the splits as joins of the leaves, the last split first."""
        count = len(self.origins) + 1
        nodes, sides = np.arange(count), np.empty((count - 1, 2), np.intp)
        for join, made in enumerate(range(count - 1, 0, -1)):
            sides[join], nodes[self.origins[made - 1]] = nodes[[self.origins[made - 1], made]], count + join
        return Joins(sides, self.odds[::-1])


def ordered(joins: Joins, groups: np.ndarray) -> Hierarchy:
    """Undo the joins of these groups of cells: the supported ones by their weight, and then the rest by their odds.

    The weight is the log odds times the cells that are parted. By odds alone, a few clusters would be a few outliers.
    """
    odds, count = inherited(joins), len(joins.odds) + 1
    sizes = totals(joins.sides, np.bincount(groups, minlength=count))[joins.sides]
    weights = np.log(np.maximum(odds, 1)) * sizes.prod(axis=1) / sizes.sum(axis=1)
    ranks = inherited(Joins(joins.sides, np.minimum(odds, 1) + weights))
    numbers, origins, made = np.zeros(2 * count - 1, np.int32), [], []
    waiting = [(-ranks[-1], count - 2)] if count > 1 else []
    while waiting:
        join = heappop(waiting)[1]
        origins.append(numbers[count + join])
        made.append(odds[join])
        numbers[joins.sides[join]] = origins[-1], len(origins)
        for below in joins.sides[join] - count:
            if below >= 0:
                heappush(waiting, (-ranks[below], below))
    return Hierarchy(numbers[groups], np.array(origins, np.int32), np.array(made, np.float64))


def deepened(hierarchy: Hierarchy, features: np.ndarray, n_leaves: int) -> Hierarchy:
    """Halve the largest leaf along its longest axis, with no support, until there are `n_leaves`."""
    if n_leaves <= len(hierarchy.origins) + 1:
        return hierarchy
    leaves, origins, cells = hierarchy.leaves.copy(), list(hierarchy.origins), members(hierarchy.leaves)
    while len(cells) < n_leaves:
        largest = int(np.argmax([len(own) for own in cells]))
        points = features[cells[largest]]
        along = principal_axes(points, 1).project(points)[:, 0]
        first, second = np.array_split(cells[largest][np.argsort(along, kind="stable")], 2)
        leaves[second], cells[largest] = len(cells), np.sort(first)
        cells.append(np.sort(second))
        origins.append(largest)
    odds = np.pad(hierarchy.odds, (0, len(origins) - len(hierarchy.odds)))
    return Hierarchy(leaves, np.array(origins, np.int32), odds)


def by_size(labels: np.ndarray, n_clusters: int = 0) -> np.ndarray:
    """Return each cluster's rank, from 0 for the largest."""
    return np.argsort(np.argsort(-np.bincount(labels, minlength=n_clusters), kind="stable")).astype(np.int32)
