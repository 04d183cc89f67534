"""Smoothed expression along the paths of a trajectory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._anndata.values import cell_values
from scext_lineage._core.geometry.groups import members
from scext_lineage._core.statistics.bins import CELLS_PER_STAGE, bin_cells
from scext_lineage._core.statistics.curves import fit_curves, time_grid
from scext_lineage._core.statistics.moments import group_moments

MOST_ROWS = 50_000_000
MOST_GROUPS = 500


def gene_trends(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    groupby: str | None = None,
    path: routes.Paths = None,
    start: str | None = None,
    key: str | None = None,
    n_points: int = 100,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Smooth genes along pseudotime, on each path from the root to an end state.

    Each curve is a penalised spline, as smooth as cross-validation finds best for that gene. Its band is a
    pointwise 95% interval for the mean, given the cells' places on the trajectory.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    genes
        Genes, or numeric columns of `obs`.
    groupby
        Column of `obs`, such as the conditions: each of its groups gets curves of its own, on the same pseudotime.
    path, start, key
    n_points
        Points on each curve.
    layer, use_raw, gene_symbols

    Returns
    -------
    One row a point: `name` (the gene), `path`, `pseudotime`, `mean`, the band from `lower` to `upper`, and `gap`,
    which marks a long stretch without cells, crossed by a straight line. With `groupby` there is also `group`; one
    with fewer than ten cells on a path has no curve there.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
    >>> trends = sl.get.gene_trends(adata, ["Wnt4", "Lgr5"])
    >>> list(trends.columns)
    ['name', 'path', 'pseudotime', 'mean', 'lower', 'upper', 'gap']
    """
    names = routes.as_names(genes)
    if not names:
        raise ValueError("`genes` is empty. Name at least one gene.")
    columns = cell_values(adata, [name for name in names if name in adata.obs], gene_symbols=gene_symbols)
    for name, values in columns.items():
        if isinstance(values, pd.Categorical):
            raise ValueError(f"obs[{name!r}] holds groups, which have no trend. Name genes or numeric columns.")
    options: dict[str, Any] = {"key": key, "path": path, "start": start, "n_points": n_points, "groupby": groupby}
    tables = [trend_table(adata, pd.DataFrame(columns), **options)] if columns else []
    if rest := [name for name in names if name not in columns]:
        source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        blocks = (block for _, block in source.chunks(source.positions(rest)))
        tables.append(fit_trends(adata, blocks, rest, **options))
    return _joined(tables, names)


def trend_table(adata: AnnData, values: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Return :func:`gene_trends`' table for any values of all cells. A missing value is left out of its own curve."""
    known = np.isfinite(values.to_numpy(float))
    complete = known.all(axis=0)
    parts = [(complete, None)] if complete.any() else []
    parts += [(np.arange(len(complete)) == column, known[:, column]) for column in np.flatnonzero(~complete)]
    tables = [
        fit_trends(adata, [values.loc[:, part].to_numpy(float)], list(values.columns[part]), cells=cells, **options)
        for part, cells in parts
    ]
    return _joined(tables, list(values.columns))


def fit_trends(
    adata: AnnData,
    blocks: Iterable[Any],
    names: list[str],
    *,
    key: str | None,
    path: routes.Paths = None,
    start: str | None = None,
    n_points: int = 100,
    groupby: str | None = None,
    cells: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return the table for consecutive blocks of all cells, whose columns have these names."""
    trajectory = read_trajectory(adata, key)
    if cells is not None:
        trajectory = routes.among(trajectory, cells)
    paths, branches = routes.paths(trajectory, path, start), routes.branch_codes(trajectory)
    labels = None if groupby is None else groups(adata, groupby)
    if labels is not None and len(labels.categories) > MOST_GROUPS:
        raise ValueError(
            f"`groupby`: obs[{groupby!r}] has {len(labels.categories):,} groups, over the limit of {MOST_GROUPS}. "
            "Name the column of conditions or samples."
        )
    subsets = [np.arange(adata.n_obs)] if labels is None else members(labels.codes.astype(np.int32) + 1)[1:]
    if (n_rows := whole_number("n_points", n_points, least=2) * len(names) * len(paths) * len(subsets)) > MOST_ROWS:
        raise ValueError(
            f"The table would have {n_rows:,} rows, over the limit of {MOST_ROWS:,}. Ask for fewer genes, paths or "
            "`n_points`; `sl.get.path_genes` finds the genes that change."
        )
    codes, n_bins, curves = np.full(adata.n_obs, -1, np.int32), 0, []
    for group, rows in enumerate(subsets):
        time = trajectory.pseudotime[rows]
        bins = bin_cells(time, branches[rows], list(paths.values()))
        codes[rows] = np.where(bins.codes >= 0, bins.codes + n_bins, -1)
        for number, route in enumerate(paths.values()):
            along = bins.along(route)
            if labels is None or (bins.sizes[along].sum() >= CELLS_PER_STAGE and np.ptp(bins.time[along]) > 0):
                grid = time_grid(time[np.isin(bins.codes, along)], n_points)
                curves.append((group, number, along + n_bins, bins.time[along], grid))
        n_bins += len(bins.time)
    if not curves:
        raise ValueError(f"No group of obs[{groupby!r}] has {CELLS_PER_STAGE} cells on a path. Use larger groups.")
    with running(adata):
        moments = group_moments(blocks, codes, len(names))
    tables, length = [], len(names) * n_points
    for group, number, along, time, grid in curves:
        fitted = fit_curves(time, moments.take(along), grid)
        columns = {
            "name": pd.Categorical.from_codes(np.repeat(np.arange(len(names)), n_points), names),
            "path": pd.Categorical.from_codes(np.full(length, number), list(paths)),
        }
        if labels is not None:
            columns["group"] = pd.Categorical.from_codes(np.full(length, group), dtype=labels.dtype)
        columns["pseudotime"] = np.tile(grid, len(names))
        columns |= {column: getattr(fitted, column).T.ravel() for column in ("mean", "lower", "upper")}
        tables.append(pd.DataFrame(columns | {"gap": np.tile(fitted.gap, len(names))}))
    return pd.concat(tables)


def _joined(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    ends = list(dict.fromkeys(end for table in tables for end in table["path"].cat.categories))
    for table in tables:
        table["name"], table["path"] = table["name"].cat.set_categories(names), table["path"].cat.set_categories(ends)
    return pd.concat(tables).sort_values("name", kind="stable", ignore_index=True)
