import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau

from scext_lineage._core.ordering.direction import Direction
from scext_lineage._core.ordering.landmarks import place_landmarks
from scext_lineage._core.ordering.pseudotime import pseudotime
from scext_lineage._core.ordering.resampled import resampled_graphs

FIRST = Direction((np.array([0]),))


def spiral(n_cells, noise_dimensions=0):
    rng = np.random.default_rng(0)
    time = np.sort(rng.random(n_cells))
    curve = (1 + 2 * time[:, None]) * np.column_stack([np.cos(9 * time), np.sin(9 * time)])
    points = np.pad(curve, [(0, 0), (0, noise_dimensions)])
    return (points + 0.05 * rng.normal(size=points.shape)).astype(np.float32), time


def test_graphs_are_mutual_neighbours_and_a_spanning_tree():
    points = np.random.default_rng(0).normal(size=(120, 4)) / 2
    points[:40] += 3
    distances = cdist(points, points)
    for graph in resampled_graphs(points, 6, 3, np.random.default_rng(1)):
        nodes = np.flatnonzero(graph.is_node)
        assert len(nodes) == 72
        np.testing.assert_array_equal(graph.near, nodes[distances[:, nodes].argsort(axis=1)[:, :6]])
        among = distances[np.ix_(nodes, nodes)]
        near, tree = among.argsort(axis=1).argsort(axis=1) < 6, minimum_spanning_tree(among).toarray() > 0
        rows, columns = np.repeat(np.arange(len(distances)), np.diff(graph.lengths.indptr)), graph.lengths.indices
        expected = {(nodes[i], nodes[j]) for i, j in np.argwhere(near & near.T | tree | tree.T)}
        assert set(zip(rows, columns, strict=True)) == expected
        np.testing.assert_allclose(graph.lengths.weights, distances[rows, columns], atol=1e-3)


@pytest.mark.parametrize(("n_cells", "noise_dimensions"), [(300, 0), (4000, 30)])
def test_order_follows_a_curve(n_cells, noise_dimensions):
    points, time = spiral(n_cells, noise_dimensions)
    assert kendalltau(pseudotime(points, FIRST), time)[0] > 0.97


def test_root_group_starts_at_its_far_end():
    points, time = spiral(600)
    early = np.flatnonzero(time < 0.4)
    assert kendalltau(pseudotime(points, Direction((early,)))[early], time[early])[0] > 0.9


def test_separate_stages_keep_their_order():
    stage = np.repeat(np.arange(5), [4, 40, 10, 60, 30])
    points = np.random.default_rng(0).normal(size=(len(stage), 10))
    points[:, :2] += 30 * np.column_stack([np.cos(stage), np.sin(stage)])
    time = pseudotime(points.astype(np.float32), FIRST)
    assert all(time[stage == early].max() < time[stage == early + 1].min() for early in range(4))


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1e-6, 0), (1, 1000)])
def test_units_do_not_matter(factor, shift):
    points, _ = spiral(300)
    np.testing.assert_allclose(pseudotime(points * factor + shift, FIRST), pseudotime(points, FIRST), atol=0.01)


def test_rare_groups_and_roots_get_landmarks():
    points, _ = spiral(20_000)
    assert {0, 1, 2, 777} <= set(place_landmarks(points, 0, [np.arange(3), np.array([777])]).cells)


@given(st.integers(0, 10_000), st.integers(2, 120), st.integers(1, 6), st.integers(1, 120))
def test_time_is_in_the_unit_interval_and_fixed_by_the_seed(seed, n_cells, n_dimensions, n_distinct):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_distinct, n_dimensions)).astype(np.float32)[rng.integers(n_distinct, size=n_cells)]
    time = pseudotime(points, FIRST, seed)
    assert time[0] == 0
    assert ((time >= 0) & (time <= 1)).all()
    np.testing.assert_array_equal(time, pseudotime(points, FIRST, seed))


@pytest.mark.parametrize("distance", [1e2, 1e7])
def test_a_far_cell_neither_reorders_nor_squeezes_the_others(distance):
    points, time = spiral(500, 3)
    found = pseudotime(np.vstack([points, np.full((1, 5), distance, np.float32)]), FIRST)[:-1]
    assert kendalltau(found, time)[0] > 0.97
    assert found.max() > 0.9


def test_doublets_open_no_short_cut():
    rng = np.random.default_rng(0)
    time = np.sort(rng.beta(0.4, 0.4, 1400))
    curve = np.pad(np.column_stack([np.cos(5 * time), np.sin(5 * time)]), [(0, 0), (0, 8)])
    points = np.vstack([curve, curve[rng.integers(1400, size=(2, 100))].mean(axis=0)])
    points = (points + rng.normal(0, 0.1, points.shape)).astype(np.float32)
    assert kendalltau(pseudotime(points, FIRST)[:1400], time)[0] > 0.8


def test_cells_beside_the_root_count_as_early(monkeypatch):
    rng = np.random.default_rng(0)
    points = np.vstack([np.zeros(9), rng.normal(size=(800, 9))]).astype(np.float32)
    points[1:, 0] = rng.uniform(-1, 9, 800)
    early = points[:, 0] < 3
    from_front = kendalltau(pseudotime(points, FIRST)[early], points[early, 0])[0]
    monkeypatch.setattr("scext_lineage._core.ordering.pseudotime.FRONT_DEPTH", -np.inf)
    assert from_front > kendalltau(pseudotime(points, FIRST)[early], points[early, 0])[0] + 0.01
