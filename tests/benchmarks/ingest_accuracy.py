"""`tl.ingest` beside `sc.tl.ingest`, in percent of the new cells. Needs ../shared."""

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from halves import by_half
from scipy import sparse
from sections import DATA, run, scoreboard

import scext_lineage as sl

BATCHED = ("cellbench_3lines", "pbmc_3chem", "jurkat_293t", "kang_2cond")
# Only the limit for marking cells was chosen with these in view.
PLANTED = ("pbmc4k", "he_marrow", "cellbench_celseq2", "sade_feldman", "kang_ctrl", "olsson", "deng", "zheng_sorted3")
TREES = ("pancreas", "paul15_lineage", "shahan_root", "fletcher_olfactory", "weinreb_larry", "hayashi", "semrau_ra")
# The types that two studies share, by a part of their labels: model-labelled.
BLOOD = {"pDC": "", "CD14": "CD14", "CD16": "CD16", "FCGR3A": "CD16", "NK": "NK", "CD8": "CD8", "CD4": "CD4"}
BLOOD |= {"T act": "CD4", "DC": "DC", "B": "B", "Plate": "Mk", "MK": "Mk", "Mk": "Mk"}
BRAIN = {name: name for name in ("Astro", "Excit", "Inhib", "mmature", "Mature", "Microg", "Mural", "Endo", "Epend")}
BRAIN |= {"Peric": "Mural"}
ISLETS = {name: name for name in ("alpha", "beta", "gamma", "delta")}
STUDIES = (("baron", "xin", ISLETS), ("moffitt_10x", "merfish_classes", BRAIN), ("pbmc3k", "kang_ifnb", BLOOD))


def read(name, types=None):
    adata = ad.read_h5ad(DATA / f"{name}.h5ad")
    if types is not None:
        common = (next((new for old, new in types.items() if old in str(own)), "") for own in adata.obs["label"])
        adata.obs["label"] = [label or None for label in common]
    adata = adata[adata.obs["label"].notna()]
    obs = adata.obs.astype({"label": str})
    adata = ad.AnnData(sparse.csr_array(adata.X).toarray().astype(np.float32), obs, adata.var[[]], uns=dict(adata.uns))
    adata.var_names_make_unique()
    return adata


def on_another_platform(adata, rng):
    """Log-normal capture rates, a tenth of ambient RNA, new counts at a varying depth, and 70% of the genes."""
    rates = np.expm1(adata.X.astype(float)) * rng.lognormal(0, 1, adata.n_vars)
    rates += 0.1 * rates.mean(axis=0)
    totals, depth = rates.sum(axis=1, keepdims=True), 1.5 * np.median((adata.X > 0).sum(axis=1))
    counts = rng.poisson(rates / totals * depth * rng.lognormal(0, 0.3, totals.shape))
    values = np.log1p(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * np.median(totals))
    return ad.AnnData(values.astype(np.float32), adata.obs, adata.var)[:, rng.random(adata.n_vars) < 0.7].copy()


def prepared(reference):
    reference = reference.copy()
    reference.var["highly_variable"] = pd.Series(-reference.X.var(axis=0)).rank(method="first").to_numpy() <= 2000
    sc.pp.pca(reference, n_comps=min(50, min(reference.shape) - 1))
    return reference


def by_scanpy(new, reference, columns):
    """It needs the same genes in both, so its reference is prepared anew on those."""
    genes = reference.var_names.intersection(new.var_names)
    reference, new = prepared(reference[:, genes]), new[:, genes].copy()
    sc.pp.neighbors(reference)
    sc.tl.ingest(new, reference, obs=columns, embedding_method="pca")
    return new.obs[columns]


