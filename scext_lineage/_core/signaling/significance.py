"""The test of whether a channel's ligand, receptor and targets exceed those of like cells.

The statistic is the product of their fold changes. Each side's mean varies as a Poisson count does that has its
first three cumulants, and the p-value is that of the likeliest way for the two sides to reach the product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.signaling.evidence import Evidence
from scext_lineage._core.signaling.levels import Genes, Pair
from scext_lineage._core.signaling.null import TINY, Enrichment

LEAST_PART = 0.5
"""A rich source lifts the product towards every group, so each side must have half of what like cells have."""
LEAST_FOLD = 1.5
"""Among very many cells any trace of depth or batch is significant. The usual least fold change leaves those out."""
LEAST_CELLS = 3
"""In a small group, one or two cells can pass `expr_prop`, and may be doublets."""
CLEAR_RESPONSE = 3.0
"""In standard deviations: chance gives as much to fewer than one of several hundred sets of genes or cells."""
HALVINGS = 10
CHANNELS_PER_TASK = 1 << 17
COMPRESSED_BEYOND = 250 * np.log(10)
COMPRESSED_RANGE = 50 * np.log(10)


class Verdicts(NamedTuple):
    """Pairs or pathways by sources by targets. An axis of length 1 holds for all groups."""

    log_pvalue: np.ndarray
    score: np.ndarray
    ligand_prop: np.ndarray
    receptor_prop: np.ndarray
    response: np.ndarray


class Expressed(NamedTuple):
    """Pairs by groups: the share of cells with the rarest subunit, and whether the group can take part."""

    ligand_prop: np.ndarray
    receptor_prop: np.ndarray
    sends: np.ndarray
    receives: np.ndarray


class _Side(NamedTuple):
    """A mean's log fold change, and its null's standard deviation and jump as shares of the expected mean."""

    change: np.ndarray
    deviation: np.ndarray
    jump: np.ndarray


def pair_tests(evidence: Evidence) -> Verdicts:
    """Test every pair between all groups."""
    n_groups, responses = len(evidence.sizes), evidence.responses()
    response = np.append(responses, np.full((1, n_groups), np.nan), axis=0)[
        [evidence.signatures.get(pair[2:4], -1) for pair in evidence.pairs], None
    ]
    responds = response[:, 0] >= CLEAR_RESPONSE
    found = expressed(evidence.pairs, evidence.genes, evidence.shares, evidence.sizes, responds, evidence.expr_prop)
    log_p = np.zeros((len(evidence.pairs), n_groups, n_groups))

    def test(part: slice) -> None:
        pair, source, target = np.nonzero(found.sends[part, :, None] & found.receives[part, None, :])
        if len(pair):
            pair += part.start
            log_p[pair, source, target] = _log_pvalues(evidence, pair, source, target, responds[pair, target])

    in_threads(test, slices(len(log_p), max(1, CHANNELS_PER_TASK // n_groups**2)))
    score = standard_scores(log_p)
    # A response that chance could give leaves the score as it is without targets. Each deviation beyond doubles it.
    score *= 2 ** np.nan_to_num(response - response.clip(-CLEAR_RESPONSE, CLEAR_RESPONSE))
    return Verdicts(log_p, score, found.ligand_prop[:, :, None], found.receptor_prop[:, None], response)


def pathway_tests(pairs: Verdicts, members: Sequence[np.ndarray]) -> Verdicts:
    """Join each pathway's p-values by Simes' rule. The other values are those of its pair with the best score."""
    shape = pairs.score.shape
    found = Verdicts(*np.zeros((len(pairs), len(members), *shape[1:])))
    for number, rows in enumerate(members):
        lift = np.log(len(rows) / np.arange(1, len(rows) + 1))[:, None, None]
        found.log_pvalue[number] = (np.sort(pairs.log_pvalue[rows], axis=0) + lift).min(axis=0)
        best = rows[pairs.score[rows].argmax(axis=0)][None]
        for own, values in zip(found[1:], pairs[1:], strict=True):
            own[number] = np.take_along_axis(np.broadcast_to(values, shape), best, axis=0)[0]
    return found


def expressed(
    pairs: Sequence[Pair], genes: np.ndarray, shares: np.ndarray, sizes: np.ndarray, responds: np.ndarray, least: float
) -> Expressed:
    """Apply `expr_prop` to the shares of expressing cells, `genes` by groups. `responds` is pairs by groups."""
    ligand, receptor, best_subunit = (
        of_subunits(shares, genes, [pair[:2][side] for pair in pairs], reduce)
        for side, reduce in ((0, np.minimum), (1, np.minimum), (1, np.maximum))
    )
    enough = np.maximum(least, LEAST_CELLS / np.maximum(sizes, 1))
    # Receptors are often too scarce to detect. A response shows that one works, so then one subunit will do.
    receives = (receptor >= enough) | (responds & (best_subunit >= enough) & (receptor > 0))
    return Expressed(ligand, receptor, ligand >= enough, receives)


def of_subunits(values: np.ndarray, genes: np.ndarray, complexes: Sequence[Genes], reduce: np.ufunc) -> np.ndarray:
    """Reduce rows of `values`, which are those of `genes`, over each complex's subunits."""
    starts = np.cumsum([0, *map(len, complexes[:-1])])
    return reduce.reduceat(values[genes.searchsorted([gene for own in complexes for gene in own])], starts)


