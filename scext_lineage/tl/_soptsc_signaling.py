"""Signaling between cells and between groups."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from scext_lineage._anndata import cells, signal_input, store
from scext_lineage._anndata.cells import labelled_cells
from scext_lineage._anndata.gene_matching import scorable
from scext_lineage._anndata.running import running
from scext_lineage._anndata.signaling import channel_table, interaction_table, refuse_long_table
from scext_lineage._core.signaling.screen import Channels, screen
from scext_lineage._core.signaling.significance import pvalues
from scext_lineage._core.signaling.spatial import Graph
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._resources.interactions import read_interactions
from scext_lineage._resources.tables import Table

MOST_GROUPS = 1000
MOST_CELL_VALUES = 500_000_000


def soptsc_signaling(
    adata: AnnData,
    pathways: Table,
    *,
    groupby: str = "soptsc",
    targets: Table | None = None,
    scale: Literal["max"] | None = None,
    neighbors_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mask_obs: str | np.ndarray | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Score and test signaling from cell to cell and from group to group (SoptSC; Wang et al., 2019).

    A cell signals to another as far as it has the ligand, and the other has the receptor and expresses the
    targets as a responding cell would. A channel is one pair or pathway from one group to one group.
    Time and memory grow linearly with the cells, and nothing is random.

    Parameters
    ----------
    adata
        Log-normalised expression, best with all genes. Counts and z-scores are refused.
    pathways
        A DataFrame or a CSV or TSV file with `ligand` and `receptor`, and optionally `pathway`, `up` and `down`
        (target genes joined by `;`). `_` joins the subunits of a complex. LIANA's resources and CellPhoneDB's
        tables of gene symbols work as they are; :func:`~scext_lineage.datasets.pathways` has the paper's.
    groupby
        Column of `obs` with the groups. Cells without a label are left out.
    targets
        Further targets, as a network with `source` (a pathway, ligand or receptor), `target` and `weight`.
        Only the weight's sign counts.
    scale
        `"max"` divides each gene by its maximum, as the authors' MATLAB program does.
    neighbors_key
        A spatial graph: a key of `obsp`, or `"spatial"` for squidpy's. Only neighbours then signal.
    layer
        Layer to read in place of `X`.
    use_raw
        Whether to read `adata.raw`. Default: if it is log-normalised and no layer is named.
    gene_symbols
        Column of `var` that holds the genes' names.
    mask_obs
        Cells to analyse: a boolean array or column of `obs`.
    key_added
        Prefix in place of `"soptsc"`.
    n_jobs
        Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.
    copy
        Whether to return a copy and leave `adata` unchanged.

    Returns
    -------
    `None`, or the copy, with:

    `uns["soptsc_signaling"]["pairs"]`
        A row for each channel: `pathway`, `ligand`, `receptor`, `source`, `target`; `probability` (Eq. 4), which
        shares out each sender's signal however faint; `strength`, which can rank one pair against another; and
        the strength's `pvalue` against shuffled groups, and `qvalue`.
    `uns["soptsc_signaling"]["pathways"]`
        The same for the mean of each named pathway's pairs.
    `uns["soptsc_signaling"]["interactions"]`, `["missing_genes"]`, `["matrix"]`
        The pairs and targets that were scored, the genes that the data lack, and the matrix that was read.
    `obsm["soptsc_signaling_sent"]`, `obsm["soptsc_signaling_received"]`
        Cells by named pathways: each cell's mean signal to all cells, and from all cells.
    `obs["soptsc_signaling_group"]`
        The groups as they were scored.
    `obsp["soptsc_signaling"]`
        With `neighbors_key`: the mean P of all pairs, on the graph's edges.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> sl.get.signaling(adata, pathway="Wnt").loc[0, ["ligand", "source", "target"]].tolist()
    ['Wnt4', 'Gamma', 'Stem']
    """
    with running(adata, n_jobs):
        key = store.checked_key(adata, "soptsc_signaling", key_added, copy=copy)
        if scale not in (None, "max"):
            raise ValueError(f"`scale` must be None or 'max', not {scale!r}.")
        labels, kept = labelled_cells(adata, groupby, mask_obs)
        source = signal_input.log_expression(adata, layer, use_raw, gene_symbols)
        asked = read_interactions(pathways, targets, set(source.genes))
        rows, missing = scorable(asked, source, (adata.raw if source.name == "raw.X" else adata).var)
        genes, names, pairs = signal_input.numbered(rows)
        groups = list(labels.categories)
        _refuse_too_much(len(pairs), len(names), len(groups), adata.n_obs)
        graph = signal_input.read_graph(adata, neighbors_key, kept)
        levels = signal_input.read_levels(source, genes, kept, scale)
        signal_input.refuse_unit_variance(source, levels)
        found = screen(levels, pairs, labels.codes, graph)

    interactions, tags = interaction_table(rows), signal_input.cell_tags(adata, kept)
    name, columns = f"{key}_signaling", make_index_unique(pd.Index([n.replace("/", "|") for n in names], object))
    params: dict[str, Any] = {"groupby": groupby, "scale": scale, "neighbors_key": neighbors_key, "mask_obs": mask_obs}
    params |= {"layer": layer, "use_raw": source.name == "raw.X", "gene_symbols": gene_symbols}
    entry = {
        "pairs": _table(interactions[["pathway", "ligand", "receptor"]], groups, found.pairs),
        "pathways": _table(pd.DataFrame({"pathway": names}), groups, found.pathways),
        "interactions": interactions,
        "genes": pd.DataFrame({"gene": pd.Series(genes, dtype=object), "checksum": levels.checksums(tags)}),
        "missing_genes": np.array(missing, object),
        "matrix": source.name,
        "n_cells": levels.n_cells,
    }
    result = store.Result("soptsc_signaling", key, params, entry)
    result.obs[f"{name}_group"] = cells.for_all_cells(labels, kept, adata.n_obs)
    for side, values in (("sent", found.sent), ("received", found.received)):
        values = cells.for_all_cells(values.T, kept, adata.n_obs)
        result.obsm[f"{name}_{side}"] = pd.DataFrame(values, adata.obs_names, columns, copy=False)
    if graph is not None:
        entry["graph_checksum"] = graph.checksum(tags)
        result.obsp[name] = _on_edges(graph, found.edge_probability, kept, adata.n_obs)
    return store.write(adata, result, copy=copy)


