"""Target genes: in columns of a table of pairs, or as a network of their own."""

import re
from collections.abc import Collection

import pandas as pd

from scext_lineage._resources.tables import Table, read_table
from scext_lineage._text.messages import listed

NETWORK_LAYOUTS = (
    ("pathway", "gene", "weight"),  # PROGENy
    ("from", "to", "weight"),  # NicheNet, as is the next
    ("ligand", "target", "weight"),
    ("source", "target", "mor"),  # decoupler, as is the next
    ("source", "target", "weight"),
)
TARGETS_PER_SIGNATURE = 100
"""Of a model that weighs every gene, so many count as targets: the number that PROGENy itself uses."""

_FILLER = r"(targets?|genes?|regulated)"
_SIGNED = {sign: re.compile(rf"({_FILLER}_?)*{sign}(_?{_FILLER})*") for sign in ("up", "down")}
_LIKE_TARGETS = re.compile(r"target|(^|_)(up|down|dn)($|_|reg|gene|stream)|induced|repressed|respons|signature")


def target_columns(table: pd.DataFrame, used: Collection[str]) -> tuple[list[str], list[str]]:
    """Return each row's up and down targets. Refuse any other column that may hold some, unless it is `used`."""
    signed = {sign: [name for name in table if pattern.fullmatch(name)] for sign, pattern in _SIGNED.items()}
    unread = [
        name
        for name in table.columns.difference([*used, *signed["up"], *signed["down"]])
        # Beside a source, a target is a receptor or a receiving group.
        if _LIKE_TARGETS.search(name) and name.replace("target", "source") not in set(table) - {name}
        if table[name].str.contains("[A-Za-z]").any()
    ]
    if unread:
        raise ValueError(
            f"`pathways`: {listed(unread)} may hold target genes, but of no known sign. Rename the column to 'up' or "
            "'down', with genes joined by ';', or drop it."
        )
    up, down = (
        list(map(";".join, zip(*(table[name].to_numpy() for name in names), strict=True))) or [""] * len(table)
        for names in signed.values()
    )
    return up, down


def read_network(targets: Table) -> dict[str, tuple[set[str], set[str]]]:
    """Return the up and the down targets of each source."""
    table = read_table(targets, NETWORK_LAYOUTS, "targets")
    layout = next(layout for layout in NETWORK_LAYOUTS[::-1] if set(layout) <= set(table))
    source, target, weights = table[layout[0]], table[layout[1]], _numbers(table[layout[2]])
    if (unusable := weights.isna() | (source == "") | (target == "")).any():
        raise ValueError(
            f"`targets`: {unusable.idxmax()} needs a source, a target, and a number as its weight: positive for an "
            "up-regulated target, negative for a down-regulated one. "
            f"It has {listed(table.loc[unusable.idxmax(), list(layout)])}."
        )
    network = pd.DataFrame({"source": source, "target": target, "weight": weights})
    if layout == NETWORK_LAYOUTS[0] and "p_value" in table:
        network = strongest(network, -_numbers(table["p_value"]))
    return signed_sets(network)


def strongest(network: pd.DataFrame, evidence: pd.Series) -> pd.DataFrame:
    """Keep each source's targets with the most evidence."""
    return network[evidence.groupby(network["source"]).rank(method="first", ascending=False) <= TARGETS_PER_SIGNATURE]


def signed_sets(network: pd.DataFrame) -> dict[str, tuple[set[str], set[str]]]:
    """Turn rows of `source`, `target` and `weight` into each source's up and down targets."""
    return {
        str(source): (set(rows["target"][rows["weight"] > 0]), set(rows["target"][rows["weight"] < 0]))
        for source, rows in network.groupby("source", sort=False)
    }


def _numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce")
