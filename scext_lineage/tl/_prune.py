"""Either tree without some of its ends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.routes import as_names
from scext_lineage._anndata.running import running
from scext_lineage._anndata.trajectory import Trajectory, read_trajectory
from scext_lineage._anndata.tree_store import add_tree
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.pruning import subtree
from scext_lineage._core.trajectory.tree import Places
from scext_lineage._text.messages import listed

FEWEST_CELLS = 2
COMMITTED = 0.95
"""Cells this sure of an end that stays mark that end for the new fates."""


def prune(
    adata: AnnData,
    ends: str | Sequence[str],
    *,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Remove end states from a tree, with the branches that lead only to them.

    Their cells take the place of the remaining cells that they are most like. Branches are joined where a fork has
    gone, and pseudotime and fates are computed anew.

    Parameters
    ----------
    adata
        With a result of :func:`pcreode` or :func:`soptsc_lineage`.
    ends
        Names of end states, as in :func:`~scext_lineage.get.fates`. At least one must stay.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.
    key_added
        Store under this prefix and keep the old result. Default: replace it.
    n_jobs, copy

    Returns
    -------
    `None`, or the copy, with the slots that the tree's tool sets.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    >>> sl.tl.prune(adata, "Gamma")
    >>> sorted(sl.get.fates(adata))
    ['Alpha', 'Beta']
    """
    with running(adata, n_jobs):
        old = read_trajectory(adata, key, default="pcreode")
        new_key = store.checked_key(adata, old.tool, old.key if key_added is None else key_added, copy=copy)
        names, removed = old.nodes["name"].to_numpy(object), _leaves_named(old, ends)
        kept = np.flatnonzero(old.places.node >= 0)
        staying = old.tree.subtrees()[:, np.setdiff1d(old.tree.leaves(), removed)].any(axis=1)
        if 0 not in old.places.node or np.count_nonzero(staying[old.places.edge[kept]]) < FEWEST_CELLS:
            raise ValueError(
                "`adata` lacks the cells of the root, or of the branches that stay. Prune before you subset."
            )
        fit = subtree(_stored_fit(old, kept), staying, int(old.entry["params"]["random_state"]))

        result = store.carried_over(old.entry, new_key)
        result.params = {**result.params, "pruned": [*result.params.get("pruned", ()), *names[removed]]}
        is_path = (fit.tree.degree == 2) & (fit.tree.parent >= 0) & (old.groupby is None)
        names, named_by = np.where(is_path, "", names[staying]), old.entry.get("named_by", "")
        labels = old.entry.regrouping(named_by).now[kept] if old.entry.follows(named_by) else None
        add_tree(result, adata, kept, fit, names=names, labels=labels, groupby=old.groupby)
        for column in old.nodes.columns.difference(result.entry["nodes"].columns):
            result.entry["nodes"][column] = old.nodes[column].to_numpy()[staying]
        if old.groupby is not None:  # the cells that moved are still in their own groups there
            groups = result.groups.pop(old.groupby)
            if old.entry.follows(old.groupby):
                unmoved = staying[old.places.node] & pd.notna(old.entry.seen(old.groupby))
                result.groups[old.groupby] = pd.Categorical.from_codes(
                    np.where(unmoved, groups.codes, -1), groups.categories
                )
    return store.write(adata, result, copy=copy)


def _leaves_named(trajectory: Trajectory, ends: str | Sequence[str]) -> np.ndarray:
    known, asked = list(trajectory.ends), as_names(ends)
    if unknown := [name for name in asked if name not in known]:
        raise KeyError(f"`ends`: the tree has no end state {listed(unknown)}. Its ends are {listed(known)}.")
    if not 0 < len(asked) < len(known):
        raise ValueError(f"`ends` must name some but not all of the end states, which are {listed(known)}.")
    return trajectory.tree.leaves()[[known.index(name) for name in asked]]


def _stored_fit(trajectory: Trajectory, kept: np.ndarray) -> Fit:
    entry, nodes, edges, loops = trajectory.entry, trajectory.nodes, trajectory.edges, trajectory.loops
    time, fates = trajectory.pseudotime[kept], trajectory.fates.to_numpy()[kept]
    names = entry.adata.obs_names[kept]
    node_cells = names.get_indexer(nodes["cell"]) if names.is_unique else np.array([-1])
    return Fit(
        tree=trajectory.tree,
        places=Places(*(values[kept] for values in trajectory.places)),
        node_support=nodes["support"].to_numpy(),
        edge_support=np.append(0, edges["support"]),
        bridge=np.append(False, edges["bridge"]),
        loops=Loops(*(loops[columns].to_numpy() for columns in (["source", "target"], "length", "support"))),
        coordinates=np.asarray(entry.slot("obsm", f"{trajectory.key}_space"), np.float32)[kept],
        order=time,
        roots=None if trajectory.root_guessed else time.argmin(keepdims=True),
        lengths=np.append(0, edges["length"]),
        node_cells=node_cells if node_cells.min() >= 0 else None,
        end_cells={
            leaf: np.flatnonzero(own > COMMITTED) for leaf, own in zip(trajectory.tree.leaves(), fates.T, strict=True)
        },
    )
