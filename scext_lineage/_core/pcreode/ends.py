"""Step 3: closeness, and end states."""

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.graph.paths import Graph, shortest_paths

MOST_CLUSTERS = 10
KMEANS_ROUNDS = 10


def persistence(graph: Graph, height: np.ndarray) -> np.ndarray:
    """Return how far one must descend from each peak to reach a higher one: 0 off peaks, infinite at the highest."""
    found = np.zeros(len(height))
    _flood(graph.indptr, graph.indices, height, np.argsort(-height, kind="stable"), np.full(len(height), -1), found)
    return found


def persistent_ends(graph: Graph, remote: np.ndarray, least_persistence: float) -> np.ndarray:
    """Return the local minima of closeness that stand out from the noise: at least two."""
    ends = np.flatnonzero(persistence(graph, remote) > least_persistence)
    if len(ends) > 1:
        return ends
    distance = shortest_paths(graph, ends)[0]
    distance[ends] = -1
    return np.append(ends, distance.argmax())


def kmeans_ends(points: np.ndarray, remote: np.ndarray, rng: np.random.Generator, *, sparse: bool) -> np.ndarray:
    """Return the paper's end states: the centres of the cells of low closeness, twice as many as silhouettes favour."""
    from sklearn.metrics import silhouette_score  # slow to import, and only this rule needs it

    closeness = 1 / np.maximum(remote, np.finfo(np.float32).tiny)
    fringe = np.flatnonzero(closeness < closeness.mean() + sparse * closeness.std())
    if len(np.unique(points[fringe], axis=0)) < 3:
        fringe = np.arange(len(points))
    points = points[fringe]
    between = distances(points, points)
    labelings = [_kmeans(points, between, k, rng)[1] for k in range(2, min(MOST_CLUSTERS, len(points) - 1) + 1)]
    best = max(labelings, key=lambda labels: silhouette_score(between, labels, metric="precomputed"))
    centres = _kmeans(points, between, len(np.unique(best)) * (1 if sparse else 2), rng)[0]
    return fringe[np.unique(distances(centres, points).argmin(axis=1))]


def _kmeans(points: np.ndarray, between: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's algorithm from k-means++ seeds. scikit-learn's spends longer on its set-up than a whole run takes."""
    seeds = [int(rng.integers(len(points)))]
    while len(seeds) < k and (weights := np.square(between[seeds].min(axis=0), dtype=float)).any():
        seeds.append(rng.choice(len(points), p=weights / weights.sum()))
    centres = points[seeds]
    for _ in range(KMEANS_ROUNDS):
        labels = distances(centres, points).argmin(axis=0)
        members = labels == np.unique(labels)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres, labels


@kernel
def _flood(
    indptr: np.ndarray, indices: np.ndarray, height: np.ndarray, order: np.ndarray, above: np.ndarray, found: np.ndarray
) -> None:
    """Lower the water from the highest node. Where two islands meet, the lower peak's persistence is known."""
    for node in order:
        above[node] = peak = node
        for edge in range(indptr[node], indptr[node + 1]):
            other = indices[edge]
            if above[other] < 0:
                continue
            while above[other] != other:
                other = above[other]
            if other != peak:
                if height[other] >= height[peak]:
                    peak, other = other, peak
                above[other], found[other] = peak, height[other] - height[node]
        above[node] = peak
    found[peak] = np.inf
