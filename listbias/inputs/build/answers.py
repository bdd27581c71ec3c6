"""Which items an answer names: by their text, label, letter or position.

For a pair that is read by position, a number beside or between those of its items is a tie. Counted
from 1, a soft preference such as AlpacaEval's 1.98 goes to the nearer item.
"""

import re
from contextlib import suppress
from typing import Any

from listbias.inputs import labelled
from listbias.inputs.arrays import parse_nested
from listbias.inputs.build import chats
from listbias.inputs.build.options import ItemList, flagged_indexes
from listbias.inputs.field_map import Column
from listbias.inputs.rows import ABSENT, Row, column_key, fold, short_repr

_TIE = re.compile(r"(tie|draw|equal|both|neither)([ _]\(?(both)?[ _]?(bad|good)\)?)?|a ?= ?b")
WITHHELD = ("-1", "-1.0")
_TIES_OF_A_PAIR = (0, 0.5, 1.5, 2, 3)  # the numbers beside and between those of its two items
# "b", "(b)", "model_b", "output (b)", "b>a", "ab", "2.0", "option2"
_LETTER = re.compile(r"(?:[a-z]{2,}[ _-])?[([]*([a-z]{1,2})[])]*(?: ?>+ ?[a-z])?")
_NUMBER = re.compile(r"(?:[a-z]+[ _]?)?[([]*(\d{1,9}(?:\.\d+)?)[])]*")
_SEPARATOR = re.compile(r"(?:[\s,;|/&\u3001\uff0c]|\band\b)+")


def is_tie(text: str) -> bool:
    return bool(_TIE.fullmatch(fold(text)))


def right_places(row: Row, options: ItemList, column: Column) -> tuple[int, ...]:
    """The places of the row's right items. There are none in a tie, or if all are right."""
    places = set(_named_places(row, options, column))
    return tuple(sorted(places)) if len(places) < len(options.items) else ()


def _named_places(row: Row, options: ItemList, column: Column) -> list[int]:
    if len(column.paths) > 1:
        flags = flagged_indexes([row.get(path) for path in column.paths])
        if flags is None or len(column.paths) != len(options.items):
            raise row.error(f"{column.path} should hold a 0 or a 1 for each item.")
        return list(flags)
    if column.path in options.columns:
        return [at for at, path in enumerate(options.columns) if path == column.path]
    entries = _entries(row, options, column.path)
    if len(entries) == len(options.items) and (flags := flagged_indexes(entries)) is not None:
        return list(flags)
    places = []
    for text in (row.to_text(_tool_name(entry), column.path) for entry in entries):
        if (named := _places_in_text(text, options, column)) is None:
            raise row.error(
                f"`{column.path}` is {short_repr(text)}, which is none of "
                f"{short_repr(options.names)} when read as {column.meaning}. Mend it, or name the "
                "right answers with --column correct=PATH. With no PATH, none are read."
            )
        places += named
    return places


def _entries(row: Row, options: ItemList, path: str) -> list[Any]:
    """A row's answers, as written."""
    value = row.get(path)
    if isinstance(value, str) and fold(value) in options.places:
        return [value]
    value = parse_nested(value)
    if chat := chats.turns(value):
        return list(next((turn.calls for turn in chat if turn.calls), []))
    return [value] if isinstance(value, dict) else row.entries(path, None)


def _tool_name(entry: Any) -> Any:
    """The tool's name, if the entry is a call of one."""
    if not isinstance(entry, dict):
        return entry
    for key in ("name", "function", "tool", "item", "text"):
        if entry.get(key):
            return _tool_name(entry[key])
    filled = [key for key, arguments in entry.items() if arguments is not None]
    return filled[0] if len(filled) == 1 else entry


def _places_in_text(text: str, options: ItemList, column: Column) -> list[int] | None:
    """The items that one answer names: one, several, or none at all. None if it makes no sense."""
    if (at := item_index(text, options, column)) is not None:
        return [at]
    if text in ABSENT or is_tie(text) or text in WITHHELD:
        return []
    if len(options.items) == 2 and (column.labels or column.spelling in ("0", "1")):
        with suppress(ValueError):
            if sorted(column.labels) == ["-1", "1"] and abs(float(text)) > 1:  # in degrees
                return [column.labels.index("1" if float(text) > 0 else "-1")]
            if float(text) in _TIES_OF_A_PAIR:
                return []
            if column.spelling == "1" and 1 < float(text) < 2:  # a judge's soft preference
                return [round(float(text)) - 1]
    if column.spelling == "text":
        parts = [part.strip() for part in re.split("[|;,]", labelled.split_label(text)[1])]
    elif text.isalpha() and (text.isupper() or list(text) == sorted(text)):
        parts = list(text)  # "AD"
    else:
        parts = _SEPARATOR.split(text)
    places = {item_index(part, options, column) for part in parts} - {None}
    return [at for at in places if at is not None] if len(places) == len(parts) else None


def item_index(answer: str, options: ItemList, column: Column) -> int | None:
    """The index of the item that `answer` names, or None if it names none."""
    folded, at = fold(answer), -1
    if column.spelling == "text":
        return options.places.get(answer, options.places.get(folded))
    if column.spelling == "letter":
        if match := _LETTER.fullmatch(folded):  # AA comes after Z
            at = sum(26**power * (int(c, 36) - 9) for power, c in enumerate(match[1][::-1])) - 1
    elif column.spelling in ("0", "1"):
        if (match := _NUMBER.fullmatch(folded)) and float(match[1]).is_integer():
            at = int(float(match[1])) - int(column.spelling)
    else:
        named = options.ids or [path for path in options.columns if not path.isdecimal()]
        labels = [_normalize_label(label) for label in column.labels or options.labels or named]
        at = labels.index(_normalize_label(answer)) if _normalize_label(answer) in labels else -1
    return at if 0 <= at < len(options.items) else None


def _normalize_label(label: str) -> str:
    return column_key(label).strip("()[]").removesuffix(".0")
