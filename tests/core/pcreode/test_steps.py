"""Each of the paper's steps against a plain reference."""

import igraph
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.graph.paths import Graph, remoteness, shortest_paths
from scext_lineage._core.graph.spanning import spanning_edges
from scext_lineage._core.pcreode import density
from scext_lineage._core.pcreode.hulls import ENCLOSED_SHARE, corners, own_lengths
from scext_lineage._core.pcreode.routes import Course, Tip, sampled_routes
from scext_lineage._core.pcreode.space import Space
from scext_lineage._core.pcreode.views import views_of

seeds = st.integers(0, 10_000)


def cloud(seed, size=60):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(size, 3)) + 8 * rng.integers(3, size=(size, 1))).astype(np.float32)


def graph_of(points):
    between = cdist(points, points)
    linked = (between < 1.5) | (csgraph.minimum_spanning_tree(between).toarray() > 0)
    matrix = sparse.csr_array((linked | linked.T) * between)
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def first_view(points):
    return views_of(Space(points, np.ones(points.shape[1]), []), np.arange(len(points)))[0]


def from_hull(point, others):
    """Non-negative least squares, with a heavy row that makes the shares sum to 1."""
    return nnls(np.vstack([others.T, np.full(len(others), 1e4)]), np.append(point, 1e4))[1]


def as_matrix(graph):
    return sparse.csr_array((graph.weights, graph.indices.astype(np.int32), graph.indptr.astype(np.int32)))


@given(seeds)
def test_distances_and_density_match_scipy(seed):
    points = cloud(seed)
    np.testing.assert_allclose(distances(points[:7], points), cdist(points[:7], points), atol=1e-5)
    np.testing.assert_array_equal(density.local_density(points, points, 1.3), (cdist(points, points) <= 1.3).sum(1))


def test_keep_probability_is_the_papers():
    keep = density.keep_probability(np.array([1.0, 2, 3, 10, 40]), density.Thresholds(1, noise=2, target=10))
    np.testing.assert_allclose(keep, [0, 0, 1, 1, 0.25])


def test_default_target_keeps_the_wanted_number_of_cells():
    counts = np.random.default_rng(0).lognormal(3, 1, 3000)
    keep = density.keep_probability(counts, density.Thresholds(1, 0, density.target_density(counts, 400)))
    assert keep.sum() == pytest.approx(400)


def test_smoothing_averages_the_neighbours_of_the_average_of_the_neighbours():
    view = first_view(cloud(0, size=8))
    expected, k = view.points, view.neighbors.shape[1]
    for _ in range(2):
        expected = view.points[cdist(expected, view.points).argsort(axis=1)[:, :k]].mean(axis=1)
    np.testing.assert_allclose(view.smoothed, expected, atol=1e-5)


@given(seeds)
def test_spanning_tree_is_as_short_as_scipys(seed):
    between = distances(cloud(seed), cloud(seed))
    parent, child = spanning_edges(between).T
    assert {*parent, *child} == set(range(60))
    assert between[parent, child].sum() == pytest.approx(csgraph.minimum_spanning_tree(between).sum())


@given(seeds)
def test_routes_are_scipys_shortest_paths(seed):
    view, rng = first_view(cloud(seed)), np.random.default_rng(seed)
    view, toll = view._replace(smoothed=view.points), rng.uniform(0.5, 2, 60).astype(np.float32)
    course = Course(0, [Tip(row, np.array([row])) for row in (1, 2)], None, toll)
    routes = sampled_routes(view, course, np.arange(3, 60), close=False, rng=rng)
    costs = cdist(view.points, view.points, "sqeuclidean") * np.maximum.outer(toll, toll)
    node, spent = 2, 0
    while node:
        node, spent = routes.parent[node], spent + costs[routes.rows[node], routes.rows[routes.parent[node]]]
    assert spent == pytest.approx(csgraph.dijkstra(costs, indices=0)[2], rel=1e-3)


@given(seeds)
def test_shortest_paths_match_scipy(seed):
    graph = graph_of(cloud(seed))
    expected = csgraph.dijkstra(as_matrix(graph), indices=[3, 17], min_only=True)
    np.testing.assert_allclose(shortest_paths(graph, np.array([3, 17]))[0], expected)


@given(seeds)
def test_closeness_matches_igraph(seed):
    graph = graph_of(cloud(seed))
    expected = igraph.Graph.Weighted_Adjacency(as_matrix(graph).toarray(), "max").closeness(weights="weight")
    np.testing.assert_allclose(1 / remoteness(graph, np.arange(60)), np.array(expected) * 60 / 59)


@given(seeds)
def test_each_corner_is_the_farthest_from_the_hull_of_the_earlier_ones(seed):
    points = np.random.default_rng(seed).normal(size=(25, 6)).astype(np.float32)
    found = [0, *corners(points, np.array([0]), 1.5)]
    for count in range(1, len(found) + 1):
        away = np.array([from_hull(point, points[found[:count]]) for point in points])
        assert away.max() < 1.05 * (away[found[count]] if count < len(found) else 1.5)


def test_own_length_is_the_distance_from_the_other_routes_or_their_hull():
    # A root, a fork, two tips that spread, one between them and one beyond.
    positions = np.array([[0, 0], [1, 0], [3, 2], [3, -2], [2.5, 0], [1, 3]], np.float32)
    parent, tips = np.array([-1, 0, 1, 1, 1, 0]), np.array([[2, 3, 4, 5]])
    between, beyond = (own_lengths(positions, parent, tips, np.ones(4, bool), tip)[0] for tip in (2, 3))
    assert between == pytest.approx(ENCLOSED_SHARE * 1.5 / np.sqrt(2), rel=1e-3)
    assert beyond == pytest.approx(from_hull(positions[5], positions[:5]), rel=0.03)
