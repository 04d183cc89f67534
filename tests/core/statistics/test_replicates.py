import numpy as np
import pytest
from scipy import stats

from scext_lineage._core.statistics.replicates import compare, compare_shares
from scext_lineage._core.statistics.significance import adjust


def test_equal_sides_get_welchs_test_and_pairs_the_paired_test():
    own, other = np.random.default_rng(0).normal(size=(2, 4, 30))
    np.testing.assert_allclose(compare(own, other).pvalue, stats.ttest_ind(own, other, equal_var=False).pvalue)
    np.testing.assert_allclose(compare(own, other, paired=True).pvalue, stats.ttest_rel(own, other).pvalue)


@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 3), (2, 6), (6, 6)])
def test_variation_between_samples_is_not_taken_for_an_effect(n, m):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(2000, 10), n + m)
    counts = rng.multinomial(400_000, shares)
    assert np.mean(compare_shares(counts[:n], counts[n:])[0].pvalue < 0.05) < 0.06


def test_missing_values_are_left_out():
    own, other = np.array([[1, 1], [2, np.nan], [np.nan, np.nan]]), np.array([[5.0, 5], [7, 7]])
    found = compare(own, other)
    assert found.pvalue[0] == compare(own[:2, :1], other[:, :1]).pvalue[0]
    assert np.isnan(found.pvalue[1])


def test_samples_without_spread_give_the_permutation_bound():
    found = compare(np.tile([0.1, 0.3], (3, 1)), np.tile([0.1, 0.7], (3, 1)))
    np.testing.assert_allclose(found.pvalue, [1, 2 / 20])


def test_one_cell_a_sample_is_no_evidence():
    found, *_ = compare_shares(np.tile([1, 99], (3, 1)), np.tile([0, 100], (3, 1)))
    assert (found.pvalue > 0.05).all()


def test_adjustment_skips_tests_that_were_not_made():
    np.testing.assert_allclose(adjust(np.array([0.01, np.nan, 0.04])), [0.02, np.nan, 0.04])


def test_covariates_give_the_linear_models_test():
    rng = np.random.default_rng(0)
    batch = np.array([0, 0, 0, 1, 0, 1, 1, 1, 1.0])
    values = rng.normal(size=(9, 2)) + 5 * batch[:, None]
    values[8, 1] = np.nan
    found = compare(values[:4], values[4:], covariates=batch[:, None])
    for column, n in enumerate((9, 8)):
        model = np.column_stack([np.arange(9) < 4, np.ones(9), batch])[:n]
        fit, squares, *_ = np.linalg.lstsq(model, values[:n, column])
        t = fit[0] / np.sqrt(squares[0] / (n - 3) * np.linalg.inv(model.T @ model)[0, 0])
        np.testing.assert_allclose(found.pvalue[column], 2 * stats.t.sf(abs(t), n - 3))
    paired = compare(values[:4], values[4:8], paired=True, covariates=np.ones((8, 1)))
    np.testing.assert_allclose(paired.pvalue, stats.ttest_rel(values[:4], values[4:8]).pvalue)


def test_moderation_gains_power_at_the_nominal_error_rate():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 8000)) / np.sqrt(rng.chisquare(6, 8000) / 6)
    values[:2, :400] += 4
    plain, moderated = (compare(values[:2], values[2:], moderated=m).pvalue for m in (False, True))
    assert 0.035 < np.mean(moderated[400:] < 0.05) < 0.065
    assert np.mean(moderated[:400] < 0.01) > 2 * np.mean(plain[:400] < 0.01)
