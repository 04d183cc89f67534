"""From the genes' expression to each pair's senders and receivers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.signaling.formula import Receivers, Senders

NO_TARGETS = np.empty(0)

Genes = tuple[int, ...]
"""Columns of the expression matrix."""


class Pair(NamedTuple):
    """A ligand's and a receptor's subunits, and their targets."""

    ligand: Genes
    receptor: Genes
    up: Genes = ()
    down: Genes = ()
    pathway: int = -1
    """The number of its pathway; -1 for none."""


def union(parts: Iterable[Genes]) -> np.ndarray:
    """Return the genes of any of these complexes or sets of targets, in order."""
    return np.array(sorted(set().union(*set(parts))), np.int64)


def rounds(pairs: Sequence[Pair], sizes: np.ndarray, most: float) -> list[np.ndarray]:
    """Return lots of pairs whose genes' `sizes` sum to at most `most`, unless one pair alone needs more."""
    order = np.array(sorted(range(len(pairs)), key=lambda number: (pairs[number].pathway, pairs[number].ligand)))
    if sizes.sum() <= most:
        return [order]
    cuts, held = [], np.zeros(len(sizes), bool)
    for place, number in enumerate(order):
        own = union(pairs[number][:4])
        if place and not held[own].all() and sizes @ held + sizes[own] @ ~held[own] > most:
            cuts.append(place)
            held[:] = False
        held[own] = True
    return np.split(order, cuts)


class Levels(NamedTuple):
    """Positive expression values in CSC form, with the number that divides each gene."""

    values: np.ndarray
    cells: np.ndarray
    starts: np.ndarray
    units: np.ndarray
    n_cells: int

    @classmethod
    def of(cls, matrix: sparse.csc_array, genes: np.ndarray, n_genes: int, *, by_maximum: bool = False) -> "Levels":
        """Take some `genes` as a float32 matrix that stores no zeros. The others count as not expressed."""
        counts, units = np.zeros(n_genes, np.int64), np.ones(n_genes)
        counts[genes] = np.diff(matrix.indptr)
        starts = np.append(0, counts.cumsum())
        if by_maximum and matrix.nnz:
            units[counts > 0] = np.maximum.reduceat(matrix.data, starts[:-1][counts > 0])
        return cls(matrix.data, matrix.indices.astype(np.int32, copy=False), starts, units, matrix.shape[0])

    def matrix(self) -> sparse.csc_array:
        """Return the values as they were read."""
        starts = self.starts.astype(np.int32)  # or scipy would widen a copy of the cells
        return sparse.csc_array((self.values, self.cells, starts), (self.n_cells, len(self.units)))

    def checksums(self, tags: np.ndarray) -> np.ndarray:
        """Return each gene's sum over cells, weighted by their tags."""
        sums = np.zeros(len(self.units))
        _add_weighted(self.values, self.cells, self.starts, tags, sums)
        return sums

    def power_sums(self, genes: np.ndarray, codes: np.ndarray, n_codes: int) -> np.ndarray:
        """Return the count, sum, sum of squares and sum of cubes of the values, each as genes by classes of cells."""
        sums = np.zeros((len(genes), n_codes, 4))
        _add_powers(self.values, self.cells, self.starts, genes, codes, sums)
        return sums.transpose(2, 0, 1)

    def variances(self, most_genes: int) -> np.ndarray:
        """Return the sample variance of the first few genes that are expressed."""
        genes = np.flatnonzero(np.diff(self.starts))[:most_genes]
        _, sums, squares, _ = self.power_sums(genes, np.zeros(self.n_cells, np.int32), 1)[..., 0]
        return (squares - sums**2 / self.n_cells) / max(self.n_cells - 1, 1)

    def mean(self, genes: Genes) -> np.ndarray:
        """Return each cell's mean level of these genes."""
        mean = np.zeros(self.n_cells)
        _add_mean(self.values, self.cells, self.starts, self.units, np.array(genes, np.int64), mean)
        return mean

    def senders(self, pair: Pair) -> Senders:
        """Return the cells that express all of the ligand's subunits."""
        return Senders(*self._complex(pair.ligand))

    def receivers(self, pair: Pair, means: dict[Genes, np.ndarray]) -> Receivers:
        """Return the cells with the receptor and some up-regulated target. `means` keeps targets for the next pair."""
        cells, level = self._complex(pair.receptor)
        if not len(cells) or not (pair.up or pair.down):
            return Receivers(cells, 1 / level, NO_TARGETS, NO_TARGETS)
        for genes in set(means) - {pair.up, pair.down}:
            del means[genes]
        for genes in {pair.up, pair.down} - {(), *means}:
            means[genes] = self.mean(genes)
        up = NO_TARGETS
        if pair.up:
            up = means[pair.up].take(cells)
            responds = np.flatnonzero(up > 0)
            cells, level, up = cells[responds], level[responds], 1 / up[responds]
        return Receivers(cells, 1 / level, up, means[pair.down].take(cells) if pair.down else NO_TARGETS)

    def _complex(self, subunits: Genes) -> tuple[np.ndarray, np.ndarray]:
        cells, level = self._gene(subunits[0])
        for gene in subunits[1:]:
            other = np.zeros(self.n_cells)
            other_cells, other_level = self._gene(gene)
            other[other_cells] = other_level
            level = np.minimum(level, other.take(cells))
            whole = np.flatnonzero(level > 0)
            cells, level = cells[whole], level[whole]
        return cells, level

    def _gene(self, gene: int) -> tuple[np.ndarray, np.ndarray]:
        stored = slice(self.starts[gene], self.starts[gene + 1])
        return np.array(self.cells[stored]), np.asarray(self.values[stored]) / self.units[gene]


@kernel
def _add_mean(
    values: np.ndarray, cells: np.ndarray, starts: np.ndarray, units: np.ndarray, genes: np.ndarray, mean: np.ndarray
) -> None:
    for gene in genes:
        share = 1 / (units[gene] * len(genes))
        for entry in range(np.uint64(starts[gene]), np.uint64(starts[gene + 1])):
            mean[np.uint32(cells[entry])] += share * values[entry]


@kernel
def _add_weighted(
    values: np.ndarray, cells: np.ndarray, starts: np.ndarray, tags: np.ndarray, sums: np.ndarray
) -> None:
    for gene in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(starts[gene]), np.uint64(starts[gene + 1])):
            total += values[entry] * tags[np.uint32(cells[entry])]
        sums[gene] = total


@kernel
def _add_powers(
    values: np.ndarray, cells: np.ndarray, starts: np.ndarray, genes: np.ndarray, codes: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(genes)):
        for entry in range(np.uint64(starts[genes[row]]), np.uint64(starts[genes[row] + 1])):
            code, value = np.uint32(codes[np.uint32(cells[entry])]), np.float64(values[entry])
            sums[row, code, 0] += 1
            sums[row, code, 1] += value
            sums[row, code, 2] += value * value
            sums[row, code, 3] += value * value * value
