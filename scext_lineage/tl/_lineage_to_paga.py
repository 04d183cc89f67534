"""The lineage in the form that scanpy's PAGA plots read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.trajectory import Trajectory, read_trajectory

EXPORTED = "exported_lineage"
FAINTEST_EDGE = 0.02  # `sc.pl.paga` hides edges below 0.01


def lineage_to_paga(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Store the lineage where :func:`scanpy.pl.paga` looks for a graph, with support as the edges' weight.

    An earlier export is replaced. A result of :func:`scanpy.tl.paga` never is: the call is refused.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.soptsc_lineage` or :func:`~scext_lineage.tl.pcreode`.
    key
        Prefix of the stored result. Default: `"soptsc"`, or else the only tree there is.
    copy

    Returns
    -------
    `None`, or the copy, with `uns["paga"]` and the groups' sizes in `uns[f"{groups}_sizes"]`. The groups are
    the tool's `groupby`, or `obs["soptsc_node"]` if that column has changed since. For p-Creode's tree they are
    its branches.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    >>> sl.tl.lineage_to_paga(adata)
    >>> adata.uns["paga"]["groups"]
    'cell_type'
    """
    trajectory = read_trajectory(adata, key, default="soptsc", follow_groups=False)
    if "paga" in adata.uns and not _is_export(adata.uns["paga"]):
        raise ValueError("uns['paga'] holds your own PAGA, which is never replaced. Move it to another key first.")
    column, of_node = _groups_of_nodes(adata, trajectory)
    labels = pd.Categorical(adata.obs[column])
    names, edges = labels.categories.astype(str), trajectory.edges
    source, target = (names.get_indexer(of_node[edges[end]]) for end in ("source", "target"))
    present = (source >= 0) & (target >= 0) & (source != target)
    weight = np.maximum(edges["support"].to_numpy(), FAINTEST_EDGE)[present]
    tree = sparse.csr_matrix((weight, (source[present], target[present])), shape=(len(names),) * 2)

    adata = adata.copy() if copy else adata
    if adata.is_view:
        adata.obs = adata.obs.copy()
    both_ways = tree + tree.T
    paga = {"connectivities": both_ways, "connectivities_tree": tree, "groups": column, EXPORTED: both_ways.copy()}
    adata.uns.update({"paga": paga, f"{column}_sizes": labels.value_counts().to_numpy()})
    return adata if copy else None


def _groups_of_nodes(adata: AnnData, trajectory: Trajectory) -> tuple[str, np.ndarray]:
    """Return a categorical column of obs whose groups the tree joins, and each node's group in it."""
    if trajectory.groupby is None:
        column = f"{trajectory.key}_branch"
        return column, trajectory.entry["nodes"]["branch"].map(trajectory.entry.regrouping(column).names).to_numpy(
            object
        )
    for column in (trajectory.groupby, f"{trajectory.key}_node"):
        if column in adata.obs and adata.obs[column].dtype == "category" and trajectory.entry.follows(column):
            edit = trajectory.entry.regrouping(column)
            if not (edit.split or edit.merged) and np.array_equal(edit.then.isna(), adata.obs[column].isna()):
                return column, np.array([edit.names[name] for name in trajectory.entry["nodes"]["name"]], object)
    raise trajectory.entry.outdated(f"obs[{trajectory.groupby!r}] no longer holds its groups")


def _is_export(paga: Mapping[str, Any]) -> bool:
    """Compare the graphs, because `sc.tl.paga` writes into an existing entry and would leave a mere mark standing."""
    return EXPORTED in paga and np.array_equal(paga[EXPORTED].toarray(), paga["connectivities"].toarray())
