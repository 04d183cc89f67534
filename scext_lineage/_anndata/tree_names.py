"""Names for a tree's ends, forks and branches."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scext_lineage._core.trajectory.tree import Tree

MOST_FATES_IN_NAME = 3


def node_names(
    tree: Tree, node_of: np.ndarray, given: np.ndarray | None, labels: pd.Categorical | None, roots: np.ndarray | None
) -> np.ndarray:
    """Name the root and the ends as `given`, or else by their cells' commonest label, and number the forks."""
    names = np.full(len(tree.parent), "", object)
    names[0] = "root"
    ends, forks = 1 + np.flatnonzero(tree.degree[1:] == 1), 1 + np.flatnonzero(tree.degree[1:] > 2)
    names[ends] = [f"end {number + 1}" for number in range(len(ends))]
    names[forks] = [f"fork {number + 1}" for number in range(len(forks))]
    if labels is not None:
        for node in [*ends, 0]:
            codes = labels.codes[roots if node == 0 and roots is not None else end_state_cells(tree, node_of, node)]
            if (codes >= 0).any():
                names[node] = labels.categories[np.bincount(codes[codes >= 0]).argmax()] or names[node]
    if given is not None:
        names[given != ""] = given[given != ""]
    inner = np.append(ends, forks)
    names[inner] = distinct(list(names[inner]))
    return names


def end_state_cells(tree: Tree, node_of: np.ndarray, node: int) -> np.ndarray:
    """Return the cells of a node, or of its nearest ancestor that has any."""
    while not len(cells := np.flatnonzero(node_of == node)) and node > 0:
        node = tree.parent[node]
    return cells


def branch_names(tree: Tree, names: np.ndarray, last: np.ndarray, *, of_groups: bool) -> np.ndarray:
    """Name each branch after its `last` node if that is a group or an end, and otherwise after the ends below it."""
    leaves = tree.leaves()
    found = []
    for node, below in zip(last, tree.subtrees()[last][:, leaves], strict=True):
        fates = sorted(names[leaves[below]])
        if of_groups or node in leaves:
            found.append(names[node])
        elif len(fates) == len(leaves):
            found.append("trunk")
        elif len(fates) <= MOST_FATES_IN_NAME:
            found.append(f"to {', '.join(fates)}")
        else:
            first, final = names[leaves[below]][[0, -1]]
            found.append(f"to {first}, {final} and {len(fates) - 2} more")
    return np.array(distinct(found), object)


def unnumbered(name: str) -> str:
    """Undo `distinct`."""
    return re.sub(r" \(\d+\)$", "", name)


def distinct(names: Sequence[str]) -> list[str]:
    """Add numbers to the names that repeat."""
    counts, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({seen[name]})")
    return numbered if len(set(numbered)) == len(numbered) else distinct(numbered)
