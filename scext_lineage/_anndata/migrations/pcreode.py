"""p-Creode's tree in format version 1."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.regrouping import regrouping
from scext_lineage._anndata.store import Result, stored
from scext_lineage._core.pcreode.density import Thresholds, keep_probability
from scext_lineage._core.trajectory.fates import entropy


def from_version_1(adata: AnnData, result: Result) -> None:
    """Take the nodes' positions from the chosen run, and the cells' places from their nodes and branches.

    Pseudotime and fates stay as they were computed.
    """
    key, entry = result.key, result.entry
    nodes, ensemble = entry["nodes"], entry["ensemble"]
    node = stored(adata, "obs", f"{key}_node").fillna(-1).to_numpy(np.intp)
    if node.max(initial=0) >= len(nodes):
        raise KeyError(node.max())
    if f"{key}_density" in adata.obs:  # version 1 did not record its sampling, so the thresholds have to stand for it
        density = adata.obs[f"{key}_density"].to_numpy(np.float32)
        result.obs[f"{key}_keep"] = keep_probability(density, Thresholds(**entry["thresholds"]))
    entry["positions"] = ensemble["position"][ensemble["run"] == entry["run"]][entry.pop("order")]
    entry["ensemble"] = {name: values for name, values in ensemble.items() if name != "weights"}
    if f"{key}_space" in adata.obsm:
        weights = ensemble["weights"]
        result.obsm[f"{key}_space"] = (np.asarray(adata.obsm[f"{key}_space"]) * weights)[:, weights > 0]
    entry["nodes"] = nodes.assign(n_cells=np.bincount(node + 1, minlength=len(nodes) + 1)[1:])

    result.obs[f"{key}_entropy"] = entropy(np.asarray(stored(adata, "obsm", f"{key}_fates")))

    # Only the branch column, which may have been renamed, says on which side of a fork its cells lie.
    names = pd.Index(entry["branches"]["branch"].to_list())
    branch_of = np.append(names.get_indexer(nodes["branch"]), -1)
    at_fork = np.append(np.bincount(entry["edges"]["source"], minlength=len(nodes)) > 1, False)[node]
    now = pd.Categorical(stored(adata, "obs", f"{key}_branch"))
    edit = regrouping(pd.Categorical.from_codes(np.where(at_fork, -1, branch_of[node]), names), now)
    number = {name: number for number, name in enumerate(edit.names.values())}
    shown = np.array([*(number.get(str(name), -1) for name in now.categories), -1])[now.codes]
    branch = np.where(at_fork & (shown >= 0), shown, branch_of[node])
    result.groups[f"{key}_branch"] = pd.Categorical.from_codes(branch, names)

    first_edge = 1 + np.searchsorted(branch_of[1:-1], np.arange(len(names)))
    leaving = (branch != branch_of[node]) | (node == 0)
    places = np.column_stack([np.where(leaving, first_edge[branch], node), ~leaving]).astype(np.float32)
    result.obsm[f"{key}_place"] = np.where(node[:, None] >= 0, places, np.nan)
