"""SoptSC's lineage in format version 1, which named nodes by group and had neither fates nor positions."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.store import Result, stored
from scext_lineage._anndata.tree_store import add_cells, stored_tree
from scext_lineage._core.trajectory.fates import node_fates
from scext_lineage._core.trajectory.fit import Cells
from scext_lineage._core.trajectory.tree import Places


def from_version_1(adata: AnnData, result: Result) -> None:
    """Refer to nodes by number, and give the cells the fates of their group. The layout stands in for positions."""
    key, entry, groupby = result.key, result.entry, result.params["groupby"]
    nodes = entry.pop("groups").rename(columns={"group": "name"})
    names = pd.Index(nodes["name"].to_list())
    seen = pd.Categorical(stored(adata, "obs", f"{key}_node"))
    node = np.append(names.get_indexer(seen.categories.astype(str)), -1)[seen.codes]
    if ((node < 0) & (seen.codes >= 0)).any():
        raise KeyError(f"{key}_node")
    kept = np.flatnonzero(node >= 0)
    for name in ("edges", "loops"):
        entry[name] = entry[name].assign(**{end: names.get_indexer(entry[name][end]) for end in ("source", "target")})
    a_cell = np.full(len(names), "", object)
    occupied, first = np.unique(node[kept], return_index=True)
    a_cell[occupied] = adata.obs_names[kept[first]]
    entry["nodes"] = nodes.assign(cell=a_cell, support=np.append(1.0, entry["edges"]["support"]))
    entry |= {"positions": nodes[["x", "y"]].to_numpy(np.float32), "groupby": groupby}

    time = stored(adata, "obs", f"{key}_pseudotime").to_numpy(float)[kept]
    fates = node_fates(stored_tree(entry), node[kept])[node[kept]]
    add_cells(result, adata, kept, Cells(Places.at_nodes(node[kept]), time, fates))
    result.groups[groupby] = result.obs[f"{key}_node"]
