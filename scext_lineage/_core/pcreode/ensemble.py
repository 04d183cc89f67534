"""The ensemble of runs, from cells' coordinates to scored trees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.geometry.neighbors import nearest
from scext_lineage._core.graph.paths import remoteness
from scext_lineage._core.parallel import run_tasks, slices, stream
from scext_lineage._core.pcreode.density import Thresholds
from scext_lineage._core.pcreode.pool import Pool, make_pool, sampled_cells
from scext_lineage._core.pcreode.run import EndStates, Run, down_sampled, graphs, one_run
from scext_lineage._core.pcreode.score import score_matrix
from scext_lineage._core.pcreode.space import principal_coordinates, signal_weights, weighted

RUNS_PER_TASK = 5
SURVEYED_CELLS = 600
SURVEY_LANDMARKS = 64


class Ensemble(NamedTuple):
    """Everything that does not depend on which tree is chosen, or on its root."""

    coordinates: np.ndarray
    weights: np.ndarray
    """The trees lie in `weighted(coordinates, weights)`."""
    density: np.ndarray
    keep: np.ndarray
    """The probability with which each cell was drawn into a run."""
    closeness: np.ndarray
    thresholds: Thresholds
    runs: list[Run]
    scores: np.ndarray


def grow_ensemble(
    points: np.ndarray,
    *,
    n_runs: int,
    ends: EndStates,
    protected: Sequence[np.ndarray] = (),
    thresholds: tuple[float | None, float | None, float | None] = (None, None, None),
    seed: int = 0,
) -> Ensemble:
    """Build and score `n_runs` trees. Here `ends` names cells by their rows in `points`."""
    rng = stream(seed, 0)
    sample = sampled_cells(points, rng)
    if not np.ptp(points[sample], axis=0).any():
        raise ValueError("The cells are all identical, so there is no tree to find. Check `use_rep` and the filters.")
    as_in_paper = ends.rule == "kmeans"
    coordinates = principal_coordinates(points, sample)
    weights = np.ones(coordinates.shape[1], np.float32) if as_in_paper else signal_weights(coordinates[sample])
    points = weighted(coordinates, weights)
    required = [*ends.groups, *([] if ends.root is None else [ends.root])]
    pool = make_pool(points, sample, [*protected, *required], thresholds, rng, smooth=not as_in_paper)
    rows = [np.flatnonzero(np.isin(pool.cells, cells)) for cells in required]
    ends = ends._replace(groups=tuple(rows[: len(ends.groups)]), root=None if ends.root is None else rows[-1])

    batches = [range(n_runs)[part] for part in slices(n_runs, RUNS_PER_TASK)]
    runs = [run for batch in run_tasks(_runs, batches, seed, ends, pool, label="p-Creode runs") for run in batch]
    scores = score_matrix([run.tree for run in runs])
    density, closeness = _survey(points, pool, rng, as_in_paper)
    keep = np.zeros(len(points), np.float32)
    keep[pool.cells] = pool.keep
    return Ensemble(coordinates, weights, density, keep, closeness, pool.thresholds, runs, scores)


def _runs(numbers: range, seed: int, ends: EndStates, pool: Pool) -> list[Run]:
    return [one_run(pool, ends, stream(seed, 2, number)) for number in numbers]


def _survey(
    coordinates: np.ndarray, pool: Pool, rng: np.random.Generator, as_in_paper: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return density and closeness for all cells. A cell outside the sample takes them from its nearest inside."""
    kept = down_sampled(pool.keep, rng, [])
    plain, dense = graphs(pool.denoised[kept], pool.density[kept], as_in_paper=as_in_paper)
    remote = remoteness(dense if as_in_paper else plain, rng.permutation(len(kept))[:SURVEY_LANDMARKS])
    closeness = 1 / np.maximum(remote, 1e-30)[nearest(pool.denoised[kept], pool.denoised, 1).indices[:, 0]]
    proxy = np.empty(len(coordinates), np.intp)
    outside = np.ones(len(coordinates), bool)
    outside[pool.cells], proxy[pool.cells] = False, np.arange(len(pool.cells))
    surveyed = np.union1d(kept, np.arange(min(SURVEYED_CELLS, len(pool.cells))))
    proxy[outside] = surveyed[nearest(pool.denoised[surveyed], coordinates[outside], 1).indices[:, 0]]
    return pool.density[proxy].astype(np.float32), closeness[proxy].astype(np.float32)
