"""The timed calls. `speed.py` runs this file in each environment, so it imports packages only where they are used.

python workloads.py WORKLOAD INPUT.h5ad REPEATS
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

ORIGINAL_RUNS = 4
REFERENCE_CELLS = 10_000
REFERENCE = []


def pcreode(adata):
    import scext_lineage as sl

    sl.tl.pcreode(adata)


def cluster(adata):
    import scext_lineage as sl

    sl.tl.soptsc_cluster(adata, key_added="timed")


def lineage(adata):
    import scext_lineage as sl

    sl.tl.soptsc_lineage(adata)


def signaling(adata, table="pairs"):
    import scext_lineage as sl

    sl.tl.soptsc_signaling(adata, adata.uns[table], groupby="label")


def pipeline(adata):
    import scext_lineage as sl

    pcreode(adata)
    sl.tl.soptsc_cluster(adata)
    lineage(adata)
    signaling(adata)


def scanpy_clusters(adata):
    import scanpy as sc

    sc.pp.neighbors(adata)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)


def scanpy_lineage(adata):
    import scanpy as sc

    sc.tl.paga(adata)
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)


def scanpy_route(adata):
    scanpy_clusters(adata)
    scanpy_lineage(adata)


def scanpy_pipeline(adata):
    """The counterpart of `pipeline`, but for signaling, which Scanpy lacks."""
    import scanpy as sc

    scanpy_route(adata)
    sc.tl.rank_genes_groups(adata, "leiden")


def ingest(adata):
    import scext_lineage as sl

    sl.tl.ingest(adata, *REFERENCE, obs="label")


def scanpy_ingest(adata):
    """Labels and components only: its default maps the UMAP too, which takes longer."""
    import scanpy as sc

    sc.tl.ingest(adata, *REFERENCE, obs="label", embedding_method="pca")


def palantir(adata):
    import palantir

    palantir.utils.run_diffusion_maps(adata)
    palantir.utils.determine_multiscale_space(adata)
    palantir.core.run_palantir(adata, adata.obs_names[adata.uns["iroot"]])


def cellrank(adata):
    """The route without velocity, as in its tutorial on pseudotime."""
    import cellrank as cr
    import scanpy as sc

    sc.pp.neighbors(adata)
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)
    estimator = cr.estimators.GPCCA(cr.kernels.PseudotimeKernel(adata, "dpt_pseudotime").compute_transition_matrix())
    estimator.fit(n_states=[3, 12]).predict_terminal_states().compute_fate_probabilities()


def scfates(adata):
    import scFates as scf

    scf.tl.tree(adata, Nodes=100, use_rep="X_pca", ndims_rep=10, method="ppt", seed=0)
    scf.tl.root(adata, int(adata.obsm["X_R"][adata.uns["iroot"]].argmax()))
    scf.tl.pseudotime(adata)


def liana(adata):
    import liana as li

    li.mt.cellphonedb(adata, "label", resource=adata.uns["pairs"], n_perms=1000, use_raw=False, verbose=False)


def fastccc(adata):
    """One statistic, the mean, which is its quickest. Its default joins sixteen."""
    from fastccc.core import statistical_analysis_method

    with tempfile.TemporaryDirectory() as folder:
        statistical_analysis_method(adata.uns["database"], None, adata, meta_key="label", save_path=folder)


def fastccc_database(pairs, folder):
    """Write the pairs as the tables of CellPhoneDB that FastCCC reads."""
    import pandas as pd

    partners = list(dict.fromkeys(pairs[["ligand", "receptor"]].to_numpy().ravel()))
    genes = list(dict.fromkeys(gene for name in partners for gene in name.split("_")))
    number = {name: place for place, name in enumerate(dict.fromkeys(genes + partners))}
    parts = [(number[name], number[gene]) for name in partners if "_" in name for gene in name.split("_")]
    parts = pd.DataFrame(parts, columns=["complex_multidata_id", "protein_multidata_id"])
    sides = {"multidata_1_id": pairs["ligand"].map(number), "multidata_2_id": pairs["receptor"].map(number)}
    ids = range(len(genes))
    tables = {
        "gene": {"hgnc_symbol": genes, "protein_id": ids},
        "protein": {"id_protein": ids, "protein_multidata_id": ids},
        "multidata": {"id_multidata": list(number.values()), "name": list(number)},
        "complex": parts[["complex_multidata_id"]].drop_duplicates(),
        "complex_composition": parts,
        "interaction": sides | {"id_cp_interaction": [f"pair{place}" for place in range(len(pairs))]},
    }
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}_table.csv", index=False)
    return str(folder)


def own_neighbors(adata):
    from scext_lineage._core.geometry.neighbors import neighbors

    return neighbors(adata.obsm["X_pca"], 15).indices


def pynndescent(adata):
    from pynndescent import NNDescent

    return NNDescent(adata.obsm["X_pca"], n_neighbors=30, random_state=0).neighbor_graph[0][:, 1:16]


def original_pcreode(path):
    """Time a few runs and their pairs, and scale both up to 100 runs."""
    import numpy as np
    import pcreode

    points, marks = np.load(path.with_suffix(".npy")).astype(float), [time.process_time()]
    estimate = pcreode.Density(points)
    density, thresholds = estimate.get_density(estimate.radius_best_guess()), pcreode.get_thresholds(points)
    with tempfile.TemporaryDirectory() as folder:
        marks.append(time.process_time())
        pcreode.pCreode(points, density, *thresholds, f"{folder}/", num_runs=ORIGINAL_RUNS)
        marks.append(time.process_time())
        pcreode.pCreode_Scoring(points, f"{folder}/", ORIGINAL_RUNS)
        marks.append(time.process_time())
    return {"cpu": np.diff(marks) @ [1, 100 / ORIGINAL_RUNS, 100 * 99 / (ORIGINAL_RUNS * (ORIGINAL_RUNS - 1))]}


WORKLOADS = {
    function.__name__: function
    for function in (
        *(pcreode, cluster, lineage, signaling, pipeline, own_neighbors),
        *(scanpy_clusters, scanpy_lineage, scanpy_route, scanpy_pipeline, liana, pynndescent),
        *(palantir, cellrank, scfates, fastccc),
    )
} | {
    "ingest": ingest,
    "scanpy_ingest": scanpy_ingest,
    "signaling_with_targets": lambda adata: signaling(adata, "targeted"),
}


def prepare(name, adata):
    """Do, untimed, what a workload builds on."""
    if name == "scanpy_lineage":
        scanpy_clusters(adata)
    elif name == "fastccc":
        adata.uns["database"] = fastccc_database(adata.uns["pairs"], Path(__file__).parents[2] / ".benchmark" / "pairs")
    elif name == "lineage":
        import scext_lineage as sl

        sl.tl.soptsc_cluster(adata)
    elif name.endswith("ingest"):
        import scanpy as sc

        REFERENCE.append(reference := adata[:REFERENCE_CELLS].copy())
        if name == "scanpy_ingest":
            sc.pp.pca(reference)
            sc.pp.neighbors(reference)


def gigabytes(field):
    """Read the process's present memory, `VmRSS`, or its peak, `VmHWM`, as Linux reports them."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1e6


