"""CellPhoneDB's table of interactions and its result tables."""

import re
from collections.abc import Container, Sequence
from pathlib import Path

import pandas as pd

from scext_lineage._resources.tables import read_table
from scext_lineage._text import messages

LAYOUTS = (("interactors",), ("gene_a", "gene_b"), ("partner_a", "partner_b"))
COMPLEXES, GENES = "complex_input.csv", "gene_input.csv"


def partners(table: pd.DataFrame, genes: Container[str], folders: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Return the ligands and receptors. The database's lists of complexes and genes are looked for in `folders`."""
    if "interactors" in table:
        sides = [_halves(text, genes) for text in table["interactors"]]
    else:
        sides = _by_identifier(table, genes, _subunits(folders))
    for number, reverse in enumerate(_reversed(table)):
        sides[number] = sides[number][::-1] if reverse else sides[number]
    return [ligand for ligand, _ in sides], [receptor for _, receptor in sides]


def _reversed(table: pd.DataFrame) -> pd.Series:
    """Mark rows whose second partner sends. Before `directionality`, only the marks of receptors told."""
    blank = pd.Series("", table.index, object)
    direction, first, second = (
        table.get(name, blank).str.casefold() for name in ("directionality", "receptor_a", "receptor_b")
    )
    return (direction == "receptor-ligand") | ((direction == "") & (first == "true") & (second != "true"))


def _halves(text: str, genes: Container[str]) -> tuple[str, ...]:
    """Split "HLA-E-KLRC1+KLRD1" at the hyphen that leaves the most known genes; of equals, at the last."""
    splits = [(text[: hyphen.start()], text[hyphen.end() :]) for hyphen in re.finditer("-", text)] or [(text, "")]
    return max(splits[::-1], key=lambda halves: sum(gene in genes for half in halves for gene in half.split("+")))


def _by_identifier(table: pd.DataFrame, genes: Container[str], subunits: dict[str, str]) -> list[tuple[str, ...]]:
    unknown = set()

    def named(gene: str, partner: str) -> str:
        name = re.sub(r"(?i)^(complex|simple):", "", partner)
        if gene or name in subunits:
            return gene or subunits[name]
        if "_" not in name or all(part in genes for part in name.split("_")):
            return name
        unknown.add(name)
        return name.replace("_", " ")  # stays one name, where its parts would pass for missing genes

    blank = [""] * len(table)
    sides = [list(map(named, table.get(f"gene_{s}", blank), table.get(f"partner_{s}", blank))) for s in "ab"]
    if unknown:
        messages.warn(
            f"The table does not give the genes of {len(unknown):,} complexes: {messages.listed(sorted(unknown))}. Put "
            f"CellPhoneDB's {COMPLEXES} and {GENES} beside it or in `sc.settings.datasetdir` to score their pairs."
        )
    return list(zip(*sides, strict=True))


def _subunits(folders: Sequence[Path]) -> dict[str, str]:
    """Return the genes of each complex and each UniProt ID."""
    folder = next((own for own in folders if (own / COMPLEXES).is_file() and (own / GENES).is_file()), None)
    if folder is None:
        return {}
    proteins = read_table(folder / GENES, [("uniprot", "hgnc_symbol")], GENES).drop_duplicates("uniprot")
    symbols = dict(zip(proteins["uniprot"], proteins["hgnc_symbol"], strict=True))
    complexes = read_table(folder / COMPLEXES, [("complex_name", "uniprot_1")], COMPLEXES).set_index("complex_name")
    return symbols | {
        name: "+".join(symbols.get(protein, protein) for protein in row if protein)
        for name, *row in complexes.filter(regex=r"^uniprot_\d").itertuples()
    }
