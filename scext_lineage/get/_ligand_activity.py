"""Which ligands acted, judged by their targets."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.channels import interactions_in
from scext_lineage._anndata.expression import Expression
from scext_lineage._anndata.gene_matching import asked_interactions, with_known_targets
from scext_lineage._anndata.replicate_means import replicate_means
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._anndata.samples import read_design
from scext_lineage._anndata.signal_input import log_expression, numbered
from scext_lineage._core.signaling.conditions import responses
from scext_lineage._core.signaling.response import Signatures
from scext_lineage._core.statistics.replicates import compare
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._resources.interactions import Interaction
from scext_lineage._resources.tables import Table


def ligand_activity(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    groupby: str,
    reference: str | None = None,
    pathways: Table | None = None,
    targets: Table | None = None,
    batch_key: str | None = None,
    min_cells: int = 3,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key: str = "soptsc",
) -> pd.DataFrame:
    """Score how each ligand's targets respond to a condition in each group, with samples as the replicates.

    The ligand need not be expressed: it may have been added, or come from cells that were not sequenced. Ligands
    share targets, so all are fitted together, and each gets what the others cannot explain.

    Parameters
    ----------
    adata
        Log-normalised expression, best with all genes. No tool needs to have run.
    sample, condition
    groupby
        Column of `obs` with the groups of cells that may respond.
    reference
    pathways, targets
        As in :func:`~scext_lineage.tl.soptsc_signaling`. Default: the pairs scored under `key`, if they are your own
        and have targets, or else :func:`~scext_lineage.datasets.interactions`.
    batch_key
        Column of `obs` with batches that hold samples of both conditions, to adjust for.
    min_cells
        A sample counts for a group only if it has this many of its cells.
    layer, use_raw, gene_symbols, key

    Returns
    -------
    A row for each `group`, `ligand` and `condition`, the highest `score` first: about the mean log fold change of its
    up targets and, negated, its down targets. Then the t `statistic`, `pvalue` and `qvalue`, which are NaN where fewer
    than two samples a side count; `pathway`, `reference`, `n_targets` and `n_cells`. Ligands with the same targets
    have the same values, and count as one test.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata, pairs = sl.datasets.simulate(), sl.datasets.pathways("mouse")
    >>> table = sl.get.ligand_activity(adata, "sample", "condition", groupby="cell_type", pathways=pairs)
    >>> int((table["qvalue"] < 0.05).sum())  # the treatment changes how many cells there are, not their genes
    0
    """
    with running(adata):
        whole_number("min_cells", min_cells, least=1)
        labels, design = groups(adata, groupby), read_design(adata, sample, condition, reference, batch_key)
        source = log_expression(adata, layer, use_raw, gene_symbols)
        rows = _ligands(_interactions(adata, source, pathways, targets, key), source)
        genes, _, pairs = numbered([row._replace(ligand=()) for row in rows])
        model = Signatures([pair[2:4] for pair in pairs])
        bulk = replicate_means(adata, source, genes, design, labels.codes, min_cells)
    tables = []
    for contrast in design.contrasts:
        samples, n = np.r_[contrast.rows, contrast.reference_rows], len(contrast.rows)
        test = partial(compare, paired=contrast.paired, covariates=contrast.covariates)
        for code, group in enumerate(labels.categories):
            effects, chance = responses(bulk.means[samples, code], n, model)
            found = test(effects[:n], effects[n:], least_variance=chance)._asdict()
            names = {"group": group, "condition": contrast.group, "reference": contrast.reference}
            counts = {"n_targets": model.n_targets, "n_cells": bulk.n_cells[samples, code].sum()}
            tables.append(pd.DataFrame(names | found | counts))
    table = pd.concat(tables).rename(columns={"difference": "score"})
    table["qvalue"] = adjust(table["pvalue"].to_numpy())
    ligands = pd.DataFrame([("_".join(row.ligand), row.pathway) for row in rows], columns=["ligand", "pathway"])
    ligands["signature"] = [model.numbers[pair[2:4]] for pair in pairs]
    table = ligands.join(table, on="signature").astype({"group": labels.dtype})
    columns = ["group", "ligand", "score", "statistic", "pvalue", "qvalue", "pathway", "condition", "reference"]
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)[[*columns, *counts]]


def _interactions(
    adata: AnnData, source: Expression, pathways: Table | None, targets: Table | None, key: str
) -> list[Interaction]:
    if pathways is None and targets is None and (key != "soptsc" or key in store.keys_of(adata, "soptsc_signaling")):
        entry = store.read(adata, "soptsc_signaling", key)
        rows = interactions_in(entry["interactions"])
        if entry["params"]["pathways"] == "own" and any(row.up or row.down for row in rows):
            return rows
    return asked_interactions(pathways, targets, source)


def _ligands(rows: list[Interaction], source: Expression) -> list[Interaction]:
    """Return a row for each ligand that has targets in the data, with those of all its pairs. Present ones go first."""
    known, by_ligand = set(source.genes), dict[tuple[str, ...], list[Interaction]]()
    for row in with_known_targets(rows, source):
        by_ligand.setdefault(row.ligand, []).append(row)
    found = []
    for ligand, own in by_ligand.items():
        up, down = (set().union(*{row[sign] for row in own}) for sign in (3, 4))
        if up ^ down:
            found.append(Interaction(own[0].pathway, ligand, (), tuple(sorted(up - down)), tuple(sorted(down - up))))
    if not found:
        raise ValueError(
            f"No ligand has a target in adata.{source.name}. Give `pathways` the columns `up` and `down`, pass "
            "`targets`, or leave both out for the public table."
        )
    return sorted(found, key=lambda row: not known.issuperset(row.ligand))
