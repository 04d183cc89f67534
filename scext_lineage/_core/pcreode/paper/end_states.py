"""Step 3, second half: end states, by k-means on the cells of low closeness."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.geometry.kmeans import Partition, kmeans, lloyd
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.parallel import slices

MOST_CLUSTERS = 10
"""The largest K that silhouettes judge, which the paper leaves open. Doubled, it is twice its largest tree's ends."""
RESTARTS, LLOYD_STEPS = 10, 30
"""Enough for k-means to find its best partition, so that runs differ by their cells and not by its luck."""
RESTARTS_FOR_SILHOUETTE = 2
"""The K that wins is one whose clusters are clear, and those k-means rarely misses."""
BLOCK_CELLS = 256


def end_states(
    points: np.ndarray,
    closeness: np.ndarray,
    protected: Sequence[np.ndarray],
    rng: np.random.Generator,
    *,
    sparse: bool,
) -> np.ndarray:
    """Return at least two cells: those nearest to the centroids of twice as many clusters as silhouettes favour.

    For `sparse` data the threshold on standardised closeness is 1 instead of 0, and K is not doubled.
    A `protected` group that holds none of these cells adds one of its own.
    """
    fringe = points[closeness <= closeness.mean() + sparse * closeness.std()]
    counts = range(2, max(min(MOST_CLUSTERS, len(fringe) - 1), 2) + 1)
    partitions = [_best_partition(fringe, k, rng, RESTARTS_FOR_SILHOUETTE) for k in counts]
    best = counts[silhouettes(fringe, [partition.labels for partition in partitions]).argmax()]
    centres = _best_partition(fringe, best if sparse else 2 * best, rng, RESTARTS).centres
    ends = np.unique(nearest(points, centres, 1).indices)
    for members in protected:
        if not np.isin(ends, members).any():
            outer = members[closeness[members] <= np.median(closeness[members])]
            ends = np.append(ends, outer[distances(points[outer].mean(axis=0)[None], points[outer]).argmin()])
    if len(ends) == 1:
        away = distances(points[ends], points)[0]
        away[ends] = -1
        ends = np.append(ends, away.argmax())
    return ends


def silhouettes(points: np.ndarray, labelings: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean silhouette of each labelling, from one pass over the distances."""
    members = [labels[:, None] == np.arange(labels.max() + 1) for labels in labelings]
    stacked = np.hstack(members).astype(np.float32)
    columns = np.asfortranarray(points)
    sums = np.vstack([distances(points[rows], columns) @ stacked for rows in slices(len(points), BLOCK_CELLS)])
    found = []
    for own, to_cluster in zip(members, np.hsplit(sums, np.cumsum([m.shape[1] for m in members])), strict=False):
        sizes = own.sum(axis=0)
        companions = own @ sizes - 1
        within = to_cluster[own] / np.maximum(companions, 1)
        between = np.where(own, np.inf, to_cluster / sizes).min(axis=1)
        defined = (companions > 0) & (between > 0) & (len(sizes) > 1)
        found.append(((between - within)[defined] / np.maximum(between, within)[defined]).sum() / len(points))
    return np.array(found)


def _best_partition(points: np.ndarray, k: int, rng: np.random.Generator, restarts: int) -> Partition:
    tries = [kmeans(points, k, rng) for _ in range(restarts)]
    best = min(tries, key=lambda tried: np.square(points - tried.centres[tried.labels], dtype=float).sum())
    return lloyd(points, best.centres, LLOYD_STEPS)
