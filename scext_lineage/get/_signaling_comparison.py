"""Signaling compared between conditions."""

from collections.abc import Hashable, Iterator
from itertools import chain

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.channels import interactions_in, refuse_long_table
from scext_lineage._anndata.replicate_means import means_along_edges, replicate_means
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._anndata.samples import Contrast, Design, read_design
from scext_lineage._anndata.signal_input import numbered, read_depth
from scext_lineage._anndata.signaling import Inputs, Names, Signaling, read_signaling
from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.parallel import stream
from scext_lineage._core.signaling.by_condition import ByCondition
from scext_lineage._core.signaling.conditions import (
    Changes,
    Study,
    channel_changes,
    compare_channels,
    difference,
    group_responses,
)
from scext_lineage._core.signaling.response import Signatures
from scext_lineage._core.signaling.significance import CLEAR_RESPONSE
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._text.messages import listed
from scext_lineage.get._signaling import Level, chosen_at

SAMPLES_PER_ROW = 10
"""A row of the table takes as much memory as this many samples' values, which on a graph are held for each link."""
MOST_TESTED_VALUES = 20_000_000
"""Samples times channels that are tested at once. A lot's own channels are plenty to moderate their variances."""


def signaling_comparison(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    reference: str | None = None,
    level: Level = "pairs",
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    batch_key: str | None = None,
    min_cells: int = 10,
    key: str = "soptsc",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test each channel between conditions, with samples as the replicates.

    A sample's value joins the ligand in the source, the receptor in the target, and the response of the targets there,
    as in :func:`~scext_lineage.get.ligand_activity`. None depends on the sample's depth or number of cells. The
    t-test is moderated, and paired if the same samples are in both conditions.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with the cells and expression that it saw.
    sample, condition, reference
    level
        A row for each ligand-receptor pair, or for the mean of each pathway's expressed pairs.
    pathway, ligand, receptor
        Test only these.
    batch_key
        Column of `obs` with batches that hold samples of both conditions, to adjust for.
    min_cells
        A sample counts for a channel only if it has this many cells of both groups.
    key
    random_state
        Seed for thinning all conditions to the depth of the shallowest. Only the two strengths depend on it.
    n_jobs

    Returns
    -------
    A row for each channel and condition, the most significant first: the channel's names, `condition`, `reference`,
    their `strength` and `reference_strength`; `logfoldchange` (base 2) and its parts, `ligand_change`,
    `receptor_change` and `target_change`; `has_targets`; and the t `statistic`, `pvalue` and `qvalue`, which are NaN
    where fewer than two samples a side count. Channels that pass the tool's `expr_prop` in neither condition are left
    out.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> table = sl.get.signaling_comparison(adata, "sample", "condition")
    >>> int((table["qvalue"] < 0.05).sum())  # the treatment changes how many cells there are, not how they signal
    0
    """
    result = read_signaling(adata, key)
    chosen, groups = chosen_at(result, level, pathway, ligand, receptor), result.groups
    whole_number("min_cells", min_cells, least=1)
    design = read_design(adata, sample, condition, reference, batch_key)
    held = len(design.table) // SAMPLES_PER_ROW if "graph_checksum" in result.entry else 0
    n_rows = len(chosen) * len(groups) ** 2 * max(len(design.contrasts), held)
    sizes = f"{len(chosen):,} pairs, {len(groups):,} groups and {len(design.table):,} samples"
    refuse_long_table(n_rows, sizes, "Choose fewer pairs with `pathway`, `ligand` or `receptor`.")
    with running(adata, n_jobs):
        inputs, rng = result.inputs(chosen), stream(seed_from(random_state))
        by_condition = _by_condition(result, inputs, design, rng)
        study = _study(result, inputs, chosen, design, min_cells)
        names = list(design.table["condition"].cat.categories)
        tables = (_compared(result, chosen, level, study, by_condition, names, own) for own in design.contrasts)
        return _by_pvalue([dict(lot.items()) for lot in chain.from_iterable(tables)])


def _by_pvalue(lots: list[dict[Hashable, pd.Series]]) -> pd.DataFrame:
    """Join and sort the lots a column at a time, using them up, since the table may take a good part of the memory."""
    pvalue = np.concatenate([lot["pvalue"] for lot in lots])
    order = np.argsort(pvalue, kind="stable")
    qvalue = adjust(pvalue)[order]
    columns = {
        name: pd.concat([lot.pop(name) for lot in lots], ignore_index=True).array[order] for name in list(lots[0])
    }
    return pd.DataFrame(columns | {"qvalue": qvalue}, copy=False)


def _study(result: Signaling, inputs: Inputs, chosen: pd.DataFrame, design: Design, min_cells: int) -> Study:
    # All the scored targets are fitted, so that a channel's response does not depend on which others are chosen.
    targets, _, every = numbered([row._replace(ligand=(), receptor=()) for row in interactions_in(result.chosen())])
    partners, _, pairs = numbered([row._replace(up=(), down=()) for row in interactions_in(chosen)])
    genes, source = list(dict.fromkeys(partners + targets)), inputs.reader.source
    bulk = replicate_means(result.adata, source, genes, design, result.labels.codes, min_cells)
    sending = receiving = bulk.means[..., : len(partners)]
    if inputs.graph is not None:
        contacts = inputs.graph.contacts(result.labels.codes[inputs.cells])[0]
        sending = means_along_edges(result.adata, source, partners, design, inputs.cells, contacts, bulk)
    model = Signatures(pair[2:4] for pair in every if pair.up or pair.down) if targets else None
    signature = np.array([-1 if model is None else model.numbers.get(every[own][2:4], -1) for own in chosen.index])
    responding = bulk.means[..., pd.Index(genes).get_indexer(targets)]
    return Study(sending, receiving, bulk.noise[..., : len(partners)], responding, pairs, model, signature)


def _by_condition(result: Signaling, inputs: Inputs, design: Design, rng: np.random.Generator) -> ByCondition:
    reader, conditions = inputs.reader, design.table["condition"].cat
    own = np.append(conditions.codes, -1)[design.codes[inputs.cells]]
    if unscored := [name for number, name in enumerate(conditions.categories) if number not in own]:
        raise ValueError(f"No cell of {listed(unscored)} was scored. Run `sl.tl.soptsc_signaling` on all conditions.")
    codes, depth = result.labels.codes[inputs.cells], read_depth(reader.source, reader.kept)
    found = ByCondition(reader.pairs, codes, own, depth, inputs.graph)
    for levels, numbers in inputs.rounds():
        found.add(levels, numbers, rng)
    return found


def _compared(
    result: Signaling,
    chosen: pd.DataFrame,
    level: Level,
    study: Study,
    by_condition: ByCondition,
    conditions: list[str],
    contrast: Contrast,
) -> Iterator[pd.DataFrame]:
    samples, n = np.r_[contrast.rows, contrast.reference_rows], len(contrast.rows)
    both, expr_prop = [conditions.index(name) for name in contrast[:2]], result.entry["params"]["expr_prop"]
    found = group_responses(study, samples, n)
    responds = (difference(found.effects, n) ** 2 > CLEAR_RESPONSE**2 * found.chance_variance).T
    passes = np.any([by_condition.passes(own, responds, expr_prop) for own in both], axis=0)
    names, strengths = chosen.loc[:, :"receptor"], np.array([by_condition.strength(own) for own in both])
    member = np.arange(len(chosen))
    if level == "pathways":
        member, pathways = pd.factorize(chosen["pathway"])
        names = pd.DataFrame({"pathway": pathways})
        strengths = np.stack([strengths[:, member == own].mean(axis=1) for own in range(len(names))], axis=1)
    n_lots, links = 1 + passes.sum() * len(samples) // MOST_TESTED_VALUES, np.arange(passes[0].size)
    for lot in range(n_lots):
        channels = np.nonzero(passes & (links % n_lots == lot).reshape(passes[0].shape))
        changes, has_targets = channel_changes(study, samples, n, found, channels), study.signature[channels[0]] >= 0
        if level == "pathways":
            places = np.ravel_multi_index((member[channels[0]], *channels[1:]), strengths.shape[1:])
            places, joined = np.unique(places, return_inverse=True)
            channels, has_targets = np.unravel_index(places, strengths.shape[1:]), np.bincount(joined, has_targets) > 0
            if len(places):
                changes = Changes._make(group_means(own.T, joined).T for own in changes)
        test = compare_channels(changes, n, contrast.paired, contrast.covariates)
        columns = {
            "source": pd.Categorical.from_codes(channels[1], result.groups),
            "target": pd.Categorical.from_codes(channels[2], result.groups),
            "condition": contrast.group,
            "reference": contrast.reference,
            "strength": strengths[0][channels],
            "reference_strength": strengths[1][channels],
            "logfoldchange": test.difference,
            **dict(zip(("ligand_change", "receptor_change", "target_change"), changes.parts, strict=True)),
            "has_targets": has_targets,
            "statistic": test.statistic,
            "pvalue": test.pvalue,
        }
        yield names.astype("category").iloc[channels[0]].assign(**columns)
