"""The reference's groups as a mixture of Gaussians, adapted to a batch of new cells.

Each group is one or more components, which share a covariance. In the new cells all components are moved by one shift,
and each by a little more. Both are measured from the cells that a component holds, never from the mean of all cells, so
it does not matter which groups the batch holds, or in what proportions.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.geometry.kmeans import kmeans

COMPONENT_CELLS = 80
"""Enough for a steady mean. Larger groups are split, since they may be curved or hold several types."""
ROUNDS = 3
"""The batch is learnt in the first few. Later rounds would drift from the reference's groups to the batch's own."""
STEADY_CELLS = 20
"""With this many cells a component's own shift is as much signal as noise."""
UNSHIFTED = 0.3
"""The belief in no shift, in steady components. It keeps a few cells from being taken for a batch."""
KEPT_PROPORTIONS = 0.2
"""The weight of the reference's proportions beside the batch's own, so that no group is ruled out."""
RIDGE = 0.01
"""Of the mean variance, added along every axis: else an axis that is constant within groups would decide alone."""


class Components(NamedTuple):
    """Parts of the reference's groups."""

    of_cell: np.ndarray
    group: np.ndarray
    means: np.ndarray


class Mixture(NamedTuple):
    """The components as they appear in one batch."""

    components: Components
    means: np.ndarray
    shift: np.ndarray
    """The part of the means' movement that all share."""
    whitening: np.ndarray
    """Points times this matrix scatter around their components with variance 1 in every direction."""
    log_shares: np.ndarray

    def posterior(self, points: np.ndarray) -> np.ndarray:
        """Return the probability that each point is of each component."""
        means = self.means @ self.whitening
        slopes, offsets = self.whitening @ means.T, self.log_shares - np.square(means).sum(axis=1) / 2
        return softmax(points @ slopes.astype(points.dtype) + offsets.astype(points.dtype), axis=1)

    def corrected(self, points: np.ndarray) -> np.ndarray:
        """Return where the points would lie had they been measured with the reference."""
        return points - self.posterior(points) @ (self.means - self.components.means).astype(points.dtype)


def split_groups(reference: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Components:
    """Split each group, numbered without gaps, into compact components."""
    of_cell = np.empty(len(reference), np.intp)
    group: list[int] = []
    for number, cells in enumerate(members(groups)):
        parts = kmeans(reference[cells], max(1, len(cells) // COMPONENT_CELLS), rng, steps=8).labels
        of_cell[cells] = len(group) + parts
        group += [number] * (parts.max() + 1)
    return Components(of_cell, np.array(group), group_means(reference, of_cell).astype(np.float64))


def adapted(reference: np.ndarray, components: Components, batch: np.ndarray) -> Mixture:
    """Fit the mixture to a batch by a few rounds of expectation and maximisation, starting from the reference."""
    batch, sizes, own_means = batch.astype(np.float64), np.bincount(components.of_cell), components.means
    residuals = reference - own_means[components.of_cell]
    own_scatter, squares = residuals.T @ residuals, batch.T @ batch
    mixture = Mixture(components, own_means, 0 * own_means[0], _whitening(own_scatter / len(reference)), np.log(sizes))
    for _ in range(ROUNDS):
        posterior = mixture.posterior(batch)
        counts, sums = posterior.sum(axis=0), posterior.T @ batch
        offsets, trust = sums - counts[:, None] * own_means, sizes / (sizes + STEADY_CELLS) / (counts + STEADY_CELLS)
        shift = trust @ offsets / (trust @ counts + UNSHIFTED)
        # The reference's cells hold a component in place, as if they were in the batch too.
        means = own_means + shift + (offsets - np.outer(counts, shift)) / (counts + sizes + STEADY_CELLS)[:, None]
        scatter = squares - sums.T @ means - means.T @ sums + (means.T * counts) @ means
        whitening = _whitening((scatter + own_scatter) / (len(batch) + len(reference)))
        shares = counts + (KEPT_PROPORTIONS * len(batch) + STEADY_CELLS) * sizes / len(reference)
        mixture = Mixture(components, means, shift, whitening, np.log(shares))
    return mixture


def _whitening(covariance: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(covariance)
    return directions / np.sqrt(variances + max(RIDGE * variances.mean(), 1e-6))
