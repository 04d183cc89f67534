import anndata as ad
import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import scext_lineage as sl

VALUES = np.array([[0, 5, 500], [-5, 0, 20]])


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix, sparse.csc_array, da.from_array])
def test_values_and_storage(storage, dtype):
    adata = ad.AnnData(storage(VALUES.astype(dtype)))
    kind = type(adata.X)
    sl.pp.arcsinh(adata)
    assert type(adata.X) is kind
    assert adata.X.dtype == (np.float64 if dtype is np.float64 else np.float32)
    np.testing.assert_allclose(adata.to_memory().to_df(), np.arcsinh(VALUES / 5), 1e-6)


def test_a_layer_that_shares_the_array_keeps_its_values():
    adata = ad.AnnData(VALUES.astype(np.float32))
    adata.layers["counts"] = adata.X
    sl.pp.arcsinh(adata, cofactor=150)
    np.testing.assert_array_equal(adata.layers["counts"], VALUES)
    sl.pp.arcsinh(adata, cofactor=150, layer="counts")
    np.testing.assert_allclose([adata.X, adata.layers["counts"]], [np.arcsinh(VALUES / 150)] * 2, 1e-6)


def test_a_view_or_a_copy_leaves_the_original_alone():
    adata = ad.AnnData(VALUES.astype(float))
    view = adata[:1]
    sl.pp.arcsinh(view)
    np.testing.assert_allclose(view.X, sl.pp.arcsinh(adata, copy=True).X[:1])
    np.testing.assert_array_equal(adata.X, VALUES)
    assert not adata.uns


def test_a_second_transform_is_pointed_out_even_after_saving(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("scext_lineage._text.messages.warn", said.append)
    sl.pp.arcsinh(ad.AnnData(VALUES), copy=True).write_h5ad(tmp_path / "once.h5ad")
    assert not said
    sl.pp.arcsinh(ad.read_h5ad(tmp_path / "once.h5ad"))
    assert "transformed already" in said[0]


@pytest.mark.parametrize("cofactor", [0, -1, np.nan, "5"])
def test_bad_cofactor(cofactor):
    with pytest.raises(ValueError, match="positive number"):
        sl.pp.arcsinh(ad.AnnData(VALUES), cofactor=cofactor)


def test_a_file_is_not_overwritten(tmp_path):
    ad.AnnData(VALUES).write_h5ad(tmp_path / "backed.h5ad")
    backed = ad.read_h5ad(tmp_path / "backed.h5ad", backed="r+")
    with pytest.raises(ValueError, match="to_memory"):
        sl.pp.arcsinh(backed)
    backed.file.close()
