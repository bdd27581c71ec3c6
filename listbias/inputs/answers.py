"""Which item an answer names: by its text, its label, its letter or its position.

A single answer is often ambiguous: 2 may be the second item, the third, or the item "2". So each
spelling (way of writing an answer) is tried on the whole file, and the one that fits most wins.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs import chats
from listbias.inputs.arrays import parse_nested
from listbias.inputs.columns import SPELLINGS, ColumnSpec, describe_spelling, given_labels
from listbias.inputs.fields import (
    ABSENT,
    Row,
    column_key,
    fold,
    short_repr,
)
from listbias.inputs.options import ItemList, flagged_indexes

TIE = re.compile(r"(tie|draw|equal|both|neither)([ _]\(?(both)?[ _]?(bad|good)\)?)?|a ?= ?b")
# "b", "(b)", "model_b", "output (b)", "b>a", "2.0", "option2"
_LETTER = re.compile(r"(?:[a-z]+[ _-])?[([]*([a-z])[])]*(?: ?>+ ?[a-z])?")
_NUMBER = re.compile(r"(?:[a-z]+[ _]?)?[([]*(\d{1,9})(?:\.0)?[])]*")

RawAnswers = list[str | int]  # a row's right answers: text to resolve, or an item's index
Places = list[tuple[int | None, ...]]  # for each row, the index of each answer's item
Reading = tuple[str, str]  # a column, and its spelling


def read_answers(row: Row, paths: Sequence[str], options: ItemList) -> RawAnswers:
    """A row's right answers, as written. With several `paths`, each holds one item's 0 or 1."""
    if len(paths) > 1:
        flags = flagged_indexes([row.get(path) for path in paths])
        if flags is None or len(paths) != len(options.items):
            raise row.error(f"{', '.join(paths)} should hold a 0 or a 1 for each item.")
        return list(flags)
    if paths[0] in options.columns:
        return [at for at, column in enumerate(options.columns) if column == paths[0]]
    value = row.get(paths[0])
    if isinstance(value, str) and value in options.names:
        return [value]
    value = parse_nested(value)
    if chat := chats.turns(value):
        value = next((turn.calls for turn in chat if turn.calls), None)
    if not isinstance(value, list | dict):
        text = row.to_text(value, paths[0])
        if text in ABSENT and text not in options.names:
            return []
        if options.places.get(fold(text)) is not None:
            return [text]
        value = row.entries(paths[0], None)
    entries = value if isinstance(value, list) else [value]
    if len(entries) == len(options.items) and (flags := flagged_indexes(entries)) is not None:
        return list(flags)
    return list(dict.fromkeys(row.to_text(_tool_name(entry), paths[0]) for entry in entries))


def _tool_name(entry: Any) -> Any:
    """The tool's name, if the entry is a call of one."""
    if not isinstance(entry, dict):
        return entry
    for key in ("name", "function", "tool", "item", "text"):
        if entry.get(key):
            return _tool_name(entry[key])
    filled = [key for key, arguments in entry.items() if arguments is not None]
    return filled[0] if len(filled) == 1 else entry


def item_index(answer: str | int, options: ItemList, spelling: str) -> int | None:
    """The index of the item that `answer` names, or None if it names none."""
    if isinstance(answer, int):
        return answer
    if spelling == "text" and answer in options.names:
        return options.names.index(answer)
    folded = fold(answer)
    if spelling == "text":
        return options.places.get(folded)
    if spelling == "letter":
        at = ord(match[1]) - ord("a") if (match := _LETTER.fullmatch(folded)) else -1
    elif spelling in ("0", "1"):
        at = int(match[1]) - int(spelling) if (match := _NUMBER.fullmatch(folded)) else -1
    else:
        named = options.ids or [column for column in options.columns if not column.isdecimal()]
        labels = [
            _normalize_label(label) for label in given_labels(spelling) or options.labels or named
        ]
        at = labels.index(_normalize_label(answer)) if _normalize_label(answer) in labels else -1
    return at if 0 <= at < len(options.items) else None


def _normalize_label(label: str) -> str:
    return column_key(label).strip("()[]").removesuffix(".0")


