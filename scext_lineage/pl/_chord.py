"""Directed signaling around a ring."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array

from scext_lineage._anndata.running import RandomState, seed_from, whole_number
from scext_lineage._anndata.signaling import Names, read_signaling
from scext_lineage.get._signaling import SIGNIFICANCE, between_groups, choose, is_survey
from scext_lineage.get._signaling_links import sampled_links
from scext_lineage.get._signaling_roles import specific_links
from scext_lineage.pl import _chord_shapes as shapes
from scext_lineage.pl._signaling_style import (
    MUTED,
    caption,
    group_colors,
    link_notes,
    nothing_passes,
    relative_weights,
)
from scext_lineage.pl._style import Palette, category_legend, finish, label_inches, panels, plain

RIBBONS, CELL_LINKS = 64, 200
MOST_LINKS, MOST_CELLS = 10_000, 2_000
WIDEST_RIBBON = 0.45
PATHWAY_COLORS = [
    "#332288",
    "#cc6677",
    "#44aa99",
    "#ddaa33",
    "#88ccee",
    "#882255",
    "#117733",
    "#ee7733",
    "#aa4499",
    "#999933",
]


def chord(
    adata: AnnData,
    *,
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = None,
    between: Literal["groups", "cells"] = "groups",
    n_links: int | None = None,
    n_cells: int = 200,
    random_state: RandomState = 0,
    key: str = "soptsc",
    palette: Palette = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw signaling as arrows across a ring of groups or cells.

    An arrow has its sender's colour, points at its receiver, and is as wide as the signal's strength.
    Of over 50 pairs or 5 pathways, or of pairs with and without targets, the ten pathways that are most specific to a
    sender and a receiver are drawn instead, each in its own colour and as wide as its score.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    pathway, ligand, receptor
    senders, receivers
        Draw only from these groups, and to these.
    max_qvalue
        Draw only channels with a q-value up to this.
    between
        `"cells"` draws single cells, in the order of their groups. It needs the cells and expression that the tool saw.
    n_links
        The most arrows: the 64 strongest between groups, or 200 drawn in proportion to strength between cells.
    n_cells
        The most cells. Of more, a sample is drawn that favours those that send or receive.
    random_state
        Seed for drawing cells and their arrows.
    key
    palette, ax, show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::
        :context: close-figs

        >>> import scext_lineage as sl
        >>> adata = sl.datasets.simulate()
        >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
        >>> sl.pl.chord(adata)
        >>> sl.pl.chord(adata, pathway="Wnt", between="cells")
    """
    if between not in ("groups", "cells"):
        raise ValueError(f"`between` must be 'groups' or 'cells', not {between!r}.")
    usual = RIBBONS if between == "groups" else CELL_LINKS
    n_links = whole_number("n_links", usual if n_links is None else n_links, least=1, most=MOST_LINKS)
    n_cells, seed = whole_number("n_cells", n_cells, least=2, most=MOST_CELLS), seed_from(random_state)
    result = read_signaling(adata, key)
    title, colors = result.title(pathway, ligand, receptor), group_colors(result, palette)
    channels = between_groups(result, pathway, ligand, receptor, senders, receivers, max_qvalue)
    links = channels.assign(source=channels["source"].cat.codes, target=channels["target"].cat.codes)
    chosen, by_group, by_pathway = result.chosen(pathway, ligand, receptor), to_rgba_array(list(colors.values())), {}
    if (survey := is_survey(chosen)) and max_qvalue is None:
        max_qvalue = SIGNIFICANCE
    if between == "cells" and len(links):
        allowed = np.zeros((len(colors), len(colors)), bool)
        allowed[links["source"], links["target"]] = True
        codes, links = sampled_links(result, chosen, allowed, n_cells=n_cells, n_links=n_links, seed=seed)
        sampled = f"{len(links):,} sampled links among {len(codes):,} of {result.entry['n_cells']:,} cells"
        notes = [*link_notes(max_qvalue, n_links, len(links)), sampled]
    else:
        if survey:
            keep = choose(result, "pairs", pathway, ligand, receptor, senders, receivers, max_qvalue)
            links, title = specific_links(result, keep, len(PATHWAY_COLORS)), f"The most specific of {title}"
            by_pathway = dict(zip(links["pathway"][:n_links].unique(), PATHWAY_COLORS, strict=False))
        notes, links = link_notes(max_qvalue, n_links, len(links)), links[:n_links]
        codes = np.union1d(links["source"], links["target"])
    if not len(links):
        return finish([nothing_passes(ax, title, max_qvalue)], show, ax=ax)

    names = [result.groups[code] for code in np.unique(codes)]
    (width, height), legend = shapes.figure_size(names), label_inches(by_pathway) + 0.6 if by_pathway else 0
    [panel] = panels(1, ax, size=(width + legend, height))
    if ax is None:
        panel.set_position((0.02, 0.06, 0.96 * width / (width + legend), 0.87))
    if between == "cells":
        starts, spans = _draw_cells(panel, codes, links, by_group)
    else:
        faces = to_rgba_array(list(links["pathway"].map(by_pathway))) if by_pathway else by_group[links["source"]]
        starts, spans = _draw_groups(panel, codes, links, faces)
    # Colour means one thing in a figure, so beside coloured pathways the groups are grey.
    grey = by_pathway and palette is None
    shapes.draw_ring(panel, starts, spans, names, [MUTED if grey else colors[name] for name in names])
    if by_pathway:
        category_legend(panel, by_pathway)
    panel.set_title(plain(title))
    caption(panel, notes)
    return finish([panel], show, ax=ax)


