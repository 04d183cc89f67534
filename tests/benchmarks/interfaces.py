"""Time everything besides the tools that users call, on small and large, dense and sparse inputs.

python tests/benchmarks/interfaces.py [input ...]
"""

import io
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from inputs import path_of, tree
from matplotlib import pyplot as plt
from scipy import sparse

import scext_lineage as sl

DESIGN = {"sample": "sample", "condition": "condition"}
PLOT_ARGUMENTS = {
    "fates": {"key": "pcreode"},
    "signaling_embedding": {"basis": "umap", "pathway": "P0", "side": "sent"},
    "gene_trends": {"genes": ["Wnt4"], "key": "pcreode"},
    "gene_modules": {"key": "pcreode"},
    "trend_heatmap": {"path": "branch8", "key": "pcreode"},
    "branch_occupancy": {"sample": "sample", "condition": "condition", "key": "pcreode"},
    "signaling_trends": {"pathway": "P0", "side": "sent"},
}


def with_many_genes(n_cells, *, dense=False):
    """Add noise, in 5% of the entries, to make 30,000 genes."""
    adata, rng = ad.read_h5ad(path_of(tree, n_cells)), np.random.default_rng(0)
    noise = sparse.random(1000, 29_800, 0.05, "csr", np.float32, rng)[rng.integers(1000, size=n_cells)]
    values = sparse.hstack([adata.X, noise], format="csr")
    genes = pd.DataFrame(index=[*adata.var_names, *(f"noise{number}" for number in range(29_800))])
    return ad.AnnData(values.toarray() if dense else values, adata.obs, genes, adata.uns, obsm=dict(adata.obsm))


INPUTS = {
    "3k-dense-30k-genes": lambda: with_many_genes(3000, dense=True),
    "30k-sparse-30k-genes": lambda: with_many_genes(30_000),
    "100k": lambda: ad.read_h5ad(path_of(tree, 100_000)),
    "1M": lambda: ad.read_h5ad(path_of(tree, 1_000_000)),
}


def rendered(plot, adata, **options):
    plot(adata, show=False, **options)
    plt.savefig(io.BytesIO(), format="png")
    plt.close("all")


def calls(adata, folder):
    pairs = adata.uns["pairs"].assign(pathway=[f"P{number % 4}" for number in range(100)])
    pairs["up"] = [";".join(adata.var_names[start : start + 10]) for start in range(100)]
    yield "tl.pcreode", lambda: sl.tl.pcreode(adata, root=("label", adata.obs["label"].cat.categories[0]))
    yield "tl.prune", lambda: sl.tl.prune(adata, "branch4", key="pcreode", key_added="pruned")
    yield "tl.soptsc_cluster", lambda: (adata.uns.pop("soptsc", None), sl.tl.soptsc_cluster(adata))
    yield "tl.soptsc_lineage", lambda: sl.tl.soptsc_lineage(adata)
    yield "tl.soptsc_signaling", lambda: sl.tl.soptsc_signaling(adata, pairs)
    yield "tl.pcreode_select", lambda: sl.tl.pcreode_select(adata, topology=0)
    yield "tl.lineage_to_paga", lambda: sl.tl.lineage_to_paga(adata)
    yield "pp.neighborhood_variance", lambda: sl.pp.neighborhood_variance(adata)
    yield "pp.arcsinh", lambda: sl.pp.arcsinh(ad.AnnData(adata.X.copy()))
    graph, activity = sl.get.tree(adata), DESIGN | {"groupby": "label", "pathways": pairs}
    arguments = dict.fromkeys(
        ("branch_occupancy", "occupancy_test", "condition_genes", "shift_test"), DESIGN | {"key": "pcreode"}
    ) | {
        "gene_trends": PLOT_ARGUMENTS["gene_trends"],
        **{name: {"key": "pcreode"} for name in ("path_genes", "fate_genes", "gene_modules")},
        "fork_genes": {"arms": ["branch7", "branch8"], "key": "pcreode"},
        "signaling_comparison": DESIGN,
        "ligand_activity": activity,
        "clusters": {"n_clusters": 3},
        "signaling_matrix": {"pathway": "P0", "senders": adata.obs_names[:100], "receivers": adata.obs_names[:1000]},
    }
    for name in set(sl.get.__all__) - {"tree_score"}:
        yield f"get.{name}", lambda name=name: getattr(sl.get, name)(adata, **arguments.get(name, {}))
    yield "get.tree_score", lambda: sl.get.tree_score(graph, graph)
    adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2].copy()
    plots = PLOT_ARGUMENTS | {"ligand_activity": activity, "signaling_comparison": DESIGN | {"max_qvalue": None}}
    for name in sl.pl.__all__:
        yield f"pl.{name}", lambda name=name: rendered(getattr(sl.pl, name), adata, **plots.get(name, {}))
    yield "pl.topology, a gene over UMAP", lambda: rendered(sl.pl.topology, adata, color="Wnt4", basis="umap")
    yield "pl.chord of cells", lambda: rendered(sl.pl.chord, adata, pathway="P0", between="cells")
    yield "sc.pl.umap, groups", lambda: rendered(sc.pl.umap, adata, color="label")
    yield "sc.pl.umap, a gene", lambda: rendered(sc.pl.umap, adata, color="Wnt4")
    yield "write_h5ad", lambda: adata.write_h5ad(folder / "after.h5ad")
    yield "read_h5ad", lambda: ad.read_h5ad(folder / "after.h5ad")


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measured(adata):
    with tempfile.TemporaryDirectory() as name:
        adata.write_h5ad(before := Path(name, "before.h5ad"))
        times = {label: min(seconds(call), seconds(call)) for label, call in calls(adata, Path(name))}
        return times | {"file growth, MB": (Path(name, "after.h5ad").stat().st_size - before.stat().st_size) / 1e6}


if __name__ == "__main__":
    sc.settings.verbosity = 0
    plt.switch_backend("agg")
    print(
        pd.DataFrame({name: measured(INPUTS[name]()) for name in sys.argv[1:] or INPUTS})
        .sort_index()
        .round(2)
        .to_string()
    )
