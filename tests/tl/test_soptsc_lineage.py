import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import kendalltau

import scext_lineage as sl
from scext_lineage._core.geometry.nearest import nearest

STEM = {"groupby": "cell_type", "root": ("cell_type", "Stem")}


def edge_set(adata, key="soptsc"):
    return set(map(tuple, sl.get.lineage(adata, key=key)[["source", "target"]].to_numpy()))


def true_edges(adata):
    return set(map(tuple, adata.uns["lineage_edges"]))


def cells(points, labels):
    names = [f"cell{number}" for number in range(len(points))]
    return ad.AnnData(np.asarray(points, np.float32), obs=pd.DataFrame({"group": labels}, index=names))


def test_finds_the_tree_its_branches_and_the_order(simulated):
    sl.tl.soptsc_lineage(simulated, **STEM)
    edges = sl.get.lineage(simulated)
    assert edge_set(simulated) == true_edges(simulated)
    assert (edges["support"] > 0.5).all()
    assert not edges["bridge"].any()
    assert sl.get.lineage(simulated, "loops").empty
    assert kendalltau(simulated.obs["soptsc_pseudotime"], simulated.obs["time"])[0] > 0.85
    branches = sl.get.lineage(simulated, "branches").set_index("branch")
    assert branches["parent"][["Stem", "Alpha", "Gamma"]].tolist() == ["", "Stem", "Progenitor"]
    assert set(branches["end"]) == {"", "Alpha", "Beta", "Gamma"}


def test_a_chain_of_groups_is_one_branch(simulated):
    late = np.where(simulated.obs["progress"] > 0.8, " tip", "")
    simulated.obs["stage"] = simulated.obs["cell_type"].astype(str) + np.where(simulated.obs["time"] > 2, late, "")
    sl.tl.soptsc_lineage(simulated, groupby="stage", root=("stage", "Stem"))
    expected = simulated.obs["cell_type"].astype(str).replace({"Beta": "Beta tip", "Gamma": "Gamma tip"})
    assert list(simulated.obs["soptsc_branch"]) == list(expected)


def test_root_comes_from_iroot_or_is_a_declared_guess(monkeypatch):
    said = []
    monkeypatch.setattr("scext_lineage._text.messages.warn", said.append)
    adata = cells(np.linspace(0, 1, 200)[:, None], np.arange(200) // 40)
    sl.tl.soptsc_lineage(adata, groupby="group")
    assert adata.uns["soptsc_lineage"]["root_guessed"]
    adata.uns["iroot"] = 100
    sl.tl.soptsc_lineage(adata, groupby="group")
    assert edge_set(adata) == {("2", "1"), ("1", "0"), ("2", "3"), ("3", "4")}
    assert not adata.uns["soptsc_lineage"]["root_guessed"]
    assert ["guess" in message for message in said] == [True]


def test_only_edges_between_separate_populations_are_bridges():
    rng = np.random.default_rng(0)
    position = np.concatenate([rng.normal(-8, 0.1, 8), rng.uniform(0, 6, 600), rng.normal(14, 0.3, 200)])
    labels = np.digitize(position, [-1, 3, 8])
    labels[[20, 21, 22]] = 3  # wrong labels join nothing
    adata = cells(np.column_stack([position, rng.normal(0, 0.2, (808, 3))]), labels)
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", 0))
    assert sl.get.lineage(adata).set_index("target")["bridge"].to_dict() == {"1": True, "2": False, "3": True}
    assert adata.obs.groupby("group")["soptsc_pseudotime"].mean().is_monotonic_increasing


def test_ring_has_one_closing_route():
    rng = np.random.default_rng(0)
    turn = rng.random(800)
    points = np.column_stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)]) + rng.normal(0, 0.04, (800, 2))
    adata = cells(points, (7 * turn).astype(int))
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", 0))
    assert sl.get.lineage(adata, "loops")[["source", "target"]].to_numpy().tolist() == [["3", "4"]]


@given(st.integers(0, 10_000), st.integers(2, 60), st.integers(1, 12), st.integers(1, 60))
def test_result_is_a_tree_over_all_groups(seed, n_cells, n_groups, n_distinct):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_distinct, 2))[rng.integers(n_distinct, size=n_cells)]
    adata = cells(points, rng.integers(n_groups, size=n_cells))
    sl.tl.soptsc_lineage(adata, groupby="group", root="cell0", random_state=seed)
    reached = {str(adata.obs["group"].iloc[0])}
    for edge in sl.get.lineage(adata).itertuples():
        assert edge.source in reached
        assert edge.target not in reached
        assert 0 <= edge.support <= 1
        reached.add(edge.target)
    assert reached == set(adata.obs["group"].astype(str))
    assert adata.obs["soptsc_pseudotime"].between(0, 1).all()


