"""What lies behind SoptSC's clusters: their number, and the similarity matrix."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.clusters import present_shares
from scext_lineage._anndata.running import whole_number
from scext_lineage._core.geometry.groups import ranks_within
from scext_lineage._core.soptsc.membership import two_largest
from scext_lineage._core.soptsc.pieces import Links, contracted

MOST_BINS = 5000


def cluster_counts(adata: AnnData, *, key: str = "soptsc") -> pd.DataFrame:
    """Return the plausible numbers of clusters, starting with the one that the data suggest.

    Pass another as `n_clusters` to :func:`~scext_lineage.tl.soptsc_cluster`, which then reuses its hierarchy.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    key

    Returns
    -------
    `n_clusters`; `support`, the share of all thresholds on the splits' support that give this number (for
    `flavor="paper"`, the eigengap); and `selected`.
    The table's `attrs` hold the paper's `lower_bound` and `upper_bound`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata)
    >>> sl.get.cluster_counts(adata)["selected"].tolist()[:2]
    [True, False]
    """
    entry = store.read(adata, "soptsc_cluster", key)
    table = entry["candidates"].reset_index(drop=True)
    table = table.assign(selected=table["n_clusters"] == entry["n_clusters"])
    table.attrs = {name: int(entry[name]) for name in ("lower_bound", "upper_bound")}
    return table


def cluster_spectrum(adata: AnnData, *, key: str = "soptsc") -> pd.DataFrame:
    """Return the smallest eigenvalues of the two Laplacians from which the paper reads the number of clusters.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    key

    Returns
    -------
    A row for each rank `k`, from 1: `similarity`, that of the similarity matrix, and `consensus`, behind the paper's
    bounds. The table's `attrs` hold `n_clusters`, `lower_bound`, `upper_bound`, and the `threshold` under which an
    eigenvalue counts as zero.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata)
    >>> sl.get.cluster_spectrum(adata).loc[1].round(3).tolist()
    [0.0, 0.0]
    """
    entry = store.read(adata, "soptsc_cluster", key)
    spectra = {"similarity": entry["eigenvalues"], "consensus": entry["consensus_eigenvalues"]}
    table = pd.DataFrame({name: pd.Series(values) for name, values in spectra.items()})
    table.index = pd.RangeIndex(1, len(table) + 1, name="k")
    table.attrs = {name: int(entry[name]) for name in ("n_clusters", "lower_bound", "upper_bound")}
    table.attrs["threshold"] = float(entry["threshold"])
    return table


def similarity(adata: AnnData, *, groupby: str | None = None, n_bins: int = 150, key: str = "soptsc") -> pd.DataFrame:
    """Return the similarity matrix with cells ordered by group, averaged over bins of cells.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    groupby
        Column of `obs` that orders the cells. Default: the clusters. Within a group, cells follow their
        cluster and then their second most likely one.
    n_bins
        About how many rows and columns. A bin holds cells of one group; with enough bins, each holds one cell.
    key

    Returns
    -------
    The mean similarity between the cells of each two bins, labelled by group.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata)
    >>> sl.get.similarity(adata, groupby="cell_type", n_bins=1).shape
    (5, 5)
    """
    entry = store.read(adata, "soptsc_cluster", key)
    whole_number("n_bins", n_bins, least=1, most=MOST_BINS)
    labels = groups(adata, groupby or key)
    own, shares = present_shares(entry)
    cells = np.flatnonzero((labels.codes >= 0) & (own.codes >= 0))
    if not len(cells) or len(labels.categories) > MOST_BINS:
        raise ValueError(
            f"obs[{groupby or key!r}] must put clustered cells in 1 to {MOST_BINS:,} groups. Name another."
        )
    codes = labels.codes[cells]
    order = np.lexsort([two_largest(shares[cells])[0], own.codes[cells], codes])

    sizes = np.bincount(codes, minlength=len(labels.categories))
    counts = np.minimum(np.ceil(sizes * n_bins / len(cells)), sizes).astype(np.int64)
    group = codes[order]
    bins = np.full(adata.n_obs, counts.sum())  # a last bin takes the cells that are left out
    bins[cells[order]] = (counts.cumsum() - counts)[group] + ranks_within(sizes) * counts[group] // sizes[group]
    matrix = sparse.csr_array(entry.slot("obsp", entry["connectivities_key"]))
    filled, names = np.bincount(bins[cells]), labels.categories.repeat(counts)
    sums = contracted(Links.of(matrix), bins).matrix().toarray()[: len(names), : len(names)]
    return pd.DataFrame(sums / np.outer(filled, filled), names, names)
