"""Correlation of genes with a value of the cells, among cells at the same stage."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from scext_lineage._core.statistics.differences import ROUNDING, poisson_factor
from scext_lineage._core.statistics.moments import Moments, group_moments


class Association(NamedTuple):
    """One value for each gene."""

    correlation: np.ndarray
    slope: np.ndarray
    statistic: np.ndarray
    pvalue: np.ndarray


def partial_correlations(
    blocks: Iterable[Any], n_genes: int, bins: np.ndarray, values: np.ndarray, of_values: Moments, counted: np.ndarray
) -> list[Association]:
    """Correlate genes with each column of `values`, within the bins that its column of `counted` marks.

    `of_values` holds their moments in the bins. A column without bins is left out. The test has the variance and
    skewness that shuffling the cells of each bin would give.
    """
    products = np.zeros((values.shape[1], n_genes))
    # The last row serves cells without a bin.
    centres, used = (np.pad(table, ((0, 1), (0, 0))) for table in (of_values.means, counted))

    def multiplying() -> Iterator[Any]:
        start = 0
        for block in blocks:
            rows = slice(start, start := start + block.shape[0])
            products[:] += (block.T @ np.where(used[bins[rows]], values[rows] - centres[bins[rows]], 0)).T
            yield block

    of_genes = group_moments(multiplying(), bins, n_genes, len(counted))
    return [
        _test(product, of_genes.take(own), of_values.take(own), column)
        for column, (product, own) in enumerate(zip(products, map(np.flatnonzero, counted.T), strict=True))
        if len(own)
    ]


def _test(product: np.ndarray, genes: Moments, values: Moments, column: int) -> Association:
    n, scatter, gene_scatter = genes.sizes, values.scatter[:, column], genes.scatter
    varies = gene_scatter.sum(axis=0) > ROUNDING * (n @ genes.means**2)
    variance = (scatter / np.maximum(n - 1, 1)) @ gene_scatter
    spread = np.sqrt(np.where(varies & (variance > 0), variance, np.inf))
    skew = (values.cubed_scatter[:, column] * n / np.maximum((n - 1) * (n - 2), 1)) @ genes.cubed_scatter / spread**3
    z = product / spread
    statistic = z * np.sqrt(poisson_factor(np.maximum(skew * z, 0)))
    correlation = product / np.sqrt(np.where(varies, gene_scatter.sum(axis=0), np.inf) * scatter.sum())
    return Association(np.clip(correlation, -1, 1), product / scatter.sum(), statistic, chdtrc(1, statistic**2))
