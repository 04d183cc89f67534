"""The paper's two bounds on the number of clusters, from the consensus of factorisations."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from scext_lineage._core.parallel import run_tasks
from scext_lineage._core.soptsc.factorisation import Spectrum, factor, leading_spectrum
from scext_lineage._core.soptsc.pieces import Links, contracted

MOST_CLUSTERS = 20
TRUNCATION = 0.3
NEAR_ZERO = 1e-5
"""These three are the authors' values."""
MOST_EIGENVALUES = 100


class Bounds(NamedTuple):
    """The bounds, and the smallest eigenvalues of the normalised Laplacians of the consensus and of S."""

    lower: int
    upper: int
    consensus_eigenvalues: np.ndarray
    eigenvalues: np.ndarray


def cell_bounds(similarity: sparse.csr_array) -> Bounds:
    """Return the bounds as the paper finds them, from factorisations of S itself."""
    return _bounds(similarity, _normalised(similarity), np.ones(similarity.shape[0]))


def group_bounds(similarity: sparse.csr_array, groups: np.ndarray) -> Bounds:
    """Return the bounds from the similarity between small groups of cells, which costs next to nothing."""
    between = _normalised(contracted(Links.of(similarity), groups).matrix()).toarray().astype(np.float32)
    return _bounds(between, between, np.bincount(groups))


def _bounds(similarity: Any, normalised: Any, sizes: np.ndarray) -> Bounds:
    counts = range(min(2, len(sizes)), min(MOST_CLUSTERS, len(sizes)) + 1)
    runs = run_tasks(_labels, counts, similarity, leading_spectrum(similarity, counts[-1]), label="candidate k")
    patterns, pattern = np.unique(np.column_stack(runs), axis=0, return_inverse=True)
    cells = np.bincount(pattern.ravel(), sizes)  # cells with the same labels in every run are one weighted row
    consensus = 1 - cdist(patterns, patterns, "hamming")
    consensus[consensus <= TRUNCATION] = 0
    scale = np.sqrt(cells / (consensus @ cells))
    eigenvalues = np.clip(1 - np.linalg.eigvalsh(consensus * np.outer(scale, scale))[::-1], 0, 1)
    eigenvalues = np.append(eigenvalues, 1)[:MOST_EIGENVALUES]  # 1 is that of every difference within a collapsed row
    lower = int((eigenvalues < NEAR_ZERO).sum())
    upper = lower + int(np.diff(eigenvalues[lower - 1 :], append=eigenvalues[-1]).argmax())
    return Bounds(lower, upper, eigenvalues, np.maximum(1 - leading_spectrum(normalised, MOST_EIGENVALUES).values, 0))


def _labels(k: int, similarity: Any, spectrum: Spectrum) -> np.ndarray:
    return factor(k, similarity, spectrum).argmax(axis=1)


def _normalised(similarity: sparse.csr_array) -> sparse.csr_array:
    scale = sparse.diags_array(1 / np.sqrt(similarity.sum(axis=1, dtype=np.float64)))
    return scale @ similarity @ scale
