"""The one rule that picks the expression values: `X`, a layer or `raw`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import gene_names
from scext_lineage._anndata.matrix import Matrix, stored_values
from scext_lineage._anndata.running import require_anndata
from scext_lineage._text.messages import suggestion

Scale = Literal["log", "centred", "linear", "counts"]

LARGEST_LOGARITHM = 50
"""log2 of a million is 20, and qPCR has 40 cycles."""
LEAST_NEGATIVE_MASS = 1 / 3
"""Negative values weigh as much as positive ones in z-scores, and a few hundredths of them after compensation."""
UNFITNESS: dict[Scale, int] = {"log": 0, "centred": 1, "linear": 1, "counts": 2}


@dataclass(frozen=True)
class Expression(Matrix):
    """A matrix with the names of its genes."""

    genes: pd.Index
    var: pd.DataFrame
    symbol_tables: list[pd.DataFrame]
    """Those in which `gene_symbols` may name a column."""
    record: dict[str, Any]
    """Options to store: `expression(adata, **record)` reads the same again."""
    make_unique: str
    is_arcsinh: bool
    """Whether `pp.arcsinh` made it, or the `X` that it is a copy of."""

    def positions(self, genes: Sequence[str]) -> np.ndarray:
        """Return the column of each gene, which must be present exactly once."""
        found = self.genes.get_indexer_for(genes)
        if (found < 0).any():
            missing = next(gene for gene in genes if gene not in self.genes)
            raise KeyError(f"Gene {missing!r} is not in adata.{self.name}. {suggestion(missing, self.genes)}")
        if len(found) > len(genes):
            repeated = next(gene for gene in genes if (self.genes == gene).sum() > 1)
            raise ValueError(
                f"Several genes in adata.{self.name} are called {repeated!r}. "
                f"Leave the name to the first of them: `{self.make_unique}`."
            )
        return found

    @cached_property
    def scale(self) -> Scale:
        """What the values look like, judged on a sample of cells.

        "counts" are whole numbers; "centred" values (z-scores, residuals) are as much below zero as above; "linear"
        ones are far too large to be logarithms; "log" is what `sc.pp.log1p` or `pp.arcsinh` gives, and may dip below 0.
        """
        values = stored_values(self.sample).ravel()
        values = values[(values != 0) & np.isfinite(values)]
        if not len(values):
            return "log"
        if values.min() > 0 and (values == np.rint(values)).all():
            return "counts"
        below, above = -values[values < 0].sum(dtype=float), values[values > 0].sum(dtype=float)
        # After `pp.arcsinh`, the noise around zero may weigh as much. `sc.pp.scale` leaves its trace in var.
        if below > LEAST_NEGATIVE_MASS * above and (not self.is_arcsinh or "std" in self.var):
            return "centred"
        return "linear" if values.max() > LARGEST_LOGARITHM else "log"


def expression(
    adata: AnnData, *, layer: str | None = None, use_raw: bool | None = None, gene_symbols: str | None = None
) -> Expression:
    """Return the matrix that the options name.

    Without `layer` or `use_raw` that is `raw`, as in scanpy, unless `X` is fitter: nearer to log-normalised, or
    alone in having usable gene names.
    """
    require_anndata(adata)
    if use_raw and layer is not None:
        raise ValueError("Give either `layer` or `use_raw=True`, not both.")
    if use_raw and adata.raw is None:
        raise ValueError("`use_raw=True`, but `adata.raw` is empty. Leave `use_raw` out.")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"There is no layer {layer!r}. {suggestion(layer, filter(None, adata.layers))}")
    if use_raw is not None or layer is not None or not has_genes(adata.raw):
        return _named(adata, layer, bool(use_raw), gene_symbols)
    raw = _named(adata, None, True, gene_symbols)
    named = gene_symbols in adata.raw.var or gene_names.raw_var_names(adata) is not None
    if not has_genes(adata) or (named and raw.scale == "log"):
        return raw
    own = _named(adata, None, False, gene_symbols)
    return own if not named or UNFITNESS[own.scale] < UNFITNESS[raw.scale] else raw


def has_expression(adata: AnnData) -> bool:
    """Tell whether `X` or `raw` holds any genes."""
    return has_genes(adata) or has_genes(adata.raw)


def gene_mask(adata: AnnData, mask_var: str | np.ndarray | None, source: Expression) -> np.ndarray | None:
    """Return the columns of `source` that `mask_var` keeps, or None for all. The default is all markers or genes."""
    if mask_var is None:
        others = gene_names.acquisition_channels(source.var)
        return np.flatnonzero(~others) if others.any() else None
    keep = boolean_mask(adata.var, mask_var, "mask_var") if source.name != "raw.X" else _raw_mask(adata, mask_var)
    return np.flatnonzero(keep)


def boolean_mask(table: pd.DataFrame, mask: str | np.ndarray, option: str) -> np.ndarray:
    """Resolve `mask_obs` or `mask_var`, the name of a boolean column or a boolean array, against obs or var."""
    if isinstance(mask, str):
        if mask not in table:
            raise KeyError(f"`{option}`: there is no column {mask!r}. {suggestion(mask, table)}")
        mask = table[mask]
    values = np.asarray(mask)
    if values.dtype != bool or values.shape != (len(table),):
        raise ValueError(f"`{option}` must be {len(table):,} values, each True or False, or name such a column.")
    if not values.any():
        raise ValueError(f"`{option}` is False everywhere. It must be True for what is to be kept.")
    return values


def _raw_mask(adata: AnnData, mask: str | np.ndarray) -> np.ndarray:
    """Let `var` decide for the genes that it has, since a column in both may have been edited there."""
    keep = np.zeros(adata.raw.n_vars, bool)
    if mask in adata.raw.var if isinstance(mask, str) else len(mask) == adata.raw.n_vars != adata.n_vars:
        keep = boolean_mask(adata.raw.var, mask, "mask_var")
        if not isinstance(mask, str) or mask not in adata.var:
            return keep
    genes, chosen = gene_names.names_of_raw(adata, None).genes, boolean_mask(adata.var, mask, "mask_var")
    keep = np.where(genes.isin(adata.var_names), genes.isin(adata.var_names[chosen]), keep)
    if not keep.any():
        raise ValueError("adata.raw has none of the genes that `mask_var` keeps. Pass `use_raw=False`.")
    return keep


def has_genes(holder: Any) -> bool:
    """Tell whether an AnnData, or its `raw`, has an `X` with any columns."""
    if holder is None or holder.n_vars == 0:
        return False
    return "X" in holder.file if getattr(holder, "isbacked", False) else holder.X is not None


def _named(adata: AnnData, layer: str | None, use_raw: bool, gene_symbols: str | None) -> Expression:
    holder = adata.raw if use_raw else adata
    name = "raw.X" if use_raw else "X" if layer is None else f"layers[{layer!r}]"
    if not (has_genes(holder) if layer is None else adata.n_vars):
        raise ValueError(f"adata.{name} holds no genes. Name the matrix that does with `layer` or `use_raw`.")
    names = (gene_names.names_of_raw if use_raw else gene_names.names_of_x)(adata, gene_symbols)
    options = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    return Expression(
        matrix=holder.X if layer is None else adata.layers[layer],
        name=name,
        genes=names.genes,
        var=holder.var,
        symbol_tables=[own.var for own in (adata, adata.raw) if own is not None],
        record={option: value for option, value in options.items() if value is not None},
        make_unique=names.make_unique,
        is_arcsinh=name.removeprefix("raw.") in list(adata.uns.get("arcsinh", {}).get("matrices", ())),
    )
