import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from scext_lineage._core.statistics.bins import bin_cells, stages
from scext_lineage._core.statistics.curves import smooth
from scext_lineage._core.statistics.differences import group_differences
from scext_lineage._core.statistics.moments import group_moments

SHAPES = {
    "flat": lambda time: np.ones_like(time),
    "line": lambda time: 0.2 + 3 * time,
    "switch": lambda time: 0.1 + 4 / (1 + np.exp(-25 * (time - 0.6))),
    "pulse": lambda time: 0.1 + 3 * np.exp(-(((time - 0.4) / 0.08) ** 2)),
}


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_moments_equal_numpy(storage):
    rng = np.random.default_rng(0)
    values, groups = rng.poisson(1, (60, 7)).astype(np.float32), rng.integers(-1, 3, 60)
    moments = group_moments([storage(values[:25]), storage(values[25:])], groups, 7)
    for group in range(3):
        own = values[groups == group].astype(float)
        np.testing.assert_allclose(moments.means[group], own.mean(axis=0))
        np.testing.assert_allclose(moments.scatter[group], len(own) * own.var(axis=0))
        np.testing.assert_allclose(moments.nonzero_shares[group], (own != 0).mean(axis=0))
    np.testing.assert_allclose(moments.pooled([np.array([1, 2])]).means[0], values[groups > 0].mean(axis=0), 1e-6)


@given(st.integers(0, 1000), st.integers(2, 300), st.integers(2, 1000))
def test_bins_keep_the_order_within_a_branch(seed, n_cells, n_times):
    rng = np.random.default_rng(seed)
    time, branches = rng.integers(n_times, size=n_cells) / n_times, rng.integers(3, size=n_cells)
    branches[0] = 0
    bins = bin_cells(time, branches, [np.array([0, 1])])
    used = branches < 2
    assert ((bins.codes >= 0) == used).all()
    assert (bins.branch[bins.codes[used]] == branches[used]).all()
    assert (np.diff(bins.codes[branches == 0][np.argsort(time[branches == 0])]) >= 0).all()


@given(st.lists(st.integers(1, 5000), min_size=2, max_size=70))
def test_stages_cover_the_bins_in_order(sizes):
    parts = stages(np.array(sizes, float))
    assert 2 <= len(parts) <= 8
    assert list(np.concatenate(parts)) == list(range(len(sizes)))


@pytest.mark.parametrize("shape", SHAPES)
def test_band_covers_the_true_curve(shape):
    rng = np.random.default_rng(0)
    time = rng.random(2000)
    curves = smooth(time, rng.poisson(SHAPES[shape](time)[:, None], (2000, 200)))
    truth = SHAPES[shape](curves.time)[:, None]
    assert 0.9 < np.mean((curves.lower <= truth) & (truth <= curves.upper)) < 0.98
    assert np.sqrt(np.mean((curves.mean - truth) ** 2)) < 0.12


def test_a_switch_does_not_ripple_before_it():
    rng = np.random.default_rng(0)
    time = rng.random(1000)
    curves = smooth(time, rng.poisson(np.where(time > 0.7, 2, 0.1)[:, None], (1000, 100)))
    travelled = np.abs(np.diff(curves.mean[curves.time < 0.5], axis=0)).sum(axis=0)
    assert np.median(travelled) < 0.15


def test_a_few_stragglers_get_a_calm_curve_and_a_wide_band():
    rng = np.random.default_rng(0)
    time = np.r_[0.3 * rng.random(300), 0.45, 0.55, 0.6, 0.75, 0.8, 0.85, 1]
    curves = smooth(time, rng.normal(np.sin(20 * np.minimum(time, 0.3))[:, None], 0.5, (307, 200)))
    tail = curves.time > 0.45
    turns = np.count_nonzero(np.diff(np.sign(np.diff(curves.mean[tail], axis=0)), axis=0), axis=0)
    assert turns.max() <= 2
    assert np.median((curves.upper - curves.lower)[-1]) > 2 * 1.96 * 0.5 / np.sqrt(5)
    assert curves.time[-1] == 0.8


def test_a_gap_is_crossed_without_an_arch():
    rng = np.random.default_rng(0)
    time = np.r_[0.1 * rng.random(100), 0.9 + 0.1 * rng.random(100)]
    curves = smooth(time, rng.normal(10 * np.minimum(time, 1 - time), 0.05)[:, None])
    assert curves.mean.max() < 1.1
    assert curves.gap[np.abs(curves.time - 0.5) < 0.39].all()
    assert not curves.gap[np.abs(curves.time - 0.5) > 0.41].any()


def test_a_line_is_reproduced_on_uneven_times():
    time = np.random.default_rng(0).beta(0.5, 3, 300)
    curves = smooth(time, (2 * time - 1)[:, None])
    np.testing.assert_allclose(curves.mean[:, 0], 2 * curves.time - 1, atol=1e-6)


@given(st.integers(0, 1000), st.integers(2, 60), st.integers(2, 100), st.sampled_from([1e-3, 1, 1e3]))
def test_curves_are_finite_and_free_of_units(seed, n_cells, n_times, unit):
    rng = np.random.default_rng(seed)
    time = np.r_[0, 1, rng.integers(n_times, size=n_cells - 2) / n_times]
    values = np.column_stack([rng.normal(size=n_cells), rng.exponential(size=n_cells), np.zeros(n_cells)])
    curves = smooth(time, values)
    assert np.isfinite([curves.lower, curves.upper]).all()
    assert ((curves.lower <= curves.mean) & (curves.mean <= curves.upper)).all()
    assert (curves.lower[:, 1:] >= 0).all()
    np.testing.assert_allclose(smooth(time, values * unit).mean / unit, curves.mean, atol=1e-5)


def test_symmetric_features_get_analysis_of_variance():
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=3000)
    values = rng.normal(size=(3000, 50)) + 0.03 * groups[:, None]
    expected = stats.f_oneway(*(values[groups == group] for group in range(4))).pvalue
    found = group_differences(group_moments([values], groups, 50))
    np.testing.assert_allclose(np.log(found.pvalue), np.log(expected), rtol=0.02, atol=0.01)


@pytest.mark.parametrize("rate", [0.003, 0.03, 1])
@pytest.mark.parametrize("sizes", [(500, 500), (30, 970), (125,) * 8])
def test_false_positives_stay_nominal_for_sparse_genes(rate, sizes):
    values = np.log1p(np.random.default_rng(0).poisson(rate, (1000, 4000)))
    pvalues = group_differences(group_moments([values], np.repeat(range(len(sizes)), sizes), 4000)).pvalue
    assert np.mean(pvalues < 0.05) < 0.075
    assert np.mean(pvalues < 0.001) < 0.003


def test_a_constant_feature_never_differs():
    found = group_differences(group_moments([np.tile([0, 0.1, 1e6], (30, 1))], np.arange(30) % 3, 3))
    assert (found.pvalue == 1).all()
    assert (found.explained == 0).all()
