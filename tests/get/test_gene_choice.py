"""Particular genes, modules and fate genes, on the simulation's true tree."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import scext_lineage as sl


def plant(tree, rates, seed=0):
    tree.X = np.log1p(np.random.default_rng(seed).poisson(rates)).astype(np.float32)


def test_a_marker_of_few_cells_outranks_the_trunks_genes(tree):
    time, kind = tree.obs["time"].to_numpy(), tree.obs["cell_type"]
    rates = np.tile(0.2 + 30 * (time[:, None] < 1), tree.n_vars)
    rates[:, 0] = 0.2 + 10 * ((kind == "Beta") & (time > 2.8))
    plant(tree, rates)
    table = sl.get.path_genes(tree)
    beta = table.query("group == 'Beta'")
    assert beta["scores"].idxmin() == beta.index[0]
    assert table.query("particular")[["group", "names"]].to_numpy().tolist() == [["Beta", "gene0"]]
    assert beta["scores"].iloc[1:].is_monotonic_decreasing


def test_particular_and_shared_genes_take_turns_whichever_paths_are_named(tree):
    table = sl.get.path_genes(tree, "Gamma")
    assert list(table["particular"][:6]) == [True, False] * 3
    assert table.set_index("names").loc[["Wnt4", "Lgr5"], "particular"].to_list() == [True, False]
    pd.testing.assert_frame_equal(table, sl.get.path_genes(tree).query("group == 'Gamma'").reset_index(drop=True))


def test_a_line_has_no_particular_genes(tree):
    table = sl.get.path_genes(tree[tree.obs["cell_type"].isin(["Stem", "Alpha"])])
    assert not table["particular"].any()
    assert table["scores"].is_monotonic_decreasing


def test_modules_are_the_planted_shapes_whatever_their_level(tree):
    time, kind = tree.obs["time"].to_numpy(), tree.obs["cell_type"].to_numpy()
    late = np.clip(time - 2, 0, 1)
    shapes = [
        np.clip(1 - time, 0, 1),
        np.exp(-30 * (time - 1.5) ** 2),
        late * (kind == "Beta"),
        late * (kind == "Gamma"),
    ]
    truth = np.arange(tree.n_vars) % 5
    levels = np.random.default_rng(0).uniform(0.5, 10, tree.n_vars)
    plant(tree, levels * (0.2 + 3 * np.column_stack([*shapes, np.ones_like(time)])[:, truth]))
    table = sl.get.gene_modules(tree).set_index("names")
    assert set(table.index) == set(tree.var_names[truth < 4])
    assert adjusted_rand_score(table["module"], truth[tree.var_names.get_indexer(table.index)]) == 1
    assert table.loc[["gene0", "gene2", "gene3"], "branch"].to_list() == ["Stem", "Beta", "Gamma"]
    assert table.loc["gene0", "module"] == "0"
    assert table.loc["gene1", "peak"] == pytest.approx(0.5, abs=0.05)
    assert sl.get.gene_modules(tree, n_modules=7)["module"].nunique() == 7


def test_named_genes_are_all_grouped(tree):
    modules = sl.get.gene_modules(tree, ["Wnt4", "Lgr5", "Id1"]).set_index("names")["module"]
    assert modules.to_dict() == {"Lgr5": "0", "Wnt4": "1", "Id1": "1"}


@pytest.fixture
def primed(tree):
    """Before the forks, the probability of Gamma follows a hidden leaning, and rises with time."""
    leaning, time = np.random.default_rng(0).beta(1, 6, tree.n_obs), tree.obs["time"].to_numpy()
    gamma = (leaning + time / 3) / 2
    tree.obsm["soptsc_fates"] = np.column_stack([gamma if end == "Gamma" else (1 - gamma) / 2 for end in ends(tree)])
    tree.obs["leaning"] = leaning
    return tree


def ends(tree):
    return list(sl.get.fates(tree, key="soptsc"))


def test_a_fate_gene_is_not_one_that_follows_time_or_comes_after_the_fork(primed):
    rates = np.ones(primed.shape)
    rates[:, 0] = 10 * primed.obs["leaning"]
    rates[:, 1] = 10 * primed.obs["time"]
    rates[:, 2] = 1 + 30 * primed.obs["leaning"] * (primed.obs["cell_type"] == "Gamma")
    plant(primed, rates)
    table = sl.get.fate_genes(primed, "Gamma")
    assert list(table.query("qvalue < 0.01")["names"]) == ["gene0"]
    before = primed[primed.obs["cell_type"].isin(["Stem", "Progenitor"])]
    assert table["n_cells"][0] == before.n_obs
    assert table["correlation"][0] == pytest.approx(stats.pearsonr(before.X[:, 0], before.obs["leaning"])[0], abs=0.02)
    assert sl.get.fate_genes(primed).query("end == 'Beta'")["names"].iloc[-1] == "gene0"


@pytest.mark.parametrize("rate", [0.003, 3])
def test_fate_genes_are_calibrated_for_rare_genes_too(primed, rate):
    pvalues = []
    for seed in range(10):
        plant(primed, np.full(primed.shape, rate), seed)
        pvalues += list(sl.get.fate_genes(primed, "Gamma")["pvalue"])
    assert 0.01 < np.mean(np.array(pvalues) < 0.05) < 0.065
    assert np.mean(np.array(pvalues) < 0.001) < 0.003


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda adata: sl.get.fate_genes(adata, "Progenitor"), "no end state"),
        (lambda adata: sl.get.fate_genes(adata, "Gamma", start="Gamma"), "fork_genes"),
        (lambda adata: sl.get.gene_modules(adata, ["Wnt4"], n_modules=2), "n_modules"),
        (lambda adata: sl.get.gene_modules(adata, ["Wnt4"], mask_var="x"), "not both"),
    ],
)
def test_errors_name_the_cause(tree, call, message):
    with pytest.raises((KeyError, ValueError), match=message):
        call(tree)


def test_hormones_lead_their_paths(real_data):
    adata = real_data("pancreas")
    sl.tl.soptsc_lineage(adata, groupby="label", root=("label", "Ductal"))
    best = sl.get.path_genes(adata).groupby("group").head(10)
    hormones = {("Alpha", "Gcg"), ("Beta", "Ins1"), ("Delta", "Sst"), ("Epsilon", "Ghrl")}
    assert hormones <= set(zip(best["group"], best["names"], strict=True))
