"""Which of a table's pairs the data can score, and why not more."""

import re
from collections.abc import Callable, Collection

import pandas as pd

from scext_lineage._anndata.expression import Expression
from scext_lineage._resources.interactions import Interaction, genes_of, read_interactions
from scext_lineage._resources.public import organism_of, public_table
from scext_lineage._resources.tables import Table
from scext_lineage._text import messages
from scext_lineage._text.messages import listed

FAR_MORE = 3
ENSEMBL = re.compile(r"ENS[A-Z]*G\d+")
UNIPROT = re.compile(r"[OPQ]\d[A-Z\d]{3}\d$")


def asked_interactions(pathways: Table | None, targets: Table | None, source: Expression) -> list[Interaction]:
    """Read the user's pairs, or else the public ones for the genes' species. `targets` replace the public targets."""
    if pathways is None:
        public = public_table(organism_of(source.genes))
        pathways = public if targets is None else public[["pathway", "ligand", "receptor"]]
    return read_interactions(pathways, targets, set(source.genes))


def scorable(rows: list[Interaction], source: Expression, *, own: bool) -> tuple[list[Interaction], list[str]]:
    """Return the pairs that have all of their subunits, without absent targets; and the absent genes."""
    known = set(source.genes)
    kept = [row for row in rows if known.issuperset(row.ligand + row.receptor)]
    partners = {gene for row in rows for gene in row.ligand + row.receptor}
    n_found = len(partners & known)
    if not kept or n_found * FAR_MORE < len(partners):
        cause = _other_naming(partners, n_found, known, source.symbol_tables)
        if cause or not kept:
            raise ValueError(
                f"adata.{source.name} has only {n_found:,} of the table's {len(partners):,} ligand and receptor genes, "
                f"which make {len(kept):,} whole pairs. {cause or _guess(partners, known)}"
            )
    wanted, kept = genes_of(rows), with_known_targets(kept, source)
    if missing := [gene for gene in wanted if gene not in known]:
        dropped = len(rows) - len(kept)
        # No data set has all the genes of a public table.
        (messages.warn if own else messages.inform)(
            f"{len(missing):,} of the table's {len(wanted):,} genes are not in adata.{source.name}: {listed(missing)}."
            + (f" {dropped:,} of {len(rows):,} pairs lack a subunit and are not scored." if dropped else "")
            + (" Absent targets are left out." if set(missing) - partners else "")
        )
    return kept, missing


def with_known_targets(rows: list[Interaction], source: Expression) -> list[Interaction]:
    """Leave out the targets that the data lack, unless they seem to be there under other names."""
    known, lists = set(source.genes), {genes for row in rows for genes in row[3:]}
    targets = set().union(*lists)
    if targets and (cause := _other_naming(targets, len(targets & known), known, source.symbol_tables)):
        raise ValueError(f"adata.{source.name} has hardly any of the {len(targets):,} target genes. {cause}")
    present = {genes: tuple(filter(known.__contains__, genes)) for genes in lists}
    return [Interaction(*row[:3], present[row.up], present[row.down]) for row in rows]


def _other_naming(wanted: set[str], n_found: int, known: set[str], tables: list[pd.DataFrame]) -> str:
    """Name a reading of the data's genes under which far more of them would match."""
    if n_found * FAR_MORE >= len(wanted):
        return ""
    folded = {gene.casefold() for gene in wanted}
    if len(folded & {gene.casefold() for gene in known}) > FAR_MORE * n_found:
        own, other = ("human", "mouse") if _mostly(wanted, str.isupper) else ("mouse", "human")
        return (
            f"They differ in letter case: the table seems to be for another species ({own}) than the data ({other}). "
            f"Use a table for the data's species, such as `sl.datasets.interactions({other!r})`."
        )
    for name, column in (pair for table in tables for pair in table.items()):
        if len(wanted.intersection(map(str, column.to_numpy()))) > FAR_MORE * n_found:
            return (
                f"var[{name!r}] has the table's names, such as symbols for Ensembl IDs: pass `gene_symbols={name!r}`."
            )
    return ""


def _guess(wanted: set[str], known: set[str]) -> str:
    if _mostly(known, ENSEMBL.match) and not _mostly(wanted, ENSEMBL.match):
        return "Its genes are Ensembl IDs. Put their symbols in a column of var, and name it with `gene_symbols`."
    if sum(bool(ENSEMBL.match(gene) or UNIPROT.match(gene)) for gene in wanted) * FAR_MORE > len(wanted):
        return (
            "The table holds Ensembl or UniProt IDs, where gene symbols are needed. "
            "`liana.rs.select_resource('cellphonedb')` gives CellPhoneDB's pairs as symbols."
        )
    return (
        f"It lacks {listed(sorted(wanted - known))}. Check the species and `gene_symbols`, "
        "and use all genes, not only the highly variable ones."
    )


def _mostly(names: Collection[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(name)) for name in names) > len(names)
