"""Groups of genes whose trends over a tree have one shape."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from scext_lineage._core.geometry.groups import group_means, renumbered
from scext_lineage._core.statistics.differences import ROUNDING
from scext_lineage._core.statistics.moments import Moments

ALIKE = 0.75
"""Modules whose shapes correlate more closely are one, as in WGCNA's tutorials."""
LEAST_GENES = 3
"""Fewer genes are no module; they join the nearest."""
MOST_MODULES = 200
"""The first cut: more than a tree of 50 ends has branches, so that each can have its own."""
SETTLING_STEPS = 20


class Shapes(NamedTuple):
    profiles: np.ndarray
    """Genes by stages: centred, weighted and of unit length, so that products are correlations."""
    weights: np.ndarray
    signal: np.ndarray
    """Each profile's variance over what the cells' scatter alone would give it."""


def trend_shapes(stages: Moments) -> Shapes:
    """Weigh stages by the root of their size: a rare branch must count, and a crowded trunk must not decide all."""
    weights = np.sqrt(stages.sizes) / np.sqrt(stages.sizes).sum()
    centred = stages.means - weights @ stages.means
    variance = weights @ centred**2
    variance[variance <= ROUNDING * (weights @ stages.means**2)] = 0
    noise = weights @ (stages.scatter / np.maximum(stages.sizes * (stages.sizes - 1), 1)[:, None])
    profiles = centred.T * np.sqrt(weights) / np.sqrt(np.where(variance > 0, variance, np.inf))[:, None]
    return Shapes(profiles, weights, variance / np.maximum(noise, np.finfo(np.float32).tiny))


def find_modules(profiles: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's module and the modules' shapes. Without `count`, join modules until no two are alike."""
    labels = np.zeros(len(profiles), np.intp)
    if len(profiles) > 1:
        labels = renumbered(fcluster(ward(profiles), count or MOST_MODULES, "maxclust"))
    for _ in range(SETTLING_STEPS):
        if count is None:
            labels = _joined(profiles, labels)
        nearest = (profiles @ _centres(profiles, labels).T).argmax(axis=1)
        if np.array_equal(nearest, labels) or (count and len(np.unique(nearest)) <= labels.max()):
            break
        labels = renumbered(nearest)
    return labels, _centres(profiles, labels)


def _centres(profiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    centres = group_means(profiles, labels)
    return centres / np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), ROUNDING)


def _joined(profiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    while labels.max() > 0:
        centres, sizes = _centres(profiles, labels), np.bincount(labels)
        likeness = centres @ centres.T - 3 * np.eye(len(centres))
        if likeness.max() <= ALIKE:
            if sizes.min() >= LEAST_GENES or len(labels) < LEAST_GENES * len(sizes):
                break
            likeness[sizes >= LEAST_GENES] = -3
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        labels = renumbered(np.where(labels == first, second, labels))
    return labels
