"""Ligand-receptor tables, in the layouts that the field's databases and tools write."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from scext_lineage._resources import cellchat, cellphonedb
from scext_lineage._resources.download import dataset_folder
from scext_lineage._resources.tables import Table, read_table
from scext_lineage._resources.targets import read_network, target_columns
from scext_lineage._text.messages import listed, warn

NUMBERED_SUBUNITS = ("ligand_1", "receptor_1")  # ICELLNET
LAYOUTS = (
    ("ligand_complex", "receptor_complex"),  # LIANA's results
    ("source_genesymbol", "target_genesymbol"),  # OmniPath, as is the next
    ("genesymbol_intercell_source", "genesymbol_intercell_target"),
    ("ligand_gene_symbol", "receptor_gene_symbol"),  # connectomeDB, CellTalkDB
    ("ligand_approvedsymbol", "receptor_approvedsymbol"),  # FANTOM5, iTALK
    ("ligand_gene", "receptor_gene"),
    NUMBERED_SUBUNITS,
    *cellchat.LAYOUTS,
    *cellphonedb.LAYOUTS,
    ("ligand", "receptor"),
)
VAGUE_LAYOUTS = (("ligands", "receptors"), ("from", "to"), ("source", "target"))
"""NicheNet's and squidpy's. Beside other columns of genes, these name something else, such as groups of cells."""
PATHWAY_COLUMNS = ("pathway", "pathway_name", "classification")


class Interaction(NamedTuple):
    """One row of a table, by gene name. `pathway` is "" where there is none."""

    pathway: str
    ligand: tuple[str, ...]
    receptor: tuple[str, ...]
    up: tuple[str, ...]
    down: tuple[str, ...]

    @property
    def label(self) -> str:
        """Its name in messages."""
        return f"{'_'.join(self.ligand)} -> {'_'.join(self.receptor)}"


def genes_of(rows: Iterable[Interaction]) -> list[str]:
    """Return each gene once, in the order of the rows."""
    return list(
        dict.fromkeys(gene for part in dict.fromkeys(part for row in rows for part in row[1:]) for gene in part)
    )


def read_interactions(pathways: Table, targets: Table | None, genes: Container[str]) -> list[Interaction]:
    """Return each pair once for each of its pathways. `genes` tells a gene with `_` in its name from a complex."""
    table = read_table(pathways, (*VAGUE_LAYOUTS, *LAYOUTS), "pathways")
    layout = next(layout for layout in (*LAYOUTS, *VAGUE_LAYOUTS) if set(layout) <= set(table))
    folders = [*([] if isinstance(pathways, pd.DataFrame) else [Path(pathways).expanduser().parent]), dataset_folder()]
    names = next((table[column] for column in PATHWAY_COLUMNS if column in table), [""] * len(table))
    columns = (table.index, names, *_partners(table, layout, genes, folders), *target_columns(table, layout))
    rows = _distinct(zip(*map(list, columns), strict=True), genes)
    rows = rows if targets is None else _with_network(rows, targets)
    for row in {(row.up, row.down): row for row in rows if row.down}.values():
        if both := set(row.up) & set(row.down):
            raise ValueError(f"{row.label} has {listed(sorted(both))} both up and down. Give each target one sign.")
    return rows


def subunits(name: str, genes: Container[str]) -> tuple[str, ...]:
    """Split a complex."""
    parts = [name] if name in genes else re.split(r"[_+&,;\n]", re.sub(r"(?i)^(complex|simple):", "", name))
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def _partners(
    table: pd.DataFrame, layout: Sequence[str], genes: Container[str], folders: Sequence[Path]
) -> Sequence[Iterable[str]]:
    if layout in cellchat.LAYOUTS:
        return cellchat.partners(table, genes)
    if layout in cellphonedb.LAYOUTS:
        return cellphonedb.partners(table, genes, folders)
    if layout == NUMBERED_SUBUNITS:
        return [map("+".join, table.filter(regex=rf"^{side}_\d$").to_numpy()) for side in ("ligand", "receptor")]
    return [table[column] for column in layout]


def _distinct(texts: Iterable[tuple[str, ...]], genes: Container[str]) -> list[Interaction]:
    split, listed_targets = cache(partial(subunits, genes=genes)), cache(_targets)
    spelling: dict[str, str] = {}
    found: dict[tuple[object, ...], Interaction] = {}
    incomplete = []
    for place, pathway, ligand, receptor, up, down in texts:
        pathway = spelling.setdefault(pathway.casefold(), pathway)
        row = Interaction(pathway, split(ligand), split(receptor), listed_targets(up), listed_targets(down))
        if not row.ligand or not row.receptor:
            incomplete.append(f"{place} has no {'receptor' if row.ligand else 'ligand'}")
        elif found.setdefault((pathway, frozenset(row.ligand), frozenset(row.receptor)), row)[3:] != row[3:]:
            raise ValueError(
                f"`pathways`: {place} repeats {row.label} with other targets. Keep one row, with its targets joined "
                "by ';', or give the rows different pathways."
            )
    if not found:
        raise ValueError(f"`pathways` has no whole pair: {listed(incomplete)}. Fill them in.")
    if incomplete:
        warn(f"`pathways`: incomplete rows are left out: {listed(incomplete)}.")
    return list(found.values())


def _targets(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(str.strip, re.split(r"[;,|\n]", text))))))


def _with_network(rows: list[Interaction], targets: Table) -> list[Interaction]:
    """Add the targets of each source to the pairs whose pathway, ligand or receptor it names."""
    network, spellings = read_network(targets), dict[str, list[str]]()
    for source in network:
        spellings.setdefault(source.casefold(), []).append(source)

    @cache
    def joined(own: tuple[str, ...], sources: frozenset[str], sign: int) -> tuple[str, ...]:
        return tuple(sorted(set(own).union(*(network[source][sign] for source in sources))))

    extended, matched = [], set[str]()
    for row in rows:
        names = (row.pathway, "_".join(row.ligand), "_".join(row.receptor), *row.ligand, *row.receptor)
        sources = frozenset(source for name in names for source in spellings.get(name.casefold(), ()))
        matched |= sources
        extended.append(row._replace(up=joined(row.up, sources, 0), down=joined(row.down, sources, 1)))
    if not matched:
        raise ValueError(
            f"No `source` of `targets` ({listed(network)}) is a pathway, ligand or receptor of `pathways`. "
            "Give the two tables the same names."
        )
    if unused := [source for source in network if source not in matched]:
        warn(f"`targets`: these sources are no pathway, ligand or receptor, and are left out: {listed(unused)}.")
    return extended
