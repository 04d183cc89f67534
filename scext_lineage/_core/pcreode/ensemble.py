"""The default procedure, from cells' coordinates to scored trees."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.parallel import run_tasks, slices, stream
from scext_lineage._core.pcreode import ends
from scext_lineage._core.pcreode.cloud import is_cloud
from scext_lineage._core.pcreode.course import Steering, set_course
from scext_lineage._core.pcreode.depth import by_depth_alone
from scext_lineage._core.pcreode.pool import pooled_cells
from scext_lineage._core.pcreode.routes import Course, Routes, central_routes, sampled_routes
from scext_lineage._core.pcreode.run import Ensemble, Run
from scext_lineage._core.pcreode.score import score_matrix
from scext_lineage._core.pcreode.skeleton import skeleton
from scext_lineage._core.pcreode.space import tree_space
from scext_lineage._core.pcreode.thinning import for_every_cell, keep_in_pool, pooled_density
from scext_lineage._core.pcreode.views import View, views_of
from scext_lineage._core.statistics.depth import Counts

RUNS_PER_TASK = 8
COARSEST = 8
"""Runs draw up to this many times fewer cells than the default target leaves, so that they differ in scale."""
PROTECTED_SHARE = 0.4
"""Of the least length: a protected group need only lie off the way to the other ends."""


class Genes(NamedTuple):
    """What lies behind the coordinates."""

    many: bool = True
    """They are components of many genes, and not a panel of markers."""
    counts: Counts | None = None


class _Plan(NamedTuple):
    """What all runs share."""

    views: list[View]
    course: Course
    keep: np.ndarray
    coarsest: float
    seed: int


def grow_ensemble(points: np.ndarray, steering: Steering, genes: Genes, *, n_runs: int, seed: int) -> Ensemble:
    """Find routes to all candidate tips in `n_runs` ways, and let the runs decide together which tips are ends."""
    rng, n_named = stream(seed, 0), len(steering.named)
    pool = pooled_cells(points, [np.array([steering.start]), *steering.named, *steering.protected], rng)
    given = [np.flatnonzero(np.isin(pool.cells, own)) for own in (*steering.named, *steering.protected)]
    space = tree_space(points, pool.cells, protected=given, of_many_genes=genes.many, stages=steering.stages)
    views = views_of(space, pool.cells)
    view, smoothed = views[0], views[0].smoothed * np.float32(views[0].unit)
    density, radius = pooled_density(smoothed, pool, steering.thresholds[0])
    course, least = set_course(views, pool.cells, given, density, steering, rng)
    thresholds, keep = keep_in_pool(density, pool, (radius, *steering.thresholds[1:]), len(course.tips))

    plan = _Plan(views, course, keep, COARSEST if steering.thresholds[2] is None else 1, seed)
    batches = [range(n_runs)[part] for part in slices(n_runs, RUNS_PER_TASK)]
    outcomes = [one for batch in run_tasks(_routes, batches, plan, label="p-Creode runs") for one in batch]
    routes, drawn = map(list, zip(*outcomes, strict=True))

    tips = np.arange(len(course.tips))
    is_named, is_given = tips < n_named, tips < len(given)
    times = None if steering.stages is None else steering.stages[pool.cells]
    extra = np.where(is_given, PROTECTED_SHARE, ends.earliness(routes, course.tips, times))
    needed = np.outer(np.resize(least, n_runs), extra)
    jury, cloud = ends.Jury.of(routes, needed), not given and is_cloud(view, rng)
    agreed = tips == 0 if cloud else ends.agreed_ends(jury, is_named, ~is_given)
    # The order is good enough to tell a passing stage, but would keep sister branches apart from the start.
    course = course._replace(stages=None if times is None else view.average(times))
    central = central_routes(view, course, agreed.sum(), rng)
    if not cloud:
        agreed = ends.covering(ends.Jury.of([central], needed[:1]), agreed)
    jury, agreed = ends.without_doubtful(jury, agreed, is_given, view, central)
    if genes.counts is not None:
        hollow = tips[agreed][by_depth_alone(view, central, tips[agreed], pool.cells, genes.counts) & ~is_given[agreed]]
        cloud = cloud or len(hollow) == agreed.sum()
        agreed[hollow[1:] if cloud else hollow] = False
    found = [tips[own] for own in ends.verdicts(jury, agreed, is_named, rng)]

    # The first run is the one that is shown: it has the ends that are agreed on, and routes through the middle.
    routes[0], found[0] = central, tips[agreed]
    runs = [
        Run(tree, pool.cells[rows], np.where(tip < n_named, tip, -1), cloud)
        for tree, rows, tip in (skeleton(*run, smoothed, view.unit) for run in zip(routes, found, strict=True))
    ]
    share = np.zeros(len(points), np.float32)
    share[pool.cells] = np.bincount(np.concatenate(drawn), minlength=len(keep)) / n_runs
    density = for_every_cell(density, pool, smoothed, space.coordinates)
    scores = score_matrix([run.tree for run in runs])
    return Ensemble(space.coordinates, density, share, None, thresholds, runs, scores, best=0)


def _routes(numbers: range, plan: _Plan) -> list[tuple[Routes, np.ndarray]]:
    """Return each run's routes and the rows that it drew. Runs take turns with the views and the two kinds of cost."""
    found = []
    for number in numbers:
        rng, (turn, view) = stream(plan.seed, 2, number), divmod(number, len(plan.views))
        drawn = np.flatnonzero(rng.random(len(plan.keep)) < plan.keep / plan.coarsest ** rng.random())
        close = (turn + view) % 2 == 1
        found.append((sampled_routes(plan.views[view], plan.course, drawn, close=close, rng=rng), drawn))
    return found
