"""The clusters' accuracy on both halves of the real sets, what each stage adds, and the paper's procedure."""

from functools import cache
from unittest.mock import patch

import anndata as ad
import numpy as np
import pandas as pd
from halves import by_half
from sections import DATA, run, scoreboard

import scext_lineage as sl
from scext_lineage._core.soptsc import borders, clustering, descent, features, growth, hierarchy, similarity, splits

board = scoreboard()
SEEDS = range(3)
MOST_PAPER_CELLS = 400
WITHOUT = {
    "weights of the axes": (features, "axis_weights", lambda _, own, **__: own.sum() ** -0.5),
    "the constant column": (features, "LIFT", 1e-3),
    "cutting neighbours at a jump": (similarity, "SMALLEST_ISLAND", 1000),
    "mutual neighbours counting twice": (clustering, "mean_similarity", similarity.max_similarity),
    "finer first pieces": (growth, "RESOLUTION", 1.0),
    "borders of pieces": (borders, "STEPS", 0),
    "contrast": (splits, "CONTRAST_POWER", 0),
    "cohesion rule": (splits, "LEAST_COHESION", 1e-9),
    "gap rule": (splits, "GAP_COHESION", np.inf),
    "cloud rule": (growth, "without_clouds", lambda joins, *_: joins),
    "looking inside clusters": (growth, "INNER_RESOLUTION", 1e-9),
    "borders of splits": (descent, "STEPS", 0),
    "the limit on a cell's lean": (descent, "MOST_LEAN", 50.0),
    "sizes in the order of splits": (hierarchy, "totals", lambda sides, _: np.ones(2 * len(sides) + 1)),
    "even odds at 12": (splits, "EVEN_ODDS", 12),
    "even odds at 24": (splits, "EVEN_ODDS", 24),
}


@cache
def sets():
    return dict(board.cases("clusters", DATA, 0))


def clustered(adata, *, genes=False, **options):
    work = board.blind(adata) if genes else ad.AnnData(obs=adata.obs[[]], obsm={"X_pca": adata.obsm["X_pca"]})
    sl.tl.soptsc_cluster(work, **options)
    return work


def scores(adata, **options):
    return board.cluster_scores(adata, clustered(adata, **options).obs["soptsc"])


def over_seeds(**options):
    """Return each set's mean scores, and its NMI with the number of clusters given."""

    def score(adata, seed):
        work, k = clustered(adata, random_state=seed, **options), adata.obs["label"].nunique()
        found = board.cluster_scores(adata, work.obs["soptsc"])
        if k > work.obs["soptsc_leaf"].max():
            sl.tl.soptsc_cluster(work, n_clusters=k, random_state=seed, error_weight=options.get("error_weight"))
        return found | {"nmi_given_k": board.cluster_scores(adata, sl.get.clusters(work, k))["nmi"]}

    rows = {name: pd.DataFrame(score(adata, seed) for seed in SEEDS).mean() for name, adata in sets().items()}
    return pd.DataFrame(rows).T


def defaults():
    """Means over seeds, and the lead in ARI over each peer with its standard error."""
    ours = over_seeds(genes=True)
    tables = {"soptsc": by_half(ours)}
    for peer, rows in pd.read_csv(DATA / "peers.csv").query("section == 'clusters'").groupby("method"):
        theirs = rows.pivot(index="case", columns="metric", values="value")
        tables[peer] = by_half(theirs)
        if "ari" in theirs:
            tables[peer].loc["all", ["lead", "error"]] = (ours["ari"] - theirs["ari"]).agg(["mean", "sem"]).to_numpy()
    return pd.concat(tables)


def stages():
    """The change, with its standard error, when a stage is left out or a constant moved. From the components alone."""
    usual, found = over_seeds(), {"with the depth rule": over_seeds(genes=True)}
    for name, patched in WITHOUT.items():
        with patch.object(*patched):
            found[name] = over_seeds()
    found["with low-rank weights"] = over_seeds(error_weight=0.5)
    return pd.DataFrame({name: (table - usual).agg(["mean", "sem"]).unstack() for name, table in found.items()}).T


def support():
    """By support: the share of splits whose sides' commonest published labels differ, and that another seed makes."""
    rows = []
    for adata in sets().values():
        work, again = clustered(adata), clustered(adata, random_state=1).obs["soptsc"]
        for split in sl.get.cluster_tree(work).itertuples():
            sides = [work.obs["soptsc"].isin(side) for side in (split.left, split.right)]
            true, back = (own[sides[0]].mode()[0] != own[sides[1]].mode()[0] for own in (adata.obs["label"], again))
            rows.append((split.support > 0.8, true, back))
    table = pd.DataFrame(rows, columns=["above 0.8", "true", "comes back"]).groupby("above 0.8")
    return table.mean().assign(splits=table.size())


def paper():
    """`flavor="paper"` beside the default, on the sets that it takes seconds for."""
    small = {name: adata for name, adata in sets().items() if adata.n_obs <= MOST_PAPER_CELLS}
    tables = {
        flavor: pd.DataFrame({name: scores(adata, genes=True, flavor=flavor) for name, adata in small.items()}).T
        for flavor in ("default", "paper")
    }
    return pd.concat({flavor: by_half(table) for flavor, table in tables.items()})


def papers_sets():
    """The paper found 7 clusters in `joost`, 3 of them basal, and 9 in `guo_soptsc`."""
    rows = {}
    for name in ("joost", "guo_soptsc"):
        adata = board.prepared(ad.read_h5ad(DATA / f"{name}.h5ad"))
        for seed in SEEDS:
            work = clustered(adata, genes=True, flavor="paper", random_state=seed)
            commonest = pd.crosstab(work.obs["soptsc"], adata.obs["label"]).idxmax(axis=1)
            rows[name, seed] = board.cluster_scores(adata, work.obs["soptsc"]) | {
                "clusters": len(commonest),
                "labels": ", ".join(sorted(commonest)),
            }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    run(defaults, stages, support, paper, papers_sets)