def _refuse_too_much(n_pairs: int, n_pathways: int, n_groups: int, n_cells: int) -> None:
    if n_groups > MOST_GROUPS:
        raise ValueError(
            f"`groupby` has {n_groups:,} groups, over the limit of {MOST_GROUPS:,}. Name a coarser column; "
            "`sl.get.signaling_matrix` gives the signal between single cells."
        )
    refuse_long_table(n_pairs * n_groups**2, f"{n_pairs:,} pairs and {n_groups:,} groups", "Use fewer of either.")
    if n_pathways * n_cells > MOST_CELL_VALUES:
        raise ValueError(
            f"Each cell's totals for {n_pathways:,} pathways would take {n_pathways * n_cells * 8 / 1e9:,.0f} GB. "
            "Name fewer pathways; `sl.get.cell_signaling` gives the totals of any pairs."
        )


def _table(names: pd.DataFrame, groups: Sequence[str], channels: Channels) -> pd.DataFrame:
    pvalue = pvalues(channels.log_pvalue).ravel()
    values = {"probability": channels.probability, "strength": channels.strength}
    return channel_table(names, groups, values | {"pvalue": pvalue, "qvalue": adjust(pvalue)})


def _on_edges(graph: Graph, values: np.ndarray, kept: np.ndarray | None, n_obs: int) -> sparse.csr_matrix:
    cell = np.arange(n_obs) if kept is None else kept
    carries = values > 0
    ends = cell[graph.senders()[carries]], cell[graph.neighbors[carries]]
    return sparse.csr_matrix((values[carries].astype(np.float32), ends), shape=(n_obs, n_obs))
