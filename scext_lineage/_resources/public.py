"""The default table: CellChatDB's pairs, with targets from CytoSig and PROGENy."""

import re
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from scext_lineage._resources import signatures
from scext_lineage._resources.download import dataset_folder, fetch, fetch_all
from scext_lineage._resources.interactions import Interaction, read_interactions
from scext_lineage._text.messages import listed

ORGANISMS = {"human": re.compile(r"[A-Z][A-Z\d-]+"), "mouse": re.compile(r"[A-Z][a-z][a-z\d-]+|ENSMUSG[\d.]+")}
"""How each one's gene names are spelled."""
LEAST_SHARED_RECEPTORS = 0.5
"""A ligand acts like a measured one of its pathway if that binds at least this share of its receptors."""


def check_organism(organism: str) -> None:
    """Refuse a species for which there is no table."""
    if organism not in ORGANISMS:
        raise ValueError(f"`organism` must be 'mouse' or 'human', not {organism!r}. For others, bring your own table.")


def organism_of(genes: Collection[str]) -> str:
    """Tell human genes (CD4) from those of the mouse (Cd4)."""
    names = list(genes)[:: len(genes) // 1000 + 1]
    mouse = [name for name in names if ORGANISMS["mouse"].fullmatch(name)]
    human = [name for name in set(names).difference(mouse) if ORGANISMS["human"].fullmatch(name.partition(".")[0])]
    if 4 * max(len(mouse), len(human)) < len(names):
        raise ValueError(
            f"The genes ({listed(names[:5])}) are spelled like neither human nor mouse symbols. Name the column of "
            "symbols with `gene_symbols`, or give a table for the species as `pathways`."
        )
    return "mouse" if len(mouse) > len(human) else "human"


def public_table(organism: str) -> pd.DataFrame:
    """Return the joined table. It is kept beside the downloads, since R's files take seconds to read."""
    check_organism(organism)
    path = dataset_folder() / f"interactions.{organism}.{version('scext-lineage')}.csv.gz"
    with suppress(OSError, EOFError):  # absent, or damaged by gzip's checksum
        return pd.read_csv(path, dtype=object, keep_default_na=False)
    table = _joined(organism)
    with suppress(OSError), TemporaryDirectory(dir=path.parent) as folder:  # a shared folder may be read-only
        table.to_csv(Path(folder, path.name), index=False)
        Path(folder, path.name).replace(path)
    return table


def _joined(organism: str) -> pd.DataFrame:
    fetch_all([f"CellChatDB.{organism}.rda", *signatures.FILES])
    pairs = fetch(f"CellChatDB.{organism}.rda")
    measured, pathways = signatures.cytosig(organism), signatures.progeny(organism)
    targets = {f"CytoSig {name}": sets for name, sets in measured.items()}
    targets |= {f"PROGENy {name}": sets for name, sets in pathways.items()}
    texts = {name: [";".join(sorted(genes)) for genes in sets] for name, sets in targets.items()} | {"": ["", ""]}
    rows = [row._replace(ligand=tuple(sorted(row.ligand))) for row in read_interactions(pairs, None, ())]
    chosen = _signature_of_ligands(rows, measured)
    return pd.DataFrame(
        [
            (row.pathway, "_".join(row.ligand), "_".join(sorted(row.receptor)), *texts[name], name)
            for row in rows
            for name in [chosen.get(row.ligand, "")]
        ],
        columns=["pathway", "ligand", "receptor", "up", "down", "measured_in"],
        dtype=object,
    )


def _signature_of_ligands(rows: list[Interaction], measured: Collection[str]) -> dict[tuple[str, ...], str]:
    """Choose for each ligand its own response, or else that of a ligand with its receptors, or else its pathway's."""
    # These ligands' mouse symbols are the human ones in lower case.
    by_genes = {signatures.CYTOSIG_LIGANDS.get(name, name): f"CytoSig {name}" for name in measured}
    own = {row.ligand: by_genes[name] for row in rows if (name := "_".join(row.ligand).upper()) in by_genes}
    receptors: dict[tuple[str, ...], set[tuple[str, frozenset[str]]]] = {}
    for row in rows:
        receptors.setdefault(row.ligand, set()).add((row.pathway, frozenset(row.receptor)))
    alike = {}
    for ligand, bound in receptors.items():
        shared = {other: len(bound & receptors[other]) / len(bound) for other in own}
        if shared[best := max(shared, key=shared.__getitem__)] >= LEAST_SHARED_RECEPTORS:
            alike[ligand] = own[best]
    through = {name: f"PROGENy {own}" for own, names in signatures.PROGENY_PATHWAYS.items() for name in names.split()}
    return {row.ligand: through[row.pathway] for row in rows if row.pathway in through} | alike | own
