"""`end_states="kmeans"`, and the report of what the runs sampled."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scext_lineage as sl
from scext_lineage.tl import _pcreode_paper

PAPER = {"end_states": "kmeans", "root": "cell0", "name_by": "arm"}


def star(sizes, seed=0):
    """Arms that leave one point; the first cell is at the tip of the first."""
    rng, arm = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    along = np.append(1, rng.random(len(arm) - 1))
    points = np.eye(len(sizes))[arm] * along[:, None] + rng.normal(0, 0.03, (len(arm), len(sizes)))
    obs = pd.DataFrame({"arm": pd.Categorical(arm.astype(str))}, [f"cell{n}" for n in range(len(arm))])
    return ad.AnnData(points.astype(np.float32), obs)


def arms_with_an_end(adata):
    return set(adata.obs["arm"][sl.get.nodes(adata).query("kind == 'end'")["cell"]])


@pytest.fixture
def runs(monkeypatch):
    """The runs of the calls to come, with the cells that each drew."""
    seen, real = [], _pcreode_paper.paper_runs

    def recorded(*args, **options):
        seen[:] = real(*args, **options)
        return seen

    monkeypatch.setattr(_pcreode_paper, "paper_runs", recorded)
    return seen


def test_a_y_is_found_and_its_nodes_are_cells():
    adata = star([400, 400, 400])
    sl.tl.pcreode(adata, n_runs=5, **PAPER)
    assert arms_with_an_end(adata) >= {"1", "2"}
    assert np.corrcoef(adata.obs["pcreode_closeness"], np.linalg.norm(adata.X, axis=1))[0, 1] < -0.9
    ensemble = adata.uns["pcreode"]["ensemble"]
    np.testing.assert_array_equal(ensemble["position"], adata.X[adata.obs_names.get_indexer(ensemble["cell"])])


def test_the_reported_sampling_is_what_the_runs_drew(runs):
    adata = star([300, 100, 30])
    sl.tl.pcreode(adata, n_runs=25, radius=0.1, noise=4, target=15, protect=("arm", "2"), **PAPER)
    table = sl.get.density(adata)
    drawn = np.bincount(np.concatenate([run.sampled for run in runs]), minlength=adata.n_obs) / len(runs)
    protected, density, keep = adata.obs["arm"] == "2", table["density"], table["keep"]
    np.testing.assert_allclose(keep, np.where(protected, 1, (density > 4) * np.minimum(1, 15 / density)), rtol=1e-6)
    assert (np.abs(drawn - keep) <= 4.5 * np.sqrt(keep * (1 - keep) / len(runs))).all()
    assert drawn.sum() == pytest.approx(keep.sum(), rel=0.03)
    labels = sl.pl.density(adata, show=False).get_legend_handles_labels()[1]
    assert f"the {keep.sum():,.0f} in a run" in labels


def test_a_high_target_keeps_every_cell(runs):
    sl.tl.pcreode(star([1500, 1500, 1500]), n_runs=1, noise=0, target=1e6, **PAPER)
    assert len(runs[0].sampled) == 4500


def test_a_protected_arm_of_noise_gets_its_end():
    adata = star([700, 700, 15])
    tips = adata.obs_names[adata.X[:, 2] > 0.3]
    for protect, expected in ((None, False), (("arm", "2"), True)):
        sl.tl.pcreode(adata, n_runs=3, protect=protect, **PAPER)
        assert sl.get.nodes(adata).query("kind == 'end'")["cell"].isin(tips).any() == expected


def test_threads_do_not_change_the_trees():
    one, two = (sl.tl.pcreode(star([100] * 3), n_runs=4, n_jobs=n, copy=True, **PAPER).uns["pcreode"] for n in (1, 2))
    np.testing.assert_array_equal(one["scores"], two["scores"])
    assert one["scores"].any()


@pytest.mark.parametrize(
    ("options", "advice"), [({"target": 1e-4}, "Raise `target`"), ({"noise": 1e4}, "Lower `noise`")]
)
def test_thresholds_that_leave_no_run_are_refused(options, advice):
    with pytest.raises(ValueError, match=advice):
        sl.tl.pcreode(star([50] * 3), **options, **PAPER)
