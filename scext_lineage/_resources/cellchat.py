"""CellChatDB, whose `ligand` and `receptor` hold the names of complexes, such as "TGFbR1_R2", and not their genes."""

import re
from collections.abc import Container

import pandas as pd

LAYOUTS = (("ligand_symbol", "receptor_symbol"), ("ligand", "receptor", "interaction_name_2"))


def partners(table: pd.DataFrame, genes: Container[str]) -> tuple[list[str], list[str]]:
    """Return the ligands and receptors: from the columns of symbols, or else from "Tgfb1 - (Tgfbr1+Tgfbr2)"."""
    blank = [""] * len(table)
    spelled_out = table.get("interaction_name_2", blank)
    ligands, receptors = (
        [
            symbols or _genes(name, text, half, genes)
            for symbols, name, text in zip(
                table.get(f"{side}_symbol", blank), table.get(side, blank), spelled_out, strict=True
            )
        ]
        for half, side in enumerate(("ligand", "receptor"))
    )
    return ligands, receptors


def _genes(name: str, spelled_out: str, half: int, genes: Container[str]) -> str:
    halves = re.split(r"\s+-\s+", spelled_out)
    if len(halves) != 2 or name in genes:
        return name
    sides = [re.sub(r".*\(|\).*", "", text).split("+") for text in halves]
    spelling = {gene.casefold(): gene for side in sides for gene in side}
    parts = name.casefold().split("_")
    if spelling.keys() >= set(parts):  # the name is right even where the brackets are misplaced
        return name if len(parts) == 1 else "+".join(map(spelling.__getitem__, parts))
    # The spelled-out name may use an alias, such as Vegfr1r2 for FLT1_KDR.
    readings = sides[half], name.split("_"), [part.capitalize() for part in parts]
    return "+".join(next((own for own in readings if all(gene in genes for gene in own)), sides[half]))
