from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scext_lineage._core.graph.rooted import cheapest_arborescence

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
