"""The graph between groups of cells: how far apart they lie along the data, and where they touch."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.graph.landmarks import Landmarks
from scext_lineage._core.graph.paths import remoteness
from scext_lineage._core.graph.resampled import ResampledGraph
from scext_lineage._core.parallel import in_threads
from scext_lineage._core.soptsc.metacells import contracted

SEARCHED_NODES_PER_GRAPH = 25_000
MOST_SOURCES = 8
STRAY_PURITY = 0.2
DEEP_VALLEY = 0.1
MOST_PROJECTED_CELLS = 10_000


class GroupGraph(NamedTuple):
    """Symmetric matrices of groups by groups; `distance` and `contact` have one for each landmark graph."""

    distance: np.ndarray
    """The mean length of the shortest path between a cell of each, relative to that of any two groups."""
    contact: np.ndarray
    """The share of all links between neighbours."""
    touching: np.ndarray
    """The share of those graphs in which more of their cells are mutual neighbours than doublets would explain."""


def group_graph(points: np.ndarray, landmarks: Landmarks, labels: np.ndarray, seed: int) -> GroupGraph:
    """Measure the groups on each of the landmarks' graphs. Every group must have a landmark."""
    rng, marked = np.random.default_rng(seed), labels[landmarks.cells]
    sizes = np.bincount(marked)
    # A cell that lies among another group's cells, through a wrong label, joins nothing.
    purity = np.mean([(marked[graph.near] == marked[:, None]).mean(axis=1) for graph in landmarks.graphs], axis=0)
    settled = purity >= STRAY_PURITY * np.array([np.median(purity[own]) for own in members(marked)])[marked]

    def measure(graph: ResampledGraph, own: np.random.Generator) -> tuple[np.ndarray, ...]:
        pairs = marked[:, None] * len(sizes) + marked[graph.near]
        linked = pairs[graph.mutual & settled[:, None] & settled[graph.near]]
        contact = _pair_counts(pairs, len(sizes)) / pairs.size
        return _mean_distances(graph, marked, own), contact, _pair_counts(linked, len(sizes))

    distance, contact, links = np.stack(in_threads(measure, landmarks.graphs, rng.spawn(len(landmarks.graphs))), 1)
    k = landmarks.graphs[0].near.shape[1]
    touching = np.mean(links >= np.minimum(k, np.minimum.outer(sizes, sizes)) / 4, axis=0)
    cells = members(labels)
    for one, other in np.argwhere(np.triu((touching >= 0.5) & (np.mean(links, axis=0) < k), 1)):
        step = 1 + (len(cells[one]) + len(cells[other])) // MOST_PROJECTED_CELLS
        if _valley_between(points[cells[one][::step]], points[cells[other][::step]]):
            touching[one, other] = touching[other, one] = 0
    return GroupGraph(distance, contact, touching)


def contact_in(connectivities: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the share of a cell graph's weight that lies between each two groups."""
    weight = contracted(connectivities, labels)
    return (weight + weight.T) / (2 * weight.sum() or 1.0)


def _mean_distances(graph: ResampledGraph, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Estimate from a few sources in each group. A landmark that the graph leaves out stands at its nearest node."""
    sizes = np.bincount(labels)
    count = int(np.clip(SEARCHED_NODES_PER_GRAPH // (len(sizes) * len(labels)), 1, MOST_SOURCES))
    picks = (np.cumsum(sizes) - sizes)[:, None] + rng.integers(sizes[:, None], size=(len(sizes), count))
    node = np.where(graph.is_node, np.arange(len(labels)), graph.near[:, 0])
    sources = node[np.argsort(labels, kind="stable")[picks]]
    means = np.array([np.bincount(labels, remoteness(graph.lengths, own)[node]) for own in sources]) / sizes
    return (means + means.T) / (2 * means.mean() or 1.0)


def _valley_between(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether cells nearly run out on the line between two groups, so that their few links are likely doublets."""
    direction = other.mean(axis=0, dtype=float) - one.mean(axis=0, dtype=float)
    own, theirs = one @ direction, other @ direction
    stations, width = np.linspace(np.median(own), np.median(theirs), 21, retstep=True)
    counts = (np.abs(np.append(own, theirs) - stations[:, None]) <= 2 * abs(width)).sum(axis=1)
    return bool(counts.min() + 1 < DEEP_VALLEY * min(counts[0], counts[-1]))


def _pair_counts(pairs: np.ndarray, n_groups: int) -> np.ndarray:
    counts = np.bincount(pairs.ravel(), minlength=n_groups**2).reshape(n_groups, n_groups)
    return (counts + counts.T) / 2
