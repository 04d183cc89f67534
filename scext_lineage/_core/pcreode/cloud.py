"""Telling one cloud of cells, whose corners mean nothing, from data that has a shape."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.pcreode.views import View

ELONGATED = 3
"""Cells that spread this many times as far in one direction as in any other lie along a path."""
AXES, CELLS, NEIGHBOR = 5, 1500, 5
"""Crowding is measured by the distance to a near neighbour, which says little in more dimensions."""
LEAST_SHAPE = 0.15
"""In nats: a little less than what sets a uniform stretch apart from a Gaussian one."""
STANDARD_ERRORS = 4


def is_cloud(view: View, rng: np.random.Generator) -> bool:
    """Tell whether the cells are no more crowded together than a Gaussian cloud of the same size and spread."""
    axes = principal_axes(view.points, AXES)
    spreads = np.sqrt(axes.variances[axes.variances > 0])
    if len(spreads) < 2 or spreads[0] > ELONGATED * spreads[1]:
        return False
    cells = axes.project(view.points[:CELLS])[:, : len(spreads)] / spreads.astype(np.float32)
    twin, k = rng.standard_normal(cells.shape, np.float32), min(NEIGHBOR + 1, len(cells))
    own, gaussian = (np.log(nearest(one, one, k).distances[:, -1] + 1e-6).mean() for one in (cells, twin))
    return bool(len(spreads) * (gaussian - own) < LEAST_SHAPE + STANDARD_ERRORS / np.sqrt(len(cells)))
