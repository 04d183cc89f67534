"""Signaling between single cells."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import named_cells, require_unique_names
from scext_lineage._anndata.expression import boolean_mask
from scext_lineage._anndata.running import running
from scext_lineage._anndata.signaling import Names, Signaling, read_signaling
from scext_lineage._core.signaling.matrix import cell_matrix
from scext_lineage._text.messages import listed

SomeCells: TypeAlias = str | tuple[str, Any] | Sequence[str] | np.ndarray | pd.Index | pd.Series | None

MOST_VALUES = 400_000_000
MOST_TERMS = 50_000_000_000


def signaling_matrix(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: SomeCells = None,
    receivers: SomeCells = None,
    key: str = "soptsc",
) -> pd.DataFrame:
    """Compute the exact probability P of a signal from each cell to each other (Eq. 2 and 3).

    A pair's row sums to 1 over all analysed cells, or to 0 where the sender reaches none. Several pairs give the
    mean of their P. The matrix may have up to 400 million values.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with the cells and expression that it saw.
    pathway, ligand, receptor
    senders, receivers
        The rows and the columns: cell names, a boolean mask, or `(obs_column, group)`. Names that are not cells'
        are taken as scored groups. Default: all analysed cells.
    key

    Returns
    -------
    Senders by receivers, labelled by cell name.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> sl.get.signaling_matrix(adata, ligand="Wnt4", receptor="Fzd1", senders=["cell0", "cell1"]).shape
    (2, 1500)
    """
    result = read_signaling(adata, key)
    chosen = result.chosen(pathway, ligand, receptor)
    rows, columns = _positions(result, senders, "senders"), _positions(result, receivers, "receivers")
    instead = "Choose fewer with `senders` and `receivers`; `sl.get.cell_signaling` gives every cell's totals."
    if (size := len(rows) * len(columns)) > MOST_VALUES:
        raise ValueError(
            f"{len(rows):,} senders by {len(columns):,} receivers would take {size * 8 / 1e9:,.1f} GB, over the limit "
            f"of {MOST_VALUES * 8 / 1e9} GB. {instead}"
        )
    terms = len(chosen) * len(rows) * result.entry["n_cells"]
    if terms > MOST_TERMS and "neighbors_key" not in result.entry["params"]:
        raise ValueError(
            f"Each of {len(rows):,} senders is weighed against all cells, for {len(chosen):,} pairs: {terms:.0e} "
            f"terms, over the limit of {MOST_TERMS:.0e}. Name a pathway or pair. {instead}"
        )
    with running(adata):
        inputs = result.inputs(chosen)
        among = inputs.cells.searchsorted(rows), inputs.cells.searchsorted(columns)
        matrix = cell_matrix(inputs.rounds(), inputs.reader.pairs, *among, inputs.graph, shares=True)
    return pd.DataFrame(matrix, adata.obs_names[rows], adata.obs_names[columns], copy=False)


def _positions(result: Signaling, cells: SomeCells, option: str) -> np.ndarray:
    adata, analysed = result.adata, result.labels.codes >= 0
    if cells is None:
        return np.flatnonzero(analysed)
    if isinstance(cells, tuple) and len(cells) == 2 and cells[0] in adata.obs:
        found = named_cells(adata, cells, option)
    elif (given := np.atleast_1d(np.asarray(cells))).dtype == bool:
        found = np.flatnonzero(boolean_mask(adata.obs, given, option))
    elif given.dtype.kind in "iuf" and len(given):
        raise TypeError(f"`{option}` takes names, not numbers. For positions, write `adata.obs_names[positions]`.")
    elif (are_cells := pd.Index(given, dtype=object).isin(adata.obs_names)).all():
        require_unique_names(adata)
        found = adata.obs_names.get_indexer(given)
        if not analysed[found].all():
            raise ValueError(
                f"`{option}`: {listed(given[~analysed[found]])} were left out of the analysis. Name others."
            )
    elif set(given) <= set(result.groups):
        found = np.flatnonzero(result.labels.isin(given))
    else:
        raise KeyError(
            f"`{option}`: there is no cell {listed(given[~are_cells])}. Give either cell names or groups, which are "
            f"{listed(result.groups)}."
        )
    if not analysed[found].any():
        raise ValueError(f"`{option}` names no cell that was analysed. Name others, or leave it out.")
    return found[analysed[found]]
