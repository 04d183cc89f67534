"""Whether two groups of cells differ in sequencing depth alone.

Depth changes how many genes are seen and so every mean of logarithms, but no mean of normalised counts.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from scext_lineage._core.statistics.differences import mean_difference
from scext_lineage._core.statistics.moments import Moments
from scext_lineage._core.statistics.significance import adjust

Counts = Callable[[np.ndarray], tuple[Iterable[Any], int]]
"""Given rising positions of cells, returns blocks of their normalised counts, and the number of genes."""

FEWEST_CELLS = 30
"""With fewer on a side, finding no gene that differs says little."""
DEPTH_RATIO = 1.1
"""Sides whose numbers of genes seen are closer than this were not parted by depth."""
LARGEST_QVALUE = 0.01


def differ_in_depth_alone(sides: Moments) -> bool:
    """Tell whether two groups see different numbers of genes, with no gene differing in its normalised counts."""
    seen = sides.nonzero_shares.sum(axis=1)
    if sides.sizes.min() < FEWEST_CELLS or seen.max() <= DEPTH_RATIO * seen.min():
        return False
    pvalues = mean_difference(sides.take(np.array([0])), sides.take(np.array([1]))).pvalue[0]
    return bool(adjust(pvalues).min() > LARGEST_QVALUE)
