"""Marker genes from the memberships (the paper's Eq. 1), with a t-test of each cluster against the rest."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.statistics.differences import mean_difference
from scext_lineage._core.statistics.moments import Moments, group_moments

SMALLEST_SHARE = 0.01


class Markers(NamedTuple):
    """Each is clusters by genes."""

    scores: np.ndarray
    means: np.ndarray
    rest_means: np.ndarray
    pvalues: np.ndarray


def find_markers(blocks: Iterable[Any], membership: np.ndarray, n_genes: int) -> Markers:
    """Read consecutive blocks of cells once. A gene's score is its weight in a cluster less that in the others."""
    k = membership.shape[1]
    shares = sparse.csr_array(np.where(membership >= min(SMALLEST_SHARE, 1 / k), membership, 0))
    sums = np.zeros((k, n_genes))
    own = group_moments(_adding_up(blocks, shares, sums), membership.argmax(axis=1), n_genes, k)
    if k == 1:
        return Markers(np.zeros_like(sums), own.means, own.means, np.ones_like(sums))
    weights = sums / shares.sum(axis=0, dtype=np.float64)[:, None]
    scores = weights - (weights.sum(axis=0) - weights) / (k - 1)
    rest = Moments(own.sizes.sum() - own.sizes, own.sums.sum(axis=0) - own.sums)
    return Markers(scores, own.means, rest.means, mean_difference(own, rest).pvalue)


def _adding_up(blocks: Iterable[Any], shares: sparse.csr_array, sums: np.ndarray) -> Iterator[Any]:
    """Pass the blocks on, adding their weighted rows to `sums`."""
    start = 0
    for block in blocks:
        weighted = shares[start : start + block.shape[0]].T.tocsr() @ block
        sums += weighted.toarray() if sparse.issparse(weighted) else weighted
        start += block.shape[0]
        yield block
