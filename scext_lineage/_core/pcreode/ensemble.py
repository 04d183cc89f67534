"""The default procedure, from cells' coordinates to scored trees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scext_lineage._core.parallel import run_tasks, slices, stream
from scext_lineage._core.pcreode import ends
from scext_lineage._core.pcreode.cloud import is_cloud
from scext_lineage._core.pcreode.depth import by_depth_alone
from scext_lineage._core.pcreode.offsets import width_around
from scext_lineage._core.pcreode.pool import Pool, pooled_cells
from scext_lineage._core.pcreode.routes import Course, Routes, Tip, central_routes, sampled_routes
from scext_lineage._core.pcreode.run import Ensemble, Run
from scext_lineage._core.pcreode.score import score_matrix
from scext_lineage._core.pcreode.skeleton import skeleton
from scext_lineage._core.pcreode.space import tree_space
from scext_lineage._core.pcreode.thinning import for_every_cell, keep_in_pool, pooled_density
from scext_lineage._core.pcreode.tips import corner_tips, enclosed_tips, farthest_tip, named_tips
from scext_lineage._core.pcreode.views import View, views_of
from scext_lineage._core.statistics.depth import Counts

RUNS_PER_TASK = 8
COARSEST = 8
"""Runs draw up to this many times fewer cells than the target leaves: coarse routes keep to the main stream."""
POWERS = (2, 4)
PROTECTED_SHARE = 0.4
"""Of the least length: a protected group need only lie off the way to the other ends."""
TOLL = (0.5, 0.25)


class Genes(NamedTuple):
    """What lies behind the coordinates."""

    many: bool = True
    """They are components of many genes, and not a panel of markers."""
    counts: Counts | None = None


class Steering(NamedTuple):
    """What the user has said. Cells are rows of the coordinates."""

    start: int
    roots: Sequence[np.ndarray] = ()
    """Sets of cells among which no end lies."""
    named: Sequence[np.ndarray] = ()
    """If there are any, these are the ends."""
    protected: Sequence[np.ndarray] = ()
    stages: np.ndarray | None = None
    resolution: float = 1.0
    thresholds: tuple[float | None, float | None, float | None] = (None, None, None)


class _Plan(NamedTuple):
    """What all runs share."""

    views: list[View]
    course: Course
    keep: np.ndarray
    coarsest: float
    seed: int


def grow_ensemble(points: np.ndarray, steering: Steering, genes: Genes, *, n_runs: int, seed: int) -> Ensemble:
    """Find routes to all candidate tips in `n_runs` ways, and let the runs decide together which tips are ends."""
    rng = stream(seed, 0)
    pool = pooled_cells(points, [np.array([steering.start]), *steering.named, *steering.protected], rng)
    given = [np.flatnonzero(np.isin(pool.cells, own)) for own in (*steering.named, *steering.protected)]
    space = tree_space(points, pool.cells, protected=given, of_many_genes=genes.many, stages=steering.stages)
    views = views_of(space, pool.cells)
    view, smoothed = views[0], views[0].smoothed * np.float32(views[0].unit)
    density, radius = pooled_density(smoothed, pool, steering.thresholds[0])
    course, least = _course(views, pool, given, density, steering, rng)
    thresholds, keep = keep_in_pool(density, pool, (radius, *steering.thresholds[1:]), len(course.tips))

    plan = _Plan(views, course, keep, COARSEST if steering.thresholds[2] is None else 1, seed)
    batches = [range(n_runs)[part] for part in slices(n_runs, RUNS_PER_TASK)]
    outcomes = [one for batch in run_tasks(_routes, batches, plan, label="p-Creode runs") for one in batch]
    routes, drawn = map(list, zip(*outcomes, strict=True))

    numbers = np.arange(len(course.tips))
    is_named, is_given = numbers < len(steering.named), numbers < len(given)
    needed = np.outer(np.resize(least, n_runs), np.where(is_given, PROTECTED_SHARE, 1) * ends.earliness(routes))
    jury = ends.Jury.of(routes, needed)
    cloud = not given and is_cloud(view, rng)
    agreed = ends.surviving(jury, is_named, np.inf if cloud else 1)
    shown = central_routes(view, course, agreed.sum(), rng)
    if not cloud:
        agreed = ends.covering(ends.Jury.of([shown], jury.needed[:1]), agreed)
    jury, agreed = ends.without_echoes(jury, agreed, is_given, view, shown)
    if genes.counts is not None:
        hollow = numbers[agreed][
            by_depth_alone(view, shown, numbers[agreed], pool.cells, genes.counts) & ~is_given[agreed]
        ]
        cloud = cloud or len(hollow) == agreed.sum()
        agreed[hollow[1:] if cloud else hollow] = False
    tips = [np.flatnonzero(own) for own in ends.verdicts(jury, agreed, is_named, rng)]

    # The first run is the one that is shown: it has the ends that are agreed on, and routes through the middle.
    routes[0], tips[0], runs = shown, numbers[agreed], []
    for own, found in zip(routes, tips, strict=True):
        tree, rows, tip = skeleton(own, found, smoothed, view.unit)
        runs.append(Run(tree, pool.cells[rows], np.where(tip < len(steering.named), tip, -1), cloud))

    share = np.zeros(len(points), np.float32)
    share[pool.cells] = np.bincount(np.concatenate(drawn), minlength=len(keep)) / n_runs
    density, scores = (
        for_every_cell(density, pool, smoothed, space.coordinates),
        score_matrix([run.tree for run in runs]),
    )
    return Ensemble(space.coordinates, density, share, None, thresholds, runs, scores, best=0)


def _course(
    views: list[View],
    pool: Pool,
    given: list[np.ndarray],
    density: np.ndarray,
    steering: Steering,
    rng: np.random.Generator,
) -> tuple[Course, np.ndarray]:
    """Return the tips of the `given` rows and then those of the data, and the length that an end needs in each view."""
    view, start = views[0], int((pool.cells == steering.start).argmax())
    stages = None if steering.stages is None else steering.stages[pool.cells][view.neighbors].mean(axis=1)
    toll = view.looseness ** TOLL[0] * (density / np.median(density)) ** -TOLL[1]
    course = Course(start, named_tips(view, start, given) if given else [], stages, toll.astype(np.float32))
    least = ends.least_lengths(views) / steering.resolution
    if steering.named:
        return course, least
    barred = density <= (steering.thresholds[1] or 0)
    for own in steering.roots:
        barred |= np.isin(pool.cells, own)

    def add(tips: list[Tip]) -> None:
        course.tips.extend(tip for tip in tips if barred[tip.members].mean() <= 0.5)

    add(corner_tips(views, least, [start, *(tip.row for tip in course.tips)]))
    course.tips.extend([] if course.tips else [farthest_tip(view, start)])
    routes = central_routes(view, course, len(course.tips) // 2, rng)
    add(enclosed_tips(view, routes, ends.least_lengths(views, width_around(view, routes))[0] / steering.resolution))
    width = width_around(view, central_routes(view, course, len(course.tips) // 2, rng))
    return course, ends.least_lengths(views, width) / steering.resolution


def _routes(numbers: range, plan: _Plan) -> list[tuple[Routes, np.ndarray]]:
    found = []
    for number in numbers:
        rng, (turn, view) = stream(plan.seed, 2, number), divmod(number, len(plan.views))
        drawn = np.flatnonzero(rng.random(len(plan.keep)) < plan.keep / plan.coarsest ** rng.random())
        close = POWERS[(turn + view) % len(POWERS)] == 4
        found.append((sampled_routes(plan.views[view], plan.course, drawn, close=close, rng=rng), drawn))
    return found
