"""The tree of least cost over the groups, and how often other samples of the cells give its edges."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.graph.rooted import cheapest_arborescence
from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.landmarks import place_landmarks
from scext_lineage._core.ordering.pseudotime import initial_cell, order_from
from scext_lineage._core.parallel import in_threads, n_threads, slices, stream, tracked
from scext_lineage._core.soptsc.lineage import costs, gaps, timing
from scext_lineage._core.soptsc.lineage.evidence import GroupEvidence, sampled_evidence
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, tree_of

SAMPLES = 10
"""A support above 0.8 then takes nine of them, which an edge with an even chance gets once in a hundred times."""
MOST_AVERAGED_CELLS = 2000


class Lineage(NamedTuple):
    """A tree over groups. Its arrays have a value for each group, or for the edge above it."""

    parent: np.ndarray
    length: np.ndarray
    support: np.ndarray
    bridge: np.ndarray
    loops: Loops
    start: int
    pseudotime: np.ndarray


def infer_lineage(
    points: np.ndarray,
    labels: np.ndarray,
    direction: Direction,
    connectivities: sparse.csr_array | None = None,
    seed: int = 0,
) -> Lineage:
    """Join the groups numbered in `labels`. A graph of the cells, if given, tells how much they have in common."""
    groups = members(labels)
    spans = None if direction.clock is None else timing.spans_of(direction.clock, groups)
    landmarks = place_landmarks(points, seed, [*direction.roots, *groups])
    root_cells = direction.roots if direction.source != "time" else (_earliest_group(direction, spans, labels, groups),)
    starts = [initial_cell(landmarks, cells) for cells in root_cells]
    roots = labels[starts][np.sort(np.unique(labels[starts], return_index=True)[1])]

    fixed = np.tile(costs.size_cost(np.bincount(labels)), len(groups))
    fixed[np.ix_(np.setdiff1d(np.arange(len(groups)), roots), roots)] = timing.FORBIDDEN * 10
    if direction.transitions is not None:
        fixed += costs.flow_cost(direction.transitions, labels)
    if spans is not None:
        thinned = (own[:: 1 + len(own) // MOST_AVERAGED_CELLS] for own in groups)
        centres = np.array([landmarks.balanced(own).mean(axis=0) for own in thinned])
        fixed += timing.time_cost(spans) + timing.sibling_cost(spans, centres)
    stored_contact = None if connectivities is None else costs.contact_in(connectivities, labels)

    def tree_from(evidence: GroupEvidence) -> np.ndarray:
        if stored_contact is not None:
            evidence = evidence._replace(contact=stored_contact)
        parent = cheapest_arborescence(costs.expression_cost(evidence, roots) + fixed, int(roots[0]))
        return parent if spans is None else timing.without_passing_ends(parent, spans, centres, roots)

    def resample(number: int) -> tuple[GroupEvidence, np.ndarray]:
        evidence = sampled_evidence(landmarks, groups, roots, stream(seed, 4, number))
        return evidence, tree_from(evidence)

    mean, trees = GroupEvidence(*np.zeros((len(GroupEvidence._fields), *fixed.shape), np.float32)), []
    batches = slices(SAMPLES, n_threads())  # with thousands of groups, all samples' matrices would not fit at once
    for batch in tracked(batches, len(batches), "Lineage"):
        for evidence, tree in in_threads(resample, range(SAMPLES)[batch]):
            trees.append(tree)
            for total, values in zip(mean, evidence, strict=True):
                total += values / SAMPLES

    parent, own = tree_from(mean), np.arange(len(groups))
    above, length = np.where(parent < 0, own, parent), costs.separation(mean.distance)
    touching = gaps.touching_groups(mean, points, groups)
    population = gaps.populations(mean.distance, touching)
    bridge = population[above] != population
    pairs = gaps.closing_pairs(np.column_stack([above, own])[~bridge], touching)
    loops = Loops(pairs, length[*pairs.T], touching[*pairs.T])
    time = order_from(landmarks, starts, direction)
    return Lineage(parent, length[above, own], (parent == trees).mean(axis=0), bridge, loops, starts[0], time)


def lineage_fit(
    lineage: Lineage, points: np.ndarray, labels: np.ndarray, direction: Direction
) -> tuple[Fit, np.ndarray]:
    """Return the lineage as a tree with a node for each group, and the group of each node."""
    children = np.flatnonzero(lineage.parent >= 0)
    edges = np.column_stack([lineage.parent[children], children])
    tree, group = tree_of(group_means(points, labels), edges, int(labels[lineage.start]))
    node = np.argsort(group)
    return Fit(
        tree=tree,
        places=Places.at_nodes(node[labels]),
        node_support=lineage.support[group],
        edge_support=lineage.support[group],
        bridge=lineage.bridge[group],
        loops=lineage.loops._replace(pairs=node[lineage.loops.pairs]),
        coordinates=points,
        order=lineage.pseudotime,
        roots=None if direction.source == "guess" else np.array([lineage.start]),
        lengths=lineage.length[group].astype(float),
        transitions=direction.transitions,
    ), group


def _earliest_group(
    direction: Direction, spans: timing.Spans | None, labels: np.ndarray, groups: list[np.ndarray]
) -> np.ndarray:
    """Return the first cell, unless its group is later than another, which then takes its place."""
    assert spans is not None
    forbidden = timing.time_cost(spans) >= timing.FORBIDDEN
    if not forbidden[labels[direction.roots[0][0]]].any():
        return direction.roots[0]
    return groups[np.lexsort((spans.mean, forbidden.sum(axis=1)))[0]]
