"""Storing clusters, and reading them back as the user has since renamed, merged or subset them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._core.soptsc.hierarchy import Hierarchy
from scext_lineage._text import messages

TOOL = "soptsc_cluster"
MOST_DENSE_CLUSTERS = 200
MOST_DENSE_SHARES = 1 << 27
"""Half a gigabyte. Beyond either, memberships are stored as a sparse matrix."""

Restriction = tuple[str, str | list[str]]


def restricted_cells(adata: AnnData, restrict_to: Restriction, kept: np.ndarray | None) -> tuple[np.ndarray, str]:
    """Return the positions of the cells to divide, and the prefix of their new clusters' names."""
    if not isinstance(restrict_to, tuple | list) or len(restrict_to) != 2 or not isinstance(restrict_to[0], str):
        raise TypeError(f"`restrict_to` must be `(obs_column, [groups])`, not {restrict_to!r}.")
    labels, names = groups(adata, restrict_to[0]), [str(name) for name in np.atleast_1d(restrict_to[1])]
    for name in names:
        if name not in labels.categories:
            hint = messages.suggestion(name, labels.categories)
            raise KeyError(f"`restrict_to`: obs[{restrict_to[0]!r}] has no group {name!r}. {hint}")
    cells = np.flatnonzero(labels.isin(names))
    return cells if kept is None else np.intersect1d(cells, kept, assume_unique=True), "-".join(names) + ","


def within_groups(outer: pd.Categorical, inner: pd.Categorical) -> pd.Categorical:
    """Return the outer groups, with the inner ones in the place of those that they divide."""
    inside = inner.codes >= 0
    if len(taken := inner.categories.intersection(outer[~inside].remove_unused_categories().categories)):
        raise ValueError(f"Other groups are already called {messages.listed(taken)}. Rename them first.")
    names = outer.categories.difference(inner.categories, sort=False)
    place = names.get_indexer(outer.categories[: outer.codes[inside].min()]).max(initial=-1) + 1
    names = pd.Index([*names[:place], *inner.categories, *names[place:]])
    codes = np.where(inside, inner.set_categories(names).codes, outer.set_categories(names).codes)
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


def widened_rows(matrix: sparse.csr_array, kept: np.ndarray | None, n_obs: int) -> sparse.csr_array:
    """Return the rows of the kept cells among empty ones for the others."""
    if kept is None:
        return matrix
    pointers = matrix.indptr[np.searchsorted(kept, np.arange(n_obs + 1))]
    return sparse.csr_array((matrix.data, matrix.indices, pointers), (n_obs, matrix.shape[1]))


def widened_graph(matrix: sparse.csr_array, kept: np.ndarray | None, n_obs: int) -> sparse.csr_matrix:
    """Return the graph of the kept cells as one of all cells, in the class that scanpy expects."""
    rows = widened_rows(matrix, kept, n_obs)
    columns = rows.indices if kept is None else kept.astype(rows.indices.dtype)[rows.indices]
    return sparse.csr_matrix((rows.data, columns, rows.indptr), (n_obs, n_obs))


def storable_shares(shares: sparse.csr_array) -> np.ndarray | sparse.csr_matrix:
    """Return an array with NaN for the cells left out, unless that is too large."""
    if shares.shape[1] > MOST_DENSE_CLUSTERS or shares.shape[0] * shares.shape[1] > MOST_DENSE_SHARES:
        return sparse.csr_matrix(shares)
    dense = shares.toarray()
    dense[np.diff(shares.indptr) == 0] = np.nan
    return dense


def present_shares(entry: store.Entry) -> tuple[pd.Categorical, sparse.csr_array]:
    """Return the clusters that still have cells, under their present names, and each cell's shares in them."""
    edit, stored = entry.followed(entry.key, merges=True), entry.slot("obsm", f"{entry.key}_membership")
    labels = edit.now.remove_unused_categories()
    if not len(labels.categories):
        raise entry.outdated("none of the clustered cells is left")
    became = labels.categories.get_indexer(list(edit.names.values()))
    old = np.flatnonzero(became >= 0)
    pooling = sparse.csr_array((np.ones(len(old), np.float32), (old, became[old])), (len(became), became.max() + 1))
    shares = sparse.csr_array(stored if sparse.issparse(stored) else np.nan_to_num(np.asarray(stored))) @ pooling
    shares.data /= np.repeat(shares.sum(axis=1), np.diff(shares.indptr))
    return labels, shares


def hierarchy_slots(hierarchy: Hierarchy, ranks: np.ndarray) -> dict[str, Any]:
    """Return what the entry holds of a hierarchy. `ranks` gives each cluster's place among the names."""
    return {"origins": hierarchy.origins, "odds": hierarchy.odds, "ranks": ranks}


def stored_hierarchy(entry: store.Entry) -> tuple[Hierarchy, np.ndarray]:
    """Return the hierarchy of the clustered cells, and their positions."""
    if "hierarchy" not in entry and "ingested" not in entry:
        raise ValueError(
            f"The clusters under the key {entry.key!r} have no hierarchy: they come from `flavor='paper'` or from "
            "version 0.1. Run `sl.tl.soptsc_cluster` again, in the default flavor."
        )
    parts = entry["hierarchy"]
    leaves = entry.slot("obs", f"{entry.key}_leaf").to_numpy(np.float64, na_value=np.nan)
    cells = np.flatnonzero(leaves >= 0)
    return Hierarchy(leaves[cells].astype(np.int32), np.asarray(parts["origins"]), np.asarray(parts["odds"])), cells


def marker_source(entry: store.Entry, gene_symbols: str | None) -> Expression:
    """Return the matrix from which the tool took its markers."""
    options = {name: entry["params"].get(name) for name in ("layer", "use_raw")}
    return expression(entry.adata, **options, gene_symbols=gene_symbols)
