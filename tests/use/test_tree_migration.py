"""Trees of format version 1 give what they gave then, and what trees give now."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scext_lineage as sl
from scext_lineage._anndata.trajectory import read_trajectory


@pytest.fixture
def adata():
    return ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")


def assert_holds(found, stored):
    assert found[list(stored)].to_numpy().tolist() == stored.to_numpy().tolist()


def test_tables_are_those_of_the_file_which_stays_as_it_is(adata):
    before = repr(adata)
    for name in ("nodes", "edges", "loops"):
        assert_holds(getattr(sl.get, name)(adata), adata.uns["pcreode"][name])
    assert_holds(sl.get.fates(adata), adata.obsm["pcreode_fates"])
    for name in ("groups", "edges", "branches", "loops"):
        assert_holds(sl.get.lineage(adata, name), adata.uns["soptsc_lineage"][name])
    assert sl.get.fates(adata, key="soptsc", groupby="cell_type").loc["Beta", "Beta"] == 1
    assert repr(adata) == before


@pytest.mark.parametrize("key", ["pcreode", "soptsc"])
def test_cells_keep_their_places_when_a_branch_was_renamed(adata, key):
    adata.obs[f"{key}_branch"] = adata.obs[f"{key}_branch"].cat.rename_categories({"Beta": "Insulin"})
    trajectory = read_trajectory(adata[::-1], key)
    assert list(trajectory.branch) == list(adata.obs[f"{key}_branch"])[::-1]
    assert list(trajectory.nodes["branch"][trajectory.places.edge]) == list(trajectory.branch)
    names = trajectory.nodes.index if key == "pcreode" else pd.Index(trajectory.nodes["name"])
    np.testing.assert_array_equal(names[trajectory.places.node], adata.obs[f"{key}_node"][::-1])


def test_a_lineage_refuses_once_its_groups_have_changed(adata):
    adata.obs[adata.uns["soptsc_lineage"]["params"]["groupby"]] = adata.obs["sample"]
    with pytest.raises(ValueError, match=r"Run `sl.tl.soptsc_lineage` again"):
        sl.get.lineage(adata)


def test_a_pruned_tree_is_stored_in_the_present_format(adata):
    sl.tl.prune(adata, "Gamma")
    assert adata.uns["pcreode"]["format_version"] > 1
    assert sorted(sl.get.fates(adata)) == ["Alpha", "Beta"]
