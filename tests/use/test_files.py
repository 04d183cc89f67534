"""Results in files: round trips, the stored format's versions, and data that stays on disk."""

import subprocess
import sys
from pathlib import Path

import anndata as ad
import dask.array as da
import numpy as np
import pytest
from pipeline import all_tables, assert_same_tables, draw_all, run_tools
from scipy import sparse

import scext_lineage as sl
from scext_lineage._anndata.store import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "data"
pytestmark = pytest.mark.filterwarnings("ignore:.*[Zz]arr")


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_every_getter_and_plot_works_from_the_file_alone(analysed, tmp_path, form):
    expected = all_tables(analysed)
    getattr(analysed, f"write_{form}")(tmp_path / f"result.{form}")
    adata = getattr(ad, f"read_{form}")(tmp_path / f"result.{form}")
    assert_same_tables(all_tables(adata), expected)
    assert draw_all(adata) == draw_all(analysed)
    sl.tl.pcreode_select(adata, root=("cell_type", "Beta"))
    assert sorted(adata.obsm["pcreode_fates"]) == ["Alpha", "Gamma", "Stem"]
    getattr(adata, f"write_{form}")(tmp_path / f"again.{form}")


def test_a_file_opens_without_this_package(analysed, tmp_path):
    analysed.write_h5ad(tmp_path / "result.h5ad")
    code = "import sys, anndata; sys.modules['scext_lineage'] = None; print(*anndata.read_h5ad(sys.argv[1]).uns)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "result.h5ad"], text=True)
    assert set(printed.split()) == set(analysed.uns)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_version_opens_whole(version):
    adata = ad.read_h5ad(FIXTURES / f"format_{version}.h5ad")
    assert adata.uns["pcreode"]["format_version"] == version
    tables = all_tables(adata)
    assert sorted(tables["fates"]) == ["Alpha", "Beta", "Gamma"]
    assert set(map(tuple, tables["lineage"][["source", "target"]].to_numpy())) == set(
        map(tuple, adata.uns["lineage_edges"])
    )
    assert list(tables["signaling_lineage"].query("ligand == 'Wnt4'").iloc[0][["source", "kind"]]) == [
        "Gamma",
        "feedback",
    ]
    assert {"Alpha", "Wnt4"} <= draw_all(adata, but=["cluster_tree"])  # version 1 stored no hierarchy
    sl.tl.pcreode_select(adata, root=("cell_type", "Beta"))
    assert sorted(adata.obsm["pcreode_fates"]) == ["Alpha", "Gamma", "Stem"]


@pytest.mark.parametrize(
    ("entry", "getter"),
    [
        ("pcreode", sl.get.nodes),
        ("soptsc", sl.get.cluster_counts),
        ("soptsc_lineage", sl.get.lineage),
        ("soptsc_signaling", sl.get.signaling),
    ],
)
def test_a_newer_format_asks_for_an_upgrade(analysed, entry, getter):
    analysed.uns[entry]["format_version"] += 1
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade"):
        getter(analysed)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray])
@pytest.mark.parametrize("place", ["backed", "dask"])
def test_expression_on_disk_gives_the_same_results(small, analysed, tmp_path, form, place):
    small.X = form(small.X)
    if place == "backed":
        small.write_h5ad(tmp_path / "input.h5ad")
        adata = ad.read_h5ad(tmp_path / "input.h5ad", backed="r")
    else:
        small.write_zarr(tmp_path / "input.zarr")
        adata = small.copy()
        group = pytest.importorskip("zarr").open(tmp_path / "input.zarr")
        chunks = (400, 64) if form is sparse.csc_matrix else (150, 200)
        adata.X = ad.experimental.read_elem_lazy(group["X"], chunks=chunks)
    assert_same_tables(all_tables(run_tools(adata)), all_tables(analysed), rtol=1e-3, atol=1e-5)
    assert "Wnt4" in draw_all(adata)
    del adata.obsm["X_pca"]
    assert sorted(run_tools(adata).obsm["pcreode_fates"]) == ["Alpha", "Beta", "Gamma"]
    assert adata.isbacked or isinstance(adata.X, da.Array)


def test_signaling_reads_only_the_chunks_that_hold_its_genes(analysed):
    read = set()

    def noted(block, block_id=None):
        read.add(block_id)
        return block

    values = da.from_array(analysed.X.toarray(), chunks=(400, 20))
    analysed.X = values.map_blocks(noted, meta=np.empty((0, 0), np.float32))
    sl.get.signaling_matrix(analysed, senders="Gamma")
    assert read == {(0, 9)}
