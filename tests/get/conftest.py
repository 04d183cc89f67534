import numpy as np
import pytest

import scext_lineage as sl


def on_true_tree(adata):
    """Store a lineage of the simulated types, and give its cells their true pseudotime."""
    sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    assert np.array_equal(adata.obs["soptsc_branch"].astype(str), adata.obs["cell_type"].astype(str))
    adata.obs["soptsc_pseudotime"] = adata.obs["time"] / 3
    return adata


@pytest.fixture(scope="session")
def _tree(_simulated):
    return on_true_tree(_simulated.copy())


@pytest.fixture
def tree(_tree):
    return _tree.copy()
