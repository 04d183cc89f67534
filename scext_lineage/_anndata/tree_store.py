"""Completing and storing a tree, whichever tool found it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import for_all_cells
from scext_lineage._anndata.store import Entry, Result
from scext_lineage._anndata.tree_names import branch_names, distinct, node_names
from scext_lineage._core.parallel import stream
from scext_lineage._core.trajectory.completion import central_cells, completed
from scext_lineage._core.trajectory.fates import entropy
from scext_lineage._core.trajectory.fit import Cells, Fit
from scext_lineage._core.trajectory.layout import beside, layered_layout, scaled_layout
from scext_lineage._core.trajectory.timing import node_means
from scext_lineage._core.trajectory.tree import Places, Tree

TREE_PARTS = ("nodes", "edges", "loops", "branches", "positions", "root_guessed", "groupby")
"""What `add_tree` puts in the entry; `groupby` only if the nodes are groups."""


def add_tree(
    result: Result,
    adata: AnnData,
    kept: np.ndarray | None,
    fit: Fit,
    *,
    names: np.ndarray | None = None,
    labels: pd.Categorical | None = None,
    groupby: str | None = None,
    node_values: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Add the tree, and every cell's place, pseudotime and fates, to a result whose params hold `random_state`.

    All cells are those at the positions `kept`. `names` has a name or "" for each node, and ends without one are named
    from the cells' `labels`. With `groupby`, the nodes are that column's groups, and all have names. The nodes' table
    gets the mean of each of `node_values`. `obsm[f"{key}_space"]` gets the coordinates unless the tool has filled it.
    """
    central = central_cells(fit) if fit.node_cells is None else fit.node_cells
    if groupby is not None and not fit.end_cells:
        fit = fit._replace(end_cells={leaf: np.flatnonzero(fit.places.node == leaf) for leaf in fit.tree.leaves()})
    tree, cells = fit.tree, completed(fit, central, int(result.params["random_state"]))
    node_of, lengths = cells.places.node, fit.edge_lengths()
    if groupby is None or names is None:
        names = node_names(tree, node_of, names, labels, fit.roots)
    branch_of, branches = _branches(tree, cells.places.edge, names, of_groups=groupby is not None)
    x, y = (scaled_layout(tree, lengths, fit.bridge) if groupby is None else layered_layout(tree)).T
    kind = np.select([tree.parent < 0, tree.degree == 1, tree.degree > 2], ["root", "end", "fork"], "path")
    means = {**(node_values or {}), "pseudotime": cells.pseudotime}
    nodes = {
        "cell": adata.obs_names[central if kept is None else kept[central]].to_numpy(object),
        "x": x,
        "y": y,
        "kind": kind.astype(object),
        "name": names,
        "support": fit.node_support,
        "n_cells": np.bincount(node_of, minlength=len(names)),
        **{name: node_means(tree, node_of, values) for name, values in means.items()},
        "branch": branches["branch"].to_numpy(object)[branch_of],
    }
    edges = {"length": lengths[1:], "support": fit.edge_support[1:], "bridge": fit.bridge[1:]}
    result.entry |= {
        "nodes": table(nodes),
        "edges": _links(tree.edges(), edges),
        "loops": _links(fit.loops.pairs, {"length": fit.loops.length, "support": fit.loops.support}),
        "branches": branches,
        "positions": tree.positions,
        "root_guessed": fit.roots is None,
    } | ({} if groupby is None else {"groupby": groupby})
    add_cells(result, adata, kept, cells)
    if groupby is not None:
        result.groups[groupby] = result.obs[f"{result.key}_node"]
    elif labels is not None and (named_by := str(result.params.get("name_by") or "")) not in ("", *result.obs):
        result.entry["named_by"] = named_by
        result.groups[named_by] = for_all_cells(labels, kept, adata.n_obs)
    if f"{result.key}_space" not in result.obsm:
        result.obsm[f"{result.key}_space"] = for_all_cells(fit.coordinates, kept, adata.n_obs)


def add_cells(result: Result, adata: AnnData, kept: np.ndarray | None, cells: Cells) -> None:
    """Add the cells at the positions `kept` to a result whose entry holds the `TREE_PARTS`."""
    key, nodes, places, tree = result.key, result.entry["nodes"], cells.places, stored_tree(result.entry)
    branches = pd.Index(result.entry["branches"]["branch"].to_list())
    branch = pd.Categorical.from_codes(branches.get_indexer(nodes["branch"])[places.edge], branches)
    obs = {"branch": branch, "pseudotime": cells.pseudotime, "entropy": entropy(cells.fates)}
    if "groupby" in result.entry:
        obs["node"] = pd.Categorical.from_codes(places.node, nodes["name"].to_list())
    else:
        result.obs[f"{key}_node"] = np.full(adata.n_obs, -1, np.int32)
        result.obs[f"{key}_node"][slice(None) if kept is None else kept] = places.node
    for name, values in obs.items():
        result.obs[f"{key}_{name}"] = for_all_cells(values, kept, adata.n_obs)
        if isinstance(values, pd.Categorical):
            result.groups[f"{key}_{name}"] = result.obs[f"{key}_{name}"]
    obsm = {
        f"X_{key}": beside(tree, nodes[["x", "y"]].to_numpy(), places, stream(0)),
        f"{key}_place": np.column_stack([places.edge.astype(np.float32), places.along.astype(np.float32)]),
    }
    result.obsm |= {name: for_all_cells(values, kept, adata.n_obs) for name, values in obsm.items()}
    ends = distinct([name.replace("/", "|") for name in nodes["name"].iloc[tree.leaves()]])  # .h5ad cannot hold a "/"
    fates = for_all_cells(cells.fates, kept, adata.n_obs)
    result.obsm[f"{key}_fates"] = pd.DataFrame(fates, adata.obs_names, ends, copy=False)


def stored_tree(entry: Mapping[str, Any]) -> Tree:
    """Return the tree of an entry."""
    return Tree.of_parents(entry["positions"], np.append(-1, entry["edges"]["source"].to_numpy(np.int64)))


def stored_places(entry: Entry) -> Places:
    """Return the places of all cells; those that were left out have edge and node -1."""
    edge, along = np.asarray(entry.slot("obsm", f"{entry.key}_place")).T
    return Places.on_edges(stored_tree(entry), np.nan_to_num(edge, nan=-1).astype(np.int32), along)


def table(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a table whose text stays of dtype object, which every version of anndata writes."""
    return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})


def _links(pairs: np.ndarray, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    return table({"source": pairs[:, 0], "target": pairs[:, 1], **columns})


def _branches(tree: Tree, edge: np.ndarray, names: np.ndarray, *, of_groups: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the branch of the edge above each node, and their table. Cells in a root that forks are a branch."""
    root_is_branch = bool(tree.degree[0] > 1 and edge.min() == 0)
    branch_of = tree.branches() + root_is_branch * (tree.parent >= 0)
    last = np.bincount(branch_of).cumsum() - 1
    base = tree.parent[np.append(0, last[:-1] + 1)]
    branch = branch_names(tree, names, last, of_groups=of_groups)
    parent = np.where(base >= (0 if root_is_branch else 1), branch[branch_of[base]], "")
    end = np.where(tree.n_children()[last] == 0, names[last], "")
    return branch_of, table({"branch": branch, "parent": parent, "end": end})
