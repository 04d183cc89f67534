"""The groups of a signaling result, placed on SoptSC's lineage or on p-Creode's tree."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from scext_lineage._anndata import store
from scext_lineage._anndata.signaling import Signaling
from scext_lineage._anndata.trajectory import Trajectory
from scext_lineage._core.signaling.kinship import group_nodes, kinds
from scext_lineage._text import messages


class Placement(NamedTuple):
    """Each group's node, and the kind of each source and target; -1 for a group with no cell on the tree."""

    nodes: np.ndarray
    kinds: np.ndarray


def place_groups(result: Signaling, trajectory: Trajectory) -> Placement:
    """Place the groups by their cells, so they need not be those that the tree was built on."""
    if trajectory.root_guessed:
        raise ValueError(
            "Feedforward and feedback depend on the lineage's direction, but its root was guessed. "
            f"Run `sl.tl.{trajectory.tool}` again with `root=(obs_column, group)`."
        )
    if (n_cells := np.count_nonzero(result.labels.codes >= 0)) < result.entry["n_cells"] and not _on_own_groups(
        result, trajectory
    ):
        raise ValueError(
            f"Groups are placed on the tree by their cells, but `adata` has only {n_cells:,} of the "
            f"{result.entry['n_cells']:,} that were scored. Use all of them, or run `sl.tl.soptsc_signaling` again."
        )
    node, links, root = _node_tree(result, trajectory)
    order, parent = breadth_first_order(links, root, directed=False)
    parent[root] = -1
    below = np.eye(len(parent), dtype=bool)
    for child in order[1:]:
        below[:, child] |= below[:, parent[child]]

    group = result.labels.codes.astype(np.intp)
    known, shape = (group >= 0) & (node >= 0), (len(result.groups), len(parent))
    counts = np.bincount((group * len(parent) + node)[known], minlength=np.prod(shape)).reshape(shape)
    if _on_own_groups(result, trajectory):  # true of a group even when its cells have since been removed
        counts += np.array(result.groups)[:, None] == np.array(trajectory.entry["groups"]["group"], str)
    nodes = group_nodes(counts, below, parent)
    named_root = list(np.atleast_1d(trajectory.entry["params"].get("root", "")))
    nodes[[named_root == [result.entry["params"]["groupby"], name] for name in result.groups]] = root
    time = pd.Series(trajectory.pseudotime[known]).groupby(group[known]).median().reindex(range(len(nodes)))
    related, absent = kinds(nodes, time.to_numpy(), below), ~counts.any(axis=1)
    if absent.any():
        messages.warn(f"No cell of {messages.listed(np.array(result.groups)[absent])} is on the tree: left out.")
    nodes[absent] = related[absent] = related[:, absent] = -1
    return Placement(nodes, related)


def _on_own_groups(result: Signaling, trajectory: Trajectory) -> bool:
    """Tell whether the tree's nodes are the very groups that were scored."""
    if (
        trajectory.tool != "soptsc_lineage"
        or trajectory.entry["params"]["groupby"] != result.entry["params"]["groupby"]
    ):
        return False
    on_tree = pd.Categorical(store.stored(result.adata, "obs", f"{trajectory.key}_node"))
    own, other = result.labels.codes, on_tree.set_categories(result.groups).codes
    return bool((own == other)[(own >= 0) & (on_tree.codes >= 0)].all())


def _node_tree(result: Signaling, trajectory: Trajectory) -> tuple[np.ndarray, sparse.csr_matrix, int]:
    """Return each cell's node, the edges, and the root, with nodes numbered as the plots do."""
    node, edges = store.stored(result.adata, "obs", f"{trajectory.key}_node"), trajectory.entry["edges"]
    nodes = trajectory.entry["nodes" if trajectory.tool == "pcreode" else "groups"]
    ends = [edges["source"], edges["target"]]
    if trajectory.tool != "pcreode":
        node, *ends = (pd.Categorical(names).set_categories(list(nodes["group"])).codes for names in (node, *ends))
    links = sparse.csr_matrix((np.ones(len(edges)), tuple(np.array(ends, np.int32))), (len(nodes), len(nodes)))
    return np.asarray(node, np.intp), links, int(np.argmax(nodes["kind"] == "root"))
