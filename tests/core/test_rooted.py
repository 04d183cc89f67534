from itertools import combinations, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scext_lineage._core.graph.rooted import cheapest_arborescence
from scext_lineage._core.trajectory.layout import layered_layout
from scext_lineage._core.trajectory.tree import tree_of

SEEDS = st.integers(0, 10_000)


def is_rooted_at(parent, root):
    nodes = np.arange(len(parent))
    for _ in parent:
        nodes = np.where(nodes == root, root, np.array(parent)[nodes])
    return parent[root] == -1 and (nodes == root).all()


def total(cost, parent):
    return sum(cost[above, node] for node, above in enumerate(parent) if above >= 0)


@given(SEEDS, st.integers(1, 5))
def test_arborescence_is_the_cheapest_of_all_trees(seed, size):
    rng = np.random.default_rng(seed)
    cost, root = rng.normal(size=(size, size)), int(rng.integers(size))
    cost = np.round(cost + 0.8 * cost.T, 1)  # nearly symmetric costs make cycles, and rounding makes ties
    choices = product(*([-1] if node == root else range(size) for node in range(size)))
    least = min(total(cost, parent) for parent in choices if is_rooted_at(parent, root))
    found = cheapest_arborescence(cost, root)
    assert is_rooted_at(found, root)
    assert np.isclose(total(cost, found), least)


@given(SEEDS, st.integers(2, 25))
def test_layered_layout_keeps_nodes_apart_and_edges_uncrossed(seed, size):
    edges = np.column_stack([np.random.default_rng(seed).integers(np.arange(1, size)), np.arange(1, size)])
    parent = tree_of(np.zeros((size, 1)), edges, 0)[0].parent
    x, y = layered_layout(parent).T
    assert (x[1:] == x[parent[1:]] + 1).all()
    for one, other in combinations(range(1, size), 2):
        if x[one] == x[other]:
            assert abs(y[one] - y[other]) >= 1
            assert (y[one] - y[other]) * (y[parent[one]] - y[parent[other]]) >= 0