def compared(new, reference):
    """A cluster counts as its commonest label. Cells of a type that the reference lacks count only as marked or not."""
    reference, truth = prepared(reference), new.obs["label"].to_numpy(str)
    sl.tl.soptsc_cluster(reference)
    label_of = pd.crosstab(reference.obs["soptsc"], reference.obs["label"]).idxmax(axis=1).to_dict()
    ours = sl.tl.ingest(new, reference, obs="label", copy=True).obs
    theirs, known = by_scanpy(new, reference, ["label", "soptsc"]), np.isin(truth, reference.obs["label"])

    def wrong(labels):
        return 100 * np.mean((labels.to_numpy(str) != truth)[known])

    return {
        "labels, Scanpy": wrong(theirs["label"]),
        "labels, ours": wrong(ours["ingest_label"]),
        "clusters, Scanpy": wrong(theirs["soptsc"].astype(str).map(label_of)),
        "clusters, ours": wrong(ours["soptsc"].astype(str).map(label_of)),
        "clusters, in the reference": 100
        * np.mean(reference.obs["soptsc"].astype(str).map(label_of) != reference.obs["label"]),
        "known marked": 100 * ours["ingest_unmatched"][known].mean(),
        "new marked": 100 * ours["ingest_unmatched"][~known].mean() if (~known).sum() >= 10 else np.nan,
    }


def batches():
    """Each batch with several types is the reference for the others. Means over a set's references."""
    rows = {}
    for name in BATCHED:
        adata = read(name)
        for batch, labels in adata.obs.groupby("batch", observed=True)["label"]:
            if labels.nunique() > 1:
                own = (adata.obs["batch"] == batch).to_numpy()
                rows[name, batch] = compared(adata[~own].copy(), adata[own])
    by_set = pd.DataFrame(rows).T.groupby(level=0).mean()
    return pd.concat([by_set, by_half(by_set)])


def studies():
    """Two studies of one tissue on different platforms, each as the reference for the other."""
    rows = {}
    for *names, types in STUDIES:
        for known, new in (names, names[::-1]):
            rows[f"{known} to {new}"] = compared(read(new, types), read(known, types))
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.mean().to_frame("mean").T])


def planted():
    """Half of a set is the reference. Missing are every other type of the new cells, or the reference's second."""
    rows = {}
    for name in PLANTED:
        adata, rng = read(name), np.random.default_rng(0)
        own, types = rng.random(adata.n_obs) < 0.5, adata.obs["label"].value_counts().index
        reference, same = adata[own], adata[~own].copy()
        other, lacking = on_another_platform(same, rng), reference[reference.obs["label"] != types[1]]
        cases = {
            "same platform": (same, reference),
            "same platform, the reference lacks a type": (same, lacking),
            "other platform": (other, reference),
            "other platform, the new cells lack types": (other[other.obs["label"].isin(types[1::2])].copy(), reference),
            "other platform, the reference lacks a type": (other, lacking),
        }
        rows |= {(case, name): compared(*pair) for case, pair in cases.items()}
    return pd.concat({case: by_half(part.droplevel(0)) for case, part in pd.DataFrame(rows).T.groupby(level=0)})


def held_out():
    """30% of the cells are placed on a fit of the others, and compared with a fit of all: Spearman, and mean error.

    The reference's own cells show how far two fits differ anyway.
    """
    board, rows = scoreboard(), {}
    for name in TREES:
        joint, rng = prepared(read(name)), np.random.default_rng(0)
        root = board.root_cell(joint, by_label="time" not in joint.obs)
        own = (rng.random(joint.n_obs) < 0.7) | (np.arange(joint.n_obs) == root)
        reference, new = prepared(joint[own]), ad.AnnData(joint.X[~own], joint.obs[~own], joint.var)
        for adata in (joint, reference):
            sl.tl.pcreode(adata, root=joint.obs_names[root])
            sl.tl.soptsc_cluster(adata)
            sl.tl.soptsc_lineage(adata, root=joint.obs_names[root])
        found = {"the reference's own": reference, "held out": sl.tl.ingest(new, reference, copy=True)}
        if new.X.min() >= 0:
            found["held out, other platform"] = sl.tl.ingest(on_another_platform(new, rng), reference, copy=True)
        for key in ("pcreode", "soptsc"):
            for cells, adata in found.items():
                time = adata.obs[f"{key}_pseudotime"]
                expected = joint.obs[f"{key}_pseudotime"][time.index]
                rows[key, cells, name] = {
                    "rho": time.corr(expected, "spearman"),
                    "error": (time - expected).abs().mean(),
                }
    parts = pd.DataFrame(rows).T.groupby(level=[0, 1])
    return pd.concat({case: by_half(part.droplevel([0, 1])) for case, part in parts})


if __name__ == "__main__":
    run(batches, studies, planted, held_out)
