"""The benchmarks' inputs, which are made once under `.benchmark/`."""

import subprocess
from io import StringIO

import anndata as ad
import atlas_cells
import numpy as np
import pandas as pd
import scanpy as sc
from peers import FOLDER, python_of
from sections import DATA

import scext_lineage as sl

PARENTS = (-1, 0, 0, 1, 1, 2, 2, 3, 3)


def tree(n_cells):
    """A tree with five ends, 200 genes and 50 components, and 100 pairs of its genes."""
    adata = sl.datasets.simulate(n_cells, n_genes=200, parents=PARENTS)
    adata.obs["label"], adata.uns["iroot"] = adata.obs["cell_type"], int(adata.obs["time"].argmin())
    adata.uns["pairs"] = pd.DataFrame(adata.var_names.to_numpy().reshape(-1, 2), columns=["ligand", "receptor"])
    return adata


def atlas(n_cells):
    """60 types on a random tree, 2,000 genes, 50 informative components, and 300 pairs of its genes."""
    adata, pool, rows = atlas_cells.simulated(n_cells)
    adata.X = pool[rows]
    return adata


def noise(n_cells):
    """50 independent components: the hardest case for a neighbour search."""
    points = np.random.default_rng(0).standard_normal((n_cells, 50), np.float32)
    return ad.AnnData(obs=pd.DataFrame(index=list(map(str, range(n_cells)))), obsm={"X_pca": points})


def blood(n_cells):
    """pbmc3k resampled with all its genes, and LIANA's consensus resource, also with 15 targets a pair."""
    adata, rng = ad.read_h5ad(DATA / "pbmc3k.h5ad"), np.random.default_rng(0)
    cells = rng.integers(adata.n_obs, size=n_cells)
    adata = ad.AnnData(adata.X[cells], adata.obs[["label"]].iloc[cells].reset_index(drop=True).rename(str), adata.var)
    code = "import liana; print(liana.rs.select_resource('consensus').to_csv(index=False))"
    pairs = pd.read_csv(StringIO(subprocess.check_output([python_of("liana"), "-c", code], text=True)))
    targets = [rng.choice(adata.var_names, 15, replace=False) for _ in range(len(pairs))]
    up, down = ([";".join(genes[part]) for genes in targets] for part in (slice(10), slice(10, None)))
    adata.uns |= {"pairs": pairs, "targeted": pairs.assign(up=up, down=down)}
    return adata


def myeloid(n_components):
    adata = ad.read_h5ad(DATA / "paul15_pcreode.h5ad")
    sc.pp.pca(adata, n_comps=n_components)
    np.save(FOLDER / f"myeloid-{n_components}.npy", adata.obsm["X_pca"])
    return adata


def thymus(n_cells):
    adata = ad.read_h5ad(DATA / "setty_thymus.h5ad")[:n_cells].copy()
    sc.pp.pca(adata, n_comps=12)
    adata.uns["iroot"] = int(np.asarray(adata[:, ["CD4", "CD8"]].X).sum(axis=1).argmin())
    return adata


def path_of(maker, size):
    path = FOLDER / f"{maker.__name__}-{size}.h5ad"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        maker(size).write_h5ad(unfinished := path.with_suffix(".part.h5ad"))
        unfinished.rename(path)
    return path
