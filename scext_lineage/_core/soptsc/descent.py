"""Settling the border of every split, so that the clusters are as sharp for any number of them.

So far borders were settled piece against piece. The two sides of a split rest on more cells.
"""

import numpy as np

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.soptsc.borders import BLOCK_CELLS, group_sums
from scext_lineage._core.soptsc.pieces import Links
from scext_lineage._core.soptsc.splits import totals

STEPS = 3
RIDGE = 3.0
"""Times the mean variance, added in every direction. A side is far from Gaussian, so its shape is trusted little."""
MOST_LEAN = 1.0
"""The log odds that a cell's place can set against its neighbours' votes. A side of many types has no telling mean."""
MOST_SAMPLED = 500
"""Cells of a leaf, for its scatter."""
BLOCK_JOINS = 64


def descended(features: np.ndarray, graph: Links, sides: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Send each cell down the tree of these joins, to the likelier side wherever its neighbours lie on both.

    The two sides are Gaussians with one covariance, and the neighbours' votes are the prior. No leaf is emptied.
    """
    count, leaves = len(sides) + 1, leaves.astype(np.int32)
    if count == 1:
        return leaves
    parents, precisions = np.zeros(2 * count - 1, np.intp), _precisions(features, sides, leaves)
    parents[sides] = np.arange(count, 2 * count - 1)[:, None]
    tree = sides, parents, _spans(sides)

    def choose(rows: slice) -> None:
        _descend(rows.start, rows.stop, *graph, features, slopes, intercepts, *tree, MOST_LEAN, leaves, chosen)

    for _ in range(STEPS):
        sizes, means = (part[sides] for part in _nodes(features, sides, leaves))
        slopes = (precisions @ (means[:, 1] - means[:, 0])[..., None])[..., 0]
        intercepts, chosen = (
            np.log(sizes[:, 1] / sizes[:, 0]) - (slopes * means.mean(axis=1)).sum(axis=1),
            leaves.copy(),
        )
        in_threads(choose, slices(len(leaves), BLOCK_CELLS))
        while (emptied := np.bincount(chosen, minlength=count) == 0).any():
            chosen = np.where(emptied[leaves], leaves, chosen)
        leaves = chosen
    return leaves


def _nodes(features: np.ndarray, sides: np.ndarray, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the size and the mean of each leaf, and then of each join."""
    sizes = totals(sides, np.bincount(leaves))
    return sizes, (totals(sides, group_sums(features, leaves)) / sizes[:, None]).astype(np.float32)


def _precisions(features: np.ndarray, sides: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return the inverse of the covariance within the two sides of each join."""
    count, width, cells = len(sides) + 1, features.shape[1], members(leaves)
    (sizes, means), found = _nodes(features, sides, leaves), np.zeros((count - 1, width, width), np.float32)

    def add_leaves(joins: slice) -> None:
        for row, side in np.argwhere(sides[joins] < count):
            leaf = sides[joins][row, side]
            residuals = features.take(cells[leaf][:: -(-sizes[leaf] // MOST_SAMPLED)], axis=0) - means[leaf]
            found[joins][row] += residuals.T @ residuals * float(sizes[leaf] / len(residuals))

    def invert(joins: slice) -> None:
        covariances = found[joins] / sizes[count:][joins, None, None]
        ridges = RIDGE * covariances.trace(axis1=1, axis2=2) / width + 1e-6
        found[joins] = np.linalg.inv(covariances + ridges[:, None, None] * np.eye(width))

    in_threads(add_leaves, slices(count - 1, BLOCK_JOINS))
    for join, side in np.argwhere(sides >= count):
        first, second = sides[below := sides[join, side] - count]
        step, weight = means[first] - means[second], float(sizes[first] * sizes[second] / sizes[count + below])
        found[join] += found[below] + np.outer(weight * step, step)
    in_threads(invert, slices(count - 1, BLOCK_JOINS))
    return found


def _spans(sides: np.ndarray) -> np.ndarray:
    """Return each node's first place, and the one after its last, among the leaves from left to right."""
    count = len(sides) + 1
    widths, starts = totals(sides, np.ones(count, np.intp)), np.zeros(2 * count - 1, np.intp)
    for join in range(count - 2, -1, -1):
        starts[sides[join]] = starts[count + join], starts[count + join] + widths[sides[join, 0]]
    return np.column_stack([starts, starts + widths])


@summing_kernel
def _descend(
    first: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    slopes: np.ndarray,
    intercepts: np.ndarray,
    sides: np.ndarray,
    parents: np.ndarray,
    spans: np.ndarray,
    most_lean: float,
    leaves: np.ndarray,
    chosen: np.ndarray,
) -> None:
    count = len(sides) + 1
    votes, met = np.zeros(count), np.zeros(count + 1, np.uint32)
    for cell in range(first, stop):
        own, every = np.float32(0), np.float32(0)
        for entry in range(indptr[cell], indptr[cell + 1]):
            own += weights[entry] * np.float32(leaves[indices[entry]] == leaves[cell])
            every += weights[entry]
        if own >= (every - own) * np.exp(most_lean):  # no lean could move it
            continue
        n_met = 0
        for entry in range(indptr[cell], indptr[cell + 1]):
            leaf = np.uint32(leaves[indices[entry]])
            met[n_met] = leaf
            n_met += votes[leaf] == 0
            votes[leaf] += weights[entry] + 1e-12
        while n_met > 1:
            node = np.intp(met[0])
            for number in range(1, n_met):  # up to the split that parts these leaves first
                while not spans[node, 0] <= spans[met[number], 0] < spans[node, 1]:
                    node = parents[node]
            join, for_first, for_second, product = node - count, 0.0, 0.0, np.float32(0)
            middle = spans[sides[join, 1], 0]
            for number in range(n_met):
                if spans[met[number], 0] < middle:
                    for_first += votes[met[number]]
                else:
                    for_second += votes[met[number]]
            for axis in range(features.shape[1]):
                product += features[cell, axis] * slopes[join, axis]
            lean = min(max(product + intercepts[join], -most_lean), most_lean)
            to_first, n_kept = for_second * np.exp(lean) < for_first, 0
            for number in range(n_met):
                if (spans[met[number], 0] < middle) == to_first:
                    met[n_kept] = met[number]
                    n_kept += 1
                else:
                    votes[met[number]] = 0
            n_met = n_kept
        chosen[cell], votes[met[0]] = met[0], 0
