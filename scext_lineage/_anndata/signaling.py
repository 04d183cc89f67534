"""A stored signaling result, and the way back to the expression that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import signal_input, store
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.routes import as_names
from scext_lineage._anndata.trajectory import Trajectory, read_trajectory
from scext_lineage._core.signaling.levels import Levels, Pair
from scext_lineage._core.signaling.spatial import Graph
from scext_lineage._resources.interactions import Interaction, subunits
from scext_lineage._text.messages import listed, suggestion

Names = str | Sequence[str] | None

MOST_ROWS = 50_000_000
MOST_IN_TITLE = 3


class Inputs(NamedTuple):
    """What the tool saw. `cells` are the analysed cells' positions in the AnnData, and the rest covers only them."""

    cells: np.ndarray
    levels: Levels
    pairs: list[Pair]
    graph: Graph | None


@dataclass(frozen=True)
class Signaling:
    """The result of `tl.soptsc_signaling` under one key."""

    adata: AnnData
    key: str
    entry: Mapping[str, Any]

    @property
    def groups(self) -> list[str]:
        """The groups that were scored, in order."""
        return [str(name) for name in self.entry["pairs"]["source"].cat.categories]

    @property
    def labels(self) -> pd.Categorical:
        """Each cell's group when the tool ran; missing for a cell that was left out."""
        stored = store.stored(self.adata, "obs", f"{self.key}_signaling_group")
        return pd.Categorical(stored).set_categories(self.groups)

    @property
    def pathways(self) -> list[str]:
        """The named pathways, in the order of the columns in obsm."""
        return list(dict.fromkeys(filter(None, self.entry["interactions"]["pathway"])))

    def chosen(self, pathway: Names = None, ligand: Names = None, receptor: Names = None) -> pd.DataFrame:
        """Return the scored pairs that match, indexed by their number. A subunit stands for its complexes."""
        table = self.entry["interactions"].reset_index(drop=True).astype(object)
        keep = np.ones(len(table), bool)
        for column, names in (("pathway", pathway), ("ligand", ligand), ("receptor", receptor)):
            if names is not None:
                matches = [self._matching(table, column, name) for name in as_names(names)]
                keep &= np.any(matches, axis=0)
        if not keep.any():
            given = (name for names in (pathway, ligand, receptor) if names is not None for name in as_names(names))
            raise KeyError(
                f"No scored pair joins {listed(given)}. uns['{self.key}_signaling']['interactions'] lists the pairs."
            )
        return table[keep]

    def named_groups(self, names: Names, option: str) -> list[str]:
        """Check group names; None stands for all of them."""
        for name in (wanted := self.groups if names is None else as_names(names)):
            if name not in self.groups:
                raise KeyError(f"`{option}`: no group {name!r} was scored. {suggestion(name, self.groups)}")
        return wanted

    def title(self, pathway: Names, ligand: Names, receptor: Names) -> str:
        """Name a choice of pairs, for a plot."""
        chosen = self.chosen(pathway, ligand, receptor)
        if ligand is None and receptor is None and (names := list(chosen["pathway"].unique())) and all(names):
            return ", ".join(names) if len(names) <= MOST_IN_TITLE else f"{len(names):,} pathways"
        sides = [list(chosen[side].unique()) for side in ("ligand", "receptor")]
        if min(map(len, sides)) > MOST_IN_TITLE:
            return f"{len(chosen):,} pairs"
        ligands, receptors = (
            ", ".join(names) if len(names) <= MOST_IN_TITLE else f"{len(names):,} {kind}"
            for names, kind in zip(sides, ("ligands", "receptors"), strict=True)
        )
        return f"{ligands} → {receptors}"

    def trajectory(self, key: str | None) -> Trajectory:
        """Return the named trajectory; with None, the one that shares this result's prefix, or the only one."""
        return read_trajectory(self.adata, self.key if key is None and f"{self.key}_lineage" in self.adata.uns else key)

    def inputs(self, chosen: pd.DataFrame) -> Inputs:
        """Read the chosen pairs' genes again, and refuse unless they are what the tool saw."""
        params, adata = self.entry["params"], self.adata
        cells = np.flatnonzero(self.labels.codes >= 0)
        if len(cells) != self.entry["n_cells"]:
            raise _changed(f"it had {self.entry['n_cells']:,} cells, and `adata` has {len(cells):,} of them")
        kept = None if len(cells) == adata.n_obs else cells
        columns = chosen[["pathway", "ligand_genes", "receptor_genes", "up", "down"]].to_numpy()
        genes, _, pairs = signal_input.numbered(
            [Interaction(name, *(tuple(filter(None, text.split(";"))) for text in texts)) for name, *texts in columns]
        )
        try:
            source = expression(
                adata,
                layer=params.get("layer"),
                use_raw=self.entry["matrix"] == "raw.X",
                gene_symbols=params.get("gene_symbols"),
            )
            levels = signal_input.read_levels(source, genes, kept, params.get("scale"))
            graph = signal_input.read_graph(adata, params.get("neighbors_key"), kept)
        except (KeyError, ValueError) as error:
            raise _changed(f"its genes in adata.{self.entry['matrix']}, or its graph, are gone or changed") from error
        tags = signal_input.cell_tags(adata, kept)
        seen = self.entry["genes"].set_index("gene")["checksum"][genes].to_numpy()
        if (differs := ~np.isclose(levels.checksums(tags), seen, rtol=1e-11, atol=0)).any():
            raise _changed(
                f"the cells' names or their {listed(np.array(genes)[differs])} in adata.{source.name} changed"
            )
        if graph is not None and not np.isclose(graph.checksum(tags), self.entry["graph_checksum"], rtol=1e-11):
            raise _changed("the neighbour graph changed")
        return Inputs(cells, levels, pairs, graph)

    def _matching(self, table: pd.DataFrame, column: str, name: str) -> np.ndarray:
        match = (table[column] == name).to_numpy()
        if column != "pathway" and not match.any():
            wanted = set(subunits(name, ())) or {name}
            match = np.array([wanted <= set(genes.split(";")) for genes in table[f"{column}_genes"]])
        if not match.any():
            absent = "It is not in the data. " if name in set(self.entry["missing_genes"]) else ""
            raise KeyError(f"No {column} {name!r} was scored. {absent}{suggestion(name, filter(None, table[column]))}")
        return match