def measure(name, path, repeats):
    """Return seconds for the first call and the best later one, and the first call's memory beyond its input."""
    if name == "original_pcreode":
        return original_pcreode(path)
    import anndata as ad
    import scanpy as sc

    sc.settings.verbosity, sc.settings.n_jobs = 0, int(os.environ["OMP_NUM_THREADS"])
    adata = ad.read_h5ad(path)
    prepare(name, adata)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    loaded, calls = gigabytes("VmRSS"), []
    for _ in range(1 + repeats):
        adata.uns.pop("timed", None)  # or the similarity matrix would be reused
        wall, cpu = time.perf_counter(), time.process_time()
        returned = WORKLOADS[name](adata)
        calls.append((time.perf_counter() - wall, time.process_time() - cpu, gigabytes("VmHWM") - loaded))
    warm, cpu, _ = min(calls[1:] or calls)
    figures = {"first": calls[0][0], "warm": warm, "cpu": cpu, "memory": calls[0][2]}
    return figures | quality(adata, returned) if repeats else figures


def quality(adata, found):
    """Score a tree or clusters against the simulated truth, or neighbours against an exact search."""
    if found is not None:
        from scipy.spatial.distance import cdist

        points = adata.obsm["X_pca"]
        exact = cdist(points[:200], points).argsort(axis=1)[:, 1:16]
        return {"recall": (found[:200, :, None] == exact[:, None]).any(axis=2).mean()}
    if "time" not in adata.obs:
        return {}
    from scipy.stats import kendalltau
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    if "timed" in adata.obs:
        return {"NMI": normalized_mutual_info_score(adata.obs["label"], adata.obs["timed"])}
    if "pcreode" not in adata.uns:
        return {}
    parents, children = map(set, adata.uns["lineage_edges"].T)
    ends = adata.obs.loc[adata.uns["pcreode"]["nodes"].query("kind == 'end'")["cell"]]
    right = set(ends["label"][ends["progress"] > 2 / 3]) & (children - parents)
    return {
        "ends F1": 2 * len(right) / (len(ends) + len(children - parents)),
        "branch ARI": adjusted_rand_score(adata.obs["label"], adata.obs["pcreode_branch"]),
        "tau": kendalltau(adata.obs["time"], adata.obs["pcreode_pseudotime"])[0],
    }


if __name__ == "__main__":
    print("\n" + json.dumps(measure(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))))
