"""Symmetric non-negative factorisation of a similarity matrix."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from scext_lineage._core.parallel import stream

MOST_DENSE = 500
MOST_STEPS = 300
SETTLED = 1e-3
"""A step that changes H by less than this share of its size moves next to no cell."""
OPENING = 0.02
"""The share that every cluster has of every cell at the start, since multiplicative updates cannot leave zero."""
TINY = 1e-12


class Spectrum(NamedTuple):
    """The leading eigenpairs of a symmetric matrix, from the largest value down."""

    values: np.ndarray
    vectors: np.ndarray


def leading_spectrum(matrix: Any, count: int) -> Spectrum:
    """Return up to `count` eigenpairs of a dense or sparse matrix."""
    if matrix.shape[0] <= max(MOST_DENSE, 2 * count):
        values, vectors = np.linalg.eigh((matrix.toarray() if sparse.issparse(matrix) else matrix).astype(np.float64))
    else:
        values, vectors = eigsh(matrix.astype(np.float64), count, which="LA", v0=stream(0).random(matrix.shape[0]))
    return Spectrum(values[::-1][:count], vectors[:, ::-1][:, :count])


def factor(k: int, similarity: Any, spectrum: Spectrum) -> np.ndarray:
    """Lower `|S - HH'|` over H >= 0 with `k` columns, from the larger-signed half of each eigenvector (NNDSVD)."""
    vectors = spectrum.vectors[:, :k] * np.sqrt(np.abs(spectrum.values[:k]))
    start = np.maximum(vectors * np.where((vectors * np.abs(vectors)).sum(axis=0) < 0, -1, 1), 0)
    found = (start + OPENING * start.max()).astype(np.float32)
    for _ in range(MOST_STEPS):
        change = found * (0.5 * (similarity @ found) / (found @ (found.T @ found) + TINY) - 0.5)
        found = np.maximum(found + change, TINY)  # denormal numbers are slow
        if np.vdot(change, change) < SETTLED**2 * np.vdot(found, found):
            break
    return found
