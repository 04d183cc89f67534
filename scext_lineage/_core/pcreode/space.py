"""The coordinates in which trees are built: principal axes, weighted by how much of each is signal."""

import numpy as np

from scext_lineage._core.geometry.neighbors import nearest

MOST_AXES = 50
MOST_WEIGHTED_AXES = 20
PROBES = 1500
MOST_NEIGHBORS = 15


def principal_coordinates(points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Return the points on the leading principal axes of the rows `sample`. Distances keep their units."""
    centre = points[sample].mean(axis=0, dtype=np.float64)
    centred = points[sample] - centre
    axes = np.linalg.svd(centred, full_matrices=False)[2].T if len(sample) < len(centre) else _eigenvectors(centred)
    return (points - centre.astype(np.float32)) @ axes[:, :MOST_AXES].astype(np.float32)


def signal_weights(sample: np.ndarray) -> np.ndarray:
    """Weight each axis by how much of it a cell shares with its neighbours; 0 drops it. `sample` is shuffled."""
    probes = sample[:PROBES]
    k = int(np.clip(np.sqrt(len(sample)) / 2, 2, MOST_NEIGHBORS))
    around = sample[nearest(sample, probes, k + 1).indices[:, 1:]].mean(axis=1, dtype=np.float64)
    variance = np.square(probes, dtype=np.float64).mean(axis=0)
    shared = np.clip((around * probes).mean(axis=0) / np.maximum(variance, variance.max() * 1e-12), 0.01, 1)
    weights = np.sqrt(shared / shared.max())
    weights[np.argsort(-shared * variance, kind="stable")[MOST_WEIGHTED_AXES:]] = 0
    return weights.astype(np.float32)


def weighted(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the coordinates in the space of the trees."""
    return np.compress(weights > 0, coordinates, axis=1) * weights[weights > 0]


def _eigenvectors(centred: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
