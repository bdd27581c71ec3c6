"""A user's file as rows, whatever its format."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from fastexcel import FastExcelError

from listbias.errors import InputError
from listbias.inputs.arrays import JSON
from listbias.inputs.read.tables import CountKnown, read_csv, read_workbook
from listbias.inputs.read.text import read_bytes, read_text
from listbias.inputs.rows import Row, to_row

_FENCE = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[[\s[]*["{]|\[[-\d.,\s]*\]\s*\Z)')
_GAP = re.compile(r"(?:[\s\ufeff,]|//.*)*")
_MAX_BROKEN = 1000  # json scans the file from its start to number the line of each error
_UNSUPPORTED = re.compile(r"\.(ya?ml|toml|ini|xml|html|py|js|ts|rtf|pdf)")


@dataclass(frozen=True)
class Expected:
    """What the caller knows of the columns, by which a header or a wrapper is found."""

    count_known: CountKnown
    is_row: Callable[[Collection[str]], bool]  # whether an object with these keys is no wrapper
    inherited: Collection[str] = ()  # the keys of a wrapper that apply to its rows
    may_be_lines: bool = False  # a text with no header has an `item` on each line


def read_file(path: Path, expected: Expected) -> list[Row]:
    """The file's rows. A table's have the columns 1, 2, 3, and start with any header."""
    suffix = path.suffix.lower()
    if _UNSUPPORTED.fullmatch(suffix):
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV or JSON.")
    try:
        if suffix in {".xlsx", ".xlsm", ".xls", ".ods"}:
            return read_workbook(path, expected.count_known)
        data = read_bytes(path)
        if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
            records = pl.read_parquet(io.BytesIO(data)).iter_rows(named=True)
            return [to_row(path, f"row {at}", values) for at, values in enumerate(records, 1)]
    except (FastExcelError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as e:
        raise InputError(f"{path} is damaged ({str(e).splitlines()[0]}). Save it again.") from None
    text = _FENCE.sub(r"\1\2", read_text(path))
    if suffix in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(text):
        return _json_rows(path, text, expected)
    may_be_lines = expected.may_be_lines and suffix not in {".csv", ".tsv"}
    return read_csv(path, text, expected.count_known, may_be_lines)


def rows_from_code(entries: Iterable[Any]) -> list[Row]:
    """A program's list, read as its JSON would be. A value that rows share stays one object."""
    converted: dict[int, tuple[Any, Any]] = {}  # holding the original keeps its id from reuse

    def as_json(value: Any) -> Any:
        if id(value) not in converted:
            converted[id(value)] = value, JSON.decode(json.dumps(value, default=str))
        return converted[id(value)][1]

    rows = []
    for number, entry in enumerate(entries, 1):
        is_object = isinstance(entry, dict)
        value = {key: as_json(v) for key, v in entry.items()} if is_object else as_json(entry)
        rows.append(to_row(Path("The list"), f"entry {number}", value))
    return rows


def _json_rows(path: Path, text: str, expected: Expected) -> list[Row]:
    """The values in a file, in its one array, or in the array that its one object wraps."""
    values = list(_json_values(path, text))
    if len(values) != 1 or isinstance(values[0][1], InputError):
        return [
            Row(path, f"line {line}", {}, value)
            if isinstance(value, InputError)
            else to_row(path, f"line {line}", value)
            for line, value in values
        ]
    _, document = values[0]
    outer = to_row(path, "line 1", document).values
    keys = [key for key in expected.inherited if not isinstance(outer.get(key, []), list | dict)]
    common = {key: outer[key] for key in keys}
    entries = enumerate(_unwrap_rows(path, document, expected.is_row), 1)
    rows = (to_row(path, f"entry {number}", value) for number, value in entries)
    return [Row(path, row.place, {**common, **row.values}) for row in rows]


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value after its line number. In JSON Lines, a broken object is given as its error."""
    line, start, end = 1, 0, 0
    broken = []
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            value = _json_error(path, line, error)
            broken.append(value)
            next_object = text.find("\n{", start)
            end = len(text) if next_object == -1 else next_object
            if text[start] != "{" or len(broken) > _MAX_BROKEN:
                raise broken[0] from None
        yield line, value


def _json_error(path: Path, line: int, error: Exception) -> InputError:
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"{path}: {error}, in the value that starts on line {line}.")
    within = f", in the value that starts on line {line}" if line != error.lineno else ""
    return InputError(
        f"{path}, line {error.lineno}, column {error.colno}: not valid JSON{within} "
        f"({error.msg}). Look for a missing bracket, a trailing comma, a comment or curly quotes."
    )


def _unwrap_rows(path: Path, value: Any, is_row: Callable[[Collection[str]], bool]) -> list[Any]:
    """The rows in a JSON value, taken out of any object that wraps them."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    inner_keys = {tuple(inner) if isinstance(inner, dict) else () for inner in value.values()}
    if len(inner_keys) == 1 and "".join(index := inner_keys.pop()).isdigit():  # as pandas writes it
        return [{name: column[number] for name, column in value.items()} for number in index]
    by_id = all(isinstance(v, dict) and is_row(to_row(path, "", v).values) for v in value.values())
    if by_id and len(value) > 1:
        return [{"id": key} | inner for key, inner in value.items()]
    lists = [key for key, inner in value.items() if isinstance(inner, list)]
    wrappers = [key for key in ("result", "tools", "functions") if value.get(key)][:1] or lists
    if is_row(to_row(path, "line 1", value).values):
        return [value]
    if not wrappers:
        return [{"key": key, "value": inner} for key, inner in value.items()]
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
    return _unwrap_rows(path, value[wrappers[0]], is_row)
