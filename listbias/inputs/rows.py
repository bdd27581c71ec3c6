"""A user's file as rows, whatever its format."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl
from fastexcel import FastExcelError

from listbias.errors import InputError
from listbias.inputs.arrays import JSON
from listbias.inputs.fields import Row, keyed
from listbias.inputs.tables import Known, Table, read_csv, read_workbook
from listbias.inputs.text import read_bytes, read_text

IsRow = Callable[[Collection[str]], bool]  # from an object's keys: is it a row, and no wrapper?

_FENCE = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_JSON_START = re.compile(r'\s*(//.*\s*)*(\{\s*["}]|\[\s*["{]|\[[-\d.,\s]*\]\s*\Z)')
_GAP = re.compile(r"(?:[\s\ufeff,]|//.*)*")
_MOST_BROKEN = 1000  # json scans the file from its start to number the line of each error
_UNREAD = {".yaml", ".yml", ".toml", ".ini", ".xml", ".html", ".py", ".js", ".ts", ".rtf", ".pdf"}


def read_file(
    path: Path, known: Known, is_row: IsRow, shared: Collection[str] = ()
) -> list[Row] | Table | str:
    """Rows where the format names its fields, a table where it has columns, or else the text.

    `known` tells a table's header. A JSON wrapper's `shared` keys apply to its rows.
    """
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV or JSON.")
    try:
        if suffix in {".xlsx", ".xlsm", ".xls", ".ods"}:
            return read_workbook(path, known)
        if (data := read_bytes(path))[:4] == data[-4:] == b"PAR1" or suffix == ".parquet":
            records = pl.read_parquet(io.BytesIO(data)).iter_rows(named=True)
            return [keyed(path, f"row {at}", values) for at, values in enumerate(records, 1)]
    except (FastExcelError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as e:
        raise InputError(f"{path} is damaged ({str(e).splitlines()[0]}). Save it again.") from None
    text = _FENCE.sub(r"\1\2", read_text(path))
    if suffix in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(text):
        return _json_rows(path, text, is_row, shared)
    return read_csv(path, text, known) if suffix in {".csv", ".tsv"} else text


def _json_rows(path: Path, text: str, is_row: IsRow, shared: Collection[str]) -> list[Row]:
    """The values in a file, in its one array, or in the array that its one object wraps."""
    found = list(_values(path, text))
    if len(found) != 1 or isinstance(found[0][1], InputError):
        return [
            Row(path, f"line {line}", {}, value)
            if isinstance(value, InputError)
            else keyed(path, f"line {line}", value)
            for line, value in found
        ]
    outer = keyed(path, "line 1", found[0][1]).values
    common = {key: outer[key] for key in shared if not isinstance(outer.get(key, []), list | dict)}
    entries = enumerate(_unwrap(path, found[0][1], is_row), 1)
    rows = (keyed(path, f"entry {number}", value) for number, value in entries)
    return [Row(path, row.place, {**common, **row.values}) for row in rows]


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value after its line number. In JSON Lines, a broken object is given as its error."""
    line, start, end = 1, 0, 0
    broken = []
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, start := gap.end())
        try:
            value, end = JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            broken.append(value := _invalid(path, line, error))
            end = text.find("\n{", start) % (len(text) + 1)
            if text[start] != "{" or len(broken) > _MOST_BROKEN:
                raise broken[0] from None
        yield line, value


def _invalid(path: Path, line: int, error: Exception) -> InputError:
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"{path}: {error}, in the value that starts on line {line}.")
    within = f", in the value that starts on line {line}" if line != error.lineno else ""
    return InputError(
        f"{path}, line {error.lineno}, column {error.colno}: not valid JSON{within} "
        f"({error.msg}). Look for a missing bracket, a trailing comma, a comment or curly quotes."
    )


def _unwrap(path: Path, value: Any, is_row: IsRow) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    numbers = {tuple(inner) if isinstance(inner, dict) else () for inner in value.values()}
    if len(numbers) == 1 and "".join(index := numbers.pop()).isdigit():  # as pandas writes it
        return [{name: column[number] for name, column in value.items()} for number in index]
    by_id = all(isinstance(v, dict) and is_row(keyed(path, "", v).values) for v in value.values())
    if by_id and len(value) > 1:
        return [{"id": key} | inner for key, inner in value.items()]
    lists = [key for key, inner in value.items() if isinstance(inner, list)]
    wrappers = [key for key in ("result", "tools", "functions") if value.get(key)][:1] or lists
    if not wrappers or is_row(keyed(path, "line 1", value).values):
        return [value]
    if len(wrappers) > 1:  # the rows may stand beside a list of keywords or of column types
        tables = [key for key in lists if value[key] and isinstance(value[key][0], dict)]
        wrappers = [key for key in tables if key in ("rows", "data")] or tables
    if len(wrappers) != 1:
        raise InputError(f"{path} holds several lists ({', '.join(lists)}). Keep only one.")
    if value.get("nextCursor"):
        raise InputError(
            f"{path} is one page of a longer list: it has a nextCursor. "
            "Add the tools of the other pages and remove that key."
        )
    return _unwrap(path, value[wrappers[0]], is_row)
