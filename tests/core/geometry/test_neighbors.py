"""The neighbour searches, against scipy."""

import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from scext_lineage._core.geometry import neighbors as module
from scext_lineage._core.geometry import partitioned
from scext_lineage._core.geometry.nearest import nearest
from scext_lineage._core.geometry.neighbors import MOST_EXACT, neighbors, reordered_neighbors
from scext_lineage._core.parallel import using_threads

SIZE = 2 * MOST_EXACT


def recall(points, found):
    between = cdist(points[::20], points)
    reached = np.take_along_axis(between, found.indices[::20], 1)
    np.testing.assert_allclose(found.distances[::20], reached, rtol=0.02, atol=0.01 * np.median(reached))
    assert (np.diff(np.sort(np.column_stack([found.indices, np.arange(len(points))])), axis=1) > 0).all()
    return np.mean(reached <= np.partition(between, reached.shape[1])[:, reached.shape[1], None])


def types(rng, width, count=8, apart=4):
    return rng.normal(0, apart, (count, width))[rng.integers(count, size=SIZE)] + rng.normal(size=(SIZE, width))


SHAPES = {
    "a plane": lambda rng: rng.random((SIZE, 2)),
    "noise in 50 dimensions": lambda rng: rng.normal(size=(SIZE, 50)),
    "types in 50 dimensions": lambda rng: types(rng, 50),
    "types far apart": lambda rng: types(rng, 10, apart=100),
    "heavy tails": lambda rng: rng.standard_t(2, (SIZE, 10)),
    "tiny units": lambda rng: 1e-8 * types(rng, 10),
}


@given(st.integers(1, 200) | st.just(9000), st.integers(1, 20), st.integers(1, 40), st.integers(0, 99))
def test_nearest_is_exact(size, width, k, seed):
    rng, k = np.random.default_rng(seed), min(k, size)
    reference, queries = (rng.normal(100, 1, (rows, width)).astype(np.float32) for rows in (size, 30))
    found, between = nearest(reference, queries, k), cdist(queries, reference)
    np.testing.assert_allclose(found.distances, np.sort(between)[:, :k], atol=3e-3)
    np.testing.assert_allclose(np.take_along_axis(between, found.indices, 1), found.distances, atol=3e-3)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_nine_in_ten_true_neighbours_are_found_without_pynndescent(shape, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynndescent", None)
    points = shape(np.random.default_rng(0)).astype(np.float32)
    assert recall(points, neighbors(points, 15)) > 0.9


@pytest.mark.parametrize("k", [1, 15, 300])
def test_recall_holds_among_many_small_groups_whatever_the_threads(k, monkeypatch):
    monkeypatch.setattr(partitioned, "GROUP_SIZE", 100)
    monkeypatch.setattr(partitioned, "MOST_FLAT_CENTRES", 10)
    points = types(np.random.default_rng(0), 10).astype(np.float32)[: MOST_EXACT + 1]
    with using_threads(1):  # as in every tool: BLAS on threads of its own rounds otherwise
        found = neighbors(points, k)
    assert recall(points, found) > 0.9
    with using_threads(3):
        np.testing.assert_array_equal(neighbors(points, k).indices, found.indices)


def test_recall_holds_where_only_some_groups_are_considered(monkeypatch):
    monkeypatch.setattr(partitioned, "GROUP_SIZE", 20)
    monkeypatch.setattr("scext_lineage._core.geometry.neighbors.GROUP_SIZE", 1)
    points = np.random.default_rng(0).normal(size=(MOST_EXACT + 1, 8)).astype(np.float32)
    assert recall(points, neighbors(points, 15)) > 0.9


@pytest.mark.parametrize("n_points", [300, MOST_EXACT + 1])
def test_reordered_neighbours_are_those_of_the_reordered_points(n_points):
    points = np.random.default_rng(0).normal(size=(n_points, 8)).astype(np.float32)
    order, local, found = reordered_neighbors(points, 15, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(order), np.arange(n_points))
    np.testing.assert_array_equal(local, points[order])
    assert recall(local, found) > 0.9


@pytest.mark.parametrize("skipped", [0, 5])
def test_pynndescent_takes_over_from_a_long_search_unless_it_misses_too_many(skipped, monkeypatch):
    """A stand-in with its signature answers, since compiling it takes a minute. The benchmarks run the real one."""
    import pynndescent

    calls = []
    signature = inspect.signature(pynndescent.NNDescent)

    def stand_in(*arguments, **options):
        calls.append(signature.bind(*arguments, **options))
        found = nearest(points, points, options["n_neighbors"])
        return SimpleNamespace(neighbor_graph=[part[:, skipped:] for part in found])

    monkeypatch.setattr(pynndescent, "NNDescent", stand_in)
    monkeypatch.setattr(module, "DESCENT_COMPARISONS", 1000)
    monkeypatch.setattr(module, "COMPILING_COMPARISONS", 0)
    points = np.random.default_rng(0).normal(size=(MOST_EXACT + 1, 50)).astype(np.float32)
    found = recall(points, neighbors(points, 15))
    assert len(calls) == 1
    assert 0.9 < found < 0.99 if skipped else found > 0.999


@pytest.mark.parametrize("size", [50, SIZE])
def test_identical_points_get_distinct_neighbours_other_than_themselves(size):
    found = neighbors(np.zeros((size, 3), np.float32), 5).indices
    assert (np.diff(np.sort(np.column_stack([found, np.arange(size)])), axis=1) > 0).all()
