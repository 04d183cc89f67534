"""Each cell's share in each cluster."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from scext_lineage._core.geometry.groups import members
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.soptsc.borders import discriminants

MOST_RIVALS = 8
"""A cell has shares in its cluster and the nearest others, so that memory does not grow with the number of clusters."""
TYPICAL_ODDS = 200
"""A cluster's typical cell has no better odds than these, or cells halfway to the next would seem sure."""
LEAST_LEAD = 1e-3
LEAST_SHARE = 1e-3
BLOCK_CELLS = 65_536


def memberships(features: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """Return softened chances under Gaussian clusters with one covariance. A cell's own cluster has its largest."""
    features = features[:, :-1]  # the last column tells cells near the centre, which lie between clusters
    means, slopes, intercepts = discriminants(features, labels)
    width = min(MOST_RIVALS, len(means))
    shares, columns = np.ones((len(labels), width), np.float32), np.empty((len(labels), width), np.int32)

    def fill(cluster: int, cells: np.ndarray) -> None:
        closeness = slopes @ means[cluster] + intercepts
        closeness[cluster] = np.inf
        columns[cells] = rivals = np.argsort(-closeness, kind="stable")[:width]
        if width > 1:
            odds = np.hstack([slopes[rivals] @ features[cells[part]].T for part in slices(len(cells), BLOCK_CELLS)])
            odds += intercepts[rivals, None].astype(np.float32)
            best_other = odds[1:].max(axis=0)
            odds -= best_other
            odds /= max(float(np.median(odds[0])) / np.log(TYPICAL_ODDS), 1)
            np.maximum(odds[0], LEAST_LEAD, out=odds[0])
            own = softmax(np.maximum(odds, odds[0] - 30), axis=0)  # denormal numbers are slow
            own *= own >= LEAST_SHARE
            shares[cells] = (own / own.sum(axis=0)).T

    in_threads(fill, range(len(means)), members(labels))
    pointers = np.arange(0, shares.size + 1, width, dtype=sparse.get_index_dtype(maxval=shares.size))
    found = sparse.csr_array((shares.ravel(), columns.ravel(), pointers), (len(labels), len(means)))
    found.eliminate_zeros()
    found.sort_indices()
    return found.copy()  # frees the dropped entries


def two_largest(shares: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's second likeliest cluster, or its only one, and its largest share less its second largest."""
    starts, lengths = shares.indptr[:-1], np.diff(shares.indptr)

    def largest(values: np.ndarray) -> np.ndarray:
        at_top = values == np.repeat(np.maximum.reduceat(values, starts), lengths)
        return np.maximum.reduceat(np.arange(len(values), dtype=starts.dtype) * at_top, starts)

    first, others = largest(shares.data), shares.data.copy()
    others[first] = 0
    second = largest(others)
    return shares.indices[second], shares.data[first] - others[second]
