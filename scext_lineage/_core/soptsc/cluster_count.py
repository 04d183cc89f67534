"""How many clusters there are: the default, other plausible numbers, and the paper's two bounds."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.special import ndtr, ndtri

from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.parallel import run_tasks
from scext_lineage._core.soptsc.factorisation import CoarseGraph, coarse_factor
from scext_lineage._core.soptsc.membership import stratified_sample
from scext_lineage._core.soptsc.metacells import renumbered

THRESHOLD = 0.08
"""An eigenvalue is about the share of its similarity that a further cluster would have with the others."""
THRESHOLD_LOG_SPREAD = 0.5
MOST_CHOSEN = 100
HIGHEST_BEFORE_GAP = 0.4
GAP_SPACINGS = 12
SPACINGS_AVERAGED = 5
GAUSSIAN_MISFIT = (0.15, 0.45)
CHANCE_MISFIT = 1.8
"""n Gaussian points seldom miss their quantiles by more than this over the root of n, in standard deviations."""
CONSENSUS_RUNS = range(2, 21)
TRUNCATION = 0.3
NEAR_ZERO = 1e-5


class Bounds(NamedTuple):
    """The paper's bounds on k, and the spectrum of the consensus matrix's Laplacian that gives them."""

    lower: int
    upper: int
    eigenvalues: np.ndarray


def chosen_count(graph: CoarseGraph, groups: np.ndarray, components: np.ndarray, rng: np.random.Generator) -> int:
    """Count the small eigenvalues, less those that only cut up a Gaussian blob."""
    k = spectral_count(graph.eigenvalues)
    labels = renumbered(_labels(k, graph.similarity, graph.degrees, graph.eigenvectors))
    if labels.max() == 0:
        return 1
    scaled = np.eye(labels.max() + 1)[labels] * np.sqrt(graph.degrees)[:, None]
    between = scaled.T @ graph.similarity @ scaled
    affinity = between / np.outer(between.sum(axis=0), between.sum(axis=0))
    tree = to_tree(linkage(affinity.max() - affinity[np.triu_indices(len(affinity), 1)], "average"))
    cells, _ = stratified_sample(labels[groups], rng)
    return _blobs(tree, components[cells], labels[groups[cells]])


def spectral_count(eigenvalues: np.ndarray) -> int:
    """Count the eigenvalues under the threshold, or up to a later gap that dwarfs the spacing after it.

    Such a gap marks noisy clusters that leak more than the threshold, but have no structure inside them.
    """
    k = np.arange(1, min(MOST_CHOSEN + 1, len(eigenvalues) - SPACINGS_AVERAGED))
    spacing = (eigenvalues[k + SPACINGS_AVERAGED] - eigenvalues[k]) / SPACINGS_AVERAGED
    wide = eigenvalues[k] - eigenvalues[k - 1] > np.maximum(GAP_SPACINGS * spacing, THRESHOLD)
    small = int((eigenvalues[:MOST_CHOSEN] < THRESHOLD).sum())
    return int(k[wide & (eigenvalues[k - 1] < HIGHEST_BEFORE_GAP)].max(initial=small))


def support(eigenvalues: np.ndarray) -> np.ndarray:
    """Return for k = 1, 2, ... the chance of counting k eigenvalues, were the threshold log-normal about its value."""
    below = ndtr(np.log(np.maximum(eigenvalues, 1e-12) / THRESHOLD) / THRESHOLD_LOG_SPREAD)
    return np.diff(below, append=1)


def consensus_bounds(graph: CoarseGraph, sizes: np.ndarray) -> Bounds:
    """Factorise for each k, and read the bounds from the truncated consensus of the runs. `sizes` counts cells."""
    counts = [k for k in CONSENSUS_RUNS if k <= len(sizes)] or [1]
    leading = graph.eigenvectors[:, : counts[-1]].copy()
    runs = run_tasks(_labels, counts, graph.similarity, graph.degrees, leading, label="candidate k")
    patterns, pattern = np.unique(np.column_stack(runs), axis=0, return_inverse=True)
    cells = np.bincount(pattern.ravel(), sizes)  # cells with the same labels in every run are one weighted row
    consensus = (patterns[:, None] == patterns).mean(axis=2)
    consensus[consensus <= TRUNCATION] = 0
    scale = np.sqrt(cells / (consensus @ cells))
    eigenvalues = np.maximum(1 - np.linalg.eigvalsh(consensus * np.outer(scale, scale))[::-1], 0)
    eigenvalues = np.append(eigenvalues, 1)  # the eigenvalue of every difference within a collapsed row
    lower = int((eigenvalues < NEAR_ZERO).sum())
    return Bounds(lower, lower + int(np.diff(eigenvalues[lower - 1 :]).argmax()), eigenvalues)


def _labels(k: int, similarity: np.ndarray, degrees: np.ndarray, eigenvectors: np.ndarray) -> np.ndarray:
    return coarse_factor(k, similarity, degrees, eigenvectors).argmax(axis=1)


def _blobs(node: ClusterNode, points: np.ndarray, labels: np.ndarray) -> int:
    """Count the clusters under a node of their tree, taking as one those that together look Gaussian."""
    inside = np.isin(labels, node.pre_order())
    points, labels = points[inside], labels[inside]
    if node.is_leaf() or _is_gaussian(points, labels):
        return 1
    return _blobs(node.left, points, labels) + _blobs(node.right, points, labels)


def _is_gaussian(points: np.ndarray, labels: np.ndarray) -> bool:
    """Whether, in the direction of each cluster, the standardised quantiles are close to the normal law's."""
    points = points - points.mean(axis=0)
    along = np.sort(group_means(points, labels) @ points.T, axis=1)
    spread = along.std(axis=1, keepdims=True)
    expected = spread * ndtri((np.arange(len(points)) + 0.5) / len(points))
    allowed = np.clip(CHANCE_MISFIT / np.sqrt(len(points)), *GAUSSIAN_MISFIT)
    return bool((((along - expected) ** 2).mean(axis=1, keepdims=True) <= (allowed * spread) ** 2).all())
