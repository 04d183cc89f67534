"""Places that may be end states."""

from collections.abc import Sequence

import numpy as np

from scext_lineage._core.pcreode.hulls import ENCLOSED_SHARE, MOST_CORNERS, corners
from scext_lineage._core.pcreode.offsets import feet
from scext_lineage._core.pcreode.routes import Routes, Tip
from scext_lineage._core.pcreode.views import View

CANDIDATE_SHARE = 0.55
"""Of the length that an end needs. One view may underrate by this much what the others bear out."""


def corner_tips(views: Sequence[View], least: np.ndarray, known: Sequence[int]) -> list[Tip]:
    """Return the corners of the data in any view, beyond the `known` rows. The bends of branches are among them."""
    tips: list[Tip] = []
    taken = np.zeros(len(views[0].points), bool)
    for view, length in zip(views, least, strict=True):
        for members in view.neighbors[corners(view.smoothed, np.array(known), CANDIDATE_SHARE * length)]:
            if taken[members].mean() < 0.5:
                tips.append(Tip(int(members[0]), members))
                taken[members] = True
    return tips


def farthest_tip(view: View, start: int) -> Tip:
    """Return the cells that lie farthest from the row `start`."""
    row = int(np.square(view.smoothed - view.smoothed[start]).sum(axis=1).argmax())
    return Tip(row, view.neighbors[row])


def enclosed_tips(view: View, routes: Routes, least: float) -> list[Tip]:
    """Return tips that lie far from the routes but are no corners, as in a bushy tree or in few dimensions."""
    bases, tips = feet(view.smoothed, routes, np.arange(len(routes.lateness))), list[Tip]()
    away = np.linalg.norm(view.smoothed - bases, axis=1)
    while ENCLOSED_SHARE * away[row := int(away.argmax())] > CANDIDATE_SHARE * least and len(tips) < MOST_CORNERS:
        tips.append(Tip(row, view.neighbors[row]))
        twig = Routes(np.zeros(2), np.array([bases[row], view.smoothed[row]]), np.array([-1, 0]), np.ones(1))
        others = feet(view.smoothed, twig, np.zeros(1, int))
        closer = np.linalg.norm(view.smoothed - others, axis=1)
        away, bases = np.minimum(away, closer), np.where((closer < away)[:, None], others, bases)
    return tips


def named_tips(view: View, start: int, groups: Sequence[np.ndarray]) -> list[Tip]:
    """Return, for each set of rows, its cells that lie farthest beyond the root and the other sets."""
    centres = np.array([view.smoothed[rows].mean(axis=0) for rows in groups])
    tips = []
    for number, rows in enumerate(groups):
        others = np.vstack([view.smoothed[start], np.delete(centres, number, axis=0)])
        # A cell among those of other groups may be mislabelled.
        purity = np.isin(view.neighbors[rows], rows).mean(axis=1)
        inside = rows[purity >= np.median(purity)]
        farthest = corners(np.vstack([others, view.smoothed[inside]]), np.arange(len(others)), 0, most=1)
        row = int(inside[max(farthest[0] - len(others), 0) if len(farthest) else 0])
        own = view.neighbors[row][np.isin(view.neighbors[row], rows)]
        tips.append(Tip(row, np.union1d(own, row) if len(rows) > 1 else view.neighbors[row]))
    return tips
