"""The public resources as they are distributed, and what the default table finds in real data."""

import numpy as np
import pandas as pd
import pytest
import requests
import scanpy as sc
from scipy import sparse

import scext_lineage as sl
from scext_lineage._resources.interactions import read_interactions
from scext_lineage._resources.public import organism_of
from scext_lineage._resources.targets import read_network

pytestmark = pytest.mark.xdist_group("resources")


@pytest.fixture(scope="module")
def resources(data_folder):
    return data_folder / "resources"


@pytest.fixture(scope="module")
def public(resources, tmp_path_factory):
    usual, sc.settings.datasetdir = sc.settings.datasetdir, tmp_path_factory.mktemp("datasets")
    for path in resources.iterdir():
        (sc.settings.datasetdir / path.name).write_bytes(path.read_bytes())
    yield sc.settings.datasetdir
    sc.settings.datasetdir = usual


@pytest.fixture
def kang(real_data, public):
    return real_data("kang_ifnb")


def pairs_in(table, genes=()):
    return {(frozenset(row.ligand), frozenset(row.receptor)) for row in read_interactions(table, None, genes)}


def pair(ligand, receptor):
    return frozenset(ligand.split()), frozenset(receptor.split())


def test_cellchat_1_gives_the_same_complexes_with_and_without_its_symbols(resources):
    path = resources / "Mouse-2020-Jin-LR-pairs.csv"
    whole = pairs_in(path)
    bare = pairs_in(pd.read_csv(path).loc[:, :"interaction_name_2"], set().union(*(a | b for a, b in whole)))
    assert len(whole) == 2019
    assert {pair("Tgfb1", "Tgfbr1 Tgfbr2"), pair("Itga4 Itgb1", "Vcam1"), pair("H2-T23", "Klrd1 Klrc1")} <= whole & bare
    assert len(whole & bare) > 0.95 * len(whole)


def test_cellphonedbs_results_are_among_its_interactions(resources):
    genes = set(pd.read_csv(resources / "gene_input.csv")["hgnc_symbol"])
    database, results = (
        pairs_in(resources / name, genes) for name in ("interaction_input.csv", "cellphonedb_means.txt")
    )
    assert {pair("CD80", "CD28"), pair("CDH1", "ITGA2 ITGB1"), pair("HLA-E", "KLRC1 KLRD1")} <= results & database
    assert pair("CD28", "CD80") not in results
    assert len(results & database) > 0.99 * len(results) > 2400


def test_connectomedb_and_progeny(resources):
    assert len(pairs_in(resources / "lrc2p.csv")) == 2293
    network = read_network(resources / "model_mouse_full.rda")
    assert [len(up | down) for up, down in network.values()] == [100] * 14
    assert "Adar" in network["JAK-STAT"][0]


def test_the_mouse_table_is_whole_and_kept(public):
    table = sl.datasets.interactions("mouse")
    assert len(table) > 3300
    assert table["ligand"][table["up"] != ""].nunique() > 150
    assert "Cmklr2" in set(table.query("ligand == 'Rarres2'")["receptor"])  # its symbol is blank
    interferon = table.set_index("ligand").loc["Ifna4"]
    assert list(interferon[["receptor", "measured_in"]]) == ["Ifnar1_Ifnar2", "CytoSig IFN1"]
    assert "Stat1" in interferon["up"].split(";")
    (public / "CellChatDB.mouse.rda").unlink()
    pd.testing.assert_frame_equal(sl.datasets.interactions("mouse"), table)


@pytest.mark.parametrize(
    ("genes", "organism"),
    [
        ("CD4 HLA-A C1orf54 RP11-34P13.7", "human"),
        ("Cd4 Actb H2-K1 mt-Co1", "mouse"),
        ("ENSMUSG001", "mouse"),
    ],
)
def test_the_species_is_told_from_the_genes(genes, organism):
    assert organism_of(genes.split()) == organism


def test_without_a_table_or_a_connection_the_remedy_is_named(small, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise requests.ConnectionError

    with pytest.raises(ValueError, match="neither human nor mouse"):
        sl.tl.soptsc_signaling(small, groupby="cell_type")
    monkeypatch.setattr(requests.Session, "send", refuse)
    monkeypatch.setattr("scext_lineage._resources.download.dataset_folder", lambda: tmp_path)
    monkeypatch.setattr("scext_lineage._resources.public.dataset_folder", lambda: tmp_path)
    with pytest.raises(ConnectionError, match=r"CellChatDB.mouse.rda.*sl.datasets.pathways") as raised:
        sl.tl.soptsc_signaling(small[:, -8:].copy(), groupby="cell_type")
    assert str(raised.value).count("https://") == 4


def test_type_one_interferon_acted_in_every_large_type_and_nothing_between_controls(kang):
    table = sl.get.ligand_activity(kang, "donor", "condition", groupby="label")
    first = table.query("n_cells > 140").drop_duplicates("group")
    assert list(first["ligand"]) == ["IFNB1"] * 6
    assert (first["qvalue"] < 0.05).all()
    control = kang[kang.obs["condition"] == "ctrl"].copy()
    control.obs["half"] = control.obs["donor"].cat.codes % 2
    assert not (sl.get.ligand_activity(control, "donor", "half", groupby="label")["qvalue"] < 0.05).any()


def test_a_planted_interferon_ranks_first_only_where_cells_respond(kang):
    cells = np.flatnonzero(kang.obs["label"] == "B")[::2]
    places = cells, np.full(len(cells), kang.var_names.get_loc("IFNB1"))
    kang.X = kang.X.maximum(sparse.csr_matrix((np.full(len(cells), 1.7, np.float32), places), kang.shape))
    top = {}
    for condition in ("stim", "ctrl"):
        sl.tl.soptsc_signaling(kang, groupby="label", mask_obs=(kang.obs["condition"] == condition).to_numpy())
        top[condition] = sl.get.signaling(kang).head(20)
    assert list(top["stim"].loc[0, ["ligand", "source", "has_targets"]]) == ["IFNB1", "B", True]
    assert "IFNB1" not in set(top["ctrl"]["ligand"])
