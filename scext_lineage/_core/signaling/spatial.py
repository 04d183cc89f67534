"""Signaling along the edges of a neighbour graph: w is 0 between cells that are not neighbours."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.signaling.formula import Receivers, Senders, along_edges
from scext_lineage._core.signaling.null import LEAST_CELLS


class SpatialEdges(NamedTuple):
    """Edges from senders to receivers, in CSR form."""

    starts: np.ndarray
    neighbors: np.ndarray

    def senders(self) -> np.ndarray:
        """Return the cell at which each edge starts."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def checksum(self, tags: np.ndarray) -> float:
        """Return a sum over the edges of their cells' tags."""
        return float(tags @ (self.edges(np.ones(len(self.neighbors))) @ tags**2))

    def edges(self, values: np.ndarray) -> sparse.csr_array:
        """Return a value for each edge as a matrix."""
        return sparse.csr_array((values, self.neighbors, self.starts), (len(self.starts) - 1,) * 2)

    def among(self, cells: np.ndarray) -> "SpatialEdges":
        """Return the graph of some cells."""
        part = self.edges(np.ones(len(self.neighbors), bool))[cells][:, cells]
        return SpatialEdges(part.indptr.astype(np.int64), part.indices.astype(np.int32))

    def parts(self) -> np.ndarray:
        """Return each cell's separate part, such as its slide. Those too small to compare cells within count as one."""
        part = connected_components(self.edges(np.ones(len(self.neighbors), bool)), directed=False)[1]
        return renumbered(np.where(np.bincount(part)[part] < LEAST_CELLS, 0, part + 1))

    def contacts(self, codes: np.ndarray) -> list[sparse.csr_array]:
        """Count the edges that each cell sends, and receives, in each link: source times the groups, plus target."""
        n_groups, ends = int(codes.max()) + 1, (self.senders(), self.neighbors)
        link, ones = codes[ends[0]].astype(np.int32) * n_groups + codes[ends[1]], np.ones(len(ends[0]), np.float32)
        return [sparse.csr_array((ones, (cells, link)), (len(codes), n_groups**2)) for cells in ends]


def neighbor_totals(
    senders: Senders,
    codes: np.ndarray,
    sizes: np.ndarray,
    graph: SpatialEdges,
    edge_probability: np.ndarray,
    receivers: Receivers,
    per_cell: np.ndarray | None,
) -> np.ndarray:
    """Do as `Ligand.totals` does, and add the pair's P to `edge_probability`."""
    place = np.full(len(codes), -1, np.int32)
    place[receivers.cells] = np.arange(len(receivers.cells))
    sums, weights = np.zeros((2, len(sizes), len(sizes))), np.empty(len(codes))
    per_cell = np.zeros((2, len(codes)), np.float32) if per_cell is None else per_cell
    along_edges(*senders, place, *receivers[1:], codes, *graph, weights, edge_probability, sums, per_cell)
    return sums / np.outer(sizes, sizes)
