"""p-Creode's accuracy over several seeds, and what its support is worth on real data. Needs ../shared."""

from functools import cache

import numpy as np
import pandas as pd
from halves import by_half, half
from sections import DATA, run, scoreboard

import scext_lineage as sl

board = scoreboard()
SEEDS, REAL_SEEDS = range(1, 4), range(3)
SHAPES = {
    "uneven lengths": {"parents": [-1, 0, 0, 1, 1, 2, 2], "lengths": [1, 0.6, 2, 1.5, 0.7, 1, 0.8]},
    "three-way forks": {"parents": [-1, 0, 0, 0, 1, 1, 1]},
    "a branch of 1%": {"parents": [-1, 0, 0, 1, 1], "shares": [25, 25, 25, 24, 1]},
    "nine ends": {"parents": [-1, *np.repeat(range(7), 2)]},
}


def own_tree(shape, seed):
    """A simulated tree, with its truth in the scoreboard's columns."""
    options = SHAPES[shape]
    adata = sl.datasets.simulate(3000, n_genes=500, random_state=seed, **options)
    branch, progress = adata.obs["cell_type"].cat.codes.to_numpy(int), adata.obs["progress"].to_numpy()
    at_tip = np.where(branch == 0, progress < 1 / 3, (progress > 2 / 3) & ~np.isin(branch, options["parents"]))
    adata.obs["branch"], adata.obs["end"] = branch, np.where(at_tip, branch, -1)
    return adata


def scored(adata, **options):
    sl.tl.pcreode(adata, root=adata.obs_names[board.root_cell(adata)], **options)
    nodes = sl.get.nodes(adata)[np.array(sl.get.tree(adata).degree()) == 1]
    figures = board.end_scores(adata, adata.obs_names.get_indexer(nodes["cell"]))
    figures |= board.branch_scores(adata, adata.obs["pcreode_branch"])
    return figures | board.time_scores(adata, adata.obs["pcreode_pseudotime"])


def judged(adata, work):
    """The scoreboard's figures for one tree, and each of its ends with its support and whether it is a known fate."""
    ends = sl.get.nodes(work).query("kind == 'end'")
    cells = adata.obs_names.get_indexer(ends["cell"])
    true = np.isin(board.end_labels(adata, cells), list(board.final_labels(adata)))
    sure = ends["support"].to_numpy() > board.SURE
    figures = board.fate_scores(adata, cells) | {
        "sure_ends_true": (true & sure).sum() / max(sure.sum(), 1),
        "true_ends_sure": (true & sure).sum() / max(true.sum(), 1),
    }
    figures |= board.stretch_scores(adata, work.obs["pcreode_branch"])
    return figures | board.order_scores(adata, work.obs["pcreode_pseudotime"]), ends[["support"]].assign(true=true)


def fitted(adata, seed, *, timed=False):
    work = board.blind(adata)
    if timed:
        work.obs["day"] = adata.obs["time"]
    root = adata.obs_names[board.root_cell(adata, by_label=True)]
    sl.tl.pcreode(work, root=root, time_key="day" if timed else None, random_state=seed)
    return judged(adata, work)


def over_seeds(figures):
    return pd.DataFrame(map(figures, REAL_SEEDS)).mean()


@cache
def branching(section):
    """Mean figures of each set, and all ends."""
    runs = {name: [fitted(adata, seed) for seed in REAL_SEEDS] for name, adata in board.cases(section, DATA, 0)}
    means = pd.DataFrame({name: pd.DataFrame([figures for figures, _ in own]).mean() for name, own in runs.items()}).T
    return means, pd.concat([ends.assign(half=half(name)) for name, own in runs.items() for _, ends in own])


def fates():
    """The 16 real branching sets."""
    return by_half(branching("fates")[0]).T


def simulators():
    """The 16 sets from other people's simulators."""
    return by_half(branching("simulators")[0]).T


def support():
    """Ends on the real sets, and the share of them that are known fates."""
    ends = branching("fates")[1]
    return ends.groupby([pd.cut(ends["support"], [-1, 0.6, 0.8, 1]), "half"], observed=True)["true"].agg(
        ["size", "mean"]
    )


def order():
    """Tau against experimental time: from a root, and from the times of every other time point."""

    def taus(adata, seed):
        work = board.blind(adata)
        work.obs["day"] = board.some_times(adata)
        for name, options in (
            ("root", {"root": adata.obs_names[board.root_cell(adata)]}),
            ("times", {"time_key": "day"}),
        ):
            sl.tl.pcreode(work, random_state=seed, **options)
            yield name, board.time_scores(adata, work.obs["pcreode_pseudotime"])["tau"]

    sets = board.cases("pseudotime", DATA, 0)
    return by_half(
        pd.DataFrame({name: over_seeds(lambda seed, own=own: dict(taus(own, seed))) for name, own in sets}).T
    )


def times():
    """The branching sets that have times, without and with `time_key`."""
    rows = {}
    for section in ("fates", "simulators"):
        sets = {name: own for name, own in board.cases(section, DATA, 0) if "time" in own.obs}
        rows[section, "without"] = branching(section)[0].loc[list(sets)].mean()
        timed = [over_seeds(lambda seed, own=own: fitted(own, seed, timed=True)[0]) for own in sets.values()]
        rows[section, "with"] = pd.DataFrame(timed).mean()
    return pd.DataFrame(rows)


def trees():
    """The scoreboard's generator with other seeds, and three trees of each of our own shapes."""
    rows = [{"trees": "scoreboard"} | scored(adata) for n in SEEDS for _, adata in board.cases("trees", DATA, n)]
    rows += [{"trees": shape} | scored(own_tree(shape, n)) for shape in SHAPES for n in SEEDS]
    return pd.DataFrame(rows).groupby("trees", sort=False).mean()


def paper():
    """The paper's procedure, `end_states="kmeans"`, on the scoreboard's first seed."""
    return pd.DataFrame([scored(adata, end_states="kmeans") for _, adata in board.cases("trees", DATA, 0)]).mean()


if __name__ == "__main__":
    run(fates, support, simulators, order, times, trees, paper)
