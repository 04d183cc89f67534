"""Signaling compared between conditions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.channels import interactions_in, refuse_long_table
from scext_lineage._anndata.pseudobulk import Pseudobulk, pseudobulk
from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._anndata.samples import Contrast, Design, read_design
from scext_lineage._anndata.signal_input import linear_sums, numbered, read_depth
from scext_lineage._anndata.signaling import Inputs, Names, Signaling, read_signaling
from scext_lineage._core.geometry.groups import group_means
from scext_lineage._core.parallel import stream
from scext_lineage._core.signaling import conditions
from scext_lineage._core.signaling.levels import Pair
from scext_lineage._core.signaling.response import Signatures
from scext_lineage._core.signaling.significance import CLEAR_RESPONSE, expressed
from scext_lineage._core.statistics.replicates import compare
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._text.messages import listed
from scext_lineage.get._signaling import Level, chosen_at

SAMPLES_PER_ROW = 10
"""A row of the table takes as much memory as this many samples' values."""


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
    t-test is paired if the same samples are in both conditions.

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
    n_rows = len(chosen) * len(groups) ** 2 * max(len(design.contrasts), len(design.table) // SAMPLES_PER_ROW)
    sizes = f"{len(chosen):,} pairs, {len(groups):,} groups and {len(design.table):,} samples"
    refuse_long_table(n_rows, sizes, "Choose fewer pairs with `pathway`, `ligand` or `receptor`.")
    with running(adata, n_jobs):
        study = _study(result, chosen, design, min_cells, stream(seed_from(random_state)))
        tables = [_compared(result, chosen, level, study, contrast) for contrast in design.contrasts]
    table = pd.concat(tables)
    return table.assign(qvalue=adjust(table["pvalue"].to_numpy())).sort_values("pvalue", ignore_index=True)


class _Study(NamedTuple):
    """What all contrasts share. `sending`, `receiving` and `targets` are replicates by groups by genes."""

    conditions: list[str]
    by_condition: conditions.ByCondition
    pairs: list[Pair]
    sending: np.ndarray
    receiving: np.ndarray
    targets: np.ndarray
    model: Signatures | None
    signature: np.ndarray
    """Each chosen pair's number in the model, or -1."""


def _study(result: Signaling, chosen: pd.DataFrame, design: Design, min_cells: int, rng: np.random.Generator) -> _Study:
    inputs, condition = result.inputs(chosen), design.table["condition"].cat
    reader, replicate = inputs.reader, design.codes[inputs.cells]
    own = np.append(condition.codes, -1)[replicate]
    if unscored := [name for number, name in enumerate(condition.categories) if number not in own]:
        raise ValueError(f"No cell of {listed(unscored)} was scored. Run `sl.tl.soptsc_signaling` on all conditions.")
    # All the scored targets are fitted, so that a channel's response does not depend on which others are chosen.
    targets, _, every = numbered([row._replace(ligand=(), receptor=()) for row in interactions_in(result.chosen())])
    partners, _, pairs = numbered([row._replace(up=(), down=()) for row in interactions_in(chosen)])
    genes = list(dict.fromkeys(partners + targets))
    bulk = pseudobulk(result.adata, reader.source, genes, design, result.labels.codes, min_cells)
    codes, depth = result.labels.codes[inputs.cells], read_depth(reader.source, reader.kept)
    by_condition = conditions.ByCondition(reader.pairs, codes, own, depth, inputs.graph)
    for levels, numbers in inputs.rounds():
        by_condition.add(levels, numbers, rng)
    model = Signatures(pair[2:4] for pair in every if pair.up or pair.down) if targets else None
    receiving = bulk.means[..., : len(partners)]
    return _Study(
        list(condition.categories),
        by_condition,
        pairs,
        receiving if inputs.graph is None else _along_edges(result, inputs, replicate, partners, bulk),
        receiving,
        bulk.means[..., pd.Index(genes).get_indexer(targets)],
        model,
        np.array([-1 if model is None else model.numbers.get(every[number][2:4], -1) for number in chosen.index]),
    )


def _along_edges(
    result: Signaling, inputs: Inputs, replicate: np.ndarray, genes: list[str], bulk: Pseudobulk
) -> np.ndarray:
    """Return replicates by links by genes: what the mean cell of the source offers its neighbours in the target."""
    n_replicates, n_groups = bulk.n_cells.shape
    edges = inputs.graph.contacts(result.labels.codes[inputs.cells])[0].tocoo()  # type: ignore[union-attr]
    used, sets = replicate[edges.row] >= 0, replicate[edges.row] * n_groups**2 + edges.col
    shape = result.adata.n_obs, n_replicates * n_groups**2
    weights = sparse.csr_array((edges.data[used], (inputs.cells[edges.row[used]], sets[used])), shape)
    sums = linear_sums(result.adata, inputs.reader.source, genes, weights).reshape(n_replicates, n_groups**2, -1)
    return sums / np.where(np.isnan(bulk.means[..., 0]), np.nan, bulk.n_cells).repeat(n_groups, axis=1)[..., None]


def _compared(result: Signaling, chosen: pd.DataFrame, level: Level, study: _Study, contrast: Contrast) -> pd.DataFrame:
    samples, n, n_groups = np.r_[contrast.rows, contrast.reference_rows], len(contrast.rows), len(result.groups)
    effects, responds = _responses(study, samples, n)
    both, seen = [study.conditions.index(name) for name in (contrast.group, contrast.reference)], study.by_condition
    passes = np.zeros((len(chosen), n_groups, n_groups), bool)
    for own in both:
        least = result.entry["params"]["expr_prop"]
        found = expressed(seen.screens[own].pairs, seen.genes, seen.shares[own], seen.sizes[own], responds, least)
        passes |= found.sends[:, :, None] & found.receives[:, None]
    pair, source, target = np.nonzero(passes)
    link = source if study.sending.shape[1] == n_groups else source * n_groups + target
    sent = conditions.of_complexes(study.sending[samples], n, [own.ligand for own in study.pairs], pair, link)
    received = conditions.of_complexes(study.receiving[samples], n, [own.receptor for own in study.pairs], pair, target)
    response = effects[:, target, study.signature[pair]]
    values, changes = (
        sent + received + response,
        np.array(
            [
                conditions.log2_fold_change(sent, n),
                conditions.log2_fold_change(received, n),
                (conditions.sample_mean(response[:n]) - conditions.sample_mean(response[n:])) / np.log(2),
                study.signature[pair] >= 0,
            ]
        ),
    )
    names, strengths = chosen[["pathway", "ligand", "receptor"]], np.array([seen.strength(own) for own in both])
    if level == "pathways":
        member, pathways = pd.factorize(chosen["pathway"])
        names = pd.DataFrame({"pathway": pathways})
        strengths = np.stack([strengths[:, member == own].mean(axis=1) for own in range(len(names))], axis=1)
        channels, joined = np.unique((member[pair] * n_groups + source) * n_groups + target, return_inverse=True)
        pair, source, target = np.unravel_index(channels, strengths.shape[1:])
        if len(channels):
            values, changes = (group_means(own.T, joined).T for own in (values, changes))
    test = compare(values[:n], values[n:], paired=contrast.paired, covariates=contrast.covariates)
    return (
        names.astype("category")
        .iloc[pair]
        .assign(
            source=pd.Categorical.from_codes(source, result.groups),
            target=pd.Categorical.from_codes(target, result.groups),
            condition=contrast.group,
            reference=contrast.reference,
            **dict(zip(("strength", "reference_strength"), strengths[:, pair, source, target], strict=True)),
            logfoldchange=changes[:3].sum(axis=0),
            **dict(zip(("ligand_change", "receptor_change", "target_change"), changes[:3], strict=True)),
            has_targets=changes[3] > 0,
            statistic=test.statistic,
            pvalue=test.pvalue,
        )
    )


def _responses(study: _Study, samples: np.ndarray, n_treated: int) -> tuple[np.ndarray, np.ndarray]:
    """Return samples by groups by signatures, with zeros last for none; and pairs by groups that clearly respond."""
    n_groups, n_signatures = study.targets.shape[1], 0 if study.model is None else len(study.model.numbers)
    effects, clear = np.zeros((len(samples), n_groups, n_signatures + 1)), np.zeros((n_signatures + 1, n_groups), bool)
    if study.model is not None:
        for group in range(n_groups):
            own, chance = conditions.responses(study.targets[samples, group], n_treated, study.model)
            change = conditions.sample_mean(own[:n_treated]) - conditions.sample_mean(own[n_treated:])
            effects[:, group, :-1], clear[:-1, group] = own, change**2 > CLEAR_RESPONSE**2 * chance
    return effects, clear[study.signature]
