"""The cluster getters and the tree's plot, before and after ordinary edits."""

from itertools import combinations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from matplotlib import pyplot as plt

import scext_lineage as sl


@pytest.fixture
def families():
    """Two families of two types. Gene `ab` marks the first family, and `a` to `d` the types."""
    kind = np.repeat(list("abcd"), [120, 100, 80, 60])
    genes = ["a", "b", "c", "d", "ab", "cd"]
    means = np.array([[4 * len(gene) ** 2 * (own in gene) for gene in genes] for own in kind])
    values = np.abs(means + np.random.default_rng(0).normal(0, 0.5, means.shape)).astype(np.float32)
    adata = ad.AnnData(values, var=pd.DataFrame(index=genes))
    sl.tl.soptsc_cluster(adata)
    return adata


def sides(table):
    return [(row.left, row.right) for row in table.sort_values("n_cells_left", ascending=False).itertuples()]


def rename(adata, names):
    adata.obs["soptsc"] = adata.obs["soptsc"].astype(str).replace(names).astype("category")


def test_the_tree_has_the_families_and_their_markers(families):
    table = sl.get.cluster_tree(families, n_genes=1).sort_values("n_cells_left", ascending=False)
    assert sides(table) == [(["0", "1"], ["2", "3"]), (["0"], ["1"]), (["2"], ["3"])]
    assert table[["parent", "side"]].to_numpy().tolist() == [[-1, ""], [0, "left"], [0, "right"]]
    assert table["markers_left"].tolist() == [["ab"], ["a"], ["c"]]
    assert table["markers_right"].tolist() == [["cd"], ["b"], ["d"]]
    assert table["n_cells_right"].tolist() == [140, 100, 60]
    deeper = sl.get.cluster_tree(families, n_clusters=6)
    assert (deeper["support"] > 0.5).tolist() == [True] * 3 + [False] * 2


def test_any_cut_equals_the_tools_and_survives_reordering(small):
    sl.tl.soptsc_cluster(small)
    for n_clusters in (1, 2, 9):
        fresh = sl.tl.soptsc_cluster(small, n_clusters=n_clusters, copy=True)
        pd.testing.assert_series_equal(sl.get.clusters(small, n_clusters), fresh.obs["soptsc"])
    assert sl.get.clusters(small[::-1], 2).astype(str).equals(sl.get.clusters(small, 2).astype(str)[::-1])
    with pytest.raises(ValueError, match="n_clusters=300"):
        sl.get.clusters(small, 300)


def test_markers_are_the_stored_ones_until_an_edit(families):
    stored = sc.get.rank_genes_groups_df(families, None, key="soptsc_markers")
    found = sl.get.cluster_markers(families, n_genes=None)
    assert list(found["gene"]) == list(stored["names"])
    np.testing.assert_allclose(found[["score", "qvalue"]], stored[["scores", "pvals_adj"]], atol=1e-5)


def test_renamed_and_merged_clusters_are_followed(families):
    rename(families, {"0": "AB", "1": "AB", "2": "3", "3": "2"})
    assert sides(sl.get.cluster_tree(families)) == [(["AB"], ["3", "2"]), (["3"], ["2"])]
    assert (sl.get.membership(families).idxmax(axis=1) == families.obs["soptsc"]).all()
    assert sl.get.cluster_markers(families, n_genes=1).set_index("group").loc["AB", "gene"] == "ab"


def test_a_merge_across_the_tree_is_refused_by_the_tree_alone(families):
    rename(families, {"0": "2"})
    with pytest.raises(ValueError, match="n_clusters=4"):
        sl.get.cluster_tree(families)
    assert len(sl.get.cluster_tree(families, n_clusters=4)) == 3
    assert list(sl.get.membership(families)) == ["2", "1", "3"]


def test_a_subset_has_the_tree_of_its_own_clusters(families):
    part = families[(families.obs["soptsc"] != "1").to_numpy()][::2]
    table = sl.get.cluster_tree(part)
    assert sides(table) == [(["2", "3"], ["0"]), (["2"], ["3"])]
    assert table["parent"].tolist() == [-1, 0]
    np.testing.assert_allclose(sl.get.membership(part).sum(axis=1), 1, rtol=1e-5)
    assert set(sl.get.cluster_markers(part)["group"]) == {"0", "2", "3"}


@pytest.mark.parametrize("getter", ["cluster_tree", "cluster_markers", "membership", "similarity"])
def test_other_clusters_under_the_same_name_are_refused(families, getter):
    families.obs["soptsc"] = pd.Categorical(np.arange(families.n_obs) % 4).rename_categories(str)
    with pytest.raises(ValueError, match="soptsc_cluster"):
        getattr(sl.get, getter)(families)


def test_clusters_of_format_1_are_read_and_followed_but_have_no_tree():
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    np.testing.assert_allclose(sl.get.membership(adata), adata.obsm["soptsc_membership"], atol=1e-6)
    assert sl.get.cluster_counts(adata)["selected"].sum() == 1
    assert sl.get.cluster_spectrum(adata).attrs["upper_bound"] == adata.uns["soptsc"]["upper_bound"]
    rename(adata, {"0": "first"})
    markers = sl.get.cluster_markers(adata, n_genes=1).set_index("group")
    assert markers.loc["first", "gene"] == adata.uns["soptsc_markers"]["names"]["0"][0]
    assert "first" in sl.get.similarity(adata).index
    with pytest.raises(ValueError, match="soptsc_cluster` again"):
        sl.get.cluster_tree(adata)
    sl.tl.soptsc_cluster(adata, n_clusters=3)
    assert len(sl.get.cluster_tree(adata)) == 2


@pytest.mark.parametrize("options", [{}, {"restrict_to": ("cell_type", ["Beta", "Stem"])}], ids=["all", "restricted"])
def test_the_tree_is_read_from_a_saved_file(small, options, tmp_path):
    sl.tl.soptsc_cluster(small, n_clusters=4, key_added="k", **options)
    small.write_h5ad(tmp_path / "clusters.h5ad")
    saved = ad.read_h5ad(tmp_path / "clusters.h5ad")
    pd.testing.assert_frame_equal(sl.get.cluster_tree(saved, key="k"), sl.get.cluster_tree(small, key="k"))


@pytest.mark.parametrize("n_clusters", [2, 45])
def test_no_text_in_the_plot_meets_another(small, n_clusters):
    sl.tl.soptsc_cluster(small, n_clusters=n_clusters)
    rename(small, {"0": "a long name, for $cells$ of one kind"})
    ax = sl.pl.cluster_tree(small, show=False)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*box.max) for box in boxes)
    plt.close(ax.figure)
