"""The p-Creode paper's findings, at the defaults."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scext_lineage as sl


def fit(adata, root, **options):
    """Run from a mask of root cells, or from a label."""
    if not isinstance(root, str):
        adata.obs["label"], root = np.where(root, "root", "other"), "root"
    if adata.n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sl.tl.pcreode(adata, root=("label", root), **options)


def fate_of(adata, cells):
    """The end state that these cells are mostly bound for."""
    return sl.get.fates(adata)[np.asarray(cells)].mean().idxmax()


def high(adata, *genes, share=0.03):
    total = sc.get.obs_df(adata, list(genes)).sum(axis=1)
    return total > total.quantile(1 - share)


def parting_time(adata, one, other):
    nodes, tree = sl.get.nodes(adata), sl.get.tree(adata)
    paths = [set(tree.get_shortest_path(0, nodes.query("kind == 'end' and name == @n").index[0])) for n in (one, other)]
    return len(paths[0] & paths[1])


@pytest.mark.parametrize("protect", [None, ("kind", "monocyte")])
def test_myeloid_progenitors_part_into_erythroid_and_neutrophil_and_on_request_monocyte(real_data, protect):
    adata = real_data("paul15_pcreode")
    genes = sc.get.obs_df(adata, ["CD34", "IRF8", "CEBPE", "FCGR3", "CAR2"])
    kinds = [high(adata, *markers) for markers in (["KLF1", "CAR2"], ["CEBPE", "FCGR3"], ["IRF8"])]
    adata.obs["kind"] = np.where(kinds[2], "monocyte", "other")
    fit(adata, (genes["CD34"] > 0) & (genes.drop(columns="CD34").sum(axis=1) == 0), protect=protect)
    assert fate_of(adata, kinds[0]) != fate_of(adata, kinds[1])
    nodes = sl.get.nodes(adata)
    ends = nodes.query("kind == 'end'")
    assert nodes["pseudotime"][0] < ends["pseudotime"].min()
    assert not protect or (len(ends) >= 3 and kinds[2][ends["cell"]].any())


def test_thymocytes_pass_through_double_positive_and_fork_into_cd4_and_cd8(real_data):
    adata = real_data("setty_thymus")
    cd4, cd8 = sc.get.obs_df(adata, ["CD4", "CD8"]).to_numpy().T
    mature = high(adata, "CD3", share=0.15).to_numpy()
    fit(adata, (cd4 < 1) & (cd8 < 1) & ~mature)
    only_cd4, only_cd8 = mature & (cd4 > 2.5) & (cd8 < 1), mature & (cd8 > 2.5) & (cd4 < 1)
    assert fate_of(adata, only_cd4) != fate_of(adata, only_cd8)
    time, double = adata.obs["pcreode_pseudotime"], (cd4 > 2.5) & (cd8 > 2.5)
    assert time[adata.obs["label"] == "root"].median() < time[double].median()
    assert time[double].median() < min(time[only_cd4].median(), time[only_cd8].median())
    assert adata.obs["pcreode_branch"][double].mode()[0] == "trunk"


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("scaled", [False, True])
def test_colon_stem_cells_give_colonocytes_goblet_cells_and_tuft_cells(real_data, scaled, seed):
    adata = real_data("herring_colon")
    markers = [("Slc26a3", "Car1"), ("Muc2", "Clca1"), ("Dclk1", "Lrmp", "Trpm5")]
    kinds = [high(adata, *genes, share=share) for genes, share in zip(markers, (0.1, 0.1, 0.005), strict=True)]
    stem = high(adata, "Lgr5", "Lrig1")
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    if scaled:
        adata.X = adata.X.toarray()
        sc.pp.scale(adata, max_value=10)
    fit(adata, stem, random_state=seed)
    colonocyte, goblet, tuft = (fate_of(adata, cells) for cells in kinds)
    assert len({colonocyte, goblet, tuft}) == 3
    assert (adata.obs["pcreode_branch"] == tuft).sum() < 150


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_the_pancreas_has_its_four_fates_and_no_other(real_data, seed):
    adata = real_data("pancreas")
    sc.pp.pca(adata)
    sl.tl.pcreode(adata, root=("label", "Ductal"), random_state=seed)
    assert sorted(sl.get.fates(adata)) == ["Alpha", "Beta", "Delta", "Epsilon"]


def test_sparse_lung_data_forks_into_both_alveolar_types(real_data):
    adata = real_data("treutlein_lung_time")
    fit(adata, "E14.5")
    assert fate_of(adata, high(adata, "Ager", "Pdpn", share=0.1)) != fate_of(
        adata, high(adata, "Sftpc", "Lyz2", share=0.1)
    )


def test_the_embryo_parts_trophectoderm_no_later_than_endoderm_and_epiblast(real_data):
    adata = real_data("guo")
    fit(adata, "1")
    assert sorted(sl.get.nodes(adata).query("kind == 'end' and support > 0.8")["name"]) == ["64 EPI", "64 PE", "64 TE"]
    assert parting_time(adata, "64 TE", "64 PE") <= parting_time(adata, "64 EPI", "64 PE")


def test_epidermis_is_ordered_from_basal_to_keratinised(real_data):
    adata = real_data("joost")
    sl.tl.pcreode(adata, root=("label", "Basal"))
    order = adata.obs.groupby("label", observed=True)["pcreode_pseudotime"].mean().sort_values()
    assert list(order.index) == ["Basal", "IFE-DI", "IFE-DII", "IFE-KI", "IFE-KII"]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_synthetic_y_has_three_ends(data_folder, seed):
    adata = ad.AnnData(pd.read_csv(data_folder / "raw" / "synthetic.csv", skiprows=1).to_numpy(np.float32))
    sl.tl.pcreode(adata, random_state=seed)
    assert sl.get.tree(adata).degree().count(1) == 3
