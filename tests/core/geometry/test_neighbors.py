"""The neighbour search and the streamed PCA, against scipy and a full SVD."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import scext_lineage as sl
from scext_lineage._core.geometry.neighbors import MOST_EXACT, nearest, neighbors
from scext_lineage._core.geometry.pca import principal_axes


@given(st.integers(1, 200), st.integers(1, 20), st.integers(1, 40), st.integers(0, 99))
def test_nearest_is_exact(size, width, k, seed):
    rng, k = np.random.default_rng(seed), min(k, size)
    reference, queries = (rng.normal(100, 1, (rows, width)).astype(np.float32) for rows in (size, 30))
    found, between = nearest(reference, queries, k), cdist(queries, reference)
    np.testing.assert_allclose(found.distances, np.sort(between)[:, :k], atol=3e-3)
    np.testing.assert_allclose(np.take_along_axis(between, found.indices, 1), found.distances, atol=3e-3)


def test_search_among_many_points_finds_nearly_all_true_neighbours():
    points = sl.datasets.simulate(3 * MOST_EXACT, n_genes=100).obsm["X_pca"][:, :10]
    found, exact = neighbors(points, 15).indices[:1000], KDTree(points).query(points[:1000], 16)[1][:, 1:]
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.95


@pytest.mark.parametrize("size", [50, 2 * MOST_EXACT])
def test_identical_points_get_distinct_neighbours_other_than_themselves(size):
    found = neighbors(np.zeros((size, 3), np.float32), 5).indices
    assert (np.diff(np.sort(np.column_stack([found, np.arange(size)])), axis=1) > 0).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_streamed_components_are_the_principal_ones(small, form):
    values = small.X.toarray()
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    scores = principal_axes(form(values), 10).project(form(values))
    np.testing.assert_allclose(np.abs(scores[:, :4]), np.abs(left * singular)[:, :4], atol=0.05)


def test_identical_rows_have_no_components():
    values = np.tile(np.random.default_rng(0).random(120, np.float32), (333, 1))
    assert not principal_axes(values, 10).project(values).any()
