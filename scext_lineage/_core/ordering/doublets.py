"""Cells that look like two others added up, and would join distant stages by a short cut."""

import numpy as np

from scext_lineage._core.geometry.nearest import nearest

AVERAGED = 8
VOTERS = 20
MADE_UP_SHARE = 0.8
"""Where half of all points are made-up doublets, real ones at a rate of 10% have a share of 0.9 among neighbours."""


def like_doublets(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark the points that lie mostly among midpoints of random pairs. A sparse, straight stretch is marked too."""
    size = len(points)
    if size < 4 * VOTERS:
        return np.zeros(size, bool)
    signal = points[nearest(points, points, AVERAGED).indices].mean(axis=1)
    one, other = rng.integers(size, size=(2, size))
    # With the noise of one whole cell: a plain mean has less, and would be near to every cell.
    made_up = points[one] + (signal[other] - signal[one]) / 2
    voters = nearest(np.vstack([points, made_up]), points, VOTERS + 1).indices[:, 1:]
    return (voters >= size).mean(axis=1) >= MADE_UP_SHARE
