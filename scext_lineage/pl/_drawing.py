"""A stored tree as it is drawn."""

from dataclasses import replace

import numpy as np

from scext_lineage._anndata.representation import embedding
from scext_lineage._anndata.trajectory import Trajectory
from scext_lineage.pl._tree import Drawing
from scext_lineage.pl._tree_sizes import node_diameters, typical_edge_points

SURE_END = 0.8


def tree_drawing(trajectory: Trajectory, basis: str | None = None, node_size: float = 1.0) -> Drawing:
    """Return the tree with its nodes in their stored order: named discs for groups, or else beads along the edges."""
    nodes, of_groups = trajectory.nodes, trajectory.groupby is not None
    ends = nodes[nodes["kind"] == "end"]
    labels = {
        node: f"{name}\nsupport {support:.2f}" if support <= SURE_END else name
        for node, name, support in zip(ends.index, ends["name"], ends["support"], strict=True)
    }
    tree = Drawing(
        positions=nodes[["x", "y"]].to_numpy(float),
        diameters=np.ones(len(nodes)),
        labels=dict(enumerate(nodes["name"])) if of_groups else labels,
        root=0,
        root_guessed=trajectory.root_guessed,
        edges=trajectory.edges,
        loops=trajectory.loops,
        node_of_cell=trajectory.places.node,
        to_scale=not of_groups,
    ).on_basis(trajectory.entry.adata, basis)
    if of_groups:
        amounts = np.bincount(tree.node_of_cell + 1, minlength=len(nodes) + 1)[1:]
        largest = float(np.clip(110 / np.sqrt(len(nodes)), 10, 30)) * (1 if basis is None else 0.75)
    else:
        amounts = nodes.get("density", nodes["n_cells"]).to_numpy(float)
        largest = float(np.clip(1.15 * typical_edge_points(tree), 6.5, 20))
    return replace(tree, diameters=node_diameters(amounts, largest, largest / (4 if of_groups else 2), node_size))


def cell_positions(trajectory: Trajectory, basis: str | None) -> np.ndarray:
    """Return where the cells lie in an embedding, or beside the tree's own layout."""
    if basis is None:
        return np.asarray(trajectory.entry.slot("obsm", f"X_{trajectory.key}"))
    return embedding(trajectory.entry.adata, basis)[:, :2]


def default_color(trajectory: Trajectory) -> str:
    """Return the column of obs that holds the tree's groups, or else its branches."""
    obs, groupby = trajectory.entry.adata.obs, trajectory.groupby
    if groupby is None:
        return f"{trajectory.key}_branch"
    named = groupby in obs and obs[groupby].dtype.kind not in "fiu"  # numbered groups are not a quantity
    return groupby if named else f"{trajectory.key}_node"
