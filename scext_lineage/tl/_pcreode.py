"""p-Creode: an ensemble of branching trees."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Literal

import numpy as np
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import (
    Cells,
    among,
    cell_mask,
    for_all_cells,
    groups,
    named_cells,
    require_unique_names,
    root_cells,
)
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._core.pcreode.ensemble import grow_ensemble
from scext_lineage._core.pcreode.run import EndStates
from scext_lineage._core.pcreode.score import topologies
from scext_lineage._core.pcreode.tables import flattened
from scext_lineage.tl._pcreode_paper import paper_ensemble
from scext_lineage.tl._rooted_tree import add_rooted_tree

FEWEST_CELLS = 10
MOST_RUNS = 2000
MOST_NAMED_ENDS = 100
SPARSE_BELOW = 1000


def pcreode(
    adata: AnnData,
    *,
    root: Cells | None = None,
    n_runs: int = 100,
    end_states: Literal["auto", "kmeans"] | Cells | Sequence[Cells] = "auto",
    name_by: str | None = None,
    protect: Cells | Sequence[Cells] | None = None,
    radius: float | None = None,
    noise: float | None = None,
    target: float | None = None,
    sparse: bool | None = None,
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
    """Find how cell states branch from one another, and how sure each branch is (p-Creode).

    Builds `n_runs` trees on resampled cells, keeps the one most like the others, and places every cell on it.

    Parameters
    ----------
    adata
        At least 10 cells, with unique names.
    root
        Where pseudotime starts: a cell's name or `(obs_column, group)`. Default: `uns["iroot"]`, or else a guess.
    n_runs
        Trees in the ensemble, at most 2,000.
    end_states
        `"auto"` takes the extremes of the data that stand out from its noise. `"kmeans"` is the paper's procedure.
        Or name them: a list of cell names and `(obs_column, group)`, or `(obs_column, [groups])`.
    name_by
        Column of obs whose commonest group at each end gives the end its name. Default: the column of `root`.
    protect
        Rare cells or groups that down-sampling must keep, written as for `end_states`.
    radius
        A cell's density is the number of cells within this distance. Default: from the data.
    noise
        Cells of at most this density do not shape the tree. Default: from the data.
    target
        Denser regions are thinned to this density. Default: what leaves about 400 cells in each run, or
        up to 14,000 with `end_states="kmeans"`.
    sparse
        With `end_states="kmeans"`: make the paper's three changes for sparse data. Default: under 1,000 cells.
    use_rep
        Key in obsm, such as `"X_diffmap"`, or `"X"`. Default: `"X_pca"`, or else components of `X`.
    n_pcs
        Use only this many leading columns of the representation.
    layer
        Take components of this layer.
    use_raw
        Take components of `adata.raw`.
    mask_var
        Take components of these genes: a boolean column of var, or a boolean array.
    mask_obs
        Analyse only these cells: a boolean column of obs, or a boolean array. The others get NaN, and node -1.
    key_added
        Prefix in place of `"pcreode"`.
    random_state
        Seed.
    n_jobs
        Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with these set:

    `obs["pcreode_pseudotime"]`, `obs["pcreode_branch"]`, `obs["pcreode_node"]`
        Every cell's place on the tree.
    `obs["pcreode_density"]`, `obs["pcreode_keep"]`, `obs["pcreode_closeness"]`
        Cells within the radius, the chance of being in a run, and the inverse of the mean distance to all other cells.
    `obsm["X_pcreode"]`
        Each cell's position beside the drawn tree.
    `obsm["pcreode_place"]`
        Each cell's edge, and how far along it the cell lies.
    `obsm["pcreode_fates"]`, `obs["pcreode_entropy"]`
        Cells by end states, and how undecided each cell is; see :func:`~scext_lineage.get.fates`.
    `obsm["pcreode_space"]`
        The principal coordinates that were analysed, which :func:`pcreode_select` needs.
    `uns["pcreode"]`
        `nodes`, `edges`, `loops` and `branches` of the tree; the `ensemble`, its `scores` and `topologies`; and the
        density `thresholds`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> sorted(adata.obsm["pcreode_fates"])
    ['Alpha', 'Beta', 'Gamma']
    """
    with running(adata, n_jobs):
        key = store.checked_key(adata, "pcreode", key_added, copy=copy)
        require_unique_names(adata)
        seed, n_runs = seed_from(random_state), whole_number("n_runs", n_runs, least=1, most=MOST_RUNS)
        kept = cell_mask(adata, mask_obs)
        names = adata.obs_names if kept is None else adata.obs_names[kept]
        if len(names) < FEWEST_CELLS:
            raise ValueError(f"A tree needs at least {FEWEST_CELLS} cells, not {len(names)}. Keep more cells.")
        roots = root_cells(adata, root, kept)
        if name_by is None and isinstance(root, tuple | list):
            name_by = root[0]
        labels = None if name_by is None else groups(adata, name_by)
        ends, end_names = _end_states(adata, end_states, kept, roots, sparse)
        if labels is not None:  # an end that was named by a cell takes its name from `name_by`
            end_names = [
                "" if name in adata.obs_names and name not in labels.categories else name for name in end_names
            ]
        thresholds = (_number("radius", radius), _number("noise", noise, zero=True), _number("target", target))
        protected = [] if protect is None else list(_cell_sets(adata, protect, kept, "protect").values())
        space = representation(
            adata, cells=kept, use_rep=use_rep, n_pcs=n_pcs, layer=layer, use_raw=use_raw, mask_var=mask_var
        )

        grow = (
            partial(paper_ensemble, sparse=ends.sparse) if ends.rule == "kmeans" else partial(grow_ensemble, ends=ends)
        )
        grown = grow(space.points, n_runs=n_runs, protected=protected, thresholds=thresholds, seed=seed)
        topology, representatives = topologies(grown.scores)
        params = {
            "root": names[roots[0]] if root is None and roots is not None else root,
            "n_runs": n_runs,
            "end_states": ends.rule,
            "name_by": name_by,
            "protect": protect,
            "sparse": ends.sparse,
            "use_rep": space.record["use_rep"],
            "n_pcs": n_pcs,
            "mask_var": mask_var,
            "mask_obs": mask_obs,
            "random_state": seed,
        }
        entry = {
            "scores": grown.scores.astype(np.float32),
            "ensemble": flattened(grown.runs, names)
            | {"weights": grown.weights, "end_names": np.array(["", *end_names], object)},
            "topologies": {"of_run": topology, "representative": representatives},
            "thresholds": {name: float(value) for name, value in grown.thresholds._asdict().items()},
        }
        result = store.Result("pcreode", key, params, entry)
        for name, values in (("density", grown.density), ("keep", grown.keep), ("closeness", grown.closeness)):
            result.obs[f"{key}_{name}"] = for_all_cells(values, kept, adata.n_obs)
        result.obsm[f"{key}_space"] = for_all_cells(grown.coordinates, kept, adata.n_obs)
        add_rooted_tree(result, adata, kept, run=int(representatives[0]), roots=roots, labels=labels, named=ends.groups)
    return store.write(adata, result, copy=copy)


def _end_states(
    adata: AnnData,
    end_states: Cells | Sequence[Cells],
    kept: np.ndarray | None,
    roots: np.ndarray | None,
    sparse: bool | None,
) -> tuple[EndStates, list[str]]:
    rule = end_states if isinstance(end_states, str) else "named"
    if rule == "kmeans":
        n_cells = adata.n_obs if kept is None else len(kept)
        return EndStates("kmeans", n_cells < SPARSE_BELOW if sparse is None else bool(sparse)), []
    if sparse is not None:
        raise ValueError("`sparse` changes only the paper's procedure. Leave it out, or pass `end_states='kmeans'`.")
    if rule == "auto":
        return EndStates("auto"), []
    if rule != "named" and rule not in adata.obs_names:
        raise ValueError(f"`end_states` must be 'auto', 'kmeans', or a list of cells or groups, not {end_states!r}.")
    named = _cell_sets(adata, end_states, kept, "end_states")
    if roots is not None:  # a root that is named as an end too is the same tip
        named = {name: cells for name, cells in named.items() if not np.isin(roots, cells).all()}
    if not 2 <= len(named) + (roots is not None) <= MOST_NAMED_ENDS:
        raise ValueError(f"`end_states` and `root` must name from 2 to {MOST_NAMED_ENDS} different places together.")
    return EndStates("named", groups=tuple(named.values()), root=roots), list(named)


def _cell_sets(
    adata: AnnData, given: Cells | Sequence[Cells], kept: np.ndarray | None, option: str
) -> dict[str, np.ndarray]:
    """Return each named cell's or group's positions among the kept cells."""
    if isinstance(given, str):
        given = [given]
    elif not np.iterable(given):
        raise TypeError(f"`{option}` must be a list of cell names and `(obs_column, group)`, not {given!r}.")
    elif len(given := list(given)) == 2 and isinstance(given[0], str) and given[0] in adata.obs:
        given = [(given[0], group) for group in np.atleast_1d(np.array(given[1], object))]
    found = [(cells, among(kept, named_cells(adata, cells, option), option)) for cells in given]
    return {cells if isinstance(cells, str) else str(cells[1]): positions for cells, positions in found}


def _number(name: str, value: float | None, *, zero: bool = False) -> float | None:
    if value is not None and not (isinstance(value, Real) and (0 < value < np.inf or (zero and value == 0))):
        raise ValueError(f"`{name}` must be a positive number, or be left out to follow the data, not {value!r}.")
    return None if value is None else float(value)
