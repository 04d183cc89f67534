"""SoptSC's clusters and their markers."""

from numbers import Real
from typing import Any, Literal, NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import clusters, store
from scext_lineage._anndata.cells import cell_mask, for_all_cells, groups
from scext_lineage._anndata.clusters import TOOL, Restriction
from scext_lineage._anndata.expression import Expression, expression, gene_mask, has_expression
from scext_lineage._anndata.markers import marker_tables, ranked_genes
from scext_lineage._anndata.normalised import holds_raw_counts, normalised_counts, require_normalised
from scext_lineage._anndata.representation import Representation, representation
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._core.geometry.copies import find_copies
from scext_lineage._core.soptsc import consensus, paper
from scext_lineage._core.soptsc.clustering import clustered, features_of
from scext_lineage._core.soptsc.hierarchy import Hierarchy, by_size, deepened
from scext_lineage._core.soptsc.membership import memberships, two_largest
from scext_lineage._core.soptsc.similarity import CellGraph, default_neighbors
from scext_lineage._core.statistics.depth import Counts
from scext_lineage._text import messages

FEWEST_CELLS = 3
MOST_CLUSTERS = 10_000
MOST_NEIGHBORS = 100
MOST_PAPER_CELLS = 10_000
MOST_PAPER_CLUSTERS = 200
LEAST_SUPPORT = 0.01
SPECTRUM_GROUPS = 100
"""The paper's bounds go up to 20 clusters, which this many groups of cells resolve."""
SPECTRA = ("lower_bound", "upper_bound", "consensus_eigenvalues", "eigenvalues", "threshold")


class _Found(NamedTuple):
    """Clusters of the analysed cells, numbered from the largest."""

    labels: np.ndarray
    shares: sparse.csr_array
    graph: CellGraph
    n_neighbors: int
    entry: dict[str, Any]
    leaves: np.ndarray | None = None


