"""Trees: their geometry, their alignment and the score between them."""

from itertools import combinations

import igraph
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from scext_lineage._core.pcreode.alignment import evenly_spaced, relaxed
from scext_lineage._core.pcreode.score import score_matrix, topologies
from scext_lineage._core.trajectory.tree import tree_of


def random_tree(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 14)
    edges = np.array([(rng.integers(max(0, node - 4), node), node) for node in range(1, size)])
    return tree_of(rng.normal(size=(size, 3)), edges)[0]


trees = st.builds(random_tree, st.integers(0, 10_000))


def score(a, b, unit=None):
    return score_matrix([a, b], unit)[0, 1]


def directed_score(a, b):
    def walk(tree, start, end):
        path = igraph.Graph(tree.edges().tolist()).get_shortest_path(start, end)
        length = np.linalg.norm(np.diff(tree.positions[path], axis=0), axis=1).sum()
        return length, np.maximum(tree.degree[path] - 2, 0).sum()

    between = cdist(a.positions, b.positions)
    image, shift = between.argmin(axis=1), between.min(axis=1)
    terms = []
    for i, j in combinations(range(len(a.parent)), 2):
        here, there = walk(a, i, j), walk(b, image[i], image[j])
        terms.append(abs(here[0] - there[0] - shift[i] - shift[j]) + abs(here[1] - there[1]))
    return np.mean(terms)


@given(trees, trees)
def test_score_is_the_papers_formula(a, b):
    assert score(a, b, unit=1) == pytest.approx(max(directed_score(a, b), directed_score(b, a)), rel=1e-4)


@given(trees, trees)
def test_score_is_symmetric_free_of_units_and_zero_for_the_same_tree(a, b):
    scaled = [tree._replace(positions=tree.positions * 1000) for tree in (a, b)]
    assert score(a, b) == pytest.approx(score(b, a))
    assert score(a, b) == pytest.approx(score(*scaled), rel=1e-4)
    assert score(a, tree_of(a.positions, a.edges(), first=1)[0]) == pytest.approx(0, abs=1e-9)


def test_best_tree_does_not_depend_on_the_order_of_the_runs():
    ensemble = [random_tree(seed) for seed in range(25)]
    orders = [np.random.default_rng(seed).permutation(25) for seed in range(4)]
    winners = {order[score_matrix([ensemble[i] for i in order]).mean(axis=1).argmin()] for order in orders}
    assert len(winners) == 1


def test_topologies_separate_a_line_from_a_fork():
    rng = np.random.default_rng(0)
    points = np.array([[0, 0], [1, 0], [2, 0], [3, 1], [4, 2], [3, -1], [4, -2]])
    edges = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [2, 5], [5, 6]])
    ensemble = [tree_of(points + rng.normal(0, 0.05, (7, 2)), edges[: 6 if n % 3 else 4])[0] for n in range(12)]
    of_run, representatives = topologies(score_matrix(ensemble), best=1)
    assert list(of_run) == [1, 0, 0] * 4
    assert list(of_run[representatives]) == [0, 1]


def perturbed(edges, n_points, rng):
    """The paper's moves: add a node, delete one, or swap one with another point."""
    used = np.unique(edges)
    node, other, move = rng.choice(used), rng.integers(n_points), rng.integers(3)
    if move == 0 and other not in used:
        touching = np.flatnonzero((edges == node).any(axis=1))
        edges = np.vstack([edges, [node, other]])
        if rng.random() < 0.5:
            row = rng.choice(touching)
            edges[row, edges[row] == node] = other
        return edges
    if move == 1 and len(edges) > 1:
        row = rng.choice(np.flatnonzero((edges == node).any(axis=1)))
        return np.delete(np.where(edges == node, edges[row].sum() - node, edges), row, axis=0)
    return np.where(edges == node, other, np.where(edges == other, node, edges))


@pytest.mark.parametrize("seed", range(3))
def test_score_guides_the_papers_toy_optimisation_to_its_target(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((14, 2))
    points[:7] = np.array([[0, 5], [2, 5], [4, 5], [6, 7], [8, 9], [6, 3], [8, 1]]) / 10
    wanted = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [2, 5], [5, 6]])
    target = tree_of(points, wanted)[0]
    start = np.array([[9, 12], [12, 8]])
    best, least, failures = start, np.inf, 0
    for _ in range(20_000):
        edges = perturbed(best, len(points), rng)
        value, failures = score(tree_of(points, edges)[0], target, unit=1), failures + 1
        if value < least:
            best, least, failures = edges, value, 0
        elif failures > 150:
            best, least = start, np.inf
        if least < 1e-9:
            break
    assert least < 1e-9
    # The paper's formula cannot see an outermost node: its penalty equals the edge that it replaces.
    assert set(map(frozenset, best)) >= {frozenset(edge) for edge in wanted if not {0, 4, 6} & set(edge)}
    assert sorted(degree for degree in np.bincount(best.ravel()) if degree not in (0, 2)) == [1, 1, 1, 3]


@given(trees)
def test_projection_finds_the_nearest_point_on_any_edge(tree):
    points = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    edge, along = np.repeat(np.arange(1, len(tree.parent)), 501), np.tile(np.linspace(0, 1, 501), len(tree.parent) - 1)
    expected = cdist(points, tree.between(tree.positions, edge, along)).min(axis=1)
    found = tree.between(tree.positions, *tree.project(points)[:2])
    np.testing.assert_allclose(np.linalg.norm(points - found, axis=1), expected, atol=5e-3)


@given(trees)
def test_even_spacing_keeps_the_ends_the_forks_and_the_shape(tree):
    spaced = evenly_spaced(tree, 0.02)
    np.testing.assert_allclose(spaced.positions[spaced.degree != 2], tree.positions[tree.degree != 2], atol=1e-4)
    np.testing.assert_array_equal(spaced.degree, np.bincount(spaced.edges().ravel()))
    assert spaced.lengths().sum() == pytest.approx(tree.lengths().sum(), rel=0.03)


def test_alignment_moves_a_zigzag_onto_its_cells():
    cells = np.column_stack([np.linspace(0, 10, 500), np.zeros(500)]).astype(np.float32)
    zigzag = np.column_stack([np.arange(1, 10), np.arange(9) % 2 + 0.5])
    tree = tree_of(zigzag, np.column_stack([np.arange(8), np.arange(1, 9)]))[0]
    moved = relaxed(relaxed(tree, cells), cells).positions
    assert np.abs(moved[2:-2, 1]).max() < 0.2
    np.testing.assert_allclose(moved[[0, -1]], tree.positions[[0, -1]], atol=1e-3)
