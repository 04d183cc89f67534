"""The cheapest rooted tree in a directed graph."""

import numpy as np


def cheapest_arborescence(cost: np.ndarray, root: int) -> np.ndarray:
    """Return the parents, -1 at the root, with the least total `cost[parent, child]`, which must be finite.

    This is the method of Chu, Liu and Edmonds in Tarjan's order, which takes quadratic time: follow the cheapest edges
    backwards, and merge each cycle that they close into a new node.
    """
    size = len(cost)
    entering = dict(enumerate(np.array(cost.T, order="C")))
    entered: dict[int, np.ndarray] = {}  # for a merged node, the member at which each of its entering edges arrives
    holder, merged_into = np.arange(size), np.full(2 * size, -1)
    chosen: dict[int, tuple[int, int]] = {}
    rooted, count = {root}, size
    for first in range(size):
        path, node = list[int](), int(holder[first])
        while node not in rooted:
            source = int(np.where(holder == node, np.inf, entering[node]).argmin())
            chosen[node] = source, int(entered[node][source]) if node >= size else node
            entering[node] -= entering[node][source]
            path.append(node)
            if (node := int(holder[source])) in path:
                path, cycle = path[: path.index(node)], path[path.index(node) :]
                costs = np.array([entering.pop(member) for member in cycle])
                arrivals = np.array(
                    [entered.pop(member) if member >= size else np.full(size, member) for member in cycle]
                )
                node, count, best = count, count + 1, (costs.argmin(axis=0), np.arange(size))
                entering[node], entered[node], merged_into[cycle] = costs[best], arrivals[best], node
                holder[merged_into[holder] == node] = node
        rooted.update(path)

    parent, replaced = np.full(size, -1), set()
    for node in sorted(chosen, reverse=True):
        if node not in replaced:
            source, member = chosen[node]
            parent[member] = source
            while member != node:
                replaced.add(member)
                member = int(merged_into[member])
    return parent
