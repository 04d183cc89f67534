"""Smoothed expression along the paths of a trajectory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import routes
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._anndata.values import cell_values
from scext_lineage._core.statistics.bins import bin_cells
from scext_lineage._core.statistics.curves import fit_curves, time_grid
from scext_lineage._core.statistics.moments import group_moments

MOST_ROWS = 50_000_000


def gene_trends(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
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
    path
        End states or branches at which the paths finish. Default: every end state.
    start
        Branch at which the paths begin. Default: the root.
    key
        The trajectory's prefix, such as `"pcreode"` or `"soptsc"`. Needed if `adata` holds several.
    n_points
        Points on each curve.
    layer
        Layer to read in place of `X`.
    use_raw
        Whether to read `adata.raw`. Default: if it exists and no layer is named.
    gene_symbols
        Column of `var` that holds the genes' names.

    Returns
    -------
    One row a point: `name` (the gene), `path`, `pseudotime`, `mean`, the band from `lower` to `upper`, and `gap`,
    which marks a long stretch without cells, crossed by a straight line.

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
    options: dict[str, Any] = {"key": key, "path": path, "start": start, "n_points": n_points}
    tables = [trend_table(adata, pd.DataFrame(columns), **options)] if columns else []
    if rest := [name for name in names if name not in columns]:
        source = expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
        blocks = (block for _, block in source.chunks(source.positions(rest)))
        tables.append(_fit(adata, blocks, rest, **options))
    return _joined(tables, names)


def trend_table(adata: AnnData, values: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Return :func:`gene_trends`' table for any values of all cells. A missing value is left out of its own curve."""
    known = np.isfinite(values.to_numpy(float))
    complete = known.all(axis=0)
    parts = [(complete, None)] if complete.any() else []
    parts += [(np.arange(len(complete)) == column, known[:, column]) for column in np.flatnonzero(~complete)]
    tables = [
        _fit(adata, [values.loc[:, part].to_numpy(float)], list(values.columns[part]), cells=cells, **options)
        for part, cells in parts
    ]
    return _joined(tables, list(values.columns))


def _fit(
    adata: AnnData,
    blocks: Iterable[Any],
    names: list[str],
    *,
    key: str | None,
    path: routes.Paths = None,
    start: str | None = None,
    n_points: int = 100,
    cells: np.ndarray | None = None,
) -> pd.DataFrame:
    trajectory = read_trajectory(adata, key)
    if cells is not None:
        trajectory = replace(trajectory, pseudotime=np.where(cells, trajectory.pseudotime, np.nan))
    paths = routes.paths(trajectory, path, start)
    if (n_rows := whole_number("n_points", n_points, least=2) * len(names) * len(paths)) > MOST_ROWS:
        raise ValueError(
            f"The table would have {n_rows:,} rows, over the limit of {MOST_ROWS:,}. Ask for fewer genes, paths or "
            "`n_points`; `sl.get.path_genes` finds the genes that change."
        )
    branches = routes.branch_codes(trajectory)
    bins = bin_cells(trajectory.pseudotime, branches, list(paths.values()))
    with running(adata):
        moments = group_moments(blocks, bins.codes, len(names))
    tables = []
    for number, route in enumerate(paths.values()):
        time, along = trajectory.pseudotime[np.isin(branches, route)], bins.along(route)
        curves = fit_curves(bins.time[along], moments.take(along), time_grid(time, n_points))
        columns = {
            "name": pd.Categorical.from_codes(np.repeat(np.arange(len(names)), n_points), names),
            "path": pd.Categorical.from_codes(np.full(len(names) * n_points, number), list(paths)),
            "pseudotime": np.tile(curves.time, len(names)),
        }
        columns |= {column: getattr(curves, column).T.ravel() for column in ("mean", "lower", "upper")}
        tables.append(pd.DataFrame(columns | {"gap": np.tile(curves.gap, len(names))}))
    return pd.concat(tables)


def _joined(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    ends = list(dict.fromkeys(end for table in tables for end in table["path"].cat.categories))
    for table in tables:
        table["name"], table["path"] = table["name"].cat.set_categories(names), table["path"].cat.set_categories(ends)
    return pd.concat(tables).sort_values("name", kind="stable", ignore_index=True)
