"""How the cells of each sample are spread over the branches, and whether conditions differ in that."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.routes import branch_codes
from scext_lineage._anndata.samples import read_design, read_replicates, require_cells
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.statistics.replicates import compare_shares
from scext_lineage._core.statistics.significance import adjust


def branch_occupancy(adata: AnnData, sample: str, condition: str, *, key: str | None = None) -> pd.DataFrame:
    """Count each sample's cells on each branch.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    sample, condition, key

    Returns
    -------
    One row for each sample and branch: `sample`, `condition`, `branch`, `n_cells`, and `share` of that sample's
    cells on the trajectory.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> int(sl.get.branch_occupancy(adata, "sample", "condition")["n_cells"].sum())
    1500
    """
    codes, replicates = read_replicates(adata, sample, condition)
    branches, counts = _counts(adata, key, codes)
    table = replicates.loc[replicates.index.repeat(len(branches)), ["sample", "condition"]]
    table["branch"] = pd.Categorical(np.tile(branches, len(replicates)), branches)
    table["n_cells"] = counts.ravel()
    table["share"] = table["n_cells"] / np.repeat(counts.sum(axis=1), len(branches))
    return table.dropna().reset_index(drop=True)


def occupancy_test(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    reference: str | None = None,
    batch_key: str | None = None,
    key: str | None = None,
) -> pd.DataFrame:
    """Test each branch for a change in its share of cells between conditions, with samples as the replicates.

    A t-test on the arcsine square root of each sample's share, paired if the same samples occur in both conditions.
    Shares sum to 1: when one branch empties, the others' shares rise.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    sample, condition, reference, batch_key, key

    Returns
    -------
    One row for each condition and branch: `group` and `reference` (the conditions), `branch`, `scores` (t),
    `logfoldchanges` (log2 ratio of the mean shares, with half a cell added to each), `pvals`, `pvals_adj`
    (Benjamini-Hochberg over all rows), the mean shares `share_group` and `share_reference`, and `paired`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> tests = sl.get.occupancy_test(adata, "sample", "condition")
    >>> bool(tests.loc[tests["scores"].idxmin(), "pvals_adj"] < 0.05)
    True
    """
    design = read_design(adata, sample, condition, reference, batch_key)
    branches, counts = _counts(adata, key, design.codes)
    tables = []
    for contrast in design.contrasts:
        own, other = counts[contrast.rows], counts[contrast.reference_rows]
        require_cells(contrast, counts)
        found, shares, reference_shares = compare_shares(
            own, other, paired=contrast.paired, covariates=contrast.covariates
        )
        half_cell = 0.5 / min(own.sum(), other.sum())
        columns = {
            "group": contrast.group,
            "reference": contrast.reference,
            "branch": branches,
            "scores": found.statistic,
            "logfoldchanges": np.log2((shares + half_cell) / (reference_shares + half_cell)),
            "pvals": found.pvalue,
            "pvals_adj": np.nan,
            "share_group": shares,
            "share_reference": reference_shares,
            "paired": contrast.paired,
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(pvals_adj=adjust(table["pvals"].to_numpy()))


def _counts(adata: AnnData, key: str | None, replicates: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the branches that hold cells, and their counts as replicates by branches."""
    trajectory = read_trajectory(adata, key)
    branches, names = branch_codes(trajectory), trajectory.branch.categories
    counted = (branches >= 0) & (replicates >= 0)
    shape = (replicates.max() + 1, len(names))
    counts = np.bincount(replicates[counted] * shape[1] + branches[counted], minlength=np.prod(shape)).reshape(shape)
    used = counts.any(axis=0)
    return list(names[used]), counts[:, used]
