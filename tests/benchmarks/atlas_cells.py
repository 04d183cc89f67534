"""Simulated cells shaped like an atlas: 60 types of unequal size, and 50 components that all carry signal.

The types lie along the branches of a random tree. Within a type the spread falls off as a real spectrum does, along
axes of its own. Each cell's coordinates are its own, and its expression is that of a like cell in a pool.
"""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

N_TYPES, N_COMPONENTS, N_GENES = 60, 50, 2000
POOLED_PER_TYPE = 400
DEPTH = 400
"""Counts a cell, which gives about 270 entries: ten million cells take 25 GB."""
BLOCK_CELLS = 100_000


def simulated(n_cells):
    """Return the cells without X, the pool's log-normalised expression, and each cell's row of it."""
    rng = np.random.default_rng(0)
    parent = np.array([-1, *(rng.integers(max(1, child // 2)) for child in range(1, N_TYPES))])
    steps, starts = rng.normal(0, 2, (N_TYPES, N_COMPONENTS)), np.zeros((N_TYPES, N_COMPONENTS))
    depth, shares = np.zeros(N_TYPES), rng.lognormal(0, 1, N_TYPES)
    for child in range(1, N_TYPES):
        starts[child], depth[child] = starts[parent[child]] + steps[parent[child]], depth[parent[child]] + 1
    spread = np.arange(1, N_COMPONENTS + 1) ** -0.5
    axes = np.linalg.qr(rng.normal(size=(N_TYPES, N_COMPONENTS, N_COMPONENTS)))[0] * 2.5 * spread[:, None]
    pool = _pool(starts, steps, rng)

    kind, progress = rng.choice(N_TYPES, n_cells, p=shares / shares.sum()), rng.beta(3, 1.5, n_cells)
    points = np.empty((n_cells, N_COMPONENTS), np.float32)
    for own in range(N_TYPES):
        cells = np.flatnonzero(kind == own)
        noise = rng.standard_normal((len(cells), N_COMPONENTS), np.float32) @ axes[own].astype(np.float32)
        points[cells] = starts[own] + np.outer(progress[cells], steps[own]) + noise
    names, genes = np.array([f"type{own}" for own in range(N_TYPES)], object), [f"gene{n}" for n in range(N_GENES)]
    sample, time = rng.integers(8, size=n_cells), depth[kind] + progress
    obs = {
        "label": pd.Categorical.from_codes(kind, names),
        "time": time,
        "progress": progress,
        "sample": pd.Categorical.from_codes(sample, [f"sample{number}" for number in range(8)]),
        "condition": pd.Categorical.from_codes(sample // 4, ["control", "treated"]),
    }
    uns = {
        "iroot": int(time.argmin()),
        "lineage_edges": names[np.column_stack([parent[1:], np.arange(1, N_TYPES)])],
        "pairs": pd.DataFrame(np.array(genes[:600], object).reshape(-1, 2), columns=["ligand", "receptor"]),
    }
    obs = pd.DataFrame(obs, index=[f"cell{number}" for number in range(n_cells)])
    adata = ad.AnnData(obs=obs, var=pd.DataFrame(index=genes), obsm={"X_pca": points}, uns=uns)
    return adata, pool, kind * POOLED_PER_TYPE + (progress * POOLED_PER_TYPE).astype(int)


def write(n_cells, path):
    """Write an .h5ad file without ever holding its X."""
    adata, pool, rows = simulated(n_cells)
    adata.write_h5ad(path)
    pointers = np.append(0, np.cumsum(np.diff(pool.indptr)[rows], dtype=np.int64))
    with h5py.File(path, "a") as file:
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": adata.shape})
        group["indptr"] = pointers
        for part in ("data", "indices"):
            group.create_dataset(part, (pointers[-1],), getattr(pool, part).dtype)
        for start in range(0, n_cells, BLOCK_CELLS):
            block = pool[rows[start : start + BLOCK_CELLS]]
            for part in ("data", "indices"):
                group[part][pointers[start] : pointers[start] + block.nnz] = getattr(block, part)


def _pool(starts, steps, rng):
    loadings, base = rng.normal(0, 0.04, (N_COMPONENTS, N_GENES)), rng.normal(0, 1.2, N_GENES)
    blocks = []
    for start, step in zip(starts, steps, strict=True):
        rates = np.exp(base + (start + np.outer(np.linspace(0, 1, POOLED_PER_TYPE), step)) @ loadings)
        counts = rng.poisson(
            rates / rates.sum(axis=1, keepdims=True) * rng.lognormal(np.log(DEPTH), 0.3, (len(rates), 1))
        )
        blocks.append(sparse.csr_matrix(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)), dtype=np.float32))
    return sparse.vstack(blocks, format="csr")
