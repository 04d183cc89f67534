"""Signaling read against the lineage."""

import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.group_lineage import Placement, place_groups
from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage._core.signaling.relations import RELATIONS
from scext_lineage.get._signaling import Level, signaling


def signaling_lineage(
    adata: AnnData,
    *,
    level: Level = "pairs",
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = 0.05,
    key: str = "soptsc",
    lineage_key: str | None = None,
) -> pd.DataFrame:
    """Class each significant channel by how its source and target are related in the lineage.

    On a tree whose nodes are not the scored groups, such as p-Creode's, a group lies at the median of its cells.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, and of :func:`~scext_lineage.tl.soptsc_lineage` or
        :func:`~scext_lineage.tl.pcreode` with a `root`. A guessed root is refused.
    level, pathway, ligand, receptor, senders, receivers, max_qvalue, key
        As in :func:`~scext_lineage.get.signaling`.
    lineage_key
        The trajectory's prefix, such as `"pcreode"`. Default: SoptSC's lineage under `key`, or the only trajectory.

    Returns
    -------
    The table of :func:`~scext_lineage.get.signaling`, with `kind`: "feedforward" from ancestor to descendant,
    "feedback" from descendant to ancestor, "autocrine" within a group, or "between branches".

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> sl.get.signaling_lineage(adata, pathway="Wnt").loc[0, ["source", "target", "kind"]].tolist()
    ['Gamma', 'Stem', 'feedback']
    """
    result = read_signaling(adata, key)
    placement = place_groups(result, result.trajectory(lineage_key))
    table = signaling(
        adata,
        level=level,
        pathway=pathway,
        ligand=ligand,
        receptor=receptor,
        senders=senders,
        receivers=receivers,
        max_qvalue=max_qvalue,
        key=key,
    )
    return classed(table, placement)


def classed(table: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    """Add `kind` to the rows whose groups are on the tree."""
    codes = placement.relations[table["source"].cat.codes, table["target"].cat.codes]
    return table.assign(kind=pd.Categorical.from_codes(codes, RELATIONS))[codes >= 0].reset_index(drop=True)
