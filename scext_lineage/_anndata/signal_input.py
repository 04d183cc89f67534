"""What signaling is computed from: log-normalised genes and, for spatial data, a neighbour graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._core.signaling.levels import Levels, Pair
from scext_lineage._core.signaling.spatial import Graph
from scext_lineage._resources.interactions import Interaction, genes_of
from scext_lineage._text import messages

NORMALISE = "Run `sc.pp.normalize_total` and `sc.pp.log1p`"
KEEP_A_COPY = "Keep the values from before `sc.pp.scale` (`adata.raw = adata`)"
UNFIT = {
    "counts": ("raw counts, which saturate the formula", NORMALISE),
    "linear": ("values too large to be logarithms, which saturate the formula", "Run `sc.pp.log1p`"),
    "centred": ("negative values, such as z-scores, which have no meaning in the formula", KEEP_A_COPY),
    "scaled": ("genes scaled to unit variance, which have no meaning in the formula", KEEP_A_COPY),
}
LEAST_GENES_TO_TELL_SCALING = 2


def log_expression(adata: AnnData, layer: str | None, use_raw: bool | None, gene_symbols: str | None) -> Expression:
    """Pick the matrix as scanpy does, but pass over a `.raw` that is not log-normalised unless it was asked for."""
    choices = [True, False] if use_raw is None and layer is None and adata.raw is not None else [bool(use_raw)]
    unfit = {}
    for choice in choices:
        source = expression(adata, layer=layer, use_raw=choice, gene_symbols=gene_symbols)
        if source.scale == "log":
            messages.inform(f"scoring signaling in adata.{source.name}")
            return source
        unfit[source.name] = str(source.scale)
    raise _refusal(unfit)


def read_levels(source: Expression, genes: Sequence[str], kept: np.ndarray | None, scale: str | None) -> Levels:
    """Read these genes, and no others, for the kept cells."""
    matrix = source.columns(source.positions(genes))
    matrix = matrix if kept is None else matrix[kept]
    matrix.sum_duplicates()
    least = source.finite(np.array([matrix.data.min(initial=1), matrix.data.max(initial=1)]))[0]
    if least < 0:
        raise _refusal({source.name: "centred"})
    if least == 0:
        matrix.eliminate_zeros()
    return Levels.of(matrix, by_maximum=scale == "max")


def refuse_unit_variance(source: Expression, levels: Levels) -> None:
    """Catch `sc.pp.scale(zero_center=False)`, which leaves no negative value to tell by."""
    variances = levels.variances(most_genes=20)
    if len(variances) >= LEAST_GENES_TO_TELL_SCALING and np.mean(np.abs(variances - 1) < 1e-3) > 0.5:
        raise _refusal({source.name: "scaled"})


def numbered(rows: Sequence[Interaction]) -> tuple[list[str], list[str], list[Pair]]:
    """Return the genes, the named pathways, and the pairs in terms of both lists' positions."""
    genes = {gene: n for n, gene in enumerate(genes_of(rows))}
    names = {name: n for n, name in enumerate(dict.fromkeys(row.pathway for row in rows if row.pathway))}
    column = genes.__getitem__
    pairs = [Pair._make([*(tuple(map(column, part)) for part in row[1:]), names.get(row.pathway, -1)]) for row in rows]
    return list(genes), list(names), pairs


def read_graph(adata: AnnData, neighbors_key: str | None, kept: np.ndarray | None) -> Graph | None:
    """Return the edges among the kept cells, from a key of obsp or the name that scanpy or squidpy gave a graph."""
    if neighbors_key is None:
        return None
    entry: Any = adata.uns.get(neighbors_key)
    recorded = entry.get("connectivities_key") if isinstance(entry, Mapping) else None
    name = next((n for n in (neighbors_key, recorded, f"{neighbors_key}_connectivities") if n in adata.obsp), None)
    if name is None:
        raise KeyError(
            f"`neighbors_key`: adata.obsp has no graph {neighbors_key!r}. Build one, for example with "
            f"`squidpy.gr.spatial_neighbors`. {messages.suggestion(neighbors_key, adata.obsp)}"
        )
    weights = sparse.csr_array(adata.obsp[name], copy=True)
    if not np.isfinite(weights.data).all():
        raise ValueError(f"obsp[{name!r}] holds NaN or infinite values. Build the graph again.")
    edges = (weights if kept is None else weights[kept][:, kept]) != 0
    if not edges.nnz:
        raise ValueError(f"obsp[{name!r}] joins none of the cells. Build the graph again, with a larger radius.")
    edges.sort_indices()
    return Graph(edges.indptr.astype(np.int64), edges.indices.astype(np.int32, copy=False))


def cell_tags(adata: AnnData, kept: np.ndarray | None) -> np.ndarray:
    """Return a number from 1 to 2 that follows from each cell's name, so that checksums survive reordering."""
    names = np.asarray(adata.obs_names, object)
    return 1 + pd.util.hash_array(names if kept is None else names[kept], categorize=False) / 2.0**64


def _refusal(unfit: Mapping[str, str]) -> ValueError:
    causes = "; ".join(f"adata.{name} holds {UNFIT[state][0]}" for name, state in unfit.items())
    remedy = NORMALISE if "counts" in unfit.values() else UNFIT[[*unfit.values()][-1]][1]
    return ValueError(
        f"Signaling needs log-normalised expression, but {causes}. {remedy}, "
        "or name such a matrix with `layer` or `use_raw`."
    )
