"""p-Creode: an ensemble of branching trees."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import (
    Cells,
    cell_mask,
    for_all_cells,
    groups,
    require_unique_names,
)
from scext_lineage._anndata.direction import Root, read_direction, root_column, stored_root
from scext_lineage._anndata.end_states import cell_sets, end_rule, named_ends
from scext_lineage._anndata.expression import expression, has_expression
from scext_lineage._anndata.normalised import LARGEST_PANEL, normalised_counts
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.ordering.landmarks import place_landmarks
from scext_lineage._core.ordering.pseudotime import initial_cell, order_from
from scext_lineage._core.pcreode.course import Steering
from scext_lineage._core.pcreode.ensemble import Genes, grow_ensemble
from scext_lineage._core.pcreode.score import topologies
from scext_lineage._core.pcreode.tables import flattened
from scext_lineage.tl._pcreode_paper import paper_ensemble
from scext_lineage.tl._rooted_tree import add_rooted_tree

FEWEST_CELLS = 10
MOST_RUNS = 2000
SPARSE_BELOW = 1000


def pcreode(
    adata: AnnData,
    *,
    root: Root | None = None,
    time_key: str | None = None,
    transitions_key: str | None = None,
    resolution: float = 1.0,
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
    """Find how cell states branch from one another, and how sure each branch is :cite:p:`herring2018`.

    Builds `n_runs` trees on resampled cells, seen in several spaces and at several scales. The ends that they agree on
    make the tree, and every cell is placed on it. See :doc:`/methods/pcreode`.

    Parameters
    ----------
    adata
        At least 10 cells, with unique names.
    root, time_key, transitions_key
    resolution
        Higher values, up to 5, give more branches: an end needs only this many times less of its own.
    n_runs
        Trees in the ensemble, at most 2,000.
    end_states
        `"auto"` takes the states that lie beyond the way to all others. `"kmeans"` is the paper's procedure.
        Or name them: a list of cell names and `(obs_column, group)`, or `(obs_column, [groups])`.
    name_by
        Column of obs whose commonest group at each end gives the end its name. Default: the column of `root`.
    protect
        Rare cells or groups, written as for `end_states`. Each becomes an end unless it lies on the way to another.
    radius
        A cell's density is the number of cells within this distance. Default: from the data.
    noise
        Cells of at most this density do not shape the tree. Default: none, or from the data for `"kmeans"`.
    target
        Denser regions are thinned to this density. Default: what leaves a dozen cells for each possible end, and
        fewer in some runs; with `end_states="kmeans"`, up to 14,000.
    sparse
        With `end_states="kmeans"`: make the paper's three changes for sparse data. Default: under 1,000 cells.
    use_rep, n_pcs, layer, use_raw, mask_var, mask_obs, key_added, random_state, n_jobs, copy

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
        The coordinates in which the trees lie, which :func:`pcreode_select` needs.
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
        name_by = root_column(adata, root) if name_by is None else name_by
        labels = None if name_by is None else groups(adata, name_by)
        rule = end_rule(adata, end_states, sparse, resolution)
        thresholds = (_number("radius", radius), _number("noise", noise, zero=True), _number("target", target))
        protected = [] if protect is None else list(cell_sets(adata, protect, kept, "protect").values())
        matrix: dict[str, Any] = {"layer": layer, "use_raw": use_raw}
        space = representation(adata, cells=kept, use_rep=use_rep, n_pcs=n_pcs, mask_var=mask_var, **matrix)
        known: dict[str, Any] = {"time_key": time_key, "transitions_key": transitions_key}
        direction = read_direction(adata, space.points, kept, root=root, seed=seed, **known, **matrix)
        named = named_ends(adata, end_states, kept, direction.known_root) if rule == "named" else {}
        if direction.source == "guess" and any(np.isin(direction.roots[0], own).any() for own in named.values()):
            direction = direction._replace(roots=(_between(space.points, [*named.values()]),))
        landmarks = place_landmarks(space.points, seed, [*direction.roots, *named.values(), *protected])
        starts = [initial_cell(landmarks, cells) for cells in direction.roots]
        order = order_from(landmarks, starts, direction)

        sparse = rule == "kmeans" and (len(names) < SPARSE_BELOW if sparse is None else bool(sparse))
        if rule == "kmeans":
            grown = paper_ensemble(
                space.points, sparse=sparse, n_runs=n_runs, protected=protected, thresholds=thresholds, seed=seed
            )
        else:
            stages = None if direction.clock is None else direction.clock.stages()
            roots = () if direction.source == "guess" else direction.roots
            steering = Steering(starts[0], order, roots, [*named.values()], protected, stages, resolution, thresholds)
            source = expression(adata, **matrix) if has_expression(adata) or layer is not None else None
            genes = Genes(not 0 < adata.n_vars <= LARGEST_PANEL, normalised_counts(adata, source, None, kept))
            grown = grow_ensemble(space.points, steering, genes, n_runs=n_runs, seed=seed)

        params = known | {
            "root": names[starts[0]] if root is None and direction.source == "root" else stored_root(root),
            "resolution": float(resolution),
            "n_runs": n_runs,
            "end_states": rule,
            "name_by": name_by,
            "protect": protect,
            "sparse": sparse,
            "use_rep": space.record["use_rep"],
            "n_pcs": n_pcs,
            "mask_var": mask_var,
            "mask_obs": mask_obs,
            "random_state": seed,
        }
        # An end that was named by a cell takes its name from `name_by`.
        by_cell = [labels is not None and name in adata.obs_names and name not in labels.categories for name in named]
        end_names = np.array(["", *("" if blank else name for name, blank in zip(named, by_cell, strict=True))], object)
        topology, representatives = topologies(grown.scores, grown.best)
        entry = {
            "representation": space.record,
            "scores": grown.scores.astype(np.float32),
            "ensemble": flattened(grown.runs, names) | {"end_names": end_names},
            "topologies": {"of_run": topology, "representative": representatives},
            "thresholds": {name: float(value) for name, value in grown.thresholds._asdict().items()},
        }
        result = store.Result("pcreode", key, params, entry)
        for name, values in (("density", grown.density), ("keep", grown.keep), ("closeness", grown.closeness)):
            if values is not None:
                result.obs[f"{key}_{name}"] = for_all_cells(values, kept, adata.n_obs)
        result.obsm[f"{key}_space"] = for_all_cells(grown.coordinates, kept, adata.n_obs)
        add_rooted_tree(
            result,
            adata,
            kept,
            run=grown.best,
            start=starts[0],
            roots=direction.known_root,
            order=order,
            transitions=direction.transitions,
            labels=labels,
            named=[*named.values()],
        )
    return store.write(adata, result, copy=copy)


def _between(points: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
    """Return the cell nearest to the middle of the ends, as a guess of the root that is none of them."""
    middle = np.mean([points[own].mean(axis=0) for own in ends], axis=0)
    return nearest(points, middle[None], 1).indices[0].astype(np.intp)


def _number(name: str, value: float | None, *, zero: bool = False) -> float | None:
    if value is not None and not (isinstance(value, Real) and (0 < value < np.inf or (zero and value == 0))):
        raise ValueError(f"`{name}` must be a positive number, or be left out to follow the data, not {value!r}.")
    return None if value is None else float(value)
