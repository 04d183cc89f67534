"""p-Creode's ensemble: its topologies, its trees, and the score between any two."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.representation import embedding
from scext_lineage._anndata.running import whole_number
from scext_lineage._anndata.trajectory import read_trajectory
from scext_lineage._core.geometry.distances import distances
from scext_lineage._core.pcreode.score import score_matrix
from scext_lineage._core.pcreode.tables import restored
from scext_lineage._core.trajectory.tree import Tree, tree_of

if TYPE_CHECKING:
    import igraph

MOST_SCORED_NODES = 5000


def topologies(adata: AnnData, *, key: str = "pcreode") -> pd.DataFrame:
    """List the different trees that the runs found. :func:`~scext_lineage.tl.pcreode_select` switches to one.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode`.
    key

    Returns
    -------
    One row a cluster of runs: its `share` of the ensemble; its most representative `run`, with that tree's `n_ends`
    (a root at a tip included), `n_forks` and mean `score` against all runs; and whether it is `selected`.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sl.get.topologies(adata).query("selected")[["n_ends", "n_forks"]]  # doctest: +NORMALIZE_WHITESPACE
              n_ends  n_forks
    topology
    0              4        2
    """
    entry = store.read(adata, "pcreode", key)
    of_run, chosen = entry["topologies"]["of_run"], entry["topologies"]["representative"]
    runs = restored(entry["ensemble"])
    table = {
        "share": np.bincount(of_run) / len(of_run),
        "run": chosen,
        "n_ends": [(runs[run].tree.degree == 1).sum() for run in chosen],
        "n_forks": [(runs[run].tree.degree > 2).sum() for run in chosen],
        "score": entry["scores"][chosen].sum(axis=1) / max(len(runs) - 1, 1),
        "selected": np.arange(len(chosen)) == of_run[entry["run"]],
    }
    return pd.DataFrame(table).rename_axis("topology")


def scores(adata: AnnData, *, key: str = "pcreode") -> pd.DataFrame:
    """Return the p-Creode score of every two runs.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode`.
    key

    Returns
    -------
    Runs by runs, indexed by `topology` and `run`, with each topology's most typical runs first.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sl.get.scores(adata).shape
    (10, 10)
    """
    entry = store.read(adata, "pcreode", key)
    matrix, of_run = entry["scores"], entry["topologies"]["of_run"]
    order = np.lexsort(((matrix * (of_run[:, None] == of_run)).sum(axis=1), of_run))
    index = pd.MultiIndex.from_arrays([of_run[order], order], names=["topology", "run"])
    return pd.DataFrame(matrix[np.ix_(order, order)], index, index)


def tree(
    adata: AnnData, *, run: int | None = None, use_rep: str | None = None, key: str | None = None
) -> "igraph.Graph":
    """Return the tree, or that of any of p-Creode's runs, as a graph.

    Parameters
    ----------
    adata
        With a result of :func:`~scext_lineage.tl.pcreode` or :func:`~scext_lineage.tl.soptsc_lineage`.
    run
        Number of a run in the ensemble. Default: the selected tree.
    use_rep
        Take each node's `position` from its cell in this key of obsm, to compare trees of different results.
    key
        Prefix of the stored result. Default: `"pcreode"`, or else the only tree there is.

    Returns
    -------
    A graph whose vertices have `cell` and `position` and whose edges have `length`. The selected tree is directed away
    from its root, and has the columns of :func:`nodes` and :func:`edges` too.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> sl.get.tree(adata).is_tree()
    True
    """
    import igraph  # scanpy does not import it, and few calls need it

    trajectory = read_trajectory(adata, key, default="pcreode")
    if run is None:
        vertices, links, positions = trajectory.nodes, trajectory.edges, trajectory.tree.positions
    elif "ensemble" not in trajectory.entry:
        raise ValueError(f"The tree under the key {trajectory.key!r} keeps no runs. Leave `run` out.")
    else:
        runs = restored(trajectory.entry["ensemble"])
        found = runs[whole_number("run", run, least=0, most=len(runs) - 1)]
        vertices, positions = pd.DataFrame({"cell": found.cells}), found.tree.positions
        links = pd.DataFrame(found.tree.edges(), columns=["source", "target"]).assign(length=found.tree.lengths()[1:])
    if use_rep is not None:
        if not adata.obs_names.is_unique or not vertices["cell"].isin(adata.obs_names).all():
            raise ValueError("Some of the tree's cells are not in `adata` once. Use all cells, or leave `use_rep` out.")
        positions = embedding(adata, use_rep)[adata.obs_names.get_indexer(vertices["cell"])]
        links["length"] = distances(positions, positions)[links["source"], links["target"]]
    return igraph.Graph(
        len(vertices),
        links[["source", "target"]].to_numpy().tolist(),
        directed=run is None,
        vertex_attrs=vertices.to_dict("list") | {"position": list(positions)},
        edge_attrs=links.drop(columns=["source", "target"]).to_dict("list"),
    )


def tree_score(a: "igraph.Graph", b: "igraph.Graph", *, unit: float | None = None) -> float:
    """Return the p-Creode score of two trees: 0 if they are the same, and larger the more they differ.

    Parameters
    ----------
    a, b
        Trees of at most 5,000 vertices, each with a `position` in the same space, such as :func:`tree` returns.
    unit
        The distance that counts as much as one fork. Default: the two trees' mean branch length, which frees the
        score of the data's units. With 1, it is the paper's formula.

    Returns
    -------
    The larger of the two directed scores. The paper's formula does not see one node more or less at an end.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.pcreode(adata, root=("cell_type", "Stem"), n_runs=10)
    >>> first, second = (sl.get.tree(adata, run=run) for run in (0, 1))
    >>> sl.get.tree_score(first, first) < sl.get.tree_score(first, second)
    True
    """
    if unit is not None and not unit > 0:
        raise ValueError(f"`unit` must be a positive distance, not {unit!r}.")
    trees = [_checked_tree(graph, name) for graph, name in ((a, "a"), (b, "b"))]
    if trees[0].positions.shape[1] != trees[1].positions.shape[1]:
        raise ValueError("The two trees lie in different spaces. Get both with the same `use_rep`.")
    return float(score_matrix(trees, unit)[0, 1])


def _checked_tree(graph: "igraph.Graph", name: str) -> Tree:
    if not hasattr(graph, "is_tree") or "position" not in graph.vs.attributes():
        raise TypeError(f"`{name}` must be an igraph.Graph whose vertices have a `position`, as `sl.get.tree` returns.")
    if not graph.is_tree("all") or not 2 <= graph.vcount() <= MOST_SCORED_NODES:
        raise ValueError(f"`{name}` must be connected, without cycles, and have 2 to {MOST_SCORED_NODES:,} vertices.")
    positions = np.array(graph.vs["position"], np.float32).reshape(graph.vcount(), -1)
    if not np.isfinite(positions).all():
        raise ValueError(f"`{name}` has positions that are NaN or infinite. Give every vertex finite coordinates.")
    return tree_of(positions, np.array(graph.get_edgelist()))[0]
