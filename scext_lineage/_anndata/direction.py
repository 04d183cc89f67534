"""The one reader of `root`, `time_key` and `transitions_key`, for either tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.cells import among, iroot_cell, named_cells
from scext_lineage._anndata.expression import Expression, expression, gene_mask, has_expression
from scext_lineage._anndata.times import sampling_times
from scext_lineage._core.ordering.clock import stages_of
from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.start import find_direction, marked_cells
from scext_lineage._text import messages

Root = str | tuple[str, Any] | Sequence[str]
"""A cell, `(obs_column, group)`, `(obs_column, [groups])`, a list of cells, or one or more marker genes."""

SYMMETRY_PROBES = 2000


def read_direction(
    adata: AnnData,
    points: np.ndarray,
    kept: np.ndarray | None,
    *,
    root: Root | None,
    time_key: str | None,
    transitions_key: str | None,
    seed: int,
    layer: str | None = None,
    use_raw: bool | None = None,
) -> Direction:
    """Return the direction for the cells at the positions `kept`, whose coordinates are `points`.

    The root is the first that there is of `root`, the times, the transitions, `uns["iroot"]` and a guess.
    """
    sampled = None if time_key is None else stages_of(sampling_times(adata, time_key, kept))
    transitions = None if transitions_key is None else _transitions(adata, transitions_key, kept)

    def expression_of(cells: np.ndarray) -> np.ndarray | sparse.csr_array:
        source = expression(adata, layer=layer, use_raw=use_raw)
        return source.rows(cells if kept is None else kept[cells], gene_mask(adata, None, source))

    roots: tuple[np.ndarray, ...] = ()
    if genes := _marker_genes(adata, root, layer, use_raw):
        roots = (marked_cells(points, _marker_score(*genes, kept), seed),)
    elif root is not None:
        roots = tuple(among(kept, named_cells(adata, one, "root"), "root") for one in _each_root(adata, root))
    elif sampled is None and transitions is None and (stored := iroot_cell(adata, kept)) is not None:
        roots = (stored,)
    direction = find_direction(
        points, roots, sampled, transitions, expression_of if has_expression(adata) else None, seed
    )
    if roots and (clock := direction.clock) is not None:
        earliest = np.fmin(clock.sampled, clock.expressed)[roots[0]].min()
        if earliest > np.nanmax(clock.sampled) / 2:
            raise ValueError(
                f"`root` names cells that are late in obs[{time_key!r}]. Leave `root` out, or, if the column is a "
                "score that falls as cells mature, negate it."
            )
    return direction


def root_column(adata: AnnData, root: Root | None) -> str | None:
    """Return the column of obs in which `root` names groups, if it does."""
    if not isinstance(root, tuple | list) or len(root) != 2 or not isinstance(root[0], str):
        return None
    # Scanpy's plots lead people to copy genes into obs.
    return root[0] if root[0] in adata.obs and not all(str(name) in adata.var_names for name in root) else None


def stored_root(root: Root | None) -> Any:
    """Return `root` as text or a flat list of it, which a file can hold."""
    if root is None or isinstance(root, str):
        return root
    return [str(name) for part in root for name in (part if np.ndim(part) else [part])]


def _each_root(adata: AnnData, root: Any) -> list[Any]:
    if (key := root_column(adata, root)) is not None:
        each = [(key, group) for group in root[1]] if np.ndim(root[1]) else [root]
    else:
        each = (
            list(root)
            if np.ndim(np.asarray(root, object)) and all(str(name) in adata.obs_names for name in root)
            else [root]
        )
    if isinstance(root, list) and key is None and len(root) > 2 and isinstance(root[0], str):
        each = root  # so that the name which is no cell is reported
    if not each:
        raise ValueError("`root` is empty. Name a cell, a group or marker genes, or leave it out.")
    return each


def _marker_genes(
    adata: AnnData, root: Any, layer: str | None, use_raw: bool | None
) -> tuple[Expression, list[str]] | None:
    """Return the matrix and the genes that `root` names, if it names any gene and is neither cells nor a group."""
    if root is None or root_column(adata, root) is not None or not has_expression(adata):
        return None
    names = np.atleast_1d(np.asarray(root, object)).tolist()
    if not all(isinstance(name, str) for name in names) or all(name in adata.obs_names for name in names):
        return None
    source = expression(adata, layer=layer, use_raw=use_raw)
    is_a_list = not isinstance(root, str | tuple) and len(names) != 2 and not any(n in adata.obs_names for n in names)
    return (source, names) if is_a_list or any(name in source.genes for name in names) else None


def _marker_score(source: Expression, genes: list[str], kept: np.ndarray | None) -> np.ndarray:
    values = source.dense(np.unique(source.positions(genes)))[slice(None) if kept is None else kept]
    if not (varies := np.ptp(values, axis=0) > 0).any():
        raise ValueError(f"`root`: {messages.listed(genes)} is the same in all analysed cells. Name other markers.")
    return values[:, varies] @ (1 / values.std(axis=0)[varies])


def _transitions(adata: AnnData, key: str, kept: np.ndarray | None) -> sparse.csr_array:
    """Return the positive weights of a directed graph. scVelo keeps its own in `uns`, and CellRank in `obsp`."""
    graphs = {name: value for name, value in adata.uns.items() if sparse.issparse(value)} | dict(adata.obsp)
    if key not in graphs:
        raise KeyError(
            f"`transitions_key`: neither adata.obsp nor adata.uns has a graph {key!r}. Run `scvelo.tl.velocity_graph`, "
            f"or a CellRank kernel's `write_to_adata()`. {messages.suggestion(key, graphs)}"
        )
    if graphs[key].shape != (adata.n_obs, adata.n_obs):
        raise ValueError(f"`transitions_key`: uns[{key!r}] was computed on other cells. Compute it again on these.")
    graph = sparse.csr_array(graphs[key], dtype=np.float32)
    params = adata.uns.get(f"{key}_params")
    kernel = params.get("init", {}) if isinstance(params, Mapping) else {}  # how CellRank built it
    if key == "T_bwd" or kernel.get("backward"):
        raise ValueError(f"`transitions_key`: {key!r} runs back in time. Use a kernel with `backward=False`.")
    graph = graph if kept is None else graph[kept][:, kept]
    if not np.isfinite(graph.data).all():
        raise ValueError(f"`transitions_key`: {key!r} holds missing or infinite weights. Compute it again.")
    if graph.data.min(initial=1) <= 0:  # a negative cosine says that the cell moves away
        graph = graph.multiply(graph > 0).tocsr()
        graph.eliminate_zeros()
    if key.endswith("distances") or "check_connectivity" in kernel or not graph.nnz or _is_symmetric(graph):
        raise ValueError(
            f"`transitions_key`: {key!r} says which cells are alike, but not which way they move. "
            "Name scVelo's 'velocity_graph' or CellRank's 'T_fwd'."
        )
    return graph


def _is_symmetric(graph: sparse.csr_array) -> bool:
    probes = np.linspace(0, graph.nnz - 1, min(graph.nnz, SYMMETRY_PROBES)).astype(np.int64)
    rows = np.searchsorted(graph.indptr, probes, side="right") - 1
    return np.allclose(graph[graph.indices[probes], rows], graph.data[probes], rtol=1e-4, atol=0)
