"""From samples of the reference and of each batch to a function of any new cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import members, renumbered
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.geometry.pca import Points
from scext_lineage._core.ingest.mixture import Mixture, adapted, split_groups
from scext_lineage._core.ingest.novelty import Profiles, StateMatch
from scext_lineage._core.ingest.projection import project
from scext_lineage._core.ingest.space import common_axes, gain
from scext_lineage._core.ingest.states import states_of
from scext_lineage._core.ingest.transfer import Groups, Positions
from scext_lineage._core.parallel import in_threads, slices, stream

Target = Groups | Positions

BLOCK_CELLS = 20_000
MOST_PROFILES, CELLS_PER_PROFILE = 16, 40
"""Enough for each broad type to have a profile, and for each profile to be steady in every gene."""


class Mapping(NamedTuple):
    """All that is needed to place the cells of one batch."""

    directions: np.ndarray
    origin: np.ndarray
    reference: np.ndarray
    profiles: Profiles
    states: StateMatch
    targets: Sequence[Target]
    mixtures: Sequence[Mixture]

    def __call__(self, cells: Points) -> list[list[np.ndarray]]:
        """Return the cells' novelty, and then what each target hands on."""
        points, strangeness = _measured(cells, self.directions, self.origin, self.profiles)
        novelty = np.maximum(self.states.novelty(points), strangeness).astype(np.float32)
        pairs = zip(self.targets, self.mixtures, strict=True)
        found = (target.transferred(self.reference, mixture, points, novelty <= 1) for target, mixture in pairs)
        return [[novelty], *found]


def mapped(cells: Points, batch: np.ndarray, mappings: Sequence[Mapping]) -> list[list[np.ndarray]]:
    """Pass each cell through the mapping of its batch, a block at a time."""
    by_batch = [own for own in members(batch) if len(own)]
    blocks = [own[rows] for own in by_batch for rows in slices(len(own), BLOCK_CELLS)]
    found = [mappings[batch[rows[0]]](cells if len(blocks) == 1 else cells[rows]) for rows in blocks]
    order = np.argsort(np.concatenate(blocks))
    return [[values[order] for values in target] for target in joined(found)]


def joined(blocks: Sequence[list[list[np.ndarray]]]) -> list[list[np.ndarray]]:
    """Join what a mapping gave for several blocks of cells."""
    return [[np.concatenate(parts) for parts in zip(*found, strict=True)] for found in zip(*blocks, strict=True)]


def joint_strata(targets: Sequence[Target]) -> np.ndarray:
    """Return groups of cells that agree in the strata of every target."""
    strata = targets[0].strata()
    for target in targets[1:]:
        own = target.strata()
        strata = renumbered(strata.astype(np.intp) * (own.max() + 1) + own)
    return strata


def fit_mappings(
    reference: np.ndarray, targets: Sequence[Target], batches: Sequence[np.ndarray], seed: int
) -> list[Mapping]:
    """Fit a mapping for each batch. All are cells by the same genes."""
    means = kmeans(reference, int(np.clip(len(reference) // CELLS_PER_PROFILE, 4, MOST_PROFILES)), stream(seed, 1))
    gains = [np.float32(gain(means.centres, batch)) for batch in batches]
    directions = common_axes([reference, *(batch * factor for batch, factor in zip(batches, gains, strict=True))])
    origin = reference.mean(axis=0) @ directions
    known, profiles = reference @ directions - origin, Profiles.of(means.centres, reference)
    known_states = states_of(reference, known, stream(seed, 3))
    parts = [split_groups(known, target.strata(), stream(seed, 2)) for target in targets]

    def fitted(batch: np.ndarray, factor: np.float32) -> Mapping:
        points, strangeness = _measured(batch, directions * factor, origin, profiles)
        states = StateMatch.of(known_states, states_of(batch * factor, points, stream(seed, 3)), directions)
        matched = points[np.maximum(states.novelty(points), strangeness) <= 1]
        mixtures = [adapted(known, components, matched) for components in parts]
        return Mapping(directions * factor, origin, known, profiles, states, targets, mixtures)

    return in_threads(fitted, batches, gains)


def _measured(
    cells: Points, directions: np.ndarray, origin: np.ndarray, profiles: Profiles
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells in the common space, and their novelty beside the profiles, from one pass over their values."""
    products, squares = project(cells, np.hstack([directions, profiles.shapes]))
    return products[:, : len(origin)] - origin, profiles.novelty(products[:, len(origin) :], squares)
