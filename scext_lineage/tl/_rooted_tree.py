"""The part of p-Creode's result that depends on the chosen run and on the root."""

from collections import Counter

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import for_all_cells
from scext_lineage._anndata.store import Result
from scext_lineage._core.graph.pseudotime import pseudotime
from scext_lineage._core.pcreode.geometry import distances
from scext_lineage._core.pcreode.mapping import Mapping, map_cells, starting_cells
from scext_lineage._core.pcreode.space import weighted
from scext_lineage._core.pcreode.tables import restored
from scext_lineage._text import messages


def add_rooted_tree(
    result: Result,
    adata: AnnData,
    kept: np.ndarray | None,
    *,
    run: int,
    roots: np.ndarray | None,
    labels: pd.Categorical | None,
) -> None:
    """Complete a result that holds the ensemble, the cells' coordinates and their density."""
    key, seed, ensemble = result.key, int(result.params["random_state"]), result.entry["ensemble"]
    rows = slice(None) if kept is None else kept
    coordinates = result.obsm[f"{key}_space"][rows]
    runs = restored(ensemble)
    points = weighted(coordinates, ensemble["weights"])
    mapped = map_cells(runs, run, points, roots, seed)
    tree, node_of = mapped.tree, mapped.places.node
    time = pseudotime(coordinates, starting_cells(mapped, points, roots), seed)

    given = ensemble["end_names"][runs[run].named[mapped.order] + 1]
    names = _node_names(mapped, given, None if labels is None else labels[rows], roots)
    branch_of = tree.branches()
    branches = _branches(mapped, names)
    lengths = tree.lengths()
    kind = np.select([tree.parent < 0, tree.degree == 1, tree.degree > 2], ["root", "end", "fork"], "path")
    nodes = {
        "cell": runs[run].cells[mapped.order],
        "x": mapped.layout[:, 0],
        "y": mapped.layout[:, 1],
        "kind": kind.astype(object),
        "name": names,
        "support": mapped.support.nodes,
        "density": _node_means(mapped, result.obs[f"{key}_density"][rows]),
        "pseudotime": _node_means(mapped, time),
        "branch": branches["branch"].to_numpy(object)[branch_of],
    }
    edges = {"length": lengths[1:], "support": mapped.support.edges[1:], "bridge": mapped.bridge[1:]}
    ends = tuple(mapped.loops.T)
    loops = {"length": distances(tree.positions, tree.positions)[ends], "support": mapped.support.routes[ends]}
    result.entry |= {
        "run": run,
        "order": mapped.order,
        "root_guessed": roots is None,
        "nodes": _table(nodes),
        "edges": _table(dict(zip(("source", "target"), tree.edges().T, strict=True)) | edges),
        "loops": _table(dict(zip(("source", "target"), ends, strict=True)) | loops),
        "branches": branches,
    }

    node = np.full(adata.n_obs, -1, np.int32)
    node[rows] = node_of
    branch = pd.Categorical.from_codes(branch_of[mapped.places.edge], list(branches["branch"]))
    fate_names = _distinct([name.replace("/", "|") for name in names[kind == "end"]])  # .h5ad cannot hold a "/"
    result.obs |= {
        f"{key}_node": node,
        f"{key}_branch": for_all_cells(branch, kept, adata.n_obs),
        f"{key}_pseudotime": for_all_cells(time, kept, adata.n_obs),
    }
    result.obsm |= {
        f"X_{key}": for_all_cells(mapped.cell_layout, kept, adata.n_obs),
        f"{key}_fates": pd.DataFrame(for_all_cells(mapped.fates, kept, adata.n_obs), adata.obs_names, fate_names),
    }
    _report(mapped, guessed=roots is None)


def _table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})


def _node_means(mapped: Mapping, values: np.ndarray) -> np.ndarray:
    """Average over each node's cells; a node without cells takes its parent's value."""
    node_of, parent = mapped.places.node, mapped.tree.parent
    counts = np.bincount(node_of, minlength=len(parent))
    means = np.bincount(node_of, values, len(parent)) / np.maximum(counts, 1)
    for node in np.flatnonzero(counts == 0):
        means[node] = means[parent[node]] if node else values.min()
    return means


def _node_names(
    mapped: Mapping, given: np.ndarray, labels: pd.Categorical | None, roots: np.ndarray | None
) -> np.ndarray:
    """Name the root, the ends and the forks; other nodes get ""."""
    degree = mapped.tree.degree
    names = np.full(len(degree), "", object)
    names[0] = "root"
    ends, forks = 1 + np.flatnonzero(degree[1:] == 1), 1 + np.flatnonzero(degree[1:] > 2)
    names[ends] = [f"end {number + 1}" for number in range(len(ends))]
    names[forks] = [f"fork {number + 1}" for number in range(len(forks))]
    if labels is not None:
        for node in [*ends, 0]:
            codes = labels.codes[roots if node == 0 and roots is not None else mapped.places.node == node]
            if (codes >= 0).any():
                names[node] = labels.categories[np.bincount(codes[codes >= 0]).argmax()] or names[node]
    names[given != ""] = given[given != ""]
    inner = np.append(ends, forks)
    names[inner] = _distinct(list(names[inner]))
    return names


def _distinct(names: list[str]) -> list[str]:
    """Add numbers to the names that repeat."""
    counts, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({seen[name]})")
    return numbered if len(set(numbered)) == len(numbered) else _distinct(numbered)


def _branches(mapped: Mapping, names: np.ndarray) -> pd.DataFrame:
    """Name each branch after the end or fork that it leads to."""
    tree, branch_of = mapped.tree, mapped.tree.branches()
    last = np.bincount(branch_of).cumsum() - 1
    base = tree.parent[np.append(1, last[:-1] + 1)]
    is_end = tree.degree[last] == 1
    branch = np.array(_distinct(list(np.where(is_end, names[last], "to " + names[last]))), object)
    parent = np.where(base == 0, "", branch[branch_of[base]])
    return _table({"branch": branch, "parent": parent, "end": np.where(is_end, names[last], "")})


def _report(mapped: Mapping, *, guessed: bool) -> None:
    if guessed:
        messages.warn("no root was given, so it is a guess, and so is the direction of pseudotime. Pass `root`.")
    if mapped.support.edges.max() < 0.5:
        messages.warn("no branch is found by even half of the runs: these cells look like one cloud, not a tree.")
    if count := int(mapped.bridge.sum()):
        messages.warn(f"{count} of the tree's edges only bridge separate populations; see `sl.get.edges`.")
    if count := len(mapped.loops):
        messages.warn(f"the cells close {count} loop(s), which a tree cannot show; see `sl.get.loops`.")
