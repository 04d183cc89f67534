"""What one sample of cells says about each two groups: how far apart they lie, where they touch, which comes first."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.graph.paths import remoteness
from scext_lineage._core.ordering.landmarks import Landmarks, at_most
from scext_lineage._core.ordering.resampled import KEPT_SHARE, ResampledGraph, neighbor_count, resampled_graphs

SAMPLED_CELLS = 450
CELLS_PER_GROUP = 25
MOST_SAMPLED_CELLS = 4000
FEWEST_CELLS_PER_GROUP = 2
"""The sample grows with the groups, until comparing all pairs of its cells costs too much."""
MOST_GRAPHS = 2
SEARCHED_GROUPS = 100
"""Each graph is searched from each group, so a sample of many groups gets a single one."""
SEARCHED_NODES_PER_GRAPH = 12_000
MOST_SOURCES = 6
"""A group's mean distances are estimated from this many of its cells in each graph, or fewer in a large graph."""
STRAY_PURITY = 0.2
"""Of the usual share of a cell's neighbours that are of its own group. Below it the label is likely wrong."""


class GroupEvidence(NamedTuple):
    """Matrices of groups by groups, which can be averaged over samples. A row is a possible parent."""

    distance: np.ndarray
    """The mean length of the shortest path between a cell of each, relative to that of any two groups."""
    contact: np.ndarray
    """The share of all links between neighbours."""
    later: np.ndarray
    """The chance that a cell of the row lies farther from the root than one of the column."""
    touching: np.ndarray
    """Whether more of their cells are mutual neighbours than doublets would explain."""
    firm: np.ndarray
    """Whether those links are so many that there can be no gap between the groups."""


def group_quota(sizes: np.ndarray) -> int:
    """Return the most cells that a sample takes of one group. Groups count alike, as far as they have the cells."""
    total = np.clip(CELLS_PER_GROUP * len(sizes), SAMPLED_CELLS, MOST_SAMPLED_CELLS)
    quotas = np.arange(FEWEST_CELLS_PER_GROUP, SAMPLED_CELLS)
    return int(quotas[(np.minimum.outer(quotas, sizes).sum(axis=1) <= total)[1:].sum()])


def sampled_evidence(
    landmarks: Landmarks, groups: list[np.ndarray], roots: np.ndarray, rng: np.random.Generator
) -> GroupEvidence:
    """Measure the `groups` of cells, of which those numbered `roots` come first, on a sample of their own."""
    quota = group_quota(np.array([len(own) for own in groups]))
    drawn = [at_most(own, quota, rng) for own in groups]
    labels = np.repeat(np.arange(len(groups)), [len(own) for own in drawn])
    points = landmarks.balanced(np.concatenate(drawn))
    distinct = with_few_copies(points, np.arange(len(points)), labels)
    points, labels = points[distinct], labels[distinct]
    sizes, by_group = np.bincount(labels), members(labels)
    k = min(neighbor_count(len(labels)), max(int(KEPT_SHARE * quota), 3))
    graphs = resampled_graphs(points, k, int(np.clip(SEARCHED_GROUPS // len(groups), 1, MOST_GRAPHS)), rng)
    purity = np.mean([(labels[graph.near] == labels[:, None]).mean(axis=1) for graph in graphs], axis=0)
    settled = purity >= STRAY_PURITY * (np.bincount(labels, purity) / sizes)[labels]

    total = np.zeros((len(GroupEvidence._fields), len(groups), len(groups)), np.float32)
    for graph in graphs:
        # A cell that the graph leaves out stands at its nearest node.
        node = np.where(graph.is_node, np.arange(len(labels)), graph.near[:, 0])
        count = int(np.clip(SEARCHED_NODES_PER_GRAPH // (len(groups) * len(labels)), 1, MOST_SOURCES))
        sources = node[(sizes.cumsum() - sizes)[:, None] + rng.integers(sizes[:, None], size=(len(sizes), count))]
        starts = [node[at_most(by_group[root], MOST_SOURCES, rng)] for root in roots]
        time = graph.smoothed(np.min([remoteness(graph.steps(), own) for own in starts], axis=0))
        pairs = labels[:, None] * len(groups) + labels[graph.near]
        links = _pair_counts(pairs[graph.mutual & settled[:, None] & settled[graph.near]], len(groups))
        measured = GroupEvidence(
            distance=_mean_distances(graph, labels, node, sources),
            contact=_pair_counts(pairs, len(groups)) / pairs.size,
            later=_chance_of_later(time, labels),
            touching=links >= np.minimum(k, np.minimum.outer(sizes, sizes)) / 4,
            firm=(links >= k) & (quota >= CELLS_PER_GROUP),
        )
        for summed, values in zip(total, measured, strict=True):
            summed += values / np.float32(len(graphs))
    return GroupEvidence(*total)


def _chance_of_later(time: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the chance that a cell of the row's group comes later than one of the column's."""
    sizes, later = np.bincount(labels), np.zeros((labels.max() + 1,) * 2, np.float32)
    _count_earlier(labels[np.argsort(time, kind="stable")], np.zeros(len(sizes), np.float32), later)
    return later / np.outer(sizes, sizes).astype(np.float32)


@kernel
def _count_earlier(labels: np.ndarray, passed: np.ndarray, counts: np.ndarray) -> None:
    for label in labels:
        for other in range(len(passed)):
            counts[label, other] += passed[other]
        passed[label] += 1


def _mean_distances(graph: ResampledGraph, labels: np.ndarray, node: np.ndarray, sources: np.ndarray) -> np.ndarray:
    sums = np.array([np.bincount(labels, remoteness(graph.lengths, own)[node]) for own in sources], np.float32)
    means = sums / np.bincount(labels).astype(np.float32)
    return (means + means.T) / (2 * means.mean() or 1.0)


def _pair_counts(pairs: np.ndarray, n_groups: int) -> np.ndarray:
    counts = np.bincount(pairs.ravel(), minlength=n_groups**2).astype(np.float32).reshape(n_groups, n_groups)
    return (counts + counts.T) / 2
