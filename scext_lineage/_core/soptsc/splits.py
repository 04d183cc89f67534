"""The evidence that two groups of cells are different clusters, and the tree that joins groups by it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.geometry.weights import unit_rows
from scext_lineage._core.soptsc.pieces import contracted

CONTRAST_POWER = 3
"""How contrast counts beside isolation. Accuracy is level from 2.5 to 5."""
EVEN_ODDS = 20
"""The evidence at which about half of all splits part published cell types. Accuracy is level from 16 to 26."""
UNSEEN_LINK = 0.02
"""Groups that share no similarity count as sharing half a link, as a count of zero stands for a half."""
GAUSSIAN_MISFIT = 0.15
"""Quantiles that miss the normal law's by less than this, in standard deviations, show no second mode."""
CHANCE_MISFIT = 1.8
"""n Gaussian points seldom miss their quantiles by more than this over the root of n, in standard deviations."""
MOST_MISFIT = 0.45
"""Two equal groups that lie well apart miss them by more, however few their cells."""
MOST_TESTED = 2000


class Joins(NamedTuple):
    """A binary tree over m groups, from the bottom up. Join j is node m + j."""

    sides: np.ndarray
    odds: np.ndarray
    """That its two sides are different clusters."""


def joined(features: np.ndarray, graph: sparse.csr_array, degrees: np.ndarray, groups: np.ndarray) -> Joins:
    """Join the two groups with the least odds of being different clusters, again and again.

    The odds grow with their isolation, the inverse of the share of their similarity that is with each other, and with
    their contrast, the distance between their mean directions. `degrees` include similarity to cells outside `graph`.
    """
    links, volumes = contracted(graph, groups).toarray().astype(np.float64), np.bincount(groups, degrees)
    sums = group_means(features, groups) * np.bincount(groups)[:, None].astype(np.float64)
    directions, count = unit_rows(sums), len(volumes)

    def odds_of(rows: slice) -> np.ndarray:
        isolation = np.sqrt(volumes[rows, None] * volumes) / (links[rows] + UNSEEN_LINK)
        return isolation * np.maximum(2 - 2 * directions[rows] @ directions.T, 0) ** (CONTRAST_POWER / 2) / EVEN_ODDS

    table, nodes, gone = odds_of(slice(None)), np.arange(count), np.zeros(count, bool)
    np.fill_diagonal(table, np.inf)
    joins = Joins(np.empty((count - 1, 2), np.intp), np.empty(count - 1))
    for join in range(count - 1):
        kept, lost = divmod(int(table.argmin()), count)
        joins.sides[join], joins.odds[join] = (nodes[kept], nodes[lost]), table[kept, lost]
        for totals in (links, links.T, volumes, sums):
            totals[kept] += totals[lost]
        directions[kept], nodes[kept], gone[lost] = sums[kept] / np.linalg.norm(sums[kept]), count + join, True
        table[kept] = table[:, kept] = np.where(gone, np.inf, odds_of(slice(kept, kept + 1))[0])
        table[lost] = table[:, lost] = table[kept, kept] = np.inf
    return joins


def without_clouds(joins: Joins, points: np.ndarray, groups: np.ndarray) -> Joins:
    """Take the odds from splits that only cut up one Gaussian cloud, as a graph in few dimensions invites."""
    cells, odds, count = members(groups), joins.odds.copy(), len(joins.odds) + 1
    below = [[group] for group in range(count)]
    for first, second in joins.sides:
        below.append(below[first] + below[second])
    cloud = np.zeros(2 * count - 1, bool)
    for join in range(count - 2, -1, -1):
        node = count + join
        if odds[join] > 1 and not cloud[node]:
            cloud[node] = _is_gaussian(points, [cells[group] for group in below[node]])
        if cloud[node]:
            cloud[joins.sides[join]], odds[join] = True, refuted(odds[join])
    return Joins(joins.sides, odds)


def _is_gaussian(points: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether, in the direction of each part, the standardised quantiles are close to the normal law's."""
    every = -(-sum(map(len, parts)) // MOST_TESTED)
    sample = points[np.concatenate([part[::every] for part in parts])].astype(np.float64)
    sample -= sample.mean(axis=0)
    means = group_means(sample, np.repeat(np.arange(len(parts)), [len(part[::every]) for part in parts]))
    along = np.sort(means[:30] @ sample.T, axis=1)
    spread = along.std(axis=1, keepdims=True)
    expected = spread * ndtri((np.arange(len(sample)) + 0.5) / len(sample))
    allowed = np.clip(CHANCE_MISFIT / np.sqrt(len(sample)), GAUSSIAN_MISFIT, MOST_MISFIT)
    return bool((((along - expected) ** 2).mean(axis=1, keepdims=True) <= (allowed * spread) ** 2).all())


def refuted(odds: float) -> float:
    """Return odds below even, in the same order as these."""
    return odds / (1 + odds)


def inherited(joins: Joins) -> np.ndarray:
    """Return each join's odds, raised to those of any join below it: two clusters cannot be parted within one."""
    odds = np.append(np.zeros(len(joins.odds) + 1), joins.odds)
    for node, sides in enumerate(joins.sides, len(joins.odds) + 1):
        odds[node] = max(odds[node], *odds[sides])
    return odds[len(joins.odds) + 1 :]
