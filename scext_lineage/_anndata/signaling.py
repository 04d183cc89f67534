"""A stored signaling result, and the way back to the expression that it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import signal_input, store
from scext_lineage._anndata.channels import interactions_in
from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.routes import as_names
from scext_lineage._anndata.signal_input import Reader
from scext_lineage._anndata.trajectory import Trajectory, read_trajectory
from scext_lineage._core.signaling.levels import Levels, union
from scext_lineage._core.signaling.spatial import SpatialEdges
from scext_lineage._resources.interactions import subunits
from scext_lineage._text.messages import listed, suggestion

Names = str | Sequence[str] | None

MOST_IN_TITLE = 3


class Inputs(NamedTuple):
    """What the tool saw. `cells` are the analysed cells' positions in the AnnData, and the rest covers only them."""

    cells: np.ndarray
    reader: Reader
    graph: SpatialEdges | None
    tags: np.ndarray
    checksums: np.ndarray

    def rounds(self) -> Iterator[tuple[Levels, np.ndarray]]:
        """Yield the reader's rounds, and refuse unless the values are those that the tool saw."""
        try:
            for levels, numbers in self.reader.rounds():
                genes = union(part for number in numbers for part in self.reader.pairs[number][:4])
                differs = ~np.isclose(levels.checksums(self.tags)[genes], self.checksums[genes], rtol=1e-11, atol=0)
                if differs.any():
                    raise ValueError(f"{listed(self.reader.genes[gene] for gene in genes[differs])} differ.")
                yield levels, numbers
        except ValueError as error:
            raise _changed(f"the cells' names or their values in adata.{self.reader.source.name} changed") from error


@dataclass(frozen=True)
class Signaling:
    """The result of `tl.soptsc_signaling` under one key, with the groups under their present names."""

    adata: AnnData
    key: str
    entry: store.Entry
    labels: pd.Categorical
    """Each cell's group; missing for a cell that was left out."""

    @cached_property
    def groups(self) -> list[str]:
        """The groups that were scored, in order."""
        return list(self.labels.categories)

    def values(self, level: str, column: str) -> np.ndarray:
        """Return a stored column, without copying it, as pairs or pathways by sources by targets."""
        return self.entry[level][column].to_numpy().reshape(-1, len(self.groups), len(self.groups))

    def rows(self, level: str, positions: np.ndarray) -> pd.DataFrame:
        """Return some of the stored channels."""
        table = self.entry[level].take(positions).reset_index(drop=True)
        for column in ("source", "target"):
            table[column] = table[column].cat.rename_categories(self.groups)
        return table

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
        """Find the chosen pairs' genes again, and refuse unless the cells and graph are what the tool saw."""
        params, adata = self.entry["params"], self.adata
        cells = np.flatnonzero(self.labels.codes >= 0)
        if len(cells) != self.entry["n_cells"]:
            raise _changed(f"it had {self.entry['n_cells']:,} cells, and `adata` has {len(cells):,} of them")
        kept = None if len(cells) == adata.n_obs else cells
        genes, _, pairs = signal_input.numbered(interactions_in(chosen))
        try:
            source = expression(adata, **self.entry["expression"])
            source.positions(genes)
            graph = signal_input.read_graph(adata, params.get("neighbors_key"), kept)
        except (KeyError, ValueError) as error:
            raise _changed(f"its genes in adata.{self.entry['matrix']}, or its graph, are gone or changed") from error
        tags = signal_input.cell_tags(adata, kept)
        if graph is not None and not np.isclose(graph.checksum(tags), self.entry["graph_checksum"], rtol=1e-11):
            raise _changed("the neighbour graph changed")
        checksums = self.entry["genes"].set_index("gene")["checksum"][genes].to_numpy()
        return Inputs(cells, Reader(source, genes, pairs, kept, params.get("scale")), graph, tags, checksums)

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
    """Return the result stored under this prefix. Refuse it if its groups now hold other cells."""
    entry = store.read(adata, "soptsc_signaling", key)
    return Signaling(adata, entry.key, entry, entry.followed(entry["params"]["groupby"]).now)


def _changed(how: str) -> ValueError:
    return ValueError(
        f"This is computed from the data that `tl.soptsc_signaling` saw, but {how}. "
        "Run `sl.tl.soptsc_signaling` again, or use the AnnData that it ran on."
    )
