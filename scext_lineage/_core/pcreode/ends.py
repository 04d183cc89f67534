"""Step 3: end states, which are the states that cannot be mixed from the cells on the way to all the others."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from scext_lineage._core.parallel import in_threads
from scext_lineage._core.pcreode.hulls import own_lengths
from scext_lineage._core.pcreode.offsets import blur, echo
from scext_lineage._core.pcreode.pool import UNIFORM_CELLS
from scext_lineage._core.pcreode.routes import LATEST, Routes, Tip
from scext_lineage._core.pcreode.views import View

LEAST_LENGTH, USUAL_NOISE, NOISE_POWER = 0.77, 0.15, 0.4
"""In spreads of the data, an end needs this length of its own at the noise of real data, and less where it is lower."""
LEAST_NOISE = 0.02
"""In one or two dimensions, neighbours are so near that averaging them shows hardly any of the noise."""
CLEAR_WIDTHS = 4.5
"""A branch of this many widths is an end however small beside the whole. With few cells, gaps ask for more."""
LATENESS_POWER = 0.7
"""A state that lies beside the root is more often a phase of the cycle, a batch or a doublet than a fate."""
EARLIEST_SAMPLED = 0.5
"""A state that later samples lack is mostly a passing one, but a long branch stays an end however early it is."""
MEAN_POWER = 0.3
"""Runs are averaged nearly geometrically: a tip that some of them pass on their way is no end."""
PANEL = 3
"""Every third run makes a first choice, which all runs then correct. It must not divide the number of views."""
RIVALS = 20
LEFT_ASIDE = 1.25
"""Times the length that an end needs: no run would doubt such a tip, had it taken the routes that are shown."""
MOST_DISCOUNT = 0.45
"""For an echo or a blur. A main branch is long enough to bear it."""
RESOLUTION_SCATTER = 0.4
"""Of its logarithm between the runs, so that an end that barely passes has little support."""


class Jury(NamedTuple):
    """Several runs' routes to the same tips, stacked."""

    positions: np.ndarray
    parent: np.ndarray
    tips: np.ndarray
    """Runs by tips: their nodes."""
    needed: np.ndarray
    """Runs by tips: the length of its own that makes each an end."""

    @classmethod
    def of(cls, runs: Sequence[Routes], needed: np.ndarray) -> "Jury":
        """Stack the runs."""
        firsts = np.cumsum([0, *(len(run.rows) for run in runs[:-1])])
        parents = [np.append(-1, run.parent[1:] + first) for run, first in zip(runs, firsts, strict=True)]
        tips = firsts[:, None] + np.arange(1, needed.shape[1] + 1)
        return cls(np.vstack([run.positions for run in runs]), np.concatenate(parents), tips, needed)

    def strengths(self, kept: np.ndarray, tip: int) -> np.ndarray:
        """Return, for each run, the tip's own length beside the `kept` tips over what it needs."""
        return own_lengths(self.positions, self.parent, self.tips, kept, tip) / self.needed[:, tip]

    def strength(self, kept: np.ndarray, tip: int) -> float:
        """Return the mean of the `strengths`."""
        return float(np.mean(self.strengths(kept, tip) ** MEAN_POWER) ** (1 / MEAN_POWER))


def least_lengths(views: Sequence[View], width: float = np.inf) -> np.ndarray:
    """Return the length of its own that a late tip needs in each view, given the branches' `width` in the first."""
    noise = np.maximum([view.noise for view in views], LEAST_NOISE)
    clear = CLEAR_WIDTHS * max(width, LEAST_NOISE) * np.sqrt(max(UNIFORM_CELLS / len(views[0].points), 1))
    return np.minimum(LEAST_LENGTH * (noise / USUAL_NOISE) ** NOISE_POWER, clear * noise / noise[0])


def earliness(runs: Sequence[Routes], tips: Sequence[Tip], stages: np.ndarray | None) -> np.ndarray:
    """Return how many times more length each tip needs than a late one, by its routes and its cells' `stages`."""
    lateness = np.mean([run.lateness for run in runs], axis=0)
    if stages is not None:
        sampled = np.array([stages[tip.members].mean() for tip in tips]) / (np.quantile(stages, LATEST) or 1.0)
        lateness *= np.clip(sampled, EARLIEST_SAMPLED, 1)
    return np.maximum(lateness, 0.01) ** -LATENESS_POWER


