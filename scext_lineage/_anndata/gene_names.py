"""What the columns of `X` and of `raw.X` are called."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._text.messages import suggestion

MOST_CHANNELS = 300
"""No cytometer has more, so a wider matrix holds genes, whatever they are called."""
ACQUISITION = re.compile(
    r"(hdr-?t|time( ?stamp)?|(event|cell|file|sample)[ _.]?(length|number|num|no|id|#)|events?"
    r"|center|offset|width|residual|beaddist|bc_separation_dist|mahalanobis_dist"
    r"|([bv]?[fs]sc|[fs]s)\d?([ _.-]?b)?([ _.-]?([ahw]|area|height|width|lin|log|int|peak|tof))*)",
    re.IGNORECASE,
)
"""Channels that describe the measurement: the clock, event counters, the pulse's shape and scattered light."""


class Names(NamedTuple):
    """One name a column."""

    genes: pd.Index
    make_unique: str
    """Code that gives repeated ones distinct names."""


def names_of_x(adata: AnnData, gene_symbols: str | None) -> Names:
    """Return the names of the columns of `X` and the layers."""
    if gene_symbols is None:
        return Names(_as_text(adata.var_names), "adata.var_names_make_unique()")
    if gene_symbols not in adata.var and adata.raw is not None and gene_symbols in adata.raw.var:
        return _symbols(adata.raw.var, "adata.raw.var", gene_symbols, onto=adata.var_names)
    return _symbols(adata.var, "adata.var", gene_symbols)


def names_of_raw(adata: AnnData, gene_symbols: str | None) -> Names:
    """Return the names of the columns of `raw.X`, in the terms of `var` where the two differ."""
    if gene_symbols is not None and gene_symbols in adata.raw.var:
        return _symbols(adata.raw.var, "adata.raw.var", gene_symbols)
    own = raw_var_names(adata)
    if gene_symbols is not None:
        return _symbols(adata.var, "adata.var", gene_symbols, onto=adata.raw.var_names if own is None else own.genes)
    return own or _index_of_raw(adata)


def raw_var_names(adata: AnnData) -> Names | None:
    """Return raw's genes as `var_names` calls them, or None if nothing relates the two.

    Converters from Seurat number raw's genes and keep the names in a column. Renaming `var_names` leaves raw's alone.
    """
    wanted, table = _as_text(adata.var_names), adata.raw.var
    if not len(wanted) or _covers(_as_text(table.index), wanted):
        return _index_of_raw(adata)
    for column in _text_columns(table):
        if _covers(_as_text(table[column]), wanted):
            return _symbols(table, "adata.raw.var", column)
    for column in _text_columns(adata.var):
        if _covers(_as_text(table.index), former := _as_text(adata.var[column])) and former.is_unique:
            return names_of_x(adata, None)._replace(genes=_translated(_as_text(table.index), former, wanted))
    if len(table) == len(wanted) and _as_text(table.index).equals(_as_text(pd.RangeIndex(len(table)))):
        return names_of_x(adata, None)
    return None


def acquisition_channels(var: pd.DataFrame) -> np.ndarray:
    """Tell which columns of a cytometry panel are no markers, by their names or by readfcs' `var["channel"]`."""
    if len(var) > MOST_CHANNELS:
        return np.zeros(len(var), bool)
    names = zip(var.index, var.get("channel", var.index), strict=True)
    found = np.array([any(ACQUISITION.fullmatch(str(name).strip()) for name in pair) for pair in names], bool)
    return found & ~found.all()


def _index_of_raw(adata: AnnData) -> Names:
    advice = "raw = adata.raw.to_adata(); raw.var_names_make_unique(); adata.raw = raw"
    return Names(_as_text(adata.raw.var_names), advice)


def _symbols(table: pd.DataFrame, where: str, column: str, onto: pd.Index | None = None) -> Names:
    """Genes without a symbol keep their name."""
    if column not in table:
        raise KeyError(f"`gene_symbols`: var has no column {column!r}. {suggestion(column, table)}")
    index, written = _as_text(table.index), f"{where}[{column!r}]"
    symbols = pd.Index(np.where(table[column].isna(), index, _as_text(table[column])), dtype=object)
    advice = f"{written} = {written}.astype(object).mask({written}.duplicated())"
    return Names(symbols if onto is None else _translated(_as_text(onto), index, symbols), advice)


def _translated(names: pd.Index, old: pd.Index, new: pd.Index) -> pd.Index:
    lookup = dict(zip(old, new, strict=True))
    return pd.Index([lookup.get(name, name) for name in names], dtype=object)


def _covers(names: pd.Index, wanted: pd.Index) -> bool:
    return 2 * len(set(wanted).intersection(names)) > len(set(wanted))


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [column for column, dtype in table.dtypes.items() if dtype.kind in "OUT"]


def _as_text(names: pd.Index | pd.Series) -> pd.Index:
    return pd.Index([str(name) for name in names.to_numpy()], dtype=object)
