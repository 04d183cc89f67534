"""Strengths within each sample, and their comparison between conditions."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.geometry.groups import ranks_within
from scext_lineage._core.parallel import tracked
from scext_lineage._core.signaling.levels import Levels, Pair
from scext_lineage._core.signaling.screen import screen
from scext_lineage._core.signaling.spatial import Graph
from scext_lineage._core.statistics.replicates import compare
from scext_lineage._core.statistics.significance import Comparison

OFFSET = 0.25
"""Added before taking logarithms, as a share of the channel's mean over the samples of both conditions."""


def _evened(
    sides: Sequence[Sequence[np.ndarray]], codes: np.ndarray, min_cells: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return both sides' samples, with each group thinned on the side whose samples hold more of its cells.

    Fewer cells more often miss a rare signal altogether, which a test would take for a weaker one.
    """
    counts = [np.array([np.bincount(codes[cells], minlength=codes.max() + 1) for cells in side]) for side in sides]
    typical = [2 ** _mean(np.log2(np.where(own >= min_cells, own, np.nan))) for own in counts]
    thinned = []
    for side, own_counts, own_typical in zip(sides, counts, typical, strict=True):
        share = np.nan_to_num(np.fmin(*typical) / own_typical, nan=1)
        for cells, sizes in zip(side, own_counts, strict=True):
            cells = cells[np.lexsort((rng.random(len(cells)), codes[cells]))]
            wanted = np.maximum(np.rint(sizes * share), min_cells)
            thinned.append(np.sort(cells[ranks_within(sizes) < wanted[codes[cells]]]))
    return thinned


def sample_strengths(
    levels: Levels,
    pairs: Sequence[Pair],
    graph: Graph | None,
    codes: np.ndarray,
    sides: Sequence[Sequence[np.ndarray]],
    rng: np.random.Generator,
    *,
    min_cells: int,
) -> np.ndarray:
    """Return both sides' samples by pairs by sources by targets; NaN where a group has too few of a sample's cells.

    On a graph only the senders are thinned, so that they keep their neighbours.
    """
    n_groups, thinned = int(codes.max()) + 1, _evened(sides, codes, min_cells, rng)
    members = thinned if graph is None else [cells for side in sides for cells in side]
    pairs = [pair._replace(pathway=-1) for pair in pairs]
    strengths = np.full((len(members), len(pairs), n_groups, n_groups), np.nan, np.float32)
    for sample, own in enumerate(tracked(levels.split(members), len(members), label="samples")):
        cells = members[sample]
        if not len(cells):
            continue
        present, numbers, sizes = np.unique(codes[cells], return_inverse=True, return_counts=True)
        within, factor = None, np.ones(len(sizes))
        if graph is not None:  # a cell has as many neighbours in a small sample as in a large one
            sends = np.isin(cells, thinned[sample])
            within, factor = (
                graph.among(cells, sends),
                len(cells) / levels.n_cells * sizes / np.bincount(numbers, sends),
            )
        found = screen(own, pairs, numbers, within, test=False).pairs.strength * factor[:, None]
        found[:, sizes < min_cells] = found[:, :, sizes < min_cells] = np.nan
        strengths[sample][:, present[:, None], present] = found
    return strengths


def compare_strengths(
    values: np.ndarray, reference: np.ndarray, *, paired: bool
) -> tuple[Comparison, np.ndarray, np.ndarray]:
    """Test samples by channels on a log scale. Also return each side's mean strengths."""
    offset = OFFSET * _mean(np.concatenate([values, reference])) + 1e-300
    found = compare(np.log2(values + offset), np.log2(reference + offset), paired=paired)
    return found, _mean(values), _mean(reference)


def _mean(values: np.ndarray) -> np.ndarray:
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0, dtype=float) / np.where(counts, counts, np.nan)
