"""Each of the paper's steps against a plain reference."""

import igraph
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.graph.paths import remoteness, shortest_paths
from scext_lineage._core.graph.spanning import spanning_edges
from scext_lineage._core.pcreode import density, ends
from scext_lineage._core.pcreode.denoising import averaged
from scext_lineage._core.pcreode.knn import density_graph
from scext_lineage._core.pcreode.placement import place

seeds = st.integers(0, 10_000)


def cloud(seed, size=60):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(size, 3)) + 8 * rng.integers(3, size=(size, 1))).astype(np.float32)


def graph_of(points):
    counts = density.local_density(points, points, 1.5)
    return density_graph(distances(points, points), counts, (2, 10))[1]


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
    keep = density.keep_probability(counts, density.Thresholds(1, 0, density.target_density(counts)))
    assert keep.sum() == pytest.approx(density.KEPT_CELLS)


def test_averaging_matches_numpy():
    rng = np.random.default_rng(0)
    points, rows, weights = cloud(0), rng.integers(60, size=(9, 4), dtype=np.int32), rng.random(60, np.float32)
    expected = [np.average(points[row], axis=0, weights=weights[row]) for row in rows]
    np.testing.assert_allclose(averaged(points, rows, weights), expected, atol=1e-5)


@given(seeds)
def test_spanning_tree_is_as_short_as_scipys(seed):
    between = distances(cloud(seed), cloud(seed))
    parent, child = spanning_edges(between).T
    assert {*parent, *child} == set(range(60))
    assert between[parent, child].sum() == pytest.approx(csgraph.minimum_spanning_tree(between).sum())


@given(seeds)
def test_graph_has_the_papers_neighbours_and_weights_in_one_component(seed):
    points = cloud(seed)
    between, counts = cdist(points, points), density.local_density(points, points, 1.5)
    found = as_matrix(graph_of(points)).toarray()
    relative = (counts - counts.min()) / np.ptp(counts)
    wanted = between.argsort(axis=1).argsort(axis=1) <= np.rint(2 + 8 * relative)[:, None]
    wanted |= csgraph.minimum_spanning_tree(between).toarray() > 0
    expected = (wanted | wanted.T) * between * (1.1 - np.minimum.outer(relative, relative))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert csgraph.connected_components(found)[0] == 1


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
def test_persistence_is_the_drop_needed_to_reach_higher_ground(seed):
    graph, height = graph_of(cloud(seed, 25)), np.random.default_rng(seed).random(25)
    linked = as_matrix(graph).toarray() > 0
    expected = np.full(25, np.inf)
    for level in np.sort(height):
        island = csgraph.connected_components(linked & np.outer(height >= level, height >= level))[1]
        overlooked = ((island[:, None] == island) & (height[:, None] < height)).any(axis=1)
        expected[overlooked] = height[overlooked] - level
    np.testing.assert_allclose(ends.persistence(graph, height), expected)


@given(seeds, st.integers(2, 8))
def test_placement_joins_the_closest_pieces_first(seed, n_ends):
    graph = graph_of(cloud(seed))
    between, previous = csgraph.dijkstra(as_matrix(graph), return_predecessors=True)
    pieces, expected = [{end} for end in range(n_ends)], set()
    while len(pieces) > 1:
        _, a, b, i, j = min(
            (between[a, b], a, b, i, j)
            for i, one in enumerate(pieces)
            for j in range(i)
            for a in one
            for b in pieces[j]
        )
        pieces[j] |= pieces.pop(i)
        while b != a:
            expected.add(frozenset((b, previous[a, b])))
            b = previous[a, b]
            pieces[j].add(b)
    assert set(map(frozenset, place(graph, np.arange(n_ends)))) == expected
