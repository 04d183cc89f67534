"""A sample of cells that stands in for all of them, and an ensemble of neighbour graphs over it."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.groups import ranks_within
from scext_lineage._core.geometry.neighbors import nearest, neighbors
from scext_lineage._core.graph.resampled import SHORTEST_EDGE, ResampledGraph, resampled_graphs
from scext_lineage._core.parallel import in_threads

MOST_LANDMARKS = 1500
LANDMARKS_PER_STRATUM = 15
MOST_DIMENSIONS = 50
MOST_AROUND = 10
GRAPHS_PER_GEOMETRY = (16, 64)
NODES_PER_GEOMETRY = 24_000


class Landmarks(NamedTuple):
    """The sampled cells, their graphs, and where every cell lies among them."""

    cells: np.ndarray
    graphs: list[ResampledGraph]
    around: np.ndarray
    """Cells by their nearest landmarks."""
    weights: np.ndarray
    """The share of each of those landmarks in the cell's value."""

    def spread(self, values: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Interpolate one value a landmark to the cells."""
        return np.einsum("ij,ij->i", values[self.around[cells]], self.weights[cells])


def place_landmarks(
    points: np.ndarray, seed: int = 0, strata: np.ndarray | None = None, roots: np.ndarray | None = None
) -> Landmarks:
    """Sample landmarks and link them, in time linear in the cells. Neither a stratum nor the roots are missed.

    Half of the graphs measure distance as given, where one large component such as depth or the cell cycle can
    decide the route. The others partly whiten the components and mute those that are noise.
    """
    rng = np.random.default_rng(seed)
    cells = _sample(len(points), strata, roots, rng)
    kinds = (0 if strata is None else 2 * strata[cells]) + np.isin(cells, () if roots is None else roots)
    cells = with_few_copies(points, cells, kinds)
    k = min(int(np.clip(0.65 * np.sqrt(len(cells)), 4, 25)), max(1, len(cells) // 4))
    centre, axes = _principal_axes(points[cells])
    plain = (points[cells] - centre) @ axes
    signal = _signal_share(plain, min(10, 2 * k))
    balance = np.sqrt(signal / np.maximum(plain.std(axis=0), SHORTEST_EDGE))
    balance /= np.linalg.norm(balance * plain.std(axis=0)) or 1.0
    count = int(np.clip(NODES_PER_GEOMETRY // len(cells), *GRAPHS_PER_GEOMETRY))
    as_given, balanced = in_threads(
        lambda geometry, own: resampled_graphs(geometry, k, count, own),
        [plain, plain * balance],
        rng.spawn(2),
    )

    denoised = (points - centre.astype(np.float32)) @ (axes * signal).astype(np.float32)
    found = nearest(denoised[cells], denoised, min(k + 1, MOST_AROUND))
    return Landmarks(cells, as_given + balanced, found.indices, _tapered(found.distances))


def _sample(n_cells: int, strata: np.ndarray | None, roots: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(n_cells)
    chosen = np.arange(n_cells) < MOST_LANDMARKS
    if strata is not None:
        sizes = np.bincount(strata)
        by_stratum = np.argsort(strata[order].astype(np.min_scalar_type(len(sizes))), kind="stable")
        rank = ranks_within(sizes)
        chosen[by_stratum[rank < np.clip(MOST_LANDMARKS // len(sizes), 1, LANDMARKS_PER_STRATUM)]] = True
    if roots is not None:
        chosen[np.flatnonzero(np.isin(order, roots, kind="table"))[:LANDMARKS_PER_STRATUM]] = True
    return np.sort(order[chosen])


def _principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre, and axes on which the total variance is 1 whatever the units."""
    centre = points.mean(axis=0, dtype=np.float64)
    centred = points - centre
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    return centre, axes[:, ::-1][:, :MOST_DIMENSIONS] / (np.sqrt(variances.sum()) or 1.0)


def _signal_share(points: np.ndarray, k: int) -> np.ndarray:
    """Return how much of each centred component a cell shares with its neighbours: near 0 for noise."""
    local_mean = points[neighbors(points, min(k, len(points) - 1)).indices].mean(axis=1)
    shared = (points * local_mean).mean(axis=0) / np.maximum(points.var(axis=0), SHORTEST_EDGE**2)
    return np.clip(shared, 0.01, 1)


def _tapered(distances: np.ndarray) -> np.ndarray:
    """Weights that are even within a cloud of cells, but do not reach across a gap."""
    reach = 2 * distances[:, min(3, distances.shape[1] - 1), None] + SHORTEST_EDGE
    weights = np.exp(-np.square(distances / reach))
    return weights / weights.sum(axis=1, keepdims=True)
