"""Each cell's probability of reaching each end of the tree."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.special import entr

from scext_lineage._core.trajectory.tree import Places, Tree


def fate_probabilities(
    tree: Tree,
    places: Places,
    time: np.ndarray,
    coordinates: np.ndarray,
    *,
    end_cells: Mapping[int, np.ndarray],
    transitions: sparse.csr_array | None,
    seed: int,
) -> np.ndarray:
    """Return cells by the tree's leaves."""
    return tree.between(node_fates(tree, places.node), places.edge, places.along)


def node_fates(tree: Tree, node_of: np.ndarray) -> np.ndarray:
    """Send cells down each arm of a fork in proportion to the cells that are found down it."""
    counts, leaves = np.bincount(node_of, minlength=len(tree.parent)) + 1.0, tree.leaves()
    mass = tree.subtrees() @ counts
    fates = np.zeros((len(mass), len(leaves)))
    fates[leaves, np.arange(len(leaves))] = 1
    for node in range(len(mass) - 1, 0, -1):
        parent = tree.parent[node]
        fates[parent] += fates[node] * mass[node] / (mass[parent] - counts[parent])
    return fates.astype(np.float32)


def entropy(fates: np.ndarray) -> np.ndarray:
    """Return the Shannon entropy of each row, in nats: 0 for a cell with one fate."""
    return sum(entr(column) for column in fates.T)
