"""Every tool, getter and plot on data as users have it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from pipeline import PAIRS, ROOT, all_tables, assert_same_tables, draw_all, run_tools, stored_tables
from scipy import sparse

import scext_lineage as sl

TOOLS = {
    "pcreode": lambda adata, **options: sl.tl.pcreode(adata, n_runs=5, **options),
    "cluster": sl.tl.soptsc_cluster,
    "lineage": lambda adata, **options: sl.tl.soptsc_lineage(adata, groupby="cell_type", **options),
    "signaling": lambda adata, **options: sl.tl.soptsc_signaling(adata, PAIRS, groupby="cell_type", **options),
}
STORAGE = {
    "dense": lambda values: values.toarray(),
    "dense float64 by column": lambda values: values.toarray().astype(float, order="F"),
    "csr_array float64": lambda values: sparse.csr_array(values, dtype=float),
    "csc_matrix": sparse.csc_matrix,
    "csc_array": sparse.csc_array,
}


def slots(adata):
    return {name: set(getattr(adata, name)) for name in ("obs", "var", "obsm", "obsp", "uns")}


def assert_true_tree(adata):
    assert sorted(adata.obsm["pcreode_fates"]) == ["Alpha", "Beta", "Gamma"]
    found = sl.get.lineage(adata)[["source", "target"]].to_numpy()
    assert set(map(tuple, found)) == set(map(tuple, adata.uns["lineage_edges"]))
    assert list(sl.get.signaling(adata, pathway="Wnt").loc[0, ["source", "target"]]) == ["Gamma", "Stem"]


@pytest.mark.parametrize("form", STORAGE.values(), ids=STORAGE)
def test_storage_does_not_change_the_results(small, analysed, form):
    small.X = form(small.X)
    assert_same_tables(all_tables(run_tools(small)), all_tables(analysed), rtol=1e-3, atol=1e-5)
    del small.obsm["X_pca"]
    assert_true_tree(run_tools(small))


def test_a_view_and_a_dataframe_give_the_same_results(small, analysed):
    small.obsm["X_pca"] = pd.DataFrame(small.obsm["X_pca"], small.obs_names).rename(columns=str)
    before, view = slots(small), small[:]
    assert_same_tables(all_tables(run_tools(view)), all_tables(analysed))
    assert slots(small) == before


def test_scaled_genes_with_raw_give_the_same_results(small, analysed):
    small.raw = small.copy()
    small.X = sc.pp.scale(small.X.toarray())
    assert_same_tables(all_tables(run_tools(small[:, :100].copy())), all_tables(analysed))


def test_a_layer_is_read_in_place_of_counts(small):
    small.layers["log"], small.X = small.X, small.X.expm1().rint().astype(np.int32)
    del small.obsm["X_pca"]
    for tool in TOOLS.values():
        with pytest.raises(ValueError, match=r"raw counts.*normalize_total"):
            tool(small)
    assert_true_tree(run_tools(small, layer="log"))


def test_units_do_not_matter(small, analysed):
    small.obsm["X_pca"] *= 1000
    run_tools(small)
    for column in ("pcreode_branch", "soptsc", "soptsc_branch"):
        assert np.mean(small.obs[column].astype(str) == analysed.obs[column].astype(str)) > 0.97
    np.testing.assert_allclose(small.obs["pcreode_pseudotime"], analysed.obs["pcreode_pseudotime"], atol=0.02)


def test_constant_genes_and_hundreds_of_identical_cells_leave_the_tree(simulated):
    values = simulated.X.toarray()
    values[:, :5], values[:, 5:10] = 0, 1.5
    copied = np.flatnonzero(simulated.obs["cell_type"] == "Progenitor")[0]
    values[-700:], simulated.obs.iloc[-700:, 0] = values[copied], "Progenitor"
    adata = ad.AnnData(values, simulated.obs, simulated.var, uns=simulated.uns)
    assert_true_tree(run_tools(adata))


def test_empty_cells_get_finite_values(small):
    small.X = small.X.toarray() * (np.arange(small.n_obs) >= 30)[:, None]
    del small.obsm["X_pca"]
    run_tools(small)
    assert np.isfinite(small.obs.select_dtypes("number")).all(axis=None)
    assert small.obs["soptsc"][:30].nunique() == 1
    assert not small.obsm["soptsc_signaling_sent"][:30].any(axis=None)


def test_identical_cells_are_one_cluster_and_no_tree(small):
    adata = ad.AnnData(np.tile(small.X[0].toarray(), (300, 1)))
    sl.tl.soptsc_cluster(adata)
    assert adata.obs["soptsc"].nunique() == 1
    with pytest.raises(ValueError, match="all identical"):
        sl.tl.pcreode(adata)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused_and_nothing_is_stored(small, tool, bad):
    small.X = small.X.toarray()
    small.X[7] = small.obsm["X_pca"][7] = bad
    before = slots(small)
    with pytest.raises(ValueError, match="NaN or infinite"):
        tool(small)
    with pytest.raises(ValueError, match="no cells"):
        tool(small[:0])
    assert slots(small) == before


@pytest.mark.parametrize("n_cells", [3, 10, 50])
def test_very_few_cells(small, n_cells):
    adata = small[:n_cells].copy()
    del adata.obsm["X_pca"]
    if n_cells < 10:
        with pytest.raises(ValueError, match="at least 10 cells"):
            sl.tl.pcreode(adata)
    for name, tool in TOOLS.items():
        if n_cells >= 10 or name != "pcreode":
            tool(adata)
    assert adata.obs.filter(like="pseudotime").apply(lambda time: time.between(0, 1)).all(axis=None)
    assert len(sl.get.lineage(adata)) == adata.obs["cell_type"].nunique() - 1


def test_two_markers(small):
    adata = ad.AnnData(small[:, ["Wnt4", "Fzd1"]].X.toarray(), small.obs, pd.DataFrame(index=["Wnt4", "Fzd1"]))
    run_tools(adata)
    assert list(sl.get.signaling(adata).loc[0, ["source", "target"]]) == ["Gamma", "Stem"]
    assert "Wnt4" in draw_all(adata)


def test_thirty_thousand_genes():
    small = sl.datasets.simulate(1000, n_genes=200)
    rare = sparse.random(small.n_obs, 29_800, 0.002, random_state=np.random.default_rng(0), dtype=np.float32)
    genes = pd.DataFrame(index=[*small.var_names, *map(str, range(29_800))])
    adata = ad.AnnData(sparse.hstack([small.X, rare], format="csr"), small.obs, genes, uns=small.uns)
    assert_true_tree(run_tools(adata))
    assert set(sl.get.path_genes(adata, "Gamma", key="pcreode")["names"][:50]) <= set(small.var_names)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_in_plots_and_files(small, tmp_path):
    names = {"Alpha": "Mono/Mac", "Beta": "$x^{ $ y", "Gamma": "_Клетки 細胞"}
    small.obs["cell_type"] = small.obs["cell_type"].cat.rename_categories(names)
    small.obs["condition"] = small.obs["condition"].cat.rename_categories(["$\\a$", "b/c"])
    run_tools(small, pairs=PAIRS.assign(pathway=["Wnt/$\\beta", "$a_$"])).write_h5ad(tmp_path / "names.h5ad")
    adata = ad.read_h5ad(tmp_path / "names.h5ad")
    assert_same_tables(all_tables(adata), all_tables(small))
    assert {name.replace("$", r"\$") for name in names.values()} <= draw_all(adata)


def test_groups_as_integers_with_gaps_missing_labels_and_a_single_cell(small):
    numbers = small.obs["cell_type"].cat.codes.astype("Int64")
    numbers.iloc[:20], numbers.iloc[20] = pd.NA, 9
    small.obs["number"] = pd.Categorical(numbers, range(12))
    run_tools(small, root=("number", 0), groupby="number")
    assert set(sl.get.lineage(small, "groups")["group"]) == {*"012349"}
    assert list(sl.get.signaling(small, pathway="Wnt").loc[0, ["source", "target"]]) == ["4", "0"]
    assert list(small.obs["soptsc_pseudotime"].isna()) == list(numbers.isna())
    assert "9" in draw_all(small, groupby="number")


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_repeated_names_are_refused_where_they_are_ambiguous(small):
    small.var_names = ["Wnt4", *small.var_names[1:]]
    with pytest.raises(ValueError, match="var_names_make_unique"):
        TOOLS["signaling"](small)
    small.obs_names = ["twin", "twin", *small.obs_names[2:]]
    with pytest.raises(ValueError, match="obs_names_make_unique"):
        sl.tl.pcreode(small)
    sl.tl.soptsc_cluster(small)
    with pytest.raises(ValueError, match="obs_names_make_unique"):
        sl.tl.soptsc_lineage(small, root="twin")


def test_a_key_that_is_a_gene_and_a_column_is_refused(analysed):
    analysed.obs["Wnt4"] = 1.0
    for plot in (sl.pl.topology, sl.pl.lineage):
        with pytest.raises(ValueError, match="both a gene and a column"):
            plot(analysed, "Wnt4")


def test_a_root_in_a_small_separate_component_orders_all_cells(small):
    first = small.obs["time"].nsmallest(8).index
    small.obs["cell_type"] = small.obs["cell_type"].astype(object).mask(small.obs_names.isin(first), "Origin")
    small.obsm["X_pca"][small.obs_names.isin(first), 20] += 30
    run_tools(small, root=("cell_type", "Origin"))
    assert sl.get.lineage(small).query("source == 'Origin'")["bridge"].all()
    for key in ("pcreode", "soptsc"):
        time = small.obs[f"{key}_pseudotime"]
        assert time[first].max() < min(0.05, time.drop(first).quantile(0.1))
        assert time.corr(small.obs["time"], "spearman") > 0.7  # noise decides where the gap is crossed


def test_a_rerun_replaces_everything_and_another_key_touches_nothing(small, analysed):
    expected = all_tables(analysed)
    run_tools(small, root=("cell_type", "Beta"), groupby="sample", pairs=PAIRS[:1])
    sl.pl.topology(small, ["pcreode_branch", "soptsc"])
    sl.pl.topology(analysed, "cell_type")  # the branches took the types' colours, which stay as scanpy's would
    assert slots(run_tools(small)) == slots(analysed)
    for name, tool in TOOLS.items():
        tool(small, key_added="tree" if name == "pcreode" else "other", mask_obs=np.arange(400) > 99)
    assert_same_tables(all_tables(small), expected)
    assert sl.get.lineage(small, "groups", key="other")["n_cells"].sum() == 300


def test_plots_follow_a_subset_of_cells_and_genes(analysed):
    subset = analysed[analysed.obs["cell_type"] != "Alpha", ["Wnt4", "Fzd1"]][::-1].copy()
    assert {"Gamma", "Wnt4"} <= draw_all(subset, but=["signaling_comparison"])  # it needs all the scored cells
    for name in ("nodes", "edges", "lineage", "signaling"):
        pd.testing.assert_frame_equal(stored_tables(subset)[name], stored_tables(analysed)[name])


def test_global_random_state_and_inputs_are_left_alone(small):
    state, before = np.random.get_state()[1].copy(), small.copy()  # noqa: NPY002
    run_tools(small, root=ROOT)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    np.testing.assert_array_equal(small.obsm["X_pca"], before.obsm["X_pca"])
    assert (small.X != before.X).nnz == 0
