"""What it costs to make one group the parent of another, in units of log odds."""

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.soptsc.lineage.evidence import GroupEvidence

# These five are round numbers near a fit to known lineages; halving or doubling one changes few edges.
LENGTH_WEIGHT = 1.0
CONTACT_WEIGHT = 1.0
ORDER_WEIGHT = 4.0
DETOUR_WEIGHT = 3.0
SIZE_WEIGHT = 0.3
SLIGHT_CONTACT = 0.01
"""Of an average group's links: what a few stray cells give."""
LEAST_SEPARATION = 0.02
"""Of the mean distance between two groups' cells: groups that overlap wholly are not infinitely near."""
FLOW_WEIGHT = 8.0
"""Transitions that all run one way outweigh the order and the detour together."""
SLIGHT_FLOW = 0.01


def separation(distance: np.ndarray) -> np.ndarray:
    """Take each group's own spread out of the mean distances, or a wide group would seem far from all others."""
    spread = distance.diagonal()
    apart = np.maximum(distance - (spread + spread[:, None]) / 2, LEAST_SEPARATION * distance + 1e-6)
    np.fill_diagonal(apart, 0)
    return apart


def expression_cost(evidence: GroupEvidence, roots: np.ndarray) -> np.ndarray:
    """Prefer a parent that is near, shares many neighbours with the child, comes first, and lies on its way.

    Without the last two, fates that resemble each other are joined to one another and not to their progenitor.
    """
    length = separation(evidence.distance)
    from_root = length[roots].min(axis=0)
    detour = (from_root[:, None] + length - from_root) / np.where(from_root > 0, from_root, 1)
    return (
        LENGTH_WEIGHT * np.log(np.maximum(length, 1e-6))
        - CONTACT_WEIGHT * np.log(evidence.contact + SLIGHT_CONTACT / len(length))
        + ORDER_WEIGHT * evidence.later
        + DETOUR_WEIGHT * detour
    )


def size_cost(sizes: np.ndarray) -> np.ndarray:
    """Prefer a larger parent: a small group beside a fork is more often a fate of its own than the way to others."""
    return -SIZE_WEIGHT * np.log(sizes, dtype=np.float32)[:, None]


def flow_cost(transitions: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Prefer a parent that sends the child more cells than it gets back."""
    flow = summed_between(transitions, labels, 1 / np.maximum(transitions.sum(axis=1), 1e-30))
    sizes = np.bincount(labels).astype(np.float32)
    return FLOW_WEIGHT * (flow.T - flow) / (flow + flow.T + SLIGHT_FLOW * np.minimum.outer(sizes, sizes))


def contact_in(connectivities: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the share of a cell graph's weight that lies between each two groups."""
    weight = summed_between(connectivities, labels)
    return (weight + weight.T) / (2 * weight.sum() or 1.0)


def summed_between(graph: sparse.csr_array, labels: np.ndarray, row_weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the weight of a cell graph from each group to each."""
    senders, receivers = indicator(labels), indicator(labels)
    senders.data *= row_weights
    return (senders.T @ (graph @ receivers)).toarray()
