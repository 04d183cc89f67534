"""The part of p-Creode's result that depends on the chosen run and on the root."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.cells import for_all_cells
from scext_lineage._anndata.store import Result
from scext_lineage._anndata.tree_store import add_tree
from scext_lineage._core.pcreode.mapping import closeness_along, map_cells, root_node
from scext_lineage._core.pcreode.tables import restored
from scext_lineage._core.trajectory.completion import central_cells
from scext_lineage._core.trajectory.fit import Fit
from scext_lineage._text import messages


def add_rooted_tree(
    result: Result,
    adata: AnnData,
    kept: np.ndarray | None,
    *,
    run: int,
    start: int,
    roots: np.ndarray | None,
    order: np.ndarray,
    labels: pd.Categorical | None,
    named: Sequence[np.ndarray] = (),
    transitions: sparse.csr_array | None = None,
) -> None:
    """Complete a result that holds the ensemble, the cells' coordinates and their density.

    `start` is the first of the cells `roots`, which are None if it is a guess. `named` holds
    the cells of each end state that the user named.
    """
    key, seed, ensemble = result.key, int(result.params["random_state"]), result.entry["ensemble"]
    rows = slice(None) if kept is None else kept
    runs, coordinates, names = restored(ensemble), result.obsm[f"{key}_space"][rows], adata.obs_names[rows]
    grown_from_it = runs[run].cells[0] == names[start]
    first = 0 if grown_from_it else root_node(runs[run], coordinates, np.array([start]) if roots is None else roots)
    align = result.params["end_states"] != "kmeans"
    fit, numbers = map_cells(runs, run, first, coordinates, order, align=align, roots=roots, seed=seed)

    end_of_node = np.append(runs[run].named, -1)[numbers]
    end_cells = {node: named[end] for node, end in enumerate(end_of_node) if 0 <= end < len(named)}
    own_cells = np.append(names.get_indexer(runs[run].cells), -1)[numbers]
    node_cells = np.where(own_cells >= 0, own_cells, central_cells(fit))
    fit = fit._replace(end_cells=end_cells, node_cells=node_cells, transitions=transitions)
    if f"{key}_closeness" not in result.obs:
        result.obs[f"{key}_closeness"] = for_all_cells(closeness_along(fit), kept, adata.n_obs)
    result.entry |= {"run": run, "root_cell": str(names[start])}
    add_tree(
        result,
        adata,
        kept,
        fit,
        names=ensemble["end_names"][end_of_node + 1],
        labels=None if labels is None else labels[rows],
        node_values={"density": result.obs[f"{key}_density"][rows]},
    )
    _report(fit)


def _report(fit: Fit) -> None:
    if fit.roots is None:
        messages.warn("no root was given, so it is a guess, and so is the direction of pseudotime. Pass `root`.")
    if fit.edge_support.max() < 0.5:
        messages.warn("no branch is found by even half of the runs: these cells look like one cloud, not a tree.")
    if count := int(fit.bridge.sum()):
        messages.warn(f"{count} of the tree's edges only bridge separate populations; see `sl.get.edges`.")
    if count := len(fit.loops.pairs):
        messages.warn(f"the cells close {count} loop(s), which a tree cannot show; see `sl.get.loops`.")
