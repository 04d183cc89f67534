"""Step 2: the density-weighted d-kNN graph."""

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.neighbors import smallest_in_rows
from scext_lineage._core.graph.paths import Graph
from scext_lineage._core.graph.spanning import spanning_edges


def density_graph(
    between: np.ndarray, density: np.ndarray, k_range: tuple[int, int], power: int = 1
) -> tuple[Graph, Graph]:
    """Link each cell to more neighbours the denser it is, in one component.

    Returns the graph with plain lengths, and with the paper's weights (to a `power`), which make dense routes cheap.
    """
    size = len(between)
    relative = (density - density.min()) / (density.max() - density.min() or 1.0)
    k = np.minimum(np.rint(k_range[0] + relative * (k_range[1] - k_range[0])), size - 1).astype(np.int64)
    near = smallest_in_rows(between, int(k.max()) + 1)
    joining = spanning_edges(between)  # holds the shortest edge between any two components
    most = 2 * (near.size + size)
    starts, columns, lengths = np.empty(size + 1, np.int64), np.empty(most, np.int64), np.empty((2, most))
    _link(
        between, near, k, joining, (1.1 - relative) ** power, np.zeros((size, size), np.bool_), starts, columns, lengths
    )
    plain, weighted = (Graph(starts, columns[: starts[-1]], own[: starts[-1]]) for own in lengths)
    return plain, weighted


@kernel
def _link(
    between: np.ndarray,
    near: np.ndarray,
    k: np.ndarray,
    joining: np.ndarray,
    cost: np.ndarray,
    linked: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for edge in range(len(joining)):
        linked[joining[edge, 0], joining[edge, 1]] = linked[joining[edge, 1], joining[edge, 0]] = True
    for cell in range(len(near)):
        for rank in range(k[cell] + 1):  # the cell itself is one of them
            linked[cell, near[cell, rank]] = linked[near[cell, rank], cell] = near[cell, rank] != cell
    starts[0] = count = 0
    for cell in range(len(near)):
        for other in range(len(near)):
            columns[count] = other
            count += linked[cell, other]
        starts[cell + 1] = count
        for edge in range(starts[cell], count):
            other = columns[edge]
            lengths[0, edge] = between[cell, other]
            lengths[1, edge] = between[cell, other] * (cost[cell] if cost[cell] > cost[other] else cost[other])
