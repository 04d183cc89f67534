"""Run the tools one after another on an atlas whose X stays on disk, and compare the sizes given.

python on_disk.py [CELLS ...]    by default 1000000 10000000, for which .benchmark/ needs 28 GB

Each size has a process of its own. Memory is that process's peak in GB, with the input and all results. Linux only.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import anndata as ad
import atlas_cells
import pandas as pd
import scanpy as sc
from peers import FOLDER
from workloads import gigabytes

import scext_lineage as sl

THREADS = 2
CALLS = {
    "pcreode": sl.tl.pcreode,
    "soptsc_cluster": sl.tl.soptsc_cluster,
    "soptsc_signaling": lambda adata: sl.tl.soptsc_signaling(adata, adata.uns["pairs"], groupby="label"),
    "soptsc_lineage": lambda adata: sl.tl.soptsc_lineage(adata, groupby="label"),
}


def path_of(n_cells):
    path = FOLDER / f"atlas-on-disk-{n_cells}.h5ad"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        atlas_cells.write(n_cells, unfinished := path.with_suffix(".part.h5ad"))
        unfinished.rename(path)
    return path


def measure(path):
    sc.settings.verbosity, sc.settings.n_jobs = 0, THREADS
    adata = ad.read_h5ad(path, backed="r")
    for name, call in CALLS.items():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        wall, cpu = time.perf_counter(), time.process_time()
        call(adata)
        figures = {"seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        yield {"cells": adata.n_obs, "call": name, **figures, "peak": gigabytes("VmHWM"), "after": gigabytes("VmRSS")}


def measured_apart(n_cells):
    printed = subprocess.check_output([sys.executable, __file__, path_of(n_cells)], text=True)
    table = pd.DataFrame(json.loads(printed.splitlines()[-1])).set_index(["cells", "call"])
    table.loc[(n_cells, "all"), :] = table.agg({"seconds": "sum", "cpu": "sum", "peak": "max", "after": "max"})
    return table


def main(sizes):
    measured_apart(20_000)  # compiles the kernels
    first = None
    for size in sizes:
        table = measured_apart(size)
        first = table["seconds"].to_numpy() if first is None else first
        print(table.assign(times_the_first=table["seconds"] / first).round(2).to_string(), flush=True)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].endswith(".h5ad"):
        print(json.dumps(list(measure(sys.argv[1]))))
    else:
        main([int(size) for size in sys.argv[1:]] or [1_000_000, 10_000_000])
