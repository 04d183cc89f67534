"""The evidence that two groups of cells are different clusters, and the tree that joins groups by it."""

from typing import Any, NamedTuple

import numpy as np

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.geometry.weights import unit_rows
from scext_lineage._core.soptsc.borders import group_sums
from scext_lineage._core.soptsc.pieces import Links, contracted
from scext_lineage._core.soptsc.shapes import Rows, gap_depth, is_gaussian

CONTRAST_POWER = 3
"""How contrast counts beside isolation. Accuracy is level from 2.5 to 5."""
EVEN_ODDS = 16
"""The evidence at which about half of all splits part published cell types. Accuracy is level from 16 to 26."""
LEAST_COHESION = 4
"""Pieces of pure noise, and stray cells, have less than this many times as much similarity within as between."""
GAP_COHESION = 16
GAP_DEPTH = 3
"""Groups this far apart in the graph, with so deep a dip in density between them, are two however alike they are."""
UNSEEN_LINK = 0.02
"""Groups that share no similarity count as sharing half a link, as a count of zero stands for a half."""


class Joins(NamedTuple):
    """A binary tree over m groups, from the bottom up. Join j is node m + j."""

    sides: np.ndarray
    odds: np.ndarray
    """That its two sides are different clusters."""


def joined(features: np.ndarray, graph: Links, degrees: np.ndarray, groups: np.ndarray) -> Joins:
    """Join the two groups with the least odds of being different clusters, again and again.

    The odds grow with their isolation, the inverse of the share of their similarity that is with each other, and with
    their contrast, the distance between their mean directions. Isolated groups with an empty gap between them need no
    contrast. `degrees` include similarity to cells outside `graph`.
    """
    links, volumes = contracted(graph, groups).matrix().toarray().astype(np.float64), np.bincount(groups, degrees)
    sums = group_sums(features, groups)
    directions, cells, count = unit_rows(sums), members(groups), len(volumes)

    def cohesion(group: int, others: Any) -> np.ndarray:
        return np.minimum(links[group, group], links[others, others]) / (links[group, others] + UNSEEN_LINK)

    def odds_of(group: int, others: np.ndarray) -> np.ndarray:
        isolation = np.sqrt(volumes[group] * volumes[others]) / (links[group, others] + UNSEEN_LINK)
        contrast = np.sqrt(np.maximum(2 - 2 * (directions @ directions[group])[others], 0))
        found, whole = isolation * contrast**CONTRAST_POWER / EVEN_ODDS, cohesion(group, others) / LEAST_COHESION
        return np.where(whole < 1, np.minimum(found, whole), found)

    table, nodes, left = np.full((count, count), np.inf), np.arange(count), np.arange(count)
    for group in range(1, count):
        table[group, :group] = table[:group, group] = odds_of(group, left[:group])
    sides: list[tuple[int, int]] = []
    odds: list[float] = []
    while len(left) > 1:
        kept, lost = divmod(int(table.argmin()), count)
        pair = nodes[kept], nodes[lost]
        apart = cohesion(kept, lost) / GAP_COHESION
        if table[kept, lost] <= 1 < apart and (depth := gap_depth(features, cells[kept], cells[lost]) / GAP_DEPTH) > 1:
            table[kept, lost] = table[lost, kept] = min(apart, depth)
            continue
        sides.append(pair)
        odds.append(table[kept, lost])
        for totals in (links, links.T, volumes, sums):
            totals[kept] += totals[lost]
        directions[kept], nodes[kept] = sums[kept] / np.linalg.norm(sums[kept]), count + len(odds) - 1
        cells[kept], left = np.append(cells[kept], cells[lost]), left[left != lost]
        table[kept, left] = table[left, kept] = odds_of(kept, left)
        table[lost] = table[:, lost] = table[kept, kept] = np.inf
    return Joins(np.array(sides, np.intp).reshape(-1, 2), np.array(odds))


def without_clouds(joins: Joins, rows: Rows, features: np.ndarray, groups: np.ndarray) -> Joins:
    """Take the support from splits that only cut up one Gaussian cloud, as a graph in few dimensions invites.

    Many types can be spread like one cloud, so a split across a gap stands.
    """
    count, odds, supported = len(joins.odds) + 1, joins.odds.copy(), inherited(joins) > 1
    below = [[cells] for cells in members(groups)]
    for first, second in joins.sides:
        below.append(below[first] + below[second])
    in_cloud = np.zeros(2 * count - 1, bool)
    for join in np.flatnonzero(supported)[::-1]:
        if in_cloud[count + join] or is_gaussian(rows, below[count + join]):
            in_cloud[joins.sides[join]] = True
            if (
                odds[join] > 1
                and gap_depth(features, *(np.concatenate(below[side]) for side in joins.sides[join])) <= GAP_DEPTH
            ):
                odds[join] = refuted(odds[join])
    return Joins(joins.sides, odds)


def refuted(odds: float) -> float:
    """Return odds below even, in the same order as these."""
    return odds / (1 + odds)


def inherited(joins: Joins) -> np.ndarray:
    """Return each join's odds, raised to those of any join below it: two clusters cannot be parted within one."""
    odds = np.append(np.zeros(len(joins.odds) + 1), joins.odds)
    for node, sides in enumerate(joins.sides, len(joins.odds) + 1):
        odds[node] = max(odds[node], *odds[sides])
    return odds[len(joins.odds) + 1 :]


def totals(sides: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the groups' values, followed by their sum below each join."""
    found = np.concatenate([values, values[1:]])
    for node, (first, second) in enumerate(sides.tolist(), len(values)):
        found[node] = found[first] + found[second]
    return found
