"""The accuracy of pseudotime, of the lineage, and of direction from times or a guess. Needs ../shared."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from halves import by_half, half
from scipy.stats import kendalltau
from sections import DATA, run, scoreboard

import scext_lineage as sl

board = scoreboard()
SEEDS = range(5)
TOOLS = {"soptsc": sl.tl.soptsc_lineage, "pcreode": sl.tl.pcreode}
FLAVORS = ("default", "paper")
MOST_CELLS_AS_IN_PAPER = 500


@cache
def clustered(section):
    sets = dict(board.cases(section, DATA, 0))
    for adata in sets.values():
        sl.tl.soptsc_cluster(adata)
    return sets


def table(rows):
    return by_half(pd.DataFrame([row for _, row in rows], [name for name, _ in rows]).groupby(level=0).mean())


def tau(adata, key="soptsc", **options):
    TOOLS[key](adata, **options)
    return board.time_scores(adata, adata.obs[f"{key}_pseudotime"])["tau"]


def found_edges(adata, **options):
    sl.tl.soptsc_lineage(adata, groupby="label", **{"root": ("label", board.root_label(adata))} | options)
    truth, found = {frozenset(edge) for edge in np.asarray(adata.uns["lineage_edges"])}, sl.get.lineage(adata)
    return found.assign(right=[frozenset(pair) in truth for pair in found[["source", "target"]].to_numpy()])


def edge_f1(adata, **options):
    return board.edge_scores(adata, found_edges(adata, **options)[["source", "target"]].to_numpy(str))["edge_f1"]


def pseudotime():
    """Kendall tau against experimental time: from a root, and from every other time point without a root."""
    rows = []
    for name, adata in clustered("pseudotime").items():
        adata.obs["day"] = board.some_times(adata)
        ways = {"root": {"root": adata.obs_names[board.root_cell(adata)]}, "times": {"time_key": "day"}}
        for seed, key, way in product(SEEDS, TOOLS, ways):
            rows.append((name, {f"{key}, {way}": tau(adata, key, random_state=seed, **ways[way])}))
    return table(rows)


@cache
def edges_by_seed():
    sets = clustered("lineage").items()
    return pd.concat(
        found_edges(adata, random_state=seed).assign(set=name, seed=seed) for name, adata in sets for seed in SEEDS
    )


def edges():
    """F1 of the edges between published groups. Both trees span the groups, so it is the share that is right."""
    return by_half(edges_by_seed().pivot_table("right", "set", "seed").assign(mean=lambda seeds: seeds.mean(axis=1)))


def support():
    """The share of edges that are right, and that another seed finds again."""
    found = edges_by_seed().reset_index(drop=True)
    found["again"] = (found.groupby(["set", "source", "target"])["seed"].transform("size") - 1) / (len(SEEDS) - 1)
    kinds = [(found["support"] > 0.8).rename("over 0.8"), found["set"].map(half)]
    return found.groupby(kinds).agg(edges=("right", "size"), right=("right", "mean"), again=("again", "mean"))


def known_order(adata):
    if "lineage_edges" not in adata.uns:
        return adata.obs["time"]
    parent = {child: before for before, child in np.asarray(adata.uns["lineage_edges"], str)}

    def depth(label):
        return 1 + depth(parent[label]) if label in parent else 0

    return adata.obs["label"].astype(str).map(depth)


def guess():
    """Without a root: tau against the known order, and the share of sets in which it is positive."""
    rows = []
    for name, adata in (clustered("pseudotime") | clustered("lineage")).items():
        sl.tl.soptsc_lineage(adata)
        found = kendalltau(adata.obs["soptsc_pseudotime"], known_order(adata), nan_policy="omit")[0]
        rows.append((name, {"tau": found, "right way": found > 0}))
    return table(rows)


def with_times():
    """Both trees on the branching sets that have sampling times, without them and with them."""
    rows = {}
    for name, adata in board.cases("fates", DATA, 0):
        if "time" in adata.obs:
            sl.tl.soptsc_cluster(adata)
            for key, (way, time_key) in product(TOOLS, {"root": None, "root and times": "time"}.items()):
                TOOLS[key](adata, root=("label", board.root_label(adata)), time_key=time_key)
                ends = adata.obs_names.get_indexer(sl.get.nodes(adata, key=key).query("kind == 'end'")["cell"])
                scores = board.fate_scores(adata, ends) | board.stretch_scores(adata, adata.obs[f"{key}_branch"])
                rows[key, way, name] = scores | board.order_scores(adata, adata.obs[f"{key}_pseudotime"])
    return pd.DataFrame(rows).T.groupby(level=[0, 1]).mean()


def score(section, adata, flavor):
    sl.tl.soptsc_cluster(adata, flavor=flavor)
    if section == "lineage":
        return edge_f1(adata, flavor=flavor)
    return tau(adata, root=adata.obs_names[board.root_cell(adata)], flavor=flavor)


def paper():
    """The paper's procedure on the paper's similarity, beside the default, on the smaller sets."""
    rows = {"pseudotime": [], "lineage": []}
    for section, found in rows.items():
        for name, adata in board.cases(section, DATA, 0):
            if adata.n_obs <= MOST_CELLS_AS_IN_PAPER:
                found.append((name, {f"{section}, {flavor}": score(section, adata, flavor) for flavor in FLAVORS}))
    return pd.concat(map(table, rows.values()), axis=1)


if __name__ == "__main__":
    run(pseudotime, edges, support, guess, with_times, paper)
