"""Genes whose trend differs between conditions."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.expression import expression, gene_mask
from scext_lineage._anndata.normalised import LARGEST_PANEL, require_normalised, untransformed_block
from scext_lineage._anndata.running import running
from scext_lineage._anndata.samples import Contrast, read_design
from scext_lineage._anndata.trajectory import Trajectory, read_trajectory
from scext_lineage._core.statistics.bins import BINS_PER_PATH, MOST_STAGES, Bins, bin_cells
from scext_lineage._core.statistics.conditions import Model, condition_effects, shared_stages, tree_windows
from scext_lineage._core.statistics.pseudobulk import pseudobulk
from scext_lineage._core.statistics.replicates import nuisance
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._text import messages
from scext_lineage.get._genes import ranked

CELLS_PER_BIN = 20
"""A cell is set against the mean of its bin, of which it must be only a small part."""
CELLS_PER_SAMPLE = 5
"""The cells that the average sample has at a stage, at least."""
MOST_SUMS = 400_000_000
LEAST_OVERLAP = 0.5


def condition_genes(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    reference: str | None = None,
    batch_key: str | None = None,
    path: routes.Paths = None,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Find the genes whose trend differs between conditions, with samples as the replicates.

    Cells are compared only with cells at the same place on the tree, so a condition that merely moves cells changes
    no gene: :func:`~scext_lineage.get.shift_test` finds that. A gene may differ everywhere, on one branch or at one
    stage. The same samples in both conditions are paired. See :doc:`/methods/trends`.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    sample, condition, reference, batch_key, path, start, key, layer, use_raw, mask_var, gene_symbols

    Returns
    -------
    One row for each condition and gene, the most significant first. A gene seen in too few cells has NaN.

    `group`, `reference`, `names`
        The two conditions and the gene.
    `pvalue`, `qvalue`
        For a difference anywhere, and its Benjamini-Hochberg adjustment within the condition.
    `branch`, `first`, `last`
        Where the evidence is strongest: the branch on which that stretch begins, and the pseudotimes of its first
        and last stage.
    `log2_fold_change`, `statistic`
        The difference in that stretch, and its t. For values without a ratio, such as z-scores and cytometry's,
        `effect` in the data's own units takes the place of `log2_fold_change`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> table = sl.get.condition_genes(adata, "sample", "condition")
    >>> int((table["qvalue"] < 0.01).sum())  # the treatment changes how many cells there are, not their genes
    0
    """
    trajectory = read_trajectory(adata, key)
    design = read_design(adata, sample, condition, reference, batch_key)
    trajectory = routes.among(trajectory, design.codes >= 0)
    paths = list(routes.paths(trajectory, path, start).values())
    bins, _ = bin_cells(trajectory.pseudotime, routes.branch_codes(trajectory), paths).joined(1, CELLS_PER_BIN)
    n_bins = max(len(bins.along(route)) for route in paths)
    width = -(-min(n_bins, BINS_PER_PATH) // MOST_STAGES)
    stages, parts = bins.joined(width, CELLS_PER_SAMPLE * len(design.table))
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    require_normalised(source)
    columns = gene_mask(adata, mask_var, source)
    if (n_sums := len(parts) * len(design.table) * len(source.genes)) > MOST_SUMS:
        raise ValueError(
            f"{len(parts):,} stages, {len(design.table):,} samples and {len(source.genes):,} genes make {n_sums:,} "
            f"sums, over the limit of {MOST_SUMS:,}. Test one `path` at a time."
        )
    panel = len(source.genes) <= LARGEST_PANEL
    relative = source.scale != "centred" and (not panel or "log1p" in adata.uns)
    stage_of_bin = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    with running(adata):
        # All genes are read: the others give the samples' size factors, and steady the variances of those tested.
        blocks = (untransformed_block(adata, source, block) if relative else block for _, block in source.chunks())
        bulk = pseudobulk(blocks, len(source.genes), bins, stage_of_bin, design.codes, counted=relative)
    tables = []
    for contrast in design.contrasts:
        model = _model(contrast)
        shared = shared_stages(bulk, model)
        _check_overlap(contrast, np.isin(stage_of_bin, shared), bulk.sizes)
        windows = [shared[window] for window in tree_windows(stages.branch[shared], paths)]
        found = condition_effects(bulk, windows, model, relative=relative, normalise=relative and not panel)
        values = {"group": contrast.group, "reference": contrast.reference, "names": source.genes}
        values |= {"log2_fold_change" if relative else "effect": found.effect, "statistic": found.statistic}
        table = pd.DataFrame(values | {"pvalue": found.pvalue, "qvalue": np.nan})
        table = table.join(_places(trajectory, stages, windows).reindex(found.window).reset_index(drop=True))
        table = table if columns is None else table.iloc[columns]
        tables.append(table.assign(qvalue=adjust(table["pvalue"].to_numpy())))
    return ranked(tables, "pvalue", ascending=True)


def _model(contrast: Contrast) -> Model:
    samples = np.r_[contrast.rows, contrast.reference_rows]
    known = nuisance(len(samples), contrast.paired, contrast.covariates)
    return Model(samples, np.arange(len(samples)) < len(contrast.rows), known)


def _check_overlap(contrast: Contrast, shared_bins: np.ndarray, sizes: np.ndarray) -> None:
    sides = [sizes[:, rows].sum(axis=1) for rows in (contrast.rows, contrast.reference_rows)]
    overlap = max(side[shared_bins].sum() / max(side.sum(), 1) for side in sides)
    if overlap < LEAST_OVERLAP:
        problem = (
            f"{1 - overlap:.0%} of the cells lie where the trajectory holds only one of {contrast.group!r} and "
            f"{contrast.reference!r}, and cannot be compared. Fit it to the cells of both, on an embedding in which "
            "they are integrated (`use_rep`)."
        )
        if overlap == 0:
            raise ValueError(problem)
        messages.warn(problem)


def _places(trajectory: Trajectory, stages: Bins, windows: list[np.ndarray]) -> pd.DataFrame:
    first = np.array([window[stages.time[window].argmin()] for window in windows])
    last = [stages.time[window].max() for window in windows]
    branches = trajectory.branch.categories[stages.branch[first]]
    return pd.DataFrame({"branch": branches, "first": stages.time[first], "last": last})
