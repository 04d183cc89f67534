"""Step 6: the p-Creode score between trees, and the topologies that it reveals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from scext_lineage._core.compiled import summing_kernel
from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.parallel import run_tasks, slices
from scext_lineage._core.trajectory.tree import Tree

TREES_PER_TASK = 10
SAME_TOPOLOGY = 0.6  # a fork more or less adds about 1 to the score, and a shifted node far less
SHARE_OF_MEDIAN = 0.8


class _Tables(NamedTuple):
    """All trees' nodes, and their square tables flattened, one tree after another."""

    places: np.ndarray
    """The distinct positions, which runs through the same cells share."""
    place_of: np.ndarray
    node_starts: np.ndarray
    table_starts: np.ndarray
    lengths: np.ndarray
    forks: np.ndarray


def score_matrix(trees: Sequence[Tree], unit: float | None = None) -> np.ndarray:
    """Return the score of every two trees, with distances in `unit`: by default their mean branch length."""
    sizes = np.array([len(tree.parent) for tree in trees])
    positions = np.ascontiguousarray(np.vstack([tree.positions for tree in trees]))
    _, first, place_of = np.unique(
        positions.view(f"V{positions[0].nbytes}").ravel(), return_index=True, return_inverse=True
    )
    tables = _Tables(
        np.asfortranarray(positions[first]),
        place_of,
        np.append(0, sizes.cumsum()),
        np.append(0, np.square(sizes).cumsum()),
        np.concatenate([tree.path_sums(tree.lengths()).ravel() for tree in trees]),
        np.concatenate([_fork_counts(tree).ravel() for tree in trees]),
    )
    batches = [range(len(trees))[part] for part in slices(len(trees), TREES_PER_TASK)]
    terms = np.concatenate(run_tasks(_terms_against, batches, tables, label="scoring"))
    branch_length = np.array([tree.lengths().sum() / max((tree.degree != 2).sum() - 1, 1) for tree in trees])
    units = (branch_length[:, None] + branch_length) / 2 if unit is None else unit
    scores = terms[:, 0] / np.maximum(units, 1e-30) + terms[:, 1]
    return np.maximum(scores, scores.T)


def topologies(scores: np.ndarray, best: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster the runs. Return each run's topology, and each topology's most representative run.

    Topology 0 is that of the run `best`; the others follow by size.
    """
    if len(scores) == 1:
        return np.zeros(1, np.int64), np.zeros(1, np.int64)
    pairs = squareform(scores, checks=False)
    cut = max(SAME_TOPOLOGY, SHARE_OF_MEDIAN * np.median(pairs))
    found = fcluster(linkage(pairs, "average"), cut, "distance") - 1
    members = sorted(
        (np.flatnonzero(found == number) for number in range(found.max() + 1)),
        key=lambda runs: (best not in runs, -len(runs), scores[runs].mean()),
    )
    for number, runs in enumerate(members):
        found[runs] = number
    others = [runs[scores[np.ix_(runs, runs)].mean(axis=1).argmin()] for runs in members[1:]]
    return found.astype(np.int64), np.array([best, *others])


def _fork_counts(tree: Tree) -> np.ndarray:
    """Return the sum of (degree - 2) over the forks on each path: each edge carries half of both its nodes'."""
    half = np.maximum(tree.degree - 2, 0) / 2
    return tree.path_sums(half + half[tree.parent]) + half[:, None] + half


def _terms_against(targets: range, tables: _Tables) -> np.ndarray:
    terms = np.zeros((len(targets), 2, len(tables.node_starts) - 1))
    for target, row in zip(targets, terms, strict=True):
        nodes = tables.places[tables.place_of[tables.node_starts[target] : tables.node_starts[target + 1]]]
        between = distances(nodes, tables.places)
        image, shift = between.argmin(axis=0)[tables.place_of], between.min(axis=0)[tables.place_of]
        _fill_terms(image, shift, target, *tables[2:], row)
        row[:, target] = 0  # also where two nodes coincide, and the nearest is not the node itself
    return terms


@summing_kernel
def _fill_terms(
    image: np.ndarray,
    shift: np.ndarray,
    target: int,
    node_starts: np.ndarray,
    table_starts: np.ndarray,
    lengths: np.ndarray,
    forks: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Compare each tree's node pairs with their `image` in the target: the distance term and the branch term."""
    width = node_starts[target + 1] - node_starts[target]
    for tree in range(len(node_starts) - 1):
        first, size = node_starts[tree], node_starts[tree + 1] - node_starts[tree]
        distance_term = branch_term = 0.0
        for a in range(size):
            here, there = table_starts[tree] + a * size, table_starts[target] + image[first + a] * width
            for b in range(a):
                mapped = there + image[first + b]
                distance_term += abs(lengths[here + b] - lengths[mapped] - shift[first + a] - shift[first + b])
                branch_term += abs(forks[here + b] - forks[mapped])
        pairs = max(size * (size - 1) / 2, 1)
        terms[0, tree], terms[1, tree] = distance_term / pairs, branch_term / pairs
