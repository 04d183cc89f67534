"""Genes grouped by the shape of their trend over the whole tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata import routes
from scext_lineage._anndata.expression import Expression, expression
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.geometry.groups import indicator
from scext_lineage._core.statistics.bins import bin_cells, tree_stages
from scext_lineage._core.statistics.differences import group_differences
from scext_lineage._core.statistics.modules import find_modules, trend_shapes
from scext_lineage._core.statistics.moments import group_moments
from scext_lineage._core.statistics.significance import SIGNIFICANCE, adjust
from scext_lineage._text.messages import listed
from scext_lineage.get._genes import gene_moments
from scext_lineage.get._trends import fit_trends

DEFAULT_GENES = 2000
MOST_GENES = 10_000
LEAST_SIGNAL = 4
"""A trend with this many times its noise's variance correlates at 0.87 with the true one, so it can be placed."""


def gene_modules(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    *,
    n_modules: int | None = None,
    path: routes.Paths = None,
    start: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Group genes by the shape of their trend across the branches.

    Genes of one module rise and fall at the same places of the tree, whatever their level. Two genes that rise
    equally late, but on different branches, are in different modules.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    genes
        Up to 10,000 genes to group. Default: those whose trend stands clear of its noise, at most 2,000.
    n_modules
        Number of modules. Default: as many as leave no two shapes with a correlation above 0.75.
    path, start, key, layer, use_raw
    mask_var
        Genes to choose from: a boolean array, or the name of such a column of `var`. Default: all.
    gene_symbols

    Returns
    -------
    One row a gene, each module's strongest genes first.

    `names`, `module`
        The gene and its module. Modules are called "0", "1" and so on, from the root outwards.
    `correlation`
        Of the gene's trend with the module's.
    `effect`
        How far the gene rises from the module's lowest stage to its highest, in the data's own units.
    `branch`, `peak`
        The branch and the pseudotime at which the module is highest.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> modules = sl.get.gene_modules(adata).set_index("names")["module"]
    >>> modules["Wnt4"] == modules["Id1"] != modules["Lgr5"]
    True
    """
    trajectory = read_trajectory(adata, key)
    paths = list(routes.paths(trajectory, path, start).values())
    stages, _ = tree_stages(bin_cells(trajectory.pseudotime, routes.branch_codes(trajectory), paths))
    if len(stages.sizes) < 3:
        raise ValueError("These paths hold too few cells to tell one shape from another. Use more cells or paths.")
    source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    if genes is None:
        names, moments = gene_moments(adata, source, mask_var, stages.codes)
        shapes = trend_shapes(moments)
        clear = (adjust(group_differences(moments).pvalue) < SIGNIFICANCE) & (shapes.signal > LEAST_SIGNAL)
        chosen = np.argsort(np.where(clear, -shapes.signal, 0), kind="stable")[: min(clear.sum(), DEFAULT_GENES)]
        if not len(chosen):
            raise ValueError("No gene changes clearly along the trajectory. Name those to group as `genes`.")
    else:
        if mask_var is not None:
            raise ValueError("Give either `genes` or `mask_var`, not both.")
        names = pd.Index(routes.as_names(genes))
        if not 0 < len(names) <= MOST_GENES:
            raise ValueError(f"`genes` must name from 1 to {MOST_GENES:,} genes, not {len(names):,}.")
        with running(adata):
            blocks = (block for _, block in source.chunks(source.positions(list(names))))
            moments = group_moments(blocks, stages.codes, len(names))
        shapes, chosen = trend_shapes(moments), np.arange(len(names))
        if len(flat := names[shapes.signal == 0]):
            raise ValueError(f"`genes`: these are constant on the trajectory: {listed(flat)}. Leave them out.")
    if n_modules is not None:
        whole_number("n_modules", n_modules, least=1, most=len(chosen))

    labels, centres = find_modules(shapes.profiles[chosen], n_modules)
    levels = centres / np.sqrt(shapes.weights)
    peak, trough = levels.argmax(axis=1), levels.argmin(axis=1)
    # Branch by branch, in the order in which the paths meet them.
    position = pd.Index(pd.unique(np.concatenate(paths))).get_indexer(stages.branch[peak])
    numbers = np.argsort(np.lexsort((stages.time[peak], position)))
    columns = {
        "names": names[chosen],
        "module": pd.Categorical.from_codes(numbers[labels], [str(number) for number in range(len(centres))]),
        "correlation": (shapes.profiles[chosen] * centres[labels]).sum(axis=1),
        "effect": moments.means[peak[labels], chosen] - moments.means[trough[labels], chosen],
        "branch": trajectory.branch.categories[stages.branch[peak[labels]]],
        "peak": stages.time[peak[labels]],
    }
    order = np.lexsort((-columns["effect"] * np.abs(columns["correlation"]), numbers[labels]))
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True)


def module_trends(adata: AnnData, members: Mapping[str, pd.Series], source: Expression, **options: Any) -> pd.DataFrame:
    """Return :func:`~scext_lineage.get.gene_trends`' table for the mean of each set of genes."""
    sizes = np.array([len(genes) for genes in members.values()])
    weights = indicator(np.repeat(np.arange(len(sizes)), sizes)) @ sparse.diags_array(1 / sizes)
    columns = source.positions(list(pd.concat(members.values())))
    return fit_trends(adata, (block @ weights for _, block in source.chunks(columns)), list(members), **options)
