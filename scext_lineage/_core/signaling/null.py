"""What sets of cells would express if each cell were swapped for a like one: of its batch, and of similar depth."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.groups import indicator, members, renumbered

DEPTH_CLASSES = 10
"""Within a tenth of the cells, what is left of depth's effect is under the least fold change that is called."""
LEAST_CELLS = 50
"""Fewer like cells tell too little about a gene that one cell in ten has."""
DEPTH_ELASTICITY = 1.5
"""Detected genes grow about as depth to the power 2/3, and no gene's mean level grows faster than depth."""
ROUNDING = 1e-9
"""A variance under this share of the mean square is rounding error."""
TINY = 1e-30


class Strata(NamedTuple):
    """Classes of like cells: each cell's `codes`, and each class's size, batch and mean depth."""

    codes: np.ndarray
    sizes: np.ndarray
    batch: np.ndarray
    depth: np.ndarray

    @classmethod
    def of(cls, batches: np.ndarray, depth: np.ndarray) -> "Strata":
        """Cut each batch at the quantiles of its cells' depth."""
        codes = batches.astype(np.int64) * DEPTH_CLASSES
        for cells in members(batches):
            if (count := min(len(cells) // LEAST_CELLS, DEPTH_CLASSES)) > 1:
                codes[cells] += np.quantile(depth[cells], np.arange(1, count) / count).searchsorted(depth[cells])
        batch, codes = np.flatnonzero(np.bincount(codes)) // DEPTH_CLASSES, renumbered(codes)
        sizes = np.bincount(codes)
        return cls(codes.astype(np.int32), sizes, renumbered(batch), np.bincount(codes, depth) / sizes)

    def over_batches(self, means: np.ndarray) -> np.ndarray:
        """Replace means by class, on the last axis, with those of each class's whole batch."""
        return ((means * self.sizes) @ indicator(self.batch) / np.bincount(self.batch, self.sizes))[..., self.batch]


class Enrichment(NamedTuple):
    """Features by sets of cells: the mean level, and its null's mean, variance and third cumulant over variance."""

    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    jump: np.ndarray


class Null:
    """The null of weighted means over sets of cells, given as a matrix of cells by sets."""

    def __init__(self, weights: sparse.csr_array, strata: Strata) -> None:
        self.weights, self.strata = weights, strata
        by_class = indicator(strata.codes).T.astype(float)
        powers = [(by_class @ weights.power(power)).toarray() for power in (1, 2, 3)]
        self.totals = np.maximum(powers[0].sum(axis=0), TINY)
        self.shares = [own / self.totals ** (number + 1) for number, own in enumerate(powers)]
        # A set of most cells varies little, since it is drawn without replacement.
        self.undrawn = np.clip(1 - 1 / np.maximum(self.shares[1].sum(axis=0) * len(strata.codes), TINY), 0, 1)
        own_depth, usual_depth = np.array([strata.depth, strata.over_batches(strata.depth)]) @ self.shares[0]
        self.most_lift = np.maximum(own_depth / np.maximum(usual_depth, TINY), 1) ** DEPTH_ELASTICITY

    def enrichment(self, sums: np.ndarray, power_sums: np.ndarray, *, signed: bool = False) -> Enrichment:
        """Take features' weighted `sums` by set, and the sums of their first three powers by class of like cells."""
        sizes = self.strata.sizes
        mean, square, cube = power_sums / sizes
        variance = np.maximum(square - mean**2, 0) * sizes / np.maximum(sizes - 1, 1) @ self.shares[1]
        skew = (cube - 3 * mean * square + 2 * mean**3) @ self.shares[2]
        expected = mean @ self.shares[0]
        if not signed:
            # A type that is alone at its depth is compared with itself. Depth can explain only so much of its genes.
            expected = np.minimum(expected, self.strata.over_batches(mean) @ self.shares[0] * self.most_lift)
        jump = skew / (variance + ROUNDING * (square @ self.shares[1]) + TINY)
        return Enrichment(sums / self.totals, expected, variance * self.undrawn, jump)
