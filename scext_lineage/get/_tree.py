"""Either tree as tables."""

import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.trajectory import read_trajectory


def nodes(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """Return the nodes of the tree. Row i is node i, and node 0 is the root.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.

    Returns
    -------
    `cell`, the cell that stands for the node; `x` and `y` in the layout; `kind` (root, end, fork or path) and `name`;
    `support`, the share of runs with an end or fork at the same place, or for a group with its edge; `n_cells`, their
    mean `pseudotime` and, in p-Creode's tree, `density`; `branch`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sorted(sl.get.nodes(adata).query("kind == 'end' and support > 0.8")["name"])
    ['Alpha', 'Beta', 'Gamma']
    """
    return read_trajectory(adata, key, default="pcreode").nodes


def edges(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """Return the edges of the tree.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.

    Returns
    -------
    `source` and `target` (node numbers, parent first); `length`; `support`, the share of runs that split the cells
    alike; and `bridge`, true where no cells lie between the two sides.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> int(sl.get.edges(adata)["bridge"].sum())
    0
    """
    return read_trajectory(adata, key, default="pcreode").edges


def loops(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """Return the routes through the cells that the tree leaves out, such as the one that closes a ring.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.

    Returns
    -------
    `source` and `target` (node numbers), `length`, and `support`, the share of runs that take this route.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> len(sl.get.loops(adata))
    0
    """
    return read_trajectory(adata, key, default="pcreode").loops


def fates(adata: AnnData, *, groupby: str | None = None, key: str | None = None) -> pd.DataFrame:
    """Return each cell's probability of reaching each end state.

    A cell that the tree does not reach has the same for all. See :doc:`/methods/trajectory`.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    groupby
        Column of obs: return each group's mean.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.

    Returns
    -------
    Cells or groups by end states. Rows sum to 1; cells that were not analysed have NaN.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sl.get.fates(adata, groupby="cell_type").loc["Beta"].idxmax()
    'Beta'
    """
    table = read_trajectory(adata, key, default="pcreode").fates
    return table.copy() if groupby is None else table.groupby(groups(adata, groupby), observed=True).mean()
