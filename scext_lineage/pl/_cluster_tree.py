"""The hierarchy of clusters, with each split's support and markers."""

from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scext_lineage import get
from scext_lineage.pl._style import (
    MISSING_COLOR,
    Palette,
    category_colors,
    finish,
    label_inches,
    palette_colors,
    panels,
    plain,
)

MOST_SPLITS = 39
"""As many rows as fit a page."""
FONT_SIZE = 8
ROW = 1.45 * FONT_SIZE / 72
TREE_WIDTH, GAP = 2.0, 0.15
"""In inches, as is the horizontal axis."""
LINE_COLOR, WEAK_COLOR = "#333333", "#9aa3ad"


def cluster_tree(
    adata: AnnData,
    *,
    n_clusters: int | None = None,
    n_genes: int = 3,
    gene_symbols: str | None = None,
    key: str = "soptsc",
    palette: Palette = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Plot the splits that make the clusters, each with its support and the markers of its upper and lower side.

    Splits with a support below 0.5 are dashed. Beyond 40 clusters, the last splits are folded into their branches.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    n_clusters, n_genes
        As in :func:`~scext_lineage.get.cluster_tree`.
    gene_symbols, key, palette, ax, show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.soptsc_cluster(adata)
        >>> sl.pl.cluster_tree(adata)
    """
    splits = get.cluster_tree(adata, n_clusters=n_clusters, n_genes=n_genes, gene_symbols=gene_symbols, key=key)
    if splits.empty:
        raise ValueError("There is only one cluster, so no split to draw. Pass `n_clusters=2` or more to look below.")
    if n_clusters is None and key in adata.obs:
        colors = category_colors(adata, key, palette)
    else:  # other clusters than those in obs must not borrow their colours
        names = splits.loc[0, "left"] + splits.loc[0, "right"]
        colors = {} if palette is None else dict(zip(names, palette_colors(names, palette), strict=True))
    splits = splits.head(MOST_SPLITS)
    leaves, places = _layout(splits)
    labels = {
        row: f"{names[0] if len(names) == 1 else f'{len(names)} clusters'} ({size:,})" for row, names, size in leaves
    }
    texts = {"support": [f"{support:.2f}" for support in splits["support"]]}
    if (splits["markers_left"].map(len) + splits["markers_right"].map(len)).any():
        for side, title in (("left", "higher above"), ("right", "higher below")):
            texts[title] = [", ".join(map(str, genes)) for genes in splits[f"markers_{side}"]]
    starts = [TREE_WIDTH + GAP + _width(["cluster (cells)", *labels.values()])]
    for title, column in texts.items():
        starts.append(starts[-1] + _width([title, *column]))

    n_rows = 2 * len(splits) + 1
    [panel] = panels(1, ax, size=(starts[-1] + 2 * GAP, (n_rows + 2) * ROW + GAP))
    box = panel.get_position().transformed(panel.figure.transFigure - panel.figure.dpi_scale_trans)
    scale = 1 if ax is None else min(1, box.width / (starts[-1] + GAP), box.height / ((n_rows + 2) * ROW))
    style: dict[str, Any] = {"fontsize": FONT_SIZE * scale, "va": "center"}
    for start, title in zip([TREE_WIDTH + GAP, *starts], ["cluster (cells)", *texts], strict=False):
        panel.text(start, -1.2, title, color="#666666", **style)
    for row, names, _ in leaves:
        color = colors.get(names[0], MISSING_COLOR) if len(names) == 1 else MISSING_COLOR
        panel.plot(TREE_WIDTH, row, "o" if len(names) == 1 else "<", color=color, markersize=7 * scale, zorder=3)
        panel.text(TREE_WIDTH + GAP, row, plain(labels[row]), **style)
    for split, support in enumerate(splits["support"]):
        (x, row), upper, lower = places[split]
        color, dashes = (LINE_COLOR, "-") if support > 0.5 else (WEAK_COLOR, "--")
        panel.plot(
            [upper[0], x, x, lower[0]], [upper[1], upper[1], lower[1], lower[1]], dashes, color=color, linewidth=1
        )
        panel.plot([x, starts[0] - GAP / 3], [row, row], ":", color=MISSING_COLOR, linewidth=0.7, zorder=0)
        for start, (title, column) in zip(starts, texts.items(), strict=False):
            panel.text(start, row, plain(column[split]), style="normal" if title == "support" else "italic", **style)
    panel.set(xlim=(-GAP, starts[-1]), ylim=(n_rows, -2))
    panel.set_axis_off()
    return finish([panel], show, ax=ax)


def _layout(splits: pd.DataFrame) -> tuple[list[tuple[int, list[str], int]], dict[int, list[tuple[float, int]]]]:
    """Give each split a row between those of its two sides, so that no text meets another.

    Return the leaves' rows, clusters and sizes, and for each split its own place and those of its sides.
    """
    below = {(parent, side): split for split, parent, side in splits[["parent", "side"]].itertuples()}
    leaves: list[tuple[int, list[str], int]] = []
    places: dict[int, list[tuple[float, int]]] = {}

    def place_side(split: int, side: str) -> tuple[float, int]:
        if (split, side) in below:
            return place(below[split, side])
        leaves.append((2 * len(leaves), splits.loc[split, side], splits.loc[split, f"n_cells_{side}"]))
        return TREE_WIDTH, leaves[-1][0]

    def place(split: int) -> tuple[float, int]:
        upper = place_side(split, "left")
        own = (TREE_WIDTH - GAP) * split / len(splits), 2 * len(leaves) - 1
        places[split] = [own, upper, place_side(split, "right")]
        return own

    place(0)
    return leaves, places


def _width(texts: list[str]) -> float:
    """Return the inches that a column of these texts takes, with a gap after it."""
    return GAP + 1.05 * label_inches(texts, FONT_SIZE)
