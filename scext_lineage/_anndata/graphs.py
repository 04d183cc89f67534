"""Neighbour graphs that are stored in the AnnData, by whatever wrote them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._text.messages import suggestion


class StoredGraph(NamedTuple):
    """A graph between cells. `representation(neighbors_key=...)` gives the coordinates it was built in."""

    connectivities: sparse.csr_array
    """Positive float32 weights, as directed as they were stored. They may be the user's own: never write to them."""
    follows_coordinates: bool
    """False if the graph may hold more than they do, as BBKNN's holds a batch correction."""


def stored_graph(adata: AnnData, neighbors_key: str, cells: np.ndarray | None) -> StoredGraph:
    """Return a graph between `cells` (positions; None for all), named as in scanpy or squidpy, or by its key of obsp.

    Where only distances are stored, each edge has the weight 1.
    """
    entry = _entry(adata, neighbors_key)
    matrices = {**entry, **adata.obsp}  # scanpy once kept the matrices in uns
    stored, weighted = None, False
    for kind in ("distances", "connectivities"):
        default = kind if neighbors_key == "neighbors" else f"{neighbors_key}_{kind}"
        names = [_scalar(entry.get(f"{kind}_key")), default, *([neighbors_key] if kind == "connectivities" else [])]
        if found := [name for name in names if isinstance(name, str) and name in matrices]:
            stored, weighted = found[0], not found[0].endswith("distances")
    if stored is None or matrices[stored].shape != (adata.n_obs, adata.n_obs):
        known = [name for name in adata.uns if name == "neighbors" or "connectivities_key" in _entry(adata, name)]
        raise KeyError(
            f"`neighbors_key`: adata.obsp has no graph {neighbors_key!r}. Build one with `sc.pp.neighbors` or "
            f"`squidpy.gr.spatial_neighbors_knn`. {suggestion(neighbors_key, {*known, *adata.obsp} - {neighbors_key})}"
        )
    matrix = matrices[stored]
    graph = sparse.csr_array(matrix.compute() if hasattr(matrix, "dask") else matrix, dtype=np.float32)
    graph = graph if cells is None else graph[cells][:, cells]
    if not weighted or not 0 <= graph.data.min(initial=1) <= graph.data.max(initial=1) < np.inf:  # as PAGA reads it
        graph = sparse.csr_array((np.ones(graph.nnz, np.float32), graph.indices, graph.indptr), graph.shape)
    elif not graph.data.all():
        graph = graph.copy()
        graph.eliminate_zeros()
    return StoredGraph(graph, _scalar(entry.get("tool")) == "soptsc_cluster")


def graph_params(adata: AnnData, neighbors_key: str) -> dict[str, Any]:
    """Return the options that a graph was built with, as far as they are single values."""
    params = _entry(adata, neighbors_key).get("params")
    values = {name: _scalar(value) for name, value in params.items()} if isinstance(params, Mapping) else {}
    return {name: value for name, value in values.items() if value is not None}


def _entry(adata: AnnData, key: str) -> Mapping[str, Any]:
    entry = adata.uns.get(key)
    return entry if isinstance(entry, Mapping) else {}


def _scalar(value: Any) -> Any:
    """Unwrap an array of one, which is how converters from R write a single value."""
    if isinstance(value, np.ndarray | np.generic | list):
        return np.asarray(value).item() if np.size(value) == 1 else None
    return value
