"""Ends that sequencing depth alone has made."""

import numpy as np
from scipy import sparse

from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.pcreode.offsets import feet
from scext_lineage._core.pcreode.routes import Routes
from scext_lineage._core.pcreode.views import View
from scext_lineage._core.statistics.depth import Counts, differ_in_depth_alone
from scext_lineage._core.statistics.moments import group_moments

NEAR_CELLS = 1000
"""Cells are drawn from so many, since the very nearest share the noise of some genes."""
COMPARED_CELLS = 100
"""On each side: enough to show a doubling of any gene that half of the cells express."""


def by_depth_alone(view: View, routes: Routes, tips: np.ndarray, pool: np.ndarray, counts: Counts) -> np.ndarray:
    """Mark the `tips` whose cells differ from those where their route leaves the others in depth, but in no gene."""
    places, bases = routes.positions[1 + tips], [routes.positions[:1]]
    if len(tips) > 1:
        bases = [feet(routes.positions[[1 + tip]], routes, tips[tips != tip]) for tip in tips]
    marks = np.vstack([places, *bases])
    near = nearest(view.smoothed, marks, min(NEAR_CELLS, len(pool))).indices.reshape(2, len(tips), -1)
    sides = []
    for tip in range(len(tips)):
        # A rare tip has few cells, which must not be outvoted by those of its base.
        rows = np.unique(near[:, tip])
        side = nearest(marks[[tip, len(tips) + tip]], view.smoothed[rows], 1).indices[:, 0]
        sides.append([pool[rows[side == own][:COMPARED_CELLS]] for own in (0, 1)])
    cells = np.unique(np.concatenate([own for pair in sides for own in pair]))
    blocks, n_genes = counts(cells)
    values, found = sparse.vstack(list(blocks), format="csr"), []
    for pair in sides:
        labels = np.repeat([0, 1], [len(own) for own in pair])
        moments = group_moments([values[cells.searchsorted(np.concatenate(pair))]], labels, n_genes, 2)
        found.append(differ_in_depth_alone(moments))
    return np.array(found)
