"""Finding the cell in which a process starts, when nobody has named it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import entr
from scipy.stats import rankdata

from scext_lineage._core.graph.paths import remoteness
from scext_lineage._core.ordering.clock import cells_by_stage, read_clock
from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.landmarks import Landmarks, at_most, place_landmarks
from scext_lineage._core.ordering.pseudotime import starting_nodes
from scext_lineage._core.parallel import in_threads, stream

CANDIDATES = 48
"""Spread evenly over the data, these leave no branch of a large tree without one."""
SEARCHED_GRAPHS = 4
MOST_SENDERS = 20_000
TRANSITIONS_DRAWN = 100_000
"""Some 70 for each landmark."""
MOST_GENES = 2000
MARKED = 0.8
"""Of the way from the markers' median level to their highest: the plateau of a population, without its slope."""


def find_direction(
    points: np.ndarray,
    roots: tuple[np.ndarray, ...],
    sampled: np.ndarray | None,
    transitions: sparse.csr_array | None,
    expression_of: Callable[[np.ndarray], np.ndarray | sparse.csr_array] | None,
    seed: int,
) -> Direction:
    """Take the root from the first that there is of `roots`, the `sampled` stages, `transitions`, and a guess.

    `expression_of` returns the genes of some cells, and is called only for a guess.
    """
    if roots and sampled is None:
        return Direction(roots, "root", None, transitions)
    stages = [] if sampled is None else cells_by_stage(sampled)
    landmarks = place_landmarks(points, seed, stages)
    clock = None if sampled is None else read_clock(landmarks, sampled, seed)
    if roots:
        return Direction(roots, "root", clock, transitions)
    if clock is not None:
        candidates, steps = _candidates(landmarks, at_most(stages[0], 1000, stream(seed, 2)))
        start = candidates[_correlations(steps, clock.stages()[landmarks.cells]).argmax()]
        return Direction((np.array([start]),), "time", clock, transitions)
    candidates, steps = _candidates(landmarks, landmarks.cells)
    if transitions is not None:
        start = candidates[(steps @ _net_inflow(landmarks, transitions, stream(seed, 3))).argmax()]
        return Direction((np.array([start]),), "transitions", None, transitions)
    start = candidates[_correlations(steps, _specialisation(landmarks, expression_of)).argmax()]
    return Direction((np.array([start]),), "guess")


def marked_cells(points: np.ndarray, score: np.ndarray, seed: int) -> np.ndarray:
    """Return cells from where `score` is highest. Neighbours are averaged, so that no stray cell is taken."""
    highest = np.argsort(-score, kind="stable")[: 1 + len(score) // 1000]
    landmarks = place_landmarks(points, seed, [highest])
    level = np.sum([graph.smoothed(score[landmarks.cells]) for graph in landmarks.graphs], axis=0)
    return np.sort(landmarks.cells[level.max() - level <= (1 - MARKED) * (level.max() - np.median(level))])


def _candidates(landmarks: Landmarks, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick cells that are each the farthest from those before. Return them and their steps to every landmark."""
    around, weights = landmarks.around(cells)
    graphs = [(graph, graph.steps()) for graph in landmarks.graphs[-SEARCHED_GRAPHS:]]
    picked, rows, gap = [], [], np.full(len(cells), np.inf)
    for _ in range(min(CANDIDATES, len(cells))):
        picked.append(int(gap.argmax()))
        near = around[picked[-1]]
        rows.append(
            np.sum([graph.smoothed(remoteness(steps, starting_nodes(graph, near))) for graph, steps in graphs], 0)
        )
        distance = np.einsum("ij,ij->i", rows[-1][around], weights)
        gap = np.minimum(gap, distance - distance[picked[-1]])
    return cells[picked], np.array(rows)


def _correlations(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each row's correlation with `values`, up to a common factor."""
    return rows @ (values - values.mean()) / (rows.std(axis=1) + 1e-9)


def _net_inflow(landmarks: Landmarks, transitions: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Return how many more transitions end near each landmark than begin there.

    Its product with the distances from a cell is how far the transitions lead away from that cell in all.
    """
    senders = np.sort(at_most(np.flatnonzero(np.diff(transitions.indptr)), MOST_SENDERS, rng))
    rows = transitions[senders]
    weights = rows.data / np.repeat(rows.sum(axis=1), np.diff(rows.indptr)).astype(float)
    marks = np.linspace(0, weights.sum(), TRANSITIONS_DRAWN + 2)[1:-1]
    receivers, counts = np.unique(rows.indices[np.searchsorted(weights.cumsum(), marks)], return_counts=True)

    def mass(cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
        near, closeness = landmarks.around(cells)
        return np.bincount(near.ravel(), (closeness * shares[:, None]).ravel(), len(landmarks.cells)) / shares.sum()

    arriving, leaving = in_threads(mass, [receivers, senders], [counts, np.ones(len(senders))])
    return arriving - leaving


def _specialisation(
    landmarks: Landmarks, expression_of: Callable[[np.ndarray], np.ndarray | sparse.csr_array] | None
) -> np.ndarray:
    """Rank the landmarks by three signs of a mature cell, each of which is weak alone.

    It is far from the mean of all cells, has genes far above their mean, and spends its transcripts on few genes.
    """
    graph = landmarks.graphs[-1]
    size, k = graph.near.shape
    mean = sparse.csr_array(
        (np.full(size * k, 1 / k, np.float32), graph.near.ravel(), k * np.arange(size + 1)), (size,) * 2
    )
    signs = [np.linalg.norm(mean @ landmarks.balanced(landmarks.cells), axis=1)]
    if expression_of is not None:
        by_position = np.argsort(landmarks.cells)
        genes = expression_of(landmarks.cells[by_position])[np.argsort(by_position)]
        variances = (genes * genes).mean(axis=0) - np.square(genes.mean(axis=0))
        varied = genes[:, np.argsort(-variances)[:MOST_GENES]]
        varied = varied if isinstance(varied, np.ndarray) else varied.toarray()
        raised = (mean @ varied - varied.mean(axis=0)) / (varied.std(axis=0) + 1e-6)
        signs += [np.square(np.maximum(raised, 0)).mean(axis=1), -_entropy(genes)]
    return np.sum([rankdata(graph.smoothed(sign)) for sign in signs], axis=0)


def _entropy(genes: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Return the entropy of each cell's transcripts over the genes, from their logarithms."""
    counts = sparse.csr_array(genes - genes.min(axis=0) if isinstance(genes, np.ndarray) else genes, dtype=float)
    counts.data = np.expm1(np.clip(counts.data, 0, 15))
    counts.data = entr(counts.data / np.repeat(counts.sum(axis=1) + 1e-9, np.diff(counts.indptr)))
    return counts.sum(axis=1)
