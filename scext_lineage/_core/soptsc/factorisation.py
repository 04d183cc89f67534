"""Symmetric non-negative factorisation of the similarity matrix: first between metacells, then between cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from scext_lineage._core.geometry.groups import group_means, members
from scext_lineage._core.parallel import in_threads, slices
from scext_lineage._core.soptsc.features import unit_rows
from scext_lineage._core.soptsc.metacells import contracted

BACKGROUND = 1e-3
KMEANS_STEPS = 15
COARSE_STEPS = 25
FINE_STEPS = 6
OPENING = 0.02
"""The share that every cluster has of every cell at the start, since multiplicative updates cannot leave zero."""
TINY = 1e-12
BLOCK_CELLS = 16_384


class CoarseGraph(NamedTuple):
    """The similarity between metacells, divided by the roots of their degrees."""

    similarity: np.ndarray
    degrees: np.ndarray
    eigenvalues: np.ndarray
    """Of the normalised Laplacian, rising from 0."""
    eigenvectors: np.ndarray


def coarse_graph(similarity: sparse.csr_array, features: np.ndarray, groups: np.ndarray) -> CoarseGraph:
    """Contract the similarity matrix. A faint background says which unconnected populations are the more alike."""
    between = contracted(similarity, groups)
    centres, degrees = group_means(features, groups), between.sum(axis=1)
    between += (
        BACKGROUND * np.outer(degrees, degrees / degrees.sum()) * np.exp(-2 * cdist(centres, centres, "sqeuclidean"))
    )
    degrees = between.sum(axis=1)
    between /= np.sqrt(np.outer(degrees, degrees))
    values, vectors = np.linalg.eigh(between)
    return CoarseGraph(between.astype(np.float32), degrees, np.maximum(1 - values[::-1], 0), vectors[:, ::-1].copy())


def coarse_factor(k: int, similarity: np.ndarray, degrees: np.ndarray, eigenvectors: np.ndarray) -> np.ndarray:
    """Return H for the metacells, starting from a k-means partition of the leading eigenvectors."""
    leading = eigenvectors[:, :k]
    directions = unit_rows(leading)
    pivots = linalg.qr(leading.T / np.sqrt(degrees), pivoting=True, mode="r")[1][:k]
    centres = directions[pivots]
    for _ in range(KMEANS_STEPS):
        labels = (directions @ centres.T).argmax(axis=1)
        labels[pivots] = np.where(np.bincount(labels, minlength=k) > 0, labels[pivots], np.arange(k))
        start = np.eye(k)[labels] * np.sqrt(degrees)[:, None]
        centres = unit_rows(start.T @ leading)
    start = unit_rows(start.T).T
    return factorised([similarity], start + OPENING * start.max(axis=0), COARSE_STEPS)


def cell_factor(similarity: sparse.csr_array, groups: np.ndarray, graph: CoarseGraph, k: int) -> np.ndarray:
    """Return H for the cells, starting from that of their metacells."""
    coarse = coarse_factor(k, graph.similarity, graph.degrees, graph.eigenvectors)
    if len(coarse) == len(groups):
        return coarse[groups]
    roots = np.sqrt(similarity.sum(axis=1))
    coarse = (coarse + OPENING * coarse.max(axis=1, keepdims=True)) / np.sqrt(graph.degrees)[:, None]
    order = np.concatenate(members(groups))  # puts neighbours side by side in memory
    place, scale = np.empty(len(order), similarity.indices.dtype), 1 / roots[order]
    place[order] = np.arange(len(order))

    def normalised(rows: slice) -> sparse.csr_array:
        block = similarity[order[rows]]
        columns = place.take(block.indices)
        values = block.data * scale.take(columns) * np.repeat(scale[rows], np.diff(block.indptr))
        return sparse.csr_array((values, columns, block.indptr), block.shape)

    start = coarse.astype(np.float32)[groups[order]] / scale[:, None]
    return factorised(in_threads(normalised, slices(len(order), BLOCK_CELLS)), start, FINE_STEPS).take(place, axis=0)


def factorised(blocks: Sequence[Any], start: np.ndarray, steps: int) -> np.ndarray:
    """Lower `|S - HH'|` over H >= 0 by damped multiplicative updates. `blocks` are consecutive rows of S."""
    factor, bounds = start.astype(np.float32), np.cumsum([0, *(block.shape[0] for block in blocks)])

    def updated(block: Any, first: int, stop: int) -> np.ndarray:
        own, change = factor[first:stop], block @ factor
        change /= own @ gram + TINY
        change += 0.5
        change *= own
        return np.maximum(change, TINY, out=change)  # denormal numbers are slow

    for _ in range(steps):
        gram = 2 * (factor.T @ factor)
        factor = np.concatenate(in_threads(updated, blocks, bounds[:-1], bounds[1:]))
    return factor
