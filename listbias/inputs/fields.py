"""A row of a user's file, and the names, lists and numbers in its fields."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.arrays import QUOTED_START, parse_array, parse_nested, split

log = logging.getLogger(__name__)

DELIMITERS = "|;,\t\n"
# How databases, R, pandas and spreadsheets write "no value". An item of that name comes first.
ABSENT = {"", "null", "NULL", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "\\N"}

_SYNONYMS = {
    "items": "options choices candidates list tools shown order",
    "picks": "pick picked chosen choice selected selection winner answer response output",
    "prompt": "question query input instruction",
    "model": "llm judge engine agent",
    "method": "strategy condition arm variant",
    "temperature": "temp",
    "pool": "dataset task",
    "select": "k num_picks n_picks",
    "case": "question query prompt qid question_id query_id prompt_id example_id pair_id",
    "correct": "answer answer_key gold label target expected truth ground_truth",
    "description": "desc summary details",
    "group": "category",
    "simulated": "synthetic",
}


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
            try:
                return _clean_text(value)
            except UnicodeError:
                raise self.error(
                    f"`{column}` holds half a character: {short_repr(value)}."
                ) from None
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
        parts = split(text, delimiter)
        broken = text[:1] + text[-1:] in ("[]", "{}") and text[-1] not in "".join(parts[:1])
        if broken or QUOTED_START.match(text):
            raise self.error(
                f"`{column}` is not a whole array: {short_repr(text)}. "
                'Write it like ["a", "b"], with straight quotes.'
            )
        return parts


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


def to_row(path: Path, place: str, value: Any) -> Row:
    """An object as a row. Any other value is the row's `item`."""
    if not isinstance(value, dict):
        return Row(path, place, {"item": value})
    row = Row(path, place, {column_key(str(key)): field for key, field in value.items()})
    if len(row.values) < len(value):
        raise row.error(f"two of the keys {list(value)} differ only in case or spacing.")
    return row


def list_delimiter(rows: Sequence[Row], column: str, hint: str) -> str | None:
    """The delimiter of the entries of `column`: the one that occurs in the most rows."""
    texts = [
        (row, text)
        for row in rows
        if isinstance(value := parse_nested(row.get(column)), str)
        and not QUOTED_START.match(text := value.strip())
        and parse_array(text) is None
    ]
    counts = Counter(
        delimiter for _, text in texts for delimiter in DELIMITERS if delimiter in text
    )
    ranked = counts.most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        (first, _), (second, _) = ranked
        row, text = next((row, text) for row, text in texts if first in text)
        raise row.error(f"{short_repr(text)} could be split at {first!r} or at {second!r}. {hint}")
    return ranked[0][0] if ranked else None


@lru_cache(maxsize=4096)
def _clean_text(text: str) -> str:
    """Strip outer spaces, make no-break spaces plain, and join accents to their letters (NFC)."""
    text.encode()  # fails on a lone surrogate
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


def similar_column(field: str, columns: Sequence[str]) -> str | None:
    """The column that may be `field` under another name."""
    synonyms = _SYNONYMS.get(field, "").split()
    affixed = re.compile(rf"(.+[_.])?{field}([_.]?(name|id|answer|item|option|choice))?")
    named = [name for name in columns if name in synonyms or affixed.fullmatch(name)]
    candidates = get_close_matches(field, columns, n=1, cutoff=0.8) + named
    return candidates[0] if candidates else None


def warn_of_unread_column(
    rows: Sequence[Row], field: str, column: str, unread: Sequence[str], hint: str
) -> None:
    """Warn of an unread column that may hold `field`. `hint` has a slot for each name."""
    similar = similar_column(field, unread)
    if not similar:
        return
    for row in rows:
        if similar in row.values and column not in row.values:
            advice = hint.format(field, similar)
            row.warn(f"{similar!r} is not read. If it is the `{field}`, {advice}.")
            return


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


def check_list(row: Row, names: Sequence[str], hint: str) -> None:
    """Raise unless the list has at least two items, none of them empty or repeated."""
    if not names:
        raise row.error("the list of items is empty. Fill it in, or remove the row.")
    if "" in names:
        raise row.error(f"item {names.index('') + 1} is empty. Name it, or remove it. {hint}")
    if len(names) == 1:
        raise row.error(f"the list has one item, {short_repr(names[0])}, and needs two. {hint}")
    if len(set(names)) < len(names):
        raise row.error(
            f"{short_repr(repeated(names))} is in the list twice. Remove or rename one."
        )


def repeated(names: Iterable[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def short_repr(value: object) -> str:
    """The value's repr, cut to 80 characters."""
    shown = repr(value)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."
