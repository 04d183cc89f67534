from itertools import combinations

import anndata as ad
import numpy as np
import pytest
from matplotlib import pyplot as plt

import scext_lineage as sl

ENDS = {"Alpha", "Beta", "Gamma"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    adata = sl.datasets.simulate()
    sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    sl.tl.soptsc_cluster(adata, n_clusters=5)
    sl.tl.soptsc_lineage(adata, groupby="cell_type", root=("cell_type", "Stem"))
    path = tmp_path_factory.mktemp("trends") / "both.h5ad"
    adata.write_h5ad(path)
    return path


@pytest.fixture
def adata(saved):
    return ad.read_h5ad(saved)


@pytest.fixture(params=["pcreode", "soptsc"])
def key(request):
    return request.param


def texts(labels):
    return [label.get_text() for label in labels]


def test_curves_are_the_table_in_the_groups_colours(adata, key):
    adata.uns["cell_type_colors"] = ["#000000", "#111111", "#ff0000", "#00ff00", "#0000ff"]
    ax = sl.pl.gene_trends(adata, "Wnt4", key=key, show=False)
    assert set(texts(ax.figure.legends[0].get_texts())) == ENDS
    [line] = [line for line in ax.lines if line.get_color() == "#0000ff"]
    curve = sl.get.gene_trends(adata, "Wnt4", key=key).query("path == 'Gamma'")[["pseudotime", "mean"]].to_numpy()
    trunk = ax.lines[ax.lines.index(line) - 1]
    np.testing.assert_allclose(np.vstack([trunk.get_xydata()[:-1], line.get_xydata()]), curve)
    fork = sl.get.nodes(adata, key=key).query("kind != 'end' and branch == branch.iloc[0]")["pseudotime"].max()
    assert (trunk.get_color(), trunk.get_xdata()[-1]) == ("#9a9a9a", pytest.approx(fork, abs=0.011))


def test_heatmap_runs_from_early_genes_to_late_on_one_scale(adata, key):
    axes = {ax.get_title(): ax for ax in sl.pl.trend_heatmap(adata, ["Wnt4", "Lgr5"], key=key, show=False)}
    assert texts(axes["Path to Gamma"].get_yticklabels()) == ["Lgr5", "Wnt4"]
    assert axes["Path to Gamma"].images[0].get_array()[1].max() == 1
    row = texts(axes["Path to Alpha"].get_yticklabels()).index("Wnt4")
    assert axes["Path to Alpha"].images[0].get_array()[row].max() < 0.3


def test_heatmap_picks_each_paths_own_genes(adata, key):
    ax = sl.pl.trend_heatmap(adata, path="Beta", n_genes=7, key=key, show=False)
    assert set(texts(ax.get_yticklabels())) == set(sl.get.path_genes(adata, "Beta", key=key)["names"][:7])


def test_occupancy_has_a_dot_for_each_sample_and_branch(adata, key):
    ax = sl.pl.branch_occupancy(adata, "sample", "condition", key=key, show=False)
    drawn = np.concatenate([line.get_xdata() for line in ax.lines])
    shares = sl.get.branch_occupancy(adata, "sample", "condition", key=key)["share"]
    np.testing.assert_allclose(np.sort(drawn), np.sort(100 * shares))
    assert len(ax.texts) == len(ax.get_yticks())


def test_names_are_drawn_as_text(adata):
    adata.var_names = [r"$\frac$/x", *adata.var_names[1:]]
    for plot in (sl.pl.gene_trends, sl.pl.trend_heatmap):
        ax = plot(adata, adata.var_names[0], path="Beta", key="soptsc", show=False)
        ax.figure.canvas.draw()
        assert r"\$\frac\$/x" in [ax.get_title(), *texts(ax.get_yticklabels())]


def test_a_guessed_direction_is_marked(adata):
    sl.tl.soptsc_lineage(adata, groupby="cell_type")
    assert "guessed" in sl.pl.gene_trends(adata, "Wnt4", key="soptsc", show=False).get_xlabel()


def test_refusals_leave_no_empty_figure(adata):
    with pytest.raises(ValueError, match="several trajectories"):
        sl.pl.gene_trends(adata, "Wnt4")
    with pytest.raises(ValueError, match="trend_heatmap"):
        sl.pl.gene_trends(adata, adata.var_names[:101], key="soptsc")
    assert not plt.get_fignums()


def test_conditions_have_a_curve_each_in_a_panel_for_each_path(adata, key):
    adata.uns["condition_colors"] = ["#ff0000", "#0000ff"]
    axes = {ax.get_title(): ax for ax in sl.pl.gene_trends(adata, "Wnt4", groupby="condition", key=key, show=False)}
    table = sl.get.gene_trends(adata, "Wnt4", groupby="condition", key=key)
    [line] = [line for line in axes["Wnt4\nPath to Gamma"].lines if line.get_color() == "#0000ff"]
    np.testing.assert_allclose(line.get_ydata(), table.query("path == 'Gamma' and group == 'treated'")["mean"])
    [(_, top)] = {ax.get_ylim() for ax in axes.values()}
    assert top > table["upper"].max()


def test_a_module_is_drawn_as_the_mean_of_its_genes(adata):
    modules = sl.get.gene_modules(adata, ["Wnt4", "Lgr5", "Id1"], key="soptsc")
    axes = sl.pl.gene_modules(adata, modules, path="Gamma", key="soptsc", show=False)
    assert axes[0].get_title() == "Module 0 (1 gene)\nLgr5"
    adata.obs["mean"] = adata[:, ["Wnt4", "Id1"]].to_df().mean(axis=1)
    expected = sl.get.gene_trends(adata, "mean", path="Gamma", key="soptsc")
    np.testing.assert_allclose(axes[1].lines[0].get_ydata(), expected["mean"].mask(expected["gap"]), atol=1e-4)


def test_heatmap_sets_particular_genes_below_shared_ones(adata):
    ax = sl.pl.trend_heatmap(adata, path="Beta", n_genes=8, key="soptsc", show=False)
    particular = sl.get.path_genes(adata, "Beta", key="soptsc").set_index("names")["particular"]
    assert list(particular[texts(ax.get_yticklabels())]) == [False] * 4 + [True] * 4
    assert texts(ax.texts) == ["Shared", "Particular"]


def test_a_renamed_type_keeps_its_curve_and_colour(adata):
    before = sl.pl.gene_trends(adata, "Wnt4", path="Gamma", key="soptsc", show=False).lines[0]
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"Gamma": "Goblet"})
    after = sl.pl.gene_trends(adata, "Wnt4", path="Goblet", key="soptsc", show=False).lines[0]
    np.testing.assert_array_equal(after.get_ydata(), before.get_ydata())
    assert after.get_color() == before.get_color()


@pytest.mark.parametrize(
    ("plot", "arguments"),
    [("gene_trends", ["Wnt4"]), ("trend_heatmap", []), ("branch_occupancy", ["sample", "condition"])],
)
def test_long_names_neither_overlap_nor_crush_the_panels(adata, plot, arguments):
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(
        lambda name: f"{name} cells of the lower crypt"
    )
    axes = np.atleast_1d(getattr(sl.pl, plot)(adata, *arguments, key="soptsc", show=False))
    figure = axes[0].figure
    figure.draw_without_rendering()
    labels = [text for ax in axes for text in (ax.title, *ax.texts)]
    boxes = [artist.get_window_extent() for artist in (*labels, *figure.legends)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(2 < ax.bbox.width / figure.dpi < 5 for ax in axes)
