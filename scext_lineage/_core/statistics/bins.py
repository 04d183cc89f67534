"""Narrow bins of pseudotime within each branch, from which any path or arm can be put together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import members

BINS_PER_PATH = 64
"""About three for each segment of a curve."""
MOST_STAGES = 8
"""Enough to catch a passing gene; each one more costs a test a degree of freedom."""
CELLS_PER_STAGE = 10
"""With fewer, a stage's mean is mostly noise."""


class Bins(NamedTuple):
    """Stretches of pseudotime, numbered branch by branch and from early to late."""

    codes: np.ndarray
    """Each cell's bin, -1 for a cell on none of the paths."""
    branch: np.ndarray
    time: np.ndarray
    """Mean pseudotime of each bin."""
    sizes: np.ndarray

    def along(self, path: np.ndarray) -> np.ndarray:
        """Return the bins of these branches, earliest first."""
        chosen = np.flatnonzero(np.isin(self.branch, path))
        return chosen[np.argsort(self.time[chosen], kind="stable")]

    def joined(self, width: int, least_cells: int) -> tuple["Bins", list[np.ndarray]]:
        """Join about `width` bins of a branch, or as many as hold `least_cells`. Also return each new bin's parts."""
        parts: list[np.ndarray] = []
        for branch in np.unique(self.branch):
            own, cuts = np.flatnonzero(self.branch == branch), [0]
            passed, count = np.r_[0, np.cumsum(self.sizes[own])], -(-len(own) // width)
            for cut in np.arange(1, count) * len(own) // count:
                if min(passed[cut] - passed[cuts[-1]], passed[-1] - passed[cut]) >= least_cells:
                    cuts.append(int(cut))
            parts += np.split(own, cuts[1:])
        numbers = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
        sizes = np.bincount(numbers, self.sizes)
        time = np.bincount(numbers, self.sizes * self.time) / sizes
        codes = np.append(numbers, np.int32(-1))[self.codes]
        return Bins(codes, self.branch[[part[0] for part in parts]], time, sizes), parts


def bin_cells(time: np.ndarray, branches: np.ndarray, paths: Sequence[np.ndarray]) -> Bins:
    """Cut each branch so that every path, a list of branch numbers, crosses about `BINS_PER_PATH` bins."""
    wanted = np.unique(np.concatenate(paths))
    cells = dict(enumerate(members(branches + 1), start=-1))
    cells = {branch: cells[branch] for branch in wanted if len(cells.get(branch, ()))}
    extent = {branch: np.array([len(rows), np.ptp(time[rows])]) for branch, rows in cells.items()}
    totals = [sum((extent[branch] for branch in path if branch in cells), np.zeros(2)) for path in paths]
    codes = np.full(len(time), -1, np.int32)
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
    sizes = np.bincount(codes[used]).astype(float)
    return Bins(codes, np.array(owners, np.intp), np.bincount(codes[used], time[used]) / sizes, sizes)


def stages(sizes: np.ndarray) -> list[np.ndarray]:
    """Join consecutive bins into a few stages of about equal size."""
    n_stages = np.clip(sizes.sum() // CELLS_PER_STAGE, 2, MOST_STAGES)
    stage = np.floor((np.cumsum(sizes) - sizes / 2) / sizes.sum() * n_stages)
    return [np.flatnonzero(stage == number) for number in np.unique(stage)]


def tree_stages(bins: Bins) -> tuple[Bins, list[np.ndarray]]:
    """Join bins into stages that each lie on one branch, at least `MOST_STAGES` to a path if the cells suffice."""
    return bins.joined(BINS_PER_PATH // MOST_STAGES, CELLS_PER_STAGE)
