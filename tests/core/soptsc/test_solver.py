"""The self-representation against a general convex solver, and the paper's later steps against dense formulas."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import scext_lineage as sl
from scext_lineage._core.geometry.neighbors import neighbors
from scext_lineage._core.soptsc import consensus
from scext_lineage._core.soptsc.factorisation import factor, leading_spectrum
from scext_lineage._core.soptsc.features import weighted_features
from scext_lineage._core.soptsc.low_rank import self_representation
from scext_lineage._core.soptsc.similarity import max_similarity, mean_similarity, on_neighbors


def solved(n_cells, k, error_weight=0.5, seed=0):
    rng = np.random.default_rng(seed)
    features = weighted_features(sl.datasets.simulate(n_cells, n_genes=100).obsm["X_pca"][:, :10], rng)
    indices = neighbors(features, k).indices
    return features, indices, self_representation(features, indices, np.full(n_cells, k), error_weight, rng)


@pytest.mark.parametrize(("n_cells", "k", "error_weight"), [(50, 7, 0.5), (60, 10, 2.0), (140, 7, 0.5)])
def test_objective_is_within_two_percent_of_a_convex_solvers(n_cells, k, error_weight):
    features, indices, weights = solved(n_cells, k, error_weight)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    z, allowed = cp.Variable((n_cells, n_cells)), on_neighbors(np.ones(indices.shape), indices).toarray() > 0
    objective = cp.normNuc(z) + error_weight * cp.sum(cp.norm(features - z @ features, axis=1))
    least = cp.Problem(cp.Minimize(objective), [cp.sum(z, axis=1) == 1, z[~allowed] == 0]).solve("SCS", eps=1e-3)
    z.value = on_neighbors(weights, indices).toarray()
    assert objective.value == pytest.approx(least, rel=0.02)


def test_similarities_follow_the_dense_formulas():
    _, indices, weights = solved(80, 7)
    z = np.abs(on_neighbors(weights, indices).toarray())
    np.testing.assert_allclose(max_similarity(weights, indices).toarray(), np.maximum(z, z.T), rtol=1e-6)
    np.testing.assert_allclose(mean_similarity(weights, indices).toarray(), (z + z.T) / 2, rtol=1e-6)


@pytest.mark.parametrize("n_cells", [60, 600])
def test_factorisation_recovers_a_product(n_cells):
    true = np.eye(3)[np.arange(n_cells) % 3] * np.random.default_rng(0).uniform(0.5, 1, (n_cells, 1)) * [1, 0.9, 0.8]
    product = sparse.csr_array(true @ true.T)
    np.testing.assert_allclose(factor(3, product, leading_spectrum(product, 3)), true, atol=0.02)


def test_bounds_are_those_of_the_dense_consensus_matrix():
    _, indices, weights = solved(120, 7)
    similarity = max_similarity(weights, indices)
    factors = (factor(k, similarity, leading_spectrum(similarity, 20)) for k in range(2, 21))
    agreement = np.mean([(labels := found.argmax(axis=1)) == labels[:, None] for found in factors], axis=0)
    agreement[agreement <= consensus.TRUNCATION] = 0
    degrees = agreement.sum(axis=1)
    expected = np.linalg.eigvalsh(np.eye(120) - agreement / np.sqrt(np.outer(degrees, degrees)))
    bounds = consensus.cell_bounds(similarity)
    np.testing.assert_allclose(bounds.consensus_eigenvalues[:15], np.minimum(expected[:15], 1), atol=1e-9)
    assert (bounds.lower, bounds.upper) == ((expected < 1e-5).sum(), np.diff(expected).argmax() + 1)
