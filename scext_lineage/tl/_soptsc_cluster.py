"""SoptSC's clusters and their markers."""

from numbers import Real
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import cell_mask, for_all_cells
from scext_lineage._anndata.expression import Expression, expression, gene_mask
from scext_lineage._anndata.markers import log_fold_changes, ranked_genes
from scext_lineage._anndata.normalised import holds_raw_counts
from scext_lineage._anndata.representation import representation
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._core.soptsc.cluster_count import MOST_CHOSEN, THRESHOLD, support
from scext_lineage._core.soptsc.clustering import CellGraph, Clustering, cluster
from scext_lineage._core.soptsc.markers import find_markers
from scext_lineage._core.soptsc.membership import confidence
from scext_lineage._core.soptsc.similarity import default_neighbors
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._text import messages

TOOL = "soptsc_cluster"
FEWEST_CELLS = 3
MOST_CLUSTERS = 200
MOST_NEIGHBORS = 100
LEAST_SUPPORT = 0.01


def soptsc_cluster(
    adata: AnnData,
    *,
    n_clusters: int | None = None,
    n_neighbors: int | None = None,
    error_weight: float = 0.5,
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
    """Cluster cells with SoptSC, choose the number of clusters, and rank their marker genes.

    Each cell is written as a low-rank mixture of its neighbours, and the resulting similarity matrix is factorised
    by symmetric NMF. A rerun that changes only `n_clusters` reuses that matrix. See :doc:`/methods/clustering`.

    Parameters
    ----------
    adata
        At least 3 cells, with normalised expression.
    n_clusters
        Number of clusters, up to 200. Default: chosen from the data; :func:`~scext_lineage.get.cluster_counts`
        lists other plausible numbers.
    n_neighbors
        Cells that each cell is a mixture of, up to 100. Default: 7 to 15, by the number of cells.
    error_weight
        The paper's lambda: the weight of a close fit against a low rank.
    use_rep
        Key in `obsm`, such as an integrated embedding, or `"X"`. Default: `"X_pca"`, or else principal components
        that are computed and not stored.
    n_pcs
        Use only this many leading columns.
    layer, use_raw, mask_var
        The matrix and genes for the markers; by default `raw` if there is one, as in scanpy. When given, they are
        also what is clustered, unless `use_rep` names an embedding.
    mask_obs
        Cells to cluster: a boolean array or column of `obs`. The others get missing values.
    key_added
        Replaces the prefix `soptsc`.
    random_state
        Seed.
    n_jobs
        Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.
    copy
        Return a changed copy and leave `adata` as it is.

    Returns
    -------
    A copy if `copy=True`, else `None`. Writes:

    `obs["soptsc"]`
        Clusters, named `"0"`, `"1"`, ... from the largest.
    `obs["soptsc_confidence"]`
        Largest membership less the second largest: near 0 for a cell between two clusters.
    `obsm["soptsc_membership"]`
        Cells by clusters; rows sum to 1.
    `obsp["soptsc_connectivities"]`, `obsp["soptsc_distances"]`
        The similarity matrix and the neighbours' distances, for scanpy's `neighbors_key="soptsc"`.
    `uns["soptsc"]`
        `n_clusters`, the ranked `candidates` and the `eigenvalues` behind them; the paper's `lower_bound` and
        `upper_bound` and the `consensus_eigenvalues` behind them.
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
    """
    with running(adata, n_jobs):
        key = store.checked_key(adata, TOOL, key_added, copy=copy)
        kept = cell_mask(adata, mask_obs)
        n_cells = adata.n_obs if kept is None else len(kept)
        settings = _checked_settings(n_cells, n_neighbors, error_weight) | {"seed": seed_from(random_state)}
        if n_clusters is not None:
            n_clusters = whole_number("n_clusters", n_clusters, least=1, most=min(n_cells, MOST_CLUSTERS))
        genes: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "mask_var": mask_var}
        has_genes = any(option is not None for option in (adata.raw, layer, mask_var)) or use_raw or _has_x(adata)
        source = expression(adata, layer=layer, use_raw=use_raw) if has_genes else None
        columns = None if source is None else gene_mask(adata, mask_var, source)
        space = representation(
            adata, cells=kept, use_rep=use_rep, n_pcs=n_pcs, **(genes if use_rep in (None, "X") else {})
        )
        points = space.points

        inputs = crc32(np.ascontiguousarray(points), crc32(repr((points.shape, settings)).encode()))
        earlier = _reusable_graph(adata, key, inputs, kept)
        found = cluster(points, n_clusters=n_clusters, graph=earlier, **settings)
        names = [str(number) for number in range(found.membership.shape[1])]
        labels = pd.Categorical.from_codes(found.membership.argmax(axis=1), names)
        markers = {} if source is None else _markers(adata, key, source, columns, kept, found.membership, layer)

    params = {"n_clusters": n_clusters, "n_neighbors": settings["n_neighbors"], "error_weight": error_weight}
    params |= {"use_rep": space.record["use_rep"], "n_pcs": n_pcs, **genes, "mask_obs": mask_obs}
    params |= {"random_state": settings["seed"], "method": "soptsc"}
    graph_keys = {"connectivities_key": f"{key}_connectivities", "distances_key": f"{key}_distances"}
    obs = {key: labels, f"{key}_confidence": confidence(found.membership)}
    result = store.Result(
        TOOL,
        key,
        params,
        _counts(found) | graph_keys | {"representation": space.record, "checksum": _checksum(inputs, found.graph)},
        obs={name: for_all_cells(values, kept, adata.n_obs) for name, values in obs.items()},
        obsm={f"{key}_membership": for_all_cells(found.membership, kept, adata.n_obs)},
        obsp={
            name: _widened(part, kept, adata.n_obs) for name, part in zip(graph_keys.values(), found.graph, strict=True)
        },
        uns=markers,
    )
    messages.inform(f"found {len(names)} clusters, stored in obs[{key!r}]")
    return store.write(adata, result, copy=copy)