def _draw_groups(ax: Axes, codes: np.ndarray, links: pd.DataFrame, colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    source, target = (codes.searchsorted(links[end]) for end in ("source", "target"))
    own, other = np.concatenate([source, target]), np.concatenate([target, source])
    strength, arrives = np.tile(relative_weights(links), 2), np.repeat([False, True], len(links))
    sizes = np.bincount(own, strength)
    starts, spans = shapes.arcs(sizes)
    width = strength * spans.sum() / sizes.sum()
    # On each arc, what leaves comes before what arrives, and each is ordered so that its ribbons do not cross.
    order = np.lexsort(((own - other - ~arrives) % len(codes), arrives, own))
    angle = np.empty(len(own))
    angle[order] = np.cumsum(width[order]) - width[order]
    angle += (starts - np.cumsum(spans) + spans)[own]
    drawn = width * min(0.88, WIDEST_RIBBON / width.max())
    (feet, heads), drawn = np.split(angle + (width - drawn) / 2, 2), drawn[: len(links)]
    outlines = list(map(shapes.ribbon, feet, heads, drawn))
    faces = colors * (1, 1, 1, 0.75)
    edges = np.where(drawn[:, None] > 2 * shapes.LEAST_HEAD, 1.0, faces)
    ax.add_collection(PolyCollection(outlines[::-1], facecolors=faces[::-1], edgecolors=edges[::-1], linewidths=0.4))
    return starts, spans


def _draw_cells(ax: Axes, codes: np.ndarray, links: pd.DataFrame, colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, first, group, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    starts, spans = shapes.arcs(sizes)
    angle = starts[group] + (np.arange(len(codes)) - first[group] + 0.5) * spans.sum() / len(codes)
    source, target, link_colors = angle[links["source"]], angle[links["target"]], colors[codes[links["source"]]]
    lines = list(map(shapes.curve, shapes.point(source), shapes.point(target, 0.94)))
    widths = 0.3 + 1.5 * relative_weights(links)
    ax.add_collection(LineCollection(lines, colors=link_colors, linewidths=widths, alpha=0.55))
    heads = list(map(shapes.arrowhead, np.unique(target)))
    ax.add_collection(PolyCollection(heads, facecolors="#333333", linewidths=0, zorder=3))
    ticks = np.stack([shapes.point(angle + spans.sum() / len(codes) / 2, r) for r in (shapes.INNER, shapes.OUTER)], 1)
    ax.add_collection(LineCollection(list(ticks), colors="white", linewidths=min(0.6, 80 / len(codes)), zorder=3))
    return starts, spans
