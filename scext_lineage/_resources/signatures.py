"""Measured responses to signals: CytoSig's, in human cells, and PROGENy's, in mouse cells."""

import pandas as pd

from scext_lineage._resources.download import fetch
from scext_lineage._resources.tables import read_r_frames
from scext_lineage._resources.targets import signed_sets, strongest

FILES = CYTOSIG, PROGENY, ORTHOLOGUES = "CytoSig.tsv.gz", "model_mouse_full.rda", "Mouse2Human_filter.csv"
CYTOSIG_LIGANDS = {
    "Activin A": "INHBA",
    "CD40L": "CD40LG",
    "GCSF": "CSF3",
    "GMCSF": "CSF2",
    "IFN1": "IFNB1",
    "IL12": "IL12A_IL12B",
    "IL27": "EBI3_IL27",
    "IL36": "IL36A",
    "MCSF": "CSF1",
    "TNFA": "TNF",
    "TRAIL": "TNFSF10",
    "TWEAK": "TNFSF12",
}
"""The human genes of the signals that CytoSig does not name by their gene."""
PROGENY_PATHWAYS = {
    "Androgen": "Testosterone DHT",
    "EGFR": "EGF NRG",
    "Estrogen": "Estradiol",
    "MAPK": "FGF PDGF KIT FLT3 NGF NT GDNF",
    "NFkB": "RANKL BAFF APRIL LT LIGHT CD30 CD70 CD137 OX40 GITRL EDA",
    "PI3K": "IGF INSULIN",
    "TGFb": "TGFb ACTIVIN NODAL MSTN",
    "VEGF": "VEGF",
    "WNT": "WNT",
}
"""CellChatDB's pathways whose receptors act mainly through each of PROGENy's."""

Signatures = dict[str, tuple[set[str], set[str]]]


def orthologues() -> pd.DataFrame:
    """Return pairs of `mouse` and `human` symbols."""
    return pd.read_csv(fetch(ORTHOLOGUES), usecols=["mouse", "human"], dtype=object).dropna()


def cytosig(organism: str) -> Signatures:
    """Return the genes that each signal changes most."""
    changes = pd.read_csv(fetch(CYTOSIG), sep="\t", index_col=0).rename_axis("target").reset_index()
    network = _translated(changes.melt("target", var_name="source", value_name="weight"), "human", organism)
    return signed_sets(strongest(network, network["weight"].abs()))


def progeny(organism: str) -> Signatures:
    """Return the genes that follow each pathway's activity most surely."""
    [model] = read_r_frames(fetch(PROGENY))
    model = model.rename(columns={"gene": "target", "pathway": "source"}).astype({"target": object, "source": object})
    network = _translated(model, "mouse", organism)
    return signed_sets(strongest(network, -network["p.value"]))


def _translated(network: pd.DataFrame, measured_in: str, organism: str) -> pd.DataFrame:
    if measured_in == organism:
        return network
    joined = network.merge(orthologues(), left_on="target", right_on=measured_in)
    return joined.assign(target=joined[organism]).drop_duplicates(["source", "target"])
