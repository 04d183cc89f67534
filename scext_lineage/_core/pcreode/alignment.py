"""Step 5: consensus alignment, which moves a tree into the middle of its cells."""

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.distances import by_axis, distances
from scext_lineage._core.graph.spanning import spanning_edges
from scext_lineage._core.trajectory.tree import Tree, tree_of

TENSION = 0.5
SWEEPS = 3
RECONNECTION_HOPS = 4


def evenly_spaced(tree: Tree, step: float) -> Tree:
    """Keep the ends and forks, and lay new nodes about `step` apart along each branch."""
    lengths, branch = tree.lengths(), tree.branches()
    walked, spans = lengths.cumsum(), np.bincount(branch, lengths)
    last = np.bincount(branch).cumsum() - 1
    first = np.append(1, last[:-1] + 1)
    counts = np.maximum(1, np.rint(spans / step)).astype(np.int64)
    new_last, new_branch = counts.cumsum(), np.repeat(np.arange(len(counts)), counts)
    nodes = np.arange(1, new_last[-1] + 1)
    places = walked[last][new_branch] - (new_last[new_branch] - nodes) * (spans / counts)[new_branch]
    edge = np.clip(np.searchsorted(walked, places), first[new_branch], last[new_branch])
    along = 1 - (walked[edge] - places) / np.maximum(lengths[edge], 1e-30)
    positions = np.vstack([tree.positions[:1], tree.between(tree.positions, edge, along.astype(np.float32))])
    parent, degree = np.append(-1, nodes - 1), np.full(len(positions), 2)
    parent[new_last[:-1] + 1] = new_last[branch[tree.parent[first[1:]]]]
    degree[0], degree[new_last] = 1, tree.degree[last]
    return Tree(positions, parent, degree)


def relaxed(tree: Tree, cells: np.ndarray, *, pin_ends: bool) -> Tree:
    """Move each node towards the mean of its cells, held in line by its neighbours."""
    positions = tree.positions.copy()
    sums, counts = np.zeros_like(positions), np.zeros(len(positions), np.float32)
    _relax(positions, tree.parent, tree.degree, by_axis(cells), tree.project(cells).node, pin_ends, sums, counts)
    return tree._replace(positions=positions)


def reconnected(tree: Tree) -> Tree:
    """Link nearby nodes anew by least length, so that forks slide and twin paths merge while routes stay."""
    between = distances(tree.positions, tree.positions)
    between[tree.path_sums(np.ones(len(between))) > RECONNECTION_HOPS] = np.finfo(np.float32).max
    return tree_of(tree.positions, spanning_edges(between))[0]


@kernel
def _relax(
    positions: np.ndarray,
    parent: np.ndarray,
    degree: np.ndarray,
    axes: np.ndarray,
    node_of: np.ndarray,
    pin_ends: bool,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    size, width = positions.shape
    for cell in range(len(node_of)):
        counts[node_of[cell]] += 1
        for axis in range(width):
            sums[node_of[cell], axis] += axes[axis, cell]
    around = np.empty(size, np.int64)
    for _ in range(SWEEPS):
        for node in range(size):
            if pin_ends and degree[node] == 1:
                continue
            found, nearby = 0, counts[node]
            for other in range(size):
                if parent[other] == node or parent[node] == other:
                    around[found] = other
                    found, nearby = found + 1, nearby + counts[other]
            pull = TENSION * nearby / (found + 1) + 1e-3
            inner = around[0]
            before = parent[inner] if node > 0 else min(2, size - 1)
            for axis in range(width):
                wanted = 0.0
                for slot in range(found):
                    wanted += positions[around[slot], axis] / found
                if found == 1:  # an end carries its branch straight on, or it would curl into the noise
                    straight = 2 * wanted - positions[before, axis]
                    wanted = straight if degree[inner] == 2 else positions[node, axis]
                positions[node, axis] = (sums[node, axis] + pull * wanted) / (counts[node] + pull)
