"""Trends, gene tests and occupancy, on the simulation's true tree."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scext_lineage as sl


def read_all(adata, **options):
    return [
        sl.get.gene_trends(adata, ["Wnt4", "gene3"], **options),
        sl.get.path_genes(adata, **options),
        sl.get.fork_genes(adata, **options),
        sl.get.gene_modules(adata, **options),
        sl.get.fate_genes(adata, **options),
        sl.get.condition_genes(adata, "sample", "condition", **options),
    ]


def assert_same(tables, expected):
    for table, reference in zip(tables, expected, strict=True):
        pd.testing.assert_frame_equal(table, reference)


def test_a_gene_rises_only_on_its_own_path(tree):
    last = sl.get.gene_trends(tree, "Wnt4").groupby("path", observed=True).last()
    assert last.loc["Gamma", "lower"] > 2 * last.loc[["Alpha", "Beta"], "upper"].max()


def test_start_cuts_the_trunk_and_the_paths_that_miss_it(tree):
    table = sl.get.gene_trends(tree, "time", start="Progenitor", n_points=7)
    assert list(table["path"]) == ["Beta"] * 7 + ["Gamma"] * 7
    np.testing.assert_allclose(table["mean"], 3 * table["pseudotime"], atol=1e-4)
    assert table["mean"].min() == pytest.approx(1, abs=0.05)


def test_a_missing_value_affects_only_its_own_curve(tree):
    tree.obs["partial"] = tree.obs["time"].where(tree.obs["cell_type"] != "Stem")
    table = sl.get.gene_trends(tree, ["partial", "Wnt4", "time"], path="Beta")
    first = table.groupby("name", observed=True)["pseudotime"].min()
    assert list(first.index) == ["partial", "Wnt4", "time"]
    np.testing.assert_allclose(first, [1 / 3, 0, 0], atol=0.01)


def test_path_genes_tell_falling_passing_and_rising_apart(tree):
    tree.X = tree.X.toarray()
    tree.X[:, 0] = np.exp(-20 * (tree.obs["time"] - 1.5) ** 2) + np.random.default_rng(1).random(tree.n_obs)
    table = sl.get.path_genes(tree, "Gamma").set_index("names")
    found = table.loc[["Lgr5", "gene0", "Wnt4"]]
    assert (found["pvals_adj"] < 1e-10).all()
    assert list((3 * found["peak"]).astype(int)) == [0, 1, 2]
    assert list(np.sign(found["correlation"].round(1))) == [-1, 0, 1]
    assert found.loc["Lgr5", "logfoldchanges"] < -2 < 2 < found.loc["Wnt4", "logfoldchanges"]


def test_fork_genes_agree_with_scanpy(tree):
    ours = sl.get.fork_genes(tree, ["Gamma", "Beta"]).set_index("names")
    sc.tl.rank_genes_groups(tree, "cell_type", groups=["Gamma"], reference="Beta", method="t-test")
    theirs = sc.get.rank_genes_groups_df(tree, "Gamma").set_index("names").loc[ours.index]
    assert set(theirs) <= set(ours)
    np.testing.assert_allclose(ours["logfoldchanges"], theirs["logfoldchanges"], atol=1e-3)
    assert ours["scores"].corr(theirs["scores"]) > 0.98


def test_an_arm_holds_everything_beyond_the_fork(tree):
    table = sl.get.fork_genes(tree).query("names == 'Wnt4'").set_index("group")
    assert table["reference"].to_dict() == {
        "Progenitor": "Alpha",
        "Alpha": "Progenitor",
        "Beta": "Gamma",
        "Gamma": "Beta",
    }
    values, kind = sc.get.obs_df(tree, ["Wnt4"])["Wnt4"], tree.obs["cell_type"]
    expected = values[kind == "Alpha"].mean() - values[kind.isin(["Progenitor", "Beta", "Gamma"])].mean()
    assert table.loc["Alpha", "difference"] == pytest.approx(expected, abs=1e-5)


def test_fold_changes_undo_the_transform(tree):
    linear = np.where(tree.obs[["cell_type"] * tree.n_vars] == "Gamma", 400.5, 100.125)
    tree.X = linear.astype(np.float32)
    tree.layers["arcsinh"], tree.layers["scaled"] = tree.X.copy(), tree.X - 200
    sl.pp.arcsinh(tree, layer="arcsinh")
    for layer, expected in [(None, 2), ("arcsinh", 2), ("scaled", np.nan)]:
        found = sl.get.fork_genes(tree, ["Gamma", "Beta"], layer=layer)
        np.testing.assert_allclose(found["logfoldchanges"], expected, atol=1e-4)


@pytest.mark.parametrize("test", ["path_genes", "fork_genes"])
def test_shuffled_genes_give_the_nominal_false_positive_rate(tree, test):
    shuffled = np.random.default_rng(0).permuted(np.tile(tree.X.toarray(), 10), axis=0)
    table = getattr(sl.get, test)(ad.AnnData(shuffled, obs=tree.obs, uns=tree.uns, obsm=dict(tree.obsm)))
    assert 0.04 < (table["pvals"] < 0.05).mean() < 0.06
    assert (table["pvals_adj"] < 0.05).sum() <= 2


@pytest.mark.parametrize("storage", [sparse.csr_matrix, sparse.csc_matrix, lambda matrix: matrix.toarray()])
def test_storage_does_not_matter(tree, storage, tmp_path):
    expected = read_all(tree)
    tree.X = storage(tree.X)
    assert_same(read_all(tree), expected)
    tree.write_h5ad(tmp_path / "tree.h5ad")
    backed = ad.read_h5ad(tmp_path / "tree.h5ad", backed="r")
    assert_same(read_all(backed), expected)
    backed.file.close()


def test_dask_raw_and_symbols(tree):
    expected = read_all(tree)
    tree.layers["lazy"] = da.from_array(tree.X.toarray(), chunks=(400, 70))
    assert_same(read_all(tree, layer="lazy"), expected)
    tree.var["symbol"], tree.var_names = tree.var_names, [f"id{number}" for number in range(tree.n_vars)]
    tree.raw = tree.copy()
    assert_same(read_all(tree[:, :5], gene_symbols="symbol"), expected)


def test_mask_var_limits_the_tests(tree):
    assert set(sl.get.path_genes(tree, mask_var=tree.var_names == "Wnt4")["names"]) == {"Wnt4"}


def test_paths_without_cells_are_skipped_unless_named(tree):
    subset = tree[tree.obs["cell_type"] != "Beta"]
    assert set(sl.get.path_genes(subset)["group"]) == {"Alpha", "Gamma"}
    assert set(sl.get.fork_genes(subset)["group"]) == {"Alpha", "Progenitor"}
    with pytest.raises(ValueError, match="Too few cells"):
        sl.get.gene_trends(subset, "Wnt4", path="Beta")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda adata: sl.get.gene_trends(adata, "WNT4"), "Wnt4"),
        (lambda adata: sl.get.gene_trends(adata, []), "empty"),
        (lambda adata: sl.get.gene_trends(adata, "sample"), "holds groups"),
        (lambda adata: sl.get.gene_trends(adata, "Wnt4", n_points=10**8), "over the limit"),
        (lambda adata: sl.get.path_genes(adata, "Gama"), "Gamma"),
        (lambda adata: sl.get.path_genes(adata, "Alpha", start="Progenitor"), "not through"),
        (
            lambda adata: sl.get.path_genes(
                ad.AnnData(adata.X.ceil(), obs=adata.obs, uns=adata.uns, obsm=dict(adata.obsm))
            ),
            "raw counts",
        ),
        (lambda adata: sl.get.fork_genes(adata, ["Progenitor", "Beta"]), "one path"),
        (lambda adata: sl.get.fork_genes(adata, "Beta"), "two different"),
        (lambda adata: sl.get.occupancy_test(adata, "condition", "condition"), "at least two samples"),
        (lambda adata: sl.get.occupancy_test(adata, "sample", "condition", reference="ctrl"), "control"),
    ],
)
def test_errors_name_the_cause(tree, call, message):
    with pytest.raises((KeyError, ValueError), match=message):
        call(tree)


def test_occupancy_equals_a_cross_table(tree):
    table = sl.get.branch_occupancy(tree, "sample", "condition")
    expected = pd.crosstab(tree.obs["sample"], tree.obs["cell_type"], normalize="index")
    np.testing.assert_allclose(
        table.pivot(index="sample", columns="branch", values="share")[expected.columns], expected
    )


def test_the_depleted_branch_is_found(tree):
    table = sl.get.occupancy_test(tree, "sample", "condition").set_index("branch")
    assert table["pvals_adj"].idxmin() == "Gamma"
    assert table.loc["Gamma", "pvals_adj"] < 0.05
    assert table.loc["Gamma", "logfoldchanges"] < -1
    reverse = sl.get.occupancy_test(tree, "sample", "condition", reference="treated")
    np.testing.assert_allclose(reverse["scores"], -table["scores"])


def test_one_odd_sample_is_no_effect_of_its_condition(tree):
    sample = np.random.default_rng(1).integers(6, size=tree.n_obs)
    sample[(tree.obs["cell_type"] == "Gamma") & (tree.obs["progress"] > 0.3)] = 5
    tree.obs["sample"], tree.obs["condition"] = sample, sample // 3
    assert sl.get.occupancy_test(tree, "sample", "condition")["pvals"].min() > 0.1


def test_the_same_donors_on_both_sides_are_paired(tree):
    tree.obs["donor"] = tree.obs["sample"].cat.codes % 3
    assert sl.get.occupancy_test(tree, "donor", "condition")["paired"].all()
    assert not sl.get.occupancy_test(tree, "sample", "condition")["paired"].any()
