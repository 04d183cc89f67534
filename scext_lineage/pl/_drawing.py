"""A stored tree as it is drawn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scext_lineage._anndata.representation import embedding
from scext_lineage._anndata.trajectory import Trajectory
from scext_lineage.pl._curves import bowed, edge_curves, node_centres, smoothed

SURE_END = 0.8
BEAD_GAP = 3.0
"""Points of edge that show between two nodes."""


@dataclass(frozen=True)
class Drawing:
    """What is drawn. Nodes are numbered by row from the root, 0, and so are `source` and `target` in the two tables."""

    positions: np.ndarray
    diameters: np.ndarray
    """In points; 0 for a node that is not shown."""
    labels: dict[int, str]
    root_guessed: bool
    edges: pd.DataFrame
    loops: pd.DataFrame
    node_of_cell: np.ndarray
    """-1 for cells that were left out."""
    of_groups: bool
    """Whether each node is a group of its own, and no mere station on a branch."""
    embedded: bool
    """Whether the positions are in an embedding of the cells, and not in the tree's own layout."""
    cells: np.ndarray | None = None
    """Where to draw the cells themselves, if at all."""

    @cached_property
    def edge_lines(self) -> np.ndarray:
        """Points along each edge."""
        return edge_curves(self.positions, self.edges, level=not self.embedded)

    @cached_property
    def loop_lines(self) -> np.ndarray:
        """Points along each loop."""
        return bowed(self.positions, self.loops)

    @cached_property
    def n_children(self) -> np.ndarray:
        """Each node's number of children."""
        return np.bincount(self.edges["source"].to_numpy(np.intp), minlength=len(self.positions))

    def thinned(self, points_per_unit: np.ndarray) -> "Drawing":
        """Hide the stations that would touch a more important node, and give their cells to the nearest on the tree."""
        if self.of_groups:
            return self
        centres, nodes = self.positions * points_per_unit, np.arange(len(self.positions))
        shown = np.isin(nodes, [0, *self.labels]) | (self.n_children == 0)
        for node in nodes[np.argsort(self.n_children < 2, kind="stable")]:
            room = np.linalg.norm(centres[shown] - centres[node], axis=1) - self.diameters[shown] / 2
            shown[node] |= not (room < self.diameters[node] / 2 + BEAD_GAP).any()
        host, (source, target) = np.where(shown, nodes, -1), self.edges[["source", "target"]].to_numpy(np.intp).T
        while (host < 0).any():
            for one, other in ((source, target), (target, source)):
                host[other[host[other] < 0]] = host[one[host[other] < 0]]
        return replace(self, diameters=self.diameters * shown, node_of_cell=np.append(host, -1)[self.node_of_cell])


def tree_drawing(trajectory: Trajectory, basis: str | None = None, node_size: float = 1.0) -> Drawing:
    """Return the tree with its nodes in their stored order: named discs for groups, or else beads along the edges."""
    if not 0 < node_size < np.inf:
        raise ValueError(f"`node_size` must be a positive factor, not {node_size!r}.")
    nodes, node_of_cell, of_groups = trajectory.nodes, trajectory.places.node, trajectory.groupby is not None
    positions, cells = nodes[["x", "y"]].to_numpy(float), None
    if basis is not None:
        cells = cell_positions(trajectory, basis)
        positions = node_centres(cells, node_of_cell, len(nodes))
        if np.isnan(positions).any(axis=1).all():
            raise ValueError(f"No cell of the tree has a position in `basis={basis!r}`. Name another embedding.")
        positions = positions if of_groups else smoothed(positions, trajectory.edges)
    if of_groups:
        amounts, labels = np.bincount(node_of_cell + 1, minlength=len(nodes) + 1)[1:], dict(enumerate(nodes["name"]))
        largest, least_share = np.clip(110 / np.sqrt(len(nodes)), 14, 28), 0.3
    else:
        amounts, labels = nodes.get("density", nodes["n_cells"]).to_numpy(float), _end_labels(nodes)
        largest, least_share = np.clip(30 / np.sqrt(len(labels) + 1), 10, 15), 0.6
    largest *= node_size * (1 if basis is None else 0.7)
    return Drawing(
        positions=positions,
        diameters=largest * np.maximum(np.sqrt(amounts / (amounts.max() or 1)), least_share),
        labels=labels,
        root_guessed=trajectory.root_guessed,
        edges=trajectory.edges,
        loops=trajectory.loops,
        node_of_cell=node_of_cell,
        of_groups=of_groups,
        embedded=basis is not None,
        cells=cells,
    )


def cell_positions(trajectory: Trajectory, basis: str | None) -> np.ndarray:
    """Return where the cells lie in an embedding, or beside the tree's own layout."""
    if basis is None:
        return np.asarray(trajectory.entry.slot("obsm", f"X_{trajectory.key}"))
    cells = embedding(trajectory.entry.adata, basis)[:, :2]
    if cells.shape[1] < 2:
        raise ValueError(f"`basis={basis!r}` has only one dimension. Name an embedding with at least two.")
    return np.where(np.isfinite(cells), cells, np.nan)


def default_color(trajectory: Trajectory) -> str:
    """Return the column of obs that holds the tree's groups, or else its branches."""
    obs, groupby = trajectory.entry.adata.obs, trajectory.groupby
    if groupby is None:
        return f"{trajectory.key}_branch"
    named = groupby in obs and obs[groupby].dtype.kind not in "fiu"  # numbered groups are not a quantity
    return groupby if named and trajectory.entry.follows(groupby) else f"{trajectory.key}_node"


def _end_labels(nodes: pd.DataFrame) -> dict[int, str]:
    ends = nodes[nodes["kind"] == "end"]
    return {
        node: f"{name}, support {support:.2f}" if support <= SURE_END else name
        for node, name, support in zip(ends.index, ends["name"], ends["support"], strict=True)
    }
