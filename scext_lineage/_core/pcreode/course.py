"""What the user has said, and from it the course that all runs follow: the root, and the tips that may be ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.pcreode.ends import least_lengths
from scext_lineage._core.pcreode.offsets import width_around
from scext_lineage._core.pcreode.routes import Course, Tip, central_routes
from scext_lineage._core.pcreode.tips import corner_tips, enclosed_tips, farthest_tip, named_tips
from scext_lineage._core.pcreode.views import View

LOOSENESS_TOLL, SPARSENESS_TOLL = 0.5, 0.25
"""Powers that keep routes to the main stream, and off the short cuts that doublets make."""
ORDER_STAGES = 30
"""A route may fall back by half of one of so many stages of the cells' order, which is about its noise."""


class Steering(NamedTuple):
    """Cells are rows of the coordinates."""

    start: int
    order: np.ndarray
    """How late each cell is, from 0 to 1."""
    roots: Sequence[np.ndarray] = ()
    """Sets of cells among which no end lies."""
    named: Sequence[np.ndarray] = ()
    """If there are any, these are the ends."""
    protected: Sequence[np.ndarray] = ()
    stages: np.ndarray | None = None
    """Sampling times."""
    resolution: float = 1.0
    thresholds: tuple[float | None, float | None, float | None] = (None, None, None)


def set_course(
    views: list[View],
    pool: np.ndarray,
    given: list[np.ndarray],
    density: np.ndarray,
    steering: Steering,
    rng: np.random.Generator,
) -> tuple[Course, np.ndarray]:
    """Return the course, whose first tips are those of the `given` rows, and the length an end needs in each view."""
    view, start = views[0], int((pool == steering.start).argmax())
    toll = view.looseness**LOOSENESS_TOLL * (density / np.median(density)) ** -SPARSENESS_TOLL
    tips = named_tips(view, start, given) if given else []
    course = Course(start, tips, ORDER_STAGES * view.average(steering.order[pool]), toll.astype(np.float32))
    if steering.named:
        return course, least_lengths(views)
    barred = density <= (steering.thresholds[1] or 0)
    for own in steering.roots:
        barred |= np.isin(pool, own)

    def add(found: list[Tip]) -> None:
        tips.extend(tip for tip in found if barred[tip.members].mean() <= 0.5)

    add(corner_tips(views, least_lengths(views) / steering.resolution, [start, *(tip.row for tip in tips)]))
    tips.extend([] if tips else [farthest_tip(view, start)])
    routes = central_routes(view, course, len(tips) // 2, rng)
    add(enclosed_tips(view, routes, least_lengths(views, width_around(view, routes))[0] / steering.resolution))
    if len(tips) > len(routes.lateness):
        routes = central_routes(view, course, len(tips) // 2, rng)
    return course, least_lengths(views, width_around(view, routes)) / steering.resolution
