"""SoptSC's lineage tree and pseudotime."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import labelled_cells
from scext_lineage._anndata.direction import Root, read_direction, stored_root
from scext_lineage._anndata.graphs import stored_graph
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from
from scext_lineage._anndata.tree_store import add_tree
from scext_lineage._core.soptsc.lineage.paper import paper_lineage
from scext_lineage._core.soptsc.lineage.tree import infer_lineage, lineage_fit
from scext_lineage._text import messages

MOST_GROUPS = 6000
"""More than the atlases of the whole brain have. Each two groups are compared."""
MOST_CELLS_AS_IN_PAPER = 30_000
"""The paper measures the path between every two cells."""


def soptsc_lineage(
    adata: AnnData,
    *,
    groupby: str = "soptsc",
    root: Root | None = None,
    time_key: str | None = None,
    transitions_key: str | None = None,
    flavor: Literal["default", "paper"] = "default",
    neighbors_key: str | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    mask_obs: str | np.ndarray | None = None,
    key_added: str | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Join groups of cells into a lineage tree, and order the cells along it :cite:p:`wang2019`.

    Each group gets as its parent a group that is near along the data, touches it, and lies on its way from the root.
    The result is always one tree: edges between populations that no cells connect are marked as bridges.
    See :doc:`/methods/lineage` and :doc:`/methods/direction`.

    Parameters
    ----------
    adata
        Log-normalised data, usually after :func:`~scext_lineage.tl.soptsc_cluster`.
    groupby
        Column of `obs` with at most 6,000 groups. Cells without a label are left out.
    root, time_key, transitions_key
    flavor
        `"paper"` follows the paper: the spanning tree of the mean number of hops between clusters, and pseudotime in
        hops from the first cell. It needs a stored graph, takes up to 30,000 cells, and gives no supports.
    neighbors_key
        The stored graph that tells which groups touch, and in which coordinates cells are compared. Default:
        SoptSC's (that of `groupby`, or else `"soptsc"`). If there is none that covers all groups, or one of the
        next options chooses other coordinates, neighbours are searched afresh.
    use_rep, n_pcs, layer, use_raw, mask_var
        The coordinates, as in :func:`~scext_lineage.tl.soptsc_cluster`. Default: those of the graph.
    mask_obs, key_added, random_state, n_jobs, copy

    Returns
    -------
    `None`, or the copy, with these slots. Cells that were left out have missing values.

    `obs["soptsc_pseudotime"]`
        Progress from the root along the data, or through the sampling times, from 0 to 1.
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
        options = {"use_rep": use_rep, "n_pcs": n_pcs, "layer": layer, "use_raw": use_raw, "mask_var": mask_var}
        chosen = {option: value for option, value in options.items() if value is not None}
        steering: dict[str, Any] = {"time_key": time_key, "transitions_key": transitions_key}
        _check_flavor(flavor, len(labels), chosen | steering)
        neighbors_key, graph, points = _graph_and_points(adata, groupby, neighbors_key, chosen, kept, labels)
        direction = read_direction(adata, points, kept, root=root, seed=seed, layer=layer, use_raw=use_raw, **steering)
        codes = labels.codes.astype(np.int32)
        if flavor == "default":
            lineage = infer_lineage(points, codes, direction, graph, seed)
        elif graph is None:
            raise ValueError(
                '`flavor="paper"` needs a graph of all the groups. Run `sl.tl.soptsc_cluster(adata, flavor="paper")` '
                "first, or name a graph with `neighbors_key`."
            )
        elif len(direction.roots) > 1:
            raise ValueError('`flavor="paper"` starts in one cluster. Name one root, or leave `flavor` out.')
        else:
            lineage = paper_lineage(graph, points, codes, direction.known_root)
        fit, group_of_node = lineage_fit(lineage, points, codes, direction)

        root_group = labels[lineage.start]
        params = {"groupby": groupby, "root": stored_root(root), "flavor": flavor, "neighbors_key": neighbors_key}
        params |= steering | chosen | {"mask_obs": mask_obs, "random_state": seed}
        entry = {
            "root": root_group,
            "root_cell": str(adata.obs_names[lineage.start if kept is None else kept[lineage.start]]),
        }
        result = store.Result("soptsc_lineage", key, params, entry)
        add_tree(result, adata, kept, fit, names=labels.categories.to_numpy(object)[group_of_node], groupby=groupby)
    written = store.write(adata, result, copy=copy)
    if direction.source == "guess":
        messages.warn(
            f"No root was given, so the lineage starts at a guess, {root_group!r}, and may run backwards. "
            f"Pass `root=({groupby!r}, <first group>)`, or `time_key`."
        )
    return written


def _check_flavor(flavor: str, n_cells: int, options: dict[str, Any]) -> None:
    if flavor not in ("default", "paper"):
        raise ValueError(f"`flavor` must be 'default' or 'paper', not {flavor!r}.")
    if flavor == "paper" and (given := [option for option, value in options.items() if value is not None]):
        raise ValueError(f'`flavor="paper"` reads only the graph and the root. Leave out `{given[0]}` or `flavor`.')
    if flavor == "paper" and n_cells > MOST_CELLS_AS_IN_PAPER:
        raise ValueError(
            f'`flavor="paper"` takes at most {MOST_CELLS_AS_IN_PAPER:,} cells, not {n_cells:,}. '
            "Keep fewer with `mask_obs`, or leave `flavor` out."
        )


def _check_groups(labels: pd.Categorical, groupby: str) -> None:
    if len(labels) < 2:
        raise ValueError(f"A lineage needs at least 2 cells with a label in obs[{groupby!r}], not {len(labels)}.")
    if len(labels.categories) > MOST_GROUPS:
        raise ValueError(
            f"obs[{groupby!r}] has {len(labels.categories):,} groups, over the limit of {MOST_GROUPS:,}. "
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
        fitted = [key for key in store.keys_of(adata, "soptsc_cluster") if "ingested" not in adata.uns[key]]
        name = next((key for key in (groupby, "soptsc") if key in fitted), None)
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
