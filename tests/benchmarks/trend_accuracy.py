"""Calibration of the gene tests, and coverage of the trends' bands. Needs ../shared."""

import anndata as ad
import numpy as np
import pandas as pd
from sections import DATA, run

import scext_lineage as sl
from scext_lineage._core.statistics.curves import smooth

SETS = ("deng", "joost", "olsson", "paul15", "pbmc3k", "treutlein")
LEVELS = (0.05, 0.001)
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
        sl.tl.soptsc_cluster(adata)
        sl.tl.soptsc_lineage(adata, groupby="label")
        adata.X = np.random.default_rng(0).permuted(adata.to_df().to_numpy(), axis=0)
        tests = [sl.get.path_genes]
        if adata.uns["soptsc_lineage"]["branches"]["parent"].duplicated().any():
            tests.append(sl.get.fork_genes)
        for test in tests:
            table = test(adata)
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


if __name__ == "__main__":
    run(calibration, coverage)
