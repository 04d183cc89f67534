"""Tables of pairs as people save them, and as other tools write them."""

import pandas as pd
import pytest
from pipeline import PAIRS

import scext_lineage as sl

CLEAN = PAIRS.to_csv(index=False, lineterminator="\n")
HEADER, FIRST, SECOND = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "tabs": PAIRS.to_csv(index=False, sep="\t"),
    "semicolons": PAIRS.to_csv(index=False, sep=";"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "letter case": f"{HEADER.upper()}\n{FIRST}\n{SECOND}",
    "spaces": CLEAN.replace(",", " , ").replace(";", "; "),
    "empty rows": f"\n{HEADER}\n,,,,\n{FIRST}\n\n{SECOND}\n,,,,\n",
    "title": f"Table S2: ligands, receptors and targets\n\n{CLEAN}",
    "repeated pair": f"{CLEAN}{FIRST}\n",
    "line breaks in cells": PAIRS.replace(";", "\n", regex=True).assign(note='Seen\n\n# "twice"').to_csv(index=False),
    "row numbers": PAIRS.to_csv(),
    "other order": PAIRS[PAIRS.columns[::-1]].to_csv(index=False),
}


def scored(adata, table, **options):
    sl.tl.soptsc_signaling(adata, table, groupby="cell_type", **options)
    return adata.uns["soptsc_signaling"]["pairs"]


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_file_gives_the_clean_result(small, analysed, tmp_path, text):
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(scored(small, tmp_path / "pairs.csv"), analysed.uns["soptsc_signaling"]["pairs"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").encode(), "Put double quotes"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("receptor", "partner").encode(), "needs the columns"),
        (HEADER.encode(), "no rows"),
        (CLEAN.replace("Wnt4", '"Wnt4').encode(), "line 2, has an unclosed quote"),
        (CLEAN.replace(",Fzd1", '",Fzd1').replace(",Bmpr2", '",Bmpr2').encode(), "line 2, has a stray quote"),
        (f"{CLEAN}Wnt,Wnt4,Fzd1,Id1,\n".encode(), "line 4 repeats Wnt4 -> Fzd1"),
        (f"{HEADER}\nWnt,Wnt4,,,\n".encode(), "line 2 has no receptor"),
        (f"{HEADER}\nWnt,Wnt4,Fzd1,Id1,Id1".encode(), "both up and down"),
    ],
)
def test_an_ambiguous_file_gets_its_cause(small, tmp_path, content, message):
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        scored(small, tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    "row",
    [
        {"ligand_complex": "Wnt4", "receptor_complex": "Fzd1_Lgr5", "ligand": "Wnt4", "receptor": "Fzd1"},
        {"from": "Wnt4", "to": "Fzd1_Lgr5", "source": "kegg", "database": "kegg"},
        {"Ligand 1": "Wnt4", "Ligand 2": None, "Receptor 1": "Fzd1", "Receptor 2": "Lgr5"},
        {"ligand": "Wnt4", "receptor": "FZD_R5", "interaction_name_2": "Wnt4  - (Fzd1+Lgr5)"},
        {"partner_a": "Wnt4", "partner_b": "Fzd1_Lgr5", "receptor_a": True, "receptor_b": False}
        | {"directionality": "Ligand-Receptor"},
        {"source_genesymbol": "Wnt4", "target_genesymbol": "COMPLEX:Fzd1_Lgr5"},
        {"interactors": "Wnt4-Fzd1+Lgr5", "partner_a": "P22724", "partner_b": "FZD1_LGR5"},
        {"partner_a": "Fzd1_Lgr5", "partner_b": "simple:Wnt4", "receptor_a": True, "receptor_b": False},
    ],
)
def test_other_tools_layouts_are_read_with_their_complexes(small, row):
    expected = scored(small, pd.DataFrame([{"ligand": "Wnt4", "receptor": "Fzd1_Lgr5"}]))
    pd.testing.assert_frame_equal(scored(small, pd.DataFrame([row])), expected)


def test_a_signed_network_equals_targets_in_the_table(small, analysed):
    rows = [("Wnt", "Ccnd1", 2), ("Fzd1", "Lgr5", 1), ("Bmp4", "Id1", 1), ("bmp", "Sox4", 0.1), ("Bmp", "Lgr5", -3)]
    network = pd.DataFrame(rows, columns=["source", "target", "weight"])
    found = scored(small, PAIRS[["pathway", "ligand", "receptor"]], targets=network)
    pd.testing.assert_frame_equal(found, analysed.uns["soptsc_signaling"]["pairs"])


@pytest.mark.parametrize("name", ["pairs.csv.gz", "pairs.xlsx"])
def test_gzip_and_excel_files(small, analysed, tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".gz":
        PAIRS.to_csv(path, index=False)
    else:
        with pd.ExcelWriter(path) as book:
            pd.DataFrame(["Table S2"]).to_excel(book, sheet_name="Legend")
            PAIRS.to_excel(book, sheet_name="Pairs", startrow=2, startcol=1, index=False)
    pd.testing.assert_frame_equal(scored(small, path), analysed.uns["soptsc_signaling"]["pairs"])
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="damaged"):
        scored(small, path)


def test_a_column_that_looks_like_targets_is_used_or_named(small, analysed):
    near = PAIRS.rename(columns={"up": "Up-regulated genes", "down": "targets_down"})
    pd.testing.assert_frame_equal(scored(small, near), analysed.uns["soptsc_signaling"]["pairs"])
    for name in ("targets", "target_genes", "induced", "downstream"):
        with pytest.raises(ValueError, match=f"'{name}' may hold target genes"):
            scored(small, PAIRS.rename(columns={"up": name}))


def test_an_incomplete_row_and_an_unknown_complex_are_reported_and_cost_no_other(small, caplog):
    table = pd.DataFrame({"partner_a": "Wnt4", "partner_b": ["Fzd1", "", "complex:integrin_a2b1_complex"]})
    assert set(scored(small, table)["receptor"]) == {"Fzd1"}
    assert "row 2 has no receptor" in caplog.text
    assert "complex_input.csv" in caplog.text
    assert list(small.uns["soptsc_signaling"]["missing_genes"]) == ["integrin a2b1 complex"]


def test_a_source_that_names_nothing_and_a_weight_that_is_no_number_are_named(small, caplog):
    network = pd.DataFrame({"source": ["Wnt", "Bmp."], "target": ["Ccnd1", "Id1"], "weight": 1})
    scored(small, PAIRS, targets=network)
    assert "left out: 'Bmp.'" in caplog.text
    with pytest.raises(ValueError, match=r"row 2 .* 'Id1', 'high'"):
        scored(small, PAIRS, targets=network.assign(weight=["1", "high"]))
