"""The stored format: writing a tool's results all at once, and finding them again.

Beside its entry in `uns`, each result has a record in `obsm`, which subsetting and `anndata.concat` carry along with
the cells. Its first column is the result's stamp, and the others are the groups that the tool saw, as numbers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import PurePath
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import groups
from scext_lineage._anndata.regrouping import Regrouping, regrouping
from scext_lineage._anndata.running import require_anndata
from scext_lineage._text.messages import listed

FORMAT_VERSION = 2
SUFFIXES = {
    "pcreode": "",
    "soptsc_cluster": "",
    "soptsc_lineage": "_lineage",
    "soptsc_signaling": "_signaling",
    "ingest": "",
}
SLOTS = ("obs", "obsm", "obsp", "uns")
INPUT_OPTIONS = {"obs": ("groupby", "time_key", "batch_key"), "obsm": ("use_rep",), "obsp": ("transitions_key",)}
STAMPS = 2**24  # float32 holds these exactly, should `anndata.concat` pad the record with NaN


@dataclass
class Result:
    """All that one call of a tool adds to an AnnData.

    `entry` goes to `uns[key + suffix]`; `uns` is for further top-level entries. `groups` holds, for each column of obs
    whose groups the entry names, every cell's group as the tool read or wrote it; see `Entry.followed`.
    """

    tool: str
    key: str
    params: dict[str, Any]
    entry: dict[str, Any]
    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    obsp: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, pd.Categorical] = field(default_factory=dict)


class Entry(dict[str, Any]):
    """A result's entry in `uns` in the present format, with the way to its other slots."""

    def __init__(self, adata: AnnData, result: Result) -> None:
        super().__init__(result.entry, params=result.params)
        self.adata, self.tool, self.key, self._migrated = adata, result.tool, result.key, result

    def __missing__(self, part: str) -> Any:
        raise self._not_ingested() if "ingested" in self else KeyError(part)

    def slot(self, slot: str, key: str) -> Any:
        """Return one of the result's per-cell slots, which a migration may have supplied or the user deleted."""
        supplied = getattr(self._migrated, slot)
        if key not in supplied and key not in getattr(self.adata, slot):
            if "ingested" in self:
                raise self._not_ingested()
            raise KeyError(f"adata.{slot}[{key!r}] is missing from the stored result. Run `sl.tl.{self.tool}` again.")
        return supplied[key] if key in supplied else getattr(self.adata, slot)[key]

    def follows(self, column: str) -> bool:
        """Tell whether the column is one of `Result.groups`."""
        return column in self._migrated.groups or column in list(self.get("followed", {}).get("columns", ()))

    def seen(self, column: str) -> pd.Categorical:
        """Return each cell's group as the tool stored it in `Result.groups`, whatever has been edited since."""
        if column in self._migrated.groups:
            return self._migrated.groups[column]
        number = list(self["followed"]["columns"]).index(column)
        codes = np.asarray(self.slot("obsm", _record_key(self.key + SUFFIXES[self.tool])))[:, number + 1]
        names = [str(name) for name in self["followed"][str(number)]]
        return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(np.int32), names)

    def regrouping(self, column: str) -> Regrouping:
        """Tell how a column of `Result.groups` has been edited. If it is gone, its groups keep their names."""
        present = column in self.adata.obs and self.adata.obs[column].notna().any()
        return regrouping(self.seen(column), groups(self.adata, column) if present else None)

    def followed(self, column: str, *, merges: bool = False) -> Regrouping:
        """Follow renamed groups, and merged ones if `merges`. Refuse any other change to the groups."""
        edit = self.regrouping(column)
        if edit.split:
            raise self.outdated(f"the cells of {listed(edit.split)} in obs[{column!r}] are now in other groups")
        if edit.merged and not merges:
            raise self.outdated(f"{listed(edit.merged)} in obs[{column!r}] have been merged")
        return edit

    def outdated(self, change: str) -> ValueError:
        """Return the error for a result that no longer describes `adata`."""
        return ValueError(
            f"The result of `tl.{self.tool}` under the key {self.key!r} is out of date: {change}. "
            f"Run `sl.tl.{'ingest' if 'ingested' in self else self.tool}` again."
        )

    def _not_ingested(self) -> KeyError:
        return KeyError(
            f"The cells under the key {self.key!r} were placed by `sl.tl.ingest`, which copies only the tree and "
            f"their places, not the fit of `tl.{self.tool}`. Call this on the reference."
        )


