"""Signaling's p-values: quiet on shuffled groups, and loud on a planted channel."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import scext_lineage as sl


def sparse_cells(rng, n_cells=1000, n_genes=300):
    counts = rng.negative_binomial(1, 1 / (1 + rng.lognormal(-1.5, 1, n_genes) * rng.lognormal(0, 0.5, (n_cells, 1))))
    adata = ad.AnnData(sparse.csr_matrix(np.log1p(1.7 * counts, dtype=np.float32)))
    adata.var_names = [f"G{number}" for number in range(n_genes)]
    return adata


def random_pairs(genes, count, rng):
    return pd.DataFrame(rng.choice(genes, (count, 2)), columns=["ligand", "receptor"])


@pytest.mark.parametrize("source", ["simulated", "pbmc3k"])
@pytest.mark.parametrize("case", ["pairs", "targets", "pathways", "spatial"])
def test_shuffled_groups_keep_the_nominal_rate(request, source, case):
    rng = np.random.default_rng(0)
    adata = sparse_cells(rng) if source == "simulated" else request.getfixturevalue("real_data")(source)
    genes = adata.var_names[np.asarray((adata.X > 0).mean(axis=0)).ravel() > 0.03]
    table, found = random_pairs(genes, 200, rng).assign(pathway=np.arange(200) // 4), []
    if case == "targets":
        table["up"] = [";".join(rng.choice(genes, 5)) for _ in range(200)]
    adata.obsp["near"] = kneighbors_graph(rng.random((adata.n_obs, 2)), 8)
    sizes = [10, 10, 10, 50, adata.n_obs - 80]
    for _ in range(10):
        adata.obs["group"] = rng.permutation(np.repeat(np.arange(5), sizes))
        sl.tl.soptsc_signaling(adata, table, groupby="group", neighbors_key="near" if case == "spatial" else None)
        found.append(adata.uns["soptsc_signaling"]["pathways" if case == "pathways" else "pairs"]["pvalue"])
    assert 0.001 < np.mean(np.array(found) < 0.05) <= 0.06
    assert np.mean(np.array(found) < 0.01) <= 0.015


def test_a_planted_channel_ranks_first_among_thousands():
    rng = np.random.default_rng(0)
    adata = sparse_cells(rng)
    adata.obs["group"] = group = np.arange(adata.n_obs) % 20
    adata.X = adata.X.toarray()
    adata.X[group == 3, 0] += 1.5
    adata.X[group == 7, 1] += 1.5
    table = random_pairs(adata.var_names[2:], 2000, rng)
    table.loc[1000] = ["G0", "G1"]
    sl.tl.soptsc_signaling(adata, table, groupby="group")
    best = sl.get.signaling(adata).loc[0]
    assert list(best[["ligand", "receptor", "source", "target"]]) == ["G0", "G1", "3", "7"]
    assert 0 < best["qvalue"] < 1e-10


@pytest.mark.parametrize("receptor", [(2, 2, 2), (1, 12, 2)], ids=["even", "richest where nothing responds"])
def test_targets_single_out_the_group_that_responds(receptor):
    rng = np.random.default_rng(0)
    group = np.arange(900) % 3
    rates = np.column_stack([np.where(group == 0, 3, 0.05), np.array(receptor)[group], np.where(group == 2, 2, 0.6)])
    adata = ad.AnnData(np.log1p(rng.poisson(rates)), var=pd.DataFrame(index=["L", "R", "T"]))
    adata.obs["group"] = group
    called_in = {}
    for up in ("", "T"):
        sl.tl.soptsc_signaling(adata, pd.DataFrame([{"ligand": "L", "receptor": "R", "up": up}]), groupby="group")
        called_in[up] = set(sl.get.signaling(adata, max_qvalue=0.05)["target"])
    assert called_in[""] >= {"1", "2"}
    assert called_in["T"] == {"2"}


def test_conditions_are_compared_by_sample(simulated):
    values, obs = simulated.X.toarray(), simulated.obs
    values[(obs["condition"] == "treated").to_numpy(), simulated.var_names.get_loc("Wnt4")] *= 0.3
    values[(obs["sample"] == "sample4").to_numpy(), simulated.var_names.get_loc("Bmp4")] *= 0.1
    simulated.X = values
    sl.tl.soptsc_signaling(simulated, sl.datasets.pathways("mouse"), groupby="cell_type")
    table = sl.get.signaling_comparison(simulated, "sample", "condition").set_index(["ligand", "source", "target"])
    assert table.loc[("Wnt4", "Gamma", "Stem"), "logfoldchange"] < -1
    assert table.loc[("Wnt4", "Gamma", "Stem"), "pvalue"] < 0.01
    assert table.loc[("Bmp4", "Stem", "Gamma"), "pvalue"] > 0.1  # one sample's many cells are no evidence


@pytest.mark.parametrize("spatial", [False, True])
def test_more_cells_in_one_condition_are_no_change_in_signaling(spatial):
    rng = np.random.default_rng(0)
    adata = sparse_cells(rng, n_cells=3000)
    sample = rng.choice(12, adata.n_obs, p=np.tile([1, 5], 6) / 36)
    adata.obs = adata.obs.assign(sample=sample, condition=sample % 2, group=rng.integers(4, size=adata.n_obs))
    adata.obsp["near"] = kneighbors_graph(rng.random((adata.n_obs, 2)) + 2 * sample[:, None], 8)
    graph = "near" if spatial else None
    sl.tl.soptsc_signaling(adata, random_pairs(adata.var_names, 300, rng), groupby="group", neighbors_key=graph)
    table = sl.get.signaling_comparison(adata, "sample", "condition")
    assert (table["pvalue"] < 0.05).mean() < 0.065
    assert (table["qvalue"] < 0.05).mean() < 0.001
    assert table["strength"].mean() == pytest.approx(table["reference_strength"].mean(), rel=0.15)


def sequenced(depth, rng, target_sum=1e4, lift=1):
    rates = np.random.default_rng(1).lognormal(-1, 1, 400) * lift
    adata = ad.AnnData(rng.poisson(rates * depth[:, None]).astype(np.float32))
    adata.var_names = [f"G{number}" for number in range(400)]
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    return adata


def called(adata, table, **options):
    sl.tl.soptsc_signaling(adata, table, groupby="group", **options)
    return adata.uns["soptsc_signaling"]["pairs"]["qvalue"] < 0.05


def test_depth_is_no_signal_but_a_shallow_type_keeps_its_own():
    rng, group = np.random.default_rng(0), np.arange(1500) % 3
    lift = np.where(np.outer(group == 2, np.arange(400) == 0), 20, 1)
    adata = sequenced(np.array([1, 0.5, 0.2])[group] * rng.lognormal(0, 0.2, 1500), rng, lift=lift)
    adata.obs["group"], table = group, random_pairs(adata.var_names[1:], 200, rng)
    table.loc[0] = ["G0", "G1"]
    called(adata, table)
    assert sl.get.signaling(adata, max_qvalue=0.05)[["ligand", "source"]].drop_duplicates().to_numpy().tolist() == [
        ["G0", "2"]
    ]


def test_the_normalisation_target_hardly_matters():
    group, found = np.arange(900) % 3, []
    lift = np.random.default_rng(2).lognormal(0, 0.5, (3, 400))[group]
    for target_sum in (1e4, None):
        adata = sequenced(np.ones(900), np.random.default_rng(0), target_sum, lift)
        adata.obs["group"] = group
        found.append(called(adata, random_pairs(adata.var_names, 200, np.random.default_rng(0))))
    assert (found[0] & found[1]).sum() > 0.8 * (found[0] | found[1]).sum() > 50


def test_slides_are_told_by_batch_key_or_by_the_graphs_parts():
    rng, slide = np.random.default_rng(0), np.arange(2000) // 1000
    adata = sequenced(np.ones(2000), rng, lift=rng.lognormal(0, 1, (2, 400))[slide])
    adata.obs = adata.obs.assign(slide=slide, group=rng.random(2000) < np.where(slide, 0.8, 0.2))
    adata.obsp["near"] = kneighbors_graph(rng.random((2000, 2)) + 2 * slide[:, None], 6)
    table = random_pairs(adata.var_names, 100, rng)
    assert called(adata, table).any()
    assert not called(adata, table, batch_key="slide").any()
    assert not called(adata, table, neighbors_key="near").any()


def test_on_a_graph_the_senders_that_touch_the_receivers_count():
    rng = np.random.default_rng(0)
    adata, place = sparse_cells(rng, 1500).copy(), rng.random((1500, 2))
    adata.obs["group"] = np.where(np.arange(1500) % 2, "sender", np.where(place[:, 0] < 0.3, "near", "far"))
    adata.X = adata.X.toarray()
    adata.X[:, 0], adata.X[:, 1] = 2.1 * ((adata.obs["group"] == "sender") & (place[:, 0] < 0.25)), 1.3
    adata.obsp["near"] = kneighbors_graph(place, 6)
    called(adata, pd.DataFrame({"ligand": ["G0"], "receptor": ["G1"]}), neighbors_key="near")
    assert set(sl.get.signaling(adata, max_qvalue=0.05)["target"]) == {"sender", "near"}


@pytest.mark.parametrize(
    ("n_expressing", "expr_prop", "expected"), [(1, 0, 0), (12, 0.1, 0), (12, 0.05, 1), (13, 0.1, 1)]
)
def test_too_few_expressing_cells_make_no_channel(n_expressing, expr_prop, expected):
    group = np.repeat(list("ABC"), [500, 370, 130])
    values = np.column_stack([2.1 * (group == "B"), 1.7 * (np.arange(1000) >= 1000 - n_expressing)])
    adata = ad.AnnData(values, pd.DataFrame({"group": group}, list(map(str, range(1000)))))
    assert called(adata, pd.DataFrame({"ligand": ["0"], "receptor": ["1"]}), expr_prop=expr_prop).sum() == expected
    row = sl.get.signaling(adata, senders="B", receivers="C").loc[0]
    assert [row["ligand_prop"], row["receptor_prop"]] == pytest.approx([1, n_expressing / 130])


def test_targets_that_say_nothing_leave_the_score_and_a_response_raises_it():
    rng, group = np.random.default_rng(0), np.arange(900) % 3
    lift = np.ones((900, 400))
    lift[group == 0, 0], lift[group == 1, 1], lift[:, 100:130] = 10, 10, 6  # all groups respond alike
    adata = sequenced(np.ones(900), rng, lift=lift)
    up = ["", *(";".join(adata.var_names[start : start + 30]) for start in range(100, 400, 30))]
    adata.obs["group"] = group
    called(adata, pd.DataFrame({"pathway": range(11), "ligand": "G0", "receptor": "G1", "up": up}))
    found = sl.get.signaling(adata, senders="0", receivers="1").set_index("pathway")
    assert list(found.index[~found["has_targets"]]) == ["0"]
    assert found["score"]["1"] > 4 * found["score"]["0"]
    assert found["score"].median() == pytest.approx(found["score"]["0"], rel=0.15)
