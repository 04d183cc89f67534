"""The groups of a signaling result, placed on SoptSC's lineage or on p-Creode's tree."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scext_lineage._anndata.signaling import Signaling
from scext_lineage._anndata.trajectory import Trajectory
from scext_lineage._core.signaling.relations import group_nodes, relations
from scext_lineage._text import messages


class Placement(NamedTuple):
    """Each group's node, and the relation of each source and target; -1 for a group with no cell on the tree."""

    nodes: np.ndarray
    relations: np.ndarray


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
    node, parent, below = trajectory.places.node, trajectory.tree.parent, trajectory.tree.subtrees()

    group = result.labels.codes.astype(np.intp)
    known, shape = (group >= 0) & (node >= 0), (len(result.groups), len(parent))
    counts = np.bincount((group * len(parent) + node)[known], minlength=np.prod(shape)).reshape(shape)
    if _on_own_groups(result, trajectory):  # true of a group even when its cells have since been removed
        counts += np.array(result.groups)[:, None] == np.array(trajectory.nodes["name"], str)
    nodes = group_nodes(counts, below, parent)
    named_root = list(np.atleast_1d(trajectory.entry["params"].get("root", "")))
    nodes[[named_root == [result.entry["params"]["groupby"], name] for name in result.groups]] = 0
    time = pd.Series(trajectory.pseudotime[known]).groupby(group[known]).median().reindex(range(len(nodes)))
    related, absent = relations(nodes, time.to_numpy(), below), ~counts.any(axis=1)
    if absent.any():
        messages.warn(f"No cell of {messages.listed(np.array(result.groups)[absent])} is on the tree: left out.")
    nodes[absent] = related[absent] = related[:, absent] = -1
    return Placement(nodes, related)


def _on_own_groups(result: Signaling, trajectory: Trajectory) -> bool:
    """Tell whether the tree's nodes are the very groups that were scored."""
    if trajectory.groupby != result.entry["params"]["groupby"]:
        return False
    own, node = result.labels.codes, trajectory.places.node
    other = pd.Index(result.groups).get_indexer(trajectory.nodes["name"])[node]
    return bool((own == other)[(own >= 0) & (node >= 0)].all())