def _checked_settings(n_cells: int, n_neighbors: int | None, error_weight: float) -> dict[str, Any]:
    if n_cells < FEWEST_CELLS:
        raise ValueError(f"Clustering needs at least {FEWEST_CELLS} cells, not {n_cells}. Keep more cells.")
    if not isinstance(error_weight, Real) or not 0 < error_weight <= 100:
        raise ValueError(f"`error_weight` must be a number above 0 and at most 100, not {error_weight!r}.")
    if n_neighbors is None:
        n_neighbors = default_neighbors(n_cells)
    n_neighbors = whole_number("n_neighbors", n_neighbors, least=1, most=min(n_cells - 1, MOST_NEIGHBORS))
    return {"n_neighbors": n_neighbors, "error_weight": float(error_weight)}


def _has_x(adata: AnnData) -> bool:
    return adata.n_vars > 0 and adata.X is not None


def _checksum(inputs: int, graph: CellGraph) -> int:
    for matrix in graph:
        inputs = crc32(np.ascontiguousarray(matrix.data), inputs)
    return inputs


def _reusable_graph(adata: AnnData, key: str, inputs: int, kept: np.ndarray | None) -> CellGraph | None:
    """Return the stored graph if it is unchanged and came from the same coordinates and settings."""
    stored = [adata.obsp.get(f"{key}_{name}") for name in ("connectivities", "distances")]
    if key not in adata.uns or any(getattr(matrix, "format", None) != "csr" for matrix in stored):
        return None
    graph = CellGraph(*(sparse.csr_array(matrix if kept is None else matrix[kept][:, kept]) for matrix in stored))
    return graph if _checksum(inputs, graph) == adata.uns[key].get("checksum") else None


def _widened(matrix: sparse.csr_array, kept: np.ndarray | None, n_obs: int) -> sparse.csr_matrix:
    if kept is None:
        return sparse.csr_matrix(matrix)
    pointers = matrix.indptr[np.searchsorted(kept, np.arange(n_obs + 1))]
    return sparse.csr_matrix((matrix.data, kept[matrix.indices], pointers), (n_obs, n_obs))


def _counts(found: Clustering) -> dict[str, Any]:
    chances = support(found.eigenvalues)[:MOST_CLUSTERS]
    others = [k for k in np.argsort(-chances, kind="stable") + 1 if chances[k - 1] >= LEAST_SUPPORT]
    ranked = np.array([found.chosen, *(k for k in others if k != found.chosen)])
    return {
        "n_clusters": found.membership.shape[1],
        "candidates": pd.DataFrame({"n_clusters": ranked, "support": chances[ranked - 1]}),
        "threshold": THRESHOLD,
        "eigenvalues": found.eigenvalues[: MOST_CLUSTERS + 1],
        "lower_bound": found.bounds.lower,
        "upper_bound": found.bounds.upper,
        "consensus_eigenvalues": found.bounds.eigenvalues[: MOST_CHOSEN + 1],
    }


def _markers(
    adata: AnnData,
    key: str,
    source: Expression,
    columns: np.ndarray | None,
    kept: np.ndarray | None,
    membership: np.ndarray,
    layer: str | None,
) -> dict[str, Any]:
    if holds_raw_counts(source):
        messages.warn(f"markers come from raw counts in adata.{source.name}. Name normalised values with `layer`.")
    genes = source.genes.to_numpy()[slice(None) if columns is None else columns]
    keep = np.isin(np.arange(adata.n_obs), () if kept is None else kept)
    blocks = (block if kept is None else block[keep[rows]] for rows, block in source.chunks(columns))
    found = find_markers(blocks, membership, len(genes))
    tables = {
        "scores": found.scores.astype(np.float32),
        "logfoldchanges": log_fold_changes(adata, source, found.means, found.rest_means).astype(np.float32),
        "pvals": found.pvalues,
        "pvals_adj": np.array([adjust(row) for row in found.pvalues]),
    }
    params = {"groupby": key, "reference": "rest", "method": "t-test", "corr_method": "benjamini-hochberg"}
    params |= store.storable({"use_raw": source.name == "raw.X", "layer": layer})
    return {f"{key}_markers": ranked_genes(genes, [str(k) for k in range(len(found.scores))], tables, params)}
