"""The options that steer p-Creode's ends."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from anndata import AnnData

from scext_lineage._anndata.cells import Cells, among, named_cells

MOST_NAMED_ENDS = 100
MOST_RESOLUTION = 5


def end_rule(adata: AnnData, end_states: Cells | Sequence[Cells], sparse: bool | None, resolution: float) -> str:
    """Return how the ends are found: "auto", "kmeans" or "named"."""
    rule = end_states if isinstance(end_states, str) and end_states in ("auto", "kmeans") else "named"
    if rule == "named" and isinstance(end_states, str) and end_states not in adata.obs_names:
        raise ValueError(f"`end_states` must be 'auto', 'kmeans', or a list of cells or groups, not {end_states!r}.")
    if sparse is not None and rule != "kmeans":
        raise ValueError("`sparse` changes only the paper's procedure. Leave it out, or pass `end_states='kmeans'`.")
    if not (isinstance(resolution, Real) and 0 < resolution <= MOST_RESOLUTION):
        raise ValueError(f"`resolution` must be a number above 0 and at most {MOST_RESOLUTION}, not {resolution!r}.")
    if resolution != 1 and rule != "auto":
        raise ValueError("`resolution` changes only the ends that `end_states='auto'` finds. Leave one of them out.")
    return rule


def named_ends(
    adata: AnnData, end_states: Cells | Sequence[Cells], kept: np.ndarray | None, roots: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return the cells of each named end, other than the root."""
    named = cell_sets(adata, end_states, kept, "end_states")
    if roots is not None:  # a root that is named as an end too is the same tip
        named = {name: cells for name, cells in named.items() if not np.isin(roots, cells).all()}
    if not 2 <= len(named) + (roots is not None) <= MOST_NAMED_ENDS:
        raise ValueError(f"`end_states` and `root` must name from 2 to {MOST_NAMED_ENDS} different places together.")
    return named


def cell_sets(
    adata: AnnData, given: Cells | Sequence[Cells], kept: np.ndarray | None, option: str
) -> dict[str, np.ndarray]:
    """Return each named cell's or group's positions among the kept cells."""
    if isinstance(given, str):
        given = [given]
    elif not np.iterable(given):
        raise TypeError(f"`{option}` must be a list of cell names and `(obs_column, group)`, not {given!r}.")
    elif len(given := list(given)) == 2 and isinstance(given[0], str) and given[0] in adata.obs:
        given = [(given[0], group) for group in np.atleast_1d(np.array(given[1], object))]
    found = [(cells, among(kept, named_cells(adata, cells, option), option)) for cells in given]
    return {cells if isinstance(cells, str) else str(cells[1]): positions for cells, positions in found}
