"""Fates beside Palantir's and CellRank's, all given the same root cell and one cell in each end. Needs ../shared."""

import subprocess
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from halves import by_half
from peers import FOLDER, python_of
from sections import DATA, run, scoreboard
from sklearn.metrics import roc_auc_score

import scext_lineage as sl

board = scoreboard()
PEERS = ("palantir", "cellrank")
SEEDS = range(3)


def central_cell(adata, label):
    cells = np.flatnonzero(adata.obs["label"] == label)
    points = adata.obsm["X_pca"][cells]
    return cells[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]


def ours(adata, root, ends, seed):
    cells, names = ad.AnnData(obs=adata.obs[[]], obsm={"X_pca": adata.obsm["X_pca"]}), list(adata.obs_names[ends])
    sl.tl.pcreode(cells, root=adata.obs_names[root], end_states=names, random_state=seed)
    return sl.get.fates(cells).reindex(columns=names, fill_value=0).to_numpy()


def scores(adata, fates, finals):
    """Means over the fates, so that a rare one counts as much as a common one."""
    labels, fates = adata.obs["label"].to_numpy(str), np.nan_to_num(fates)
    parent = {child: before for before, child in np.asarray(adata.uns["lineage_edges"], str)}
    rows = []
    for final, chance in zip(finals, fates.T, strict=True):
        lineage = [final]
        while lineage[-1] in parent:
            lineage.append(parent[lineage[-1]])
        row = {
            "own fate": chance[labels == final].mean(),
            "lineage AUC": roc_auc_score(np.isin(labels, lineage), chance),
        }
        if "fate" in adata.obs:  # where a cell's clone or simulated path ended
            early = adata.obs["fate"].isin(finals).to_numpy() & ~np.isin(labels, finals)
            if 0 < (went := (adata.obs["fate"] == final).to_numpy()[early]).mean() < 1:
                row["outcome AUC"] = roc_auc_score(went, chance[early])
        rows.append(row)
    return pd.DataFrame(rows).mean()


@cache
def compared(section):
    folder, sets, table = FOLDER / "fates" / section, {}, {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, adata in board.cases(section, DATA, 0):
        if len(finals := sorted(board.final_labels(adata))) > 1:
            root, ends = board.root_cell(adata, by_label=True), [central_cell(adata, label) for label in finals]
            np.savez(folder / name, points=adata.obsm["X_pca"], root=root, ends=ends)
            sets[name] = adata, finals
            each = [scores(adata, ours(adata, root, ends, seed), finals) for seed in SEEDS]
            table["ours", name] = pd.DataFrame(each).mean()
    for peer in PEERS:
        script = Path(__file__).with_name("fates_peer.py")
        subprocess.run([python_of(peer), script, peer, folder], check=True, stdout=subprocess.DEVNULL)
        for name, (adata, finals) in sets.items():
            if (path := folder / f"{name}.{peer}.npy").exists():
                table[peer, name] = scores(adata, np.load(path), finals)
    table = pd.DataFrame(table).T
    return pd.concat({method: by_half(table.loc[method]) for method in ("ours", *PEERS)})


def real():
    """A set on which a peer fails is left out of its mean."""
    return compared("fates")


def simulated():
    return compared("simulators")


if __name__ == "__main__":
    run(real, simulated)
