"""Small rooted trees, each an array of parents with -1 at the root."""

import numpy as np


def cheapest_arborescence(cost: np.ndarray, root: int) -> np.ndarray:
    """Return the tree of least total `cost[parent, child]`, which must be finite (Chu, Liu and Edmonds)."""
    size = len(cost)
    cost = np.where(np.eye(size, dtype=bool), np.inf, cost)
    parent = cost.argmin(axis=0)
    parent[root] = root
    ancestor = parent
    for _ in range(size.bit_length()):
        ancestor = ancestor[ancestor]
    if (ancestor != root).any():
        cycle = [ancestor[ancestor != root][0]]
        while parent[cycle[-1]] != cycle[0]:
            cycle.append(parent[cycle[-1]])
        _break_cycle(cost, root, parent, np.array(cycle))
    parent[root] = -1
    return parent


def _break_cycle(cost: np.ndarray, root: int, parent: np.ndarray, cycle: np.ndarray) -> None:
    """Solve again with the cycle as one last node, and open it where that tree enters."""
    rest = np.delete(np.arange(len(cost)), cycle)
    entering = cost[rest][:, cycle] - cost[parent[cycle], cycle]
    leaving = cost[cycle][:, rest]
    merged = np.zeros((len(rest) + 1,) * 2)
    merged[:-1, :-1], merged[:-1, -1], merged[-1, :-1] = cost[rest][:, rest], entering.min(axis=1), leaving.min(axis=0)
    above = cheapest_arborescence(merged, int(np.searchsorted(rest, root)))
    parent[rest] = np.where(above[:-1] == len(rest), cycle[leaving.argmin(axis=0)], np.append(rest, -1)[above[:-1]])
    parent[cycle[entering[above[-1]].argmin()]] = rest[above[-1]]
