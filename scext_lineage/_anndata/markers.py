"""Marker genes of clusters, as tables and in the layout of `sc.tl.rank_genes_groups`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression
from scext_lineage._anndata.normalised import untransformed
from scext_lineage._anndata.store import FORMAT_VERSION, storable
from scext_lineage._core.soptsc.markers import find_markers
from scext_lineage._core.statistics.significance import adjust

PSEUDOCOUNT = 1e-9
MOST_RANKED = 4_000_000
"""Stored rows of all clusters together: every gene for up to about 200 clusters."""
SCANPY_NAMES = {
    "gene": "names",
    "score": "scores",
    "log2_fold_change": "logfoldchanges",
    "pvalue": "pvals",
    "qvalue": "pvals_adj",
}


def log_fold_changes(adata: AnnData, source: Expression, means: np.ndarray, rest_means: np.ndarray) -> np.ndarray:
    """Return log2 ratios of the back-transformed means, as scanpy does."""
    own, rest = (np.maximum(untransformed(adata, source, values), 0) + PSEUDOCOUNT for values in (means, rest_means))
    return np.log2(own / rest)


def marker_tables(
    adata: AnnData, source: Expression, columns: np.ndarray | None, labels: pd.Categorical, shares: sparse.csr_array
) -> Iterator[dict[str, np.ndarray]]:
    """Yield each cluster's genes, from the highest score down. `labels` and `shares` cover all cells."""
    genes = source.genes.to_numpy(object)[slice(None) if columns is None else columns]
    for found in find_markers((block for _, block in source.chunks(columns)), labels.codes, shares, len(genes)):
        table = {
            "gene": genes,
            "score": found.scores.astype(np.float32),
            "log2_fold_change": log_fold_changes(adata, source, found.means, found.rest_means).astype(np.float32),
            "statistic": found.test.statistic,
            "pvalue": found.test.pvalue,
            "qvalue": adjust(found.test.pvalue),
        }
        order = np.argsort(-found.scores, kind="stable")
        yield {name: values[order] for name, values in table.items()}


def ranked_genes(
    tables: Iterator[dict[str, np.ndarray]], names: list[str], groupby: str, source: Expression
) -> dict[str, Any]:
    """Gather the clusters' tables as `sc.tl.rank_genes_groups` does."""
    kept = [{own: table[own][: MOST_RANKED // len(names)].copy() for own in SCANPY_NAMES} for table in tables]
    entry = {
        theirs: np.rec.fromarrays([table[own] for table in kept], dtype=[(name, kept[0][own].dtype) for name in names])
        for own, theirs in SCANPY_NAMES.items()
    }
    params = {"groupby": groupby, "reference": "rest", "method": "t-test", "corr_method": "benjamini-hochberg"}
    params |= storable({"use_raw": source.name == "raw.X", "layer": source.record.get("layer")})
    return entry | {"params": params, "format_version": FORMAT_VERSION}
