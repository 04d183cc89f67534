"""Genes that differ between two conditions somewhere on a tree, with samples as the replicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.statistics.differences import ROUNDING
from scext_lineage._core.statistics.moderation import moderate
from scext_lineage._core.statistics.pseudobulk import Pseudobulk, Totals
from scext_lineage._core.statistics.replicates import CONFOUNDED, unexplained
from scext_lineage._core.statistics.significance import t_test

GENES_PER_STRATUM = 300
"""Genes of like noise that share a prior: enough to estimate its weight as well as its centre."""
MOST_STRATA = 10
LEAST_CELLS = 3
"""A sample with fewer in a window says nothing about it."""
LEAST_MOLECULES = 2
"""What each condition must be expected to hold of a gene, in a window, for a t-test to hold."""
WHOLE_SHARE = 1 / 3
"""The evidence is shared equally by a change everywhere, a change in one window, and a change of shape."""


class Model(NamedTuple):
    """One row for each sample of the two conditions."""

    samples: np.ndarray
    treated: np.ndarray
    nuisance: np.ndarray


class ConditionEffects(NamedTuple):
    """One value for each gene. All but `pvalue` describe the window with the strongest evidence."""

    pvalue: np.ndarray
    window: np.ndarray
    statistic: np.ndarray
    effect: np.ndarray


class _Ratios(NamedTuple):
    """Samples by genes: the departure from the expected, and its variance from sampling cells."""

    values: np.ndarray
    noise: np.ndarray


def tree_windows(branch_of_stage: np.ndarray, paths: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return sets of stages: the whole tree first, then all that lies beyond each stage, and halves of halves."""
    found = [np.arange(len(branch_of_stage))]
    for branch in np.unique(branch_of_stage):
        later = np.concatenate([path[np.flatnonzero(path == branch)[0] + 1 :] for path in paths if branch in path])
        waiting = [np.flatnonzero(branch_of_stage == branch)]
        onward = np.flatnonzero(np.isin(branch_of_stage, later))
        found += [np.union1d(waiting[0][first:], onward) for first in range(len(waiting[0]))]
        while waiting:
            found.append(waiting.pop())
            waiting += np.array_split(found[-1], 2) if len(found[-1]) > 1 else []
    return [np.array(window) for window in dict.fromkeys(map(tuple, found))]


def shared_stages(bulk: Pseudobulk, model: Model) -> np.ndarray:
    """Return the stages at which both conditions have cells."""
    sides = (model.samples[model.treated], model.samples[~model.treated])
    sizes = [np.bincount(bulk.stage_of_bin, bulk.sizes[:, side].sum(axis=1)) for side in sides]
    return np.flatnonzero(np.minimum(*sizes) >= LEAST_CELLS)


def condition_effects(
    bulk: Pseudobulk, windows: Sequence[np.ndarray], model: Model, *, relative: bool, normalise: bool
) -> ConditionEffects:
    """Test each window, alone and against the rest of the first, and join the tests by the Cauchy rule.

    With `relative`, effects are log2 ratios. `normalise` takes out what a sample adds to most genes alike.
    """
    whole = bulk.totals(windows[0], model.samples)
    factors = _size_factors(whole) if normalise else np.ones((len(model.samples), 1))
    n_genes = whole.observed.shape[1]
    evidence, weights, least = np.zeros(n_genes), np.zeros(n_genes), np.full(n_genes, np.inf)
    best = np.tile([[-1], [np.nan], [np.nan]], n_genes)
    for number, window in enumerate(windows):
        totals = bulk.totals(window, model.samples)
        own, present = _ratios(totals, factors, relative), totals.sizes >= LEAST_CELLS
        testable = _testable(totals, model.treated, relative)
        pvalue, statistic, level, reference = _weighted_test(own, totals.sizes, present, model, testable)
        tests, weight = [pvalue], WHOLE_SHARE
        if number:
            # A donor's own level cancels between a window and the rest of the tree.
            others = whole.without(totals)
            rest = _ratios(others, factors, relative)
            change = _Ratios(own.values - rest.values, own.noise + rest.noise)
            present &= others.sizes >= LEAST_CELLS
            testable &= _testable(others, model.treated, relative)
            tests.append(_weighted_test(change, totals.sizes, present, model, testable)[0])
            weight = WHOLE_SHARE / (len(windows) - 1)
        for test in tests:
            made = ~np.isnan(test)
            # A p-value near 1 would cancel any evidence from the other windows.
            evidence[made] += weight / np.tan(np.pi * np.clip(test[made], 1e-300, 0.99))
            weights[made] += weight
        better = pvalue / weight < least
        least[better] = pvalue[better] / weight
        effect = _log2_ratio(level, reference, totals) if relative else level - reference
        best[:, better] = np.vstack([np.full(n_genes, number), statistic, effect])[:, better]
    pvalue = np.where(weights > 0, np.arctan2(weights, evidence) / np.pi, np.nan)
    return ConditionEffects(pvalue, best[0].astype(int), best[1], best[2])


