"""The ensemble of `tl.pcreode(end_states="kmeans")`."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.parallel import stream
from scext_lineage._core.pcreode.paper.runs import cell_closeness, paper_runs
from scext_lineage._core.pcreode.paper.sampling import plan_sampling
from scext_lineage._core.pcreode.run import Ensemble, Run
from scext_lineage._core.pcreode.score import score_matrix


def paper_ensemble(
    points: np.ndarray,
    *,
    n_runs: int,
    sparse: bool,
    protected: Sequence[np.ndarray],
    thresholds: tuple[float | None, float | None, float | None],
    seed: int,
) -> Ensemble:
    """Build and score the paper's trees, on the coordinates as they are given."""
    points = np.array(points, np.float32, order="C")  # it is stored, and may be the user's own array
    if not np.ptp(points, axis=0).any():
        raise ValueError("The cells are all identical, so there is no tree to find. Check `use_rep` and the filters.")
    sampling = plan_sampling(points, thresholds, protected, stream(seed, 0), sparse=sparse)
    runs = paper_runs(points, sampling, protected, n_runs=n_runs, sparse=sparse, seed=seed)
    scores = score_matrix([run.tree for run in runs])
    return Ensemble(
        coordinates=points,
        density=sampling.density,
        keep=sampling.keep,
        closeness=cell_closeness(points, runs),
        thresholds=sampling.thresholds,
        runs=[Run(run.tree, run.cells, named=np.full(len(run.cells), -1), blob=False) for run in runs],
        scores=scores,
        best=int(scores.mean(axis=1).argmin()),
    )
