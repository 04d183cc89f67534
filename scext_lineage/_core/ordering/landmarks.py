"""A sample of cells that stands in for all of them, and an ensemble of neighbour graphs over it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.pca import MOST_AXES, Axes, principal_axes
from scext_lineage._core.geometry.weights import axis_weights, main_axes, signal_share
from scext_lineage._core.ordering.doublets import like_doublets
from scext_lineage._core.ordering.resampled import SHORTEST_EDGE, ResampledGraph, neighbor_count, resampled_graphs
from scext_lineage._core.parallel import in_threads, slices, stream

MOST_LANDMARKS = 1500
"""All pairs are compared. Half as many order the cells a little worse."""
LANDMARKS_PER_STRATUM = 15
"""Enough for a rare group's landmarks to be one another's neighbours."""
LOCATING_VARIANCE = 0.995
"""The axes that hold the rest, once noise is muted, do not change which landmarks are near a cell."""
MOST_AROUND = 10
GRAPHS = (16, 64)
NODES_IN_ALL_GRAPHS = 24_000
"""Small data gets more graphs, because each is less certain."""
FARTHEST = 20
"""Times the spread of the cells. One beyond it would take over an axis and the precision of float32."""
BLOCK_CELLS = 16_384


class Landmarks(NamedTuple):
    """The sampled cells, their graphs, and the means to find any cell's place among them."""

    points: np.ndarray
    """All cells, as given."""
    cells: np.ndarray
    graphs: list[ResampledGraph]
    axes: Axes
    balance: np.ndarray
    """Weights of the axes under which the graphs are built: partly whitened, and with a total variance of 1."""
    denoising: np.ndarray
    """Weights under which a cell is matched to landmarks: each axis shrunk to its expected signal."""

    def balanced(self, cells: np.ndarray | slice) -> np.ndarray:
        """Return the cells' coordinates in the space of the graphs."""
        return self.axes.project(self.points[cells], self.balance)

    def around(self, cells: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells' nearest landmarks, with weights that are even in a cloud but do not reach across a gap."""
        used = self.denoising > 0
        axes = self.axes.only(used)
        own, queries = (axes.project(self.points[rows], self.denoising[used]) for rows in (self.cells, cells))
        found = nearest(own, queries, min(neighbor_count(len(own)) + 1, MOST_AROUND, len(own)))
        reach = 2 * found.distances[:, min(3, found.distances.shape[1] - 1), None] + SHORTEST_EDGE
        weights = np.exp(-np.square(found.distances / reach))
        return found.indices, weights / weights.sum(axis=1, keepdims=True)

    def spread(self, values: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """Interpolate one value a landmark to `cells`, or to all."""

        def interpolate(rows: slice) -> np.ndarray:
            near, weights = self.around(rows if cells is None else cells[rows])
            return np.einsum("ij,ij->i", values[near], weights)

        return np.concatenate(
            in_threads(interpolate, slices(len(self.points if cells is None else cells), BLOCK_CELLS))
        )


def place_landmarks(points: np.ndarray, seed: int = 0, kinds: Sequence[np.ndarray] = ()) -> Landmarks:
    """Sample landmarks, with some from each of the sets of cells in `kinds`, and link them.

    As given, one large component such as depth or the cell cycle can decide the route. So the components are partly
    whitened, and those that are noise are muted.
    """
    rng = stream(seed, 0)
    quota = int(np.clip(MOST_LANDMARKS // max(len(kinds), 1), 1, LANDMARKS_PER_STRATUM))
    drawn = [at_most(own, quota, rng) for own in kinds]
    cells = np.unique(np.concatenate([at_most(len(points), MOST_LANDMARKS, rng), *drawn]))
    cells = rng.permutation(with_few_copies(points, _without_far_cells(points, cells)))
    k = neighbor_count(len(cells))
    axes = principal_axes(points[cells], MOST_AXES)
    signal = signal_share(axes.project(points[cells]), min(10, 2 * k))
    balance = axis_weights(signal, axes.variances, trust=0.5, whitening=0.5)
    denoising = axis_weights(signal, axes.variances, trust=1, whitening=0)
    denoising *= np.isin(np.arange(len(signal)), main_axes(denoising, axes.variances, LOCATING_VARIANCE))

    count = int(np.clip(NODES_IN_ALL_GRAPHS // len(cells), *GRAPHS))
    balanced = axes.project(points[cells], balance)
    # Half the usual neighbours follow thin branches, and the ensemble does the averaging.
    graphs = resampled_graphs(balanced, max(k // 2, min(k, 3)), count, rng, like_doublets(balanced, rng))
    return Landmarks(points, cells, graphs, axes, balance, denoising)


def strata_of(groups: np.ndarray | None) -> list[np.ndarray]:
    """Return the cells of each numbered group, as `kinds`."""
    return [] if groups is None else [own for own in members(groups) if len(own)]


def at_most(cells: np.ndarray | int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` of the cells, or all of them, in random order. A number stands for that many cells."""
    return rng.choice(cells, min(count, cells if isinstance(cells, int) else len(cells)), replace=False)


def _without_far_cells(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    offsets = np.linalg.norm(points[cells] - np.median(points[cells[:: 1 + len(cells) // 200]], axis=0), axis=1)
    usual = np.quantile(offsets, 0.98, method="lower")
    return cells[offsets <= FARTHEST * usual] if usual > 0 else cells
