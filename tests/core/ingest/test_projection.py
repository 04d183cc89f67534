import numpy as np
import pytest
from scipy import sparse

from scext_lineage._core.ingest.projection import project


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [1, 8, 66])
def test_products_and_squares_are_those_of_the_dense_formula(stored, width):
    rng = np.random.default_rng(0)
    cells = np.tril(rng.random((30, 40), np.float32), -1)  # every number of entries in a row, from none
    weights = rng.normal(size=(40, width))
    products, squares = project(stored(cells), weights)
    np.testing.assert_allclose(products, cells @ weights, atol=1e-5)
    np.testing.assert_allclose(squares, 40 * cells.var(axis=1), atol=1e-5)
