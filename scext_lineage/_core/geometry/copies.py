"""Repeated cells, such as empty ones, whose heaps would pass for a population without noise."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scext_lineage._core.parallel import in_threads, slices, stream

MOST_COPIES = 3
"""Fewer than any neighbourhood holds, so that no cell has only its copies for neighbours."""
SAME_PLACE = 1e-4
"""As a share of the data's spread: above the rounding of float32, and far below any noise."""
BLOCK_ROWS = 8192


class Copies(NamedTuple):
    """The distinct rows of some points."""

    firsts: np.ndarray
    """Rising positions of the first row of each kind."""
    kinds: np.ndarray
    """Of every row."""

    @property
    def exist(self) -> bool:
        """Whether any row is repeated."""
        return len(self.firsts) < len(self.kinds)


def find_copies(points: np.ndarray) -> Copies:
    """Take rows as one that agree but for rounding."""
    sample = points[:: -(-len(points) // BLOCK_ROWS)]
    centre = np.median(sample, axis=0)
    offsets = np.abs(sample - centre).max(axis=1)
    step = SAME_PLACE * (np.median(offsets[offsets > 0]) if offsets.any() else 1.0)  # one far row must not widen it
    hashes = in_threads(lambda rows: _hashes(points[rows] - centre, step), slices(len(points), BLOCK_ROWS))
    kinds = pd.factorize(np.concatenate(hashes))[0].astype(np.int32)
    return Copies(np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1)), kinds)


def with_few_copies(points: np.ndarray, cells: np.ndarray, kinds: np.ndarray | int = 0) -> np.ndarray:
    """Return `cells` without the surplus copies of any row of `points`. Cells of different `kinds` are no copies."""
    same = find_copies(points[cells]).kinds + np.int64(len(cells)) * kinds
    order = np.argsort(same, kind="stable")
    return np.delete(cells, order[MOST_COPIES:][same[order[MOST_COPIES:]] == same[order[:-MOST_COPIES]]])


def _hashes(offsets: np.ndarray, step: float) -> np.ndarray:
    grid = np.rint(np.clip(offsets / step, -1e18, 1e18)).astype(np.int64)
    return grid @ stream(0).integers(2**62, size=grid.shape[1])
