"""How the cells lie around the routes, and what that says of a tip."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.pcreode.routes import Routes, on_routes
from scext_lineage._core.pcreode.views import View, widest_spread
from scext_lineage._core.trajectory.tree import tree_of

LEAST_WAY = 1.0
"""In spreads of the data. For a branch that leaves nearer to the root, the shifted cells there may be its own start."""
ECHOING_NEIGHBORHOODS = 4
"""An echo is the mean over so many, since it takes a population and not a few odd cells."""
CHANCE_ECHO = 0.4
"""The noisiest cells of any state lie this share of a tip's offset in its direction."""
CLEAR_SCATTERS = 4
"""Two states that lie so many standard deviations apart share only 2% of their cells."""


def feet(points: np.ndarray, routes: Routes, tips: np.ndarray) -> np.ndarray:
    """Return the nearest place to each point on the routes to `tips`, of which there is at least one."""
    nodes = np.flatnonzero(on_routes(routes.parent, 1 + tips))[1:]
    tree = tree_of(routes.positions, np.column_stack([routes.parent[nodes], nodes]), 0)[0]
    return tree.between(tree.positions, *tree.project(points)[:2])


def width_around(view: View, routes: Routes) -> float:
    """Return the scatter of the cells around all routes, in its widest direction."""
    return widest_spread(view.points - feet(view.points, routes, np.arange(len(routes.lateness))))


def blur(view: View, routes: Routes, others: np.ndarray, tip: int) -> float:
    """Return how far, from 0 to 1, a tip is from standing clear of the cells where its route leaves the `others`."""
    place = routes.positions[None, 1 + tip]
    base = feet(place, routes, others)
    count, offset = min(ECHOING_NEIGHBORHOODS * view.neighbors.shape[1], len(view.points)), (place - base)[0]
    near = nearest(view.smoothed, base, count).indices[0]
    shares = (view.points[near] - feet(view.smoothed[near], routes, others)) @ offset / (offset @ offset or 1.0)
    return 1 - max(CLEAR_SCATTERS * float(shares.std()), 1) ** -0.5


def echo(view: View, routes: Routes, others: np.ndarray, tip: int) -> float:
    """Return how far, beyond chance, cells at the root stray from the routes to the `others` the way this tip does.

    The cell cycle, a batch or depth shift the earliest cells too, whereas a fate's genes are its own.
    """
    place, root = routes.positions[None, 1 + tip], routes.positions[0]
    base, own = feet(place, routes, others), feet(view.smoothed, routes, others)
    offset, count = (place - base)[0], ECHOING_NEIGHBORHOODS * view.neighbors.shape[1]
    if np.linalg.norm(base - root) < LEAST_WAY:
        return 0.0
    early = np.linalg.norm(own - root, axis=1) < np.linalg.norm(own - base, axis=1) / 2
    offsets = view.smoothed[early] - own[early]
    to_its_route = np.linalg.norm(view.smoothed[early] - feet(view.smoothed[early], routes, np.array([tip])), axis=1)
    shares = offsets[to_its_route > 0.99 * np.linalg.norm(offsets, axis=1)] @ offset / (offset @ offset or 1.0)
    return max(float(np.sort(shares)[-count:].sum()) / count - CHANCE_ECHO, 0.0) / (1 - CHANCE_ECHO)
