"""Signaling between cells and between groups."""

from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from scext_lineage._anndata import cells, signal_input, store
from scext_lineage._anndata.cells import labelled_cells
from scext_lineage._anndata.channels import channel_table, interaction_table, refuse_long_table, verdict_columns
from scext_lineage._anndata.gene_matching import asked_interactions, scorable
from scext_lineage._anndata.running import running
from scext_lineage._core.signaling.evidence import Evidence
from scext_lineage._core.signaling.screen import Screen
from scext_lineage._core.signaling.significance import Verdicts, pair_tests, pathway_tests
from scext_lineage._core.signaling.spatial import SpatialEdges
from scext_lineage._resources.tables import Table

MOST_GROUPS = 1000
MOST_CELL_VALUES = 500_000_000
"""Pathways times cells for which each cell's totals are stored: 4 GB. Beyond that, getters compute them."""


def soptsc_signaling(
    adata: AnnData,
    pathways: Table | None = None,
    *,
    groupby: str = "soptsc",
    targets: Table | None = None,
    expr_prop: float = 0.1,
    batch_key: str | None = None,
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
    """Score and test signaling from cell to cell and from group to group (SoptSC; :cite:p:`wang2019`).

    A cell signals to another as far as it has the ligand, and the other has the receptor and expresses the
    targets as a responding cell would. A channel is one pair or pathway from one group to one group.
    Time grows linearly with the cells, and nothing is random.

    Parameters
    ----------
    adata
        Log-normalised expression, best with all genes. Counts and z-scores are refused.
    pathways
        Default: :func:`~scext_lineage.datasets.interactions` for the genes' species, which is downloaded at first use.
        Or a DataFrame or file with `ligand` and `receptor`, and optionally `pathway`, `up` and `down` (target genes
        joined by `;`). `_` joins the subunits of a complex. The tables of CellChat, CellPhoneDB, LIANA, NicheNet and
        others work as they are; :func:`~scext_lineage.datasets.pathways` has the paper's.
    groupby
        Column of `obs` with the groups. Cells without a label are left out.
    targets
        Targets as a network with `source` (a pathway, ligand or receptor), `target` and `weight`, of which only the
        sign counts. They are added to those of your table, and replace those of the default one.
    expr_prop
        A channel is tested only if this share of its source has the ligand, and of its target the receptor: each
        subunit, or where the targets clearly respond, one of the receptor's.
    batch_key
        Column of `obs` with samples or slides. Groups are tested against cells of the same one, and of similar depth.
        Default: the separate parts of the spatial graph, if there is one.
    scale
        `"max"` divides each gene by its maximum, as the authors' MATLAB program does.
    neighbors_key
        A spatial graph: a key of `obsp`, or `"spatial"` for squidpy's. Only neighbours then signal.
    layer, use_raw, gene_symbols, mask_obs, key_added, n_jobs, copy

    Returns
    -------
    `None`, or the copy, with:

    `uns["soptsc_signaling"]["pairs"]`, `["pathways"]`
        A row for each channel of a pair, or of a named pathway, as :func:`~scext_lineage.get.signaling` describes.
    `uns["soptsc_signaling"]["interactions"]`, `["missing_genes"]`, `["matrix"]`
        The pairs and targets that were scored, the genes that the data lack, and the matrix that was read.
    `obsm["soptsc_signaling_sent"]`, `obsm["soptsc_signaling_received"]`
        Cells by named pathways, up to 500 million values: each cell's mean signal to all cells, and from all cells.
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
        labels, kept = labelled_cells(adata, groupby, mask_obs)
        _check(scale, expr_prop, len(labels.categories), batch_key, groupby)
        source = signal_input.log_expression(adata, layer, use_raw, gene_symbols)
        rows, missing = scorable(asked_interactions(pathways, targets, source), source, own=pathways is not None)
        genes, names, pairs = signal_input.numbered(rows)
        groups, tags = list(labels.categories), signal_input.cell_tags(adata, kept)
        made_of = f"{len(pairs):,} pairs and {len(groups):,} groups"
        refuse_long_table(len(pairs) * len(groups) ** 2, made_of, "Use fewer of either.")
        graph = signal_input.read_graph(adata, neighbors_key, kept)
        per_cell = len(names) * adata.n_obs <= MOST_CELL_VALUES
        screen = Screen(pairs if per_cell else [pair._replace(pathway=-1) for pair in pairs], labels.codes, graph)
        strata = signal_input.read_strata(adata, source, kept, batch_key, graph)
        evidence = Evidence(pairs, labels.codes, strata, graph, expr_prop)
        checksums = np.zeros(len(genes))
        for levels, numbers in signal_input.Reader(source, genes, pairs, kept, scale).rounds():
            screen.add(levels, numbers)
            evidence.add(levels, numbers)
            checksums = np.maximum(checksums, levels.checksums(tags))
            del levels  # before the next are read
        tests = pair_tests(evidence)

    name, columns = f"{key}_signaling", make_index_unique(pd.Index([n.replace("/", "|") for n in names], object))
    params: dict[str, Any] = {"groupby": groupby, "scale": scale, "neighbors_key": neighbors_key, "mask_obs": mask_obs}
    params |= {"expr_prop": float(expr_prop), "batch_key": batch_key, **source.record}
    params["pathways"] = "public" if pathways is None and targets is None else "own"
    entry = _tables(interaction_table(rows), names, groups, screen, tests) | {
        "genes": pd.DataFrame({"gene": pd.Series(genes, dtype=object), "checksum": checksums}),
        "missing_genes": np.array(missing, object),
        "matrix": source.name,
        "expression": source.record,
        "n_cells": len(labels),
    }
    result = store.Result("soptsc_signaling", key, params, entry)
    result.obs[f"{name}_group"] = result.groups[groupby] = cells.for_all_cells(labels, kept, adata.n_obs)
    for side, values in (("sent", screen.sent), ("received", screen.received)) if per_cell else ():
        values = cells.for_all_cells(values.T, kept, adata.n_obs)
        result.obsm[f"{name}_{side}"] = pd.DataFrame(values, adata.obs_names, columns, copy=False)
    if graph is not None:
        entry["graph_checksum"] = graph.checksum(tags)
        result.obsp[name] = _on_edges(graph, screen.edge_probability, kept, adata.n_obs)
    return store.write(adata, result, copy=copy)


def _check(scale: str | None, expr_prop: float, n_groups: int, batch_key: str | None, groupby: str) -> None:
    if scale not in (None, "max"):
        raise ValueError(f"`scale` must be None or 'max', not {scale!r}.")
    if not isinstance(expr_prop, Real) or not 0 <= expr_prop <= 1:
        raise ValueError(f"`expr_prop` must be a share from 0 to 1, such as 0.1, not {expr_prop!r}.")
    if batch_key == groupby:
        raise ValueError("`batch_key` is `groupby`, so each group would be tested against itself. Name the samples.")
    if n_groups > MOST_GROUPS:
        raise ValueError(
            f"`groupby` has {n_groups:,} groups, over the limit of {MOST_GROUPS:,}. Name a coarser column; "
            "`sl.get.signaling_matrix` gives the signal between single cells."
        )


def _tables(
    pairs: pd.DataFrame, names: list[str], groups: list[str], screen: Screen, tests: Verdicts
) -> dict[str, Any]:
    pathway, targeted = pd.Index(names, dtype=object).get_indexer(pairs["pathway"]), pairs["up"] + pairs["down"] != ""
    members, has_targets = [np.flatnonzero(pathway == number) for number in range(len(names))], targeted.to_numpy()
    sums = {"probability": screen.probability, "strength": screen.strength}
    means = {
        column: np.array([values[rows].mean(axis=0) for rows in members]).reshape(-1, *values.shape[1:])
        for column, values in sums.items()
    }
    joined = verdict_columns(
        pathway_tests(tests, members), np.array([has_targets[rows].any() for rows in members], bool)
    )
    return {
        "pairs": channel_table(pairs.loc[:, :"receptor"], groups, sums | verdict_columns(tests, has_targets)),
        "pathways": channel_table(pd.DataFrame({"pathway": names}), groups, means | joined),
        "interactions": pairs,
    }


def _on_edges(graph: SpatialEdges, values: np.ndarray, kept: np.ndarray | None, n_obs: int) -> sparse.csr_matrix:
    cell = np.arange(n_obs) if kept is None else kept
    carries = values > 0
    ends = cell[graph.senders()[carries]], cell[graph.neighbors[carries]]
    return sparse.csr_matrix((values[carries].astype(np.float32), ends), shape=(n_obs, n_obs))
