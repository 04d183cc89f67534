"""What once made tl.pcreode miss a branch or invent one, each on a small input with a known answer."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scext_lineage as sl


def cells(points, labels):
    obs = pd.DataFrame({"label": pd.Categorical(np.asarray(labels, str))}, [f"c{i}" for i in range(len(points))])
    return ad.AnnData(obs=obs, obsm={"X_pca": np.asarray(points, np.float32)})


def on_branches(starts, steps, sizes, noise, rng):
    """Cells on straight branches, labelled by their numbers. The first cell is at the start of the first."""
    branch = np.repeat(np.arange(len(steps)), sizes)
    along = np.append(0, rng.random(len(branch) - 1))
    points = starts[branch] + steps[branch] * along[:, None] + rng.normal(0, noise, (len(branch), steps.shape[1]))
    return cells(points, branch)


def fork(rng, sizes=500, *, twig=None, n_dims=20, noise=0.06):
    """A trunk 0 and the arms 1 and 2, each of length 1, and perhaps a twig 3 halfway along the trunk."""
    axes, count = np.eye(n_dims), 3 if twig is None else 4
    starts, steps = np.outer([0, 1, 1, 0.5], axes[0]), axes[:4] * [[1], [1], [1], [twig or 0]]
    return on_branches(starts[:count], steps[:count], sizes, noise, rng)


def ends(adata, root="c0", name_by="label", **options):
    sl.tl.pcreode(adata, root=root, name_by=name_by, n_runs=16, **options)
    return sorted(sl.get.nodes(adata).query("kind == 'end'")["name"])


def logged(counts, obs=None):
    adata = ad.AnnData(counts.astype(np.float32), obs)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_fifty_ends_are_reached(rng):
    steps = rng.normal(size=(99, 30))
    steps, starts = steps / np.linalg.norm(steps, axis=1, keepdims=True), np.zeros((99, 30))
    for child in range(1, 99):
        starts[child] = starts[(child - 1) // 2] + steps[(child - 1) // 2]
    found = ends(on_branches(starts, steps, 100, 0.04, rng))
    assert len(set(found) & {str(branch) for branch in range(49, 99)}) >= 49
    assert len(found) <= 50


def test_a_branch_of_300_cells_is_kept_among_100_000(rng):
    assert ends(fork(rng, [33_000, 33_000, 33_000, 300], twig=1, n_dims=10)) == ["1", "2", "3"]


def test_a_branch_between_two_others_is_found_in_the_plane(rng):
    starts, steps = np.array([[0, 0], [2, 0], [2, 0], [2, 0]]), np.array([[2, 0], [3, 3], [3, -3], [2.5, 0]])
    assert ends(on_branches(starts, steps, 700, 0.08, rng)) == ["1", "2", "3"]


def test_a_dozen_cells_that_differ_only_in_late_components_are_an_end(rng):
    adata = fork(rng, n_dims=50, noise=0.1)
    adata.obsm["X_pca"][10:22, 10:] += rng.choice([-0.22, 0.22], 40)
    adata.obs["label"] = np.where((np.arange(1500) >= 10) & (np.arange(1500) < 22), "rare", adata.obs["label"])
    adata.obsm["X_pca"][10:22, 0] = 0.4
    assert ends(adata) == ["1", "2", "rare"]


@pytest.mark.parametrize("count", [1, 30])
def test_far_cells_cost_no_end(rng, count):
    adata = fork(rng, twig=0.7)
    adata.obsm["X_pca"][1 : 1 + count, 5:] += 3
    adata.obs["label"] = np.where(adata.obsm["X_pca"][:, 5] > 2, "foreign", adata.obs["label"])
    assert ends(adata) == ["1", "2", "3"] + ["foreign"] * (count > 1)
    assert sl.get.edges(adata)["bridge"].sum() == (count > 1)


def test_doublets_add_no_end(rng):
    adata = fork(rng, 1500)
    points = adata.obsm["X_pca"]
    doublets = 1 + rng.choice(len(points) - 1, len(points) // 20, replace=False)
    points[doublets] = (points[doublets] + points[rng.integers(len(points), size=len(doublets))]) / 2
    assert ends(adata) == ["1", "2"]


def test_dividing_cells_are_no_fate_if_the_root_has_them_too(rng):
    axes = np.eye(20)
    starts, steps = np.outer([0, 3, 3], axes[0]), axes[:3] * [[3], [1.5], [1.5]]
    adata = on_branches(starts, steps, [2000, 500, 500], 0.15, rng)
    points = adata.obsm["X_pca"]
    dividing = (rng.random(3000) < 0.35) & ((points[:, 0] < 0.6) | (abs(points[:, 0] - 2.2) < 0.2))
    points[1:, 5] += 0.9 * dividing[1:]
    assert ends(adata) == ["1", "2"]


def test_depth_alone_is_no_path(rng):
    rates, depth = rng.lognormal(0, 1.5, 1000), rng.lognormal(np.log(1500), 0.5, 1000)
    adata = logged(rng.poisson(np.outer(depth, rates / rates.sum())))
    sl.tl.pcreode(adata, root=adata.obs_names[depth.argmin()], n_runs=8)
    assert sl.get.nodes(adata)["support"].max() == 0


def test_resolution_and_protect_yield_a_short_branch(rng):
    adata = fork(rng, [500, 500, 500, 60], twig=0.5, noise=0.08)
    assert ends(adata) == ["1", "2"]
    assert ends(adata, resolution=2.5) == ["1", "2", "3"]
    assert ends(adata, protect=("label", "3")) == ["1", "2", "3"]


def test_a_protected_group_on_the_way_to_others_stays_there(rng):
    assert ends(fork(rng), protect=("label", "0")) == ["1", "2"]


def test_a_scattered_root_group_starts_in_its_middle_and_not_in_a_remote_pocket(rng):
    adata = fork(rng)
    points = adata.obsm["X_pca"]
    points[-6:] = 3 * np.eye(20)[7] + rng.normal(0, 0.06, (6, 20))
    gated = (rng.random(adata.n_obs) < 0.15) & (points[:, 0] < 0.5) | (points[:, 7] > 2)
    adata.obs["gate"] = np.where(gated, "on", "off")
    sl.tl.pcreode(adata, root=("gate", "on"), n_runs=16)
    start = points[adata.obs["pcreode_pseudotime"].argmin()]
    assert start[7] < 1
    assert start[0] < 0.5


def test_a_few_doublets_in_a_gap_do_not_hide_the_bridge(rng):
    share = np.concatenate([np.zeros(1000), np.ones(1000), np.linspace(0.15, 0.85, 12)])
    adata = cells(rng.normal(size=(len(share), 20)) + 20 * share[:, None] * np.eye(20)[0], share > 0.5)
    sl.tl.pcreode(adata, root="c0", n_runs=16)
    assert sl.get.edges(adata)["bridge"].sum() == 1


def test_cells_off_the_tree_keep_their_age(rng):
    """Early cells lie beside a late stretch of a bent path, and their times say so."""
    turn = np.append(0, rng.random(1199))
    points = rng.normal(0, 0.08, (1200, 10))
    points[:, :2] += np.column_stack([np.cos(4 * turn), np.sin(4 * turn)])
    aside = np.arange(1200) >= 1140
    points[aside, :2], turn[aside] = 0.45 * np.array([np.cos(3), np.sin(3)]) + points[aside, 2:4], 0.3
    adata = cells(points, aside)
    adata.obs["day"] = (4 * turn).astype(int)
    sl.tl.pcreode(adata, time_key="day", n_runs=16)
    time = adata.obs["pcreode_pseudotime"]
    assert time[aside].median() < time[adata.obs["day"] == 2].median()


def test_a_second_root_is_no_end(rng):
    assert ends(fork(rng, twig=1), root=("label", ["0", "3"])) == ["1", "2"]


def test_stages_that_were_sampled_apart_are_joined_in_their_order(rng):
    # The third stage lies nearer to the first than to the second, and a fate has left at the second.
    centres = np.array([[0, 0, 0], [2, 0, 0], [0.5, 1.5, 0], [0, 3.5, 0], [2, 0, 3]])
    stage = np.repeat(np.arange(5), 120)
    adata = cells(np.pad(centres, [(0, 0), (0, 7)])[stage] + rng.normal(0, 0.12, (600, 10)), stage)
    adata.obs["hour"] = np.array([0, 2, 4, 6, 4])[stage]
    assert ends(adata, root=None, time_key="hour") == ["3", "4"]
    hours, edges = adata.obs.groupby("pcreode_node")["hour"].mean(), sl.get.edges(adata)
    assert (hours.reindex(edges["target"]).to_numpy() >= hours.reindex(edges["source"]).to_numpy()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"resolution": 0}, "above 0"), ({"resolution": 2, "end_states": "kmeans"}, "changes only the ends")],
)
def test_a_resolution_that_cannot_work_is_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        ends(fork(rng, 20), **options)
