"""Principal axes, their weights and k-means, against a full SVD and scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

from scext_lineage._core.geometry.copies import with_few_copies
from scext_lineage._core.geometry.kmeans import kmeans, lloyd
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._core.geometry.weights import signal_share


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [40, 500])
def test_axes_are_those_of_a_full_svd(form, width):
    rng = np.random.default_rng(0)
    values = (5 + rng.normal(size=(300, 4)) * [4, 3, 2, 1] @ rng.normal(size=(4, width))).astype(np.float32)
    values += rng.normal(size=values.shape)
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    axes = principal_axes(form(values), 10)
    np.testing.assert_allclose(np.abs(axes.project(form(values))[:, :4]), np.abs(left * singular)[:, :4], atol=0.01)
    np.testing.assert_allclose(axes.variances[:4], singular[:4] ** 2 / 300, rtol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [120, 500])
def test_identical_rows_have_no_components(form, width):
    values = form(np.tile(np.random.default_rng(0).random(width, np.float32), (333, 1)))
    assert not principal_axes(values, 10).project(values).any()


def test_an_axis_with_structure_has_a_larger_share_than_those_of_noise():
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.choice([-2, 2], 1000), np.zeros(1000), rng.normal(size=(1000, 40))])
    share = signal_share(points, 15)
    assert share[0] > 0.9 > 0.5 > share[2:].max() > share[1]


def test_lloyd_agrees_with_scikit_learn():
    points = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    expected = KMeans(5, init=points[:5], n_init=1, tol=0).fit(points)
    found = lloyd(points, points[:5], 100)
    np.testing.assert_array_equal(found.labels, expected.labels_)
    np.testing.assert_allclose(found.centres, expected.cluster_centers_, atol=1e-5)


def test_a_rare_remote_kind_gets_a_group_and_identical_points_share_one():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5000, 5)).astype(np.float32)
    points[:15] += 20
    labels = kmeans(points, 10, rng, power=4).labels
    assert not set(labels[:15]) & set(labels[15:])
    assert not kmeans(np.ones((30, 2), np.float32), 5, rng).labels.any()


def test_three_copies_of_each_kind_are_kept_and_a_far_cell_makes_none():
    points = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
    points[80:], points[0] = points[80], 1e6
    kept = with_few_copies(points, np.arange(100), (np.arange(100) >= 90).astype(int))
    assert list(kept) == [*range(83), 90, 91, 92]
