"""A stored tree, whichever tool found it, under the names that its groups and branches have now."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata import store
from scext_lineage._anndata.running import require_anndata
from scext_lineage._anndata.tree_renaming import present_tables
from scext_lineage._anndata.tree_store import stored_places, stored_tree
from scext_lineage._core.trajectory.tree import Places, Tree
from scext_lineage._text.messages import listed, suggestion

TOOLS = ("pcreode", "soptsc_lineage")


@dataclass(frozen=True)
class Trajectory:
    """Cells on the branches of a rooted tree. Cells that were not analysed have NaN, no branch and node -1."""

    key: str
    tool: str
    entry: store.Entry
    nodes: pd.DataFrame
    branches: pd.DataFrame
    pseudotime: np.ndarray
    branch: pd.Categorical

    @property
    def root_guessed(self) -> bool:
        """Whether the direction of the tree is a guess."""
        return bool(self.entry["root_guessed"])

    @property
    def groupby(self) -> str | None:
        """The column of obs whose groups are the nodes, if they are groups."""
        return self.entry.get("groupby")

    @property
    def edges(self) -> pd.DataFrame:
        """Row i is the edge above node i + 1."""
        return self.entry["edges"].reset_index(drop=True)

    @property
    def loops(self) -> pd.DataFrame:
        """The routes that the tree leaves out."""
        return self.entry["loops"].reset_index(drop=True)

    @cached_property
    def parent(self) -> dict[str, str]:
        """Each branch's parent; "" for one that starts at the root."""
        return dict(zip(self.branches["branch"], self.branches["parent"], strict=True))

    @cached_property
    def ends(self) -> dict[str, str]:
        """Each end state's last branch."""
        return {end: branch for end, branch in zip(self.branches["end"], self.branches["branch"], strict=True) if end}

    @cached_property
    def tree(self) -> Tree:
        """The nodes' parents and positions."""
        return stored_tree(self.entry)

    @cached_property
    def places(self) -> Places:
        """Each cell's place."""
        return stored_places(self.entry)

    @property
    def fates(self) -> pd.DataFrame:
        """Cells by `ends`, without a copy."""
        values = np.asarray(self.entry.slot("obsm", f"{self.key}_fates"))
        if values.shape[1] != len(self.ends):
            raise self.entry.outdated(f"obsm['{self.key}_fates'] no longer has one column for each end")
        return pd.DataFrame(values, self.entry.adata.obs_names, list(self.ends), copy=False)

    def path(self, to: str) -> list[str]:
        """Return the branches from the root to an end state, or to the end of a branch."""
        as_stored = zip(self.entry["branches"]["branch"], self.parent, strict=True)  # obs may still show these
        branch = (dict(as_stored) | {name: name for name in self.parent} | self.ends).get(str(to), "")
        if branch not in self.parent:
            raise KeyError(f"There is no end state or branch {to!r}. {suggestion(to, [*self.ends, *self.parent])}")
        branches = [branch]
        while self.parent[branches[-1]]:
            branches.append(self.parent[branches[-1]])
        return branches[::-1]


def read_trajectory(
    adata: AnnData, key: str | None = None, *, default: str | None = None, follow_groups: bool = True
) -> Trajectory:
    """Return the trajectory stored under this prefix; with None, that under `default`, or the only one there is."""
    require_anndata(adata)
    tools = {prefix: tool for tool in TOOLS for prefix in store.keys_of(adata, tool)}
    if not tools:
        raise KeyError("`adata` holds no trajectory. Run `sl.tl.pcreode` or `sl.tl.soptsc_lineage` first.")
    if key is None:
        if len(tools) > 1 and default not in tools:
            raise ValueError(f"`adata` holds several trajectories. Pass one of these as `key`: {listed(tools)}.")
        key = default if default in tools else next(iter(tools))
    key = key if key in tools else key.removesuffix(store.SUFFIXES["soptsc_lineage"])
    if key not in tools:
        raise KeyError(f"There is no trajectory under the key {key!r}. {suggestion(key, tools)}")
    entry = store.read(adata, tools[key], key)
    nodes, branches, branch = present_tables(entry, follow_groups=follow_groups)
    pseudotime = np.asarray(entry.slot("obs", f"{key}_pseudotime"), float)
    return Trajectory(key, tools[key], entry, nodes, branches, pseudotime, branch)
