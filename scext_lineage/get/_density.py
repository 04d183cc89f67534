"""The densities behind p-Creode's down-sampling."""

import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._core.pcreode.density import Thresholds


def density(adata: AnnData, *, key: str = "pcreode") -> pd.DataFrame:
    """Return each analysed cell's density, and how often it was drawn into a run.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode`.
    key

    Returns
    -------
    `density`, the number of cells within the radius, and `keep`, the share of the runs that drew that cell, or
    with `end_states="kmeans"` the probability with which each did. Its sum is the mean size of a run. The table's
    `attrs` hold the thresholds `radius`, `noise` and `target`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sorted(sl.get.density(adata).attrs)
    ['noise', 'radius', 'target']
    """
    entry = store.read(adata, "pcreode", key)
    columns = {name: entry.slot("obs", f"{entry.key}_{name}") for name in ("density", "keep")}
    table = pd.DataFrame(columns, adata.obs_names).dropna()
    table.attrs = {name: float(entry["thresholds"][name]) for name in Thresholds._fields}
    return table
