"""Every way of reading a matrix, on every kind of storage, against the dense array."""

import anndata as ad
import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from scext_lineage._anndata import matrix
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.representation import recorded_representation, representation
from scext_lineage._core.parallel import using_threads

VALUES = (np.random.default_rng(0).random((90, 60)) * 3 - 2).clip(0) * (np.arange(90) % 30 > 4)[:, None]
FORMS = {
    "dense": np.asarray,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "dask": lambda values: da.from_array(values, chunks=(25, 40)),
    "dask of csr": lambda values: da.from_array(values, chunks=(25, -1)).map_blocks(sparse.csr_matrix),
    "dask of csc": lambda values: da.from_array(values, chunks=(-1, 25)).map_blocks(sparse.csc_matrix),
}


def dense(block):
    return block.toarray() if sparse.issparse(block) else block


@pytest.fixture(params=[*FORMS, "backed dense", "backed csr", "backed csc"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 300)
    monkeypatch.setattr(matrix, "MOST_SINGLE_READS", 1)
    adata = ad.AnnData(FORMS[request.param.removeprefix("backed ")](VALUES))
    if request.param.startswith("backed"):
        adata.write_h5ad(tmp_path / "values.h5ad")
        adata = ad.read_h5ad(tmp_path / "values.h5ad", backed="r")
    with using_threads(2):
        yield adata
    adata.file.close()


def test_all_readers_agree_with_the_dense_array(stored):
    source, columns, cells = expression(stored), np.array([7, 3, 59, 3]), np.array([0, 6, 7, 50, 89])
    expected = VALUES[:, columns].astype(np.float32)
    for found in (
        source.dense(columns),
        source.columns(columns).toarray(),
        np.vstack([dense(block) for _, block in source.chunks(columns)]),
        np.vstack(source.map(lambda _, block: dense(block), columns)),
    ):
        np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(dense(source.rows(cells, columns)), expected[cells], strict=True)
    assert source.scale == "log"


def test_components_of_some_cells_are_those_of_their_values_and_can_be_read_again(stored):
    cells, genes = np.arange(10, 80, 2), np.arange(60) % 3 > 0
    found = representation(stored, cells=cells, mask_var=genes, n_pcs=3)
    values = VALUES[cells][:, genes]
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(found.points), np.abs(left * singular)[:, :3], atol=1e-4)
    np.testing.assert_array_equal(recorded_representation(stored, found.record, cells).points, found.points)


@pytest.mark.parametrize("form", ["dense", "csr"])
def test_a_view_of_a_backed_file_gives_its_own_cells(form, tmp_path):
    ad.AnnData(FORMS[form](VALUES)).write_h5ad(tmp_path / "values.h5ad")
    adata = ad.read_h5ad(tmp_path / "values.h5ad", backed="r")
    np.testing.assert_allclose(expression(adata[40:70]).dense(np.arange(60)), VALUES[40:70], rtol=1e-6)
    adata.file.close()
