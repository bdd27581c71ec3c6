"""A row of a user's file, and the names, lists and numbers in its fields."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.arrays import QUOTED_START, UNREAD_ARRAY, parse_array, parse_nested, split

log = logging.getLogger(__name__)

_SURROGATE = re.compile("[\ud800-\udfff]")
DELIMITERS = "|;,\t\n"
# How databases, R, pandas and spreadsheets write "no value". An item of that name comes first.
ABSENT = {"", "null", "NULL", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "\\N"}


@dataclass(frozen=True, slots=True)
class Row:
    """One record of a file: its values by `column_key`, and its `place` for error messages."""

    path: Path
    place: str
    values: Mapping[str, Any]
    fault: InputError | None = None  # why the row could not be parsed

    def get(self, column: str) -> Any:
        """The value of a column, or at a path such as `question.choices[].text`."""
        if not column:
            return None
        if column in self.values or column.isidentifier():
            return self.values.get(column)
        first, *steps = path_steps(column)
        return _follow_path(self.values.get(first), steps)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, {self.place}: {message}")

    def warn(self, message: str) -> None:
        log.warning("%s, %s: %s", self.path, self.place, message)

    def text(self, column: str) -> str | None:
        """The field as text, or None if it is empty."""
        value = self.get(column)
        return None if value is None else self.to_text(value, column) or None

    def to_text(self, value: Any, column: str) -> str:
        if isinstance(value, str):
            if _SURROGATE.search(value):
                raise self.error(f"`{column}` holds half a character: {short_repr(value)}.")
            return _clean_text(value)
        if isinstance(value, list | dict | bytes):
            raise self.error(f"`{column}` should be text or a number, not {short_repr(value)}.")
        if value is None or value != value:
            return ""
        if isinstance(value, float):  # Parquet: pandas widens a column of integers with gaps
            return str(value).removesuffix(".0")
        return str(value).lower() if isinstance(value, bool) else str(value)

    def entries(self, column: str, delimiter: str | None) -> list[Any]:
        """The field as a list, from a list, an array written as text, or delimited text."""
        value = parse_nested(self.get(column))
        if isinstance(value, list):
            return value
        if isinstance(value, dict):
            raise self.error(f"`{column}` should be a list, not {short_repr(value)}.")
        text = self.to_text(value, column)
        if (entries := parse_array(text)) is not None:
            return entries
        if QUOTED_START.match(text) or UNREAD_ARRAY.fullmatch(text):
            raise self.error(
                f"`{column}` is not a whole array: {short_repr(text)}. "
                'Write it like ["a", "b"], with straight quotes.'
            )
        return split(text, delimiter)


@lru_cache(maxsize=4096)
def path_steps(path: str) -> list[str]:
    steps = [step for step in re.split(r"[].[]", path) if step.strip(" *")]
    return [step if re.fullmatch(r"-\d+", step) else column_key(step) for step in steps] or [path]


def _follow_path(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    step, value = steps[0], parse_nested(value)
    if isinstance(value, str):
        value = parse_array(value)
    if isinstance(value, dict):
        matches = (inner for key, inner in value.items() if column_key(str(key)) == step)
        return _follow_path(next(matches, None), steps[1:])
    if not isinstance(value, list):
        return None
    if re.fullmatch(r"-?\d+", step):
        in_range = -len(value) <= int(step) < len(value)
        return _follow_path(value[int(step)], steps[1:]) if in_range else None
    results = [_follow_path(entry, steps) for entry in value]
    return results if any(entry is not None for entry in results) else None


def check_parsed(rows: Iterable[Row]) -> None:
    for row in rows:
        if row.fault:
            raise row.fault


def index_rows(rows: Iterable[Row], keys: Iterable[str], what: str = "") -> dict[str, Row]:
    """The rows by their keys, none of which may repeat."""
    indexed: dict[str, Row] = {}
    for row, key in zip(rows, keys, strict=True):
        if (first := indexed.setdefault(key, row)) is not row:
            raise row.error(f"{what}{short_repr(key)} repeats {first.place}. Remove or rename one.")
    return indexed


def to_row(path: Path, place: str, value: Any) -> Row:
    """An object as a row. An array's columns are 1, 2, 3, and any other value is the `item`."""
    if isinstance(value, list):
        return Row(path, place, {str(at): cell for at, cell in enumerate(value, 1)})
    if not isinstance(value, dict):
        return Row(path, place, {"item": value})
    row = Row(path, place, {column_key(str(key)): field for key, field in value.items()})
    if len(row.values) < len(value):
        raise row.error(f"two of the keys {list(value)} differ only in case or spacing.")
    return row


@lru_cache(maxsize=4096)
def _clean_text(text: str) -> str:
    """Strip outer spaces, make no-break spaces plain, and join accents to their letters (NFC)."""
    spaced = str(text).replace("\xa0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", spaced.strip().strip("\ufeff\u200b").strip())


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", fold(name.strip("\ufeff")))


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Normalize a name for comparison: ignore case, spacing, character width and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.values if column))


def check_spellings(rows: Iterable[Row], column: str) -> None:
    """Refuse `GPT-4` beside `gpt-4`, which would be counted apart."""
    spellings: dict[str, tuple[str, Row]] = {}
    for row in rows:
        name = row.text(column) or ""
        first_name, first_row = spellings.setdefault(fold(name), (name, row))
        if name and first_name and first_name != name:
            raise row.error(
                f"the {column} {name!r} looks like {first_name!r} ({first_row.place}). "
                "Spell them alike, or give them clearly different names."
            )


def repeated(names: Iterable[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def short_repr(value: object) -> str:
    """The value's repr, cut to 80 characters."""
    shown = repr(value)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."
