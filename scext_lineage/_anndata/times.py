"""A column of sampling times, as people write them."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import column
from scext_lineage._text import messages

UNKNOWN = {"", "na", "n/a", "nan", "<na>", "none", "null", "unknown", "?", "-"}
HOURS = {
    name: hours
    for names, hours in [
        ("s sec second", 1 / 3600),
        ("min minute", 1 / 60),
        ("h hr hour hpf hpi hpa", 1),
        ("d day dpf dpi dpa dpc div", 24),
        ("w wk week wpc pcw", 7 * 24),
        ("mo month", 30.4 * 24),
        ("y yr year", 365 * 24),
    ]
    for name in names.split()
}
POTENCY = re.compile(r"ct_score|cytotrace2?(_score|_relative)?", re.IGNORECASE)
"""The columns in which CytoTRACE and CellRank write a score that is highest in the earliest cells."""
_NUMBER = r"\d+(?:[.,]\d+)?"
_LABEL = re.compile(rf"([^\d-]*)(-?)({_NUMBER})(?:-({_NUMBER}))?(\D*)")


def sampling_times(adata: AnnData, time_key: str, kept: np.ndarray | None) -> np.ndarray:
    """Return numbers that rise with time for the cells at the positions `kept`; NaN where it is unknown."""
    values = column(adata, time_key)
    values = values if kept is None else values.iloc[kept]
    if values.dtype.kind in "mM":
        times = (values - values.min()).dt.total_seconds().to_numpy(float)
    elif values.dtype.kind in "iuf":
        times = values.to_numpy(float, na_value=np.nan)
    else:
        labels = pd.Categorical(values).remove_unused_categories()
        times = np.append(_times_of_labels(labels, time_key), np.nan)[labels.codes]
    if np.isinf(times).any():
        raise ValueError(f"`time_key`: obs[{time_key!r}] holds infinite values. Set unknown times to NaN.")
    if np.isnan(times).all() or np.nanmin(times) == np.nanmax(times):
        raise ValueError(
            f"`time_key`: the analysed cells have fewer than two different times in obs[{time_key!r}], "
            "which gives no direction. Pass `root` in its place."
        )
    if POTENCY.fullmatch(time_key):
        messages.note(f"obs[{time_key!r}] is read as CytoTRACE's score: the highest is the earliest.")
        return -times
    return times


def _times_of_labels(labels: pd.Categorical, time_key: str) -> np.ndarray:
    names = [str(name).strip().casefold() for name in labels.categories]
    known = np.array([name not in UNKNOWN for name in names], bool)
    times, parsed = np.full(len(names), np.nan), _parsed([name for name in names if name not in UNKNOWN])
    # An order that is merely alphabetical, with 10h before 2h, was not chosen by anyone.
    if labels.ordered and (parsed is None or names != sorted(names)):
        parsed = [float(place) for place in np.flatnonzero(known)]
    if parsed is None:
        raise ValueError(
            f"`time_key`: the order of {messages.listed(labels.categories)} in obs[{time_key!r}] is not clear. State "
            f"it: `adata.obs[{time_key!r}] = pd.Categorical(adata.obs[{time_key!r}], [first, ...], ordered=True)`."
        )
    times[known] = parsed
    return times


def _parsed(names: list[str]) -> list[float] | None:
    """Read labels that hold one number or range each, if they share their words or differ only in a unit of time."""
    matches = [match for name in names if (match := _LABEL.fullmatch(name))]
    if len(matches) < len(names):
        return None
    hyphen_separates = all(match[1] and match[2] for match in matches)  # day-1 and day-2, but not d-1 and d0
    numbers, words = [], []
    for before, minus, first, last, after in (match.groups("") for match in matches):
        number = np.mean([float(part.replace(",", ".")) for part in (first, last) if part])
        numbers.append(float(-number if minus and not hyphen_separates else number))
        word = re.sub(r"[\W_]", "", before + after)
        words.append(word if word in HOURS else word.removesuffix("s"))
    if len({word for word, number in zip(words, numbers, strict=True) if word or number}) <= 1:
        return numbers
    if set(words) == {"e", "p"}:  # embryonic days, and then postnatal ones
        return [number + (word == "p") * (np.ptp(numbers) + 1) for word, number in zip(words, numbers, strict=True)]
    if all(word in HOURS or (not word and not number) for word, number in zip(words, numbers, strict=True)):
        return [number * HOURS.get(word, 0) for word, number in zip(words, numbers, strict=True)]
    return None
