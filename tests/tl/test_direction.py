"""Roots, sampling times and transitions."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from scipy.stats import kendalltau

import scext_lineage as sl
from scext_lineage._anndata.times import sampling_times
from scext_lineage._core.geometry.neighbors import neighbors

NAN = np.nan


def cells(points, **obs):
    names = [f"cell{number}" for number in range(len(points))]
    return ad.AnnData(np.asarray(points, np.float32), obs=pd.DataFrame(obs, index=names))


def clouds(centres, days, size=60):
    """Groups that lie apart, each sampled on one day."""
    group = np.repeat(list(centres), size)
    points = np.pad(np.repeat(list(centres.values()), size, axis=0), [(0, 0), (0, 4)])
    return cells(points + np.random.default_rng(0).normal(size=points.shape), group=group, day=np.repeat(days, size))


def edges(adata):
    return set(map(tuple, sl.get.lineage(adata)[["source", "target"]].to_numpy()))


def tau(adata, truth, key="soptsc"):
    return kendalltau(adata.obs[f"{key}_pseudotime"], truth)[0]


def flowing(points, step):
    """Like scVelo's graph: positive weights towards the neighbours that lie ahead, in rows of any sum."""
    near = neighbors(np.asarray(points, np.float32), 15).indices
    ahead = step(np.arange(len(near))[:, None], near) > 0
    return sparse.csr_matrix((np.full(ahead.sum(), 0.3), (np.nonzero(ahead)[0], near[ahead])), (len(near),) * 2)


@pytest.mark.parametrize(
    ("values", "ranks"),
    [
        ([10, 2, NAN, 0.5], [3, 2, NAN, 1]),
        (pd.array([10, 2, None], "Int64"), [2, 1, NAN]),
        (["E10.5", "E9.5", "e9,5", None], [2, 1, 1, NAN]),
        (["P0", "E18.5", "P14", "E9"], [3, 2, 4, 1]),
        (["24h", "2 d", "30min", "0", "1 week", "6 hrs"], [4, 5, 2, 1, 6, 3]),
        (["Day 10", "day_2", " DAY3", "unknown"], [3, 1, 2, NAN]),
        (["day-10", "day-2"], [2, 1]),
        (["D-1", "D0", "D10", "D2"], [1, 2, 4, 3]),
        (["10-12h", "2-4h"], [2, 1]),
        (["16-cell", "2-cell", "8 cells"], [3, 1, 2]),
        (pd.Categorical(["late", "early", "mid"], ["early", "mid", "late"], ordered=True), [3, 1, 2]),
        (pd.Categorical(["10h", "2h"], ordered=True), [2, 1]),
        (pd.Categorical([10, 2, 3]), [3, 1, 2]),
        (pd.to_datetime(["2020-03-01", "2020-01-01", None]), [2, 1, NAN]),
    ],
)
def test_times_are_read_as_people_write_them(values, ranks):
    times = sampling_times(cells(np.zeros((len(ranks), 1)), day=values), "day", None)
    np.testing.assert_array_equal(pd.Series(times).rank(method="dense"), ranks)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["early", "late"], "ordered=True"),
        (["5m", "2d"], "not clear"),
        (["day1_rep2", "day2_rep1"], "not clear"),
        (["ctrl", "24h"], "not clear"),
        ([3, NAN], "fewer than two"),
        (["NA", None], "fewer than two"),
        ([1, np.inf], "infinite"),
    ],
)
def test_unclear_times_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        sampling_times(cells(np.zeros((2, 1)), day=values), "day", None)


def test_stages_that_lie_apart_are_joined_in_the_order_of_time():
    adata = clouds({"a": (0, 0), "b": (30, 0), "c": (32, 25), "d": (2, 14)}, [0, 2, 4, 7])
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", "a"))
    assert ("a", "d") in edges(adata)
    sl.tl.soptsc_lineage(adata, groupby="group", time_key="day")
    assert edges(adata) == {("a", "b"), ("b", "c"), ("c", "d")}
    assert not adata.uns["soptsc_lineage"]["root_guessed"]
    spans = adata.obs.groupby("day")["soptsc_pseudotime"].agg(["min", "max"])
    assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()


def test_part_of_a_passing_stage_is_no_end_but_an_early_fate_is():
    centres = {"start": (0, 0), "half": (20, 0), "other half": (19, 4), "early": (18, -25), "late": (45, 0)}
    adata = clouds(centres, [0, 1, 1, 1, 2])
    sl.tl.soptsc_lineage(adata, groupby="group", time_key="day")
    assert set(sl.get.lineage(adata, "groups").query("kind == 'end'")["group"]) == {"early", "late"}


def test_expression_orders_cells_within_a_time_point_and_those_of_unknown_time(simulated):
    truth = simulated.obs["time"]
    day = pd.qcut(truth, 5, labels=False)
    simulated.obs["day"] = day.where(day % 2 == 0)
    sl.tl.soptsc_lineage(simulated, groupby="cell_type", time_key="day")
    assert edges(simulated) == set(map(tuple, simulated.uns["lineage_edges"]))
    assert tau(simulated, truth) > 0.85
    assert all(tau(simulated[day == one], truth[day == one]) > 0.4 for one in range(5))


