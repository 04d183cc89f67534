"""The values on which new cells are compared with a reference: the genes that both have, or an embedding."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.expression import Expression, expression, gene_mask, has_expression
from scext_lineage._anndata.matrix import Block, Matrix
from scext_lineage._anndata.normalised import holds_raw_counts
from scext_lineage._anndata.representation import embedding
from scext_lineage._text import messages
from scext_lineage._text.messages import listed

MOST_GENES = 2000
"""As many as a reference is usually fitted on."""
OWN_GENES = 500
"""The genes that vary most in the new cells are added, since they show what the reference lacks."""
ENOUGH_GENES = 50
"""A small panel tells types apart with so many. Fewer do only if they are most of what either data set has."""
ENOUGH_TO_MISS = 100
"""A gene that is zero in this many new cells may be one that was filled in, and not measured."""


class SharedGenes:
    """The same columns of a reference's matrix and of the new cells'."""

    def __init__(self, known: Expression, new: Expression, reference: AnnData, adata: AnnData) -> None:
        self.known, self.new = known, new
        self.known_columns, self.new_columns = _matched(known, new, gene_mask(reference, None, known), adata)
        flagged = reference.var_names[reference.var.get("highly_variable", np.zeros(reference.n_vars)) == 1]
        self.flagged = known.var.index[self.known_columns].isin(flagged)
        _require_comparable(known, new)

    def samples(self, known_cells: np.ndarray, new_cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return these cells of both, dense and on the new cells' scale, and the columns of `new` that were chosen."""
        known, new = self.known.rows(known_cells, self.known_columns), self.new.rows(new_cells, self.new_columns)
        spread, new_spread = _variances(known), _variances(new)
        usable = np.flatnonzero((spread > 0) & ((new_spread > 0) | (len(new_cells) < ENOUGH_TO_MISS)))
        if not len(usable):
            raise ValueError("None of the shared genes varies in both data sets. Check `layer` and `use_raw`.")
        chosen = usable[np.lexsort((-spread[usable], ~self.flagged[usable]))[:MOST_GENES]]
        chosen = np.union1d(chosen, np.argsort(-new_spread, kind="stable")[: min(OWN_GENES, (new_spread > 0).sum())])
        known, new = _dense(known[:, chosen]), _dense(new[:, chosen])
        known_scaled, new_scaled = (source.scale == "centred" for source in (self.known, self.new))
        if known_scaled != new_scaled and min(known.min(), new.min()) < 0 <= max(known.min(), new.min()):
            known = self._rescaled(known, new, chosen, known_scaled=known_scaled)
        return known, new, self.new_columns[chosen]

    def _rescaled(self, known: np.ndarray, new: np.ndarray, chosen: np.ndarray, *, known_scaled: bool) -> np.ndarray:
        """Undo or repeat `sc.pp.scale` on the reference, where only one of the two was scaled."""
        var, columns = (self.known.var, self.known_columns) if known_scaled else (self.new.var, self.new_columns)
        if {"mean", "std"} <= set(var):
            mean, spread = var[["mean", "std"]].to_numpy(np.float32)[columns[chosen]].T
            return known * spread + mean if known_scaled else (known - mean) / np.where(spread > 0, spread, 1)
        if len(new) < ENOUGH_TO_MISS:
            raise ValueError(
                "Only one of the two data sets is scaled, and the new cells are too few to relate the scales. "
                "Put the log-normalised values of the scaled one in its `raw`."
            )
        messages.warn(
            "only one of the two data sets is scaled, so both are taken to hold the same cell types in like "
            "proportions. Put the log-normalised values of the scaled one in its `raw` if they do not."
        )
        return (known - known.mean(axis=0)) / (known.std(axis=0) + 1e-30) * new.std(axis=0) + new.mean(axis=0)


class SharedEmbedding:
    """An embedding in which both data sets already lie."""

    def __init__(self, reference: AnnData, adata: AnnData, use_rep: str) -> None:
        self.known, self.new = (Matrix(embedding(data, use_rep), f"obsm[{use_rep!r}]") for data in (reference, adata))
        if self.known.matrix.shape[1] != self.new.matrix.shape[1]:
            raise ValueError(f"{self.new.name} has other columns than the reference's. Leave `use_rep` out.")

    def samples(self, known_cells: np.ndarray, new_cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, None]:
        """Return these cells of both."""
        return _dense(self.known.rows(known_cells)), _dense(self.new.rows(new_cells)), None


