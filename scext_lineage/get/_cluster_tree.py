"""The hierarchy of clusters: any cut of it, and its splits."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.cells import for_all_cells
from scext_lineage._anndata.clusters import TOOL, marker_source, stored_hierarchy
from scext_lineage._anndata.expression import gene_mask, has_expression
from scext_lineage._anndata.running import running, whole_number
from scext_lineage._core.soptsc.hierarchy import Hierarchy, by_size
from scext_lineage._core.soptsc.markers import split_markers
from scext_lineage._core.statistics.moments import group_moments
from scext_lineage._text.messages import listed

COLUMNS = ["parent", "side", "support", "left", "right", "n_cells_left", "n_cells_right"]


def clusters(adata: AnnData, n_clusters: int, *, key: str = "soptsc") -> pd.Series:
    """Return the cells' clusters for another number of them, at once. Clusters for different numbers nest.

    To get their markers and memberships too, pass the number to :func:`~scext_lineage.tl.soptsc_cluster`.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    n_clusters
        Number of clusters among the cells that the tool saw. The stored hierarchy goes about five times as deep as
        the supported splits.
    key

    Returns
    -------
    Categories named `"0"`, `"1"`, ... from the largest, to put in `adata.obs`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata)
    >>> adata.obs["coarse"] = sl.get.clusters(adata, 2)
    >>> int(adata.obs.groupby("soptsc", observed=True)["coarse"].nunique().max())
    1
    """
    hierarchy, cells = stored_hierarchy(store.read(adata, TOOL, key))
    labels, names = _cut(hierarchy, n_clusters)
    found = pd.Categorical.from_codes(labels, names).reorder_categories(sorted(names, key=int))
    return pd.Series(for_all_cells(found.remove_unused_categories(), cells, adata.n_obs), adata.obs_names, name=key)


def cluster_tree(
    adata: AnnData,
    *,
    n_clusters: int | None = None,
    n_genes: int = 5,
    gene_symbols: str | None = None,
    key: str = "soptsc",
) -> pd.DataFrame:
    """Return the splits that make the clusters, with their support and the genes that tell their sides apart.

    It follows clusters that were renamed, dropped, or merged with their neighbours in the tree.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_cluster`.
    n_clusters
        Give the splits down to this many clusters, named as by :func:`~scext_lineage.get.clusters`.
        Default: down to those in `obs`.
    n_genes
        Most markers for each side. With 0, no expression is read.
    gene_symbols, key

    Returns
    -------
    A row for each `split`, in the order in which they are made:

    `parent`, `side`
        The split above, or -1, and which of its sides this one divides.
    `support`
        From 0 to 1. By default the tool makes the splits above 0.5.
    `left`, `right`, `n_cells_left`, `n_cells_right`
        The list of clusters on each side, and their cells. The left side is the larger.
    `markers_left`, `markers_right`
        The genes whose mean is furthest above the other side's, of those with a q-value below 0.05 in Welch's test.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_cluster(adata, n_clusters=3)
    >>> splits = sl.get.cluster_tree(adata)
    >>> sorted(splits.loc[0, "left"] + splits.loc[0, "right"])
    ['0', '1', '2']
    """
    entry = store.read(adata, TOOL, key)
    hierarchy, cells = stored_hierarchy(entry)
    whole_number("n_genes", n_genes, least=0)
    if n_clusters is None:
        present = list(entry.followed(entry.key, merges=True).names.values())
        names = [present[rank] for rank in entry["hierarchy"]["ranks"]]
        labels = hierarchy.cut(len(names))
    else:
        labels, names = _cut(hierarchy, n_clusters)
    table = _splits(hierarchy, names, np.bincount(labels, minlength=len(names)), entry)
    markers: dict[int, tuple[list[str], list[str]]] = {}
    if n_genes and len(table) and (has_expression(adata) or "layer" in entry["params"]):
        with running(adata):
            source = marker_source(entry, gene_symbols)
            columns = gene_mask(adata, None, source)
            genes, every = source.genes[slice(None) if columns is None else columns], np.full(adata.n_obs, -1)
            every[cells] = labels
            moments = group_moments((block for _, block in source.chunks(columns)), every, len(genes), len(names))
        for made, kept_up, made_up in split_markers(moments, hierarchy.origins[: len(names) - 1], n_genes):
            markers[made] = list(genes[kept_up]), list(genes[made_up])
    for side, name in enumerate(("markers_left", "markers_right")):
        found = zip(table["made"], table["swapped"], strict=True)
        table[name] = pd.Series([markers.get(made, ([], []))[side ^ swapped] for made, swapped in found], dtype=object)
    return table.drop(columns=["made", "swapped"])


def _cut(hierarchy: Hierarchy, n_clusters: int) -> tuple[np.ndarray, list[str]]:
    if whole_number("n_clusters", n_clusters, least=1) > len(hierarchy.origins) + 1:
        raise ValueError(
            f"The stored hierarchy ends at {len(hierarchy.origins) + 1} clusters. "
            f"Run `sl.tl.soptsc_cluster(adata, n_clusters={n_clusters})`, which deepens it."
        )
    labels = hierarchy.cut(n_clusters)
    return labels, [str(rank) for rank in by_size(labels, n_clusters)]


def _splits(hierarchy: Hierarchy, names: list[str], sizes: np.ndarray, entry: store.Entry) -> pd.DataFrame:
    """Undo the splits from the last, and keep those that still part cells of different names."""
    held = [[name] if size else [] for name, size in zip(names, sizes, strict=True)]
    tops: list[dict[str, object] | None] = [None] * len(names)
    rows, support = [], hierarchy.support
    for made in range(len(names) - 1, 0, -1):
        kept = hierarchy.origins[made - 1]
        swapped = bool(sizes[made] > sizes[kept])
        left, right = (made, kept) if swapped else (kept, made)
        if not held[right] or (len(held[left]) == 1 and held[left] == held[right]):
            held[kept], tops[kept] = held[left], tops[left]
        elif shared := set(held[left]) & set(held[right]):
            raise ValueError(
                f"The clusters merged into {listed(sorted(shared))} in obs[{entry.key!r}] are not one branch of the "
                f"tree. Pass `n_clusters={len(names)}` for the tree as it was found, or run `sl.tl.{TOOL}` again."
            )
        else:
            values = (0, "", support[made - 1], held[left], held[right], sizes[left], sizes[right])
            rows.append(dict(zip(COLUMNS, values, strict=True), made=made, swapped=swapped))
            for side, below in (("left", tops[left]), ("right", tops[right])):
                if below is not None:
                    below |= {"parent": made, "side": side}
            held[kept], tops[kept] = held[left] + held[right], rows[-1]
        sizes[kept] += sizes[made]
    table = pd.DataFrame(rows[::-1], columns=[*COLUMNS, "made", "swapped"]).rename_axis("split")
    return table.assign(parent=pd.Index(table["made"]).get_indexer(table["parent"]))
