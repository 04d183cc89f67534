"""A random walk among a sample of the cells that goes forward in time."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.pca import Axes, principal_axes
from scext_lineage._core.geometry.weights import axis_weights, main_axes, signal_share

MOST_AXES = 50
KEPT_VARIANCE = 0.98
"""Of the weighted axes: the rest hardly changes which cells are neighbours, and would cost time."""
WHITENING = 0.3
"""The power of its spread that an axis is divided by: fates often differ in smaller components than time does."""
NEIGHBORS_PER_ROOT = 0.75
"""Times the root of the sample's size: 29 of 1,500, as many as Palantir and CellRank's tutorials take."""
FEWEST_NEIGHBORS = 8
FORWARD_BIAS = 2.0
"""The log odds for a step of typical size to be forward. With more, cells commit earlier than in simulated truth."""
GAP = 2.0
"""A step to a cell is across a gap if it is this many times the distance to that cell's farthest neighbour."""
TINY = 1e-12


class WeightedAxes(NamedTuple):
    """Principal axes, weighted by their signal."""

    axes: Axes
    weights: np.ndarray

    def project(self, coordinates: np.ndarray) -> np.ndarray:
        """Return cells in this space."""
        return self.axes.project(coordinates, self.weights)


class Sample(NamedTuple):
    """Some cells, and each one's neighbours among them."""

    cells: np.ndarray
    space: WeightedAxes
    points: np.ndarray
    near: np.ndarray
    distances: np.ndarray

    @property
    def n_closest(self) -> int:
        """A third of the neighbours: these seldom lie in another population."""
        return 1 + self.near.shape[1] // 3

    def across_gap(self, near: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Tell which steps to the sampled cells `near` come from outside their population."""
        return distances > GAP * np.maximum(self.distances[near, -1], np.median(self.distances[:, -1]))


def linked_sample(coordinates: np.ndarray, cells: np.ndarray, n_branches: int = 1) -> Sample:
    """Find the neighbours among two or more shuffled `cells`, and no more than half a branch holds."""
    k = min(NEIGHBORS_PER_ROOT * np.sqrt(len(cells)), max(len(cells) / n_branches / 2, FEWEST_NEIGHBORS))
    k = int(np.clip(k, 1, len(cells) - 1))
    axes = principal_axes(coordinates[cells], MOST_AXES)
    share = signal_share(axes.project(coordinates[cells]), 1 + k // 3)
    weights = axis_weights(share, axes.variances, trust=1, whitening=WHITENING)
    kept = main_axes(weights, axes.variances, KEPT_VARIANCE)
    space = WeightedAxes(axes.only(kept), weights[kept])
    points = space.project(coordinates[cells])
    found = nearest(points, points, k + 1)
    return Sample(cells, space, points, found.indices[:, 1:], found.distances[:, 1:])


def step_probabilities(sample: Sample, time: np.ndarray, drift: np.ndarray | None) -> sparse.csr_array:
    """Return the sample by itself: steps to near cells are likely, and more so the later these are or along `drift`."""
    size, width = len(sample.cells), np.square(sample.distances[:, sample.n_closest - 1]) + TINY
    closeness = np.exp(-np.minimum(2 * np.square(sample.distances) / (width[:, None] + width[sample.near]), 20))
    steps = by_neighbor(closeness, sample.near, size)
    steps = sparse.csr_array(steps + steps.T)
    source, target = np.repeat(np.arange(size), np.diff(steps.indptr)), steps.indices

    def in_typical_steps(progress: np.ndarray) -> np.ndarray:
        return progress / (np.sqrt(np.bincount(source, progress**2) / np.bincount(source)) + TINY)[source]

    forward = in_typical_steps(time[target] - time[source])
    if drift is not None:
        forward += in_typical_steps(np.einsum("ij,ij->i", sample.points[target] - sample.points[source], drift[source]))
    steps.data *= expit(FORWARD_BIAS * forward)
    steps.data /= np.bincount(source, steps.data)[source]
    return steps


def by_neighbor(values: np.ndarray, near: np.ndarray, n_sampled: int) -> sparse.csr_array:
    """Return a matrix of cells by sampled cells, from one value for each of a cell's neighbours."""
    starts = near.shape[1] * np.arange(len(near) + 1)
    return sparse.csr_array((values.ravel(), near.ravel(), starts), (len(near), n_sampled), copy=True)


def net_drift(sample: Sample, coordinates: np.ndarray, transitions: sparse.csr_array) -> np.ndarray:
    """Return the direction in which a directed graph between all cells carries the cells around each sampled one.

    Only the excess of one direction over the other counts, so a symmetric graph carries nothing.
    """
    flow = sparse.coo_array(transitions[sample.cells] - transitions[:, sample.cells].T)
    moves = sample.space.project(coordinates[flow.col]) - sample.points[flow.row]
    drift = np.zeros_like(sample.points)
    np.add.at(drift, flow.row, flow.data[:, None] * moves)
    around = drift + drift[sample.near].sum(axis=1)
    return around / (np.abs(around).max() or 1)
