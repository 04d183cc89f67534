"""Ligand-receptor tables and target networks, in the layouts that other tools write."""

import re
from collections.abc import Container
from functools import cache, partial
from typing import NamedTuple

import pandas as pd

from scext_lineage._anndata.tables import Table, read_table
from scext_lineage._text.messages import listed

PAIR_LAYOUTS = (
    ("ligand_complex", "receptor_complex"),  # LIANA's results
    ("source_genesymbol", "target_genesymbol"),  # OmniPath
    ("ligand_symbol", "receptor_symbol"),  # CellChat
    ("interactors",),  # CellPhoneDB, as are the next two
    ("gene_a", "gene_b"),
    ("partner_a", "partner_b"),
    ("ligand", "receptor"),
)
PATHWAY_COLUMNS = ("pathway", "pathway_name", "classification")
NETWORK_LAYOUTS = (("source", "target", "mor"), ("source", "target", "weight"))


class Interaction(NamedTuple):
    """One row of a table, by gene name. `pathway` is "" where there is none."""

    pathway: str
    ligand: tuple[str, ...]
    receptor: tuple[str, ...]
    up: tuple[str, ...]
    down: tuple[str, ...]

    @property
    def genes(self) -> tuple[str, ...]:
        """All of its genes."""
        return self.ligand + self.receptor + self.up + self.down

    @property
    def label(self) -> str:
        """Its name in messages."""
        return f"{'_'.join(self.ligand)} -> {'_'.join(self.receptor)}"


def read_interactions(pathways: Table, targets: Table | None, genes: Container[str]) -> list[Interaction]:
    """Return each pair once for each of its pathways. `genes` tells a gene with `_` in its name from a complex."""
    table = read_table(pathways, PAIR_LAYOUTS, "pathways")
    blank = [""] * len(table)
    names = next((table[column] for column in PATHWAY_COLUMNS if column in table), blank)
    columns = (table.index, names, *_partners(table, genes), table.get("up", blank), table.get("down", blank))
    spelling: dict[str, str] = {}
    split, listed_targets = cache(partial(subunits, genes=genes)), cache(_targets)
    found: dict[tuple[object, ...], Interaction] = {}
    for place, pathway, ligand, receptor, up, down in zip(*map(list, columns), strict=True):
        pathway = spelling.setdefault(pathway.casefold(), pathway)
        row = Interaction(pathway, split(ligand), split(receptor), listed_targets(up), listed_targets(down))
        if not row.ligand or not row.receptor:
            raise ValueError(f"`pathways`: {place} has no {'receptor' if row.ligand else 'ligand'}. Fill it in.")
        first = found.setdefault((pathway, frozenset(row.ligand), frozenset(row.receptor)), row)
        if (first.up, first.down) != (row.up, row.down):
            raise ValueError(
                f"`pathways`: {place} repeats {row.label} with other targets. Keep one row, with its targets joined "
                "by ';', or give the rows different pathways."
            )
    rows = list(found.values()) if targets is None else _with_network(list(found.values()), targets)
    for row in rows:
        if row.down and (both := set(row.up) & set(row.down)):
            raise ValueError(f"{row.label} has {listed(sorted(both))} both up and down. Give each target one sign.")
    return rows


def subunits(name: str, genes: Container[str]) -> tuple[str, ...]:
    """Split a complex."""
    parts = [name] if name in genes else re.split(r"[_+&,;]", re.sub(r"(?i)^(complex|simple):", "", name))
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def _targets(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(str.strip, re.split(r"[;,|]", text)))))) if text else ()


def _partners(table: pd.DataFrame, genes: Container[str]) -> tuple[pd.Series, pd.Series]:
    layout = next(layout for layout in PAIR_LAYOUTS if set(layout) <= set(table))
    if layout == ("interactors",):
        first, second = map(pd.Series, zip(*(_halves(text, genes) for text in table["interactors"]), strict=True))
        return first, second
    first, second = (table[column] for column in layout)
    if layout == ("gene_a", "gene_b"):  # these are empty for a complex
        first, second = (
            own.where(own != "", table.get(f"partner_{s}", "")) for own, s in ((first, "a"), (second, "b"))
        )
    if {"receptor_a", "receptor_b"} <= set(table):
        reverse = (table["receptor_a"].str.casefold() == "true") & (table["receptor_b"].str.casefold() != "true")
        return first.where(~reverse, second), second.where(~reverse, first)
    return first, second


def _halves(text: str, genes: Container[str]) -> tuple[str, str]:
    """Split "HLA-E-KLRC1+KLRD1" at the hyphen that leaves the most known genes."""
    splits = [(text[: hyphen.start()], text[hyphen.end() :]) for hyphen in re.finditer("-", text)] or [(text, "")]
    return max(splits, key=lambda halves: sum(gene in genes for half in halves for gene in half.split("+")))


def _with_network(rows: list[Interaction], targets: Table) -> list[Interaction]:
    """Add the targets of each source to the pairs whose pathway, ligand or receptor it names."""
    network = read_table(targets, NETWORK_LAYOUTS, "targets")
    text = network["weight" if "weight" in network else "mor"]
    weights = pd.to_numeric(text.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce")
    if (unusable := weights.isna() | (network["source"] == "") | (network["target"] == "")).any():
        raise ValueError(
            f"`targets`: {unusable.idxmax()} needs a source, a target, and a number as its weight: positive for an "
            "up-regulated target, negative for a down-regulated one."
        )
    signed: dict[tuple[str, bool], set[str]] = {}
    for source, target, weight in zip(network["source"], network["target"], weights, strict=True):
        if weight:
            signed.setdefault((source.casefold(), weight > 0), set()).add(target)
    extended, matched = [], False
    for row in rows:
        names = (row.pathway, "_".join(row.ligand), "_".join(row.receptor), *row.ligand, *row.receptor)
        up, down = (set().union(*(signed.get((name.casefold(), sign), ()) for name in names)) for sign in (True, False))
        matched |= bool(up or down)
        extended.append(row._replace(up=tuple(sorted(up.union(row.up))), down=tuple(sorted(down.union(row.down)))))
    if not matched:
        raise ValueError(
            f"No `source` of `targets` ({listed(network['source'].unique())}) is a pathway, ligand or receptor of "
            "`pathways`. Give the two tables the same names."
        )
    return extended
