"""What sampling times say about the parent of each group."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from scext_lineage._core.ordering.direction import Clock

RARE_SHARE = 0.1
"""A group is taken to be present at a stage only within its central times, without this share at either side."""
SAME_TIME = 0.1
"""Stages by which two groups' means may differ through the numbers of cells taken at each time point."""
FORBIDDEN = 1000.0
SKIP_WEIGHT = 20.0
"""For each stage that an edge leaps: more than expression can say for it, as clouds that lie apart say little."""
SIBLING_WEIGHT = 2.0
"""Outweighs a few stray cells between two groups, but not a continuum."""
AS_NEAR = 1.2
"""Two parts of one stage are about equally far from the next. A fate that has left at a right angle is 1.4 times so."""


class Spans(NamedTuple):
    """When each group's cells were sampled, in stages."""

    first: np.ndarray
    mean: np.ndarray
    last: np.ndarray
    error: np.ndarray
    """The standard error of the mean."""


def spans_of(clock: Clock, groups: list[np.ndarray]) -> Spans:
    """Summarise the known times of each group, or the estimates where most are unknown."""
    stages, rows = np.clip(clock.stages(), 0, np.nanmax(clock.sampled)), []
    for own in groups:
        known = np.isfinite(clock.sampled[own])
        times = stages[own[known] if known.mean() > 0.5 else own]
        first, last = np.quantile(times, [RARE_SHARE, 1 - RARE_SHARE], method="nearest")
        rows.append((first, times.mean(), last, times.std() / np.sqrt(len(times))))
    return Spans(*np.array(rows, np.float32).T)


def time_cost(spans: Spans) -> np.ndarray:
    """Forbid a parent that is later than its child, and avoid one that is gone long before the child appears.

    A progenitor that lasts may still give rise to a fate that appears after it and is gone sooner.
    """
    later = spans.mean[:, None] - spans.mean > np.maximum(SAME_TIME, 2 * np.hypot(spans.error, spans.error[:, None]))
    backwards = later & (spans.first[:, None] > spans.first - 0.5)
    skipped = np.maximum(spans.first - spans.last[:, None] - 1, 0)
    return FORBIDDEN * backwards + SKIP_WEIGHT * skipped


def sibling_cost(spans: Spans, centres: np.ndarray) -> np.ndarray:
    """Avoid a parent of the child's own stage if a group that was there before is as near: they are likely sisters."""
    apart = cdist(centres, centres)
    before = (spans.first[:, None] < spans.first - 0.5) & (spans.last[:, None] > spans.first - 1.5)
    same_stage = (np.abs(spans.mean - spans.mean[:, None]) < 0.5) & ~before
    return SIBLING_WEIGHT * (same_stage & (AS_NEAR * apart >= np.where(before, apart, np.inf).min(axis=0)))


def without_passing_ends(parent: np.ndarray, spans: Spans, centres: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Put a leaf of its parent's stage in line before a later sibling, if it is as near to that as the parent is.

    Such a leaf is part of a passing stage, whereas a fate that is reached early has moved away.
    """
    parent = parent.copy()
    for leaf in np.argsort(spans.mean, kind="stable"):
        if parent[leaf] < 0 or (parent == leaf).any() or spans.mean[leaf] > spans.mean[parent[leaf]] + 0.5:
            continue
        later = (spans.mean > spans.mean[leaf] + 0.5) & (spans.last > spans.last[leaf] + 0.5)
        siblings = np.setdiff1d(np.flatnonzero((parent == parent[leaf]) & later), roots)
        own, parents = (np.linalg.norm(centres[siblings] - centres[node], axis=1) for node in (leaf, parent[leaf]))
        if (own <= AS_NEAR * parents).any():
            parent[siblings[(own / np.maximum(parents, 1e-30)).argmin()]] = leaf
    return parent