def test_masked_and_unlabelled_cells_are_left_out(simulated):
    simulated.obs.loc[simulated.obs_names[:30], "cell_type"] = np.nan
    keep = (simulated.obs["cell_type"] != "Alpha").to_numpy()
    inside = keep & simulated.obs["cell_type"].notna().to_numpy()
    alone = sl.tl.soptsc_lineage(simulated[inside], **STEM, copy=True)
    sl.tl.soptsc_lineage(simulated, **STEM, mask_obs=keep)
    columns = ["soptsc_pseudotime", "soptsc_branch", "soptsc_node"]
    assert simulated.obs.loc[~inside, columns].isna().all(axis=None)
    pd.testing.assert_frame_equal(simulated.obs.loc[inside, columns], alone.obs[columns])
    assert simulated.uns["soptsc_lineage"]["root_cell"] == alone.uns["soptsc_lineage"]["root_cell"]


def test_default_graph_is_soptscs_and_brings_its_coordinates(simulated):
    simulated.obsm["integrated"] = simulated.obsm["X_pca"]
    simulated.obsm["X_pca"] = np.random.default_rng(0).normal(size=(simulated.n_obs, 5))
    simulated.layers["other"] = simulated.X
    sl.tl.soptsc_cluster(simulated, use_rep="integrated", layer="other")
    sl.tl.soptsc_lineage(simulated, **STEM)
    assert simulated.uns["soptsc_lineage"]["params"]["neighbors_key"] == "soptsc"
    assert edge_set(simulated) == true_edges(simulated)
    assert kendalltau(simulated.obs["soptsc_pseudotime"], simulated.obs["time"])[0] > 0.85
    sl.tl.soptsc_lineage(simulated, **STEM, use_rep="X_pca")
    assert "neighbors_key" not in simulated.uns["soptsc_lineage"]["params"]
    assert kendalltau(simulated.obs["soptsc_pseudotime"], simulated.obs["time"])[0] < 0.2


def test_follows_clusters_that_were_made_with_masks(simulated):
    sl.tl.soptsc_cluster(
        simulated, mask_var=np.arange(simulated.n_vars) > 20, mask_obs=(simulated.obs["cell_type"] != "Beta").to_numpy()
    )
    sl.tl.soptsc_lineage(simulated, root=STEM["root"])
    assert simulated.obs["soptsc_pseudotime"].isna().equals(simulated.obs["cell_type"] == "Beta")
    sl.tl.soptsc_lineage(simulated, **STEM)
    assert edge_set(simulated) == true_edges(simulated)
    with pytest.raises(ValueError, match="no edges for 'Beta'"):
        sl.tl.soptsc_lineage(simulated, **STEM, neighbors_key="soptsc")


