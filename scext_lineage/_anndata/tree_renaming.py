"""A stored tree's names, after the groups that they came from or the branches themselves were renamed."""

import numpy as np
import pandas as pd

from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.store import Entry
from scext_lineage._anndata.tree_names import branch_names, distinct, end_state_cells, unnumbered
from scext_lineage._anndata.tree_store import stored_places, stored_tree


def present_tables(entry: Entry, *, follow_groups: bool) -> tuple[pd.DataFrame, pd.DataFrame, pd.Categorical]:
    """Return the nodes, the branches and each cell's branch under their present names, or refuse."""
    nodes, branches, tree = entry["nodes"], entry["branches"], stored_tree(entry)
    of_groups, stored_names = "groupby" in entry, nodes["name"].to_numpy(object)
    names = _node_names(entry) if follow_groups else stored_names.copy()
    branch_of = pd.Index(branches["branch"].to_list()).get_indexer(nodes["branch"].to_list())
    last = np.bincount(branch_of).cumsum() - 1
    is_end = tree.n_children()[last] == 0

    edit = entry.followed(f"{entry.key}_branch")
    shown = np.array(list(edit.names.values()), object)
    chosen = shown != np.array(list(edit.names), object)
    before, after = (branch_names(tree, own, last, of_groups=of_groups) for own in (stored_names, names))
    if not of_groups:  # an end is then known by its branch
        names[last[chosen & is_end]] = shown[chosen & is_end]
        names[last[is_end]] = distinct(list(names[last[is_end]]))
    branch = np.array(distinct(list(np.where(chosen | (before == after), shown, after))), object)

    parent = pd.Index(branches["branch"].to_list()).get_indexer(branches["parent"].to_list())
    table = {"branch": branch, "parent": np.append(branch, "")[parent], "end": np.where(is_end, names[last], "")}
    nodes = nodes.reset_index(drop=True).assign(name=names, branch=branch[branch_of])
    return (
        nodes.astype(dict.fromkeys(("cell", "kind", "name", "branch"), str)),
        pd.DataFrame(table).astype(str),
        edit.then.rename_categories(list(branch)),
    )


def _node_names(entry: Entry) -> np.ndarray:
    """Follow the groups that the nodes are, or that the root and the ends were named after."""
    names, column = entry["nodes"]["name"].to_numpy(object).copy(), entry.get("groupby", entry.get("named_by", ""))
    if not entry.follows(column):
        return names
    if "groupby" in entry:
        present = entry.followed(column).names
        return np.array([present[name] for name in names], object)
    edit, tree = entry.regrouping(column), stored_tree(entry)
    for node in (0, *tree.leaves()):
        group = names[node] if names[node] in edit.names else unnumbered(names[node])
        if group in edit.split:  # a few corrected labels change nothing
            now, cells = groups(entry.adata, column), end_state_cells(tree, stored_places(entry).node, node)
            votes = now[cells[edit.then[cells] == group]].value_counts()
            if group in now.categories and votes.any() and votes.idxmax() != group:
                raise entry.outdated(f"a node is named after {group!r} in obs[{column!r}], which now means other cells")
        elif edit.names.get(group, group) != group:
            names[node] = edit.names[group]
    return names
