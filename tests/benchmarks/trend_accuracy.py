"""Calibration and power of the gene tests, coverage of the trends' bands, and stability of modules. Needs ../shared."""

import subprocess
import tempfile
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from halves import half
from peers import python_of
from planted import experiment, fit, fitted, tradeseq_input
from sections import DATA, run
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scext_lineage as sl
from scext_lineage._core.statistics.curves import smooth

SETS = ("deng", "joost", "olsson", "paul15", "pbmc3k", "treutlein")
LEVELS = (0.05, 0.001)
COUNTED = ("pancreas", "paul15_lineage", "fletcher_olfactory", "weinreb_larry", "baccin_marrow", "kang_ctrl")
DESIGN = ("sample", "condition")
NULLS = {
    "equal samples": {},
    "depths vary threefold": {"depth_spread": 3},
    "one condition at 0.3 of the depth": {"depth": 0.3},
    "the same, 6 against 2": {"depth": 0.3, "sides": (6, 2)},
    "donor noise": {"donor_noise": 0.2},
    "the same, 2 against 2": {"donor_noise": 0.2, "sides": (2, 2)},
}
PEER_SETS = ("pancreas", "fletcher_olfactory", "baccin_marrow")
PEER_GENES = (48, 16)
"""Changed and unchanged genes. The peer needs over a second for each."""
SHAPES = {
    "flat": np.ones_like,
    "line": lambda t: 0.2 + 3 * t,
    "pulse": lambda t: 0.1 + 3 * np.exp(-(((t - 0.4) / 0.08) ** 2)),
    "switch": lambda t: 0.1 + 4 / (1 + np.exp(-25 * (t - 0.6))),
    "abrupt switch": lambda t: 0.1 + 2 / (1 + np.exp(-90 * (t - 0.7))),
    "rare": lambda t: 0.01 + 0.1 * t**3,
}


def calibration():
    """Shuffle each gene of real data on its own, after the lineage is fitted."""
    rows = []
    for name in SETS:
        adata = ad.read_h5ad(DATA / f"{name}.h5ad")
        sl.tl.soptsc_lineage(adata, groupby="label")
        adata.X = np.random.default_rng(0).permuted(adata.to_df().to_numpy(), axis=0)
        tests = [sl.get.path_genes]
        if sl.get.fates(adata, key="soptsc").shape[1] > 1:
            tests += [sl.get.fork_genes, sl.get.fate_genes]
        for test in tests:
            table = test(adata).rename(columns={"pvalue": "pvals", "qvalue": "pvals_adj"})
            row = {"set": name, "test": test.__name__, "tests": len(table)}
            row |= {f"% with p < {level}": 100 * (table["pvals"] < level).mean() for level in LEVELS}
            rows.append(row | {"adjusted < 0.05": (table["pvals_adj"] < 0.05).sum()})
    return pd.DataFrame(rows)


def coverage(n_genes=300):
    """Share of each true curve that lies inside the 95% band, for Poisson counts."""
    rng, rows = np.random.default_rng(0), {}
    for n_cells in (200, 2000, 20_000):
        times, row = rng.random(n_cells), rows.setdefault(f"{n_cells:,} cells", {})
        for name, shape in SHAPES.items():
            curves = smooth(times, rng.poisson(shape(times)[:, None], (n_cells, n_genes)))
            truth = shape(curves.time)[:, None]
            row[name] = np.mean((curves.lower <= truth) & (truth <= curves.upper))
    return pd.DataFrame(rows).T


def false_positives(adata, sample="sample"):
    genes, shifts = (test(adata, sample, "condition") for test in (sl.get.condition_genes, sl.get.shift_test))
    row = {f"% genes p < {level}": 100 * (genes["pvalue"].dropna() < level).mean() for level in LEVELS}
    return row | {
        "genes q < 0.05": (genes["qvalue"] < 0.05).sum(),
        "% shifts p < 0.05": 100 * (shifts["pvalue"].dropna() < 0.05).mean(),
    }


