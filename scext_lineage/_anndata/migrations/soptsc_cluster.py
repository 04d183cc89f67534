"""SoptSC's clusters in format version 1."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.store import Result, stored


def from_version_1(adata: AnnData, result: Result) -> None:
    """Recover the clusters as they were found from the memberships, since the column may have been edited."""
    membership = np.asarray(stored(adata, "obsm", f"{result.key}_membership"))
    codes = np.where(np.isnan(membership[:, 0]), -1, membership.argmax(axis=1))
    result.groups[result.key] = pd.Categorical.from_codes(codes, [str(k) for k in range(membership.shape[1])])
