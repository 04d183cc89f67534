"""Marker genes from the memberships (the paper's Eq. 1), with a t-test of each cluster against the rest."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.statistics.differences import mean_difference
from scext_lineage._core.statistics.moments import Moments, csr_parts, group_moments
from scext_lineage._core.statistics.significance import Comparison, adjust

SMALLEST_SHARE = 0.01
"""Smaller shares change a weight by less than its standard error, and would double the time."""
LARGEST_QVALUE = 0.05


class Markers(NamedTuple):
    """One cluster's values for each gene."""

    scores: np.ndarray
    means: np.ndarray
    rest_means: np.ndarray
    test: Comparison


def find_markers(
    blocks: Iterable[Any], labels: np.ndarray, shares: sparse.csr_array, n_genes: int
) -> Iterator[Markers]:
    """Read consecutive blocks of cells once. A gene's score is its weight in a cluster less that in the others.

    Cells with the label -1 have no shares.
    """
    k, shares = shares.shape[1], shares.copy()
    shares.data[shares.data < min(SMALLEST_SHARE, 1 / k)] = 0
    shares.eliminate_zeros()
    weights = np.zeros((k, n_genes))
    moments = group_moments(_adding_up(blocks, shares, weights), labels, n_genes, k)
    weights /= np.bincount(shares.indices, shares.data, k)[:, None]
    all_weights, all_sums = weights.sum(axis=0), moments.sums.sum(axis=0)
    for cluster in range(k):
        own = moments.take(np.array([cluster]))
        rest = own if k == 1 else Moments(moments.sizes.sum() - own.sizes, all_sums - own.sums)
        scores = (k * weights[cluster] - all_weights) / max(k - 1, 1)
        yield Markers(scores, own.means[0], rest.means[0], Comparison(*(row[0] for row in mean_difference(own, rest))))


def split_markers(moments: Moments, origins: np.ndarray, n_genes: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield for each split the cluster that it made, and the genes higher in its origin and in that cluster.

    `moments` are those of the clusters after the last split, and are used up.
    """
    for made in range(len(origins), 0, -1):
        kept = origins[made - 1]
        if moments.sizes[[kept, made]].all():
            test = mean_difference(moments.take(np.array([kept])), moments.take(np.array([made])))
            lead = np.where(adjust(test.pvalue[0]) < LARGEST_QVALUE, test.difference[0], 0)
            order = np.argsort(-lead, kind="stable")
            yield made, order[lead[order] > 0][:n_genes], order[lead[order] < 0][::-1][:n_genes]
        for totals in moments:
            totals[kept] += totals[made]


def _adding_up(blocks: Iterable[Any], shares: sparse.csr_array, sums: np.ndarray) -> Iterator[Any]:
    """Pass the blocks on, adding their weighted rows to `sums`."""
    start = 0
    for block in blocks:
        own = shares[start : start + block.shape[0]]
        if sparse.issparse(block):
            _add_weighted(*csr_parts(own), *csr_parts(block), sums)
        else:
            sums += own.T.tocsr() @ block
        start += block.shape[0]
        yield block


@kernel
def _add_weighted(
    share_starts: np.ndarray,
    clusters: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    for cell in range(len(starts) - 1):
        for held in range(share_starts[cell], share_starts[cell + 1]):
            row, share = sums[clusters[held]], shares[held]
            for entry in range(starts[cell], starts[cell + 1]):
                row[np.uint32(genes[entry])] += share * values[entry]