def _log2_ratio(level: np.ndarray, reference: np.ndarray, totals: Totals) -> np.ndarray:
    """Add what one molecule is worth to both sides, so that a gene that is off in one has a finite ratio."""
    expected = totals.expected.sum(axis=0)
    molecule = totals.variance.sum(axis=0) / np.where(expected > 0, expected, np.nan) ** 2 + ROUNDING
    return np.log2((np.maximum(1 + level, 0) + molecule) / (np.maximum(1 + reference, 0) + molecule))


def _size_factors(totals: Totals) -> np.ndarray:
    """Return each sample's median ratio over the best measured quarter of the genes."""
    variance = totals.variance.sum(axis=0)
    precision = totals.expected.sum(axis=0) ** 2 / np.where(variance > 0, variance, np.inf)
    genes = precision >= np.quantile(precision, 0.75)
    ratios = totals.observed[:, genes] / np.where(totals.expected[:, genes] > 0, totals.expected[:, genes], np.inf)
    factors = np.median(ratios, axis=1, keepdims=True)
    return np.where(factors > 0, factors, 1)


def _ratios(totals: Totals, factors: np.ndarray, relative: bool) -> _Ratios:
    unit = totals.expected if relative else np.broadcast_to(totals.sizes[:, None], totals.expected.shape)
    divisor = np.where(unit > 0, unit, np.inf)
    values = (totals.observed / factors - totals.expected) / divisor
    return _Ratios(values, totals.variance / divisor**2)


def _testable(totals: Totals, treated: np.ndarray, relative: bool) -> np.ndarray:
    variance = totals.variance.sum(axis=0)
    varies = variance > ROUNDING * (totals.expected**2).sum(axis=0) / max(totals.sizes.sum(), 1)
    if not relative:
        return varies
    sides = [
        totals.expected[side].sum(axis=0) ** 2 > LEAST_MOLECULES * totals.variance[side].sum(axis=0)
        for side in (treated, ~treated)
    ]
    return varies & sides[0] & sides[1]


def _weighted_test(
    ratios: _Ratios, sizes: np.ndarray, present: np.ndarray, model: Model, testable: np.ndarray
) -> np.ndarray:
    """Return p-values, t statistics and both conditions' fitted values, with genes of like noise taken together."""
    values, noise = ratios
    found = np.full((4, values.shape[1]), np.nan)
    treated, known = model.treated[present], model.nuisance[present]
    testable = testable & noise[present].any(axis=0)
    if min(treated.sum(), (~treated).sum()) < 2 or not testable.any():
        return found
    contrast, degrees = unexplained(treated.astype(float), known)
    if contrast @ contrast <= CONFOUNDED or degrees < 2:
        return found
    genes = np.flatnonzero(testable)
    genes = genes[np.argsort((sizes[present] @ noise[present])[genes], kind="stable")]
    for stratum in np.array_split(genes, np.clip(len(genes) // GENES_PER_STRATUM, 1, MOST_STRATA)):
        cut = np.ix_(present, stratum)
        found[:, stratum] = _stratum_test(values[cut], noise[cut], treated, known)
    return found


def _stratum_test(values: np.ndarray, noise: np.ndarray, treated: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Weighted least squares, in which a sample's variance is its cells' noise plus a part that samples share."""
    design, typical = np.column_stack([treated, known]), noise.mean(axis=1)
    between = least = ROUNDING * typical.mean()
    for _ in range(2):
        root = 1 / np.sqrt(typical + between)
        residuals, degrees = unexplained(values * root[:, None], design * root[:, None])
        freedom = np.diag(unexplained(np.eye(len(root)), design * root[:, None])[0]) * root**2
        squares = (residuals**2).sum(axis=0)
        between = max(np.mean(squares - freedom @ noise) / freedom.sum(), least)
    contrast = unexplained(treated * root, known * root[:, None])[0]
    contrast *= root / (contrast @ contrast)
    excess, raised = moderate(squares / (freedom @ (noise + between)), np.array(degrees))
    variance = np.maximum(excess * (contrast**2 @ (noise + between)), contrast**2 @ noise)
    found = t_test(contrast @ values, variance, raised)
    mean, share = (np.average(column, axis=0, weights=root**2) for column in (values, treated))
    reference = mean - share * found.difference
    return np.array([found.pvalue, found.statistic, reference + found.difference, reference])
