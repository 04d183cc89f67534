"""What new cells take over from the reference: a group, or a place on a tree."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import indicator, renumbered
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.ingest.mixture import Mixture
from scext_lineage._core.trajectory.fit import Cells
from scext_lineage._core.trajectory.tree import Places

STAGES = 10
"""Each branch is cut at the tenths of pseudotime, so that the mixture learns which directions are progress."""
FEWEST_NEIGHBORS, MOST_NEIGHBORS = 3, 15
"""Between these, a third of the root of the reference's size: more would pull the tips of a small one inwards."""
LEAST_SIGNAL = 0.2
"""An axis with a lower share of its variance between components would hardly change a distance."""


class Groups(NamedTuple):
    """The reference's groups, to be handed on."""

    codes: np.ndarray

    def strata(self) -> np.ndarray:
        """Return the groups that the mixture is to tell apart, numbered without gaps."""
        return renumbered(self.codes)

    def taken(self, cells: np.ndarray) -> "Groups":
        """Return the same for some of the cells."""
        return Groups(self.codes[cells])

    def transferred(
        self, reference: np.ndarray, mixture: Mixture, points: np.ndarray, matched: np.ndarray
    ) -> list[np.ndarray]:
        """Return each point's likeliest group and its probability, which is 0 unless the point is `matched`."""
        chances = mixture.posterior(points) @ indicator(mixture.components.group)
        confidence = np.minimum(chances.max(axis=1), 1) * matched
        return [np.unique(self.codes)[chances.argmax(axis=1)].astype(np.int32), confidence]


class Positions(NamedTuple):
    """The reference's cells on a tree, to be handed on."""

    cells: Cells
    branch: np.ndarray

    def strata(self) -> np.ndarray:
        """Return each cell's stretch of a branch, numbered without gaps."""
        time = self.cells.pseudotime
        stage = np.searchsorted(np.quantile(time, np.arange(1, STAGES) / STAGES), time)
        return renumbered(self.branch.astype(np.intp) * STAGES + stage)

    def taken(self, cells: np.ndarray) -> "Positions":
        """Return the same for some of the cells."""
        places, pseudotime, fates = self.cells
        own = Cells(Places(*(values[cells] for values in places)), pseudotime[cells], fates[cells])
        return Positions(own, self.branch[cells])

    def transferred(
        self, reference: np.ndarray, mixture: Mixture, points: np.ndarray, matched: np.ndarray
    ) -> list[np.ndarray]:
        """Return each point's edge, way along it, pseudotime and fates, from its neighbours in the reference.

        Its place is that of the neighbour nearest in time on the branch that most of them are on.
        A point that is not `matched` gets even fates.
        """
        axes = _telling_axes(mixture)
        k = min(int(np.clip(np.sqrt(len(reference)) / 3, FEWEST_NEIGHBORS, MOST_NEIGHBORS)), len(reference))
        near, distances = nearest(reference @ axes, mixture.corrected(points) @ axes, k)
        weights = 1 / (np.square(distances) + np.float32(1e-6))
        weights /= weights.sum(axis=1, keepdims=True)
        times, branches = self.cells.pseudotime[near], self.branch[near]
        time = np.clip((weights * times).sum(axis=1), 0, 1)
        fates = sum(weights[:, [rank]] * self.cells.fates[near[:, rank]] for rank in range(k))
        fates = np.where(matched[:, None], np.minimum(fates, 1), np.float32(1 / self.cells.fates.shape[1]))
        votes = np.einsum("ijk,ik->ij", branches[:, :, None] == branches[:, None], weights)
        rows = np.arange(len(points))
        on_branch = branches == branches[rows, votes.argmax(axis=1), None]
        model = near[rows, np.where(on_branch, np.abs(times - time[:, None]), np.inf).argmin(axis=1)]
        return [self.cells.places.edge[model], self.cells.places.along[model], time, fates]


def _telling_axes(mixture: Mixture) -> np.ndarray:
    """Return the directions in which components differ, in units of noise, each times its share of signal."""
    means = mixture.components.means[mixture.components.of_cell] @ mixture.whitening
    means -= means.mean(axis=0)
    variances, directions = np.linalg.eigh(means.T @ means / len(means))
    signal = variances / (1 + variances)
    kept = signal >= min(LEAST_SIGNAL, signal.max())
    return (mixture.whitening @ directions * signal)[:, kept].astype(np.float32)
