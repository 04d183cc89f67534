"""The access layer: results follow edits or refuse, and never replace what the user made."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from scext_lineage._anndata import store

TOOL = "soptsc_signaling"


def analysed(seed=0, key="soptsc"):
    groups = pd.Categorical(list("aabbcc"))
    adata = ad.AnnData(obs=pd.DataFrame({"type": groups}, [f"c{seed}{i}" for i in range(6)]))
    values = {f"{key}_value": np.random.default_rng(seed).random(6)}
    store.write(adata, store.Result(TOOL, key, {"groupby": "type"}, {"seed": seed}, values, groups={"type": groups}))
    return adata


def followed(adata, labels=None, **options):
    if labels is not None:
        adata.obs["type"] = list(labels)
    return store.read(adata, TOOL, "soptsc").followed("type", **options)


def test_renamed_groups_are_followed_even_when_they_swap_names():
    edit = followed(analysed(), "bbaaxx")
    assert edit.names == {"a": "b", "b": "a", "c": "x"}
    assert (list(edit.then), list(edit.now)) == (list("aabbcc"), list("bbaaxx"))


def test_merged_groups_are_followed_only_where_that_is_allowed():
    assert list(followed(analysed(), "xxxxcc", merges=True).now.categories) == ["x", "c"]
    with pytest.raises(ValueError, match=rf"'a', 'b' .* merged.*sl\.tl\.{TOOL}"):
        followed(analysed(), "xxxxcc")


def test_regrouped_cells_are_refused():
    with pytest.raises(ValueError, match=rf"'b' .* other groups.*sl\.tl\.{TOOL}"):
        followed(analysed(), "aaabcc", merges=True)


def test_a_group_without_cells_gives_up_a_name_that_others_now_have():
    assert followed(analysed()[[5, 4, 2]].copy(), "aab").names == {"a": "a (absent)", "b": "b", "c": "a"}


def test_parts_of_one_analysis_and_new_cells_can_be_joined():
    adata, new = analysed(), ad.AnnData(obs=pd.DataFrame(index=["new"]))
    joined = ad.concat([adata[3:], adata[:3], new], join="outer", uns_merge="first", index_unique="-")
    assert list(followed(joined).then.codes) == [1, 2, 2, 0, 0, 1, -1]


@pytest.mark.parametrize("uns_merge", [None, "same", "unique", "first", "only"])
def test_separate_analyses_are_refused_once_joined_and_can_be_run_again(uns_merge):
    joined = ad.concat([analysed(seed, "mine") for seed in (0, 1)], uns_merge=uns_merge)
    with pytest.raises((KeyError, ValueError), match=rf"sl\.tl\.{TOOL}"):
        store.read(joined, TOOL, "mine")
    key = store.checked_key(joined, TOOL, "mine")
    store.write(joined, store.Result(TOOL, key, {}, {"seed": 2}, {"mine_value": np.arange(12.0)}))
    assert store.read(joined, TOOL, "mine")["seed"] == 2


@pytest.mark.parametrize(
    ("key", "params", "reason"), [("new", {}, "did not write"), ("soptsc", {"groupby": "type"}, "its own input")]
)
def test_the_users_columns_are_never_replaced(key, params, reason):
    adata = analysed()
    with pytest.raises(ValueError, match=reason):
        store.write(adata, store.Result(TOOL, key, params, {}, {"type": np.zeros(6)}))
    assert list(adata.obs["type"]) == list("aabbcc")
