"""Where the data and the tree differ: groups that no cells connect, and routes that close a ring."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scext_lineage._core.soptsc.lineage.evidence import GroupEvidence

DEEP_VALLEY = 0.1
"""Of the density in the sparser group: more than the usual rate of doublets would fill."""
MOST_PROJECTED_CELLS = 5000
OVERLAP = 1.5
"""Through a narrow neck, paths are at least twice as long as within either group."""
LOOP_EDGES = 4
"""Groups that are fewer edges apart touch at any fork."""


def touching_groups(evidence: GroupEvidence, points: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Return the share of the graphs in which each two groups touch, or 0 if their few links cross a deep valley."""
    touching = evidence.touching.copy()
    for one, other in np.argwhere(np.triu((touching >= 0.5) & (evidence.firm < 0.5), 1)):
        step = 1 + (len(groups[one]) + len(groups[other])) // MOST_PROJECTED_CELLS
        if _valley_between(points[groups[one][::step]], points[groups[other][::step]]):
            touching[one, other] = touching[other, one] = 0
    return touching


def populations(distance: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Label the chains of groups that touch or overlap: a small, noisy one may have no mutual neighbours at all."""
    spread = distance.diagonal()
    joined = (touching >= 0.5) | (distance <= OVERLAP * np.minimum.outer(spread, spread))
    return connected_components(sparse.csr_array(joined))[1]


def closing_pairs(edges: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Find groups that touch across a hole in the data, given the tree's `edges` that are no bridges.

    Any contact that a few joined edges lead around is joined in turn, which fills a sheet or a cloud but no ring.
    """
    waiting, loops = np.argwhere(np.triu(touching > 0, 1)), []
    while len(waiting):
        joined = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), touching.shape)
        within_reach = step = joined + joined.T + sparse.eye_array(len(touching), format="csr")
        for _ in range(LOOP_EDGES - 2):
            within_reach = within_reach @ step
        taken = within_reach[*waiting.T] > 0
        if not taken.any():
            best = touching[*waiting.T].argmax()
            if touching[*waiting[best]] < 0.5:
                break
            taken[best] = True
            if len(set(connected_components(joined)[1][waiting[best]])) == 1:
                loops.append(waiting[best])
        edges, waiting = np.vstack([edges, waiting[taken]]), waiting[~taken]
    return np.array(loops, np.intp).reshape(-1, 2)


def _valley_between(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether cells nearly run out on the line between two groups, so that their few links are likely doublets."""
    direction = other.mean(axis=0, dtype=float) - one.mean(axis=0, dtype=float)
    own, theirs = one @ direction, other @ direction
    stations, width = np.linspace(np.median(own), np.median(theirs), 21, retstep=True)
    counts = (np.abs(np.append(own, theirs) - stations[:, None]) <= 2 * abs(width)).sum(axis=1)
    return bool(counts.min() + 1 < DEEP_VALLEY * min(counts[0], counts[-1]))
