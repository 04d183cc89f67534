"""Ligands, receptors and targets compared between conditions.

Each sample's mean is taken without a logarithm and relative to the mean of all samples. Its expectation then depends
neither on the sample's depth nor on its number of cells, and small differences are log fold changes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.signaling.levels import Genes, Levels, Pair, union
from scext_lineage._core.signaling.response import Signatures
from scext_lineage._core.signaling.screen import Screen
from scext_lineage._core.signaling.spatial import Graph

OFFSET = 0.05
"""Added to relative levels, so that a gene that one condition lacks changes 40-fold and not without bound."""


class Responses(NamedTuple):
    """Samples by signatures; and for each signature the variance of the effect of as many genes drawn at random."""

    effects: np.ndarray
    chance_variance: np.ndarray


def sample_mean(values: np.ndarray) -> np.ndarray:
    """Average over the first axis, in which NaN marks a sample that does not count."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0, dtype=float) / np.where(counts, counts, np.nan)


def relative(values: np.ndarray, n_treated: int, offset: float = 0.0) -> np.ndarray:
    """Divide samples, the treated ones first, by the middle between the two conditions' means."""
    middle = (sample_mean(values[:n_treated]) + sample_mean(values[n_treated:])) / 2
    return values / np.where(middle == 0, 1, middle + offset)


def responses(means: np.ndarray, n_treated: int, signatures: Signatures) -> Responses:
    """Fit one group's samples by genes, the treated ones first. Samples that do not count are NaN, and stay so."""
    counts = ~np.isnan(means[:, 0])
    effects = np.full((len(means), len(signatures.n_targets)), np.nan)
    if not (counts[:n_treated].any() and counts[n_treated:].any() and means[counts].any()):
        return Responses(effects, np.zeros(effects.shape[1]))
    level = sample_mean(means)
    # A gene that is scarcer than the typical one is mostly noise, and counts for less.
    profiles = relative(means, n_treated, offset=float(np.median(level[level > 0])))
    effects[counts] = signatures.effects(profiles[counts])
    change = sample_mean(profiles[:n_treated]) - sample_mean(profiles[n_treated:])
    rest = change - signatures.signs @ signatures.effects(change[None])[0]
    return Responses(effects, rest.var() * signatures.unit_variances)


def _thinned(levels: Levels, cells: np.ndarray, keep: float, rng: np.random.Generator) -> Levels:
    """Return some cells as if less deeply sequenced: a share `keep` of their values stays, raised to keep the mean."""
    matrix = levels.matrix()[cells]
    if keep < 1:
        matrix.data = np.log1p(np.expm1(matrix.data) / np.float32(keep)) * (rng.random(matrix.nnz, np.float32) < keep)
        matrix.eliminate_zeros()
    return Levels.of(matrix, np.arange(len(levels.units)), len(levels.units))._replace(units=levels.units)


class ByCondition:
    """Each condition's strengths at the depth of the shallowest, and the shares of its groups that have each gene."""

    def __init__(
        self, pairs: Sequence[Pair], codes: np.ndarray, condition: np.ndarray, depth: np.ndarray, graph: Graph | None
    ) -> None:
        self.codes, self.n_groups = codes.astype(np.int32), int(codes.max()) + 1
        self.cells = [np.flatnonzero(condition == number) for number in range(condition.max() + 1)]
        depths = np.array([depth[cells].mean() for cells in self.cells])
        self.keep = depths.min() / np.maximum(depths, 1)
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

    def strength(self, condition: int) -> np.ndarray:
        """Return pairs by sources by targets; NaN for a group that the condition lacks."""
        screen, present = self.screens[condition], np.flatnonzero(self.sizes[condition])
        found = np.full((len(screen.pairs), self.n_groups, self.n_groups), np.nan)
        # A cell has as many neighbours in a small condition as in a large one.
        factor = 1 if screen.graph is None else len(screen.codes) / len(self.codes)
        found[:, present[:, None], present] = screen.strength * factor
        return found


def of_complexes(
    means: np.ndarray, n_treated: int, complexes: Sequence[Genes], pair: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Return samples by channels, from samples by groups by genes: the mean of the subunits' `relative` levels."""
    distinct = {genes: number for number, genes in enumerate(dict.fromkeys(complexes))}
    levels = np.stack([relative(means[..., list(genes)], n_treated).mean(axis=2) for genes in distinct], axis=2)
    return levels[:, group, np.array([distinct[genes] for genes in complexes])[pair]]


def log2_fold_change(values: np.ndarray, n_treated: int) -> np.ndarray:
    """Compare the conditions' means of `relative` levels."""
    return np.log2((sample_mean(values[:n_treated]) + OFFSET) / (sample_mean(values[n_treated:]) + OFFSET))