def conditions(seeds=1):
    """No true effect. The lineage is fitted anew to each experiment, so depth and donors can also misplace cells."""
    rows = [
        {"case": case, "half": half(name)} | false_positives(fit(experiment(name, seed, **options)))
        for name in COUNTED
        for case, options in NULLS.items()
        for seed in range(seeds)
    ]
    return pd.DataFrame(rows).groupby(["case", "half"], sort=False).mean()


def real_donors(splits=20):
    """Eight donors' unstimulated blood, split four against four at random."""
    adata = ad.read_h5ad(DATA / "kang_ifnb.h5ad")
    adata, rng, rows = fit(adata[adata.obs["condition"] == "ctrl"].copy()), np.random.default_rng(0), []
    for _ in range(splits):
        adata.obs["condition"] = adata.obs["donor"].isin(rng.permutation(adata.obs["donor"].unique())[:4])
        rows.append(false_positives(adata, "donor"))
    return pd.DataFrame(rows).agg(["mean", "median"])


def beside_tradeseq(adata):
    """Return each tool's p-values and CPU seconds a gene, for changed and unchanged genes that 5% of cells show."""
    rng, changed = np.random.default_rng(0), (adata.var["shape"] != "").to_numpy()
    seen = adata.X.getnnz(axis=0) >= 0.05 * adata.n_obs
    kinds = zip((changed, ~changed), PEER_GENES, strict=True)
    genes = np.concatenate([rng.choice(np.flatnonzero(seen & kind), count, replace=False) for kind, count in kinds])
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("input.npz", "output.npz")]
        np.savez(files[0], **tradeseq_input(adata, genes))
        subprocess.run([python_of("tradeseq"), Path(__file__).with_name("tradeseq_peer.py"), *files], check=True)
        peer = dict(np.load(files[1]))
    sl.get.condition_genes(adata, *DESIGN)  # compiles
    start = time.process_time()
    ours = sl.get.condition_genes(adata, *DESIGN).set_index("names")["pvalue"]
    return {
        "ours": (ours[adata.var_names[genes]].to_numpy(), (time.process_time() - start) / adata.n_vars),
        "tradeSeq": (peer["pvalues"], peer["seconds"] / len(genes)),
    }


def tradeseq():
    """Twofold effects in three samples a side. Both tools get the same cells' places. Set OMP_NUM_THREADS=1."""
    rows, changed = [], np.repeat([True, False], PEER_GENES)
    for name in PEER_SETS:
        for tool, (pvalues, seconds) in beside_tradeseq(experiment(name, 0, fold=2)).items():
            row = {"half": half(name), "set": name, "tool": tool, "ms a gene": 1000 * seconds}
            row |= {"AUC": roc_auc_score(changed, -np.nan_to_num(pvalues, nan=1))}
            row |= {"power": np.mean(pvalues[changed] < 0.05), "false": np.mean(pvalues[~changed] < 0.05)}
            rows.append(row)
    return pd.DataFrame(rows)


def modules():
    """Modules from two halves of the cells, on one lineage: their agreement on the genes that both group."""
    rows = {}
    for name in COUNTED:
        adata = fitted(name)
        first = np.random.default_rng(0).random(adata.n_obs) < 0.5
        tables = [sl.get.gene_modules(adata[cells]).set_index("names") for cells in (first, ~first)]
        both, whole = tables[0].index.intersection(tables[1].index), sl.get.gene_modules(adata)
        rows[name] = {"half": half(name), "genes": len(whole), "modules": whole["module"].nunique()}
        rows[name]["median correlation"] = whole["correlation"].median()
        rows[name]["ARI"] = adjusted_rand_score(*(table.loc[both, "module"] for table in tables))
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    run(calibration, coverage, conditions, real_donors, tradeseq, modules)
