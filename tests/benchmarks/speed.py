"""Time this package and its peers on the same input, each call in a process of its own with the same threads.

Times are in seconds, and memory in GB beyond the input. Linux only.
It needs the `benchmark` extra, and for real data ../shared/data. The peers and inputs go to .benchmark/.
"""

import json
import os
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from inputs import atlas, blood, myeloid, noise, path_of, thymus, tree
from matplotlib import pyplot as plt
from peers import FOLDER, python_of
from sections import run

THREADS = 2
PATIENCE = 240
"""Seconds after which a peer is stopped."""
PEER_OF = dict.fromkeys(
    ("scanpy_clusters", "scanpy_lineage", "scanpy_route", "scanpy_pipeline", "pynndescent"), "scanpy"
)
PEER_OF |= {"cellrank": "cellrank", "fastccc": "fastccc", "scanpy_ingest": "scanpy"}
PEER_OF |= {"liana": "liana", "palantir": "palantir", "scfates": "scfates", "original_pcreode": "pcreode"}
SCANPY = {"pcreode": "scanpy_route", "cluster": "scanpy_clusters", "lineage": "scanpy_lineage"}
SIZES = (3000, 10_000, 30_000, 100_000)


def execute(workload, arguments, threads=THREADS, **variables):
    """Return a process's last line and its seconds; None if it outlasts our patience."""
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    command, start = [python_of(PEER_OF.get(workload)), *map(str, arguments)], time.perf_counter()
    try:
        done = subprocess.run(
            command, env=os.environ | limits | variables, capture_output=True, text=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return None, PATIENCE
    if done.returncode:
        raise RuntimeError(f"{workload} failed:\n{done.stderr[-3000:]}")
    return done.stdout.rstrip().rpartition("\n")[2], time.perf_counter() - start


def timed(workload, source, repeats=0, threads=THREADS, **variables):
    script = Path(__file__).with_name("workloads.py")
    line, seconds = execute(workload, [script, workload, path_of(*source), repeats], threads, **variables)
    figures = {"warm": seconds, "note": "stopped"} if line is None else json.loads(line) | {"process": seconds}
    return {"input": f"{source[0].__name__} {source[1]:,}", "call": workload} | figures


@cache
def warm(workload, source, threads=THREADS):
    if workload in ("palantir", "cellrank", "scfates"):  # too slow to call twice
        return timed(workload, source, 0, threads)
    return timed(workload, source, 1 if source[1] > 100_000 else 2 if workload in PEER_OF else 3, threads)


def against(ours, peers, by="warm"):
    return [ours, *(peer | {"times ours": peer[by] / ours[by]} for peer in peers)]


def original():
    """CPU time on one thread; the original's is scaled up from 4 runs and their 6 pairs."""
    source = (myeloid, 3)
    return against(warm("pcreode", source, 1), [timed("original_pcreode", source, threads=1)], "cpu")


def scanpy():
    sources = [(thymus, 25_000), (tree, 30_000), (tree, 100_000), (atlas, 100_000)]
    pairs = [(ours, peer, source) for ours, peer in SCANPY.items() for source in sources]
    return [row for ours, peer, source in pairs for row in against(warm(ours, source), [warm(peer, source)])]


def fates():
    """The tree with its fates. At 3,000 cells the peers are called twice, so that their imports do not count.

    Without PETSc, CellRank decomposes a dense matrix of cells by cells, which rules it out at 100,000.
    """
    small, large = (tree, 3000), (tree, 100_000)
    rows = against(warm("pcreode", small), [timed(peer, small, 1) for peer in ("palantir", "cellrank")])
    return rows + against(warm("pcreode", large), [warm(peer, large) for peer in ("palantir", "scfates")])


def signaling():
    source = (blood, 35_000)
    calls, peers = ("signaling", "signaling_with_targets"), [warm(peer, source) for peer in ("fastccc", "liana")]
    return [row for call in calls for row in against(warm(call, source), peers)]


def ingest():
    """Labels of a reference of 10,000 cells."""
    sources = [(tree, 100_000), (atlas, 100_000)]
    return [row for own in sources for row in against(warm("ingest", own), [warm("scanpy_ingest", own)])]


def new_process():
    """Whole processes, imports included: first with numba's cache empty, as after installation, then filled."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for state, attempts in (("empty", 1), ("filled", 5)):
            ours, *peers = (
                min(
                    (timed(call, (tree, 3000), NUMBA_CACHE_DIR=f"{folder}/{call}") for _ in range(attempts)),
                    key=lambda row: row["process"],
                )
                for call in ("pipeline", "scanpy_pipeline", "scanpy_route")
            )
            rows += [row | {"note": f"cache {state}"} for row in against(ours, peers, "process")]
    return rows


def importing():
    """The package loads its parts on first use, so it is also timed with Scanpy and with all of them."""
    lines = (
        "import scanpy",
        "import scext_lineage",
        "import scanpy; from scext_lineage import tl",
        "from scext_lineage import *",
    )
    best = np.min([[execute(None, ["-c", line])[1] for line in lines] for _ in range(15)], axis=0)
    return {"call": lines, "process": best, "times scanpy's": best / best[0]}


def million():
    """Each second row has ten times the cells."""
    cases = [(call, maker) for maker in (tree, atlas) for call in (*SCANPY, "signaling")]
    return [row for call, own in cases for row in against(warm(call, (own, 100_000)), [warm(call, (own, 1_000_000))])]


def threads():
    """Each second row is on one thread."""
    cases = [(call, (maker, 100_000)) for maker in (tree, atlas) for call in (*SCANPY, "signaling")]
    return [row for call, own in cases for row in against(warm(call, own), [warm(call, own, 1)])]


def neighbors():
    """15 neighbours in 50 components. pynndescent keeps its default of 30, without which it finds under 0.9."""
    sources = [(tree, 100_000), (atlas, 100_000), (noise, 100_000), (atlas, 1_000_000)]
    return [row for own in sources for row in against(warm("own_neighbors", own), [timed("pynndescent", own, 1)])]


def plot():
    """Saves time against cells as .benchmark/speed.png."""
    figure, panels = plt.subplots(1, 3, figsize=(9.5, 3.2), sharey=True, layout="constrained")
    labels = {
        "pcreode": ("tl.pcreode", "neighbors, leiden, paga,\ndiffmap, dpt"),
        "cluster": ("tl.soptsc_cluster", "neighbors, leiden"),
        "lineage": ("tl.soptsc_lineage", "paga, diffmap, dpt"),
    }
    rows = []
    for panel, (ours, peer) in zip(panels, SCANPY.items(), strict=True):
        lines = (ours, (*SIZES, 1_000_000), "#2a6f97"), (peer, SIZES, "#9aa3ad")
        for (call, sizes, color), label in zip(lines, labels[ours], strict=True):
            rows += (own := [warm(call, (tree, size)) for size in sizes])
            panel.loglog(sizes, [row["warm"] for row in own], "o-", color=color, label=label)
        panel.legend(frameon=False, fontsize="small", loc="upper left")
        panel.set(xlabel="cells", ylim=(0.03, 300))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("seconds, warm")
    figure.savefig(FOLDER / "speed.png", dpi=110)
    return rows


if __name__ == "__main__":
    timed("pipeline", (tree, 3000))  # compiles the kernels
    run(
        original,
        scanpy,
        fates,
        signaling,
        ingest,
        new_process,
        importing,
        million,
        threads,
        neighbors,
        plot,
    )
