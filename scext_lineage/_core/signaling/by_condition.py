"""The paper's strengths within each condition."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.signaling.levels import Levels, Pair, union
from scext_lineage._core.signaling.screen import Screen
from scext_lineage._core.signaling.significance import expressed
from scext_lineage._core.signaling.spatial import SpatialEdges


class ByCondition:
    """Each condition's strengths at the depth of the shallowest, and the shares of its groups that have each gene."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        codes: np.ndarray,
        condition: np.ndarray,
        depth: np.ndarray,
        graph: SpatialEdges | None,
    ) -> None:
        self.codes, self.n_groups = codes.astype(np.int32), int(codes.max()) + 1
        self.cells = [np.flatnonzero(condition == number) for number in range(condition.max() + 1)]
        depths = np.array([depth[cells].mean() for cells in self.cells])
        self.keep = max(depths.min(), 1) / np.maximum(depths, 1)
        self.sizes = np.array([np.bincount(codes[cells], minlength=self.n_groups) for cells in self.cells])
        self.genes = union(part for pair in pairs for part in pair[:2])
        self.shares = np.zeros((len(self.cells), len(self.genes), self.n_groups))
        self.classes = np.where(condition < 0, len(self.cells), condition).astype(np.int32) * self.n_groups + self.codes
        unnamed = [pair._replace(pathway=-1) for pair in pairs]
        self.screens = [Screen(unnamed, renumbered(codes[own]), graph and graph.among(own)) for own in self.cells]

    def add(self, levels: Levels, numbers: np.ndarray, rng: np.random.Generator) -> None:
        """Score the pairs with these numbers."""
        counts = levels.power_sums(self.genes, self.classes, self.sizes.size + self.n_groups)[0]
        counts = counts.reshape(len(self.genes), -1, self.n_groups)[:, :-1].swapaxes(0, 1)
        np.maximum(self.shares, counts / np.maximum(self.sizes, 1)[:, None], out=self.shares)
        for cells, keep, screen in zip(self.cells, self.keep, self.screens, strict=True):
            screen.add(_thinned(levels, cells, keep, rng), numbers)

    def passes(self, condition: int, responds: np.ndarray, expr_prop: float) -> np.ndarray:
        """Mark the channels that are expressed in a condition."""
        pairs, shares, sizes = self.screens[condition].pairs, self.shares[condition], self.sizes[condition]
        found = expressed(pairs, self.genes, shares, sizes, responds, expr_prop)
        return found.sends[:, :, None] & found.receives[:, None]

    def strength(self, condition: int) -> np.ndarray:
        """Return pairs by sources by targets; NaN for a group that the condition lacks."""
        screen, present = self.screens[condition], np.flatnonzero(self.sizes[condition])
        found = np.full((len(screen.pairs), self.n_groups, self.n_groups), np.nan)
        # A cell has as many neighbours in a small condition as in a large one.
        factor = 1 if screen.graph is None else len(screen.codes) / len(self.codes)
        found[:, present[:, None], present] = screen.strength * factor
        return found


def _thinned(levels: Levels, cells: np.ndarray, keep: float, rng: np.random.Generator) -> Levels:
    """Return some cells as if sequenced until the share `keep` of their genes is seen. A least value is one read."""
    matrix = levels.matrix()[cells]
    if keep < 1 and matrix.nnz:
        linear, least = np.expm1(matrix.data), np.full(len(cells), np.inf, np.float32)
        np.minimum.at(least, matrix.indices, linear)
        reads = np.rint(linear / least[matrix.indices]).astype(np.int64)
        distinct, counts = np.unique(reads, return_counts=True)
        depth = brentq(lambda share: counts @ (1 - (1 - share) ** distinct) - keep * len(reads), 0, 1)
        matrix.data = np.log1p(linear * rng.binomial(reads, depth) / (reads * depth), dtype=np.float32)
        matrix.eliminate_zeros()
    return Levels.of(matrix, np.arange(len(levels.units)), len(levels.units))._replace(units=levels.units)
