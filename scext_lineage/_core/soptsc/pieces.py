"""Densely connected pieces of a graph, by the Louvain method.

igraph's version draws on a global random generator and holds the interpreter, so it cannot run in threads.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.parallel import in_threads

LEAST_GAIN = 0.03
"""A node does not move for less than this share of its weight, which for a cell is half a link."""
TASK_ENTRIES = 1 << 19


class Links(NamedTuple):
    """A square matrix's rows as the kernels take them. Unsigned positions spare each look-up a test."""

    starts: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, graph: sparse.csr_array) -> Self:
        nodes, weights = np.asarray(graph.indices, np.int32).view(np.uint32), np.asarray(graph.data, np.float32)
        return cls(graph.indptr.astype(np.uint64), nodes, weights)

    def matrix(self) -> sparse.csr_array:
        starts = self.starts.astype(sparse.get_index_dtype(maxval=len(self.nodes)))
        return sparse.csr_array((self.weights, self.nodes.view(np.int32), starts), (len(starts) - 1,) * 2)


def louvain(graph: Links, resolution: float) -> np.ndarray:
    """Return each node's piece in a symmetric graph: a local maximum of modularity, from moving the nodes in order."""
    pieces, least_gain = np.arange(len(graph.starts) - 1), LEAST_GAIN
    while len(graph.nodes):
        own = np.arange(len(graph.starts) - 1, dtype=np.uint32)
        _move(*graph, resolution, least_gain, own.copy(), own)
        moved = renumbered(own)
        if moved.max() + 1 == len(moved):
            break
        pieces, graph, least_gain = moved[pieces], contracted(graph, moved), 1e-4
    return pieces


def contracted(graph: Links, groups: np.ndarray) -> Links:
    """Return the summed weight between each two groups of nodes."""
    groups = groups.astype(np.uint32)
    order, bounds, entries = _by_group(graph.starts, groups, int(groups.max()) + 1)
    cuts = np.unique([0, *np.searchsorted(entries, np.arange(0, entries[-1], TASK_ENTRIES)), len(bounds) - 1])

    def contract(first: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        most = min(entries[stop] - entries[first], (stop - first) * len(bounds))
        lengths, nodes, weights = (
            np.empty(stop - first, np.uint64),
            np.empty(most, np.uint32),
            np.empty(most, np.float32),
        )
        count = _contract(
            *graph, groups, order, bounds[first : stop + 1], np.zeros(len(bounds)), lengths, nodes, weights
        )
        return lengths, nodes[:count].copy(), weights[:count].copy()

    lengths, nodes, weights = map(np.concatenate, zip(*in_threads(contract, cuts[:-1], cuts[1:]), strict=True))
    return Links(np.append(np.uint64(0), lengths.cumsum()), nodes, weights)


def subgraph(graph: Links, nodes: np.ndarray, groups: np.ndarray, places: np.ndarray) -> Links:
    """Return the graph among `nodes`, which are one of the `groups`. `places` is each node's position in its group."""
    most = int((graph.starts[nodes + 1] - graph.starts[nodes]).sum())
    found = Links(np.zeros(len(nodes) + 1, np.uint64), np.empty(most, np.uint32), np.empty(most, np.float32))
    _select(*graph, nodes, groups, places, *found)
    return Links(found.starts, found.nodes[: found.starts[-1]], found.weights[: found.starts[-1]])


@kernel
def _move(
    starts: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    resolution: float,
    least_gain: float,
    queue: np.ndarray,
    pieces: np.ndarray,
) -> None:
    """Move each node of the circular queue to the piece that gains most, and queue the neighbours that it left."""
    n_nodes, total = len(pieces), 0.0
    degrees, volumes, links = np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes, np.float32)
    for node in range(n_nodes):
        for entry in range(starts[node], starts[node + 1]):
            degrees[node] += weights[entry]
        volumes[node] = degrees[node]
        total += degrees[node]
    met, done, head, n_waiting = np.zeros(n_nodes + 1, np.uint32), np.zeros(n_nodes, np.uint32), 0, n_nodes
    while n_waiting:
        node = queue[head]
        head, n_waiting, done[node] = head + 1 if head + 1 < n_nodes else 0, n_waiting - 1, 1
        own, n_met = pieces[node], 0
        for entry in range(starts[node], starts[node + 1]):
            if nodes[entry] != node and weights[entry] > 0:
                met[n_met] = piece = pieces[nodes[entry]]
                n_met += links[piece] == 0
                links[piece] += weights[entry]
        volumes[own] -= degrees[node]
        cost = resolution * degrees[node] / total
        best, most = own, links[own] - cost * volumes[own] + least_gain * degrees[node] * (volumes[own] > 1e-9)
        for number in range(n_met):
            piece = met[number]
            gain, links[piece] = links[piece] - cost * volumes[piece], 0
            if gain > most:
                best, most = piece, gain
        volumes[best] += degrees[node]
        if best != own:
            pieces[node] = best
            for entry in range(starts[node], starts[node + 1]):
                other = nodes[entry]
                if done[other] and pieces[other] != best:
                    tail = head + n_waiting
                    queue[tail - n_nodes if tail >= n_nodes else tail], done[other] = other, 0
                    n_waiting += 1


@kernel
def _by_group(starts: np.ndarray, groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes sorted by group, and how many nodes and entries come before each group."""
    bounds, entries = np.zeros(n_groups + 2, np.int64), np.zeros(n_groups + 1, np.int64)
    for node in range(len(groups)):
        bounds[groups[node] + 2] += 1
        entries[groups[node] + 1] += np.int64(starts[node + 1] - starts[node])
    for group in range(n_groups):
        bounds[group + 2] += bounds[group + 1]
        entries[group + 1] += entries[group]
    order = np.zeros(len(groups), np.uint32)
    for node in range(len(groups)):
        order[bounds[groups[node] + 1]] = node
        bounds[groups[node] + 1] += 1
    return order, bounds[:-1], entries


@kernel
def _contract(
    starts: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
    lengths: np.ndarray,
    met: np.ndarray,
    totals: np.ndarray,
) -> int:
    count = 0
    for row in range(len(lengths)):
        first = count
        for place in range(bounds[row], bounds[row + 1]):
            for entry in range(starts[order[place]], starts[order[place] + 1]):
                group = groups[nodes[entry]]
                if sums[group] == 0 and weights[entry] > 0:
                    met[count] = group
                    count += 1
                sums[group] += weights[entry]
        for place in range(first, count):
            totals[place], sums[met[place]] = sums[met[place]], 0
        lengths[row] = count - first
    return count


@kernel
def _select(
    starts: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    chosen: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    own_starts: np.ndarray,
    own_nodes: np.ndarray,
    own_weights: np.ndarray,
) -> None:
    count = 0
    for row in range(len(chosen)):
        for entry in range(starts[chosen[row]], starts[chosen[row] + 1]):
            own_nodes[count], own_weights[count] = places[nodes[entry]], weights[entry]
            count += groups[nodes[entry]] == groups[chosen[0]]
        own_starts[row + 1] = count
