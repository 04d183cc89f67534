"""What `tl.ingest` takes from a reference, and how each kind of it is stored with the new cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store, tree_store
from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.trajectory import TOOLS, Trajectory, read_trajectory
from scext_lineage._core.ingest.mapping import Target
from scext_lineage._core.ingest.transfer import Groups, Positions
from scext_lineage._core.trajectory.fit import Cells
from scext_lineage._core.trajectory.timing import node_means
from scext_lineage._core.trajectory.tree import Places, Tree
from scext_lineage._text.messages import suggestion

CLUSTERS = "soptsc_cluster"
MOST_GROUPS = 1000
"""Above the types of any atlas; a column with more holds names of cells or clones."""


@dataclass(frozen=True)
class Labels:
    """Clusters, or the groups in a column of obs."""

    tool: str
    key: str
    column: str
    """In the reference."""
    labels: pd.Categorical

    def analysed(self) -> np.ndarray:
        """Tell which of the reference's cells have a group."""
        return self.labels.codes >= 0

    def targets(self) -> list[Target]:
        """Return what the new cells take over, for all of the reference's cells."""
        return [Groups(self.labels.codes)]

    def add(self, result: store.Result, adata: AnnData, found: Sequence[Sequence[np.ndarray]]) -> None:
        """Add what the new cells were given for the `targets`."""
        [(codes, confidence)] = found
        name = self.name_in(result)
        result.obs[name] = pd.Categorical.from_codes(codes, dtype=self.labels.dtype)
        result.obs[f"{name}_confidence"] = confidence
        result.groups[name] = result.obs[name]

    def name_in(self, result: store.Result) -> str:
        """Return the column of the new cells' groups."""
        return result.key if self.tool == CLUSTERS else f"{result.key}_{self.column}"


@dataclass(frozen=True)
class TreePlaces:
    """A tree of either tool."""

    tool: str
    key: str
    trajectory: Trajectory

    @property
    def column(self) -> str:
        """The branches in the reference."""
        return f"{self.key}_branch"

    def name_in(self, result: store.Result) -> str:
        """Return the column of the new cells' branches."""
        return f"{result.key}_branch"

    def analysed(self) -> np.ndarray:
        """Tell which of the reference's cells are on the tree."""
        return self.trajectory.places.edge >= 0

    def targets(self) -> list[Target]:
        """Return the cells' places, and their nodes apart if those are groups."""
        trajectory = self.trajectory
        cells = Cells(
            trajectory.places, trajectory.pseudotime.astype(np.float32), trajectory.fates.to_numpy(np.float32)
        )
        nodes = [] if trajectory.groupby is None else [Groups(trajectory.places.node)]
        return [Positions(cells, trajectory.branch.codes), *nodes]

    def add(self, result: store.Result, adata: AnnData, found: Sequence[Sequence[np.ndarray]]) -> None:
        """Add the tree under its present names, with the new cells on it."""
        trajectory, tree, (edge, along, pseudotime, fates) = self.trajectory, self.trajectory.tree, found[0]
        places = Places.on_edges(tree, edge, along)
        if trajectory.groupby is not None:
            node = found[1][0]
            agree = places.node == node
            places = Places.on_edges(tree, np.where(agree, edge, node), np.where(agree, along, 1))
        nodes = trajectory.nodes.assign(
            cell=adata.obs_names[_typical_cells(tree, places.node, pseudotime)],
            n_cells=np.bincount(places.node, minlength=len(tree.parent)),
        )
        result.entry |= {part: trajectory.entry[part] for part in tree_store.TREE_PARTS if part in trajectory.entry}
        tables = {"nodes": nodes, "branches": trajectory.branches, "edges": trajectory.edges, "loops": trajectory.loops}
        for part, table in tables.items():
            result.entry[part] = tree_store.table({name: table[name].to_numpy(copy=True) for name in table})
        result.entry["ingested"] = crc32(np.ascontiguousarray(trajectory.pseudotime)) % store.STAMPS
        tree_store.add_cells(result, adata, None, Cells(places, pseudotime, fates))


Source = Labels | TreePlaces


def sources_in(reference: AnnData, key: str | None, columns: Sequence[str]) -> list[Source]:
    """Return the results under `key`, or all, and the columns of obs."""
    stored = [(tool, prefix) for tool in (CLUSTERS, *TOOLS) for prefix in store.keys_of(reference, tool)]
    chosen = [(tool, prefix) for tool, prefix in stored if key in (None, prefix, prefix + store.SUFFIXES[tool])]
    if key is not None and not chosen:
        known = dict.fromkeys(prefix for _, prefix in stored)
        hint = f"Pass `obs={key!r}` for that column." if key in reference.obs else suggestion(key, known)
        raise KeyError(f"The reference has no clusters or tree under the key {key!r}. {hint}")
    if not chosen and not columns:
        raise KeyError(
            "The reference holds no clusters or tree. Run `sl.tl.soptsc_cluster`, `sl.tl.soptsc_lineage` or "
            "`sl.tl.pcreode` on it first, or name a column of its obs with `obs`. The new cells are the first argument."
        )
    return [
        *(
            _labels(reference, tool, prefix, prefix)
            if tool == CLUSTERS
            else TreePlaces(tool, prefix, read_trajectory(reference, prefix))
            for tool, prefix in chosen
        ),
        *(_labels(reference, "ingest", "ingest", column) for column in columns),
    ]


def _labels(reference: AnnData, tool: str, key: str, column: str) -> Labels:
    """Read the column as it is now, so that renamed and merged clusters are handed on as such."""
    if column not in reference.obs:
        raise KeyError(f"reference.obs has no column {column!r}. {suggestion(column, reference.obs)}")
    if tool == CLUSTERS:
        store.read(reference, tool, key)
    labels = groups(reference, column)
    if len(labels.categories) > MOST_GROUPS:
        raise ValueError(f"reference.obs[{column!r}] has over {MOST_GROUPS:,} groups. Name a coarser column.")
    return Labels(tool, key, column, labels)


def _typical_cells(tree: Tree, node_of: np.ndarray, pseudotime: np.ndarray) -> np.ndarray:
    """Return the cell nearest to each node's mean time. A node without cells takes that of the nearest with any."""
    typical = pd.Series(np.abs(pseudotime - node_means(tree, node_of, pseudotime)[node_of])).groupby(node_of).idxmin()
    return typical.to_numpy()[tree.path_sums(np.ones(len(tree.parent)))[:, typical.index].argmin(axis=1)]
