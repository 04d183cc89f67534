from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from scipy.spatial.distance import cdist, pdist

import scext_lineage as sl

ROOT = ("cell_type", "Stem")
both = pytest.mark.parametrize("name", ["lineage", "topology"])


@pytest.fixture(scope="module")
def _from_file(_simulated, tmp_path_factory):
    adata, path = _simulated.copy(), tmp_path_factory.mktemp("trees") / "shared.h5ad"
    sl.tl.soptsc_lineage(adata, groupby="cell_type", root=ROOT)
    sl.tl.pcreode(adata, root=ROOT, n_runs=10)
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)
    return ad.read_h5ad(path)


@pytest.fixture
def adata(_from_file):
    return _from_file.copy()


def draw(name, adata, *args, **options):
    axes = getattr(sl.pl, name)(adata, *args, show=False, **options)
    plt.gcf().canvas.draw()
    return axes


def part(ax, gid):
    return next((collection for collection in ax.collections if collection.get_gid() == gid), None)


def node_numbers(name, adata):
    if name == "topology":
        return adata.obs["pcreode_node"].to_numpy()
    return pd.Index(sl.get.lineage(adata, "groups")["group"]).get_indexer(adata.obs["soptsc_node"])


@both
def test_a_panel_for_each_key_shows_the_means_of_each_nodes_cells(name, adata, monkeypatch):
    monkeypatch.setattr("scext_lineage.pl._drawing.BEAD_GAP", -np.inf)
    gene, column = draw(name, adata, ["Wnt4", "time"], vmax=5)
    values = pd.DataFrame({"Wnt4": adata[:, "Wnt4"].X.toarray().ravel(), "time": adata.obs["time"].to_numpy()})
    for ax in (gene, column):
        expected = values[ax.get_title()].groupby(node_numbers(name, adata)).mean()
        np.testing.assert_allclose(part(ax, "nodes").get_array(), expected, rtol=1e-4)
        assert part(ax, "nodes").norm.vmax == 5


def test_pies_give_each_category_its_share_in_scanpys_colours(adata):
    adata.uns["condition_colors"] = ["#112233", "#aabbcc"]
    pies = part(draw("lineage", adata, "condition"), "nodes")
    shares = pd.crosstab(node_numbers("lineage", adata), adata.obs["condition"], normalize="index")
    turn = np.linspace(0, 2 * np.pi, 500, endpoint=False) + 0.001
    around = 0.5 * np.column_stack([np.cos(turn), np.sin(turn)])
    drawn = [path.contains_points(around).mean() for path in pies.get_paths()]
    np.testing.assert_allclose(drawn, shares.to_numpy().ravel(), atol=0.01)
    assert [to_hex(color) for color in pies.get_facecolors()] == ["#112233", "#aabbcc"] * 5


def test_sizes_show_cells_density_and_support(adata):
    areas = part(draw("lineage", adata), "outlines").get_sizes()
    counts = sl.get.lineage(adata, "groups")["n_cells"]
    np.testing.assert_allclose(areas / areas.max(), counts / counts.max())
    ax = draw("topology", adata)
    nodes, outlines = sl.get.nodes(adata), part(ax, "outlines")
    shown = cdist(outlines.get_offsets(), nodes[["x", "y"]]).argmin(axis=1)
    by_density = outlines.get_sizes()[nodes["density"].to_numpy()[shown].argsort()]
    assert (np.diff(by_density) >= 0).all()
    assert by_density[0] < by_density[-1]
    np.testing.assert_allclose(part(ax, "edge").get_linewidths(), 0.5 + 2.5 * sl.get.edges(adata)["support"])


@both
def test_root_and_ends_are_labelled_without_overlap(name, adata):
    ax = draw(name, adata)
    ends = sl.get.nodes(adata).query("kind == 'end'")["name"] if name == "topology" else ["Alpha", "Beta", "Gamma"]
    assert {"root", *ends} <= {line for text in ax.texts for line in text.get_text().split("\n")}
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@both
def test_subset_on_a_basis_puts_nodes_among_their_remaining_cells(name, adata):
    subset = adata[np.flatnonzero(adata.obs["cell_type"] != "Alpha")[::-1], :20]
    ax = draw(name, subset, "time", basis="pca")
    medians = pd.DataFrame(subset.obsm["X_pca"][:, :2]).groupby(node_numbers(name, subset)).median()
    assert cdist(part(ax, "nodes").get_offsets(), medians).min(axis=1).max() < 0.06 * np.ptp(medians.to_numpy())
    assert len(part(ax, "cells").get_offsets()) == subset.n_obs
    ax = draw(name, subset, "time")
    assert len(part(ax, "nodes").get_offsets()) < len(part(ax, "outlines").get_sizes())


