"""Either tree in every getter, pruned, and after the edits that users make."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scext_lineage as sl

either = pytest.mark.parametrize("key", ["pcreode", "soptsc"])
TOOL = {"pcreode": "pcreode", "soptsc": "soptsc_lineage"}


def renamed(adata, column, names):
    adata.obs[column] = adata.obs[column].astype(str).replace(names).astype("category")


def own_fates(adata, key):
    return sl.get.fates(adata, groupby="cell_type", key=key)


@either
def test_every_getter_takes_either_tree(analysed, key):
    nodes, edges = sl.get.nodes(analysed, key=key), sl.get.edges(analysed, key=key)
    assert sorted(nodes.query("kind == 'end'")["name"]) == ["Alpha", "Beta", "Gamma"]
    assert nodes["n_cells"].sum() == analysed.n_obs
    assert (np.diff(nodes["pseudotime"].to_numpy()[edges[["source", "target"]]]) > 0).all()
    assert sl.get.tree(analysed, key=key, use_rep="X_pca").is_tree()
    assert len(sl.get.lineage(analysed, key=key)) == len(edges)
    assert min(own_fates(analysed, key).loc[name, name] for name in ("Alpha", "Beta", "Gamma")) > 0.8
    entropy = analysed.obs.groupby("cell_type", observed=True)[f"{key}_entropy"].mean()
    assert entropy["Stem"] > entropy["Progenitor"] > entropy["Beta"]
    sl.tl.lineage_to_paga(analysed, key=key)
    assert analysed.uns["paga"]["connectivities_tree"].nnz == 4


def test_the_only_tree_needs_no_key(analysed):
    del analysed.uns["pcreode"]
    assert list(sl.get.nodes(analysed)["name"])[:2] == ["Stem", "Progenitor"]


def test_inner_branches_are_named_after_their_fates(analysed):
    assert set(analysed.obs["pcreode_branch"]) == {"trunk", "to Beta, Gamma", "Alpha", "Beta", "Gamma"}


@either
def test_a_renamed_branch_keeps_its_cells(analysed, key):
    before = analysed.obs[f"{key}_branch"].value_counts()["Beta"]
    renamed(analysed, f"{key}_branch", {"Beta": "Insulin"})
    counts = sl.get.branch_occupancy(analysed, "sample", "condition", key=key).groupby("branch", observed=True)
    assert counts["n_cells"].sum()["Insulin"] == before
    assert "Insulin" in set(sl.get.nodes(analysed, key=key)["branch"])


@either
def test_ends_follow_groups_that_swap_names(analysed, key):
    before = own_fates(analysed, key).loc["Alpha", "Alpha"]
    renamed(analysed, "cell_type", {"Alpha": "Beta", "Beta": "Alpha"})
    assert own_fates(analysed, key).loc["Beta", "Beta"] == before


def test_ends_follow_merged_types_and_corrected_labels(analysed):
    analysed.obs.loc[analysed.obs_names[analysed.obs["cell_type"] == "Alpha"][:3], "cell_type"] = "Stem"
    renamed(analysed, "cell_type", {"Beta": "Islet", "Gamma": "Islet"})
    assert sorted(sl.get.fates(analysed)) == ["Alpha", "Islet (1)", "Islet (2)"]


@either
@pytest.mark.parametrize("edit", ["merged branches", "regrouped", "joined"])
def test_a_tree_refuses_what_it_cannot_follow(analysed, key, edit):
    if edit == "merged branches":
        renamed(analysed, f"{key}_branch", {"Beta": "Gamma"})
    elif edit == "regrouped":
        analysed.obs["cell_type"] = analysed.obs["cell_type"].sample(frac=1, random_state=0).to_numpy()
    else:
        other = sl.tl.prune(analysed, "Beta", key=key, copy=True)
        analysed = ad.concat([analysed, other], uns_merge="first", index_unique="-")
    for read in (sl.get.fates, sl.get.nodes, sl.pl.topology):
        with pytest.raises(ValueError, match=rf"Run `sl.tl.{TOOL[key]}` again"):
            read(analysed, key=key)


@either
def test_shuffled_parts_that_are_joined_again_give_the_same_fates(analysed, key):
    late = (analysed.obs["cell_type"] == "Beta").to_numpy()
    joined = ad.concat([analysed[late], analysed[~late]], uns_merge="same")
    pd.testing.assert_frame_equal(
        sl.get.fates(joined, key=key).loc[analysed.obs_names], sl.get.fates(analysed, key=key)
    )


@either
def test_pruning_removes_the_end_and_places_its_cells_anew(analysed, key, tmp_path):
    sl.tl.prune(analysed, "Gamma", key=key, key_added="pruned")
    analysed.write_h5ad(tmp_path / "pruned.h5ad")
    adata = ad.read_h5ad(tmp_path / "pruned.h5ad")
    nodes, fates = sl.get.nodes(adata, key="pruned"), sl.get.fates(adata, key="pruned")
    assert sorted(fates) == ["Alpha", "Beta"]
    assert "Gamma" in sl.get.fates(adata, key=key)
    assert nodes["n_cells"].sum() == adata.n_obs
    assert len(adata.obs["pruned_branch"].cat.categories) == 3
    assert own_fates(adata, "pruned").loc["Beta", "Beta"] > 0.9
    assert fates[(adata.obs["cell_type"] == "Gamma") & (adata.obs["progress"] > 0.7)]["Beta"].mean() < 0.7
    sl.tl.prune(adata, ["Alpha"], key="pruned")
    renamed(adata, "cell_type", {"Beta": "Insulin"})
    assert list(sl.get.fates(adata, key="pruned")) == ["Insulin"]


@pytest.mark.parametrize(
    ("ends", "message"), [("Stem", "no end state 'Stem'"), (["Alpha", "Beta", "Gamma"], "not all"), ([], "some")]
)
def test_pruning_needs_ends_and_leaves_one(analysed, ends, message):
    with pytest.raises((KeyError, ValueError), match=message):
        sl.tl.prune(analysed, ends)


@either
def test_pruning_needs_the_roots_cells(analysed, key):
    with pytest.raises(ValueError, match="Prune before you subset"):
        sl.tl.prune(analysed[analysed.obs["cell_type"] == "Gamma"].copy(), "Alpha", key=key)


@pytest.mark.parametrize("key", ["pca", "dpt"])
def test_a_key_never_replaces_the_users_data(small, key):
    small.obs["dpt_pseudotime"] = 0.5
    with pytest.raises(ValueError, match="key_added"):
        sl.tl.soptsc_lineage(small, groupby="cell_type", root=("cell_type", "Stem"), key_added=key)
    assert (small.obs["dpt_pseudotime"] == 0.5).all()
    assert small.obsm["X_pca"].shape[1] > 2
