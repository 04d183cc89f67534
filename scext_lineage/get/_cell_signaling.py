"""How much each cell sends and receives."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import for_all_cells
from scext_lineage._anndata.routes import Paths
from scext_lineage._anndata.running import running
from scext_lineage._anndata.signaling import Inputs, Names, read_signaling
from scext_lineage._core.signaling.screen import Screen
from scext_lineage.get._signaling import natural_level
from scext_lineage.get._trends import trend_table

SIDES = ("sent", "received")


def cell_signaling(
    adata: AnnData, *, pathway: Names = None, ligand: Names = None, receptor: Names = None, key: str = "soptsc"
) -> pd.DataFrame:
    """Return each cell's mean signal w to all cells, and from all cells.

    Pathways' totals are stored if they fit. Others are computed, from the cells and expression that the tool saw.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway, ligand, receptor
    key

    Returns
    -------
    `sent` and `received` for each cell; NaN for cells that were left out.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> totals = sl.get.cell_signaling(adata, ligand="Wnt4", receptor="Fzd1")
    >>> totals.groupby(adata.obs["cell_type"], observed=True).mean().idxmax().to_dict()
    {'sent': 'Gamma', 'received': 'Stem'}
    """
    result = read_signaling(adata, key)
    chosen = result.chosen(pathway, ligand, receptor)
    slots = [f"{result.key}_signaling_{side}" for side in SIDES]
    if natural_level(result, pathway, ligand, receptor) == "pathways" and all(slot in adata.obsm for slot in slots):
        shares = chosen["pathway"].value_counts(normalize=True)
        columns = [result.pathways.index(name) for name in shares.index]
        stored = (adata.obsm[slot].iloc[:, columns] for slot in slots)
        totals = np.column_stack([table.to_numpy(float) @ shares.to_numpy() for table in stored])
    else:
        inputs = result.inputs(chosen)
        totals = for_all_cells(mean_totals(adata, inputs).astype(float), inputs.cells, adata.n_obs)
    return pd.DataFrame(totals, adata.obs_names, SIDES)


def signaling_trends(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    side: str | None = None,
    path: Paths = None,
    n_points: int = 100,
    key: str = "soptsc",
    lineage_key: str | None = None,
) -> pd.DataFrame:
    """Smooth sent and received signal along pseudotime, on each path from the root to an end state.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with a trajectory from
        :func:`~scext_lineage.tl.soptsc_lineage` or :func:`~scext_lineage.tl.pcreode`.
    pathway
        Pathways, each of which gets its own curves. Default: all.
    ligand, receptor
        Pairs, whose mean gets the curves.
    side
        `"sent"` or `"received"`. Default: both.
    path, n_points
        As in :func:`~scext_lineage.get.gene_trends`.
    key
    lineage_key
        The trajectory's prefix, such as `"pcreode"`. Default: SoptSC's lineage under `key`, or the only trajectory.

    Returns
    -------
    One row a point: `name` (such as "Wnt sent"), `path`, `pseudotime`, `mean`, and a 95% band from `lower` to `upper`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> list(sl.get.signaling_trends(adata, pathway="Wnt")["name"].unique())
    ['Wnt sent', 'Wnt received']
    """
    trajectory = read_signaling(adata, key).trajectory(lineage_key)
    totals = titled_totals(adata, pathway, ligand, receptor, side, key)
    table = trend_table(adata, totals, key=trajectory.key, path=path, n_points=n_points)
    return table.assign(**{column: table[column].clip(lower=0) for column in ("mean", "lower", "upper")})


def titled_totals(
    adata: AnnData, pathway: Names, ligand: Names, receptor: Names, side: str | None, key: str
) -> pd.DataFrame:
    """Return columns such as "Wnt sent": for each chosen pathway, or else for the mean of the chosen pairs."""
    if side not in (None, *SIDES):
        raise ValueError(f"`side` must be 'sent', 'received', or None for both, not {side!r}.")
    result = read_signaling(adata, key)
    choices = [pathway]
    if natural_level(result, pathway, ligand, receptor) == "pathways":
        choices = list(result.chosen(pathway)["pathway"].unique())
    columns: dict[str, np.ndarray] = {}
    for choice in choices:
        totals = cell_signaling(adata, pathway=choice, ligand=ligand, receptor=receptor, key=key)
        title = result.title(choice, ligand, receptor)
        columns |= {f"{title} {own}": totals[own].to_numpy() for own in SIDES if side in (None, own)}
    return pd.DataFrame(columns, adata.obs_names)


def mean_totals(adata: AnnData, inputs: Inputs) -> np.ndarray:
    """Return the analysed cells by `SIDES`, for the mean of the inputs' pairs."""
    as_one_pathway = [pair._replace(pathway=0) for pair in inputs.reader.pairs]
    screen = Screen(as_one_pathway, np.zeros(len(inputs.cells)), inputs.graph)
    with running(adata):
        for levels, numbers in inputs.rounds():
            screen.add(levels, numbers)
    return np.column_stack([screen.sent[0], screen.received[0]])
