"""SoptSC's clusters, their number and their markers."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import scext_lineage as sl
from scext_lineage._core.soptsc import clustering


def blobs(sizes, *, width=20, apart=4, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(0, apart, (len(sizes), width))[labels] + rng.normal(size=(len(labels), width))
    adata = ad.AnnData(points.astype(np.float32))
    adata.obs["truth"] = labels
    return adata


@pytest.mark.parametrize("sizes", [[25, 25], [300, 100, 50, 20], [60] * 12, [3000, 2000, 1500]], ids=str)
def test_separate_populations_are_counted_and_recovered(sizes):
    adata = blobs(sizes)
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) == 1
    assert list(adata.obs["soptsc"].value_counts(sort=False)) == sizes


@pytest.mark.parametrize(("n_cells", "width"), [(50, 10), (500, 2), (100, 50), (500, 50), (6000, 5), (6000, 30)])
def test_a_single_blob_is_one_cluster(n_cells, width):
    adata = blobs([n_cells], width=width)
    sl.tl.soptsc_cluster(adata)
    assert adata.uns["soptsc"]["n_clusters"] == 1


@pytest.mark.parametrize("n_cells", [500, 2000, 12_000])
def test_one_percent_of_the_cells_get_their_own_cluster(n_cells):
    adata = blobs([n_cells * 60 // 100, n_cells * 39 // 100, n_cells // 100])
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) == 1


def test_more_than_two_hundred_types_are_found_and_stored_sparsely():
    adata = blobs([20] * 210, width=30)
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) == 1
    assert adata.obsm["soptsc_membership"].nnz <= 8 * adata.n_obs
    assert (sl.get.membership(adata).idxmax(axis=1) == adata.obs["soptsc"]).all()


def test_close_subtypes_of_distant_families_are_parted():
    adata = blobs([300] * 4, apart=1.3)
    adata.X[600:] += 20
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) > 0.98


def test_a_gap_parts_alike_groups_in_a_plane():
    adata = blobs([100] * 36, width=2, apart=0)
    adata.X += 20 * np.column_stack(np.divmod(adata.obs["truth"], 6))
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) > 0.98


def test_one_far_cell_changes_no_cluster():
    adata = blobs([200, 100, 50])
    adata.X[0] = 1e7
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(adata.obs["truth"][1:], adata.obs["soptsc"][1:]) == 1


def test_copies_of_cells_change_nothing(small):
    tenfold = ad.concat([small] * 10, index_unique="-")
    for adata in (small, tenfold):
        sl.tl.soptsc_cluster(adata)
    assert list(tenfold.obs["soptsc"]) == list(small.obs["soptsc"]) * 10
    assert (tenfold.obsp["soptsc_connectivities"].sum(axis=1) > 0).all()


@pytest.mark.parametrize("n_heaps", [1, 3])
def test_each_heap_of_identical_cells_is_a_cluster(n_heaps):
    adata = ad.AnnData(np.repeat(np.eye(n_heaps, 4, dtype=np.float32), 20, axis=0))
    sl.tl.soptsc_cluster(adata)
    assert list(adata.obs["soptsc"].value_counts()) == [20] * n_heaps
    with pytest.raises(ValueError, match=f"only {n_heaps} cells differ"):
        sl.tl.soptsc_cluster(adata, n_clusters=4)


@pytest.mark.parametrize("n_types", [1, 3])
def test_depth_alone_splits_nothing(n_types):
    rng = np.random.default_rng(0)
    kind, rates = np.arange(900) % n_types, rng.lognormal(0, 1.5, 500) * rng.lognormal(0, 0.7, (n_types, 500))
    depth = np.repeat([500, 2000], 450)[:, None]
    adata = ad.AnnData(rng.poisson(depth * (rates / rates.sum(axis=1, keepdims=True))[kind]).astype(np.float32))
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    blind = sl.tl.soptsc_cluster(ad.AnnData(obs=adata.obs, obsm={"X_pca": adata.obsm["X_pca"]}), copy=True)
    sl.tl.soptsc_cluster(adata)
    assert adjusted_rand_score(kind, adata.obs["soptsc"]) == 1
    assert blind.obs["soptsc"].nunique() > n_types


def test_clusters_nest_for_every_number(small):
    coarser = np.zeros(small.n_obs)
    for n_clusters in (1, 2, 3, 7, 20, 120, 400):
        sl.tl.soptsc_cluster(small, n_clusters=n_clusters)
        assert small.obs["soptsc"].nunique() == n_clusters
        assert ((pd.crosstab(small.obs["soptsc"], coarser) > 0).sum(axis=1) == 1).all()
        assert (sl.get.membership(small).idxmax(axis=1) == small.obs["soptsc"]).all()
        coarser = small.obs["soptsc"].to_numpy(str)


def test_restricting_divides_one_group_as_if_it_were_alone(small):
    inside = (small.obs["cell_type"] == "Beta").to_numpy()
    alone = sl.tl.soptsc_cluster(small[inside].copy(), n_clusters=2, copy=True)
    sl.tl.soptsc_cluster(small, restrict_to=("cell_type", ["Beta"]), n_clusters=2)
    found = small.obs["soptsc_R"]
    assert list(found[inside]) == [f"Beta,{name}" for name in alone.obs["soptsc"]]
    assert list(found[~inside]) == list(small.obs["cell_type"][~inside])
    assert "Beta" not in found.cat.categories
    assert sl.get.cluster_tree(small, key="soptsc_R").loc[0, ["left", "right"]].tolist() == [["Beta,0"], ["Beta,1"]]


def test_the_papers_procedure_takes_its_number_from_the_eigengap_and_its_labels_from_h():
    adata = blobs([60, 50, 40])
    sl.tl.soptsc_cluster(adata, flavor="paper")
    gaps = np.diff(sl.get.cluster_spectrum(adata)["consensus"].dropna())
    assert adata.uns["soptsc"]["n_clusters"] == gaps.argmax() + 1
    assert pd.crosstab(adata.obs["soptsc"], adata.obs["truth"]).max(axis=1).sum() > 0.95 * adata.n_obs
    assert (adata.obsm["soptsc_membership"].argmax(axis=1) == adata.obs["soptsc"].cat.codes).all()
    with pytest.raises(ValueError, match="no hierarchy"):
        sl.get.cluster_tree(adata)
    with pytest.raises(ValueError, match="up to 10,000 cells"):
        sl.tl.soptsc_cluster(blobs([10_001]), flavor="paper")


def test_another_count_reuses_the_hierarchy_and_equals_a_fresh_call(small, monkeypatch):
    fresh = sl.tl.soptsc_cluster(small, n_clusters=3, copy=True)
    sl.tl.soptsc_cluster(small)
    counts = sl.get.cluster_counts(small)
    assert counts["n_clusters"][0] == small.obs["soptsc"].nunique()
    assert counts["support"][1:].is_monotonic_decreasing
    assert 1 <= counts.attrs["lower_bound"] <= counts.attrs["upper_bound"]
    monkeypatch.setattr(clustering, "reordered_neighbors", None)
    sl.tl.soptsc_cluster(small, n_clusters=3)
    np.testing.assert_array_equal(small.obsm["soptsc_membership"], fresh.obsm["soptsc_membership"])
    small.obsm["X_pca"][0] += 1
    with pytest.raises(TypeError, match="not callable"):
        sl.tl.soptsc_cluster(small, n_clusters=3)


def test_cells_between_two_clusters_have_low_confidence():
    adata = blobs([300, 300, 40], width=10)
    share = np.linspace(0.4, 0.6, 40)[:, None]
    adata.X[600:] = share * adata.X[:40] + (1 - share) * adata.X[300:340]
    sl.tl.soptsc_cluster(adata, n_clusters=2)
    np.testing.assert_allclose(adata.obsm["soptsc_membership"].sum(axis=1), 1, rtol=1e-5)
    confidence = adata.obs["soptsc_confidence"].to_numpy()
    assert np.median(confidence[600:]) < 0.9 < np.quantile(confidence[:600], 0.05)


def test_batches_stay_mixed_in_an_integrated_embedding():
    adata = blobs([200, 200, 200])
    batch = np.arange(600) % 2
    adata.obsm["X_harmony"] = adata.X.copy()
    adata.X += 20 * batch[:, None]
    sl.tl.soptsc_cluster(adata, use_rep="X_harmony")
    assert adjusted_rand_score(adata.obs["truth"], adata.obs["soptsc"]) == 1
    senders, receivers = adata.obsp["soptsc_connectivities"].nonzero()
    assert np.mean(batch[senders] != batch[receivers]) == pytest.approx(0.5, abs=0.05)


def test_markers_follow_equation_one_and_welchs_test(analysed):
    values, shares = analysed.X.toarray(), analysed.obsm["soptsc_membership"]
    weights = (shares / shares.sum(axis=0)).T @ values
    table = sc.get.rank_genes_groups_df(analysed, "0", key="soptsc_markers")
    assert table["scores"].is_monotonic_decreasing
    table, own = table.set_index("names").loc[analysed.var_names], (analysed.obs["soptsc"] == "0").to_numpy()
    np.testing.assert_allclose(table["scores"], weights[0] - weights[1:].mean(axis=0), atol=0.01)
    np.testing.assert_allclose(table["pvals"], stats.ttest_ind(values[own], values[~own], equal_var=False)[1], 1e-2)
    ratio = np.expm1(values[own].mean(axis=0)) / np.expm1(values[~own].mean(axis=0))
    np.testing.assert_allclose(table["logfoldchanges"], np.log2(ratio), atol=1e-3)


def test_blood_cell_types_have_their_textbook_markers_in_the_first_ten(real_data):
    adata = real_data("pbmc3k")
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sl.tl.soptsc_cluster(adata)
    textbook = {
        "Naive CD4 T": {"CD3D", "IL7R", "LDHB"},
        "B": {"CD79A", "MS4A1"},
        "NK": {"GNLY", "NKG7"},
        "CD14+ Mono": {"LYZ", "S100A9"},
        "FCGR3A+ Mono": {"FCGR3A", "LST1"},
        "Platelet": {"PPBP", "PF4"},
    }
    clusters = pd.crosstab(adata.obs["label"], adata.obs["soptsc"]).idxmax(axis=1)
    for label, genes in textbook.items():
        assert len(genes & set(adata.uns["soptsc_markers"]["names"][clusters[label]][:10])) >= 2, label


def test_masked_cells_are_left_out_as_if_absent(small):
    keep = (small.obs["cell_type"] != "Alpha").to_numpy()
    alone = sl.tl.soptsc_cluster(small[keep].copy(), copy=True)
    sl.tl.soptsc_cluster(small, mask_obs=keep)
    assert small.obs["soptsc"][~keep].isna().all()
    assert list(small.obs["soptsc"][keep]) == list(alone.obs["soptsc"])
    assert (small[keep].obsp["soptsc_connectivities"] != alone.obsp["soptsc_connectivities"]).nnz == 0
    pd.testing.assert_frame_equal(sl.get.similarity(small), sl.get.similarity(alone))


def test_ordered_similarity_holds_the_block_means(analysed):
    member = pd.get_dummies(analysed.obs["cell_type"]).to_numpy(float)
    member = member / member.sum(axis=0)
    matrix = analysed.obsp["soptsc_connectivities"].toarray()
    found = sl.get.similarity(analysed, groupby="cell_type", n_bins=1)
    np.testing.assert_allclose(found, member.T @ matrix @ member, rtol=1e-4)
    np.testing.assert_allclose(np.sort(sl.get.similarity(analysed, n_bins=400), None), np.sort(matrix, None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "`n_clusters` must be"),
        ({"n_clusters": 2.5}, "`n_clusters` must be"),
        ({"n_neighbors": 400}, "`n_neighbors` must be"),
        ({"error_weight": -1}, "`error_weight` must be"),
        ({"flavor": "authors"}, "`flavor` must be"),
        ({"restrict_to": ("cell_type", ["Alfa"])}, "no group 'Alfa'"),
        ({"restrict_to": "cell_type"}, "`restrict_to` must be"),
        ({"use_rep": "X_harmony"}, "no 'X_harmony'"),
        ({"layer": "counts"}, "no layer 'counts'"),
        ({"key_added": "a/b"}, "without '/'"),
    ],
)
def test_bad_options_are_named(small, options, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        sl.tl.soptsc_cluster(small, **options)
    assert "soptsc" not in small.obs
