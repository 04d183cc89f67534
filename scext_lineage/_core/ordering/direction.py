"""What is known about the way that a process runs."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

Source = Literal["root", "time", "transitions", "guess"]


class Clock(NamedTuple):
    """Sampling times, counted in stages: 0 for the first time point, 1 for the second, and so on."""

    sampled: np.ndarray
    """Each cell's own stage; NaN if it is unknown."""
    expressed: np.ndarray
    """The stage that the cell's expression suggests, whatever its own."""

    def stages(self) -> np.ndarray:
        """Return each cell's own stage, or else the estimate."""
        return np.where(np.isnan(self.sampled), self.expressed, self.sampled)


class Direction(NamedTuple):
    """Where the process starts, and whatever else the experiment says of its course."""

    roots: tuple[np.ndarray, ...]
    """The cells of each root; the tree starts in the first. A root that was not named is a single cell."""
    source: Source = "root"
    """What the roots were taken from."""
    clock: Clock | None = None
    transitions: sparse.csr_array | None = None
    """Weights from the row's cell to the column's."""

    @property
    def known_root(self) -> np.ndarray | None:
        """The cells of the first root, unless it is a guess."""
        return None if self.source == "guess" else self.roots[0]
