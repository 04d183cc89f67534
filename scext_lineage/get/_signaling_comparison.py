"""Signaling compared between conditions."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.running import RandomState, running, seed_from, whole_number
from scext_lineage._anndata.samples import Contrast, read_design
from scext_lineage._anndata.signaling import Names, channel_table, read_signaling, refuse_long_table
from scext_lineage._core.parallel import stream
from scext_lineage._core.signaling.samples import compare_strengths, sample_strengths
from scext_lineage._core.statistics.significance import adjust
from scext_lineage.get._signaling import Level, chosen_at

SAMPLES_PER_ROW = 10
"""A row of the table takes as much memory as this many samples' strengths."""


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
    min_cells: int = 10,
    key: str = "soptsc",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test each channel's strength between conditions, with samples as the replicates.

    Each sample is scored on its own, so cells signal only within it. The test is a t-test of the samples' log
    strengths, paired if the same samples are in both conditions. Where one condition's samples hold more cells of a
    group, they are thinned to match the other's: few cells often miss a rare signal, which would seem weaker.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with the cells and expression that it saw.
    sample
        Column of `obs` with the animals, donors or cultures.
    condition
        Column of `obs` with the conditions.
    reference
        The condition that each other one is set against. Default: the first.
    level
        A row for each ligand-receptor pair, or for each pathway's consensus.
    pathway, ligand, receptor
        Test only these.
    min_cells
        A sample counts for a channel only if it has this many cells of both groups.
    key
        The `key_added` of the tool's call.
    random_state
        Seed for thinning the groups.
    n_jobs
        Threads, or -1 for all cores. It does not change the result. Default: `sc.settings.n_jobs`.

    Returns
    -------
    A row for each channel and condition, the most significant first: the channel's names, `condition`, `reference`,
    the samples' mean `strength` and `reference_strength`, `logfoldchange` (base 2, shrunk by an offset), the t
    `statistic`, `pvalue` and `qvalue`. The last three are NaN where fewer than two samples a side count. Channels
    without signal in any sample are left out.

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
    design = read_design(adata, sample, condition, reference)
    n_rows = len(chosen) * len(groups) ** 2 * max(len(design.contrasts), len(design.table) // SAMPLES_PER_ROW)
    sizes = f"{len(chosen):,} pairs, {len(groups):,} groups and {len(design.table):,} samples"
    refuse_long_table(n_rows, sizes, "Choose fewer pairs with `pathway`, `ligand` or `receptor`.")
    names = chosen[["pathway", "ligand", "receptor"]] if level == "pairs" else chosen[["pathway"]].drop_duplicates()
    rng, tables = stream(seed_from(random_state)), []
    with running(adata, n_jobs):
        cells, levels, pairs, graph = result.inputs(chosen)
        codes, samples = result.labels.codes[cells].astype(np.intp), design.codes[cells]
        for contrast in design.contrasts:
            sides = [
                [np.flatnonzero(samples == row) for row in rows] for rows in (contrast.rows, contrast.reference_rows)
            ]
            strengths = sample_strengths(levels, pairs, graph, codes, sides, rng, min_cells=min_cells)
            if level == "pathways":
                strengths = np.stack(
                    [strengths[:, chosen["pathway"] == name].mean(axis=1) for name in names["pathway"]], 1
                )
            tables.append(_compared(strengths.reshape(len(strengths), -1), contrast, names, groups))
    table = pd.concat(tables)
    if table[["strength", "reference_strength"]].isna().all(axis=None):
        raise ValueError(f"No sample has {min_cells} cells of any group. Lower `min_cells`, or use coarser groups.")
    table = table[(table["strength"] > 0) | (table["reference_strength"] > 0)]
    return table.assign(qvalue=adjust(table["pvalue"].to_numpy())).sort_values("pvalue", ignore_index=True)


def _compared(strengths: np.ndarray, contrast: Contrast, names: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
    count = len(contrast.rows)
    found, own, other = compare_strengths(strengths[:count], strengths[count:], paired=contrast.paired)
    values = {"strength": own, "reference_strength": other, "logfoldchange": found.difference}
    values |= {"statistic": found.statistic, "pvalue": found.pvalue}
    table = channel_table(names, groups, values)
    table.insert(table.shape[1] - len(values), "condition", contrast.group)
    table.insert(table.shape[1] - len(values), "reference", contrast.reference)
    return table