def read_signaling(adata: AnnData, key: str) -> Signaling:
    """Return the result stored under this prefix."""
    entry = store.read(adata, "soptsc_signaling", key)
    return Signaling(adata, key if f"{key}_signaling" in adata.uns else key.removesuffix("_signaling"), entry)


def interaction_table(rows: Sequence[Interaction]) -> pd.DataFrame:
    """Return the scored pairs as they are stored."""
    texts = [(row.pathway, "_".join(row.ligand), "_".join(row.receptor), *map(";".join, row[1:])) for row in rows]
    columns = ["pathway", "ligand", "receptor", "ligand_genes", "receptor_genes", "up", "down"]
    return pd.DataFrame(texts, columns=columns, dtype=object)


def channel_table(names: pd.DataFrame, groups: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row for each of `names`, each source and each target, from arrays of that shape."""
    columns = {}
    for column in names:
        codes, categories = pd.factorize(names[column].to_numpy(object))
        columns[column] = pd.Categorical.from_codes(codes, categories).repeat(len(groups) ** 2)
    for column, codes in zip(("source", "target"), np.indices((len(groups),) * 2, np.int16), strict=True):
        columns[column] = pd.Categorical.from_codes(np.tile(codes.ravel(), len(names)), list(groups))
    return pd.DataFrame(columns | {column: array.ravel() for column, array in values.items()}, copy=False)


def refuse_long_table(n_rows: int, made_of: str, remedy: str) -> None:
    """Refuse a table of channels that would not fit in memory."""
    if n_rows > MOST_ROWS:
        raise ValueError(f"{made_of} make {n_rows:,} channels, over the limit of {MOST_ROWS:,}. {remedy}")


def _changed(how: str) -> ValueError:
    return ValueError(
        f"This is computed from the data that `tl.soptsc_signaling` saw, but {how}. "
        "Run `sl.tl.soptsc_signaling` again, or use the AnnData that it ran on."
    )
