"""tl.pcreode and tl.pcreode_select on data whose shape is known."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

import scext_lineage as sl

ROOT = ("cell_type", "Stem")


def of_points(points):
    names = pd.DataFrame(index=[f"cell{number}" for number in range(len(points))])
    return ad.AnnData(obs=names, obsm={"X_pca": np.asarray(points, np.float32)})


def end_names(adata, key="pcreode"):
    return sorted(sl.get.nodes(adata, key=key).query("kind == 'end'")["name"])


@pytest.fixture(scope="module")
def _fitted():
    adata = sl.datasets.simulate()
    sl.tl.pcreode(adata, root=ROOT, n_runs=30)
    return adata


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def test_finds_the_simulated_tree_and_is_sure_of_it(fitted):
    nodes = sl.get.nodes(fitted)
    assert end_names(fitted) == ["Alpha", "Beta", "Gamma"]
    assert nodes.query("kind != 'path'")["support"].min() > 0.8
    assert (nodes["kind"] == "fork").sum() == 2
    assert not sl.get.edges(fitted)["bridge"].any()
    assert sl.get.loops(fitted).empty
    assert adjusted_rand_score(fitted.obs["cell_type"], fitted.obs["pcreode_branch"]) > 0.8
    assert kendalltau(fitted.obs["time"], fitted.obs["pcreode_pseudotime"])[0] > 0.85


def test_fates_follow_the_lineage(fitted):
    fates = sl.get.fates(fitted, groupby="cell_type")
    assert fates.loc["Alpha", "Alpha"] > 0.85
    assert fates.loc["Progenitor", "Alpha"] < 0.1
    assert fates.loc["Progenitor", "Beta"] == pytest.approx(0.5, abs=0.15)
    assert fates.loc["Stem"].min() > 0.15


def test_closeness_is_lowest_at_the_tips(fitted):
    tips = fitted.obs["cell_type"].isin(["Alpha", "Beta", "Gamma"]) & (fitted.obs["progress"] > 0.8)
    inner = fitted.obs["cell_type"] == "Progenitor"
    assert fitted.obs["pcreode_closeness"][tips].median() < 0.7 * fitted.obs["pcreode_closeness"][inner].median()


@pytest.mark.parametrize(
    ("shape", "ends", "forks"),
    [
        ({"parents": [-1]}, [0], 0),
        ({"parents": [-1, 0, 0, 0]}, [1, 2, 3], 1),
        ({"parents": [-1, 0, 0, 1, 1], "lengths": [2, 0.5, 2, 1, 0.6], "n_cells": 3000}, [2, 3, 4], 2),
        ({"parents": [-1, 0, 0], "shares": [1, 1, 0.02], "n_cells": 6000}, [1, 2], 1),
    ],
    ids=["line", "three-way", "uneven", "one-percent"],
)
def test_finds_other_shapes(shape, ends, forks):
    adata = sl.datasets.simulate(**shape, random_state=5)
    sl.tl.pcreode(adata, root=adata.obs["time"].idxmin(), name_by="cell_type", n_runs=15)
    assert end_names(adata) == [f"branch{end}" for end in ends]
    assert (sl.get.nodes(adata)["kind"] == "fork").sum() == forks


@pytest.mark.parametrize("size", [(10, 5), (300, 2), (1500, 2), (1500, 3), (100, 50), (1500, 20)])
def test_a_blob_has_no_well_supported_branch(size):
    adata = of_points(np.random.default_rng(1).normal(size=size))
    sl.tl.pcreode(adata, n_runs=15)
    assert sl.get.nodes(adata)["support"].max() < 0.5
    assert sl.get.edges(adata)["support"].max() < 0.5
    assert sl.get.loops(adata).empty


@pytest.mark.parametrize("concentration", [0, 1.5])
def test_a_ring_reports_its_closing_route(concentration):
    rng = np.random.default_rng(0)
    angle, points = rng.vonmises(0, concentration, 1500), rng.normal(0, 0.1, (1500, 10))
    points[:, :2] += np.column_stack([np.cos(angle), np.sin(angle)])
    adata = of_points(points)
    sl.tl.pcreode(adata, n_runs=20)
    [loop] = sl.get.loops(adata).itertuples()
    assert sl.get.tree(adata).distances(loop.source, loop.target, "length", "all")[0][0] > 3


def test_edges_between_separate_populations_are_bridges():
    rng = np.random.default_rng(0)
    group = rng.choice(4, 1200, p=[0.03, 0.3, 0.3, 0.37])
    adata = of_points(rng.normal(size=(1200, 20)) + 25 * np.eye(20)[group])
    sl.tl.pcreode(adata, root=adata.obs_names[group.argmin()], n_runs=15)
    edges, of_node = sl.get.edges(adata), group[adata.obs_names.get_indexer(sl.get.nodes(adata)["cell"])]
    assert list(edges["bridge"]) == list(of_node[edges["source"]] != of_node[edges["target"]])
    assert edges["bridge"].sum() == 3
    time = adata.obs["pcreode_pseudotime"]
    assert time[group == 0].max() < time[group > 0].min()


@settings(max_examples=15)
@given(
    st.integers(10, 120), st.integers(1, 6), st.integers(0, 1000), st.sampled_from(["auto", "kmeans"]), st.booleans()
)
def test_any_data_gives_a_tree_with_every_cell_on_it(n_cells, n_dims, seed, end_states, repeated):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_cells, n_dims)).cumsum(axis=seed % 2)
    adata = of_points(points[np.arange(n_cells) % (2 + seed % 5)] if repeated else points)
    sl.tl.pcreode(adata, root="cell3", n_runs=3, end_states=end_states, random_state=seed)
    assert sl.get.tree(adata).is_tree()
    np.testing.assert_allclose(sl.get.fates(adata).sum(axis=1), 1, rtol=1e-5)
    assert adata.obs["pcreode_pseudotime"].between(0, 1).all()
    assert adata.obs["pcreode_branch"].notna().all()
    assert np.isfinite(adata.obs[["pcreode_density", "pcreode_closeness"]].to_numpy()).all()
    assert np.isfinite(adata.obsm["X_pcreode"]).all()


def test_a_seed_fixes_the_result_whatever_the_threads(simulated):
    one, two, other = (
        sl.tl.pcreode(simulated, root=ROOT, n_runs=12, n_jobs=n_jobs, random_state=seed, copy=True)
        for n_jobs, seed in ((1, 4), (2, 4), (1, 5))
    )
    pd.testing.assert_frame_equal(one.obs, two.obs)
    np.testing.assert_array_equal(one.uns["pcreode"]["scores"], two.uns["pcreode"]["scores"])
    assert not np.array_equal(one.uns["pcreode"]["scores"], other.uns["pcreode"]["scores"])


@pytest.mark.parametrize("factor", [2.0**10, 2.0**-20])
def test_units_do_not_matter(simulated, fitted, factor):
    simulated.obsm["X_pca"] *= factor
    sl.tl.pcreode(simulated, root=ROOT, n_runs=30)
    assert adjusted_rand_score(simulated.obs["pcreode_branch"], fitted.obs["pcreode_branch"]) > 0.95


@pytest.mark.parametrize("sparse", [False, True])
def test_the_papers_end_states_reach_every_fate(simulated, sparse):
    sl.tl.pcreode(simulated, root=ROOT, end_states="kmeans", sparse=sparse, n_pcs=6, n_runs=5)
    assert {name.split(" (")[0] for name in end_names(simulated)} >= {"Alpha", "Beta", "Gamma"}
    assert (simulated.uns["pcreode"]["thresholds"]["noise"] == 0) == sparse


@pytest.mark.parametrize("names", [["Beta", "Alpha"], ["Progenitor", "Gamma"], ["Gamma"]])
def test_named_end_states_are_the_only_ends(simulated, names):
    sl.tl.pcreode(simulated, root=ROOT, end_states=("cell_type", names), n_runs=5)
    ends = sl.get.nodes(simulated).query("kind == 'end'")
    assert sorted(ends["name"]) == sorted(names)
    assert list(simulated.obs["cell_type"][ends["cell"]]) == list(ends["name"])


def test_a_protected_group_survives_in_a_large_data_set():
    rng = np.random.default_rng(0)
    along, rare = rng.random(60_000), np.arange(60_000) < 60
    points = rng.normal(0, 0.03, (60_000, 5))
    points[:, 0] += np.where(rare, 0.5, along)
    points[:, 1] += rare * (0.1 + along / 2)
    adata = of_points(points)
    adata.obs["kind"] = np.where(rare, "rare", "common")
    sl.tl.pcreode(
        adata, root=adata.obs_names[points[:, 0].argmin()], protect=("kind", "rare"), name_by="kind", n_runs=5
    )
    assert end_names(adata) == ["common", "rare"]


def test_masked_cells_are_left_out(simulated):
    kept = (simulated.obs["cell_type"] != "Alpha").to_numpy()
    sl.tl.pcreode(simulated, root=ROOT, mask_obs=kept, n_runs=10)
    sl.tl.pcreode_select(simulated, run=1)
    assert end_names(simulated) == ["Beta", "Gamma"]
    assert list(simulated.obs["pcreode_pseudotime"].notna()) == list(kept)
    assert set(simulated.obs["pcreode_node"][~kept]) == {-1}


def test_masked_genes_are_left_out_even_with_a_stored_pca(simulated):
    simulated.X = simulated.X.toarray()
    simulated.X[:, :20] += 5 * (np.arange(simulated.n_obs) % 2)[:, None]
    sc.pp.pca(simulated)
    sl.tl.pcreode(simulated, root=ROOT, mask_var=np.arange(simulated.n_vars) >= 20, n_runs=10)
    assert end_names(simulated) == ["Alpha", "Beta", "Gamma"]
    assert not sl.get.edges(simulated)["bridge"].any()


@pytest.mark.filterwarnings("ignore")
def test_starts_from_a_diffusion_map(simulated):
    sc.pp.neighbors(simulated, method="gauss", transformer="sklearn")
    sc.tl.diffmap(simulated)
    sl.tl.pcreode(simulated, root=ROOT, use_rep="X_diffmap", n_runs=10)
    assert end_names(simulated) == ["Alpha", "Beta", "Gamma"]


def test_given_thresholds_are_used(simulated):
    sl.tl.pcreode(simulated, root=ROOT, end_states="kmeans", n_pcs=3, radius=1, noise=3, target=12, n_runs=2)
    table, points = sl.get.density(simulated), simulated.obsm["X_pca"][:, :3]
    assert table.attrs == {"radius": 1, "noise": 3, "target": 12}
    np.testing.assert_allclose(
        table["density"][:50], [(np.linalg.norm(points - p, axis=1) <= 1).sum() for p in points[:50]]
    )


def test_the_root_comes_from_iroot_or_is_called_a_guess(simulated):
    assert sl.tl.pcreode(simulated, n_runs=3, copy=True).uns["pcreode"]["root_guessed"]
    simulated.uns["iroot"] = int(simulated.obs["time"].argmin())
    sl.tl.pcreode(simulated, n_runs=3)
    assert not simulated.uns["pcreode"]["root_guessed"]
    assert simulated.obs["pcreode_pseudotime"].iloc[simulated.uns["iroot"]] == 0


def test_a_root_in_the_middle_has_fates_on_both_sides():
    adata = sl.datasets.simulate(600, parents=[-1])
    sl.tl.pcreode(adata, root=(adata.obs["time"] - 0.5).abs().idxmin(), n_runs=5)
    assert end_names(adata) == ["end 1", "end 2"]


def test_re_rooting_from_a_file_agrees_with_a_fresh_call(fitted, simulated, tmp_path):
    fitted.write_h5ad(tmp_path / "tree.h5ad")
    reread = ad.read_h5ad(tmp_path / "tree.h5ad")
    del reread.obsm["X_pca"]
    sl.tl.pcreode_select(reread, root=("cell_type", "Beta"), key_added="beta")
    sl.tl.pcreode(simulated, root=("cell_type", "Beta"), n_runs=30, key_added="beta")
    assert end_names(reread, "beta") == end_names(simulated, "beta") == ["Alpha", "Gamma", "Stem"]
    assert adjusted_rand_score(reread.obs["beta_branch"], simulated.obs["beta_branch"]) > 0.9
    assert kendalltau(reread.obs["beta_pseudotime"], simulated.obs["beta_pseudotime"])[0] > 0.9
    assert end_names(reread) == ["Alpha", "Beta", "Gamma"]


def test_selecting_a_run_shows_that_runs_ends(simulated):
    sl.tl.pcreode(simulated, root=ROOT, n_runs=30, resolution=0.45)
    before, table = simulated.obs["pcreode_branch"], sl.get.topologies(simulated)
    other = table.query("n_ends != @table.n_ends[0]").iloc[0]
    sl.tl.pcreode_select(simulated, topology=other.name)
    run = sl.get.tree(simulated, run=other["run"])
    assert set(sl.get.nodes(simulated).query("kind == 'end'")["cell"]) == set(run.vs[1:].select(_degree=1)["cell"])
    sl.tl.pcreode_select(simulated, topology=0)
    assert adjusted_rand_score(before, simulated.obs["pcreode_branch"]) > 0.99


def test_trees_of_two_results_compare_in_a_shared_space(fitted):
    sl.tl.pcreode(fitted, root=ROOT, n_runs=5, n_pcs=10, key_added="alike")
    sl.tl.pcreode(fitted, root=ROOT, n_runs=5, end_states=("cell_type", "Alpha"), key_added="line")
    with pytest.raises(ValueError, match="same `use_rep`"):
        sl.get.tree_score(sl.get.tree(fitted), sl.get.tree(fitted, key="alike"))
    first, alike, line = (sl.get.tree(fitted, key=key, use_rep="X_pca") for key in ("pcreode", "alike", "line"))
    assert sl.get.tree_score(first, alike) < sl.get.tree_score(first, line)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": "nobody"}, "no cell 'nobody'"),
        ({"root": ("cell_type", "stem")}, "Did you mean 'Stem'"),
        ({"n_runs": 10**6}, "from 1 to 2,000"),
        ({"end_states": "kmean"}, "'auto', 'kmeans'"),
        ({"end_states": [("cell_type", "Beta")]}, "from 2 to"),
        ({"end_states": 3}, "must be a list"),
        ({"protect": ("cell_type", "Delta")}, "no cell is 'Delta'"),
        ({"radius": -1}, "positive number"),
        ({"noise": 1e9}, "Lower `noise`"),
        ({"sparse": True}, "only the paper's procedure"),
        ({"name_by": "time"}, "continuous"),
        ({"use_rep": "X_umap"}, "no 'X_umap'"),
        ({"mask_obs": np.arange(1500) < 3}, "at least 10 cells"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(simulated, options, message):
    before = repr(simulated)
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        sl.tl.pcreode(simulated, **options)
    assert repr(simulated) == before


def test_plots_show_the_scores_and_the_thresholds(fitted):
    scores = sl.pl.ensemble(fitted, show=False).images[0].get_array()
    np.testing.assert_array_equal(np.sort(scores, axis=None), np.sort(fitted.uns["pcreode"]["scores"], axis=None))
    lines = [line.get_xdata()[0] for line in sl.pl.density(fitted, show=False).lines]
    assert lines == [fitted.uns["pcreode"]["thresholds"]["target"]]
