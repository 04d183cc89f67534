"""The coordinates in which cells are written as mixtures of their neighbours."""

import numpy as np

from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.geometry.pca import principal_axes

MOST_COMPONENTS = 50
MOST_SAMPLED = 3000
WEIGHTING_ROUNDS = 3
WHITENING = 0.75
LIFT = 0.5
NEGLIGIBLE = 1e-5


def principal_components(points: np.ndarray) -> np.ndarray:
    """Centre and rotate the points, with a total variance of 1. Identical points give one column of zeros."""
    points = points - points.mean(axis=0, dtype=np.float64).astype(np.float32)
    if not (points != points[0]).any():
        return np.zeros((len(points), 1), np.float32)
    points /= max(points.max(), -points.min())
    if points.shape[1] > 4 * MOST_COMPONENTS:
        points = principal_axes(points, MOST_COMPONENTS).project(points)
    variances, axes = np.linalg.eigh((points.T @ points).astype(np.float64) / len(points))
    kept = np.flatnonzero(variances > NEGLIGIBLE * variances[-1])[::-1][:MOST_COMPONENTS]
    return points @ (axes[:, kept] / np.sqrt(variances[kept].sum())).astype(np.float32)


def weighted_features(components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Weigh each component by how far neighbours agree on it, and give each cell unit length.

    Variance alone lets one large component decide who is a neighbour, and lets many noisy ones blur it. A constant
    extra column keeps cells near the centre close to one another when their lengths are made equal.
    """
    sample = components[rng.permutation(len(components))[:MOST_SAMPLED]]
    k = min(int(np.clip(0.6 * np.sqrt(len(sample)), 5, 20)), max(1, len(sample) // 3))
    variances = np.einsum("ij,ij->j", components, components) / len(components) + np.finfo(np.float32).tiny
    weights = np.ones_like(variances)
    for _ in range(WEIGHTING_ROUNDS):
        around = sample[neighbors(unit_rows(sample * weights), k).indices].mean(axis=1)
        agreement = (sample * around).sum(axis=0) / ((sample * sample).sum(axis=0) + variances)
        weights = np.clip(agreement, 0.01, 1) / variances ** (WHITENING / 2)
    features = np.full((len(components), len(weights) + 1), LIFT, np.float32)
    np.multiply(components, weights / np.sqrt(weights**2 @ variances), out=features[:, :-1])
    return unit_rows(features)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; rows of zeros stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.where(lengths > 0, lengths, 1)[:, None]
