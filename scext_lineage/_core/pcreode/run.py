"""What an ensemble consists of, whichever procedure grew it."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.pcreode.density import Thresholds
from scext_lineage._core.trajectory.tree import Tree


class Run(NamedTuple):
    """One tree of the ensemble."""

    tree: Tree
    cells: np.ndarray
    """The cell that stands for each node."""
    named: np.ndarray
    """Which named end each node is, or -1."""
    blob: bool
    """The cells are one cloud, through which the tree only wanders."""


class Ensemble(NamedTuple):
    """Everything that does not depend on which tree is shown."""

    coordinates: np.ndarray
    """The cells, in the space of the trees."""
    density: np.ndarray
    keep: np.ndarray
    """The chance that a run draws the cell."""
    closeness: np.ndarray | None
    """None leaves it to be measured along the tree."""
    thresholds: Thresholds
    runs: list[Run]
    scores: np.ndarray
    best: int
