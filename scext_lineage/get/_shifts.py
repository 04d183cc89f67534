"""Whether a condition moves cells along the paths, or changes their fates."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.running import running
from scext_lineage._anndata.samples import Contrast, read_design, require_cells
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.statistics.bins import bin_cells
from scext_lineage._core.statistics.moments import group_moments
from scext_lineage._core.statistics.replicates import compare
from scext_lineage._core.statistics.shifts import SampleMeans, leaning, progress
from scext_lineage._core.statistics.significance import adjust

CELLS_PER_STEP = 50
"""Fates are compared among at least this many cells of like pseudotime."""


def shift_test(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    reference: str | None = None,
    batch_key: str | None = None,
    key: str | None = None,
) -> pd.DataFrame:
    """Test whether a condition shifts cells along each path, and whether it changes their fates.

    Each sample gives its mean pseudotime on each path, and its mean probability of each fate among cells that have
    come equally far. So a delay is not taken for a change of fate. A t-test compares the samples, paired if the
    same ones occur in both conditions.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    sample, condition, reference, batch_key, key

    Returns
    -------
    One row for each condition, end state and measure.

    `group`, `reference`, `end`
        The two conditions and the end state.
    `measure`
        `"pseudotime"` on the path to that end, or `"fate"`, the probability of reaching it. A line has no `"fate"`.
    `mean_group`, `mean_reference`, `effect`
        Means over the samples, and the difference that is left after pairing and batches.
    `statistic`, `pvalue`, `qvalue`
        t, its p-value, and the Benjamini-Hochberg adjustment over all rows. NaN with fewer than two samples a side.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> tests = sl.get.shift_test(adata, "sample", "condition")
    >>> tests.loc[tests["statistic"].idxmin(), ["end", "measure"]].to_list()
    ['Gamma', 'fate']
    """
    trajectory = read_trajectory(adata, key)
    design = read_design(adata, sample, condition, reference, batch_key)
    trajectory = routes.among(trajectory, design.codes >= 0)
    paths, branches, time = routes.paths(trajectory, None), routes.branch_codes(trajectory), trajectory.pseudotime
    names, n_samples = trajectory.branch.categories, len(design.table)
    parent = names.get_indexer([trajectory.parent[branch] for branch in names])
    with running(adata):
        units = np.where(branches >= 0, design.codes * len(names) + branches, -1)
        times = group_moments([time[:, None]], units, 1, n_samples * len(names))
        measures = {"pseudotime": (list(paths), progress(times, parent, list(paths.values())))}
        if len(trajectory.ends) > 1:
            steps, _ = bin_cells(time, np.minimum(branches, 0), [np.zeros(1, int)]).joined(1, CELLS_PER_STEP)
            table = trajectory.fates
            measures["fate"] = (list(table), leaning(table.to_numpy(), steps.codes, design.codes, n_samples))
    tables = []
    for contrast in design.contrasts:
        require_cells(contrast, times.sizes.reshape(n_samples, -1))
        for measure, (ends, means) in measures.items():
            labels = {"group": contrast.group, "reference": contrast.reference, "end": ends, "measure": measure}
            tables.append(pd.DataFrame(labels | _compared(means, contrast)))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(qvalue=adjust(table["pvalue"].to_numpy()))


def _compared(means: SampleMeans, contrast: Contrast) -> dict[str, np.ndarray]:
    sides = contrast.rows, contrast.reference_rows
    values, noise = ([pd.DataFrame(table[rows]) for rows in sides] for table in means)
    least = sum((side.mean() / side.count()).fillna(0).to_numpy() for side in noise)
    own, other = (means.values[rows] for rows in sides)
    found = compare(own, other, paired=contrast.paired, covariates=contrast.covariates, least_variance=least)
    return {
        "mean_group": values[0].mean().to_numpy(),
        "mean_reference": values[1].mean().to_numpy(),
        "effect": found.difference,
        "statistic": found.statistic,
        "pvalue": found.pvalue,
    }
