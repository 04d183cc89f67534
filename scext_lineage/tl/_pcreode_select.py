"""Another tree of p-Creode's ensemble, or another root."""

import numpy as np
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import groups, require_unique_names
from scext_lineage._anndata.direction import Root, read_direction, root_column, stored_root
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._core.ordering.pseudotime import pseudotime
from scext_lineage.tl._pcreode import FEWEST_CELLS
from scext_lineage.tl._rooted_tree import add_rooted_tree

MEASURED = ("density", "keep", "closeness")
SHARED_BY_RUNS = ("representation", "scores", "ensemble", "topologies", "thresholds")


def pcreode_select(
    adata: AnnData,
    *,
    topology: int | None = None,
    run: int | None = None,
    root: Root | None = None,
    name_by: str | None = None,
    key: str = "pcreode",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Switch to an alternative topology, move the root or rename the ends, without building the ensemble again.

    Parameters
    ----------
    adata
        With a result of :func:`pcreode`.
    topology
        A row of :func:`~scext_lineage.get.topologies`. Default: keep the tree.
    run
        One run's tree, in place of `topology`.
    root
        As in :func:`pcreode`. The tree keeps its shape, and the old root becomes an end. Default: keep the root.
    name_by
        Column of obs that names the ends. Default: as before, or else the column of `root`.
    key
    key_added
        Store under this prefix and keep the old result. Default: replace it.
    copy

    Returns
    -------
    `None`, or the copy, with the slots that :func:`pcreode` sets.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sl.tl.pcreode_select(adata, root=("cell_type", "Alpha"))
    >>> sorted(adata.obsm["pcreode_fates"])
    ['Beta', 'Gamma', 'Stem']
    """
    with running(adata):
        entry = store.read(adata, "pcreode", key)
        new_key = store.checked_key(adata, "pcreode", key if key_added is None else key_added, copy=copy)
        if topology is not None:
            if run is not None:
                raise ValueError("Give either `topology` or `run`, not both.")
            choices = entry["topologies"]["representative"]
            run = choices[whole_number("topology", topology, least=0, most=len(choices) - 1)]
        run = whole_number("run", entry["run"] if run is None else run, least=0, most=len(entry["scores"]) - 1)

        result = store.carried_over(entry, new_key)
        space = result.obsm[f"{new_key}_space"] = np.asarray(entry.slot("obsm", f"{entry.key}_space"), np.float32)
        analysed = np.flatnonzero(np.isfinite(space[:, 0]))
        if len(analysed) < FEWEST_CELLS:
            raise ValueError(f"Only {len(analysed)} of the analysed cells are left in `adata`. Use the whole AnnData.")
        require_unique_names(adata)
        result.obs = {
            name: np.asarray(result.obs[name])
            for name in (f"{new_key}_{part}" for part in MEASURED)
            if name in result.obs
        }
        result.entry = {name: entry[name] for name in SHARED_BY_RUNS if name in entry}
        params, seed, points = dict(entry["params"]), int(entry["params"]["random_state"]), space[analysed]
        params.pop("pruned", None)
        if root is None:
            order = np.asarray(entry.slot("obs", f"{entry.key}_pseudotime"), float)[analysed]
            start = int(order.argmin())
            roots = None if entry["root_guessed"] else np.array([start])
        else:
            direction = read_direction(
                adata, points, analysed, root=root, time_key=None, transitions_key=None, seed=seed
            )
            order, roots = pseudotime(points, direction, seed), direction.known_root
            start = int(order.argmin())
            params |= {"root": stored_root(root), "time_key": None, "transitions_key": None}
        name_by = name_by or params.get("name_by") or root_column(adata, root)
        result.params = params | {"name_by": name_by}
        add_rooted_tree(
            result,
            adata,
            analysed,
            run=run,
            start=start,
            roots=roots,
            order=order,
            labels=None if name_by is None else groups(adata, name_by),
        )
    return store.write(adata, result, copy=copy)
