"""Tables that users hand in: DataFrames, and files that a spreadsheet, a database or R saved."""

import csv
import gzip
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from scext_lineage._text.messages import listed

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Layouts: TypeAlias = Sequence[Sequence[str]]
"""Sets of columns, any of which will do. The last is the plain one, which messages name."""
Rows: TypeAlias = tuple[list[str], list[str], Any]
"""The header, each row's name in messages, and the cells."""

DELIMITERS = ",;\t|"
MOST_LINES_BEFORE_HEADER = 50
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "<na>"}


def read_table(table: Table, layouts: Layouts, option: str) -> pd.DataFrame:
    """Return trimmed text under lower-case headers that include one of `layouts`. The index names rows for messages."""
    if isinstance(table, pd.DataFrame):
        header, places, cells = _from_frames([table], layouts, option)
    elif isinstance(table, str | os.PathLike):
        header, places, cells = _from_file(Path(table).expanduser(), layouts, option)
    else:
        raise TypeError(f"`{option}` must be a DataFrame or the path of a table, not {type(table).__name__}.")
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise ValueError(f"`{option}` has several columns called {listed(repeated)}. Keep one of each.")
    texts = np.asarray(np.frompyfunc(_text, 1, 1)(np.asarray(cells, object).reshape(len(places), len(header))))
    filled = np.not_equal(texts, "").any(axis=1)
    if not filled.any():
        raise ValueError(f"`{option}` has a header but no rows. Check the filter or the export that made it.")
    return pd.DataFrame(texts[filled], pd.Index(places, dtype=object)[filled], header, dtype=object)


def read_r_frames(path: Path) -> list[pd.DataFrame]:
    """Return the data frames in a file of R, and those in its lists."""
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is read as the data frame that it is
        objects = [rdata.read_rds(path)] if path.suffix.lower() == ".rds" else rdata.read_rda(path).values()
    parts = (part for own in objects for part in (own.values() if isinstance(own, dict) else [own]))
    return [part for part in parts if isinstance(part, pd.DataFrame)]


def _from_file(path: Path, layouts: Layouts, option: str) -> Rows:
    if not path.is_file():
        raise FileNotFoundError(f"`{option}`: there is no file {str(path)!r}. Give a table's path, or a DataFrame.")
    suffix, where = path.suffix.lower(), f"`{option}`: {path.name}"
    if suffix in (".rda", ".rdata", ".rds"):
        return _from_frames(read_r_frames(path), layouts, option)
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(path, layouts, option)
        with (gzip.open if suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = file.read().replace("\0", "\ufffd").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{where} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except (BadZipFile, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{where} is damaged, or no {suffix} file. Save or download it again.") from error
    for skipped, line in enumerate(lines[:MOST_LINES_BEFORE_HEADER]):
        for delimiter in DELIMITERS:
            if _fits(header := _header(_fields(line, delimiter)), layouts):
                return header, *_text_rows(lines, skipped + 1, delimiter, header, where)
    raise _no_header(layouts, option, re.split(f"[{DELIMITERS}]", lines[0]))


def _from_frames(frames: Sequence[pd.DataFrame], layouts: Layouts, option: str) -> Rows:
    for frame in frames:
        frame = frame.reset_index() if any(frame.index.names) and not set(frame.index.names) & set(frame) else frame
        if _fits(header := _header(frame.columns), layouts):
            return header, [f"row {number + 1}" for number in range(len(frame))], frame.to_numpy(object)
    raise _no_header(layouts, option, frames[0].columns if frames else [])


def _from_workbook(path: Path, layouts: Layouts, option: str) -> Rows:
    sheets, found = pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="openpyxl"), {}
    for name, sheet in sheets.items():
        for skipped, row in enumerate(islice(sheet.itertuples(index=False), MOST_LINES_BEFORE_HEADER)):
            if _fits(header := _header(row), layouts):
                places = [f"row {number + 1}" for number in range(skipped + 1, len(sheet))]
                found[name] = header, places, sheet.to_numpy(object)[skipped + 1 :]
                break
    if len(found) > 1:
        raise ValueError(
            f"`{option}`: the sheets {listed(found)} of {path.name} each hold such a table. "
            "Pass one of them: `pd.read_excel(path, sheet_name=...)`."
        )
    if not found:
        raise _no_header(layouts, option, next(iter(sheets.values())).to_numpy(object)[:1].ravel())
    return found.popitem()[1]


def _text_rows(
    lines: list[str], start: int, delimiter: str, header: list[str], where: str
) -> tuple[list[str], list[list[str]]]:
    places, rows = [], []
    for number, row in _records(lines, start, delimiter, where):
        if not "".join(row).strip() or _is_header(row, header):
            continue
        # Even an empty extra field may mean that an unquoted list of genes has shifted the columns.
        if len(row) > len(header):
            raise ValueError(
                f"{where}, line {number}, has {len(row)} fields under a header of {len(header)}. "
                f"Put double quotes around cells that contain {delimiter!r}, or remove the extra fields."
            )
        places.append(f"line {number}")
        rows.append(row + [""] * (len(header) - len(row)))
    return places, rows


def _records(lines: list[str], start: int, delimiter: str, where: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row but the comments, with the number of its first line. A quoted cell may hold line breaks."""
    numbered = enumerate(lines[start:], start + 1)
    for number, text in numbered:
        if text.startswith("#"):
            continue
        while text.count('"') % 2:
            if (following := next(numbered, None)) is None:
                raise ValueError(f"{where}, line {number}, has an unclosed quote. Close or remove it.")
            text += f"\n{following[1]}"
        try:
            yield number, _fields(text, delimiter)
        except csv.Error as error:
            raise ValueError(f"{where}, line {number}, has a stray quote. Remove it.") from error


def _fields(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _is_header(row: list[str], header: list[str]) -> bool:
    return _header(row[:1]) == header[:1] and _header(row) == header


def _header(names: Iterable[object]) -> list[str]:
    return [re.sub(r"[\s._-]+", "_", _text(name).casefold().lstrip("\ufeff# ")) for name in names]


def _text(value: object) -> str:
    if not isinstance(value, str):
        value = ";".join(map(str, value)) if isinstance(value, list | tuple | set | np.ndarray) else str(value)
    text = value.replace("\u200b", "").strip()
    return "" if text[:5].casefold() in BLANKS else text


def _fits(header: list[str], layouts: Layouts) -> bool:
    return any(set(layout) <= set(header) for layout in layouts)


def _no_header(layouts: Layouts, option: str, found: Iterable[object]) -> ValueError:
    return ValueError(
        f"`{option}` needs the columns {listed(layouts[-1])}, but has {listed(str(name)[:40] for name in found)}. "
        "Rename its columns; in a file, separate them by commas, semicolons or tabs."
    )
