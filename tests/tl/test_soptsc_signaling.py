"""Signaling against the dense formula and the authors' results."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline import PAIRS
from scipy import sparse

import scext_lineage as sl


def random_cells(seed, n_cells=150, n_genes=8, top=6.0):
    rng = np.random.default_rng(seed)
    values = rng.uniform(0.1, top, (n_cells, n_genes)) * (rng.random((n_cells, n_genes)) < rng.uniform(0.1, 1, n_genes))
    adata = ad.AnnData(values.astype(np.float32))
    adata.var_names = [f"G{number}" for number in range(n_genes)]
    adata.obs["group"] = pd.Categorical(np.minimum(np.arange(n_cells) // 10, 3).astype(str))
    return adata


def dense_weights(adata, ligand, receptor, up="", down=""):
    table = adata.to_df().astype(np.longdouble)
    with np.errstate(all="ignore"):
        weights = alpha = np.exp(-1 / np.outer(*(table[name.split("_")].min(axis=1) for name in (ligand, receptor))))
        if up:
            beta = np.exp(-1 / table[up.split(";")].to_numpy().mean(axis=1))
            weights = weights * alpha / (alpha + beta) * beta
        if down:
            gamma = np.exp(-table[down.split(";")].to_numpy().mean(axis=1))
            weights = weights * alpha / (alpha + gamma) * gamma
    return np.nan_to_num(weights)


def shares(weights):
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(np.longdouble).tiny)


def assert_close(found, expected):
    assert np.abs(np.asarray(found) - expected).max() <= 1e-6 * np.abs(expected).max()


pairs = st.fixed_dictionaries(
    {
        "ligand": st.sampled_from(["G0", "G0_G1"]),
        "receptor": st.sampled_from(["G2", "G2_G3", "G0"]),
        "up": st.sampled_from(["", "G4", "G4;G5"]),
        "down": st.sampled_from(["", "G6;G7"]),
    }
)


@given(st.integers(0, 999), pairs, st.sampled_from([0.5, 3, 12]), st.booleans())
def test_every_result_is_the_dense_formulas(seed, pair, top, spatial):
    adata = random_cells(seed, top=top)
    weights = dense_weights(adata, **pair)
    if spatial:
        adata.obsp["spatial_connectivities"] = sparse.random(150, 150, 0.1, "csr", random_state=seed)
        weights *= adata.obsp["spatial_connectivities"].toarray() > 0
    table = pd.DataFrame([pair | {"pathway": "P"}])
    sl.tl.soptsc_signaling(adata, table, groupby="group", neighbors_key="spatial" if spatial else None)
    member = pd.get_dummies(adata.obs["group"]).to_numpy(float)
    member = member / member.sum(axis=0)
    found, matrix = adata.uns["soptsc_signaling"]["pairs"], sl.get.signaling_matrix(adata).to_numpy()
    assert_close(found["strength"], (member.T @ weights @ member).ravel())
    assert_close(found["probability"], (member.T @ shares(weights) @ member).ravel())
    assert_close(matrix, shares(weights))
    assert set(matrix.sum(axis=1).round(9)) <= {0, 1}
    assert_close(adata.obsm["soptsc_signaling_sent"]["P"], weights.mean(axis=1))
    assert_close(sl.get.cell_signaling(adata, ligand=pair["ligand"])["received"], weights.mean(axis=0))
    assert found["pvalue"].between(0, 1).all()
    if spatial:
        assert_close(adata.obsp["soptsc_signaling"].toarray(), shares(weights))


def test_a_pathway_is_the_mean_of_its_pairs():
    adata, table = random_cells(0), pd.DataFrame({"pathway": "P", "ligand": ["G0", "G1"], "receptor": "G2"})
    sl.tl.soptsc_signaling(adata, table, groupby="group")
    expected = np.mean([shares(dense_weights(adata, ligand, "G2")) for ligand in table["ligand"]], axis=0)
    assert_close(sl.get.signaling_matrix(adata, pathway="P"), expected)
    assert_close(sl.get.signaling_matrix(adata, senders="1", receivers=["5", "70"]), expected[10:20, [5, 70]])
    stored = adata.uns["soptsc_signaling"]
    assert_close(stored["pathways"]["strength"], stored["pairs"]["strength"].to_numpy().reshape(2, -1).mean(axis=0))


TARGETS = "Zeb2;Smad2;Wnt4;Wnt11;Bmp7;Sox9;Notch1"


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("up_and_down", ("Wnt4", "Fzd1", TARGETS, "Dnmt1;Dnmt3b")),
        ("up_only", ("Bmp7", "Bmpr2", TARGETS, "")),
        ("no_targets", ("Tgfb1", "Tgfbr2", "", "")),
    ],
)
def test_matrix_equals_the_authors_programs(real_data, data_folder, name, row):
    adata, table = real_data("joost"), pd.DataFrame([row], columns=["ligand", "receptor", "up", "down"])
    sl.tl.soptsc_signaling(adata, table, groupby="label", scale="max")
    expected = np.load(data_folder / "joost_signaling_reference.npz")[name]
    np.testing.assert_allclose(sl.get.signaling_matrix(adata), expected, rtol=0, atol=1e-6)


def test_epidermis_receives_each_pathway_where_the_paper_says(real_data):
    adata = real_data("joost")
    sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="label")
    received = sl.get.signaling(adata, level="pathways").pivot_table("probability", "target", "pathway", observed=True)
    assert received.idxmax().to_dict() == {"Wnt": "IFE-KI", "Bmp": "IFE-DI", "Tgfb": "IFE-DI"}
    assert received["Tgfb"]["IFE-KI"] > received["Tgfb"]["IFE-DII"]


def test_built_in_pathways_are_the_authors(data_folder):
    theirs, ours = pd.read_csv(data_folder / "pathways_mouse.csv"), sl.datasets.pathways("mouse")
    rows = ({(*row[:3], frozenset(row[3].split(";"))) for row in t[list(ours)].to_numpy()} for t in (theirs, ours))
    assert next(rows) == next(rows)


def test_a_silent_ligand_gives_zeros_and_an_absent_subunit_no_row(monkeypatch):
    said = []
    monkeypatch.setattr("scext_lineage._text.messages.warn", said.append)
    adata = random_cells(0)
    adata.X[:, 0] = 0
    table = pd.DataFrame({"ligand": ["G0", "G1_Gone", "Gone"], "receptor": "G2", "pathway": "P"})
    sl.tl.soptsc_signaling(adata, table, groupby="group")
    found = sl.get.signaling(adata)
    assert set(found["ligand"]) == {"G0"}
    assert (found[["strength", "probability", "pvalue"]] == [0, 0, 1]).all(axis=None)
    assert not sl.get.signaling_matrix(adata).any(axis=None)
    assert [message.count("'Gone'") for message in said] == [1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: np.rint(np.expm1(values)), "raw counts"),
        (lambda values: (values - values.mean(axis=0)) / values.std(axis=0), "z-scores"),
        (lambda values: values / values.std(axis=0, ddof=1), "unit variance"),
        (lambda values: np.expm1(values) * 10.5, "too large"),
    ],
)
def test_only_log_normalised_values_give_a_result(analysed, small, change, message):
    log = small.copy()
    small.X = change(small.X.toarray())
    with pytest.raises(ValueError, match=message):
        sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    small.raw = log
    sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    assert small.uns["soptsc_signaling"]["matrix"] == "raw.X"
    pd.testing.assert_frame_equal(sl.get.signaling(small), sl.get.signaling(analysed))


def test_counts_in_raw_are_passed_over(small):
    small.raw = ad.AnnData(small.X.expm1().rint(), var=small.var)
    sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    assert small.uns["soptsc_signaling"]["matrix"] == "X"


def test_other_gene_names_get_their_likely_cause(analysed, small):
    with pytest.raises(ValueError, match="another species"):
        sl.tl.soptsc_signaling(small, sl.datasets.pathways("human"), groupby="cell_type")
    symbols, small.var_names = small.var_names, [f"ENSMUSG{number:011}" for number in range(small.n_vars)]
    with pytest.raises(ValueError, match=r"Ensembl IDs.*gene_symbols"):
        sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    small.var["symbol"] = symbols
    with pytest.raises(ValueError, match="gene_symbols='symbol'"):
        sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type", gene_symbols="symbol")
    pd.testing.assert_frame_equal(sl.get.signaling_matrix(small), sl.get.signaling_matrix(analysed))


def test_recomputing_refuses_changed_data_but_not_reordered_cells(analysed):
    expected = sl.get.signaling_matrix(analysed)
    assert_close(sl.get.signaling_matrix(analysed[::-1]), expected.to_numpy()[::-1, ::-1])
    with pytest.raises(ValueError, match="it had 400 cells"):
        sl.get.signaling_matrix(analysed[:300])
    analysed.X.data *= 1.01
    with pytest.raises(ValueError, match="changed"):
        sl.get.signaling_matrix(analysed)


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    adata = random_cells(0, n_cells=50_000, n_genes=2)
    sl.tl.soptsc_signaling(adata, pd.DataFrame({"ligand": ["G0"], "receptor": ["G1"]}), groupby="group")
    with pytest.raises(ValueError, match=r"20.0 GB.*`senders` and `receivers`"):
        sl.get.signaling_matrix(adata)


@pytest.mark.parametrize("key", ["soptsc", "pcreode"])
def test_channels_are_classed_on_either_tree(analysed, key):
    table = sl.get.signaling_lineage(analysed, pathway="Wnt", max_qvalue=None, lineage_key=key)
    kinds = table.set_index(["source", "target"])["kind"]
    assert kinds["Gamma", "Stem"] == kinds["Beta", "Progenitor"] == "feedback"
    assert kinds["Stem", "Alpha"] == kinds["Progenitor", "Gamma"] == "feedforward"
    assert kinds["Alpha", "Progenitor"] == kinds["Beta", "Gamma"] == "between branches"
    assert kinds["Beta", "Beta"] == "autocrine"


def test_a_guessed_root_gives_no_direction(analysed):
    sl.tl.soptsc_lineage(analysed, groupby="cell_type")
    with pytest.raises(ValueError, match="root was guessed"):
        sl.get.signaling_lineage(analysed)


def test_renamed_groups_are_followed_and_changed_ones_refused(analysed):
    expected, names = sl.get.signaling(analysed), {"Gamma": "Stem", "Stem": "Gamma"}
    analysed.obs["cell_type"] = labels = analysed.obs["cell_type"].cat.rename_categories(names)
    found = sl.get.signaling(analysed, senders="Stem")
    assert list(found["strength"]) == list(expected.query("source == 'Gamma'")["strength"])
    assert set(found["source"]) == {"Stem"}
    for changed in (labels.astype(str).replace("Alpha", "Beta"), labels.to_numpy()[::-1]):
        analysed.obs["cell_type"] = changed
        for function in (sl.get.signaling, sl.get.cell_signaling, sl.pl.chord):
            with pytest.raises(ValueError, match=r"Run `sl.tl.soptsc_signaling` again"):
                function(analysed)


def test_too_much_for_memory_is_read_in_rounds_with_the_same_result(analysed, small, monkeypatch):
    getters = (sl.get.signaling, sl.get.cell_signaling, sl.get.signaling_matrix, sl.get.signaling_liana)
    expected = [getter(analysed) for getter in getters]
    monkeypatch.setattr("scext_lineage._anndata.signal_input.MOST_VALUES", 100)
    monkeypatch.setattr("scext_lineage.tl._soptsc_signaling.MOST_CELL_VALUES", 100)
    sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type")
    assert "soptsc_signaling_sent" not in small.obsm
    for getter, table in zip(getters, expected, strict=True):
        pd.testing.assert_frame_equal(getter(small), table)
