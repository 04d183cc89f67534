"""Each sample's expression at each stage, beside what all samples' cells at the same places lead one to expect."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.statistics.bins import Bins
from scext_lineage._core.statistics.differences import ROUNDING
from scext_lineage._core.statistics.moments import csr_parts

LEAST_NOISE = 0.25
"""However deep a sample, its cells are taken to scatter at least this share as much as the average cell."""


class Totals(NamedTuple):
    """Sums over each sample's cells in one window of the tree, as samples by genes."""

    observed: np.ndarray
    expected: np.ndarray
    scatter: np.ndarray
    """The variance of `observed` in a sample of average depth; `extra_scatter` is what its own depth adds."""
    extra_scatter: np.ndarray
    sizes: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.scatter + self.extra_scatter, LEAST_NOISE * self.scatter)

    def without(self, part: "Totals") -> "Totals":
        return Totals(*(np.where(abs(a - b) > ROUNDING * abs(a), a - b, 0) for a, b in zip(self, part, strict=True)))


class Pseudobulk(NamedTuple):
    sums: np.ndarray
    """Stages by samples by genes."""
    sizes: np.ndarray
    """Bins by samples."""
    means: np.ndarray
    """Bins by genes, as is `variances`."""
    variances: np.ndarray
    stage_of_bin: np.ndarray
    extra_noise: np.ndarray
    """For each sample, how far a cell's variance exceeds the average sample's, as a multiple of its mean."""

    def totals(self, stages: np.ndarray, samples: np.ndarray) -> Totals:
        bins = np.isin(self.stage_of_bin, stages)
        sizes = self.sizes[np.ix_(bins, samples)].T
        observed, expected = reduce(np.add, (self.sums[stage, samples] for stage in stages)), sizes @ self.means[bins]
        extra = self.extra_noise[samples, None] * expected
        return Totals(observed, expected, sizes @ self.variances[bins], extra, sizes.sum(axis=1))


def pseudobulk(
    blocks: Iterable[Any], n_genes: int, bins: Bins, stage_of_bin: np.ndarray, samples: np.ndarray, *, counted: bool
) -> Pseudobulk:
    """Sum consecutive blocks of cells in one pass. `counted` values are molecules, scaled to a common depth."""
    n_bins, n_samples, used = len(bins.sizes), samples.max() + 1, bins.codes >= 0
    sizes = np.bincount(bins.codes[used] * n_samples + samples[used], minlength=n_bins * n_samples)
    sums = np.zeros((stage_of_bin.max() + 1, n_samples, n_genes))
    of_bins, sample_squares = np.zeros((n_bins, n_genes, 2)), np.zeros((n_samples, n_genes))
    start, stage_of_bin = 0, stage_of_bin.astype(np.int64)
    for block in blocks:
        rows = slice(start, start := start + block.shape[0])
        places = bins.codes[rows].astype(np.int64), samples[rows].astype(np.int64)
        _add(*csr_parts(sparse.csr_array(block)), *places, stage_of_bin, sums, of_bins, sample_squares)
    n = bins.sizes[:, None]
    means = of_bins[..., 0] / n
    variances = np.maximum(of_bins[..., 1] - n * means**2, 0) / np.maximum(n - 1, 1)
    extra = _extra_noise(sums.sum(axis=0), sample_squares) if counted else np.zeros(n_samples)
    return Pseudobulk(sums, sizes.reshape(n_bins, n_samples).astype(float), means, variances, stage_of_bin, extra)


def _extra_noise(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """In a shallow sample one molecule is worth more, which adds the same to every gene's variance over its mean."""
    overall = squares.sum(axis=0) / np.where(sums.any(axis=0), sums.sum(axis=0), 1)
    return np.array(
        [
            np.median(square[seen] / total[seen] - overall[seen]) if (seen := total > 0).any() else 0
            for total, square in zip(sums, squares, strict=True)
        ]
    )


@kernel
def _add(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    bins: np.ndarray,
    samples: np.ndarray,
    stage_of_bin: np.ndarray,
    sums: np.ndarray,
    of_bins: np.ndarray,
    sample_squares: np.ndarray,
) -> None:
    for row in range(len(bins)):
        place, sample = bins[row], samples[row]
        if place >= 0:
            stage = stage_of_bin[place]
            for entry in range(indptr[row], indptr[row + 1]):
                gene, value = indices[entry], np.float64(data[entry])
                sums[stage, sample, gene] += value
                of_bins[place, gene, 0] += value
                of_bins[place, gene, 1] += value * value
                sample_squares[sample, gene] += value * value