def checked_key(adata: AnnData, tool: str, key_added: str | None, *, copy: bool = False) -> str:
    """Return the prefix for a tool's results. Call it first, so that a bad key costs no time."""
    key = _default_key(tool) if key_added is None else key_added
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"`key_added` must be a name without '/', which .h5ad cannot hold, not {key!r}.")
    name = key + SUFFIXES[tool]
    # `anndata.concat` may strip an entry even of its tool's name, but leaves the record.
    holder = _tool_of(adata.uns.get(name)) or (tool if _record_key(name) in adata.obsm else None)
    if name in adata.uns and holder != tool:
        raise ValueError(f"uns[{name!r}] holds something other than `tl.{tool}`'s result. Choose another `key_added`.")
    if adata.isbacked and (copy or adata.is_view):
        raise ValueError(
            "A backed AnnData takes results only in place. Drop `copy=True` or the subset; use `mask_obs`."
        )
    return key


def write(adata: AnnData, result: Result, *, copy: bool = False) -> AnnData | None:
    """Replace whatever the tool last stored under this key. If that fails, `adata` stays as it was."""
    name = result.key + SUFFIXES[result.tool]
    written = {slot: dict(getattr(result, slot)) for slot in SLOTS}
    # Cells that were ingested apart lie on one tree if the reference is the same, so they share its stamp.
    stamp = result.entry.get("ingested") or _stamp(result)
    written["obsm"][_record_key(name)] = _record(stamp, result.groups, adata.n_obs)
    _refuse_overlap(adata, name, written)
    _refuse_loss(adata, result, written)
    followed = {str(number): labels.categories for number, labels in enumerate(result.groups.values())}
    written["uns"][name] = result.entry | {
        "tool": result.tool,
        "format_version": FORMAT_VERSION,
        "stamp": stamp,
        "followed": {part: _names(names) for part, names in (followed | {"columns": result.groups}).items()},
        "params": storable(result.params),
        "slots": {slot: _names(values) for slot, values in written.items() if values},
    }
    stale = {slot: _slot_keys(adata.uns.get(name), slot) - set(written[slot]) for slot in SLOTS}
    stale["uns"] |= {f"{key}_colors" for key in (*stale["obs"], *result.obs)}
    if copy:
        adata = adata.copy()
    elif adata.is_view:
        adata.obs = adata.obs.copy()  # makes the view an AnnData of its own, as scanpy's tools do
    before = {"obs": adata.obs.copy(deep=False)} | {slot: dict(getattr(adata, slot)) for slot in SLOTS[1:]}
    try:
        for slot in SLOTS:
            holder = getattr(adata, slot)
            for key in stale[slot] & set(holder):
                del holder[key]
            for key, value in written[slot].items():
                holder[key] = value
    except BaseException:
        for slot, contents in before.items():
            setattr(adata, slot, contents)
        raise
    return adata if copy else None


