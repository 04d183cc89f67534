"""The coordinates in which trees are built: principal axes, each weighted by how much of it is signal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.pca import MOST_AXES, Axes, principal_axes
from scext_lineage._core.geometry.weights import axis_weights, main_axes, settled_share
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.pcreode.rare import rare_states

WHITENING = 0.25
"""The power of its spread by which each axis is divided. The runs' views differ in it."""
SHARE_WHITENING, MOST_SHARE_CELLS = 0.75, 2000
HELD_VARIANCE = 0.99
RARE_STATE_LENGTH = 2.0
"""In spreads of the data: as long as a main branch, so that it is an end even beside the root."""
TIME_SPREAD = 0.5
"""In spreads of the data: enough to keep stages in their order, and not to part cells that are alike."""
BLOCK_CELLS = 16_384


class Space(NamedTuple):
    """All cells' coordinates, in about the units of the input."""

    coordinates: np.ndarray
    spreads: np.ndarray
    """Of the principal axes before they were weighted. Any further columns are rare states and time."""
    rare: list[np.ndarray]
    """The rows in the pool of each rare state."""


def tree_space(
    points: np.ndarray,
    pool: np.ndarray,
    *,
    protected: Sequence[np.ndarray],
    of_many_genes: bool,
    stages: np.ndarray | None,
) -> Space:
    """Fit the space on the cells `pool`, of which `protected` lists rows, and put all cells in."""
    axes = principal_axes(points[pool], MOST_AXES)
    if not (varies := axes.variances > 0).any():
        raise ValueError("The cells are all identical, so there is no tree to find. Check `use_rep` and the filters.")
    axes = axes.only(varies)
    spreads = np.sqrt(axes.variances)
    whitened = axes.project(points[pool], 1 / spreads)
    sample = axes.project(points[pool[:MOST_SHARE_CELLS]])
    share = settled_share(sample, axes.variances, trust=1, whitening=SHARE_WHITENING)
    weights = axis_weights(share, axes.variances, trust=1, whitening=WHITENING)
    lengths = weights * spreads * share[0] / weights[0]  # the first axis keeps its units
    used = np.sort(main_axes(weights, axes.variances, HELD_VARIANCE))
    spread = np.linalg.norm(lengths[used])

    states, heights, groups = rare_states(whitened, protected, search=of_many_genes)
    present = heights * np.linalg.norm(states[used].T * lengths[used], axis=1)
    missing = np.sqrt(np.maximum(np.square(RARE_STATE_LENGTH * spread) - np.square(present), 0))
    states, heights, missing = states[:, missing > 0], heights[missing > 0], missing[missing > 0]
    mapping = (axes.directions / spreads) @ np.hstack([np.diag(lengths)[:, used], states / heights])
    onto = Axes(axes.centre, mapping, np.ones(mapping.shape[1]))
    coordinates = np.empty((len(points), mapping.shape[1] + (stages is not None)), np.float32)

    def fill(rows: slice) -> None:
        found = onto.project(points[rows])
        # Below a third of a rare state's height there is only the noise of all other cells.
        found[:, len(used) :] = np.clip(3 * found[:, len(used) :] - 1, 0, 1) * missing
        coordinates[rows, : mapping.shape[1]] = found

    in_threads(fill, slices(len(points), BLOCK_CELLS))
    if stages is not None:
        coordinates[:, -1] = (stages - stages[pool].mean()) * (TIME_SPREAD * spread / (stages[pool].std() or 1.0))
    return Space(coordinates, spreads[used], groups)
