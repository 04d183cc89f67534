"""From a tool's tree to every cell's pseudotime and fates."""

import numpy as np

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.trajectory.fates import fate_probabilities
from scext_lineage._core.trajectory.fit import Cells, Fit
from scext_lineage._core.trajectory.timing import along_tree, first_cell
from scext_lineage._core.trajectory.tree import Places

MOST_CANDIDATES = 2000


def completed(fit: Fit, node_cells: np.ndarray, seed: int) -> Cells:
    """Give the cells a pseudotime that follows the tree, and their fates. The first cell is moved to the root."""
    start = first_cell(fit.tree, fit.places.node, fit.order, fit.roots)
    places = Places(*(values.copy() for values in fit.places))
    if places.node[start] != 0:
        places.edge[start], places.along[start], places.node[start] = places.edge.min() > 0, 0, 0
    time = along_tree(fit.tree, fit.edge_lengths(), places, fit.order, start)
    return Cells(places, time, fate_probabilities(fit._replace(places=places), time, node_cells, seed))


def central_cells(fit: Fit) -> np.ndarray:
    """Return the cell nearest to the median of each node's cells. A node without cells takes its parent's."""
    chosen = np.full(len(fit.tree.parent), fit.places.node.argmin())
    by_node = members(fit.places.node)
    for node, parent in enumerate(fit.tree.parent):
        if node < len(by_node) and len(own := by_node[node]):
            own = own[:: 1 + len(own) // MOST_CANDIDATES]
            points = fit.coordinates[own]
            chosen[node] = own[np.square(points - np.median(points, axis=0)).sum(axis=1).argmin()]
        elif node:
            chosen[node] = chosen[parent]
    return chosen
