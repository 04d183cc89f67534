"""Each sample's share of cells on each branch."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scext_lineage.get import _occupancy
from scext_lineage.pl._style import (
    Palette,
    category_colors,
    figure_legend,
    finish,
    label_inches,
    open_frame,
    panels,
    plain,
)

BRANCHES_PER_PANEL = 25
LINE_LETTERS = 36


def branch_occupancy(
    adata: AnnData,
    sample: str,
    condition: str,
    *,
    reference: str | None = None,
    batch_key: str | None = None,
    key: str | None = None,
    palette: Palette = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the share of cells on each branch: a dot for each sample and a bar for each condition's mean.

    Beside each bar stands its adjusted p-value against the reference, from
    :func:`~scext_lineage.get.occupancy_test`.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    sample, condition, reference, batch_key, key
    palette
        Colours of the conditions.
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
        >>> sl.pl.branch_occupancy(adata, "sample", "condition")
    """
    tests = _occupancy.occupancy_test(
        adata, sample, condition, reference=reference, batch_key=batch_key, key=key
    ).dropna()
    adjusted = tests.set_index(["branch", "group"])["pvals_adj"].to_dict()
    table = _occupancy.branch_occupancy(adata, sample, condition, key=key)
    branches, conditions = list(table["branch"].cat.categories), list(table["condition"].cat.categories)
    colors = category_colors(adata, condition, palette)
    parts = np.array_split(np.array(branches, object), 1 if ax is not None else -(-len(branches) // BRANCHES_PER_PANEL))
    size = (
        4.0 + label_inches(branch[:LINE_LETTERS] for branch in branches),
        1.0 + len(parts[0]) * (0.1 + 0.16 * len(conditions)),
    )
    axes = panels(len(parts), ax, size=size, ncols=len(parts))
    for panel, part in zip(axes, parts, strict=True):
        _draw(
            panel, table[table["branch"].isin(part)], list(part), adjusted, {name: colors[name] for name in conditions}
        )
        panel.set(xlim=(0, 130 * table["share"].max()), ylim=(len(parts[0]) - 0.5, -0.5))
    figure_legend(axes, {name: colors[name] for name in conditions}, title=condition, ax=ax)
    return finish(axes, show, ax=ax)


def _draw(
    panel: Axes, table: pd.DataFrame, branches: list[str], adjusted: dict[Any, float], colors: dict[str, str]
) -> None:
    width = 0.8 / len(colors)
    for (branch, name), rows in table.groupby(["branch", "condition"], observed=True):
        level = branches.index(branch) - 0.4 + (list(colors).index(name) + 0.5) * width
        percent = 100 * rows["share"].to_numpy()
        offsets = np.linspace(-0.4, 0.4, len(percent) + 2)[1:-1] * width
        panel.barh(level, percent.mean(), 0.9 * width, color=colors[name], alpha=0.35, linewidth=0)
        panel.plot(percent, level + offsets, "o", color=colors[name], markersize=3.5, clip_on=False)
        if (branch, name) in adjusted:
            label, end = f"q = {adjusted[branch, name]:.2g}", (percent.max(), level)
            panel.annotate(label, end, (6, 0), textcoords="offset points", va="center", fontsize=8)
    panel.set_yticks(range(len(branches)), [plain(textwrap.fill(name, LINE_LETTERS)) for name in branches], fontsize=9)
    panel.set(xlabel="Share of the sample's cells (%)", ylabel="Branch")
    open_frame(panel)
