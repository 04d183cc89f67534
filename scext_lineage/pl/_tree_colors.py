"""Colours of a tree's branches and ends: one that is named after a cell type has that type's colour."""

from collections import Counter

import numpy as np
from anndata import AnnData
from matplotlib.colors import to_hex, to_rgb

from scext_lineage._anndata import store
from scext_lineage._anndata.trajectory import TOOLS, Trajectory, read_trajectory
from scext_lineage._anndata.tree_names import unnumbered
from scext_lineage.pl._style import Palette, category_colors, palette_colors

TRUNK = "#9a9a9a"
SHADES = (0, 0.4, -0.35, 0.65, -0.6)
"""Towards white or black, for ends that share a type."""


def column_colors(adata: AnnData, column: str, palette: Palette = None) -> dict[str, str]:
    """Return `category_colors`, unless the column is a tree's branches or nodes and nobody has chosen its colours."""
    key, _, kind = column.rpartition("_")
    is_own = kind in ("branch", "node") and any(key in store.keys_of(adata, tool) for tool in TOOLS)
    stored = [to_hex(color) for color in adata.uns.get(f"{column}_colors", ())]
    if palette is None and is_own and stored == palette_colors(stored):
        trajectory = read_trajectory(adata, key)
        if trajectory.entry.follows(column):
            colors = (
                _branch_colors(trajectory) if kind == "branch" else _node_colors(trajectory, trajectory.nodes.index)
            )
            palette = dict(zip(trajectory.entry.regrouping(column).names.values(), colors, strict=True))
            palette = dict.fromkeys(category_colors(adata, column), TRUNK) | palette
    return category_colors(adata, column, palette)


def branch_colors(trajectory: Trajectory, palette: Palette = None) -> dict[str, str]:
    """Return the colour of each branch and of each end, under their present names."""
    column = f"{trajectory.key}_branch"
    shown = column_colors(trajectory.entry.adata, column, palette)
    in_obs = trajectory.entry.regrouping(column).names.values()
    own = _branch_colors(trajectory)
    colors = {name: shown.get(there, color) for name, there, color in zip(trajectory.parent, in_obs, own, strict=True)}
    return colors | {end: colors[branch] for end, branch in trajectory.ends.items()}


def _branch_colors(trajectory: Trajectory) -> list[str]:
    """Give an inner branch that is no group a pale mixture of the colours of its ends."""
    branch = trajectory.nodes["branch"]
    last = branch.index[~branch.duplicated(keep="last")].to_numpy()
    if trajectory.groupby is not None:
        return _node_colors(trajectory, last)
    leaves = trajectory.tree.leaves()
    of_ends = np.array([to_rgb(color) for color in _node_colors(trajectory, leaves)])
    colors = []
    for name, below in zip(trajectory.parent, trajectory.tree.subtrees()[last][:, leaves], strict=True):
        paler = 0 if below.sum() == 1 else 0.3 + 0.25 * (len(trajectory.path(name)) % 2)
        colors.append(TRUNK if below.all() and len(leaves) > 1 else _shade(of_ends[below].mean(axis=0), paler))
    return colors


def _node_colors(trajectory: Trajectory, nodes: np.ndarray) -> list[str]:
    """Return the colours of the groups that the nodes are named after, or else colours that no group has."""
    entry, names = trajectory.entry, list(trajectory.nodes["name"].to_numpy(object)[nodes])
    column = trajectory.groupby or entry["params"].get("name_by", "")
    named = column in entry.adata.obs and not column.startswith(f"{trajectory.key}_")
    by_group = category_colors(entry.adata, column) if named else {}
    spare = (color for color in palette_colors([*by_group, *names]) if color not in by_group.values())
    colors, seen = [], Counter[str]()
    for name in names:
        group = name if name in by_group else unnumbered(name)
        colors.append(
            _shade(np.array(to_rgb(by_group[group])), SHADES[seen[group] % len(SHADES)])
            if group in by_group
            else next(spare)
        )
        seen[group] += 1
    return colors


def _shade(color: np.ndarray, paler: float) -> str:
    return to_hex(color + abs(paler) * ((paler > 0) - color))
