"""The steps of the hierarchy against plain references."""

import igraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from scext_lineage._core.geometry.copies import find_copies
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.soptsc import borders, descent
from scext_lineage._core.soptsc.hierarchy import Hierarchy, ordered
from scext_lineage._core.soptsc.membership import two_largest
from scext_lineage._core.soptsc.pieces import Links, contracted, louvain, subgraph
from scext_lineage._core.soptsc.shapes import gap_depth
from scext_lineage._core.soptsc.similarity import mean_similarity
from scext_lineage._core.soptsc.splits import Joins


@pytest.fixture(scope="module")
def cloud():
    points = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
    return points, mean_similarity(np.full((600, 10), 0.1), neighbors(points, 10).indices)


@pytest.mark.parametrize("resolution", [1.0, 2.0])
def test_pieces_are_as_modular_as_igraphs(cloud, resolution):
    graph = igraph.Graph.Weighted_Adjacency(cloud[1].toarray().tolist(), mode="undirected")
    theirs = graph.community_multilevel("weight", resolution=resolution).membership
    ours = louvain(Links.of(cloud[1]), resolution)
    assert graph.modularity(ours, "weight", resolution) > graph.modularity(theirs, "weight", resolution) - 0.02


def test_contraction_and_subgraph_follow_the_dense_matrix(cloud):
    dense, groups = cloud[1].toarray(), np.arange(600, dtype=np.int32) % 6
    np.testing.assert_allclose(
        contracted(Links.of(cloud[1]), groups).matrix().toarray(), np.eye(6)[groups].T @ dense @ np.eye(6)[groups], 1e-5
    )
    found = subgraph(Links.of(cloud[1]), np.flatnonzero(groups == 2), groups, np.arange(600, dtype=np.int32) // 6)
    np.testing.assert_array_equal(found.matrix().toarray(), dense[2::6, 2::6])


def test_a_step_of_settling_follows_the_dense_formula(cloud, monkeypatch):
    (points, graph), start = cloud, np.arange(600) % 3
    monkeypatch.setattr(borders, "STEPS", 1)
    _, slopes, intercepts = borders.discriminants(points, start)
    votes = graph @ np.eye(3)[start]
    expected = (points @ slopes.T + intercepts + np.log(votes + 1e-300)).argmax(axis=1)
    np.testing.assert_array_equal(borders.settled(points, Links.of(graph), start), expected)


def test_a_step_of_descent_follows_the_dense_formula(cloud, monkeypatch):
    (points, graph), sides = cloud, np.array([[3, 0], [1, 2], [5, 4]])
    start = np.digitize(points[:, 0] + np.random.default_rng(0).normal(0, 0.5, 600), [-1, 0, 1])
    below, votes = [[0], [1], [2], [3], [3, 0], [1, 2]], graph @ np.eye(4)[start]
    expected = np.full(600, 6)
    for node in (6, 5, 4):
        first, second = (points[np.isin(start, below[side])] for side in sides[node - 4])
        covariance = np.cov(np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)]).T, bias=True)
        covariance += descent.RIDGE * covariance.trace() / 5 * np.eye(5)
        slopes = np.linalg.solve(covariance, second.mean(axis=0) - first.mean(axis=0))
        lean = (points - (first.mean(axis=0) + second.mean(axis=0)) / 2) @ slopes + np.log(len(second) / len(first))
        for_first, for_second = (votes[:, below[side]].sum(axis=1) for side in sides[node - 4])
        to_second = for_second * np.exp(np.clip(lean, -descent.MOST_LEAN, descent.MOST_LEAN)) > for_first
        expected = np.where(expected == node, sides[node - 4][to_second.astype(int)], expected)
    monkeypatch.setattr(descent, "STEPS", 1)
    np.testing.assert_array_equal(descent.descended(points, Links.of(graph), sides, start), expected)
    assert (expected != start).sum() > 50


def test_descent_empties_no_leaf(cloud):
    scattered = (np.arange(600) < 3).astype(int)
    assert descent.descended(cloud[0], Links.of(cloud[1]), np.array([[0, 1]]), scattered).sum() == 3


def test_large_clusters_part_before_outliers_and_unsupported_splits_come_last():
    groups = np.repeat(np.arange(6), [500, 500, 500, 5, 900, 900])
    joins = Joins(np.array([[0, 1], [2, 3], [4, 5], [6, 7], [9, 8]]), np.array([3, 1000, 0.9, 50, 50]))
    np.testing.assert_array_equal(ordered(joins, groups).odds, [1000, 1000, 3, 1000, 0.9])


def test_a_gap_is_deep_only_between_separate_groups(cloud):
    points, sides = cloud[0].copy(), (np.flatnonzero(cloud[0][:, 0] < 0), np.flatnonzero(cloud[0][:, 0] >= 0))
    assert gap_depth(points, *sides) < 1.5
    points[sides[1], 0] += 3
    assert gap_depth(points, *sides) > 20


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(0, 100))
def test_joins_and_splits_describe_the_same_tree(count, seed):
    rng = np.random.default_rng(seed)
    first = Hierarchy(np.arange(count), rng.integers(np.arange(1, count)), np.sort(rng.random(count - 1))[::-1])
    second = ordered(first.joins(), first.leaves)
    np.testing.assert_array_equal(second.odds, first.odds)
    for n_clusters in range(1, count + 1):
        assert len(set(zip(first.cut(n_clusters), second.cut(n_clusters), strict=True))) == n_clusters


def test_the_lead_is_the_largest_share_less_the_second():
    shares = np.random.default_rng(0).dirichlet([0.2] * 4, 200)
    shares[shares < 0.05] = 0
    second, lead = two_largest(sparse.csr_array(shares))
    np.testing.assert_allclose(lead, np.diff(np.sort(shares)[:, -2:]).ravel())
    shared = (shares > 0).sum(axis=1) > 1
    np.testing.assert_array_equal(second[shared], shares.argsort()[shared, -2])


def test_copies_are_those_that_numpy_finds(cloud):
    points = cloud[0][np.random.default_rng(0).integers(100, size=300)]
    copies = find_copies(points)
    np.testing.assert_array_equal(copies.firsts, np.sort(np.unique(points, axis=0, return_index=True)[1]))
    np.testing.assert_array_equal(points[copies.firsts][copies.kinds], points)
