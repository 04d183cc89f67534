"""The paper's procedure beside the authors' pcreode 2.2.2. Needs ../shared.

The program's trees take four minutes, and are kept under .benchmark/.
"""

import subprocess
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from peers import FOLDER, python_of
from scipy import sparse
from sections import DATA, run
from sklearn.decomposition import PCA

import scext_lineage as sl
from scext_lineage._core.pcreode.score import score_matrix
from scext_lineage._core.pcreode.tables import restored
from scext_lineage._core.trajectory.tree import tree_of

THEIR_RUNS, OUR_RUNS = 8, 50
# The radius, and noise and target as percentiles of density: the authors' tutorial's, and the program's own choice.
SETTINGS = {"paul15_pcreode": (1, 8, 25), "synthetic": (3.5, 5, 50)}


def points_of(name):
    if name == "synthetic":
        return pd.read_csv(DATA / "raw" / "synthetic.csv", skiprows=1).to_numpy()
    values = sparse.csr_array(ad.read_h5ad(DATA / f"{name}.h5ad").X).toarray()
    return PCA(3, svd_solver="full").fit_transform(values.astype(float))


def their_runs(name, points):
    """The program's trees, its densities with each cell itself counted, and its seconds a run."""
    folder = FOLDER / "pcreode-trees" / name
    if not (folder / "seconds.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(points).to_csv(folder / "points.csv", index=False)
        command = [python_of("pcreode"), Path(__file__).with_name("pcreode_peer.py"), folder, THEIR_RUNS]
        subprocess.run([*map(str, command), *map(str, SETTINGS[name])], check=True, stdout=subprocess.DEVNULL)
    trees = []
    for number in range(THEIR_RUNS):
        linked, cells = np.loadtxt(folder / f"adj_{number}.txt"), np.loadtxt(folder / f"ind_{number}.csv").astype(int)
        trees.append(tree_of(points[cells], np.argwhere(np.triu(linked + linked.T, 1)))[0])
    return trees, np.loadtxt(folder / "density.txt") + 1, float((folder / "seconds.txt").read_text())


def compared(name):
    points = points_of(name)
    theirs, density, their_seconds = their_runs(name, points)
    noise, target = np.percentile(density, SETTINGS[name][1:])
    options = {"end_states": "kmeans", "use_rep": "X", "radius": SETTINGS[name][0], "noise": noise, "target": target}
    adata = ad.AnnData(points.astype(np.float32))
    sl.tl.pcreode(adata, n_runs=2, **options)
    start = time.process_time()
    sl.tl.pcreode(adata, n_runs=OUR_RUNS, **options)
    seconds = (time.process_time() - start) / OUR_RUNS
    ours = [one.tree for one in restored(adata.uns["pcreode"]["ensemble"])]
    figures = {"cells with the same density": np.mean(sl.get.density(adata)["density"] == density)}
    for label, unit in (("the paper's score", 1), ("score in branch lengths", None)):
        scores = score_matrix(theirs + ours, unit=unit)
        np.fill_diagonal(scores, np.nan)
        figures[f"{label}: theirs to theirs"] = np.nanmean(scores[:THEIR_RUNS, :THEIR_RUNS])
        figures[f"{label}: ours to theirs"] = np.nanmean(scores[:THEIR_RUNS, THEIR_RUNS:])
        figures[f"{label}: ours to ours"] = np.nanmean(scores[THEIR_RUNS:, THEIR_RUNS:])
    for whose, trees, cost in (("theirs", theirs, their_seconds), ("ours", ours, seconds)):
        figures[f"nodes: {whose}"] = np.mean([len(tree.parent) for tree in trees])
        figures[f"ends: {whose}"] = np.mean([(tree.degree == 1).sum() for tree in trees])
        figures[f"CPU seconds a run: {whose}"] = cost
    return figures


def agreement():
    """Mean scores between runs, on the same coordinates and thresholds. Lower is closer."""
    return pd.DataFrame({name: compared(name) for name in SETTINGS}).sort_index()


if __name__ == "__main__":
    run(agreement)
