"""SoptSC's lineage as tables."""

from typing import Literal

import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._text.messages import listed

TABLES = ("edges", "groups", "branches", "loops")


def lineage(
    adata: AnnData, table: Literal["edges", "groups", "branches", "loops"] = "edges", *, key: str | None = None
) -> pd.DataFrame:
    """Return one table of the lineage that :func:`~scext_lineage.tl.soptsc_lineage` found.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.soptsc_lineage`, or of :func:`~scext_lineage.tl.pcreode`, whose
        nodes then stand for groups and go by their number where they have no name.
    table
        Which table.
    key
        Prefix of the stored result. Default: `"soptsc"`, or else the only tree there is.

    Returns
    -------
    A copy of the table, with parents before their children. It describes the cells that the tool saw.

    `"edges"`
        `source` (the parent), `target`, `length` (about 1 for two groups picked at random), `support` (the share
        of resampled trees with this edge) and `bridge` (True if no cells connect the two populations).
    `"groups"`
        `group`, `n_cells`, `kind` (root, fork, path or end), `branch`, mean `pseudotime`, and the layout `x`, `y`.
    `"branches"`
        `branch`, its `parent` branch, and the `end` group if it is a final one; otherwise these are empty strings.
    `"loops"`
        Groups that touch although far apart on the tree, and so close a ring: `source`, `target`, `length` and
        `support` (the share of resampled graphs in which they touch).

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    >>> sl.get.lineage(adata, "groups")["kind"].tolist()
    ['root', 'fork', 'end', 'end', 'end']
    """
    if table not in TABLES:
        raise ValueError(f"`table` must be one of {listed(TABLES)}, not {table!r}.")
    trajectory = read_trajectory(adata, key, default="soptsc")
    nodes = trajectory.nodes
    names = nodes["name"].where(nodes["name"] != "", nodes.index.astype(str)).to_numpy(object)
    if table == "groups":
        return nodes.assign(group=names)[["group", "n_cells", "kind", "branch", "pseudotime", "x", "y"]]
    if table == "branches":
        return trajectory.branches
    links = trajectory.edges if table == "edges" else trajectory.loops
    return links.assign(**{end: names[links[end]] for end in ("source", "target")}).astype(
        {"source": str, "target": str}
    )
