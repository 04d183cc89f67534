"""Steps 2 and 4 of a run: the routes from the root to every tip, through a sample of cells."""

from typing import NamedTuple

import numpy as np

from scext_lineage._core.compiled import kernel
from scext_lineage._core.geometry.kmeans import kmeans
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.pcreode.views import View

CENTRES_PER_END, FEWEST_CENTRES = 10, 30
"""Five for each branch of a binary tree."""
LATEST = 0.95
"""The quantile of the routes' lengths that counts as late, so that a few foreign cells do not make all others early."""
BACKWARDS = 0.5
"""In stages. A step back in time by more than this is taken only if there is no other way."""


class Tip(NamedTuple):
    """A place that may be an end state, in rows of the pool."""

    row: int
    members: np.ndarray
    """The cells that it is the average of."""


class Routes(NamedTuple):
    """The nodes on the routes. The first is the root, and the tips follow."""

    rows: np.ndarray
    positions: np.ndarray
    """In the run's own view."""
    parent: np.ndarray
    lateness: np.ndarray
    """For each tip: the length of its route, as a share of that to the latest cells."""


class Course(NamedTuple):
    """What routes must join, in rows of the pool."""

    start: int
    tips: list[Tip]
    stages: np.ndarray | None
    """Routes do not go back in these."""
    toll: np.ndarray
    """What a step at each cell costs, beyond its length."""


def sampled_routes(view: View, course: Course, drawn: np.ndarray, *, close: bool, rng: np.random.Generator) -> Routes:
    """Return the routes through the cells `drawn`. Each tip's cells are reweighted, as by a repeated experiment."""
    rows, tips = _nodes(course, drawn), course.tips
    members, sizes = np.concatenate([tip.members for tip in tips]), [len(tip.members) for tip in tips]
    weights, firsts = rng.exponential(size=(len(members), 1)), np.cumsum([0, *sizes[:-1]])
    positions = view.smoothed[rows]
    positions[1 : len(tips) + 1] = np.add.reduceat(view.points[members] * weights, firsts)
    positions[1 : len(tips) + 1] /= np.add.reduceat(weights, firsts)
    return _cheapest(course, rows, positions, close=close, through_tips=True)


def central_routes(view: View, course: Course, n_ends: int, rng: np.random.Generator) -> Routes:
    """Return the routes through the centres of small groups, which keep to the middle of the cells."""
    count = min(max(FEWEST_CENTRES, CENTRES_PER_END * n_ends), max(len(view.points) // 5, 1))
    centres = kmeans(view.smoothed, count, rng).centres
    rows = _nodes(course, nearest(view.smoothed, centres, 1).indices[:, 0])
    return _cheapest(
        course, rows, np.vstack([view.smoothed[rows[: -len(centres)]], centres]), close=True, through_tips=False
    )


def _nodes(course: Course, others: np.ndarray) -> np.ndarray:
    return np.concatenate([[course.start], [tip.row for tip in course.tips], others])


def _cheapest(course: Course, rows: np.ndarray, positions: np.ndarray, *, close: bool, through_tips: bool) -> Routes:
    """Let a step cost its squared length times the toll, or the fourth power to keep a route `close` to the cells."""
    products, tips = positions @ positions.T, np.arange(1, len(course.tips) + 1)
    parent, depth = np.full(len(rows), -1), np.zeros(len(rows), np.float32)
    stage = np.zeros(len(rows), np.float32) if course.stages is None else course.stages[rows]
    costs, toll = np.full(len(rows), np.inf, np.float32), course.toll[rows]
    _dijkstra(
        products, products.diagonal().copy(), toll, stage, close, 0 if through_tips else len(tips), costs, parent, depth
    )
    lateness = np.minimum(depth[tips] / (np.sort(depth)[int(LATEST * (len(depth) - 1))] or 1), 1)
    used = on_routes(parent, tips)
    return Routes(rows[used], positions[used], np.append(-1, (used.cumsum() - 1)[parent[used][1:]]), lateness)


def on_routes(parent: np.ndarray, tips: np.ndarray) -> np.ndarray:
    """Mark the nodes from node 0 to any of `tips`."""
    used, above = np.zeros(len(parent), bool), parent.tolist()
    used[0] = True
    for node in tips.tolist():
        while not used[node]:
            used[node], node = True, above[node]
    return used


@kernel
def _dijkstra(
    products: np.ndarray,
    norms: np.ndarray,
    toll: np.ndarray,
    stage: np.ndarray,
    fourth_power: bool,
    last_closed: int,
    costs: np.ndarray,
    parent: np.ndarray,
    depth: np.ndarray,
) -> None:
    """Search the complete graph from node 0, but not on from the nodes up to `last_closed`.

    A node that is done has a cost of -1.
    """
    here, cost, zero, one = 0, np.float32(0), np.float32(0), np.float32(1)
    bits = costs.view(np.uint32)  # in the same order as the floats, with -1 last; their minimum is a vector operation
    for _ in range(len(costs)):
        if here:
            above = parent[here]
            square = norms[here] + norms[above] - 2 * products[here, above]
            depth[here] = depth[above] + np.sqrt(square if square > 0 else 0)
        costs[here], row, own, own_toll, earliest = -1, products[here], norms[here], toll[here], stage[here] - BACKWARDS
        for other in range(0 if 0 < here <= last_closed else len(costs)):
            step = own + norms[other] - row[other] - row[other]
            step = step if step > zero else zero
            step *= (step if fourth_power else one) * (toll[other] if toll[other] > own_toll else own_toll)
            offered = cost + (step * np.float32(1e3) if stage[other] < np.float32(earliest) else step)
            known, linked = costs[other], parent[other]
            parent[other] = here if offered < known else linked
            costs[other] = offered if offered < known else known
        least = bits[0]
        for other in range(len(costs)):
            least = bits[other] if bits[other] < least else least
        here = 0
        while bits[here] != least:
            here += 1
        cost = costs[here]
