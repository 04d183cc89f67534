"""Ligands, receptors and targets compared between conditions.

Each sample's mean is taken without a logarithm and relative to the mean of all samples. Its expectation then depends
neither on the sample's depth nor on its number of cells, and small differences are log fold changes.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scext_lineage._core.signaling.levels import Genes, Pair
from scext_lineage._core.signaling.response import Signatures
from scext_lineage._core.statistics.replicates import compare
from scext_lineage._core.statistics.significance import Comparison

OFFSET = 0.05
"""Added to relative levels, so that a gene that one condition lacks changes 40-fold and not without bound."""


class Responses(NamedTuple):
    """Samples by signatures; and for each signature the variance of the effect of as many genes drawn at random."""

    effects: np.ndarray
    chance_variance: np.ndarray


class Study(NamedTuple):
    """What all contrasts share. The first four are replicates by groups by genes; on a graph `sending` is by links."""

    sending: np.ndarray
    receiving: np.ndarray
    noise: np.ndarray
    targets: np.ndarray
    pairs: list[Pair]
    model: Signatures | None
    signature: np.ndarray
    """Each pair's number in the model, or -1."""


class Changes(NamedTuple):
    """Arrays whose columns are channels. The first three have a row for each sample."""

    levels: np.ndarray
    """The ligand's relative level plus the receptor's."""
    noise: np.ndarray
    effects: np.ndarray
    chance_variance: np.ndarray
    parts: np.ndarray
    """The log2 fold changes of ligand, receptor and targets."""


def sample_mean(values: np.ndarray) -> np.ndarray:
    """Average over the first axis, in which NaN marks a sample that does not count."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0, dtype=float) / np.where(counts, counts, np.nan)


def middle(values: np.ndarray, n_treated: int, offset: float = 0.0) -> np.ndarray:
    """Return what levels are relative to: the middle between the means of the treated samples and of the rest."""
    found = (sample_mean(values[:n_treated]) + sample_mean(values[n_treated:])) / 2
    return np.where(found == 0, 1, found + offset)


def responses(means: np.ndarray, n_treated: int, signatures: Signatures) -> Responses:
    """Fit one group's samples by genes, the treated ones first. Samples that do not count are NaN, and stay so."""
    counts = ~np.isnan(means[:, 0])
    effects = np.full((len(means), len(signatures.n_targets)), np.nan)
    if not (counts[:n_treated].any() and counts[n_treated:].any() and means[counts].any()):
        return Responses(effects, np.zeros(effects.shape[1]))
    level = sample_mean(means)
    # A gene that is scarcer than the typical one is mostly noise, and counts for less.
    profiles = means / middle(means, n_treated, offset=float(np.median(level[level > 0])))
    effects[counts] = signatures.effects(profiles[counts])
    change = difference(profiles, n_treated)
    rest = change - signatures.signs @ signatures.effects(change[None])[0]
    return Responses(effects, rest.var() * signatures.unit_variances)


def group_responses(study: Study, samples: np.ndarray, n_treated: int) -> Responses:
    """Fit every group: the effects are samples by groups by pairs, and the variances groups by pairs."""
    n_groups, n_signatures = study.targets.shape[1], 0 if study.model is None else len(study.model.numbers)
    effects, chance = np.zeros((len(samples), n_groups, n_signatures + 1)), np.zeros((n_groups, n_signatures + 1))
    if study.model is not None:
        for group in range(n_groups):
            effects[:, group, :-1], chance[group, :-1] = responses(
                study.targets[samples, group], n_treated, study.model
            )
    return Responses(effects[..., study.signature], chance[:, study.signature])


def difference(values: np.ndarray, n_treated: int) -> np.ndarray:
    """Return the mean of the treated samples less that of the rest."""
    return sample_mean(values[:n_treated]) - sample_mean(values[n_treated:])


def channel_changes(
    study: Study, samples: np.ndarray, n_treated: int, found: Responses, channels: Sequence[np.ndarray]
) -> Changes:
    """Gather what is tested of the channels, which are given as pairs, sources and targets."""
    (pair, source, target), n_groups = channels, study.receiving.shape[1]
    link = source if study.sending.shape[1] == n_groups else source * n_groups + target
    effects, (levels, noise), parts = found.effects[:, target, pair], np.zeros((2, len(samples), len(pair))), []
    variances = study.noise[samples] / middle(study.receiving[samples], n_treated) ** 2
    for side, means, sets, group in ((0, study.sending, link, source), (1, study.receiving, target, target)):
        complexes = [own[:2][side] for own in study.pairs]
        own = _of_complexes(means[samples] / middle(means[samples], n_treated), complexes, pair, sets)
        levels += own
        noise += _of_complexes(variances, complexes, pair, group, power=2)
        parts.append(np.log2((sample_mean(own[:n_treated]) + OFFSET) / (sample_mean(own[n_treated:]) + OFFSET)))
    parts.append(difference(effects, n_treated) / np.log(2))
    return Changes(levels, noise, effects, found.chance_variance[None, target, pair], np.array(parts))


def compare_channels(changes: Changes, n_treated: int, paired: bool, covariates: np.ndarray | None) -> Comparison:
    """Test the sum of ligand, receptor and response. The noise of a scarce receptor must not hide a clear response.

    So a response in the direction of the whole is also tested alone, and the two tests are joined by Simes' rule.
    """
    test = partial(compare, paired=paired, covariates=covariates)
    sides = np.split(changes.noise, [n_treated])
    least = sum(sample_mean(own) / np.maximum(np.count_nonzero(~np.isnan(own), axis=0), 1) for own in sides)
    values, unit = changes.levels + changes.effects, np.sqrt(np.fmax(least + changes.chance_variance[0], 1e-12))
    # Channels with as much noise share what they know of the samples' spread: the moderation follows the mean.
    scaled = (values - sample_mean(values)) / unit + np.log(unit)
    whole = test(*np.split(scaled, [n_treated]), moderated=True, least_variance=1.0)
    alone = test(*np.split(changes.effects, [n_treated]), least_variance=changes.chance_variance[0])
    total, targeted = changes.parts.sum(axis=0), changes.chance_variance[0] > 0
    both = np.array([whole.pvalue, np.where(alone.difference * total > 0, alone.pvalue, 1)])
    pvalue = np.where(targeted, np.minimum(2 * both.min(axis=0), both.max(axis=0)), whole.pvalue)
    return Comparison(total, np.where(targeted & (both[1] < both[0]), alone.statistic, whole.statistic), pvalue)


def _of_complexes(
    levels: np.ndarray, complexes: Sequence[Genes], pair: np.ndarray, group: np.ndarray, *, power: int = 1
) -> np.ndarray:
    """Return samples by channels, from samples by groups by genes: the subunits' mean, or at power 2 its variance."""
    distinct = {genes: number for number, genes in enumerate(dict.fromkeys(complexes))}
    joined = np.stack([levels[..., list(genes)].sum(axis=2) / len(genes) ** power for genes in distinct], axis=2)
    return joined[:, group, np.array([distinct[genes] for genes in complexes])[pair]]
