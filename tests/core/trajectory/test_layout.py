import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scext_lineage._core.trajectory.layout import layered_layout, scaled_layout
from scext_lineage._core.trajectory.tree import tree_of


@given(st.integers(0, 10_000), st.integers(2, 30), st.booleans())
def test_layouts_run_rightwards_give_each_end_a_row_and_cross_no_edges(seed, size, to_scale):
    rng = np.random.default_rng(seed)
    edges = np.array([(rng.integers(max(0, node - 4), node), node) for node in range(1, size)])
    tree = tree_of(rng.normal(size=(size, 3)), edges, 0)[0]
    layout = scaled_layout(tree, tree.lengths(), rng.random(size) < 0.1) if to_scale else layered_layout(tree)
    starts, stops = layout[tree.parent[1:]], layout[1:]
    assert (stops[:, 0] > starts[:, 0]).all()
    np.testing.assert_allclose(layout[tree.leaves(), 1], -np.arange(len(tree.leaves())), atol=1e-9)

    def side(points):
        (x, y), offsets = (stops - starts).T[:, :, None], points - starts[:, None]
        return x * offsets[..., 1] - y * offsets[..., 0]

    straddles = side(starts) * side(stops) < -1e-9
    assert not (straddles & straddles.T).any()
