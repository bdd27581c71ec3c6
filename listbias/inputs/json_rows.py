"""JSON and JSON Lines as rows that know their line."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.fields import JSON, Row, column_key

Found = tuple[int, Any]  # a value, after the offset at which its text starts

_GAP = re.compile(r"(?:[\s\ufeff,:]|//.*)*")


def json_rows(
    path: Path, text: str, record: Callable[[Collection[str]], bool], shared: Collection[str] = ()
) -> list[Row]:
    """The values in a file, in its one array, or in the array that its one object wraps.

    `record` tells from an object's keys that it is a row and no wrapper. A wrapper's `shared`
    keys apply to the rows that lack them.
    """
    found = list(_values(path, text, 0))
    common = {}
    if len(found) == 1:
        outer = keyed(path, "line 1", found[0][1]).values
        common = {key: outer[key] for key in shared if isinstance(outer.get(key), str | bool)}
        found = _unwrap(path, text, found[0], record)
    lines, line, last = [], 1, 0
    for start, _ in found:
        line += text.count("\n", last, start)
        lines.append(line)
        last = start
    crowded = len(set(lines)) < len(lines)
    rows = [
        keyed(path, f"line {line}, entry {number}" if crowded else f"line {line}", value)
        for number, (line, (_, value)) in enumerate(zip(lines, found, strict=True), 1)
    ]
    return [Row(path, row.place, {**common, **row.values}) for row in rows] if common else rows


def keyed(path: Path, place: str, value: Any) -> Row:
    """An object as a row. Any other value is the row's `item`."""
    if not isinstance(value, dict):
        return Row(path, place, {"item": value})
    values = {column_key(key): field for key, field in value.items()}
    row = Row(path, place, values)
    if len(values) < len(value):
        raise row.error(f"two of the keys {list(value)} differ only in case or spacing.")
    values.pop("", None)
    return row


def _values(path: Path, text: str, at: int, closer: str = "") -> Iterator[Found]:
    """Each value from `at` up to `closer`. An object's keys count as values."""
    while (gap := _GAP.match(text, at)) and text[(start := gap.end()) : start + 1] != closer:
        try:
            value, at = JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(path, text, start, error) from None
        yield start, value


def _invalid(path: Path, text: str, start: int, error: Exception) -> InputError:
    first = text.count("\n", 0, start) + 1
    if not isinstance(error, json.JSONDecodeError):
        return InputError(f"{path}: {error}, in the value that starts on line {first}.")
    within = f", in the value that starts on line {first}" if first != error.lineno else ""
    return InputError(
        f"{path}, line {error.lineno}, column {error.colno}: not valid JSON{within} "
        f"({error.msg}). Look for a missing bracket, a trailing comma, a comment or curly quotes."
    )


def _unwrap(
    path: Path, text: str, found: Found, record: Callable[[Collection[str]], bool]
) -> list[Found]:
    start, value = found
    if isinstance(value, list):
        return list(_values(path, text, start + 1, "]"))
    if not isinstance(value, dict):
        return [found]
    if by_row := _pandas_rows(value):
        return [(start, row) for row in by_row]
    lists = [key for key, inner in value.items() if isinstance(inner, list)]
    wrappers = [key for key in ("result", "tools", "functions") if value.get(key)] or lists
    if record([column_key(key) for key in value]) or not wrappers:
        return [found]
    if wrappers is lists and len(lists) > 1:
        raise InputError(
            f"{path} holds several lists ({', '.join(lists)}). Keep only the one to be read."
        )
    if value.get("nextCursor"):
        raise InputError(
            f"{path} is one page of a longer list: it has a nextCursor. "
            "Add the tools of the other pages and remove that key."
        )
    members = list(_values(path, text, start + 1, "}"))
    return _unwrap(path, text, members[2 * list(value).index(wrappers[0]) + 1], record)


def _pandas_rows(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `{column: {row number: value}}`, which pandas writes by default."""
    columns = list(value.values())
    if not columns or not all(
        isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns
    ):
        return []
    if not all(number.isdigit() for number in columns[0]):
        return []
    return [{name: column[number] for name, column in value.items()} for number in columns[0]]