def test_another_graph_is_used_only_when_named_and_its_batch_correction_holds(simulated):
    points, batch = simulated.obsm["X_pca"], np.arange(simulated.n_obs) % 2
    linked = np.hstack([2 * nearest(points[side::2], points, 5).indices + side for side in (0, 1)])
    simulated.obsm["X_pca"] = np.column_stack([points, 30 * batch])
    unaware = sl.tl.soptsc_lineage(simulated, **STEM, copy=True).obs["soptsc_pseudotime"]
    graph = sparse.csr_matrix((np.ones(linked.size), linked.ravel(), 10 * np.arange(len(points) + 1)))
    simulated.obsp["connectivities"] = graph + graph.T
    simulated.uns["neighbors"] = {"connectivities_key": "connectivities"}
    sl.tl.soptsc_lineage(simulated, **STEM)
    assert simulated.obs["soptsc_pseudotime"].equals(unaware)
    sl.tl.soptsc_lineage(simulated, **STEM, neighbors_key="neighbors")
    assert kendalltau(unaware, simulated.obs["time"])[0] < 0.6
    assert kendalltau(simulated.obs["soptsc_pseudotime"], simulated.obs["time"])[0] > 0.8


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groupby": "soptsc"}, KeyError, "soptsc_cluster"),
        ({"groupby": "time"}, ValueError, "continuous"),
        ({"flavor": "papers"}, ValueError, "'default' or 'paper'"),
        ({"flavor": "paper"}, ValueError, "needs a graph"),
        ({"flavor": "paper", "time_key": "time"}, ValueError, "Leave out `time_key`"),
        ({"root": ("cell_type", "stem")}, KeyError, "Did you mean 'Stem'"),
        ({"neighbors_key": "neighbors"}, KeyError, "has no graph"),
        ({"mask_obs": np.arange(1500) == 0}, ValueError, "at least 2 cells"),
        ({"use_rep": "broken"}, ValueError, "NaN"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(simulated, options, error, message):
    simulated.obsm["broken"] = np.full((simulated.n_obs, 2), np.nan)
    before = [*simulated.obs, *simulated.uns]
    with pytest.raises(error, match=message):
        sl.tl.soptsc_lineage(simulated, **STEM | options)
    assert [*simulated.obs, *simulated.uns] == before


@pytest.mark.parametrize("n_groups", [1, 5])
def test_two_results_with_odd_names_survive_a_file(simulated, tmp_path, n_groups):
    names = np.array(["Mono/Mac", "$5", "幹細胞", "a b", "0"])[simulated.obs["cell_type"].cat.codes % n_groups]
    simulated.obs["odd"] = pd.Categorical(names)
    sl.tl.soptsc_lineage(simulated, **STEM)
    sl.tl.soptsc_lineage(simulated, groupby="odd", root=("odd", "Mono/Mac"), key_added="b")
    with ad.settings.override(allow_write_nullable_strings=True):
        simulated.write_h5ad(tmp_path / "shared.h5ad")
    opened = ad.read_h5ad(tmp_path / "shared.h5ad")
    assert edge_set(opened) == true_edges(simulated)
    assert len(edge_set(opened, "b")) == n_groups - 1
    for table in ("edges", "groups", "branches", "loops"):
        pd.testing.assert_frame_equal(sl.get.lineage(opened, table, key="b"), sl.get.lineage(simulated, table, key="b"))


def test_export_is_drawn_by_scanpy_and_spares_a_users_paga(simulated):
    sl.tl.soptsc_lineage(simulated, **STEM)
    for _ in range(2):
        sl.tl.lineage_to_paga(simulated)
    names = simulated.obs["cell_type"].cat.categories
    source, target = simulated.uns["paga"]["connectivities_tree"].nonzero()
    assert set(zip(names[source], names[target], strict=True)) == true_edges(simulated)
    sc.pl.paga(simulated, plot=False)
    assert simulated.uns["paga"]["pos"].shape == (5, 2)

    simulated.uns["paga"]["connectivities"] = own = sparse.csr_matrix(1 - np.eye(5))  # as `sc.tl.paga` does
    with pytest.raises(ValueError, match="your own PAGA"):
        sl.tl.lineage_to_paga(simulated)
    assert simulated.uns["paga"]["connectivities"] is own


def test_export_keeps_to_the_groups_that_the_tool_saw(simulated):
    sl.tl.soptsc_lineage(simulated, **STEM)
    simulated.obs["cell_type"] = simulated.obs["sample"]
    assert sl.tl.lineage_to_paga(simulated, copy=True).uns["paga"]["groups"] == "soptsc_node"
    assert "paga" not in simulated.uns


def commonest_labels(adata):
    return pd.crosstab(adata.obs["soptsc"], adata.obs["label"]).idxmax(axis=1)


def test_guo_has_two_forks_and_three_final_types(real_data):
    adata = real_data("guo")
    sl.tl.soptsc_cluster(adata, n_clusters=9)
    sl.tl.soptsc_lineage(adata, root=("label", "1"))
    groups = sl.get.lineage(adata, "groups")
    assert sorted(commonest_labels(adata)[groups.query("kind == 'end'")["group"]]) == ["64 EPI", "64 PE", "64 TE"]
    assert (groups["kind"] == "fork").sum() == 2
    sl.tl.soptsc_lineage(adata, groupby="label", root=("label", "1"))
    # Hardly any cells lie on the way to the inner cell mass, so without times its parent is rightly in doubt.
    assert {target for _, target in edge_set(adata) - true_edges(adata)} <= {"32 ICM"}
    assert sl.get.lineage(adata).set_index("target").loc["32 ICM", "support"] <= 0.8
    sl.tl.soptsc_lineage(adata, groupby="label", time_key="time")
    assert edge_set(adata) == true_edges(adata)


def test_joost_is_a_line_from_basal_to_keratinised(real_data):
    adata, stages = real_data("joost"), ["Basal", "IFE-DI", "IFE-DII", "IFE-KI", "IFE-KII"]
    sl.tl.soptsc_cluster(adata)
    sl.tl.soptsc_lineage(adata, root=("label", "Basal"))
    stage = commonest_labels(adata).map(stages.index).astype(int)
    assert {stage[target] - stage[source] for source, target in edge_set(adata)} <= {0, 1}
    assert adata.obs.groupby("label", observed=True)["soptsc_pseudotime"].mean()[stages].is_monotonic_increasing
    sl.tl.soptsc_lineage(adata, groupby="label", root=("label", "Basal"))
    assert sl.get.lineage(adata, "groups")["group"].tolist() == stages
    assert len(sl.get.lineage(adata, "branches")) == 1


def test_a_cloud_cut_into_many_groups_has_no_ring_and_no_bridge():
    points = np.random.default_rng(0).normal(size=(1500, 12)) * np.r_[3, 3, np.ones(10)]
    adata = cells(points, nearest(points[:30, :2], points[:, :2], 1).indices[:, 0])
    sl.tl.soptsc_lineage(adata, groupby="group", root="cell0")
    assert sl.get.lineage(adata, "loops").empty
    assert not sl.get.lineage(adata)["bridge"].any()


def test_blood_lineages_are_joined_only_by_bridges(real_data):
    adata = real_data("pbmc3k")
    adata.obs["lineage"] = adata.obs["label"].astype(str).replace({".*(T|NK)$": "T", ".*(Mono|DC)$": "M"}, regex=True)
    sl.tl.soptsc_lineage(adata, groupby="lineage", root=("lineage", "B"))
    assert sl.get.lineage(adata)["bridge"].tolist() == [True] * 3


def test_separate_neuron_types_hang_on_bridges(real_data):
    adata = real_data("worm_neuron")
    sl.tl.soptsc_lineage(adata, groupby="label", root=("label", "1"))
    assert set(sl.get.lineage(adata).query("bridge")["target"]) >= {"2", "8", "9"}


def test_hundreds_of_separate_types_are_all_bridged(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr("scext_lineage._core.soptsc.lineage.tree.SAMPLES", 2)
    kind = np.arange(12_400) % 310
    adata = cells(rng.normal(0, 3, (310, 20))[kind] + rng.normal(size=(len(kind), 20)), kind)
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", 0))
    assert sl.get.lineage(adata)["bridge"].tolist() == [True] * 309


def test_too_many_groups_are_refused():
    with pytest.raises(ValueError, match="limit of 6,000"):
        sl.tl.soptsc_lineage(cells(np.zeros((6001, 1)), np.arange(6001)), groupby="group")


def test_supported_edges_come_back_at_other_seeds():
    points = np.random.default_rng(0).normal(size=(3000, 3))
    adata, found = cells(points, nearest(points[:12], points, 1).indices[:, 0]), []
    for seed in range(5):
        sl.tl.soptsc_lineage(adata, groupby="group", root="cell0", random_state=seed)
        found.append(sl.get.lineage(adata))
    edges = pd.concat(found, ignore_index=True)
    again = (edges.groupby(["source", "target"])["support"].transform("size") - 1) / 4
    assert again[edges["support"] > 0.8].mean() > 0.95 > again[edges["support"] <= 0.8].mean()


def test_papers_lineage_counts_hops_from_the_cell_that_agrees_with_the_spanning_tree():
    # A chain of twelve cells, and one of three that leaves it at the sixth.
    one, other = np.r_[0:11, 5, 12, 13], np.r_[1:12, 12, 13, 14]
    adata = cells(np.arange(15)[:, None], list("aaaabbbccccc" + "ddd"))
    adata.obsp["connectivities"] = sparse.csr_matrix((np.arange(1.0, 15), (one, other)), (15, 15))
    options = {"groupby": "group", "neighbors_key": "neighbors", "flavor": "paper"}
    sl.tl.soptsc_lineage(adata, root=("group", "a"), **options)
    assert edge_set(adata) == {("a", "b"), ("b", "c"), ("b", "d")}
    np.testing.assert_allclose(11 * adata.obs["soptsc_pseudotime"], [*range(12), 6, 7, 8], atol=1e-4)
    assert sl.get.lineage(adata).set_index("target")["length"].to_dict() == pytest.approx(
        {"b": 3.5, "c": 4, "d": 8 / 3}
    )
    sl.tl.soptsc_lineage(adata, **options)
    assert adata.uns["soptsc_lineage"]["root"] == "c"


def test_papers_lineage_bridges_the_parts_of_a_graph_where_they_are_nearest():
    adata = cells(np.array([0, 1, 20, 21, 8, 9])[:, None], list("aabbcc"))
    adata.obsp["connectivities"] = sparse.csr_matrix(np.kron(np.eye(3), 1 - np.eye(2)))
    sl.tl.soptsc_lineage(adata, groupby="group", root="cell0", neighbors_key="neighbors", flavor="paper")
    assert edge_set(adata) == {("a", "c"), ("c", "b")}
    assert sl.get.lineage(adata)["bridge"].all()
