"""Densely connected pieces of a graph, by the Louvain method.

igraph's version draws on a global random generator and holds the interpreter, so it cannot run in threads.
"""

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.groups import indicator, renumbered


def louvain(graph: sparse.csr_array, resolution: float, rng: np.random.Generator) -> np.ndarray:
    """Return each node's piece in a symmetric graph: a local maximum of modularity at this resolution."""
    pieces = np.arange(graph.shape[0], dtype=np.int32)
    while graph.nnz:
        degrees, moved = graph.sum(axis=1).astype(np.float64), np.arange(graph.shape[0], dtype=np.int32)
        pointers, columns = graph.indptr.astype(np.int64), np.asarray(graph.indices, np.int32)
        _move(pointers, columns, graph.data, degrees, resolution / degrees.sum(), rng.permutation(moved), moved)
        moved = renumbered(moved).astype(np.int32)
        if moved.max() + 1 == len(moved):
            break
        pieces, graph = moved[pieces], contracted(graph, moved)
    return pieces


def contracted(graph: sparse.csr_array, groups: np.ndarray) -> sparse.csr_array:
    """Return the summed weight between each two groups of nodes."""
    columns = groups.astype(graph.indices.dtype, copy=False).take(graph.indices)
    to_groups = sparse.csr_array((graph.data, columns, graph.indptr), (len(groups), int(groups.max()) + 1))
    return indicator(groups.astype(np.int32, copy=False)).T.tocsr() @ to_groups


def subgraph(graph: sparse.csr_array, nodes: np.ndarray, groups: np.ndarray, places: np.ndarray) -> sparse.csr_array:
    """Return the graph among `nodes`, which are one of the `groups`. `places` is each node's position in its group."""
    rows = graph[nodes]
    inside = groups.take(rows.indices) == groups[nodes[0]]
    pointers = np.append(0, np.cumsum(inside, dtype=rows.indptr.dtype))[rows.indptr].astype(rows.indptr.dtype)
    return sparse.csr_array((rows.data[inside], places.take(rows.indices[inside]), pointers), (len(nodes),) * 2)


@kernel
def _move(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    penalty: float,
    queue: np.ndarray,
    pieces: np.ndarray,
) -> None:
    """Move each node of the circular queue to the piece that gains most, and queue the neighbours that it left."""
    n_nodes = len(pieces)
    volumes, links, met = degrees.copy(), np.zeros(n_nodes), np.empty(n_nodes + 1, np.int32)
    waiting, head, n_waiting = np.ones(n_nodes, np.bool_), 0, n_nodes
    while n_waiting:
        node = queue[head]
        head, n_waiting, waiting[node] = (head + 1) % n_nodes, n_waiting - 1, False
        own, n_met = pieces[node], 0
        for entry in range(indptr[node], indptr[node + 1]):
            if indices[entry] != node and weights[entry] > 0:
                piece = pieces[indices[entry]]
                met[n_met] = piece
                n_met += links[piece] == 0
                links[piece] += weights[entry]
        volumes[own] -= degrees[node]
        cost = penalty * degrees[node]
        best, most = own, links[own] - cost * volumes[own] + 1e-6 * degrees[node]  # rounding must not make it cycle
        for number in range(n_met):
            piece = met[number]
            gain, links[piece] = links[piece] - cost * volumes[piece], 0
            if gain > most:
                best, most = piece, gain
        volumes[best] += degrees[node]
        if best != own:
            pieces[node] = best
            for entry in range(indptr[node], indptr[node + 1]):
                other = indices[entry]
                if not waiting[other] and pieces[other] != best:
                    queue[(head + n_waiting) % n_nodes], waiting[other] = other, True
                    n_waiting += 1
