"""Tables of ligands, receptors and targets."""

from typing import Literal

import pandas as pd

from scext_lineage._resources.public import check_organism, public_table

PATHWAYS = {
    "Tgfb": ("Tgfb1 Tgfb2", "Tgfbr1 Tgfbr2", "Zeb2 Smad2 Wnt4 Wnt11 Bmp7 Sox9 Notch1"),
    "Wnt": ("Wnt3 Wnt4 Wnt5a Wnt6 Wnt10a", "Fzd1", "Ctnnb1 Lgr5 Runx2 Apc Mmp7 Dkk1 Ccnd1"),
    "Bmp": ("Bmp1 Bmp2 Bmp4 Bmp7", "Bmpr2", "Crebbp Fos Id1 Jun Runx1 Smad1 Smad5 Sox4 Cdh1"),
}
"""Ligands, receptors and up-regulated targets in the mouse. Each human orthologue is the same symbol in capitals."""


def pathways(organism: Literal["mouse", "human"]) -> pd.DataFrame:
    """Return the Tgfb, Wnt and Bmp gene sets of Wang et al. (2019).

    Parameters
    ----------
    organism
        Whose gene symbols to use. The pathways' own names are the same for both.

    Returns
    -------
    13 pairs for :func:`~scext_lineage.tl.soptsc_signaling`: `pathway`, `ligand`, `receptor`, and the `up` and `down`
    targets joined by `;`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.pathways("human").loc[0, ["pathway", "ligand", "receptor"]].tolist()
    ['Tgfb', 'TGFB1', 'TGFBR1']
    """
    check_organism(organism)
    rows = []
    for name, genes in PATHWAYS.items():
        ligands, receptors, up = ((text.upper() if organism == "human" else text).split() for text in genes)
        rows += [(name, ligand, receptor, ";".join(up), "") for ligand in ligands for receptor in receptors]
    return pd.DataFrame(rows, columns=["pathway", "ligand", "receptor", "up", "down"])


def interactions(organism: Literal["mouse", "human"]) -> pd.DataFrame:
    """Return over 3,000 pairs, with their complexes, pathways and signed targets: the default of signaling.

    The pairs are CellChatDB v2 :cite:p:`jin2025` (GPL-3.0). The targets are from CytoSig :cite:p:`jiang2021` (MIT,
    GPL-3.0 upstream) and PROGENy :cite:p:`holland2020` (Apache-2.0), and cross species by SecAct's list of orthologues
    (GPL-3.0). The first call downloads 7 MB into `sc.settings.datasetdir`. See :doc:`/methods/signaling`.

    Parameters
    ----------
    organism
        Whose gene symbols to use.

    Returns
    -------
    `pathway`; `ligand` and `receptor`, with subunits joined by `_`; the `up` and `down` targets joined by `;`; and
    `measured_in`, the resource and signature that the targets come from. The last three are empty where none is known.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> table = sl.datasets.interactions("human")  # doctest: +SKIP
    >>> table.query("ligand == 'IFNB1'")[["receptor", "measured_in"]].to_numpy().tolist()  # doctest: +SKIP
    [['IFNAR1_IFNAR2', 'CytoSig IFN1']]
    """
    return public_table(organism)
