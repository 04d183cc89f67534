"""A sample of cells and of the signals between them, small enough to draw."""

import numpy as np
import pandas as pd

from scext_lineage._anndata.signaling import Signaling
from scext_lineage._core.signaling.matrix import cell_matrix
from scext_lineage._core.signaling.spatial import SpatialEdges
from scext_lineage.get._cell_signaling import mean_totals


def sampled_links(
    result: Signaling, chosen: pd.DataFrame, allowed: np.ndarray, *, n_cells: int, n_links: int, seed: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the sampled cells' groups, in order, and `source`, `target` and `weight` of links among them.

    `allowed` marks source groups by target groups. Links are drawn in proportion to w, not taken from the top:
    every sender's strongest receivers are the same few cells.
    """
    rng, inputs = np.random.default_rng(seed), result.inputs(chosen)
    codes = result.labels.codes[inputs.cells]
    takes_part = np.column_stack([allowed.any(axis=1), allowed.any(axis=0)])[codes]
    totals = mean_totals(result.adata, inputs) * takes_part
    signal = totals / np.maximum(totals.sum(axis=0), 1e-30)
    shown = takes_part.any(axis=1)
    if inputs.graph is None or shown.sum() <= n_cells:
        cells = _drawn(signal.sum(axis=1) + shown / shown.sum(), n_cells, rng)
    else:
        cells = _neighboring(inputs.graph, signal, codes, allowed, n_cells, rng)
    cells = cells[np.argsort(codes[cells], kind="stable")]
    weights = cell_matrix(inputs.rounds(), inputs.reader.pairs, cells, cells, inputs.graph, shares=False)
    weights *= allowed[np.ix_(codes[cells], codes[cells])] & ~np.eye(len(cells), dtype=bool)
    source, target = np.divmod(_drawn(weights.ravel(), n_links, rng), max(len(cells), 1))
    return codes[cells], pd.DataFrame({"source": source, "target": target, "weight": weights[source, target]})


def _drawn(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw up to `count` positions without replacement, in proportion to their weights."""
    possible = np.flatnonzero(weights > 0)
    return possible[np.argsort(-np.log(weights[possible]) - rng.gumbel(size=len(possible)))[:count]]


def _neighboring(
    graph: SpatialEdges,
    signal: np.ndarray,
    codes: np.ndarray,
    allowed: np.ndarray,
    n_cells: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw edges, since cells drawn one by one would seldom be neighbours."""
    source, target = graph.senders(), graph.neighbors
    edges = _drawn(signal[source, 0] * signal[target, 1] * allowed[codes[source], codes[target]], n_cells // 2, rng)
    return np.union1d(source[edges], target[edges])
