"""Thinning heaps of identical cells, such as empty ones, which would pass for a population without noise."""

import numpy as np

from scext_lineage._core.parallel import stream

MOST_COPIES = 3
SAME_PLACE = 1e-4


def with_few_copies(points: np.ndarray, cells: np.ndarray, kinds: np.ndarray | int = 0) -> np.ndarray:
    """Return `cells` without the surplus copies of any row of `points`. Cells of different `kinds` are no copies."""
    drawn = points[cells] - points[cells[0]]
    grid = np.rint(drawn / (SAME_PLACE * np.abs(drawn).max() or 1.0)).astype(np.int64)
    hashes = grid @ stream(0).integers(2**62, size=grid.shape[1]) + kinds
    order = np.argsort(hashes, kind="stable")
    return np.delete(cells, order[MOST_COPIES:][hashes[order[MOST_COPIES:]] == hashes[order[:-MOST_COPIES]]])