def read(adata: AnnData, tool: str, key: str) -> Entry:
    """Return what a tool stored under this prefix, in the present format. `adata` is never changed."""
    require_anndata(adata)
    name = next((name for name in (key + SUFFIXES[tool], key) if _tool_of(adata.uns.get(name)) == tool), None)
    if name is None:
        others = keys_of(adata, tool)
        remedy = f"Pass one of these as `key`: {listed(others)}." if others else f"Run `sl.tl.{tool}` first."
        raise KeyError(f"There is no result of `tl.{tool}` under the key {key!r}. {remedy}")
    found = adata.uns[name]
    if found["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"uns[{name!r}] has format version {found['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade scext_lineage."
        )
    result = Result(tool, name.removesuffix(SUFFIXES[tool]), dict(found.get("params", {})), dict(found))
    if found["format_version"] == 1:
        try:
            import_module(f"scext_lineage._anndata.migrations.{tool}").from_version_1(adata, result)
        except KeyError as error:
            raise Entry(adata, result).outdated("parts of it are missing, as after `anndata.concat`") from error
    elif "stamp" not in found or _holds_other_stamps(adata, name):
        raise Entry(adata, result).outdated("`adata` joins cells that were analysed apart")
    return Entry(adata, result)


def carried_over(entry: Entry, key: str) -> Result:
    """Return a stored result as a new one under `key`, for a tool to change. It follows no groups yet."""
    name = entry.key + SUFFIXES[entry.tool]
    result = Result(entry.tool, key, entry["params"], dict(entry))
    for slot in SLOTS:
        for old in sorted((_slot_keys(entry, slot) & set(getattr(entry.adata, slot))) - {_record_key(name)}):
            before, _, after = old.partition(entry.key) if old != f"X_{entry.key}" else ("X_", "", "")
            getattr(result, slot)[before + key + after] = entry.slot(slot, old)
    return result


def keys_of(adata: AnnData, tool: str) -> list[str]:
    """Return the prefixes under which a tool has stored results."""
    return [name.removesuffix(SUFFIXES[tool]) for name, entry in adata.uns.items() if _tool_of(entry) == tool]


def stored(adata: AnnData, slot: str, key: str) -> Any:
    """Return one of a result's per-cell slots, which the user may have deleted."""
    if key not in getattr(adata, slot):
        raise KeyError(f"adata.{slot}[{key!r}] is missing from the stored result. Run the tool again.")
    return getattr(adata, slot)[key]


def storable(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return options in a form that .h5ad and Zarr hold. None is left out; masks and tables are only described."""
    return {name: _storable(value) for name, value in params.items() if value is not None}


def _storable(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:  # names, as a file returns them
        return value
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return f"{type(value).__name__} of length {len(value)}"
    if isinstance(value, list | tuple):
        return np.array([str(item) for item in value], object) if value else ""
    return value.name if isinstance(value, PurePath) else value


def _tool_of(entry: object) -> str | None:
    return entry.get("tool") if isinstance(entry, Mapping) and "format_version" in entry else None


def _slot_keys(entry: Mapping[str, Any] | None, slot: str) -> set[str]:
    return set() if entry is None else {str(key) for key in entry.get("slots", {}).get(slot, ())}


def _refuse_overlap(adata: AnnData, name: str, written: Mapping[str, Mapping[str, Any]]) -> None:
    for other, entry in adata.uns.items():
        if other != name and _tool_of(entry):
            for slot in SLOTS:
                if shared := _slot_keys(entry, slot) & set(written[slot]):
                    raise ValueError(
                        f"{listed(sorted(shared))} in adata.{slot} belong to the result of `tl.{entry['tool']}` in "
                        f"uns[{other!r}]. Choose another `key_added`."
                    )


def _refuse_loss(adata: AnnData, result: Result, written: Mapping[str, Mapping[str, Any]]) -> None:
    """Refuse to replace the tool's own input, or anything under a prefix that the tool has never used."""
    name = result.key + SUFFIXES[result.tool]
    used = result.key == _default_key(result.tool) or name in adata.uns or _record_key(name) in adata.obsm
    for slot in SLOTS:
        inputs = [result.params.get(option) for option in INPUT_OPTIONS.get(slot, ())]
        for key in written[slot]:
            if key in getattr(adata, slot) and (key in inputs or not used):
                what = "its own input" if key in inputs else "which it did not write"
                raise ValueError(
                    f"`tl.{result.tool}` would replace {slot}[{key!r}], {what}. Choose another `key_added`."
                )


def _default_key(tool: str) -> str:
    return tool.partition("_")[0]


def _names(names: Any) -> np.ndarray:
    return np.array([str(name) for name in names], object)


def _record_key(name: str) -> str:
    return f"{name}_record"


def _stamp(result: Result) -> int:
    """Return a checksum of the per-cell results, which tells the cells of one analysis from those of another."""
    checksum = 0
    for values in (*result.obs.values(), *result.obsm.values(), *result.groups.values()):
        numbers = np.asarray(values.codes if isinstance(values, pd.Categorical) else values)
        first_column = numbers[:, :1] if numbers.ndim > 1 else numbers
        if numbers.dtype != object:
            checksum = crc32(np.ascontiguousarray(first_column), checksum)
    return checksum % STAMPS


def _record(stamp: int, seen: Mapping[str, pd.Categorical], n_obs: int) -> np.ndarray:
    return np.column_stack([np.full(n_obs, stamp, np.int32), *(labels.codes for labels in seen.values())])


def _holds_other_stamps(adata: AnnData, name: str) -> bool:
    """Cells that were joined on without a result have NaN, and count as left out."""
    if _record_key(name) not in adata.obsm:
        return False
    stamps = np.asarray(adata.obsm[_record_key(name)])[:, 0]
    return bool(((stamps != adata.uns[name]["stamp"]) & ~np.isnan(stamps)).any())
