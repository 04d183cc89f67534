"""The density thresholds of p-Creode's down-sampling."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from scext_lineage.get._density import density as get_density
from scext_lineage.pl._style import finish, open_frame, panels

BINS = 24


def density(
    adata: AnnData, *, key: str = "pcreode", ax: Axes | None = None, show: bool | None = None
) -> Axes | list[Axes] | None:
    """Plot the cells' densities before and after down-sampling, with the noise and target thresholds.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode`.
    key
    ax
    show

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    .. plot::

        import scext_lineage as sl

        adata = sl.datasets.simulate()
        sl.tl.pcreode(adata, root=("cell_type", "Stem"))
        sl.pl.density(adata)
    """
    table = get_density(adata, key=key)
    if table.empty:
        raise ValueError("None of the cells in `adata` were analysed. Use the AnnData that `sl.tl.pcreode` ran on.")
    values = table["density"].to_numpy(float)
    edges = _bin_edges(values)
    widths = np.diff(np.log2(edges))
    [panel] = panels(1, ax, size=(5.0, 3.4))
    everything, drawn = f"all {len(table):,} cells", f"the {table['keep'].sum():,.0f} in a run"
    for weights, color, label in ((None, "#c9ced6", everything), (table["keep"], "#2a6f97", drawn)):
        panel.stairs(
            np.histogram(values, edges, weights=weights)[0] / widths, edges, fill=True, color=color, label=label
        )
    for name, style in (("noise", ":"), ("target", "--")):
        if table.attrs[name] > 0:
            panel.axvline(table.attrs[name], color="black", linestyle=style, label=f"{name} {table.attrs[name]:.4g}")
    panel.set(xscale="log", xlabel=f"cells within radius {table.attrs['radius']:.3g}", ylabel="cells per doubling")
    open_frame(panel)
    panel.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return finish([panel], show, ax=ax)


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Return edges of about equal ratio, each between two values that occur: low densities come in steps."""
    distinct = np.unique(values)
    between = np.concatenate([[0.75 * distinct[0]], np.sqrt(distinct[:-1] * distinct[1:]), [1.1 * distinct[-1]]])
    wanted = np.geomspace(distinct[0], distinct[-1], BINS + 1)
    return between[np.unique([0, *distinct.searchsorted(wanted[:-1]), len(distinct)])]
