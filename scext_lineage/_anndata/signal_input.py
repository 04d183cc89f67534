"""What signaling is computed from: log-normalised genes, the cells' depth and batch and, in space, a graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._anndata.graphs import stored_graph
from scext_lineage._anndata.matrix import Block
from scext_lineage._anndata.normalised import LARGEST_PANEL
from scext_lineage._core.geometry.groups import renumbered
from scext_lineage._core.signaling.levels import Levels, Pair, rounds, union
from scext_lineage._core.signaling.null import Strata
from scext_lineage._core.signaling.spatial import SpatialEdges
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
MOST_VALUES = 400_000_000
"""Non-zero values held at once: 3.2 GB, with their cells' numbers."""


def log_expression(adata: AnnData, layer: str | None, use_raw: bool | None, gene_symbols: str | None) -> Expression:
    """Pick the matrix, which must be log-normalised."""
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    if source.scale != "log":
        raise _refusal(source, source.scale)
    messages.inform(f"scoring signaling in adata.{source.name}")
    return source


@dataclass(frozen=True)
class Reader:
    """Reads the genes of pairs, and no others, for the kept cells."""

    source: Expression
    genes: list[str]
    pairs: list[Pair]
    kept: np.ndarray | None
    scale: str | None

    def rounds(self) -> Iterator[tuple[Levels, np.ndarray]]:
        """Yield the levels that some pairs need, and these pairs' numbers. All come at once if they fit in memory."""
        columns, (n_cells, n_genes) = self.source.positions(self.genes), self.source.matrix.shape
        shares = np.ones(len(columns))
        if n_cells * len(columns) > MOST_VALUES:
            detected = np.asarray((self.source.sample != 0).mean(axis=0)).ravel()
            shares = detected[columns] if len(detected) == n_genes else shares * detected.mean()
        for numbers in rounds(self.pairs, shares * n_cells, MOST_VALUES):
            genes = union(part for number in numbers for part in self.pairs[number][:4])
            yield self._levels(genes, columns[genes]), numbers

    def _levels(self, genes: np.ndarray, columns: np.ndarray) -> Levels:
        matrix = self.source.columns(columns)
        matrix = matrix if self.kept is None else matrix[self.kept]
        matrix.sum_duplicates()
        least = matrix.data.min(initial=1)
        if least < 0:
            raise _refusal(self.source, "centred")
        if least == 0:
            matrix.eliminate_zeros()
        levels = Levels.of(matrix, genes, len(self.genes), by_maximum=self.scale == "max")
        variances = levels.variances(most_genes=20)  # `sc.pp.scale(zero_center=False)` leaves no negative value
        if len(variances) >= LEAST_GENES_TO_TELL_SCALING and np.mean(np.abs(variances - 1) < 1e-3) > 0.5:
            raise _refusal(self.source, "scaled")
        return levels


def numbered(rows: Sequence[Interaction]) -> tuple[list[str], list[str], list[Pair]]:
    """Return the genes, the named pathways, and the pairs in terms of both lists' positions."""
    genes = {gene: n for n, gene in enumerate(genes_of(rows))}
    names = {name: n for n, name in enumerate(dict.fromkeys(row.pathway for row in rows if row.pathway))}
    columns = cache(lambda part: tuple(map(genes.__getitem__, part)))
    return list(genes), list(names), [Pair._make([*map(columns, row[1:]), names.get(row.pathway, -1)]) for row in rows]


def read_graph(adata: AnnData, neighbors_key: str | None, kept: np.ndarray | None) -> SpatialEdges | None:
    """Return the edges among the kept cells."""
    if neighbors_key is None:
        return None
    edges = stored_graph(adata, neighbors_key, kept).connectivities != 0
    if not edges.nnz:
        raise ValueError(f"The graph {neighbors_key!r} joins none of the cells. Build it again, with a larger radius.")
    edges.sort_indices()
    return SpatialEdges(edges.indptr.astype(np.int64), edges.indices.astype(np.int32, copy=False))


def read_depth(source: Expression, kept: np.ndarray | None) -> np.ndarray:
    """Return how many genes each kept cell has. In a small panel that is the signal itself, so all count as equal."""
    depth = np.ones(source.matrix.shape[0])
    if len(source.genes) > LARGEST_PANEL:
        depth = np.concatenate(source.map(_detected))
    return depth if kept is None else depth[kept]


def read_strata(
    adata: AnnData, source: Expression, kept: np.ndarray | None, batch_key: str | None, graph: SpatialEdges | None
) -> Strata:
    """Class the kept cells by batch, or else by the graph's separate parts, and by depth."""
    if batch_key is None:
        batches = np.zeros(adata.n_obs if kept is None else len(kept), np.intp) if graph is None else graph.parts()
    else:
        batches = groups(adata, batch_key).codes[slice(None) if kept is None else kept].astype(np.intp)
        if (batches < 0).any():
            raise ValueError(
                f"`batch_key`: obs[{batch_key!r}] is missing for some cells. Fill it in, or use `mask_obs`."
            )
    return Strata.of(renumbered(batches), read_depth(source, kept))


def cell_tags(adata: AnnData, kept: np.ndarray | None) -> np.ndarray:
    """Return a number from 1 to 2 that follows from each cell's name, so that checksums survive reordering."""
    names = np.asarray(adata.obs_names, object)
    return 1 + pd.util.hash_array(names if kept is None else names[kept], categorize=False) / 2.0**64


def _detected(_: slice, block: Block) -> np.ndarray:
    if isinstance(block, np.ndarray):
        return np.count_nonzero(block, axis=1)
    return np.diff(block.indptr if block.data.min(initial=1) > 0 else (block != 0).indptr)


def _refusal(source: Expression, state: str) -> ValueError:
    cause, remedy = UNFIT[state]
    return ValueError(
        f"Signaling needs log-normalised expression, but adata.{source.name} holds {cause}. {remedy}, "
        "or name such a matrix with `layer` or `use_raw`."
    )
