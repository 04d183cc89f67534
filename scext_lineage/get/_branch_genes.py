"""Genes that change along a path, and genes that differ between the arms of a fork."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._anndata.normalised import untransformed
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.statistics.bins import Bins, bin_cells, stages, tree_stages
from scext_lineage._core.statistics.differences import Differences, group_differences, time_correlation
from scext_lineage._core.statistics.moments import Moments
from scext_lineage._core.statistics.significance import SIGNIFICANCE, adjust
from scext_lineage._core.statistics.specificity import Specificity, path_specificity
from scext_lineage.get._genes import gene_moments, ranked

PSEUDOCOUNT = 1e-9
"""As in `sc.tl.rank_genes_groups`, so that fold changes agree with it."""


def path_genes(
    adata: AnnData,
    path: routes.Paths = None,
    *,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Rank genes by how they change along each path: those particular to it, beside those it shares.

    A path's cells are cut into up to eight consecutive stages of about equal size, and a likelihood-ratio test asks
    whether the stages' means differ. The trajectory was fitted to the same cells, so the p-values rank and screen
    genes but cannot show that the path is real: see :doc:`/methods/trends`.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    path, start, key, layer, use_raw, mask_var, gene_symbols

    Returns
    -------
    One row for each path and gene. Particular genes, by `specificity`, take turns with shared ones, by `scores`, so
    that a path's first rows hold the best of both.

    `group`, `names`
        The path and the gene.
    `scores`
        Square root of the test statistic.
    `logfoldchanges`, `difference`
        Last stage against first: as log2 ratio (NaN for z-scores), and in the data's own units.
    `pvals`, `pvals_adj`
        P-value, and its Benjamini-Hochberg adjustment within the path.
    `pct_nz_group`, `pct_nz_reference`
        Share of cells with a non-zero value in the last and in the first stage.
    `variance_explained`
        Share of the gene's variance that lies between the stages.
    `correlation`
        Pearson correlation with pseudotime.
    `peak`
        Mean pseudotime of the stage with the highest expression.
    `particular`
        Whether the gene changes significantly, and is clearly higher on the path's last branch than on other paths.
    `specificity`
        How much higher, in standard deviations. NaN if there is no other path.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> changing = sl.get.path_genes(adata).query("pvals_adj < 0.01")
    >>> "Lgr5" in set(changing.query("correlation < 0")["names"])
    True
    """
    trajectory = read_trajectory(adata, key)
    paths = routes.paths(trajectory, path, start)
    rivals = routes.rival_paths(trajectory)
    bins = bin_cells(trajectory.pseudotime, routes.branch_codes(trajectory), [*paths.values(), *rivals])
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    names, moments = gene_moments(adata, source, mask_var, bins.codes)
    tables = []
    for (name, route), own in zip(paths.items(), _specificity(bins, moments, paths.values(), rivals), strict=True):
        along = bins.along(route)
        parts = [along[part] for part in stages(moments.sizes[along])]
        staged = moments.pooled(parts)
        found = group_differences(staged)
        stage_time = np.array([np.average(bins.time[part], weights=moments.sizes[part]) for part in parts])
        columns = {"group": name, "names": names, "scores": np.sqrt(found.deviance)}
        columns |= _last_against_first(adata, source, staged, found) | {
            "correlation": time_correlation(bins.time[along], moments.take(along), found.spread),
            "peak": stage_time[staged.means.argmax(axis=0)],
        }
        table = pd.DataFrame(columns)
        tables.append(_in_turns(table.assign(particular=own.particular & changing(table), specificity=own.lead)))
    return pd.concat(tables, ignore_index=True)


def fork_genes(
    adata: AnnData,
    arms: Sequence[str] | None = None,
    *,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Rank genes by how they differ between the arms of a fork.

    An arm is all its cells from the fork onwards. The test is that of :func:`~scext_lineage.get.path_genes`, and so
    is the caution: it describes a fork, and cannot show that the fork is real.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    arms
        Two end states or branches: the first is compared with the second, from where their paths part.
        Default: each arm of every fork, against that fork's other arms.
    key, layer, use_raw, mask_var, gene_symbols

    Returns
    -------
    One row for each arm and gene, from most raised to most lowered.

    `group`, `reference`, `names`
        The arm, what it is compared with, and the gene.
    `scores`
        Signed square root of the test statistic: a z-score.
    `logfoldchanges`, `difference`
        Arm against reference: as log2 ratio (NaN for z-scores), and in the data's own units.
    `pvals`, `pvals_adj`
        Two-sided p-value, and its Benjamini-Hochberg adjustment within the arm.
    `pct_nz_group`, `pct_nz_reference`
        Share of cells with a non-zero value.
    `variance_explained`
        Share of the gene's variance that lies between the two sides.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> raised = sl.get.fork_genes(adata).query("pvals_adj < 0.01 and logfoldchanges > 1")
    >>> "Wnt4" in set(raised["names"])
    True
    """
    trajectory = read_trajectory(adata, key)
    forks = routes.forks(trajectory, arms)
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    names, moments = gene_moments(adata, source, mask_var, routes.branch_codes(trajectory), len(trajectory.parent))
    tables = []
    for fork in forks:
        sides = moments.pooled([fork.reference_branches, fork.branches])
        found = group_differences(sides)
        effects = _last_against_first(adata, source, sides, found)
        scores = np.sign(effects["difference"]) * np.sqrt(found.deviance)
        columns = {"group": fork.group, "reference": fork.reference, "names": names, "scores": scores}
        tables.append(pd.DataFrame(columns | effects))
    return ranked(tables, "scores")


def changing(table: pd.DataFrame) -> pd.Series:
    """Tell the rows of a table of genes that are significant."""
    return table["pvals_adj"] < SIGNIFICANCE


def _specificity(
    bins: Bins, moments: Moments, paths: Iterable[np.ndarray], rivals: list[np.ndarray]
) -> list[Specificity]:
    staged, parts = tree_stages(bins)
    own = [staged.along(route[-1:]) for route in paths]
    return path_specificity(moments.pooled(parts), [staged.along(route) for route in rivals], own)


def _in_turns(table: pd.DataFrame) -> pd.DataFrame:
    """Order a path's genes: the best particular one, the best shared one, and so on; then those that do not change."""
    strength = table["specificity"].where(table["particular"], table["scores"])
    turn = strength.groupby(table["particular"]).rank(ascending=False, method="first")
    return table.iloc[np.lexsort((~table["particular"], turn, ~changing(table)))]


def _last_against_first(adata: AnnData, source: Expression, moments: Moments, found: Differences) -> dict[str, Any]:
    means, shares = moments.means[[0, -1]], moments.nonzero_shares
    levels = np.maximum(untransformed(adata, source, means), 0) + PSEUDOCOUNT
    return {
        "logfoldchanges": np.log2(levels[1] / levels[0]),
        "pvals": found.pvalue,
        "pvals_adj": adjust(found.pvalue),
        "pct_nz_group": shares[-1],
        "pct_nz_reference": shares[0],
        "difference": means[1] - means[0],
        "variance_explained": found.explained,
    }
