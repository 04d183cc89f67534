"""What differs between conditions, on the simulation's true tree."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scext_lineage as sl

N_GENES = 1200


def experiment(tree, *, treated=3, depth=1.0, donor_noise=0.0, fold=1.0, sample=None):
    """Count new genes, each with a trend of its own, in six samples. `fold` and `depth` are the treated cells'."""
    rng, obs = np.random.default_rng(0), tree.obs.copy()
    sample = rng.integers(6, size=tree.n_obs) if sample is None else sample
    obs["sample"], obs["condition"] = sample, np.where(sample >= 6 - treated, "treated", "control")
    changed = (obs[["condition"]] == "treated").to_numpy()
    rates = np.exp(rng.normal(-0.5, 1.3, N_GENES) + rng.normal(0, 0.5, N_GENES) * (obs[["time"]].to_numpy() - 1.5))
    rates *= np.exp(donor_noise * rng.normal(size=(6, N_GENES)))[sample] * np.where(changed, fold * depth, 1)
    counts = rng.poisson(rates)
    values = np.log1p(counts * (2000 / counts.sum(axis=1, keepdims=True)), dtype=np.float32)
    return ad.AnnData(values, obs, uns=tree.uns, obsm=dict(tree.obsm))


def assert_nominal(table):
    assert 0.01 < (table["pvalue"] < 0.05).mean() < 0.075
    assert (table["qvalue"] < 0.05).sum() <= 1


@pytest.mark.parametrize("options", [{}, {"depth": 0.2}, {"depth": 0.2, "treated": 2}, {"donor_noise": 0.3}])
def test_depth_and_donor_noise_give_the_nominal_false_positive_rate(tree, options):
    assert_nominal(sl.get.condition_genes(experiment(tree, **options), "sample", "condition"))


def delayed(tree):
    rng = np.random.default_rng(1)
    return rng.integers(3, size=tree.n_obs) + 3 * (rng.random(tree.n_obs) > 0.1 + tree.obs["time"].to_numpy() / 4)


def test_a_delay_changes_pseudotime_but_no_gene_and_no_fate(tree):
    adata = experiment(tree, sample=delayed(tree))
    assert_nominal(sl.get.condition_genes(adata, "sample", "condition"))
    tests = sl.get.shift_test(adata, "sample", "condition").set_index("measure")
    assert (tests.loc["pseudotime", "qvalue"] < 0.05).all()
    assert (tests.loc["pseudotime", "effect"] < -0.05).all()
    assert (tests.loc["fate", "qvalue"] > 0.05).all()


def test_a_change_of_fate_is_no_delay(tree):
    rng, kind = np.random.default_rng(1), tree.obs["cell_type"]
    treated = rng.random(tree.n_obs) < np.select([kind == "Gamma", kind == "Beta"], [0.15, 0.85], 0.5)
    tree.obs["sample"], tree.obs["condition"] = rng.integers(3, size=tree.n_obs) + 3 * treated, treated
    tests = sl.get.shift_test(tree, "sample", "condition").query("qvalue < 0.01")
    assert dict(zip(tests["end"], np.sign(tests["effect"]), strict=True)) == {"Beta": 1, "Gamma": -1}
    assert set(tests["measure"]) == {"fate"}


def test_effects_are_found_with_their_size_and_place(tree):
    fold = np.ones((tree.n_obs, N_GENES))
    fold[:, :30] = 2
    fold[tree.obs["cell_type"] == "Gamma", 30:60] = 0.25
    table = sl.get.condition_genes(experiment(tree, fold=fold, donor_noise=0.1), "sample", "condition")
    assert table["pvalue"].dropna().is_monotonic_increasing
    found = table.query("qvalue < 0.05").astype({"names": int})
    everywhere, on_branch = found.query("names < 30"), found.query("30 <= names < 60")
    assert len(everywhere) >= 25
    assert len(on_branch) >= 12
    assert len(found.query("names >= 60")) <= 5
    assert everywhere["log2_fold_change"].median() == pytest.approx(1, abs=0.15)
    assert on_branch["log2_fold_change"].median() == pytest.approx(-2, abs=0.4)
    assert (on_branch["branch"] == "Gamma").mean() > 0.8


