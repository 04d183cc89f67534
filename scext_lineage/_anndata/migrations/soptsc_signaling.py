"""SoptSC's signaling in format version 1."""

import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.store import Result, stored


def from_version_1(adata: AnnData, result: Result) -> None:
    """Take the groups as they were scored from their column in obs."""
    scored = pd.Categorical(stored(adata, "obs", f"{result.key}_signaling_group"))
    result.groups[result.params["groupby"]] = scored.set_categories(result.entry["pairs"]["source"].cat.categories)
