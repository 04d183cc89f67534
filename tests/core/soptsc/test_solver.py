"""The self-representation against a general convex solver, and the steps after it against dense formulas."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import scext_lineage as sl
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.soptsc import cluster_count
from scext_lineage._core.soptsc.factorisation import coarse_factor, coarse_graph, factorised
from scext_lineage._core.soptsc.features import principal_components, weighted_features
from scext_lineage._core.soptsc.metacells import contracted
from scext_lineage._core.soptsc.similarity import on_neighbors, self_representation, similarity_matrix


def solved(n_cells, k, error_weight=0.5, seed=0):
    rng = np.random.default_rng(seed)
    points = sl.datasets.simulate(n_cells, n_genes=100, random_state=seed).obsm["X_pca"][:, :10]
    features = weighted_features(principal_components(points), rng)
    indices = neighbors(features, k).indices
    return features, indices, self_representation(features, indices, np.full(n_cells, k), error_weight, rng)


@pytest.mark.parametrize(("n_cells", "k", "error_weight"), [(50, 7, 0.5), (60, 10, 2.0), (140, 7, 0.5)])
def test_objective_is_within_two_percent_of_a_convex_solvers(n_cells, k, error_weight):
    features, indices, weights = solved(n_cells, k, error_weight)
    z, allowed = cp.Variable((n_cells, n_cells)), on_neighbors(np.ones(indices.shape), indices).toarray() > 0
    objective = cp.normNuc(z) + error_weight * cp.sum(cp.norm(features - z @ features, axis=1))
    least = cp.Problem(cp.Minimize(objective), [cp.sum(z, axis=1) == 1, z[~allowed] == 0]).solve("SCS", eps=1e-3)
    z.value = on_neighbors(weights, indices).toarray()
    assert objective.value == pytest.approx(least, rel=0.02)


@pytest.mark.parametrize("n_cells", [50, 2000, 20_000])
def test_constraints_hold_at_every_size(n_cells):
    _, indices, weights = solved(n_cells, 10)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    assert (indices != np.arange(n_cells)[:, None]).all()


def test_similarity_and_its_contraction_follow_the_dense_formulas():
    _, indices, weights = solved(80, 7)
    z, found = np.abs(on_neighbors(weights, indices).toarray()), similarity_matrix(weights, indices)
    np.testing.assert_allclose(found.toarray(), np.maximum(z, z.T), rtol=1e-6)
    member = np.eye(6)[np.arange(80) % 6]
    np.testing.assert_allclose(contracted(found, np.arange(80) % 6), member.T @ found @ member, rtol=1e-5)


def test_factorisation_recovers_a_product():
    rng = np.random.default_rng(0)
    factor = np.eye(3)[np.arange(60) % 3] * rng.uniform(0.5, 1, (60, 1))
    found = factorised(
        [sparse.csr_array(rows @ factor.T) for rows in np.split(factor, 2)],
        factor + rng.uniform(0.1, 0.4, factor.shape),
        300,
    )
    np.testing.assert_allclose(found, factor, atol=0.02)


def test_bounds_are_those_of_the_dense_consensus_matrix():
    features, indices, weights = solved(120, 7)
    graph = coarse_graph(similarity_matrix(weights, indices), features, np.arange(120))
    factors = (coarse_factor(k, graph.similarity, graph.degrees, graph.eigenvectors) for k in range(2, 21))
    consensus = np.mean([(labels := factor.argmax(axis=1)) == labels[:, None] for factor in factors], axis=0)
    consensus[consensus <= cluster_count.TRUNCATION] = 0
    degrees = consensus.sum(axis=1)
    expected = np.linalg.eigvalsh(np.eye(120) - consensus / np.sqrt(np.outer(degrees, degrees)))
    bounds = cluster_count.consensus_bounds(graph, np.ones(120))
    np.testing.assert_allclose(bounds.eigenvalues[:15], expected[:15], atol=1e-9)
    assert (bounds.lower, bounds.upper) == ((expected < 1e-5).sum(), np.diff(expected).argmax() + 1)
