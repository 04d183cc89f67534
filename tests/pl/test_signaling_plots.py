"""What the signaling and cluster plots draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import Wedge
from pipeline import PAIRS

import scext_lineage as sl


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_chord_points_from_the_senders_arc_to_the_receivers_in_the_senders_colour(analysed):
    analysed.uns["cell_type_colors"] = colors = ["#111111", "#222222", "#333333", "#444444", "#555555"]
    ax = sl.pl.chord(analysed, pathway="Wnt", senders="Gamma", receivers="Stem", show=False)
    assert texts(ax) == ["Stem", "Gamma"]
    assert [to_hex(arc.get_facecolor()) for arc in ax.findobj(Wedge)] == [colors[0], colors[4]]
    [ribbons] = ax.collections
    assert [to_hex(color) for color in ribbons.get_facecolor()] == [colors[4]]


@pytest.mark.parametrize("plot", [sl.pl.chord, sl.pl.signaling_dotplot, sl.pl.signaling_heatmap])
def test_an_empty_plot_says_why(analysed, plot):
    ax = plot(analysed, senders="Alpha", receivers="Beta", max_qvalue=1e-9, show=False)
    assert "no channel has q ≤ 1e-09" in texts(ax)[0]


def test_chord_of_cells_says_that_it_is_a_sample(analysed):
    ax = sl.pl.chord(analysed, pathway="Wnt", between="cells", n_cells=50, n_links=30, show=False)
    assert "30 sampled links among 50 of 400 cells" in texts(ax)


def test_sixty_long_names_stay_inside_the_figure(simulated):
    simulated.obs["many"] = [f"a population with a long name, number {n % 60}" for n in range(simulated.n_obs)]
    sl.tl.soptsc_signaling(simulated, PAIRS, groupby="many")
    ax = sl.pl.chord(simulated, n_links=3600, show=False)
    ax.figure.draw_without_rendering()
    assert len(ax.texts) == 60
    assert all(ax.figure.bbox.contains(*point) for text in ax.texts for point in text.get_window_extent().corners())


def test_dotplot_colours_are_the_stored_strengths(analysed):
    dots = sl.pl.signaling_dotplot(analysed, show=False).collections[0]
    strengths = sl.get.signaling(analysed)["strength"]
    np.testing.assert_allclose(np.sort(dots.get_array()), np.sort(strengths[strengths > 0]))


def test_heatmap_has_senders_in_rows(analysed):
    ax = sl.pl.signaling_heatmap(analysed, pathway="Wnt", show=False)
    values = ax.images[0].get_array()
    row, column = np.unravel_index(values.argmax(), values.shape)
    assert (ax.get_yticklabels()[row].get_text(), ax.get_xticklabels()[column].get_text()) == ("Gamma", "Stem")


def test_arrows_over_the_lineage_are_the_classed_channels(analysed):
    ax = sl.pl.signaling_lineage(analysed, pathway="Wnt", show=False)
    kinds = sl.get.signaling_lineage(analysed, level="pathways", pathway="Wnt")["kind"]
    assert sorted(arrow.get_gid() for arrow in ax.patches) == sorted(kinds.astype(str))
    assert "feedback" in set(kinds)


def test_cluster_plots_draw_their_getters_tables(analysed):
    image = sl.pl.similarity(analysed, show=False).images[0]
    np.testing.assert_array_equal(image.get_array(), sl.get.similarity(analysed))
    lines = {line.get_label(): line.get_ydata() for line in sl.pl.cluster_spectrum(analysed, show=False).lines}
    np.testing.assert_array_equal(lines["similarity matrix"][:10], analysed.uns["soptsc"]["eigenvalues"][:10])


def test_of_many_pairs_the_specific_ones_are_drawn(small):
    common = pd.DataFrame({"ligand": small.var_names[:90], "receptor": small.var_names[90:180]})
    sl.tl.soptsc_signaling(small, pd.concat([PAIRS, common.assign(pathway=np.arange(90) // 3)]), groupby="cell_type")
    best = sl.get.signaling(small).loc[0]
    chord = sl.pl.chord(small, show=False)
    assert len(chord.collections[0].get_paths()) <= 20
    assert best["pathway"] in [text.get_text() for text in chord.get_legend().get_texts()]
    heatmap, scores = sl.pl.signaling_heatmap(small, show=False), sl.get.signaling(small, max_qvalue=0.05)["score"]
    assert heatmap.images[0].get_array().sum() == pytest.approx(scores.sum())
    assert not len(heatmap.collections[0].get_offsets())
    assert sl.pl.signaling_dotplot(small, show=False).collections[0].get_array().max() == best["score"]
    assert len(sl.pl.signaling_embedding(small, "pca", show=False)) == 6


def test_roles_put_senders_left_and_receivers_right(analysed):
    ax = sl.pl.signaling_roles(analysed, pathway="Wnt", show=False)
    groups = [label.get_text() for label in ax.get_xticklabels()]
    for dots, group, sign in zip(ax.collections, ("Gamma", "Stem"), (-1, 1), strict=True):
        assert groups[int(dots.get_offsets()[dots.get_sizes().argmax(), 0])] == group
        assert np.sign(dots.get_paths()[0].vertices[:, 0].mean()) == sign


def test_a_few_pairs_of_many_pathways_make_no_hairball_and_no_long_page(small):
    table = pd.DataFrame({"ligand": small.var_names[:10], "receptor": small.var_names[10:20], "pathway": range(10)})
    sl.tl.soptsc_signaling(small, table, groupby="cell_type")
    assert sl.pl.chord(small, show=False).get_title() == "The most specific of 10 pathways"
    assert len(sl.pl.signaling_embedding(small, "pca", show=False)) == 6
    assert len(sl.pl.signaling_embedding(small, "pca", pathway=list("0123"), show=False)) == 8
