"""What a tool finds, and what follows from it for each cell."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scext_lineage._core.trajectory.tree import Places, Tree


class Loops(NamedTuple):
    """Routes through the cells that the tree leaves out."""

    pairs: np.ndarray = np.empty((0, 2), np.int64)
    length: np.ndarray = np.empty(0)
    support: np.ndarray = np.empty(0)


class Fit(NamedTuple):
    """A tree whose node 0 is the root, and the analysed cells on it. An edge has the number of the node below it."""

    tree: Tree
    places: Places
    node_support: np.ndarray
    edge_support: np.ndarray
    bridge: np.ndarray
    loops: Loops
    coordinates: np.ndarray
    """The cells, in any space whose near neighbours are alike. It need not be that of the tree's positions."""
    order: np.ndarray
    """How late each cell is, from 0 at the start, found without the tree."""
    roots: np.ndarray | None
    """The cells that were named as the root; None if it is a guess."""
    lengths: np.ndarray | None = None
    """Of the edges. Default: the distances between the tree's positions."""
    node_cells: np.ndarray | None = None
    """The cell that stands for each node. Default: the most central of its own."""
    end_cells: Mapping[int, np.ndarray] = {}
    """For ends that the user named, the cells that were named."""
    transitions: sparse.csr_array | None = None
    """A directed graph between the cells, from row to column, which then steers the fates."""

    def edge_lengths(self) -> np.ndarray:
        """Return the length of the edge above each node."""
        return self.tree.lengths() if self.lengths is None else self.lengths


class Cells(NamedTuple):
    """What the tree says of each cell."""

    places: Places
    pseudotime: np.ndarray
    fates: np.ndarray
    """Cells by `Tree.leaves`."""
