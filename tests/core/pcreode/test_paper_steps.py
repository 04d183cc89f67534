"""Each step of the paper's procedure against a plain reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from scext_lineage._core.pcreode import density
from scext_lineage._core.pcreode.paper.alignment import aligned, without_loose_ends
from scext_lineage._core.pcreode.paper.closeness import closeness
from scext_lineage._core.pcreode.paper.end_states import end_states, silhouettes
from scext_lineage._core.pcreode.paper.graph import density_graph
from scext_lineage._core.pcreode.paper.placement import place
from scext_lineage._core.pcreode.paper.sampling import down_sample, plan_sampling

clouds = st.tuples(st.integers(3, 200), st.integers(1, 4), st.integers(0, 1000))


def cloud(size, n_axes, seed):
    """Clumps far apart, so that the neighbours alone leave several components."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(size, n_axes)) + rng.normal(0, 6, (6, n_axes))[rng.integers(6, size=size)]
    return points.astype(np.float32), rng.exponential(size=size)


def as_matrix(graph):
    return sparse.csr_matrix((graph.weights, graph.indices, graph.indptr))


def test_density_counts_the_cells_within_the_radius():
    points = cloud(3000, 2, 0)[0]
    found = density.cell_density(points, 0.5, np.random.default_rng(0))
    np.testing.assert_allclose(found, (cdist(points, points) <= 0.5).sum(axis=1), atol=1)


def test_large_data_keeps_the_papers_14000_cells_and_its_rare_ones():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40_000, 2)).astype(np.float32)
    points[:60] = rng.normal(20, 0.02, (60, 2))
    plan = plan_sampling(points, (0.4, 10, None), [], rng, sparse=False)
    exact = (cdist(points[:500], points) <= 0.4).sum(axis=1)
    assert np.quantile(np.abs(plan.density[:500] / exact - 1), 0.9) < 0.2
    assert set(plan.density[:60]) == {60}
    kept = down_sample(plan.keep, rng)
    assert len(kept) == pytest.approx(14_000, rel=0.02)
    assert list(kept[:60]) == list(range(60))


def test_the_graph_is_the_papers():
    points, dense = cloud(150, 3, 1)
    between, relative = cdist(points, points), (dense - dense.min()) / np.ptp(dense)
    rank = between.argsort(axis=1).argsort(axis=1)
    linked = (rank > 0) & (rank <= np.rint(2 + 8 * relative)[:, None])
    linked |= linked.T
    assert connected_components(linked)[0] > 2
    while (found := connected_components(linked))[0] > 1:
        apart = np.where(found[1][:, None] != found[1], between, np.inf)
        linked |= apart == apart.min()
    expected = linked * between * (1.1 - np.minimum.outer(relative, relative))
    np.testing.assert_allclose(as_matrix(density_graph(points, dense)).toarray(), expected, rtol=1e-5)


@settings(max_examples=20)
@given(clouds)
def test_closeness_is_that_of_all_shortest_paths(shape):
    graph = density_graph(*cloud(*shape))
    np.testing.assert_allclose(closeness(graph), 1 / dijkstra(as_matrix(graph)).mean(axis=1), rtol=1e-5)


def test_silhouettes_are_scikit_learns():
    points = cloud(600, 3, 0)[0]
    labelings = [np.arange(600) % 3, np.digitize(points[:, 0], [-1, 1]), (np.arange(600) == 5).astype(int)]
    expected = [silhouette_score(points, labels) for labels in labelings]
    np.testing.assert_allclose(silhouettes(points, labelings), expected, atol=1e-5)


@pytest.mark.parametrize(("is_sparse", "expected"), [(False, [2, 2, 2, 0]), (True, [1, 1, 1, 1])])
def test_sparse_data_raises_the_threshold_and_does_not_double_k(is_sparse, expected):
    rng, group = np.random.default_rng(0), np.arange(500) // 100
    points = (rng.normal(size=(500, 5)) + 20 * np.eye(5)[group]).astype(np.float32)
    ends = end_states(points, np.array([1, 1, 1, 3, 6.0])[group], [], rng, sparse=is_sparse)
    counts = np.bincount(group[ends], minlength=5)
    assert counts.sum() == sum(expected)
    assert list(counts > 0) == [*(np.array(expected) > 0), False]


@settings(max_examples=20)
@given(clouds, st.integers(2, 12))
def test_placement_joins_the_closest_pieces_first(shape, n_ends):
    graph = density_graph(*cloud(*shape))
    between, previous = dijkstra(as_matrix(graph), return_predecessors=True)
    ends = np.arange(min(n_ends, len(between)))
    piece, expected = np.full(len(between), -1), set()
    piece[ends] = ends
    for _ in ends[1:]:
        apart = (piece[:, None] != piece) & (piece[:, None] >= 0) & (piece >= 0)
        start, node = np.unravel_index(np.where(apart, between, np.inf).argmin(), between.shape)
        piece[piece == piece[node]] = piece[start]
        while node != start:
            expected.add(frozenset((node, previous[start, node])))
            piece[node], node = piece[start], previous[start, node]
    assert set(map(frozenset, place(graph, ends))) == expected


def test_alignment_takes_medians_a_thousand_cells_at_a_time():
    points, order = cloud(2300, 3, 0)[0], np.random.default_rng(0).permutation(2300)[:2100]
    nodes = expected = np.vstack([points[:20], np.full((1, 3), 99, np.float32)])
    for batch in np.split(points[order], [1000, 2000]):
        node_of = cdist(batch, expected).argmin(axis=1)
        expected = np.array([np.median([at, *batch[node_of == n]], axis=0) for n, at in enumerate(expected)])
    np.testing.assert_allclose(aligned(nodes, points, order), expected, atol=1e-5)


def test_lineages_without_an_end_state_go():
    edges = np.array([[0, 1], [1, 2], [1, 3], [3, 4], [2, 5]])
    assert without_loose_ends(edges, np.array([0, 2])).tolist() == [[0, 1], [1, 2]]
