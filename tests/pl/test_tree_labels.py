"""No label covers another, or a legend, however many ends a tree has."""

from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba_array
from matplotlib.legend import Legend
from scipy.spatial.distance import pdist

import scext_lineage as sl
from scext_lineage._anndata import store
from scext_lineage._anndata.tree_store import add_tree
from scext_lineage._core.trajectory.fit import Fit, Loops
from scext_lineage._core.trajectory.tree import Places, tree_of


def with_tree(n_ends, of_groups):
    """A random binary tree with long names, crowded in its embedding."""
    rng, edges, tips = np.random.default_rng(n_ends), [(0, 1)], [1]
    while len(tips) < n_ends:
        fork = tips.pop(rng.integers(len(tips)))
        for _ in range(2):
            edges.append((fork, len(edges) + 1))
            tips.append(len(edges))
    positions = np.zeros((len(edges) + 1, 2))
    for parent, child in edges:
        positions[child] = positions[parent] + rng.normal(size=2)
    tree, size = tree_of(positions, np.array(edges), 0)[0], len(positions)
    node = np.repeat(np.arange(size), 3)
    points = (tree.positions[node] + rng.normal(0, 0.05, (len(node), 2))).astype(np.float32)
    names = np.array(
        [f"CD{number}+ {'effector memory T cell'[: rng.integers(23)]}".strip() for number in range(size)], object
    )
    labels = pd.Categorical(names[node])
    adata = ad.AnnData(obs=pd.DataFrame({"type": labels}, [f"c{i}" for i in range(len(node))]), obsm={"X_umap": points})
    support, order = rng.random(size), tree.depths(tree.lengths())[node]
    fit = Fit(tree, Places.at_nodes(node), support, support, support < 0.1, Loops(), points, order, np.array([0]))
    result = store.Result("pcreode", "pcreode", {"random_state": 0, "name_by": "type"}, {})
    add_tree(result, adata, None, fit, **({"names": names, "groupby": "type"} if of_groups else {"labels": labels}))
    store.write(adata, result)
    return adata


@pytest.mark.parametrize("n_ends", [3, 12, 50])
@pytest.mark.parametrize(("of_groups", "basis"), [(False, None), (False, "umap"), (True, None), (True, "umap")])
def test_no_label_overlaps_a_label_or_a_legend_or_leaves_the_figure(n_ends, of_groups, basis):
    ax = sl.pl.topology(with_tree(n_ends, of_groups), "type", basis=basis, show=False)
    ax.figure.draw_without_rendering()
    assert len(ax.texts) > n_ends
    boxes = [artist.get_window_extent() for artist in (*ax.texts, *ax.findobj(Legend), ax.title)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    assert ax.bbox.width / ax.figure.dpi > 3


def test_fifty_types_get_colours_that_differ():
    adata = with_tree(25, of_groups=True)
    sl.pl.topology(adata, "type", show=False)
    colors = to_rgba_array(list(adata.uns["type_colors"]))
    assert len(colors) == 50
    assert pdist(colors).min() == pdist(colors[:20]).min() > 0  # no two are nearer than two of matplotlib's tab20
