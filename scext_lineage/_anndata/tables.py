"""Tables that users hand in, as DataFrames or as text files that a spreadsheet saved."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from scext_lineage._text.messages import listed

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]

DELIMITERS = ",;\t|"
MOST_LINES_BEFORE_HEADER = 50
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "<na>"}


def read_table(table: Table, layouts: Sequence[Sequence[str]], option: str) -> pd.DataFrame:
    """Return trimmed text under lower-case headers that include one of `layouts`. The index names rows for messages."""
    if isinstance(table, pd.DataFrame):
        table = table.reset_index() if any(table.index.names) and not set(table.index.names) & set(table) else table
        header = [_header(name) for name in table.columns]
        if not _fits(header, layouts):
            raise _no_header(layouts, option, table.columns)
        rows = {f"row {number}": row for number, row in enumerate(table.to_numpy(object).tolist(), 1)}
    elif isinstance(table, str | os.PathLike):
        header, rows = _read_file(Path(table).expanduser(), layouts, option)
    else:
        raise TypeError(f"`{option}` must be a DataFrame or the path of a CSV or TSV file, not {type(table).__name__}.")
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise ValueError(f"`{option}` has several columns called {listed(repeated)}. Keep one of each.")
    texts = {place: [_text(value) for value in row] for place, row in rows.items()}
    texts = {place: row for place, row in texts.items() if any(row)}
    if not texts:
        raise ValueError(f"`{option}` has a header but no rows. Check the filter or the export that made it.")
    return pd.DataFrame(list(texts.values()), index=list(texts), columns=header, dtype=object)


def _read_file(path: Path, layouts: Sequence[Sequence[str]], option: str) -> tuple[list[str], dict[str, list[str]]]:
    if not path.is_file():
        raise FileNotFoundError(f"`{option}`: there is no file {str(path)!r}. Give a CSV or TSV file, or a DataFrame.")
    try:
        lines = path.read_text(encoding="utf-8-sig").replace("\0", "\ufffd").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"`{option}`: {path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for skipped, line in enumerate(lines[:MOST_LINES_BEFORE_HEADER]):
        for delimiter in DELIMITERS:
            header = [_header(name) for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if _fits(header, layouts):
                return header, _rows(lines, skipped + 1, delimiter, header, f"`{option}`: {path.name}")
    raise _no_header(layouts, option, re.split(f"[{DELIMITERS}]", lines[0]))


def _rows(lines: list[str], start: int, delimiter: str, header: list[str], where: str) -> dict[str, list[str]]:
    rows = {}
    for number, line in enumerate(lines[start:], start + 1):
        if line.count('"') % 2:
            raise ValueError(f"{where}, line {number}, has an unclosed quote or a line break in a cell. Remove it.")
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if line.startswith("#") or not "".join(row).strip() or [_header(name) for name in row] == header:
            continue
        # Even an empty extra field may mean that an unquoted list of genes has shifted the columns.
        if len(row) > len(header):
            raise ValueError(
                f"{where}, line {number}, has {len(row)} fields under a header of {len(header)}. "
                f"Put double quotes around cells that contain {delimiter!r}, or remove the extra fields."
            )
        rows[f"line {number}"] = row + [""] * (len(header) - len(row))
    return rows


def _header(name: object) -> str:
    return re.sub(r"[\s._-]+", "_", _text(name).casefold().lstrip("\ufeff# "))


def _text(value: object) -> str:
    text = ";".join(map(str, value)) if isinstance(value, list | tuple | set | np.ndarray) else str(value)
    text = text.replace("\u200b", "").strip()
    return "" if text.casefold() in BLANKS else text


def _fits(header: list[str], layouts: Sequence[Sequence[str]]) -> bool:
    return any(set(layout) <= set(header) for layout in layouts)


def _no_header(layouts: Sequence[Sequence[str]], option: str, found: Sequence[object]) -> ValueError:
    return ValueError(
        f"`{option}` needs the columns {listed(layouts[-1])}, but has {listed(str(name)[:40] for name in found)}. "
        "Rename its columns; in a file, separate them by commas, semicolons or tabs."
    )
