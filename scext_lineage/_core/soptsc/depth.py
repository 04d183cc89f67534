"""Taking back splits that sequencing depth alone has made."""

import numpy as np

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.soptsc.hierarchy import Hierarchy, ordered
from scext_lineage._core.soptsc.splits import Joins, refuted
from scext_lineage._core.statistics.depth import Counts, differ_in_depth_alone
from scext_lineage._core.statistics.moments import Moments, group_moments

MOST_SAMPLED = 200
"""Cells of a cluster: enough to show a doubling of any gene that a third of them express."""


def without_depth(hierarchy: Hierarchy, cells: np.ndarray, counts: Counts, rng: np.random.Generator) -> Hierarchy:
    """Take the support from splits whose sides differ in depth, but in no gene. `cells` are the leaves' positions."""
    n_clusters = hierarchy.n_supported
    if n_clusters == 1:
        return hierarchy
    labels = hierarchy.cut(n_clusters)
    drawn = [rng.choice(own, min(len(own), MOST_SAMPLED), replace=False) for own in members(labels)]
    sample = np.sort(np.concatenate(drawn))
    blocks, n_genes = counts(cells[sample])
    sizes, sums = group_moments(blocks, labels[sample], n_genes)

    joins, whole = hierarchy.joins(), np.ones(n_clusters, bool)
    odds = joins.odds[::-1].copy()
    for made in range(n_clusters - 1, 0, -1):
        sides = [hierarchy.origins[made - 1], made]
        if whole[sides].all() and differ_in_depth_alone(Moments(sizes[sides], sums[sides])):
            odds[made - 1] = refuted(odds[made - 1])
            sizes[sides[0]], sums[sides[0]] = sizes[sides].sum(), sums[sides].sum(axis=0)
        else:
            whole[sides[0]] = False
    return ordered(Joins(joins.sides, odds[::-1]), hierarchy.leaves)
