"""SoptSC's lineage tree and pseudotime."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import Cells, labelled_cells, root_cells
from scext_lineage._anndata.graphs import stored_graph
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from
from scext_lineage._anndata.tree_store import add_tree
from scext_lineage._core.soptsc.lineage import infer_lineage, lineage_fit
from scext_lineage._text import messages

MOST_GROUPS = 300


def soptsc_lineage(
    adata: AnnData,
    *,
    groupby: str = "soptsc",
    root: Cells | None = None,
    neighbors_key: str | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: str | np.ndarray | None = None,
    mask_obs: str | np.ndarray | None = None,
    key_added: str | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Join groups of cells into a lineage tree, and order the cells along it (SoptSC; Wang et al. 2019).

    Each group gets as its parent a group that is near along the data, touches it, and lies towards the root.
    The result is always one tree: edges between populations that no cells connect are marked as bridges.

    Parameters
    ----------
    adata
        Log-normalised data, usually after :func:`~scext_lineage.tl.soptsc_cluster`.
    groupby
        Column of `obs` with at most 300 groups. Cells without a label are left out.
    root
        A cell's name, or `(obs_column, group)`. Default: `uns["iroot"]`, or else a guess, which is the group with
        the longest paths to the others and is as likely to be a final state as the first.
    neighbors_key
        The stored graph that tells which groups touch, and in which coordinates cells are compared. Default:
        SoptSC's (that of `groupby`, or else `"soptsc"`). If there is none that covers all groups, or one of the
        next options chooses other coordinates, neighbours are searched afresh.
    use_rep, n_pcs, layer, use_raw, mask_var
        The coordinates, as in :func:`~scext_lineage.tl.soptsc_cluster`. Default: those of the graph.
    mask_obs
        Boolean array, or the name of such a column of `obs`: the cells to analyse.
    key_added
        Prefix of the results, in place of `"soptsc"`.
    random_state
        Seed.
    n_jobs
        Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.
    copy
        Return a copy and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy, with these slots. Cells that were left out have missing values.

    `obs["soptsc_pseudotime"]`
        Distance from the root along the data, from 0 to 1.
    `obs["soptsc_branch"]`
        The unbranched stretch of the tree, named after its last group.
    `obs["soptsc_node"]`
        The group, as it was at this call.
    `obsm["soptsc_fates"]`, `obs["soptsc_entropy"]`
        Cells by end states, and how undecided each cell is; see :func:`~scext_lineage.get.fates`.
    `obsm["X_soptsc"]`, `obsm["soptsc_place"]`, `obsm["soptsc_space"]`
        Each cell's position beside the drawn tree, its place on the tree, and the coordinates that were analysed.
    `uns["soptsc_lineage"]`
        The tree, which :func:`~scext_lineage.get.lineage` returns as tables; `root`, `root_cell` and `root_guessed`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    >>> sl.get.lineage(adata)[["source", "target"]]
           source      target
    0        Stem  Progenitor
    1  Progenitor        Beta
    2  Progenitor       Gamma
    3        Stem       Alpha
    """
    with running(adata, n_jobs):
        key = store.checked_key(adata, "soptsc_lineage", key_added, copy=copy)
        seed = seed_from(random_state)
        labels, kept = labelled_cells(adata, groupby, mask_obs)
        _check_groups(labels, groupby)
        roots = root_cells(adata, root, kept)
        options = {"use_rep": use_rep, "n_pcs": n_pcs, "layer": layer, "use_raw": use_raw or None, "mask_var": mask_var}
        chosen = {option: value for option, value in options.items() if value is not None}
        neighbors_key, graph, points = _graph_and_points(adata, groupby, neighbors_key, chosen, kept, labels)
        lineage = infer_lineage(points, labels.codes, roots, graph, seed)
        fit, group_of_node = lineage_fit(lineage, points, labels.codes, roots)

        root_group = labels[lineage.start]
        params = {"groupby": groupby, "root": root, "neighbors_key": neighbors_key, "mask_obs": mask_obs}
        entry = {
            "root": root_group,
            "root_cell": str(adata.obs_names[lineage.start if kept is None else kept[lineage.start]]),
        }
        result = store.Result("soptsc_lineage", key, params | chosen | {"random_state": seed}, entry)
        add_tree(result, adata, kept, fit, names=labels.categories.to_numpy(object)[group_of_node], groupby=groupby)
    written = store.write(adata, result, copy=copy)
    if roots is None:
        messages.warn(
            f"No root was given, so the lineage starts at a guess, {root_group!r}, and may run backwards. "
            f"Pass `root=({groupby!r}, <first group>)`."
        )
    return written


def _check_groups(labels: pd.Categorical, groupby: str) -> None:
    if len(labels) < 2:
        raise ValueError(f"A lineage needs at least 2 cells with a label in obs[{groupby!r}], not {len(labels)}.")
    if len(labels.categories) > MOST_GROUPS:
        raise ValueError(
            f"obs[{groupby!r}] has {len(labels.categories):,} groups, over the limit of {MOST_GROUPS}. "
            "Merge them, or use `sl.tl.pcreode`, which needs no groups."
        )
    if "" in labels.categories:
        raise ValueError(f"A group in obs[{groupby!r}] has an empty name. Name it, or set it to NaN to leave it out.")


def _graph_and_points(
    adata: AnnData,
    groupby: str,
    neighbors_key: str | None,
    chosen: dict[str, Any],
    kept: np.ndarray | None,
    labels: pd.Categorical,
) -> tuple[str | None, sparse.csr_array | None, np.ndarray]:
    """Return the name of the stored graph that is used, that graph, and the cells' coordinates."""
    name = neighbors_key
    if name is None and not chosen:
        name = next((key for key in (groupby, "soptsc") if key in store.keys_of(adata, "soptsc_cluster")), None)
    if name is None:
        return None, None, representation(adata, cells=kept, **chosen).points
    graph = stored_graph(adata, name, kept)
    points = representation(adata, cells=kept, neighbors_key=name, **chosen).points
    weights = graph.connectivities
    degree = weights.sum(axis=1)
    if len(absent := labels.categories[np.bincount(labels.codes, degree) == 0]):
        if neighbors_key is None:
            return None, None, points
        raise ValueError(f"The graph {name!r} has no edges for {messages.listed(absent)}. Recompute it on these cells.")
    if not graph.follows_coordinates:
        points = np.where(degree[:, None] > 0, weights @ points / np.where(degree > 0, degree, 1)[:, None], points)
    return name, weights, points.astype(np.float32, copy=False)
