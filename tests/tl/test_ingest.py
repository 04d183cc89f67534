"""New cells on a fitted result."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scext_lineage as sl

ROOT = ("cell_type", "Stem")


@pytest.fixture(scope="module")
def joint(_simulated):
    """All cells, fitted together."""
    adata = _simulated.copy()
    sl.tl.pcreode(adata, root=ROOT, n_runs=10)
    sl.tl.soptsc_lineage(adata, groupby="cell_type", root=ROOT)
    return adata


@pytest.fixture(scope="module")
def reference(_simulated, tmp_path_factory):
    """Every other cell, fitted and read back from a file that has no PCA."""
    adata, path = _simulated[::2].copy(), tmp_path_factory.mktemp("ingest") / "reference.h5ad"
    sl.tl.pcreode(adata, root=ROOT, n_runs=10)
    sl.tl.soptsc_cluster(adata)
    sl.tl.soptsc_lineage(adata, groupby="cell_type", root=ROOT)
    del adata.obsm["X_pca"], adata.varm
    adata.write_h5ad(path)
    return ad.read_h5ad(path)


@pytest.fixture
def new(_simulated):
    held_out = _simulated[1::2]
    return ad.AnnData(held_out.X.toarray(), held_out.obs.copy(), held_out.var[[]].copy())


def on_another_platform(adata, seed=0):
    """Other capture rates, another base of the logarithm, and fewer genes in another order and case."""
    rng = np.random.default_rng(seed)
    counts = np.expm1(adata.X) * rng.lognormal(0, 0.8, adata.n_vars)
    other = ad.AnnData(np.log2(1 + 1e3 * counts / counts.sum(axis=1, keepdims=True)), adata.obs.copy())
    other.var_names = adata.var_names.str.upper()
    return other[:, rng.permutation(adata.n_vars)[: adata.n_vars * 4 // 5]].copy()


def right(adata, column="soptsc_node"):
    return np.mean(adata.obs[column].astype(str) == adata.obs["cell_type"].astype(str))


def test_held_out_cells_get_what_a_joint_fit_gives(new, reference, joint):
    sl.tl.ingest(new, reference)
    expected = joint[1::2]
    for key in ("pcreode", "soptsc"):
        time, expected_time = (data.obs[f"{key}_pseudotime"] for data in (new, expected))
        assert np.corrcoef(time, expected_time)[0, 1] > 0.97
        assert (time - expected_time).abs().mean() < 0.06
        fates = sl.get.fates(new, key=key)
        np.testing.assert_allclose(fates.sum(axis=1), 1, rtol=1e-4)
        assert (fates - sl.get.fates(expected, key=key)).abs().to_numpy().mean() < 0.07
    assert np.mean(new.obs["pcreode_branch"].astype(str) == expected.obs["pcreode_branch"].astype(str)) > 0.85
    assert right(new) > 0.85
    assert not new.obs["ingest_unmatched"].any()


@pytest.mark.parametrize("types", [["Stem", "Progenitor", "Alpha", "Beta", "Gamma"], ["Alpha", "Beta"], ["Gamma"]])
def test_another_platform_is_borne_whichever_types_it_holds(new, reference, types):
    new = new[new.obs["cell_type"].isin(types)].copy()
    same, other = (sl.tl.ingest(data, reference, key="soptsc", copy=True) for data in (new, on_another_platform(new)))
    assert right(other) > right(same) - 0.08 > 0.7
    assert (other.obs["soptsc_pseudotime"] - same.obs["soptsc_pseudotime"]).abs().mean() < 0.06
    assert other.obs["ingest_unmatched"].mean() < 0.03
    assert "pcreode" not in other.uns


def test_batches_are_corrected_apart(new, reference):
    second = np.arange(new.n_obs) % 2 == 1
    new.X[second] *= 4
    new.obs["run"] = np.where(second, "b", None)
    sl.tl.ingest(new, reference, batch_key="run")
    assert min(right(new[second]), right(new[~second])) > 0.83
    assert new.obs["ingest_unmatched"].mean() < 0.02


def test_a_reference_that_was_fitted_on_an_integrated_embedding(simulated, new):
    reference, rng = simulated[::2].copy(), np.random.default_rng(0)
    reference.obsm = {"X_integrated": np.tanh(reference.obsm["X_pca"][:, :10] / 20)}
    reference.X = reference.X.toarray() + np.outer(rng.random(reference.n_obs) < 0.5, rng.random(reference.n_vars))
    sl.tl.soptsc_lineage(reference, groupby="cell_type", root=ROOT, use_rep="X_integrated")
    sl.tl.ingest(new, reference)
    assert right(new) > 0.83
    assert np.corrcoef(new.obs["soptsc_pseudotime"], new.obs["time"])[0, 1] > 0.9

    embedded = ad.AnnData(
        obs=new.obs[["cell_type"]], obsm={"X_integrated": np.tanh(simulated.obsm["X_pca"][1::2, :10] / 20)}
    )
    sl.tl.ingest(embedded, reference, use_rep="X_integrated")
    assert right(embedded) > 0.83


@pytest.mark.parametrize("scaled", ["reference", "new"])
def test_one_of_the_two_may_be_scaled(new, reference, scaled):
    data = {"reference": reference.copy(), "new": new}
    data[scaled].X = sparse.csr_array(data[scaled].X).toarray()
    sc.pp.scale(data[scaled])
    late = data["new"][new.obs["cell_type"].isin(["Alpha", "Gamma"])].copy()
    sl.tl.ingest(late, data["reference"], key="soptsc")
    assert right(late) > 0.8


@pytest.mark.parametrize("n_foreign", [1, 60, 750])
def test_cells_that_resemble_nothing_are_marked(new, reference, n_foreign):
    foreign = np.arange(new.n_obs) < n_foreign
    new.X[foreign] = new.X[foreign][:, np.random.default_rng(0).permutation(new.n_vars)]
    sl.tl.ingest(new, reference)
    marked = new.obs["ingest_unmatched"].to_numpy()
    assert marked[foreign].mean() > 0.9
    assert marked[~foreign].sum() < 8
    assert (new.obs["soptsc_confidence"][marked] == 0).all()
    np.testing.assert_allclose(sl.get.fates(new)[marked], 1 / 3)


def test_a_branch_that_the_fit_left_out_is_marked(simulated, new):
    reference = simulated[::2].copy()
    sl.tl.soptsc_cluster(reference, mask_obs=(reference.obs["cell_type"] != "Alpha").to_numpy())
    sl.tl.ingest(new, reference)
    alpha, marked = new.obs["cell_type"] == "Alpha", new.obs["ingest_unmatched"]
    assert marked[alpha & (new.obs["progress"] > 0.6)].mean() > 0.8
    assert marked[~alpha].mean() < 0.02


def test_names_and_colours_are_the_references_present_ones(new, reference):
    reference = reference.copy()
    reference.obs["soptsc"] = reference.obs["soptsc"].cat.rename_categories(lambda name: f"type {name}")
    reference.obs["pcreode_branch"] = reference.obs["pcreode_branch"].cat.rename_categories({"Alpha": "A"})
    reference.uns["cell_type_colors"] = ["red", "green", "blue", "black", "pink"]
    truth = new.obs["cell_type"].copy()
    sl.tl.ingest(new, reference, obs="cell_type")
    assert set(new.obs["soptsc"]) == set(reference.obs["soptsc"])
    assert sorted(sl.get.fates(new)) == ["A", "Beta", "Gamma"]
    assert right(new, "ingest_cell_type") > 0.85
    assert list(new.uns["ingest_cell_type_colors"]) == reference.uns["cell_type_colors"]
    assert new.obs["cell_type"].equals(truth)


@pytest.mark.parametrize("key", ["pcreode", "soptsc"])
def test_getters_and_plots_read_the_new_cells(new, reference, key, tmp_path):
    new = new[new.obs["cell_type"] != "Beta"].copy()
    sl.tl.ingest(new, reference, key=key)
    new.write_h5ad(tmp_path / "new.h5ad")
    new = ad.read_h5ad(tmp_path / "new.h5ad")
    nodes = sl.get.nodes(new, key=key)
    assert nodes["n_cells"].sum() == new.n_obs
    assert nodes["cell"].isin(new.obs_names).all()
    pd.testing.assert_frame_equal(sl.get.edges(new, key=key), sl.get.edges(reference, key=key))
    assert len(sl.get.gene_trends(new, ["Wnt4"], path="Gamma", key=key))
    assert sl.pl.topology(new, "Wnt4", key=key, show=False).collections
    assert len(sl.pl.fates(new, key=key, show=False)) >= 3
    with pytest.raises(KeyError, match="on the reference"):
        (sl.get.density if key == "pcreode" else sl.get.cluster_spectrum)(new)


def test_ingested_clusters_can_be_given_a_lineage_of_their_own(new, reference):
    sl.tl.ingest(new, reference, key="soptsc")
    sl.tl.soptsc_lineage(new, root=ROOT)
    assert set(sl.get.nodes(new)["name"]) == set(new.obs["soptsc"])


def test_cells_that_were_ingested_apart_can_be_joined(new, reference):
    parts = [sl.tl.ingest(new[rows].copy(), reference, key="pcreode", copy=True) for rows in (np.s_[:1], np.s_[1:])]
    assert sl.get.fates(ad.concat(parts, uns_merge="first")).shape == (new.n_obs, 3)


def test_storage_and_threads_do_not_matter(new, reference, tmp_path):
    expected = sl.tl.ingest(new, reference, copy=True)
    new.X = sparse.csr_matrix(new.X)
    for name, data in (("new", new), ("reference", reference)):
        data.write_h5ad(tmp_path / f"{name}.h5ad")
    backed, known = (ad.read_h5ad(tmp_path / f"{name}.h5ad", backed="r") for name in ("new", "reference"))
    sl.tl.ingest(backed, known, n_jobs=2)
    for data in (backed, known):
        data.file.close()
    assert np.mean(backed.obs["soptsc"] == expected.obs["soptsc"]) > 0.99
    assert (backed.obs["pcreode_pseudotime"] - expected.obs["pcreode_pseudotime"]).abs().mean() < 1e-3


def test_an_own_fit_is_never_replaced(joint, reference):
    own = joint[1::2].copy()
    before = own.obs.copy()
    with pytest.raises(ValueError, match="key='pcreode', key_added='reference'"):
        sl.tl.ingest(own, reference, key="pcreode")
    pd.testing.assert_frame_equal(own.obs, before)
    for _ in range(2):
        sl.tl.ingest(own, reference, key="pcreode", key_added="reference")
    assert own.obs["pcreode_pseudotime"].equals(before["pcreode_pseudotime"])
    assert own.obs["reference_pseudotime"].corr(before["pcreode_pseudotime"]) > 0.97


def test_errors_name_a_remedy_that_works(new, reference):
    new.var["symbol"], new.var_names = new.var_names, [f"ENSG{n}" for n in range(new.n_vars)]
    with pytest.raises(ValueError, match="gene_symbols='symbol'"):
        sl.tl.ingest(new, reference)
    new.X = np.rint(np.expm1(new.X))
    with pytest.raises(ValueError, match=r"sc\.pp\.log1p\(adata\)"):
        sl.tl.ingest(new, reference, gene_symbols="symbol")
    with pytest.raises(KeyError, match="obs='cell_type'"):
        sl.tl.ingest(new, reference, key="cell_type")
    with pytest.raises(KeyError, match="first argument"):
        sl.tl.ingest(reference, new)
    assert not new.uns
    sc.pp.normalize_total(new)
    sc.pp.log1p(new)
    sl.tl.ingest(new, reference, gene_symbols="symbol")
    assert right(new) > 0.85


def test_blood_cells_of_other_chemistries_get_their_types(real_data):
    adata = real_data("pbmc_3chem")
    known = (adata.obs["batch"] == "5p").to_numpy()
    new = sl.tl.ingest(adata[~known], adata[known], obs="label", copy=True)
    assert np.mean(new.obs["ingest_label"].astype(str) != new.obs["label"].astype(str)) < 0.09
