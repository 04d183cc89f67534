"""Narrow bins of pseudotime within each branch, from which any path or arm can be put together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BINS_PER_PATH = 64
MOST_STAGES = 8
CELLS_PER_STAGE = 10


class Bins(NamedTuple):
    codes: np.ndarray
    """Each cell's bin, -1 for a cell on none of the paths."""
    branch: np.ndarray
    time: np.ndarray
    """Mean pseudotime of each bin."""

    def along(self, path: np.ndarray) -> np.ndarray:
        """Return the bins of these branches, earliest first."""
        chosen = np.flatnonzero(np.isin(self.branch, path))
        return chosen[np.argsort(self.time[chosen], kind="stable")]


def bin_cells(time: np.ndarray, branches: np.ndarray, paths: Sequence[np.ndarray]) -> Bins:
    """Cut each branch so that every path, a list of branch numbers, crosses about `BINS_PER_PATH` bins."""
    cells = {branch: np.flatnonzero(branches == branch) for branch in np.unique(np.concatenate(paths))}
    cells = {branch: rows for branch, rows in cells.items() if len(rows)}
    extent = {branch: np.array([len(rows), np.ptp(time[rows])]) for branch, rows in cells.items()}
    totals = [sum(extent[branch] for branch in path if branch in cells) for path in paths]
    codes = np.full(len(time), -1, np.intp)
    owners: list[int] = []
    for branch, rows in cells.items():
        least = np.min([total for total, path in zip(totals, paths, strict=True) if branch in path], axis=0)
        by_cells, by_time = np.ceil(BINS_PER_PATH / 2 * extent[branch] / np.where(least > 0, least, 1)).astype(int)
        own = time[rows]
        # Quantiles resolve crowded stretches; even steps resolve the thinly populated ones.
        edges = np.union1d(
            np.quantile(own, np.linspace(0, 1, by_cells + 1)[1:-1]),
            np.linspace(own.min(), own.max(), by_time + 1)[1:-1],
        )
        slots = np.searchsorted(edges, own)
        ranks = np.cumsum(np.bincount(slots) > 0)
        codes[rows] = len(owners) + ranks[slots] - 1
        owners += [branch] * ranks[-1]
    used = codes >= 0
    return Bins(codes, np.array(owners, np.intp), np.bincount(codes[used], time[used]) / np.bincount(codes[used]))


def stages(sizes: np.ndarray) -> list[np.ndarray]:
    """Join consecutive bins into a few stages of about equal size."""
    n_stages = np.clip(sizes.sum() // CELLS_PER_STAGE, 2, MOST_STAGES)
    stage = np.floor((np.cumsum(sizes) - sizes / 2) / sizes.sum() * n_stages)
    return [np.flatnonzero(stage == number) for number in np.unique(stage)]
