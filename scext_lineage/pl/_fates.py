"""Each cell's fates, and how undecided it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, to_rgba_array

from scext_lineage._anndata.routes import as_names
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._text.messages import suggestion
from scext_lineage.pl._drawing import Drawing, cell_positions, tree_drawing
from scext_lineage.pl._nodes import COLORBAR_WIDTH, draw_colorbar
from scext_lineage.pl._style import MISSING_COLOR, Palette, finish, panels, plain
from scext_lineage.pl._tree import MOST_PANELS, background_cells, draw_lines, draw_root_and_labels, frame
from scext_lineage.pl._tree_colors import branch_colors
from scext_lineage.pl._tree_sizes import panel_size

MOST_ENDS_BY_DEFAULT = 10
MARK = 6.0
"""The diameter of an end, in points."""


def fates(
    adata: AnnData,
    ends: str | Sequence[str] | None = None,
    *,
    basis: str | None = None,
    key: str | None = None,
    palette: Palette = None,
    cmap: str | Colormap | None = None,
    ncols: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw each cell's likeliest fate, the entropy of its fates, and its probability of reaching each end.

    In the first panel, a cell's colour fades to grey as it is less decided. At most 20,000 cells are drawn.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    ends
        Draw only the probabilities of these end states. Default: the two overviews, and each end unless there are
        more than 10; with `ax`, the first overview.
    basis
        An embedding. Default: `"umap"` if there is one, or else the tree's own layout.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.
    palette
        Colours of the tree's branches. Default: those of the cell types that the ends are named after.
    cmap, ncols, ax, show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        >>> sl.pl.fates(adata, basis="pca")
    """
    trajectory = read_trajectory(adata, key, default="pcreode")
    known = list(trajectory.ends)
    names = as_names(ends) if ends is not None else known if len(known) <= MOST_ENDS_BY_DEFAULT and ax is None else []
    if unknown := [name for name in names if name not in known]:
        raise KeyError(f"`ends`: the tree has no end state {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if ends is not None and not 1 <= len(names) <= MOST_PANELS:
        raise ValueError(f"`ends` must name from 1 to {MOST_PANELS} end states, not {len(names):,}.")
    basis = "umap" if basis is None and "X_umap" in adata.obsm else basis
    leaves = dict(zip(known, trajectory.tree.leaves(), strict=True))
    tree = tree_drawing(trajectory, basis)
    marks = MARK * np.isin(np.arange(len(tree.positions)), [0, *leaves.values()])
    labels = {node: name for name, node in leaves.items()}
    tree = replace(tree, cells=cell_positions(trajectory, basis), diameters=marks, labels=labels)
    colors = branch_colors(trajectory, palette)
    rows, area = background_cells(adata.n_obs)
    chances = trajectory.fates.to_numpy()[rows]
    values = {f"fate {name}": (chances[:, known.index(name)], 1.0, {leaves[name]: name}) for name in names}
    if ends is None and ax is None:
        entropy = np.asarray(trajectory.entry.slot("obs", f"{trajectory.key}_entropy"), float)[rows]
        values = {"entropy": (entropy, np.log(max(len(known), 2)), {})} | values

    size = panel_size(tree)
    count, ncols = len(values) + (ends is None), whole_number("ncols", ncols, least=1)
    axes = panels(count, ax, size=(size[0] + COLORBAR_WIDTH * bool(values), size[1]), ncols=ncols)
    x, y = np.asarray(tree.cells)[rows].T
    style: dict[str, Any] = {"s": area, "linewidths": 0, "rasterized": True, "gid": "cells"}
    if ends is None:
        axes[0].scatter(x, y, c=_faded(chances, [colors[name] for name in known]), **style)
        _draw_outline(axes[0], tree, "likeliest fate", size if ax is None else None)
    for panel, (title, (value, most, named)) in zip(axes[ends is None :], values.items(), strict=True):
        draw_colorbar(panel, panel.scatter(x, y, c=value, cmap=cmap, vmin=0, vmax=most, **style))
        _draw_outline(panel, replace(tree, labels=named), title, size if ax is None else None, whole=tree)
    return finish(axes, show, ax=ax)


def _faded(chances: np.ndarray, colors: list[str]) -> np.ndarray:
    """Return the colour of each cell's likeliest fate, which fades as the second comes near it."""
    ranked = np.sort(np.column_stack([np.zeros(len(chances)), np.nan_to_num(chances)]), axis=1)
    lead = ranked[:, -1:] - ranked[:, -2:-1]
    return lead * to_rgba_array(colors)[chances.argmax(axis=1), :3] + (1 - lead) * to_rgba_array(MISSING_COLOR)[:, :3]


def _draw_outline(
    panel: Axes, tree: Drawing, title: str, size: tuple[float, float] | None, whole: Drawing | None = None
) -> None:
    """Draw the tree thinly over the cells, in the frame that the `whole` with all its labels needs."""
    frame(panel, whole or tree, size)
    panel.add_collection(LineCollection(list(tree.edge_lines), colors="white", linewidths=2.4, alpha=0.7, zorder=1.5))
    draw_lines(panel, replace(tree, loops=tree.loops[:0]), thickness=0.4)
    x, y = tree.positions.T
    panel.scatter(x, y, tree.diameters**2, c="white", edgecolors="#404040", linewidths=0.8, zorder=3)
    draw_root_and_labels(panel, tree)
    panel.set_title(plain(title))