@pytest.mark.parametrize(("column", "sign"), [("maturity", 1), ("ct_score", -1)])
def test_a_noisy_score_serves_as_time(small, column, sign):
    small.obs[column] = sign * (small.obs["time"] + np.random.default_rng(0).normal(0, 0.3, small.n_obs))
    sl.tl.soptsc_lineage(small, groupby="cell_type", time_key=column)
    assert small.uns["soptsc_lineage"]["root"] == "Stem"
    assert tau(small, small.obs["time"]) > abs(kendalltau(small.obs[column], small.obs["time"])[0])


def test_root_that_contradicts_the_times_is_refused(small):
    small.obs["potency"] = -small.obs["time"]
    with pytest.raises(ValueError, match="negate"):
        sl.tl.soptsc_lineage(small, groupby="cell_type", root=("cell_type", "Stem"), time_key="potency")


@pytest.mark.parametrize("slot", ["uns", "obsp"])
def test_transitions_give_the_root(small, slot):
    time = small.obs["time"].to_numpy()
    getattr(small, slot)["flow"] = flowing(small.obsm["X_pca"], lambda one, other: time[other] - time[one])
    small.uns["iroot"] = int(time.argmax())
    sl.tl.soptsc_lineage(small, groupby="cell_type", transitions_key="flow")
    assert edges(small) == set(map(tuple, small.uns["lineage_edges"]))
    assert tau(small, time) > 0.75


def test_transitions_lead_the_tree_one_way_round_a_ring():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 600)
    points = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.03, (600, 2))
    adata = cells(points, group=(6 * angle / (2 * np.pi)).astype(int))
    adata.obsp["flow"] = flowing(points, lambda one, other: np.sin(angle[other] - angle[one]))
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", 0), transitions_key="flow")
    assert edges(adata) == {(str(group), str(group + 1)) for group in range(5)}


def test_graphs_without_a_forward_direction_are_refused(small):
    graph = flowing(small.obsm["X_pca"], lambda one, other: other - one)
    small.obsp.update({"both": graph + graph.T, "back": graph, "distances": graph, "negative": -graph})
    small.uns.update({"back_params": {"init": {"backward": True}}, "stale": graph[:9, :9]})
    refusals = dict.fromkeys(["both", "distances", "negative"], "which way")
    for key, message in (refusals | {"back": "back in time", "stale": "other cells", "bath": "'both'"}).items():
        with pytest.raises((ValueError, KeyError), match=message):
            sl.tl.soptsc_lineage(small, groupby="cell_type", transitions_key=key)


def test_marker_genes_give_the_root_despite_a_stray_cell(small):
    values = sc.get.obs_df(small, list(small.var_names))
    stem = small.obs["cell_type"] == "Stem"
    markers = list(
        (values[stem].mean() - values[~stem].groupby(small.obs["cell_type"], observed=True).mean().max())
        .nlargest(3)
        .index
    )
    values.loc[small.obs["time"].idxmax(), markers] = 9
    small.X = values.to_numpy(np.float32)
    for root in (markers[0], markers[:2], markers):
        sl.tl.soptsc_lineage(small, groupby="cell_type", root=root)
        assert small.uns["soptsc_lineage"]["root"] == "Stem"
    with pytest.raises(KeyError, match="'Typo' is not in"):
        sl.tl.soptsc_lineage(small, groupby="cell_type", root=[markers[0], "Typo"])


def test_each_of_several_roots_starts_its_own_lineage(tmp_path):
    rng = np.random.default_rng(0)
    time, side = rng.uniform(0, 3, 800), np.arange(800) % 2
    points = np.column_stack([time + side * (8 - 2 * time), np.zeros((800, 2))]) + rng.normal(0, 0.05, (800, 3))
    adata = cells(points, group=[f"{'ab'[one]}{int(at)}" for one, at in zip(side, time, strict=True)])
    sl.tl.soptsc_lineage(adata, groupby="group", root=("group", ["a0", "b0"]))
    assert edges(adata) == {("a0", "a1"), ("a1", "a2"), ("a0", "b0"), ("b0", "b1"), ("b1", "b2")}
    assert sl.get.lineage(adata).query("bridge")["target"].tolist() == ["b0"]
    assert tau(adata, time) > 0.8
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "roots.h5ad")


def test_guess_is_the_cell_that_has_turned_no_fate_on():
    rng = np.random.default_rng(0)
    time, fate = rng.random(600), rng.integers(3, size=600)
    rates = 1 + 20 * time[:, None] ** 2 * (np.arange(60) // 10 == fate[:, None])
    adata = cells(np.log1p(rng.poisson(rates)), group=np.where(time < 0.4, "stem", fate.astype(str)))
    sl.tl.soptsc_lineage(adata, groupby="group")
    assert adata.uns["soptsc_lineage"]["root"] == "stem"
    assert adata.uns["soptsc_lineage"]["root_guessed"]


def test_shalek_has_no_edge_back_in_time(real_data):
    adata = real_data("shalek")
    sl.tl.soptsc_lineage(adata, groupby="label", time_key="label")
    assert edges(adata) == {("1h", "2h"), ("2h", "4h"), ("4h", "6h")}
    sl.tl.soptsc_cluster(adata)
    sl.tl.soptsc_lineage(adata, time_key="label")
    hours = adata.obs.groupby("soptsc", observed=True)["time"].median()
    assert all(hours[source] <= hours[target] for source, target in edges(adata))
