"""Telling one cloud of cells, whose corners mean nothing, from data that has a shape."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.pcreode.views import View

ELONGATED = 3
"""Cells that spread this many times as far in one direction as in any other lie along a path."""
AXES, CELLS, NEIGHBOR = 5, 1500, 5
LEAST_SHAPE = 0.15
"""In nats: a little less than what sets a uniform stretch apart from a Gaussian one."""


def shape(view: View, rng: np.random.Generator) -> tuple[float, float]:
    axes = principal_axes(view.points, AXES)
    spreads = np.sqrt(axes.variances[axes.variances > 0])
    cells = axes.project(view.points[:CELLS])[:, : len(spreads)] / spreads.astype(np.float32)
    k = min(NEIGHBOR + 1, len(cells))
    twin = rng.standard_normal(cells.shape, np.float32)
    own, gaussian = (np.log(nearest(one, one, k).distances[:, -1] + 1e-6).mean() for one in (cells, twin))
    return spreads[0] / spreads[min(1, len(spreads) - 1)] if len(spreads) > 1 else np.inf, len(spreads) * (
        gaussian - own
    )


def is_cloud(view: View, rng: np.random.Generator) -> bool:
    """Tell whether the cells are no more crowded together than a Gaussian cloud of the same size and spread."""
    elongation, negentropy = shape(view, rng)
    return bool(elongation < ELONGATED and negentropy < LEAST_SHAPE + 4 / np.sqrt(min(len(view.points), CELLS)))