def agreed_ends(jury: Jury, fixed: np.ndarray, movable: np.ndarray) -> np.ndarray:
    """Mark the tips that are ends, which include the `fixed` ones. `movable` ones may yield to better tips nearby."""
    panel = jury._replace(tips=jury.tips[::PANEL], needed=jury.needed[::PANEL])
    kept = _surviving(panel, np.ones(len(fixed), bool), fixed)
    places = jury.positions[jury.tips[0]]
    for tip in np.flatnonzero(kept & movable):
        kept[tip] = False
        rivals = np.flatnonzero(~kept)
        rivals = rivals[np.argsort(np.square(places[rivals] - places[tip]).sum(axis=1), kind="stable")[:RIVALS]]
        kept[_successors(panel, kept, rivals.tolist())] = True
    return _surviving(jury, _readmitted(jury, _surviving(jury, kept, fixed), 1), fixed)


def _successors(jury: Jury, kept: np.ndarray, rivals: list[int]) -> list[int]:
    """Return the two `rivals` that are most clearly ends beside each other, or else the strongest one.

    The last tip of a state to be left need not be its best, and one that lies between two fates can hide both.
    """
    alone = dict(zip(rivals, in_threads(lambda tip: jury.strength(kept, tip), rivals), strict=True))
    strong = sorted((tip for tip in rivals if alone[tip] >= 1), key=lambda tip: -alone[tip])
    best, least = [max(rivals, key=lambda tip: alone[tip])], 1.0
    for one, other in combinations(strong, 2):
        both = kept.copy()
        both[[one, other]] = True
        if alone[other] > least and (weaker := min(jury.strength(both, one), jury.strength(both, other))) > least:
            best, least = [one, other], weaker
    return best


def _surviving(jury: Jury, kept: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Drop the weakest of the `kept` tips that are not `fixed`, until all are strong enough or one is left."""
    known = np.where(fixed | ~kept, np.inf, 0)
    # Dropping a tip can only strengthen the others, so that an earlier value is a lower bound.
    while known[tip := int(known.argmin())] < 1 and kept.sum() > 1:
        known[tip] = max(jury.strength(kept, tip), known[tip])
        if known[tip] < 1 and known[tip] <= known.min():
            kept[tip], known[tip] = False, np.inf
    return kept


def covering(shown: Jury, kept: np.ndarray) -> np.ndarray:
    """Add the tips that the tree which is `shown` would leave far aside, as it would one half of a ring."""
    return _readmitted(shown, kept.copy(), LEFT_ASIDE)


def _readmitted(jury: Jury, kept: np.ndarray, least: float) -> np.ndarray:
    chances = np.where(kept, 0, np.inf)
    while chances[tip := int(chances.argmax())] >= least:
        chances[tip] = min(jury.strength(kept, tip), chances[tip])
        if chances[tip] >= max(least, chances.max()):
            kept[tip], chances[tip] = True, 0
    return kept


def without_doubtful(
    jury: Jury, kept: np.ndarray, fixed: np.ndarray, view: View, routes: Routes
) -> tuple[Jury, np.ndarray]:
    """Discount the `kept` tips by their echo or blur beside the `routes`, and drop those that then fall short."""
    kept, discounts = kept.copy(), np.ones(len(kept))
    for tip in np.flatnonzero(kept & ~fixed).tolist():
        if kept.sum() > 1 and (strength := jury.strength(kept, tip)) * (1 - MOST_DISCOUNT) < 1:
            others = np.setdiff1d(np.flatnonzero(kept), tip)
            found = max(echo(view, routes, others, tip), blur(view, routes, others, tip))
            discounts[tip] -= min(found, MOST_DISCOUNT)
            kept[tip] = found == 0 or strength * discounts[tip] >= 1
    return jury._replace(needed=jury.needed / discounts), kept


def verdicts(jury: Jury, agreed: np.ndarray, fixed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return runs by tips: the ends that each run finds by itself, beside those that are `agreed` on."""
    strengths = np.column_stack(in_threads(lambda tip: jury.strengths(agreed, tip), range(len(agreed))))
    strengths *= np.exp(RESOLUTION_SCATTER * rng.standard_normal((len(strengths), 1)))
    found = ((strengths >= 1) & agreed) | fixed
    # Further tips may be one and the same state, so that a run takes only its strongest.
    runs, further = np.arange(len(strengths)), np.where(agreed, 0, strengths).argmax(axis=1)
    found[runs, further] |= strengths[runs, further] >= 1
    found[runs, np.where(agreed, strengths, -1).argmax(axis=1)] = True
    return found
