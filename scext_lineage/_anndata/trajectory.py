"""One view of p-Creode's tree and of SoptSC's lineage."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._text.messages import listed, suggestion

TOOLS = ("pcreode", "soptsc_lineage")


@dataclass(frozen=True)
class Trajectory:
    """Cells on the branches of a rooted tree. Cells that were not analysed have NaN and no branch."""

    key: str
    tool: str
    entry: Mapping[str, Any]
    pseudotime: np.ndarray
    branch: pd.Categorical
    parent: dict[str, str]
    """Each branch's parent; "" for one that starts at the root."""
    ends: dict[str, str]
    """Each end state's last branch."""
    root_guessed: bool

    def path(self, to: str) -> list[str]:
        """Return the branches from the root to an end state, or to the end of a branch."""
        branch = self.ends.get(str(to), str(to))
        if branch not in self.parent:
            raise KeyError(f"There is no end state or branch {to!r}. {suggestion(to, [*self.ends, *self.parent])}")
        branches = [branch]
        while self.parent[branches[-1]]:
            branches.append(self.parent[branches[-1]])
        return branches[::-1]


def read_trajectory(adata: AnnData, key: str | None = None) -> Trajectory:
    """Return the trajectory stored under this prefix; with None, the only one there is."""
    tools = {prefix: tool for tool in TOOLS for prefix in store.keys_of(adata, tool)}
    if not tools:
        raise KeyError("`adata` holds no trajectory. Run `sl.tl.pcreode` or `sl.tl.soptsc_lineage` first.")
    if key is None:
        if len(tools) > 1:
            raise ValueError(f"`adata` holds several trajectories. Pass one of these as `key`: {listed(tools)}.")
        [key] = tools
    key = key if key in tools else key.removesuffix(store.SUFFIXES["soptsc_lineage"])
    if key not in tools:
        raise KeyError(f"There is no trajectory under the key {key!r}. {suggestion(key, tools)}")
    entry = store.read(adata, tools[key], key)
    branches = entry["branches"].astype(str)
    return Trajectory(
        key=key,
        tool=tools[key],
        entry=entry,
        pseudotime=store.stored(adata, "obs", f"{key}_pseudotime").to_numpy(float),
        branch=pd.Categorical(store.stored(adata, "obs", f"{key}_branch")).set_categories(list(branches["branch"])),
        parent=dict(zip(branches["branch"], branches["parent"], strict=True)),
        ends={end: branch for end, branch in zip(branches["end"], branches["branch"], strict=True) if end},
        root_guessed=bool(entry["root_guessed"]),
    )
