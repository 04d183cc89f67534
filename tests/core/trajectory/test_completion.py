"""Pseudotime and fates, from trees whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls
from scipy.stats import spearmanr

from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.trajectory.completion import central_cells, completed
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.timing import isotonic
from scext_lineage._core.trajectory.tree import tree_of

FORK = [(-3, 0), (-2, 0), (-1, 0), (0, 0), (1, 1), (2, 2), (1, -1), (2, -2)]
FORK_EDGES = np.array([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (3, 6), (6, 7)])


def random_tree(rng, size):
    edges = np.column_stack([rng.integers(np.arange(1, size)), np.arange(1, size)])
    return tree_of(rng.normal(size=(size, 2)), edges, 0)[0]


def cells_on(tree, points, order, **more):
    size, points = len(tree.parent), points.astype(np.float32)
    sure, no_bridge = np.ones(size), np.zeros(size, bool)
    fit = Fit(tree, tree.project(points), sure, sure, no_bridge, Loops(), points, order, None, **more)
    anchors = np.square(points - tree.positions[:, None]).sum(axis=2).argmin(axis=1)
    return completed(fit, anchors if len(points) > 100 else central_cells(fit), 0)


def fork(n_cells=900, noise=0.1):
    rng, tree = np.random.default_rng(0), tree_of(np.array(FORK), FORK_EDGES, 0)[0]
    points = tree.between(tree.positions, rng.integers(1, 8, n_cells), rng.random(n_cells))
    return tree, points + rng.normal(0, noise, points.shape)


@given(st.integers(0, 10_000), st.integers(2, 12))
def test_isotonic_regression_on_a_tree_is_the_least_squares_fit(seed, size):
    rng = np.random.default_rng(seed)
    tree, values, weights = random_tree(rng, size), 10 + rng.normal(size=size), rng.uniform(0.1, 5, size)
    below, scale = tree.subtrees().T.astype(float), np.sqrt(weights)
    rises = nnls(below * scale[:, None], values * scale)[0]
    np.testing.assert_allclose(isotonic(tree.parent, values, weights), below @ rises, atol=1e-6)


@given(st.integers(0, 10_000), st.integers(2, 12))
def test_whatever_the_order_time_starts_in_the_root_and_rises_along_every_edge(seed, size):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, size)
    places, time, fates = cells_on(tree, rng.normal(size=(60, 2)), rng.random(60))
    assert list(places.node[time == 0]) == [0]
    assert time.max() == 1
    means = {node: time[places.node == node].mean() for node in np.unique(places.node)}
    assert all(means[parent] < means[child] for parent, child in tree.edges() if {parent, child} <= set(means))
    np.testing.assert_allclose(fates.sum(axis=1), 1, rtol=1e-5)


def test_an_order_that_follows_the_tree_is_kept():
    tree, points = fork()
    order = points[:, 0] - points[:, 0].min()
    np.testing.assert_allclose(cells_on(tree, points, order).pseudotime, order / order.max(), atol=1e-4)


def test_fates_are_the_chances_of_cells_that_diffuse_into_two_valleys():
    rng = np.random.default_rng(1)

    def moved(side, first, last):
        for step in range(60):
            pull = (0.2 * step - 4) * side - 8 * side**3
            side = side + ((first <= step) & (step < last)) * (0.03 * pull + rng.normal(0, 0.05, side.shape))
        return side

    age = rng.integers(60, size=2000)
    side = moved(np.zeros(2000), 0, age)
    chance = (moved(np.tile(side, (100, 1)), age, 60) > 0).mean(axis=0)
    nodes = np.array([(0, 0), (0.5, 0), (1, 0), (1.5, 0), (2, 0.7), (3, 1), (2, -0.7), (3, -1)])
    points = np.column_stack([age / 20, side]) + rng.normal(0, 0.02, (2000, 2))
    up = cells_on(tree_of(nodes, FORK_EDGES, 0)[0], points, points[:, 0]).fates[:, 0]
    undecided = (chance > 0.05) & (chance < 0.95)
    assert spearmanr(up[undecided], chance[undecided])[0] > 0.8
    assert np.abs(up - chance)[undecided].mean() < 0.15


@pytest.mark.parametrize("stray", ["side branch", "cluster", "cell"])
def test_cells_that_the_tree_does_not_reach_get_no_confident_fate(stray):
    tree, points = fork()
    rng = np.random.default_rng(1)
    along = np.linspace(0, 3, 300)[:, None]
    extra = {"side branch": [1, 1] + along * [-0.7, 0.7], "cluster": np.full((25, 2), 5.0), "cell": np.full((1, 2), 9)}
    extra = extra[stray] + rng.normal(0, 0.1, extra[stray].shape)
    order = np.append(points[:, 0], 1 + np.linalg.norm(extra - [1, 1], axis=1))
    fates = cells_on(tree, np.vstack([points, extra]), order).fates
    assert fates[len(points) + len(extra) // 2 :].max() < 0.6
    assert fates[: len(points)][points[:, 1] > 1.5, 0].min() > 0.9


def test_a_population_before_a_bridge_has_the_fates_behind_it():
    nodes = np.array([(-6, 0), (-3, 0), (0, 0), (3, 3), (6, 6), (9, 6), (6, 9), (3, -3)])
    tree = tree_of(nodes, np.array([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (4, 6), (2, 7)]), 0)[0]
    node = np.repeat(np.arange(8), 80)
    points = nodes[node] + np.random.default_rng(0).normal(0, 0.2, (640, 2))
    fates = cells_on(tree, points, np.abs(points - nodes[0]).sum(axis=1)).fates
    np.testing.assert_allclose(fates[node == 3].mean(axis=0), [0.5, 0.5, 0], atol=0.1)


def test_a_directed_graph_steers_the_fates_and_a_symmetric_one_does_not():
    tree, points = fork(noise=0.25)
    source, target = np.repeat(np.arange(900), 15), neighbors(points, 15).indices.ravel()
    upward = sparse.csr_array(((points[target, 1] > points[source, 1]).astype(float), (source, target)), (900, 900))
    plain, steered, symmetric = (
        cells_on(tree, points, points[:, 0], transitions=graph).fates[points[:, 0] < -0.5, 0].mean()
        for graph in (None, upward, upward + upward.T)
    )
    assert steered > plain + 0.2
    assert symmetric == pytest.approx(plain, abs=0.1)