def test_a_mask_changes_no_pvalue(tree):
    every = sl.get.condition_genes(tree, "sample", "condition").set_index("names")
    some = sl.get.condition_genes(tree, "sample", "condition", mask_var=np.arange(tree.n_vars) < 9).set_index("names")
    pd.testing.assert_series_equal(some["pvalue"], every.loc[some.index, "pvalue"])
    assert len(some) == 9


def test_batches_and_donors_are_taken_out(tree):
    fold = np.where(np.arange(N_GENES) < 60, 1.6, 1)
    adata = experiment(tree, fold=fold)
    adata.obs["batch"], adata.obs["donor"] = adata.obs["sample"].isin([2, 4, 5]), adata.obs["sample"] % 3
    for column, options in (("batch", ("sample", "batch")), ("donor", ("donor", None))):
        noisy = adata.copy()
        factors = np.random.default_rng(0).lognormal(0, 0.4, (3, N_GENES))[adata.obs[column].to_numpy(int)]
        noisy.X = np.log1p(np.expm1(adata.X) * factors)
        plain = sl.get.condition_genes(noisy, "sample", "condition").query("qvalue < 0.05")
        fitted = sl.get.condition_genes(noisy, options[0], "condition", batch_key=options[1]).query("qvalue < 0.05")
        true = fitted["names"].astype(int) < 60
        assert true.sum() > max(40, (plain["names"].astype(int) < 60).sum())
        assert true.mean() > 0.85


def test_z_scores_get_a_difference(tree):
    tree.X = np.random.default_rng(0).normal(size=tree.shape).astype(np.float32)
    tree.X[tree.obs["condition"] == "treated", 0] += 1
    best = sl.get.condition_genes(tree, "sample", "condition").iloc[0]
    assert (best["names"], best["effect"]) == ("gene0", pytest.approx(1, abs=0.2))


@pytest.mark.parametrize("test", ["condition_genes", "shift_test", "occupancy_test"])
def test_a_batch_that_is_the_condition_is_refused(tree, test):
    with pytest.raises(ValueError, match="batches must hold samples of both"):
        getattr(sl.get, test)(tree, "sample", "condition", batch_key="condition")


def test_conditions_that_share_no_stage_are_refused(tree):
    sample = tree.obs["sample"].cat.codes.to_numpy() % 3 + 3 * (tree.obs["cell_type"] == "Gamma").to_numpy()
    with pytest.raises(ValueError, match="integrated"):
        sl.get.condition_genes(experiment(tree, sample=sample), "sample", "condition")


def test_each_groups_curve_is_that_of_its_cells_alone(tree):
    tree.obs["condition"] = tree.obs["condition"].where(np.arange(tree.n_obs) > 100)
    table = sl.get.gene_trends(tree, ["Wnt4", "time"], groupby="condition")
    for group, curves in table.groupby("group", observed=True):
        alone = sl.get.gene_trends(tree[tree.obs["condition"] == group], ["Wnt4", "time"])
        pd.testing.assert_frame_equal(curves.drop(columns="group").reset_index(drop=True), alone)
    assert list(table["group"].unique()) == ["control", "treated"]


def test_a_group_has_no_curve_where_it_has_no_cells(tree):
    table = sl.get.gene_trends(tree, "Wnt4", groupby="cell_type", path="Alpha")
    assert set(table["group"]) == {"Stem", "Alpha"}


def test_interferon_raises_its_targets_in_paired_donors(real_data):
    adata = real_data("kang_ifnb")
    adata = adata[adata.obs["label"].isin(["CD14 Mono", "CD16 Mono", "DC"])].copy()
    adata.var["highly_variable"] = np.asarray(adata.X.mean(axis=0)).ravel() > 0.2
    sc.pp.pca(adata, 20)
    points = pd.DataFrame(adata.obsm["X_pca"], adata.obs_names)
    adata.obsm["centred"] = (
        points - points.groupby(adata.obs["condition"], observed=True).transform("mean")
    ).to_numpy()
    sl.tl.soptsc_lineage(adata, groupby="label", root=("label", "CD14 Mono"), use_rep="centred")
    table = sl.get.condition_genes(adata, "donor", "condition").set_index("names")
    targets = table.loc[["ISG15", "IFIT1", "MX1", "CXCL10"]]
    assert (targets["qvalue"] < 0.001).all()
    assert (targets["log2_fold_change"] > 3).all()
