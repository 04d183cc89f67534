"""Cells that a user names: masks, groups and roots."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.expression import boolean_mask
from scext_lineage._anndata.running import require_anndata
from scext_lineage._text.messages import suggestion

Cells = str | tuple[str, Any]
"""One cell's name, or `(obs_column, group)`."""


def cell_mask(adata: AnnData, mask_obs: str | np.ndarray | None) -> np.ndarray | None:
    """Return the positions of the cells that `mask_obs` keeps, or None for all of them."""
    return None if mask_obs is None else np.flatnonzero(boolean_mask(adata.obs, mask_obs, "mask_obs"))


def column(adata: AnnData, key: str) -> pd.Series:
    """Return a column of obs."""
    require_anndata(adata)
    if key not in adata.obs:
        hint = "Run `sl.tl.soptsc_cluster` first, or name another column. " if key == "soptsc" else ""
        raise KeyError(f"adata.obs has no column {key!r}. {hint}{suggestion(key, adata.obs)}")
    return adata.obs[key]


def groups(adata: AnnData, key: str) -> pd.Categorical:
    """Return a column of obs as groups named by strings, without unused ones. A missing label has code -1."""
    values = column(adata, key)
    if values.dtype.kind == "f":
        if (values.dropna() % 1 != 0).any():
            raise ValueError(f"obs[{key!r}] is continuous, but groups are needed. Bin it first, with `pd.cut`.")
        values = values.astype("Int64")
    labels = pd.Categorical(values)
    used = np.bincount(labels.codes.astype(np.intp) + 1, minlength=len(labels.categories) + 1)[1:] > 0
    if not used.any():
        raise ValueError(f"obs[{key!r}] holds only missing values. Name a column with a group for each cell.")
    codes = np.append(np.cumsum(used) - 1, -1)[labels.codes]
    return pd.Categorical.from_codes(codes, [str(name) for name in labels.categories[used]])


def labelled_cells(
    adata: AnnData, groupby: str, mask_obs: str | np.ndarray | None
) -> tuple[pd.Categorical, np.ndarray | None]:
    """Return the groups of the cells that have one and are not masked, and their positions unless they are all."""
    labels = groups(adata, groupby)
    kept = np.flatnonzero(labels.codes >= 0)
    if (unmasked := cell_mask(adata, mask_obs)) is not None:
        kept = np.intersect1d(kept, unmasked, assume_unique=True)
    if not len(kept):
        raise ValueError(f"`mask_obs` keeps only cells without a label in obs[{groupby!r}]. Keep others.")
    return (labels, None) if len(kept) == adata.n_obs else (labels[kept].remove_unused_categories(), kept)


def named_cells(adata: AnnData, cells: Cells, option: str) -> np.ndarray:
    """Return the positions of one named cell or of a group's cells. `option` is for messages."""
    if isinstance(cells, str):
        found = np.flatnonzero(adata.obs_names == cells)
        if len(found) > 1:
            raise ValueError(f"`{option}`: several cells are called {cells!r}. Run `adata.obs_names_make_unique()`.")
        if len(found) == 0:
            raise KeyError(f"`{option}`: there is no cell {cells!r}. For a group, write `(obs_column, {cells!r})`.")
        return found
    if not isinstance(cells, tuple | list) or len(cells) != 2:
        hint = f" For a position, write `adata.obs_names[{cells}]`." if isinstance(cells, Integral) else ""
        raise TypeError(f"`{option}` must be a cell's name or `(obs_column, group)`, not {cells!r}.{hint}")
    key, group = cells
    labels = groups(adata, key)
    name = str(int(group)) if isinstance(group, float) and str(group) not in labels.categories else str(group)
    if name not in labels.categories:
        raise KeyError(f"`{option}`: no cell is {group!r} in obs[{key!r}]. {suggestion(group, labels.categories)}")
    return np.flatnonzero(labels == name)


def among(kept: np.ndarray | None, positions: np.ndarray, option: str) -> np.ndarray:
    """Turn positions in the AnnData into positions among the cells that `mask_obs` keeps."""
    if kept is None:
        return positions
    inside = np.flatnonzero(np.isin(kept, positions))
    if len(inside) == 0:
        raise ValueError(f"`{option}` names only cells that are left out of the analysis. Name others, or keep them.")
    return inside


def iroot_cell(adata: AnnData, kept: np.ndarray | None) -> np.ndarray | None:
    """Return the position among `kept` of scanpy's `uns["iroot"]`, if there is one."""
    if "iroot" not in adata.uns:
        return None
    position = adata.uns["iroot"]
    if not isinstance(position, Integral) or not 0 <= int(position) < adata.n_obs:
        raise ValueError(f"uns['iroot'] is {position!r}, not the position of a cell. Set it again, or pass `root`.")
    return among(kept, np.array([position]), "uns['iroot']")


def require_unique_names(adata: AnnData) -> None:
    """Refuse repeated cell names, for results that refer to cells by name."""
    if not adata.obs_names.is_unique:
        raise ValueError(
            "Cell names repeat, but the result refers to cells by name. Run `adata.obs_names_make_unique()`."
        )


def for_all_cells(values: Any, kept: np.ndarray | None, n_obs: int) -> Any:
    """Widen an array or Categorical over the kept cells to all cells, with NaN for the others."""
    if kept is None:
        return values
    if isinstance(values, pd.Categorical):
        codes = np.full(n_obs, -1)
        codes[kept] = values.codes
        return pd.Categorical.from_codes(codes, dtype=values.dtype)
    widened = np.full((n_obs, *values.shape[1:]), np.nan, values.dtype if values.dtype.kind == "f" else float)
    widened[kept] = values
    return widened
