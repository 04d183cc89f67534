"""How unlike the reference a new cell is. Each measure is scaled so that above 1 the cell resembles nothing."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.weights import unit_rows
from scext_lineage._core.ingest.projection import project
from scext_lineage._core.ingest.states import States, mismatch

WORST_MISMATCH = 7.5
"""About one cell in a hundred of a known type exceeds this, across batches and platforms."""
FEWEST_GENES = 20
"""Across fewer, a correlation says little."""
FARTHEST_STRAY = 3.0
"""Of the scatter within a state, which neither noise nor a batch reaches."""
LEAST_CORRELATION, POOR_CELLS = 1 / 3, 0.05
"""A share of the correlation that all but the poorest of the reference's own cells reach: shallow platforms keep it."""


class StateMatch(NamedTuple):
    """A batch's states beside the reference's, in the common space."""

    centres: np.ndarray
    mismatch: np.ndarray
    known: np.ndarray
    """The reference's states, moved by the batch's shift."""
    scatter: np.ndarray

    @classmethod
    def of(cls, known: States, new: States, directions: np.ndarray) -> "StateMatch":
        """Match the states. `directions` lead from genes to the common space."""
        found, shift = mismatch(known, new)
        squares = np.maximum(known.squares, np.median(known.squares))
        scatter = np.sqrt((squares + np.maximum(squares, np.median(new.squares))) / 2) + 1e-3
        moved = (known.centres + shift @ directions).astype(np.float32)
        return cls(new.centres, found, moved, scatter)

    def novelty(self, points: np.ndarray) -> np.ndarray:
        """Return the mismatch of each point's state, or how far the point is from any known one if that is more."""
        state = nearest(self.centres, points, 1).indices[:, 0]
        match, distance = (found[:, 0] for found in nearest(self.known, points, 1))
        return np.maximum(self.mismatch[state] / WORST_MISMATCH, distance / self.scatter[match] / FARTHEST_STRAY)


class Profiles(NamedTuple):
    """The reference's mean expression in several places, to tell cells that follow none even roughly."""

    shapes: np.ndarray
    """Genes by profiles, each centred and of length 1."""
    least: float

    @classmethod
    def of(cls, profiles: np.ndarray, reference: np.ndarray) -> "Profiles":
        """Measure how closely the reference's own cells follow the profiles."""
        shapes = unit_rows(profiles - profiles.mean(axis=1, keepdims=True)).astype(np.float32).T
        own = _correlation(*project(reference, shapes))
        return cls(shapes, LEAST_CORRELATION * float(np.quantile(own, POOR_CELLS)))

    def novelty(self, products: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Take cells as `project` gives them on the shapes. 0 is twice the least correlation or more, and 2 none."""
        if self.least <= 0 or len(self.shapes) < FEWEST_GENES:
            return np.zeros(len(squares))
        return np.clip(2 - _correlation(products, squares) / self.least, 0, 2)


def _correlation(products: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return each cell's highest correlation, across genes, with one of the profiles."""
    return products.max(axis=1) / np.sqrt(np.where(squares > 0, squares, np.inf))
