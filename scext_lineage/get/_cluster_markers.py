"""The clusters' memberships and markers, as the clusters now stand."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.clusters import MOST_DENSE_SHARES, TOOL, marker_source, present_shares
from scext_lineage._anndata.expression import gene_mask
from scext_lineage._anndata.markers import marker_tables
from scext_lineage._anndata.running import running, whole_number


def membership(adata: AnnData, *, key: str = "soptsc") -> pd.DataFrame:
    """Return each cell's share in each cluster, under the clusters' present names.

    The shares of merged clusters are added up, and those of clusters with no cell left go to the others.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    key

    Returns
    -------
    Clustered cells by clusters; rows sum to 1. Above 134 million entries the columns are sparse.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata, n_clusters=3)
    >>> adata.obs["soptsc"] = adata.obs["soptsc"].map({"0": "A", "1": "B", "2": "B"})
    >>> list(sl.get.membership(adata))
    ['A', 'B']
    """
    labels, shares = present_shares(store.read(adata, TOOL, key))
    cells = np.flatnonzero(labels.codes >= 0)
    shares, index = shares[cells], adata.obs_names[cells]
    if len(cells) * shares.shape[1] <= MOST_DENSE_SHARES:
        return pd.DataFrame(shares.toarray(), index, labels.categories)
    shares = shares.tocsc()
    columns = (pd.arrays.SparseArray.from_spmatrix(shares[:, [column]]) for column in range(shares.shape[1]))
    return pd.DataFrame(dict(zip(labels.categories, columns, strict=True)), index)


def cluster_markers(
    adata: AnnData,
    *,
    n_genes: int | None = 50,
    gene_symbols: str | None = None,
    mask_var: str | np.ndarray | None = None,
    key: str = "soptsc",
) -> pd.DataFrame:
    """Return each cluster's markers, computed for the clusters and cells as they are now.

    Use it after renaming or merging clusters or subsetting cells: `uns["soptsc_markers"]` describes them as found.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    n_genes
        Genes for each cluster, or `None` for all.
    gene_symbols, mask_var, key

    Returns
    -------
    `group` and `gene`; `score`, the gene's mean under the memberships less that in the other clusters; and
    `log2_fold_change`, `statistic`, `pvalue` and `qvalue` of Welch's test against all other cells.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata, n_clusters=3)
    >>> adata.obs["soptsc"] = adata.obs["soptsc"].map({"0": "A", "1": "B", "2": "B"})
    >>> sl.get.cluster_markers(adata, n_genes=1)["group"].tolist()
    ['A', 'B']
    """
    entry = store.read(adata, TOOL, key)
    if n_genes is not None:
        whole_number("n_genes", n_genes, least=1)
    labels, shares = present_shares(entry)
    with running(adata):
        source = marker_source(entry, gene_symbols)
        tables = marker_tables(adata, source, gene_mask(adata, mask_var, source), labels, shares)
        kept = [pd.DataFrame({name: values[:n_genes].copy() for name, values in table.items()}) for table in tables]
    found = pd.concat(kept, ignore_index=True)
    found.insert(0, "group", pd.Categorical(labels.categories.repeat(len(kept[0])), labels.categories))
    return found
