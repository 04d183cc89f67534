"""Neighbour graphs that are stored in the AnnData."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import store
from scext_lineage._text.messages import suggestion


class StoredGraph(NamedTuple):
    """A graph between cells, and the options that chose the coordinates it was built in."""

    connectivities: sparse.csr_array
    coordinates: dict[str, Any]
    follows_coordinates: bool
    """False if the graph may hold more than they do, as BBKNN's holds a batch correction."""


def stored_graph(adata: AnnData, neighbors_key: str, cells: np.ndarray | None) -> StoredGraph:
    """Return the graph that `neighbors_key` names, as in scanpy, between `cells` (positions; None for all)."""
    names = [name for name, entry in adata.uns.items() if isinstance(entry, Mapping) and "connectivities_key" in entry]
    if neighbors_key not in names:
        raise KeyError(
            f"`neighbors_key`: uns[{neighbors_key!r}] describes no graph. Run `sl.tl.soptsc_cluster` or "
            f"`sc.pp.neighbors` first, or leave it out. {suggestion(neighbors_key, names)}"
        )
    entry = adata.uns[neighbors_key]
    graph = sparse.csr_array(store.stored(adata, "obsp", entry["connectivities_key"]))
    if cells is not None:
        graph = graph[cells][:, cells]
    if not (np.isfinite(graph.data).all() and graph.data.min(initial=0) >= 0):
        raise ValueError(f"obsp[{entry['connectivities_key']!r}] holds negative or missing weights. Recompute it.")
    params = entry.get("params", {})
    names_genes = params.get("use_rep") in (None, "X")
    options = ("use_rep", "n_pcs", *(("layer", "use_raw", "mask_var") if names_genes else ()))
    coordinates = {option: params[option] for option in options if params.get(option) is not None}
    repeatable = "mask_var" not in coordinates or coordinates["mask_var"] in adata.var  # an array is not stored
    if not repeatable:
        del coordinates["mask_var"]
    return StoredGraph(graph, coordinates, repeatable and neighbors_key in store.keys_of(adata, "soptsc_cluster"))