def soptsc_cluster(
    adata: AnnData,
    *,
    n_clusters: int | None = None,
    restrict_to: Restriction | None = None,
    flavor: Literal["default", "paper"] = "default",
    n_neighbors: int | None = None,
    error_weight: float | None = None,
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
    """Find a hierarchy of clusters, keep the splits that the data support, and rank marker genes.

    Each split of the cells' similarity matrix is judged by how isolated and how unlike its two sides are. Clusters for
    any `n_clusters` nest, and a rerun that changes only that number reuses the hierarchy.
    See :doc:`/methods/clustering`, which says what this owes to SoptSC :cite:p:`wang2019`.

    Parameters
    ----------
    adata
        At least 3 cells, with normalised expression.
    n_clusters
        Number of clusters, up to 10,000. Default: as many as the supported splits make;
        :func:`~scext_lineage.get.cluster_counts` lists other plausible numbers.
    restrict_to
        `(obs_column, [groups])`: divide only these groups, as in `sc.tl.leiden`. Their parts are named `"3,0"`,
        `"3,1"`, ..., other cells keep their group, and the default prefix is `soptsc_R`.
    flavor
        `"paper"` runs the paper's own procedure on the genes, for up to 10,000 cells. It gives no hierarchy.
    n_neighbors
        Cells that each cell is tied to, up to 100. Default: 10 to 15 by the number of cells, or the paper's 10 to 30.
    error_weight
        The paper's lambda: the weight of a close fit against a low rank. Giving it weighs each cell's neighbours by
        the paper's low-rank fit. Default: equal weights, which are as accurate; 0.5 for `flavor="paper"`.
    use_rep, n_pcs
    layer, use_raw, mask_var
        The matrix and genes for the markers. When given, they are also what is clustered, unless `use_rep` names an
        embedding. See :doc:`/input`.
    mask_obs, key_added, random_state, n_jobs, copy

    Returns
    -------
    A copy if `copy=True`, else `None`. Writes:

    `obs["soptsc"]`
        Clusters, named `"0"`, `"1"`, ... from the largest.
    `obs["soptsc_confidence"]`
        Largest membership less the second largest: near 0 for a cell between two clusters.
    `obs["soptsc_leaf"]`
        Each cell's place in the hierarchy, for :func:`~scext_lineage.get.clusters` and
        :func:`~scext_lineage.get.cluster_tree`.
    `obsm["soptsc_membership"]`
        Cells by clusters; rows sum to 1. Sparse above 200 clusters or 134 million entries.
    `obsp["soptsc_connectivities"]`, `obsp["soptsc_distances"]`
        The similarity matrix and the neighbours' distances, for scanpy's `neighbors_key="soptsc"`.
    `uns["soptsc"]`
        `n_clusters`, the ranked `candidates`, the `hierarchy`, and the paper's `lower_bound` and `upper_bound`.
    `uns["soptsc_markers"]`
        For `key=` in `sc.pl.rank_genes_groups_*` and `sc.get.rank_genes_groups_df`, with p-values from Welch's
        t-test of each cluster against the rest. Left out if `adata` holds no expression.

    Examples
    --------
    >>> import scanpy as sc
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata, n_clusters=3)
    >>> list(adata.obs["soptsc"].cat.categories)
    ['0', '1', '2']
    >>> list(sc.get.rank_genes_groups_df(adata, "0", key="soptsc_markers"))
    ['names', 'scores', 'logfoldchanges', 'pvals', 'pvals_adj']
    >>> sl.tl.soptsc_cluster(adata, restrict_to=("soptsc", ["1"]), n_clusters=2)
    >>> list(adata.obs["soptsc_R"].cat.categories)
    ['0', '1,0', '1,1', '2']
    """
    with running(adata, n_jobs):
        restricted_key = None if restrict_to is None else "soptsc_R"
        key = store.checked_key(adata, TOOL, restricted_key if key_added is None else key_added, copy=copy)
        kept, prefix = cell_mask(adata, mask_obs), ""
        if restrict_to is not None:
            kept, prefix = clusters.restricted_cells(adata, restrict_to, kept)
        _check(adata.n_obs if kept is None else len(kept), flavor, n_clusters, n_neighbors, error_weight)
        settings = {"n_neighbors": n_neighbors, "error_weight": error_weight, "seed": seed_from(random_state)}
        genes: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "mask_var": mask_var}
        has_genes = has_expression(adata) or layer is not None or mask_var is not None or use_raw
        source = expression(adata, layer=layer, use_raw=use_raw) if has_genes else None
        columns = None if source is None else gene_mask(adata, mask_var, source)

        if flavor == "paper" and use_rep is None and n_pcs is None:
            space = _paper_genes(adata, source, columns, kept)
        else:
            chosen = genes if use_rep in (None, "X") else {}
            space = representation(adata, cells=kept, use_rep=use_rep, n_pcs=n_pcs, **chosen)
        if flavor == "paper":
            found = _by_paper(space.points, n_clusters, **settings)
        else:
            counts = normalised_counts(adata, source, columns, kept)
            found = _by_hierarchy(adata, key, space.points, kept, counts, n_clusters, settings)

        names = [f"{prefix}{number}" for number in range(found.shares.shape[1])]
        labels = for_all_cells(pd.Categorical.from_codes(found.labels, names), kept, adata.n_obs)
        shares, markers = clusters.widened_rows(found.shares, kept, adata.n_obs), {}
        if source is not None:
            if holds_raw_counts(source):
                messages.warn(
                    f"markers come from raw counts in adata.{source.name}. Name normalised values with `layer`."
                )
            tables = marker_tables(adata, source, columns, labels, shares)
            markers[f"{key}_markers"] = ranked_genes(tables, names, key, source)

    params: dict[str, Any] = {"n_clusters": n_clusters, "flavor": flavor, "n_neighbors": found.n_neighbors}
    params |= {"error_weight": error_weight, "use_rep": space.record["use_rep"], "n_pcs": n_pcs, **genes}
    params |= {"mask_obs": mask_obs, "restrict_to": restrict_to, "random_state": settings["seed"], "method": "soptsc"}
    graph_keys = {"connectivities_key": f"{key}_connectivities", "distances_key": f"{key}_distances"}
    obs = {
        key: labels if restrict_to is None else clusters.within_groups(groups(adata, restrict_to[0]), labels),
        f"{key}_confidence": for_all_cells(two_largest(found.shares)[1], kept, adata.n_obs),
    }
    if found.leaves is not None:
        obs[f"{key}_leaf"] = np.full(adata.n_obs, -1, np.int32)
        obs[f"{key}_leaf"][slice(None) if kept is None else kept] = found.leaves
    result = store.Result(
        TOOL,
        key,
        params,
        found.entry | graph_keys | {"n_clusters": len(names), "representation": space.record},
        obs=obs,
        obsm={f"{key}_membership": clusters.storable_shares(shares)},
        obsp={
            name: clusters.widened_graph(part, kept, adata.n_obs)
            for name, part in zip(graph_keys.values(), found.graph, strict=True)
        },
        uns=markers,
        groups={key: labels},
    )
    messages.inform(f"found {len(names)} clusters, stored in obs[{key!r}]")
    return store.write(adata, result, copy=copy)