def shared_values(
    reference: AnnData,
    adata: AnnData,
    *,
    use_rep: str | None,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
) -> SharedGenes | SharedEmbedding:
    """Pick both matrices. `layer` and `use_raw` speak of the new cells, and `gene_symbols` of whichever has it."""
    if use_rep not in (None, "X"):
        if layer is not None or use_raw or gene_symbols is not None:
            raise ValueError("`layer`, `use_raw` and `gene_symbols` choose genes. Leave out either them or `use_rep`.")
        return SharedEmbedding(reference, adata, str(use_rep))
    if not has_expression(reference):
        raise ValueError("The reference holds no genes. Name an embedding that both data sets lie in with `use_rep`.")
    in_known, in_new = (
        gene_symbols in data.var or (data.raw is not None and gene_symbols in data.raw.var)
        for data in (reference, adata)
    )
    known = expression(reference, gene_symbols=gene_symbols if in_known else None)
    if holds_raw_counts(known) and layer in reference.layers:
        known = expression(reference, layer=layer, gene_symbols=gene_symbols if in_known else None)
    new = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols if in_new or not in_known else None)
    return SharedGenes(known, new, reference, adata)


def _matched(
    known: Expression, new: Expression, allowed: np.ndarray | None, adata: AnnData
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of the shared genes in both, in the reference's order. A repeated name is left out."""
    ours, theirs = _columns_by_name(known.genes), _columns_by_name(new.genes)
    ours = ours if allowed is None else ours[ours.isin(allowed)]
    shared = ours.index[ours.index.isin(theirs.index)]
    if len(shared) < min(ENOUGH_GENES, max(min(len(ours), len(theirs)) / 2, 1)):
        remedy = "Give both the same kind of names, or name a column of var that holds them with `gene_symbols`."
        for table, others in ((adata.var, ours), (known.var, theirs)):
            for column in table:
                if _columns_by_name(table[column]).index.isin(others.index).sum() > 2 * len(shared) + 1:
                    remedy = f"Pass `gene_symbols={column!r}`."
        raise ValueError(
            f"The new cells share only {len(shared):,} genes with the reference: theirs are called "
            f"{listed(new.genes[:3])}, and the reference's {listed(known.genes[:3])}. {remedy}"
        )
    return ours[shared].to_numpy(), theirs[shared].to_numpy()


def _columns_by_name(genes: pd.Index | pd.Series) -> pd.Series:
    """Names are compared without case, which joins most genes of mouse and human, unless only case parts them."""
    written = pd.Index([str(gene).strip() for gene in genes], dtype=object)
    folded = pd.Index([gene.casefold() for gene in written], dtype=object)
    names = folded.where(~folded.duplicated(keep=False), written)
    return pd.Series(np.arange(len(names)), names)[~names.duplicated(keep=False)]


def _require_comparable(known: Expression, new: Expression) -> None:
    unlogged = [holds_raw_counts(source) or source.scale == "linear" for source in (known, new)]
    for source, whose, refused in zip((known, new), ("reference", "adata"), unlogged, strict=True):
        if holds_raw_counts(source) or (refused and "log" in (known.scale, new.scale)):
            raise ValueError(
                f"{whose}.{source.name} holds raw counts or other values without a logarithm. Run "
                f"`sc.pp.normalize_total({whose})` and `sc.pp.log1p({whose})` first."
            )


def _variances(block: Block) -> np.ndarray:
    if isinstance(block, np.ndarray):
        return block.var(axis=0, dtype=np.float64)
    sums, squares = (np.bincount(block.indices, block.data**power, block.shape[1]) for power in (1, 2))
    return squares / block.shape[0] - np.square(sums / block.shape[0])


def _dense(block: Block) -> np.ndarray:
    return np.ascontiguousarray(block if isinstance(block, np.ndarray) else block.toarray())