def standard_scores(log_p: np.ndarray) -> np.ndarray:
    """Return the z-scores that have these one-sided p-values, or 0."""
    scores, above = np.zeros(log_p.shape, np.float32), log_p < np.log(0.5)
    scores[above] = -ndtri_exp(log_p[above])
    return scores


def pvalues(log_p: np.ndarray) -> np.ndarray:
    """Leave log space. Values under 1e-250 are squeezed above 1e-300, in order, where floats would tie them at 0."""
    found, far = np.exp(log_p), log_p < -COMPRESSED_BEYOND
    beyond = -log_p[far] - COMPRESSED_BEYOND
    found[far] = np.exp(-COMPRESSED_BEYOND - COMPRESSED_RANGE * beyond / (COMPRESSED_RANGE + beyond))
    return found


def _log_pvalues(
    evidence: Evidence, pair: np.ndarray, source: np.ndarray, target: np.ndarray, responds: np.ndarray
) -> np.ndarray:
    numbers, pair = np.unique(pair, return_inverse=True)
    pairs = [evidence.pairs[number] for number in numbers]
    sending, receiving = (source * len(evidence.sizes) + target,) * 2 if evidence.on_graph else (source, target)
    sent = _side(evidence.ligands, [own.ligand for own in pairs], pair, sending)
    received = _side(evidence.receptors, [own.receptor for own in pairs], pair, receiving)
    none = np.zeros((2, len(evidence.receiving.totals)))
    targets = np.array([evidence.targets.get(own[2:4], none) for own in pairs])
    change, deviation = targets[pair, :, receiving].T
    some_respond = (targets[:, 0] > CLEAR_RESPONSE * targets[:, 1]).any(axis=1)[pair]
    share = evidence.sizes / evidence.sizes.sum()
    takes_part = np.minimum(sent.change, received.change) >= np.log(LEAST_PART)
    # Where the targets tell groups apart, a rich receptor can make up for average ones, but not for clearly low ones.
    made_up = (received.change + change >= 0) & (change > -CLEAR_RESPONSE * deviation)
    takes_part &= responds | (change > CLEAR_RESPONSE * deviation) | made_up | ~some_respond
    # The same cells supply receptor and targets, so these are taken to vary together, which errs on the safe side.
    received = _Side(received.change + change, received.deviation + deviation, received.jump)
    # A group of many cells is itself much of what it is compared with.
    least = np.log(LEAST_FOLD) * (1 - np.maximum(share[source], share[target]))
    takes_part &= sent.change + received.change >= least

    # So do a group's two sides. Two groups share no cell, but what one has, the other cannot have.
    odds = share / np.maximum(1 - share, TINY)
    correlation = np.where(source == target, 1, np.minimum(np.sqrt(odds[source] * odds[target]), 1))
    alone = sent.deviation**2 + received.deviation**2
    inflation = 1 + 2 * correlation * sent.deviation * received.deviation / np.maximum(alone, TINY)
    log_p = np.zeros(len(pair))
    rate = _least_rate(*(_Side(*(values[takes_part] for values in side)) for side in (sent, received)))
    log_p[takes_part] = np.where(rate > 0, log_ndtr(-np.sqrt(2 * rate / inflation[takes_part])), 0)
    return log_p


def _side(found: dict[int, np.ndarray], complexes: Sequence[Genes], pair: np.ndarray, sets: np.ndarray) -> _Side:
    """Set a complex's scarcest subunit against the null of the one that like cells have least of."""
    observed, null = np.empty(len(pair)), np.empty((3, len(pair)))
    for subunit in range(max(map(len, complexes))):
        own = np.array([found[genes[min(subunit, len(genes) - 1)]] for genes in complexes])[pair, :, sets].T
        observed = np.minimum(observed, own[0]) if subunit else own[0].astype(float)
        null = np.where(own[1] < null[0], own[1:], null) if subunit else own[1:].astype(float)
    level = Enrichment(observed, np.maximum(null[0], TINY), *null[1:])
    deviation = np.sqrt(level.variance) / level.expected
    change = np.log(np.maximum(level.observed, TINY**2) / level.expected)
    return _Side(change, deviation, np.maximum(level.jump / level.expected, deviation**2))


def _least_rate(first: _Side, second: _Side) -> np.ndarray:
    """Return minus the log-likelihood of the likeliest fold changes that have the observed product."""
    total = first.change + second.change
    low, high = np.zeros(len(total)), total
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        cheaper = _rate(first, middle)[1] < _rate(second, total - middle)[1]
        low, high = np.where(cheaper, middle, low), np.where(cheaper, high, middle)
    return np.maximum(_rate(first, low)[0] + _rate(second, total - high)[0], 0)


def _rate(side: _Side, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return minus the log-likelihood of a log fold change, and its slope."""
    rise, variance = np.expm1(change), np.maximum(side.deviation**2, TINY)
    jump = np.maximum(side.jump, variance)
    tilt = np.log1p(jump * rise / variance) / jump
    return (variance / jump + rise) * tilt - rise / jump, tilt * (1 + rise)
