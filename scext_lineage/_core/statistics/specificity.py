"""What is particular to one path of a tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.statistics.moments import Moments

STANDARD_ERRORS = 2
"""A path's peak is taken this far below its estimate, so that a few cells cannot make a gene particular."""
LEAST_LEAD = 0.1
"""A particular gene leads its rivals by this share of its own rise; with less, the other paths look much the same."""


class Specificity(NamedTuple):
    lead: np.ndarray
    """How far the peak on the path's own stretch stands above the peaks on other paths, in standard deviations."""
    particular: np.ndarray


def path_specificity(stages: Moments, paths: Sequence[np.ndarray], own: Sequence[np.ndarray]) -> list[Specificity]:
    """Set each of the `own` stretches against the tree's `paths` that miss it. Both are lists of stages."""
    means, sizes = stages.means, stages.sizes[:, None]
    pooled = stages.scatter.sum(axis=0) / max(sizes.sum() - len(sizes), 1)
    lower = means - STANDARD_ERRORS * np.sqrt(np.maximum(stages.scatter / sizes, pooled) / sizes)
    # The typical gene's variance is added, or one that is seen in three cells would outrank every marker.
    spread = np.sqrt(pooled + np.median(pooled[pooled > 0])) if pooled.any() else np.ones_like(pooled)
    peaks, lowest = np.array([means[path].max(axis=0) for path in paths]), means.min(axis=0)
    found = []
    for stretch in own:
        rivals = peaks[[not np.isin(path, stretch).any() for path in paths]]
        if not len(rivals):
            found.append(Specificity(np.full_like(pooled, np.nan), np.zeros(len(pooled), bool)))
            continue
        # Against the best rival alone, a type that the tree splits into two ends would have no gene of its own.
        rival, peak = (rivals.max(axis=0) + rivals.mean(axis=0)) / 2, lower[stretch].max(axis=0)
        found.append(Specificity((peak - rival) / spread, peak - rival > LEAST_LEAD * np.abs(peak - lowest)))
    return found
