"""The paths and forks of a trajectory that a user names, as arrays of branch numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from scext_lineage._anndata.trajectory import Trajectory
from scext_lineage._text.messages import listed

Paths = str | Sequence[str] | None


class Arms(NamedTuple):
    """Two sides of a fork."""

    group: str
    reference: str
    branches: np.ndarray
    reference_branches: np.ndarray


def as_names(names: object) -> list[str]:
    """Return one name or several as a list without repeats."""
    return list(dict.fromkeys(map(str, np.atleast_1d(np.array(names, object)))))


def branch_codes(trajectory: Trajectory) -> np.ndarray:
    """Return each cell's branch number, -1 for a cell without a place on the trajectory."""
    return np.where(np.isfinite(trajectory.pseudotime), trajectory.branch.codes, -1).astype(np.intp)


def among(trajectory: Trajectory, cells: np.ndarray) -> Trajectory:
    """Return the trajectory with only these cells on it."""
    return replace(trajectory, pseudotime=np.where(cells, trajectory.pseudotime, np.nan))


def paths(trajectory: Trajectory, path: Paths, start: str | None = None) -> dict[str, np.ndarray]:
    """Return the named paths; with None, the path to each end state that still has cells."""
    first = None if start is None else trajectory.path(start)[-1]
    codes = branch_codes(trajectory)
    earliest, latest = np.full((2, len(trajectory.parent) + 1), [[np.inf], [-np.inf]])
    np.fmin.at(earliest, codes, trajectory.pseudotime)
    np.fmax.at(latest, codes, trajectory.pseudotime)
    found = {}
    for name in list(trajectory.ends) if path is None else as_names(path):
        branches = trajectory.path(name)
        if first is not None and first not in branches:
            if path is None:
                continue
            raise ValueError(f"`start`: the path to {name!r} runs through {listed(branches)}, not through {start!r}.")
        numbers = _numbers(trajectory, branches[0 if first is None else branches.index(first) :])
        if np.isfinite(latest[numbers[-1]]) and latest[numbers].max() > earliest[numbers].min():
            found[name] = numbers
        elif path is not None:
            raise ValueError(f"Too few cells of `adata` are on the path to {name!r}. Use all cells, or another path.")
    if not found:
        raise ValueError("No path has cells at two pseudotimes. Use all cells, or name a branch as `path`.")
    return found


def rival_paths(trajectory: Trajectory) -> list[np.ndarray]:
    """Return the whole path to each end state that still has cells, however few."""
    occupied = pd.unique(branch_codes(trajectory))
    found = [_numbers(trajectory, trajectory.path(end)) for end in trajectory.ends]
    return [route for route in found if route[-1] in occupied]


def forks(trajectory: Trajectory, arms: Sequence[str] | None) -> list[Arms]:
    """Return the two named arms; with None, each arm of every fork against the fork's other arms."""
    routes = [trajectory.path(branch) for branch in trajectory.parent]
    occupied = pd.unique(branch_codes(trajectory))

    def onward(*starts: str) -> np.ndarray:
        return _numbers(trajectory, [route[-1] for route in routes if set(starts) & set(route)])

    if arms is None:
        filled = [branch for branch in trajectory.parent if np.isin(onward(branch), occupied).any()]
        found = []
        for branch in filled:
            if rest := [b for b in filled if b != branch and trajectory.parent[b] == trajectory.parent[branch]]:
                found.append(Arms(branch, " + ".join(rest), onward(branch), onward(*rest)))
        if not found:
            raise ValueError("The trajectory has no fork with cells on two arms. Use `sl.get.path_genes` for a line.")
        return found

    names = as_names(arms)
    if len(names) != 2:
        raise ValueError(f"`arms` must be two different end states or branches, not {arms!r}.")
    left, right = (trajectory.path(name) for name in names)
    if left[-1] in right or right[-1] in left:
        raise ValueError(f"{listed(names)} lie on one path, so no fork parts them. Use `sl.get.path_genes`.")
    sides = [
        np.union1d(_numbers(trajectory, [b for b in own if b not in other]), onward(own[-1]))
        for own, other in ((left, right), (right, left))
    ]
    if empty := [name for name, side in zip(names, sides, strict=True) if not np.isin(side, occupied).any()]:
        raise ValueError(f"No cell of `adata` is on the arm to {listed(empty)}. Use all cells, or other arms.")
    return [Arms(names[0], names[1], *sides)]


def _numbers(trajectory: Trajectory, branches: list[str]) -> np.ndarray:
    return trajectory.branch.categories.get_indexer(branches)