@both
def test_bridge_closing_route_and_guessed_root_stand_out(name):
    rng = np.random.default_rng(0)
    turn = rng.random(800)
    ring = np.column_stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)])
    adata = ad.AnnData(np.vstack([ring, np.full((150, 2), 3)]) + rng.normal(0, 0.04, (950, 2)))
    adata.obs["group"] = [f"${number}_$" for number in np.append(7 * turn, [7] * 150).astype(int)]
    if name == "topology":
        sl.tl.pcreode(adata, n_runs=10)
    else:
        sl.tl.soptsc_lineage(adata, groupby="group")
    ax = draw(name, adata, "group")
    assert len({str(part(ax, kind).get_linestyle()) for kind in ("edge", "bridge", "closes a ring")}) == 3
    assert any("root (guessed)" in text.get_text() for text in ax.texts)


@both
def test_constant_and_missing_values_are_drawn_in_the_users_axes(name, adata):
    adata.obs["constant"], adata.obs["unknown"] = 0.0, np.nan
    adata.obs["partial"] = adata.obs["condition"].where(adata.obs["condition"] == "control")
    axes = plt.subplots(1, 3)[1]
    for key, ax in zip(["constant", "unknown", "partial"], axes, strict=True):
        assert draw(name, adata, key, ax=ax) is ax
    assert (part(axes[0], "nodes").norm.vmin, part(axes[0], "nodes").norm.vmax) == (0, 1)
    assert len(part(axes[1], "nodes").get_offsets()) == 0
    assert "#d3d3d3" in {to_hex(color) for color in part(axes[2], "nodes").get_facecolors()}


def test_lineage_shows_renamed_groups_and_refuses_other_ones(adata):
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"Gamma": "PP"})
    assert "PP" in [text.get_text() for text in draw("lineage", adata).texts]
    adata.obs["cell_type"] = adata.obs["sample"]
    with pytest.raises(ValueError, match=r"Run `sl.tl.soptsc_lineage` again"):
        draw("lineage", adata)


@both
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"color": "wnt4"}, KeyError, "Did you mean 'Wnt4'"),
        ({"color": []}, ValueError, "from 1 to 60"),
        ({"basis": "umap"}, KeyError, "no 'umap'"),
        ({"key": "other"}, KeyError, "no trajectory"),
        ({"node_size": 0}, ValueError, "positive"),
        ({"color": "time", "vmin": 2, "vmax": 1}, ValueError, "below"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(name, adata, options, error, message):
    with pytest.raises(error, match=message):
        getattr(sl.pl, name)(adata, **options)
    assert not plt.get_fignums()


@both
def test_a_branch_has_the_colour_of_its_cell_type(name, adata):
    key = "pcreode" if name == "topology" else "soptsc"
    adata.uns["cell_type_colors"] = ["#111111", "#222222", "#ff0000", "#00ff00", "#0000ff"]
    draw(name, adata, f"{key}_branch")
    colors = dict(zip(adata.obs[f"{key}_branch"].cat.categories, adata.uns[f"{key}_branch_colors"], strict=True))
    assert [colors[end] for end in ("Alpha", "Beta", "Gamma")] == ["#ff0000", "#00ff00", "#0000ff"]
    assert len(set(colors.values())) == 5


@pytest.mark.parametrize("basis", [None, "pca"])
def test_the_nodes_that_are_drawn_do_not_overlap(adata, basis):
    ax = draw("topology", adata, "time", basis=basis, node_size=2)
    nodes = part(ax, "nodes")
    radii = np.sqrt(nodes.get_sizes()) / 2
    gaps = pdist(ax.transData.transform(nodes.get_offsets()) * 72 / ax.figure.dpi) - pdist(
        radii[:, None], lambda a, b: a[0] + b[0]
    )
    assert 5 < len(radii) < len(sl.get.nodes(adata))
    assert gaps.min() > 0


@pytest.mark.parametrize("key", ["pcreode", "soptsc"])
def test_fates_are_drawn_for_each_cell(adata, key):
    axes = {ax.get_title(): part(ax, "cells") for ax in draw("fates", adata, key=key, basis="pca")}
    assert set(axes) == {"likeliest fate", "entropy", "fate Alpha", "fate Beta", "fate Gamma"}
    cell = cdist(axes["entropy"].get_offsets(), adata.obsm["X_pca"][:, :2]).argmin(axis=1)
    np.testing.assert_allclose(axes["entropy"].get_array(), adata.obs[f"{key}_entropy"].iloc[cell])
    np.testing.assert_allclose(axes["fate Beta"].get_array(), sl.get.fates(adata, key=key)["Beta"].iloc[cell])
    surest = axes["likeliest fate"].get_facecolors()[axes["fate Beta"].get_array().argmax()]
    assert to_hex(surest) == adata.uns["cell_type_colors"][3]
    assert draw("fates", adata, "Beta", key=key, ax=plt.subplots()[1]).get_title() == "fate Beta"
    with pytest.raises(KeyError, match="Did you mean 'Beta'"):
        sl.pl.fates(adata, "beta", key=key)


def test_the_names_of_the_topologies_are_whole_and_apart(adata):
    ax = draw("ensemble", adata)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_histogram_of_densities_has_all_cells_and_no_empty_bin(adata):
    heights, edges, _ = sl.pl.density(adata, show=False).patches[0].get_data()
    assert heights.min() > 0
    assert heights @ np.diff(np.log2(edges)) == pytest.approx(adata.n_obs)