def _check(n_cells: int, flavor: str, n_clusters: int | None, n_neighbors: int | None, error_weight: object) -> None:
    if flavor not in ("default", "paper"):
        raise ValueError(f"`flavor` must be 'default' or 'paper', not {flavor!r}.")
    if n_cells < FEWEST_CELLS:
        raise ValueError(f"Clustering needs at least {FEWEST_CELLS} cells, not {n_cells}. Keep more cells.")
    if flavor == "paper" and n_cells > MOST_PAPER_CELLS:
        raise ValueError(
            f"`flavor='paper'` takes up to {MOST_PAPER_CELLS:,} cells, not {n_cells:,}. "
            "Use the default flavor, or choose cells with `mask_obs`."
        )
    if error_weight is not None and not (isinstance(error_weight, Real) and 0 < float(error_weight) <= 100):
        raise ValueError(f"`error_weight` must be a number above 0 and at most 100, not {error_weight!r}.")
    if n_neighbors is not None:
        whole_number("n_neighbors", n_neighbors, least=1, most=min(n_cells - 1, MOST_NEIGHBORS))
    if n_clusters is not None:
        most = MOST_PAPER_CLUSTERS if flavor == "paper" else MOST_CLUSTERS
        whole_number("n_clusters", n_clusters, least=1, most=min(n_cells, most))


def _by_hierarchy(
    adata: AnnData,
    key: str,
    points: np.ndarray,
    kept: np.ndarray | None,
    counts: Counts | None,
    n_clusters: int | None,
    settings: dict[str, Any],
) -> _Found:
    copies = find_copies(points)
    settings = settings | {"n_neighbors": settings["n_neighbors"] or default_neighbors(len(copies.firsts))}
    inputs = crc32(np.ascontiguousarray(points), crc32(repr((points.shape, settings, counts is None)).encode()))
    if n_clusters is not None and n_clusters > len(copies.firsts):
        raise ValueError(f"`n_clusters={n_clusters}`, but only {len(copies.firsts)} cells differ. Ask for fewer.")
    points = points[copies.firsts] if copies.exist else points
    if n_clusters is not None and (earlier := _reusable(adata, key, inputs, kept)):
        (hierarchy, graph, spectra), features = earlier, features_of(points, settings["seed"])
        hierarchy = hierarchy._replace(leaves=hierarchy.leaves[copies.firsts])
    else:
        hierarchy, graph, features = clustered(points, copies, counts, **settings)
        small_groups = hierarchy.cut(SPECTRUM_GROUPS)[copies.kinds]
        spectra = _spectra(consensus.group_bounds(graph.similarity, small_groups))
    n_clusters = n_clusters or hierarchy.n_supported
    hierarchy = deepened(hierarchy, features, n_clusters)
    labels, leaves = hierarchy.cut(n_clusters), hierarchy.leaves[copies.kinds]
    ranks = by_size(labels[copies.kinds])
    shares = memberships(features, ranks[labels])
    weakest = np.minimum.accumulate(hierarchy.support)  # a threshold stops at the first split below it
    entry = spectra | {
        "candidates": _candidates(hierarchy.n_supported, -np.diff(weakest, prepend=1, append=0)),
        "hierarchy": clusters.hierarchy_slots(hierarchy, ranks),
        "checksum": _checksum(inputs, graph, leaves),
    }
    shares = shares[copies.kinds] if copies.exist else shares
    return _Found(ranks[labels[copies.kinds]], shares, graph, settings["n_neighbors"], entry, leaves)


