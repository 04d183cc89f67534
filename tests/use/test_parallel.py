"""Threads, processes, a Dask cluster and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pipeline import ROOT, assert_same_tables, run_tools, stored_tables

from scext_lineage._core.parallel import run_tasks, using_threads
from scext_lineage._core.signaling import screen

TESTS = Path(__file__).parents[1]


def run_all(adata, monkeypatch, n_jobs=None):
    monkeypatch.setattr(screen, "LEAST_TASK_WORK", 1)
    return stored_tables(run_tools(adata, n_jobs=n_jobs))


def python(code):
    path = os.pathsep.join(map(str, (TESTS, TESTS.parent)))
    return subprocess.Popen(
        [sys.executable, *code], stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": path}
    )


def test_threads_give_exactly_the_same_result(small, analysed, monkeypatch):
    assert_same_tables(run_all(small, monkeypatch, n_jobs=3), stored_tables(analysed), check_exact=True)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_child_processes_give_the_same_result_after_kernels_have_run(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing, pipeline, scext_lineage as sl

def result():
    return pipeline.run_tools(sl.datasets.simulate(200), n_jobs=2).obs.to_csv()

if __name__ == "__main__":
    expected = result()
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.apply_async(result).get(120) == expected)
""")
    assert python([tmp_path / "script.py"]).communicate()[0].splitlines()[-2:] == ["fork True", "spawn True"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_ensemble_and_stores_nothing(n_jobs):
    code = f"""
import signal, scext_lineage as sl
from scext_lineage._core.pcreode import ensemble
signal.signal(signal.SIGINT, signal.default_int_handler)
adata, one_run, started = sl.datasets.simulate(), ensemble.sampled_routes, []
def counted(*arguments, **options):
    started.append(1)
    if len(started) == 20:
        print("running", flush=True)
    return one_run(*arguments, **options)
ensemble.sampled_routes, before = counted, repr(adata)
try:
    sl.tl.pcreode(adata, root={ROOT}, n_runs=2000, n_jobs={n_jobs})
except KeyboardInterrupt:
    print(len(started) < 1000, repr(adata) == before)
"""
    with python(["-c", code]) as process:
        next(line for line in process.stdout if line == "running\n")
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "True True\n"


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as local, Client(local, set_as_default=False) as client:
        yield client


@pytest.mark.xdist_group("dask")
@pytest.mark.filterwarnings("ignore::ResourceWarning")
class TestDask:
    def test_a_cluster_gives_exactly_the_same_result(self, small, analysed, cluster, monkeypatch):
        with joblib.parallel_config(backend="dask", client=cluster):
            found = run_all(small, monkeypatch)
        assert_same_tables(found, stored_tables(analysed), check_exact=True)
        assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 3

    def test_shared_arrays_reach_each_worker_once(self, cluster):
        def identity(_, array):
            time.sleep(0.2)
            return os.getpid(), array.ctypes.data

        with joblib.parallel_config(backend="dask", client=cluster), using_threads(-1):
            copies = set(run_tasks(identity, range(12), np.arange(1e6), label=""))
        assert len(copies) == len(dict(copies))
        assert os.getpid() not in dict(copies)

    def test_a_worker_killed_midway_costs_only_time(self, cluster, tmp_path):
        def fatal_once(number, array, marker):
            if number == 5 and not marker.exists():
                marker.touch()
                os._exit(1)
            return array[number]

        with joblib.parallel_config(backend="dask", client=cluster), using_threads(-1):
            found = run_tasks(fatal_once, range(20), np.arange(1e6), tmp_path / "killed", label="")
        assert (tmp_path / "killed").exists()
        assert found == list(range(20))
