"""Ligands' activity and channels' changes between conditions, on counts with a known response."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scext_lineage as sl
from scext_lineage._core.signaling.screen import Screen

TARGETS = [[f"G{gene}" for gene in range(start, start + 30)] for start in (40, 50, *range(100, 340, 30))]
"""Ligand G1 shares two thirds of its targets with G0."""
TABLE = pd.DataFrame(
    [(f"P{number}", f"G{number}", f"G{number + 20}", ";".join(up)) for number, up in enumerate(TARGETS)],
    columns=["pathway", "ligand", "receptor", "up"],
)


def study(fold=3.0, depth=1.0, n_conditions=2):
    """G0's targets rise `fold` times in the treated cells of group B, and treated cells have another `depth`."""
    rng, cell = np.random.default_rng(0), np.arange(600 * n_conditions)
    obs = {"group": np.array(list("AB"))[cell % 2], "sample": cell // 150, "condition": cell // 600}
    obs, treated = pd.DataFrame(obs, cell.astype(str)), cell >= 600
    rates = (rng.lognormal(-0.5, 0.5, 400) * rng.lognormal(0, 0.1, (4 * n_conditions, 400)))[obs["sample"]]
    rates[treated & (cell % 2 == 1), 40:70] *= fold
    counts = rng.poisson(rates * np.where(treated, depth, 1)[:, None])
    adata = ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs)
    adata.var_names = [f"G{number}" for number in range(400)]
    sc.pp.normalize_total(adata, target_sum=1000)
    sc.pp.log1p(adata)
    return adata


def test_the_ligand_whose_targets_rose_is_told_from_one_that_shares_them():
    adata = study()[:, 1:].copy()  # the ligand itself need not be measured
    table = sl.get.ligand_activity(adata, "sample", "condition", groupby="group", pathways=TABLE)
    assert table.query("qvalue < 0.05")[["group", "ligand"]].to_numpy().tolist() == [["B", "G0"]]
    assert table["score"][0] > 3 * table["score"][1]
    turned = sl.get.ligand_activity(adata, "sample", "condition", groupby="group", pathways=TABLE, reference="1")
    assert turned["score"].iloc[-1] == pytest.approx(-table["score"][0])


def test_down_targets_count_against_a_ligand_and_a_table_without_targets_is_refused():
    adata, table = study(), TABLE.rename(columns={"up": "down"})
    last = sl.get.ligand_activity(adata, "sample", "condition", groupby="group", pathways=table).iloc[-1]
    assert (last["ligand"], last["score"] < 0) == ("G0", True)
    with pytest.raises(ValueError, match="No ligand has a target"):
        sl.get.ligand_activity(adata, "sample", "condition", groupby="group", pathways=TABLE.drop(columns="up"))


@pytest.mark.parametrize("level", ["pairs", "pathways"])
def test_a_response_alone_changes_a_channel(level):
    adata = study()
    sl.tl.soptsc_signaling(adata, TABLE, groupby="group")
    found = sl.get.signaling_comparison(adata, "sample", "condition", level=level)[:2]
    assert found[["pathway", "target"]].to_numpy().tolist() == [["P0", "B"]] * 2
    assert (found["qvalue"] < 0.05).all()
    assert (found["target_change"] > 0.5).all()


def test_depth_changes_no_ligand_and_no_channel():
    adata = study(fold=1, depth=0.3)
    sl.tl.soptsc_signaling(adata, pd.concat([TABLE, TABLE.assign(receptor="G399", up="")]), groupby="group")
    channels = sl.get.signaling_comparison(adata, "sample", "condition")
    assert channels["qvalue"].min() > 0.05
    assert abs(channels["logfoldchange"].mean()) < 0.15
    assert channels["strength"].mean() == pytest.approx(channels["reference_strength"].mean(), rel=0.5)
    assert sl.get.ligand_activity(adata, "sample", "condition", groupby="group")["qvalue"].min() > 0.05


def test_each_condition_is_scored_once(monkeypatch):
    adata, scored, add = study(n_conditions=3), [], Screen.add
    sl.tl.soptsc_signaling(adata, TABLE, groupby="group")
    monkeypatch.setattr(Screen, "add", lambda screen, *given: (scored.append(len(screen.codes)), add(screen, *given)))
    assert set(sl.get.signaling_comparison(adata, "sample", "condition")["condition"]) == {"1", "2"}
    assert scored == [600] * 3


def test_plots_show_the_response():
    adata = study()
    sl.tl.soptsc_signaling(adata, TABLE, groupby="group")
    bars = sl.pl.signaling_comparison(adata, "sample", "condition", show=False)
    assert "G0 → G20   (A → B)" in [label.get_text() for label in bars.get_yticklabels()]
    squares = sl.pl.ligand_activity(adata, "sample", "condition", groupby="group", show=False)
    assert squares.get_yticklabels()[0].get_text() == "G0"
    assert squares.collections[0].get_offsets().tolist() == [[1, 0]]


@pytest.mark.parametrize("level", ["pairs", "pathways"])
def test_channels_tested_in_lots_are_the_same_channels(monkeypatch, level):
    adata = study()
    sl.tl.soptsc_signaling(adata, TABLE.assign(pathway=list("AABBCCDDEE")), groupby="group")
    whole = sl.get.signaling_comparison(adata, "sample", "condition", level=level)
    monkeypatch.setattr("scext_lineage.get._signaling_comparison.MOST_TESTED_VALUES", 200)
    lots = sl.get.signaling_comparison(adata, "sample", "condition", level=level)
    names = list(whole.loc[:, :"target"])
    whole, lots = (table.set_index(names).sort_index() for table in (whole, lots))
    pd.testing.assert_frame_equal(lots.loc[:, :"has_targets"], whole.loc[:, :"has_targets"])
    assert ((lots["qvalue"] < 0.05) == (whole["qvalue"] < 0.05)).all()