def _checksum(inputs: int, graph: CellGraph, leaves: np.ndarray) -> int:
    for values in (graph.similarity.data, graph.distances.data, leaves):
        inputs = crc32(np.ascontiguousarray(values), inputs)
    return inputs


def _reusable(
    adata: AnnData, key: str, inputs: int, kept: np.ndarray | None
) -> tuple[Hierarchy, CellGraph, dict[str, Any]] | None:
    """Return what is stored, if it is unchanged and came from the same coordinates and settings."""
    try:
        entry = store.read(adata, TOOL, key)
        hierarchy = clusters.stored_hierarchy(entry)[0]
        stored = [sparse.csr_array(entry.slot("obsp", f"{key}_{name}")) for name in ("connectivities", "distances")]
    except (KeyError, ValueError):
        return None
    graph = CellGraph(*(matrix if kept is None else matrix[kept][:, kept] for matrix in stored))
    if _checksum(inputs, graph, hierarchy.leaves) != entry["checksum"]:
        return None
    return hierarchy, graph, {name: entry[name] for name in SPECTRA}


def _paper_genes(
    adata: AnnData, source: Expression | None, columns: np.ndarray | None, kept: np.ndarray | None
) -> Representation:
    if source is None:
        raise ValueError("`flavor='paper'` works on genes, and `adata` has none. Name an embedding with `use_rep`.")
    require_normalised(source)
    selected = paper.selected_genes(source.rows(np.arange(adata.n_obs) if kept is None else kept, columns))
    mask = np.isin(np.arange(len(source.genes)), selected if columns is None else columns[selected])
    return representation(adata, cells=kept, use_rep="X", mask_var=mask, **source.record)


def _by_paper(points: np.ndarray, n_clusters: int | None, n_neighbors: Any, error_weight: Any, seed: Any) -> _Found:
    n_neighbors = n_neighbors or paper.paper_neighbors(points)
    graph = paper.paper_graph(points, n_neighbors, error_weight or paper.ERROR_WEIGHT, seed)
    bounds = consensus.cell_bounds(graph.similarity)
    shares = paper.paper_membership(graph.similarity, n_clusters or bounds.upper)
    if n_clusters is not None and shares.shape[1] < n_clusters:
        messages.warn(f"Only {shares.shape[1]} of the {n_clusters} columns of H are the largest for some cell.")
    shares = shares[:, np.argsort(by_size(shares.argmax(axis=1)))]
    entry = _spectra(bounds) | {
        "candidates": _candidates(bounds.upper, np.diff(bounds.consensus_eigenvalues, append=1))
    }
    return _Found(shares.argmax(axis=1), sparse.csr_array(shares), graph, n_neighbors, entry)


def _spectra(bounds: consensus.Bounds) -> dict[str, Any]:
    return dict(zip(SPECTRA, (*bounds, consensus.NEAR_ZERO), strict=True))


def _candidates(chosen: int, chances: np.ndarray) -> pd.DataFrame:
    """Rank the numbers of clusters by their `chances`, which start at one cluster, after the chosen number."""
    others = [k for k in np.argsort(-chances, kind="stable") + 1 if chances[k - 1] >= LEAST_SUPPORT and k != chosen]
    ranked = np.array([chosen, *others])
    return pd.DataFrame({"n_clusters": ranked, "support": chances[ranked - 1]})
