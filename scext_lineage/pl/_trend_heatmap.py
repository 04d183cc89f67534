"""Many genes along a path, as a heatmap."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize

from scext_lineage._anndata.routes import Paths, paths
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage.get._branch_genes import changing, path_genes
from scext_lineage.get._trends import gene_trends
from scext_lineage.pl._style import finish, label_inches, panels, plain
from scext_lineage.pl._trends import MOST_PANELS, panel_columns, path_title, time_label

DEFAULT_GENES = 30
MOST_LABELS = 80
FEW_GENES = 12
"""The default for more paths than `MANY_PATHS`, whose panels must share a page."""
MANY_PATHS = 8


def trend_heatmap(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    path: Paths = None,
    start: str | None = None,
    n_genes: int | None = None,
    key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    cmap: str | Colormap = "viridis",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw smoothed genes along pseudotime as a heatmap, from those that are high early to those high late.

    Each path has a panel, by default with the genes that it shares with other paths above those particular to it.
    A gene's colours run from its lowest to its highest value over all the paths drawn, so a gene that only one path
    switches on stays dark on the others. A long stretch without cells is pale.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    genes
        Genes, or numeric columns of `obs`. Default: each path's best from :func:`~scext_lineage.get.path_genes`.
    n_genes
        How many genes to choose for each path when `genes` is not given, of those with `pvals_adj` under 0.05.
        Default: 30, or 12 for more than eight paths. A panel names its genes if there are at most 80.
    path, start, key, layer, use_raw, gene_symbols, cmap
    ax
    show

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
        >>> sl.pl.trend_heatmap(adata, n_genes=20)
    """
    if genes is not None and n_genes is not None:
        raise ValueError("Give either `genes` or `n_genes`, not both.")
    options: dict[str, Any] = {"path": path, "start": start, "key": key}
    options |= {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    trajectory = read_trajectory(adata, key)
    ends, best = list(paths(trajectory, path, start)), None
    if len(ends) > MOST_PANELS:
        raise ValueError(f"{len(ends):,} paths are over the limit of {MOST_PANELS} panels. Name some as `path`.")
    if genes is None:
        default = DEFAULT_GENES if len(ends) <= MANY_PATHS else FEW_GENES
        count = whole_number("n_genes", default if n_genes is None else n_genes, least=1)
        ranked = path_genes(adata, **options)
        best = ranked[changing(ranked)].groupby("group").head(count)
        if best.empty:
            raise ValueError("No gene changes significantly along the trajectory. Name those to draw as `genes`.")
        genes = list(best["names"])
    table = gene_trends(adata, genes, **options)
    names = table["name"].cat.categories
    means = table["mean"].to_numpy().reshape(len(names), len(ends), -1)
    times, gaps = (table[column].to_numpy().reshape(means.shape)[0] for column in ("pseudotime", "gap"))
    low, high = means.min(axis=(1, 2), keepdims=True), means.max(axis=(1, 2), keepdims=True)
    scaled = (means - low) / np.where(np.isclose(low, high, atol=0), np.inf, high - low)
    blocks = [{"": names} if best is None else _blocks(best[best["group"] == end]) for end in ends]

    n_rows = max(sum(map(len, own.values())) for own in blocks)
    size = (
        2.7 + label_inches([max(names, key=len)], 8),
        max(1.1 + 0.14 * n_rows, 2.0) if n_rows <= MOST_LABELS else 6.0,
    )
    cmap = mpl.colormaps.get_cmap(cmap)
    widest = max(5, panel_columns(len(ends)))
    nrows = -(-len(ends) // widest)
    axes = panels(len(ends), ax, size=size, ncols=-(-len(ends) // nrows))
    for number, panel in enumerate(axes):
        image = pd.DataFrame(scaled[:, number], names, times[number])
        _draw(panel, {kind: _early_first(image.loc[own]) for kind, own in blocks[number].items()}, cmap)
        veil: dict[str, Any] = {
            "color": "white",
            "alpha": 0.45,
            "linewidth": 0,
            "transform": panel.get_xaxis_transform(),
        }
        panel.fill_between(times[number], 0, 1, where=gaps[number], **veil)
        panel.set_title(plain(path_title(ends[number])), fontsize="medium")
        panel.set_xlabel(time_label(trajectory))
    bar: dict[str, Any] = {
        "label": "Scaled expression",
        "ticks": [0, 1],
        "shrink": 0.5 / nrows,
        "aspect": 15,
        "pad": 0.02,
    }
    axes[0].figure.colorbar(ScalarMappable(Normalize(0, 1), cmap), ax=axes, **bar)
    return finish(axes, show, ax=ax)


def _blocks(best: pd.DataFrame) -> dict[str, pd.Index]:
    """Return a path's genes by their kind. Without another path there are no kinds."""
    kinds = np.where(best["specificity"].isna(), "", np.where(best["particular"], "Particular", "Shared"))
    return {kind: pd.Index(best["names"][kinds == kind]) for kind in ("", "Shared", "Particular") if kind in kinds}


def _early_first(image: pd.DataFrame) -> pd.DataFrame:
    time, values = image.columns.to_numpy(float), image.to_numpy()
    # The centre of a gene's high stretch orders genes more steadily than its single highest point.
    weights = (values - values.min(axis=1, keepdims=True)) ** 3 + np.finfo(float).tiny
    return image.iloc[np.argsort(weights @ time / weights.sum(axis=1), kind="stable")]


def _draw(panel: Axes, blocks: dict[str, pd.DataFrame], cmap: Colormap) -> None:
    panel.grid(False)
    if not blocks:
        panel.text(0.5, 0.5, "No gene changes significantly", ha="center", transform=panel.transAxes)
        panel.set_yticks([])
        return
    image = pd.concat(blocks.values())
    extent = (image.columns[0], image.columns[-1], len(image) - 0.5, -0.5)
    panel.imshow(image.to_numpy(), cmap=cmap, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    if len(image) <= MOST_LABELS:
        panel.set_yticks(range(len(image)), [plain(name) for name in image.index], fontsize=8)
    else:
        panel.set(yticks=[], ylabel=f"{len(image):,} genes")
    panel.tick_params(axis="y", length=0)
    if len(blocks) > 1:
        panel.axhline(len(blocks["Shared"]) - 0.5, color="white", linewidth=2.5)
    for kind, height, side in (("Shared", 1, "top"), ("Particular", 0, "bottom")):
        if kind in blocks:
            place: dict[str, Any] = {
                "xycoords": "axes fraction",
                "textcoords": "offset points",
                "rotation": 90,
                "va": side,
            }
            panel.annotate(kind, (1, height), (3, 0), fontsize=8, **place)