def count_resolved(places: Places) -> int:
    """The number of rows that have answers, all of which name an item."""
    return sum(bool(row) and None not in row for row in places)


def best_reading(path: Path, field: str, readings: Mapping[Reading, Places]) -> Reading:
    """The reading that resolves the most rows. Raises if two tie and give different items."""
    counts = {reading: count_resolved(places) for reading, places in readings.items()}
    best = [reading for reading in readings if counts[reading] == max(counts.values())]
    # A position is only inferred, so it yields to the file's labels and to another column's text.
    explicit = [reading for reading in best if reading[1] in ("text", "label", "letter")]
    has_labels = any(spelling == "label" for _, spelling in explicit)

    def is_outranked(column: str, spelling: str) -> bool:
        if has_labels and spelling in ("letter", "0", "1"):
            return True
        return spelling in ("0", "1") and any(other != column for other, _ in explicit)

    best = [reading for reading in best if not is_outranked(*reading)]
    rivals = [reading for reading in best if readings[reading] != readings[best[0]]]
    if not rivals or not counts[best[0]]:
        return best[0]
    suggestions = " or ".join(
        f"--column {field}={column}:{spelling} ({describe_spelling(spelling)})"
        for column, spelling in (best[0], *rivals)
    )
    columns = " and ".join(dict.fromkeys(f"`{column}`" for column, _ in (best[0], *rivals)))
    raise InputError(
        f"{path}: the answers in {columns} are ambiguous, as they fit more than one reading. "
        f"Say which is meant, with {suggestions}."
    )


@dataclass(frozen=True)
class ResolvedAnswers:
    column: str
    spelling: str
    answers: list[str | InputError | None]  # each row's right item, or why it has none


def resolve_answers(
    rows: Sequence[Row],
    lists: Sequence[ItemList],
    columns: Sequence[ColumnSpec],
    *,
    prefer_text: bool,
) -> ResolvedAnswers:
    """Each row's right item, by the column and spelling that fit the most rows.

    With `prefer_text`, no other spelling is tried where text resolves half of a column's answers.
    """
    raw_answers = {
        str(column): [
            _answers_or_error(row, column, options)
            for row, options in zip(rows, lists, strict=True)
        ]
        for column in columns
    }
    readings: dict[Reading, Places] = {}
    for column in columns:
        given = raw_answers[str(column)]
        for spelling in [column.spelling] if column.spelling else SPELLINGS:
            readings[str(column), spelling] = places = [
                tuple(item_index(answer, options, spelling) for answer in row)
                if isinstance(row, list)
                else ()
                for row, options in zip(given, lists, strict=True)
            ]
            if prefer_text and 2 * count_resolved(places) >= sum(map(bool, given)):
                break
    name, spelling = best = best_reading(rows[0].path, "correct", readings)
    per_row = zip(rows, lists, raw_answers[name], readings[best], strict=True)
    return ResolvedAnswers(name, spelling, [_right_item(*parts, best) for parts in per_row])


def _answers_or_error(row: Row, column: ColumnSpec, options: ItemList) -> RawAnswers | InputError:
    try:
        return read_answers(row, column.paths, options)
    except InputError as error:
        return error


def _right_item(
    row: Row,
    options: ItemList,
    raw_answers: RawAnswers | InputError,
    places: Sequence[int | None],
    reading: Reading,
) -> str | InputError | None:
    """The row's right item, or an error. None for a tie, a withheld -1, or several right items."""
    if isinstance(raw_answers, InputError):
        return raw_answers
    if None not in places:
        return options.names[places[0] or 0] if len(set(places)) == 1 else None
    unmatched = str(raw_answers[places.index(None)])
    if TIE.fullmatch(fold(unmatched)) or unmatched in ("-1", "-1.0"):
        return None
    return row.error(
        f"`{reading[0]}` is {short_repr(unmatched)}, which is none of {short_repr(options.names)} "
        f"when read as {describe_spelling(reading[1])}. Mend it, or name the right answers with "
        "--column correct=PATH. With no PATH, none are read."
    )
