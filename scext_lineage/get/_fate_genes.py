"""Genes that go with a fate before the cells have parted."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.running import running
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.statistics.association import partial_correlations
from scext_lineage._core.statistics.bins import CELLS_PER_STAGE, bin_cells
from scext_lineage._core.statistics.moments import group_moments
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._text.messages import listed, suggestion
from scext_lineage.get._genes import gene_blocks, ranked

LEAST_SPREAD = 1e-4
"""Probabilities that differ by less are equal but for rounding."""


def fate_genes(
    adata: AnnData,
    end: routes.Paths = None,
    *,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Rank genes by how they go with a fate before the fork.

    Among cells that have not yet reached the end state's own branch, and that are at the same stage, each gene is
    correlated with the probability of that fate. A gene that only follows pseudotime therefore scores nothing, nor
    does one that comes on after the fork: :func:`~scext_lineage.get.fork_genes` finds those. The fates come from
    the same expression, so the p-values rank candidates and show no cause.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    end
        End states. Default: every one whose probability differs between the cells before its fork.
    start, key, layer, use_raw, mask_var, gene_symbols

    Returns
    -------
    One row for each end state and gene, from the most in favour of the fate to the most against it.

    `end`, `names`
        The end state and the gene.
    `correlation`, `effect`
        Correlation with the fate's probability at equal stage, and the change in expression for a whole unit of it.
    `statistic`, `pvalue`, `qvalue`
        A z-score, its two-sided p-value, and the Benjamini-Hochberg adjustment within the end state.
    `n_cells`
        Cells before the fork.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> sl.get.fate_genes(adata, "Gamma").shape
    (300, 8)
    """
    trajectory = read_trajectory(adata, key)
    if len(trajectory.ends) < 2:
        raise ValueError("The trajectory has no fork, so all cells have one fate. Use `sl.get.path_genes` for a line.")
    for name in [] if end is None else routes.as_names(end):
        if name not in trajectory.ends:
            raise KeyError(f"`end`: there is no end state {name!r}. {suggestion(name, trajectory.ends)}")
    paths = routes.paths(trajectory, end, start)
    bins = bin_cells(trajectory.pseudotime, routes.branch_codes(trajectory), list(paths.values()))
    bins, _ = bins.joined(1, CELLS_PER_STAGE)
    before = np.column_stack([np.isin(bins.branch, route[:-1]) for route in paths.values()])
    probabilities = trajectory.fates[list(paths)].to_numpy()
    with running(adata):
        of_fates = group_moments([probabilities], bins.codes, len(paths))
    n_cells = bins.sizes @ before
    varied = (of_fates.scatter * before).sum(axis=0) > n_cells * LEAST_SPREAD**2
    if not (varied.any() if end is None else varied.all()):
        raise ValueError(
            f"No cells before the fork differ in their probability of {listed(np.array(list(paths))[~varied])}. "
            "Use `sl.get.fork_genes` for the genes that differ after it."
        )
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    names, blocks = gene_blocks(adata, source, mask_var)
    with running(adata):
        results = partial_correlations(blocks, len(names), bins.codes, probabilities, of_fates, before & varied)
    tables = []
    for name, found, count in zip(np.array(list(paths))[varied], results, n_cells[varied], strict=True):
        columns = {"end": name, "names": names, "correlation": found.correlation, "effect": found.slope}
        columns |= {"statistic": found.statistic, "pvalue": found.pvalue, "qvalue": adjust(found.pvalue)}
        tables.append(pd.DataFrame(columns | {"n_cells": int(count)}))
    return ranked(tables, "statistic")
