"""Experiments made from real counts: cells are dealt to samples, and molecules are removed at random."""

from functools import cache

import anndata as ad
import numpy as np
import scanpy as sc
from scipy import sparse
from sections import DATA, scoreboard

import scext_lineage as sl
from scext_lineage._anndata.trajectory import read_trajectory

SHAPES = ("everywhere", "one branch", "late", "passing")
PLANTED_SHARE = 0.2


def counts_of(adata):
    """Undo the normalisation: a cell's smallest value stands for one molecule."""
    values = np.expm1(sparse.csr_array(adata.X).toarray())
    return np.rint(values / np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)).astype(np.int32)


def fit(adata):
    """Store the lineage of the published labels, in the cells' present expression."""
    sc.pp.pca(adata)
    if "lineage_edges" in adata.uns:
        sl.tl.soptsc_lineage(adata, groupby="label", root=("label", scoreboard().root_label(adata)))
    else:
        sl.tl.soptsc_lineage(adata, groupby="label")
    return adata


@cache
def fitted(name):
    adata = ad.read_h5ad(DATA / f"{name}.h5ad")
    adata = adata[adata.obs["label"].notna()].copy()
    adata.layers["counts"] = counts_of(adata)
    return fit(adata)


def experiment(name, seed, *, sides=(3, 3), depth=1.0, depth_spread=1.0, donor_noise=0.0, fold=None):
    """Keep the share `depth` of the treated samples' molecules, and of each sample's down to `1 / depth_spread`.

    With `fold`, a fifth of the genes are lower by up to that factor in one condition.
    """
    adata, rng = fitted(name).copy(), np.random.default_rng(seed)
    sample, time = rng.integers(sum(sides), size=adata.n_obs), adata.obs["soptsc_pseudotime"].to_numpy()
    treated = sample >= sides[0]
    adata.obs["sample"], adata.obs["condition"] = sample, np.where(treated, "treated", "control")
    kept = np.tile(np.where(treated, depth, 1.0)[:, None], adata.n_vars)
    if depth_spread > 1:
        kept /= depth_spread ** rng.random(sum(sides))[sample, None]
    if donor_noise:
        # Each donor has its own level and slope of each gene, and some genes vary more than others.
        level, slope = rng.normal(size=(2, sum(sides), adata.n_vars)) * rng.gamma(4, donor_noise / 4, adata.n_vars)
        logs = level[sample] + slope[sample] * (2 * time[:, None] - 1)
        kept *= np.exp(logs - logs.max(axis=0))
    adata.var["shape"] = ""
    if fold is not None:
        branch, rank = adata.obs["soptsc_branch"], adata.obs["soptsc_pseudotime"].rank(pct=True).to_numpy()
        for number, gene in enumerate(rng.choice(adata.n_vars, int(PLANTED_SHARE * adata.n_vars), replace=False)):
            shape = SHAPES[number % len(SHAPES)]
            strength = {
                "everywhere": 0.5,
                "one branch": (branch == branch.iloc[rng.integers(adata.n_obs)]).to_numpy(),
                "late": np.clip(2 * rank - 1, 0, 1),
                "passing": np.exp(-(((rank - rng.uniform(0.2, 0.8)) / 0.15) ** 2)),
            }[shape]
            kept[:, gene] *= (1 / fold) ** (strength * (treated == (rng.random() < 0.5)))
            adata.var.loc[adata.var_names[gene], "shape"] = shape
    counts = adata.layers["counts"] = rng.binomial(adata.layers["counts"], kept).astype(np.int32)
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    adata.X = sparse.csr_matrix(np.log1p(counts * (np.median(totals) / totals), dtype=np.float32))
    return adata


def tradeseq_input(adata, genes):
    """A lineage for each end. A cell is shared among the lineages that run through its branch, by its fates."""
    trajectory, counts = read_trajectory(adata), sparse.csr_array(adata.layers["counts"])
    on_path = np.column_stack([trajectory.branch.isin(trajectory.path(end)) for end in trajectory.ends])
    weights = on_path * (trajectory.fates.to_numpy(float) + 1e-6)
    return {
        "counts": counts[:, genes].toarray(),
        "offset": np.log(np.maximum(counts.sum(axis=1), 1)),
        "pseudotime": np.tile(trajectory.pseudotime[:, None], on_path.shape[1]),
        "cell_weights": weights / weights.sum(axis=1, keepdims=True),
        "condition": adata.obs["condition"].to_numpy(str),
    }
