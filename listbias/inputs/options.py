"""The list that one row offers, in each of the forms that data sets give it."""

import re
from collections import UserString
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from listbias.inputs import chats
from listbias.inputs.arrays import QUOTED_START, array, nested
from listbias.inputs.fields import Row, brief, fold, keyed
from listbias.inputs.items import TEXTS, read_item
from listbias.records import Item

_LISTS = (*TEXTS, "texts", "choices", "options", "items")
_LABELS = ("label", "labels", "letter", "key", "id")
_MARKS = ("correct", "is_correct", "iscorrect", "label", "labels")
_LABEL = re.compile(r"((option|choice|answer)[ _]?)?\(?([a-z]|\d+)[).]?", re.IGNORECASE)
_LETTERED = re.compile(r"\(?([A-Za-z]) ?[).:]\s*(\S.*)", re.DOTALL)


@dataclass(frozen=True)
class Options:
    items: tuple[Item, ...]
    labels: tuple[str, ...] = ()  # as shown beside the items: A, B, C
    ids: tuple[str, ...] = ()  # what the file calls each item, where that is not shown
    marked: tuple[int, ...] = ()  # the places of the items that the list marks as right
    columns: tuple[str, ...] = ()  # where the items stand in several columns, that of each
    opening: str = ""  # where the items are conversations, the turns that they share

    @cached_property
    def names(self) -> list[str]:
        return [item.name for item in self.items]

    @cached_property
    def places(self) -> dict[str, int | None]:
        """The place of each name, and of each folded name that only one item has."""
        folded: dict[str, int | None] = {}
        for at, name in enumerate(self.names):
            folded[fold(name)] = None if fold(name) in folded else at
        return folded | {name: at for at, name in enumerate(self.names)}


def read_options(
    row: Row,
    columns: Sequence[str],
    delimiter: str | None,
    *,
    prompt: Sequence[str] = (),
    verbatim: bool = False,
) -> Options:
    """The items in one column, or one in each of several. `verbatim` keeps their spacing.

    `prompt` names the columns of a case's prompt, which may hold one side of a conversation.
    """
    if len(columns) > 1:
        if talks := _conversations(row, columns, prompt):
            return replace(_from_chats(row, talks), columns=tuple(columns))
        return _from_columns(row, columns, delimiter, verbatim)
    value = nested(row.get(columns[0]))
    if isinstance(value, dict):
        return _from_object(row, value, verbatim)
    return _from_entries(row, row.entries(columns[0], delimiter), verbatim)


def listing(columns: Sequence[str]) -> Sequence[str]:
    """The columns that hold several items each, such as `incorrect_answers` beside `answer`."""
    plurals = ("answers", "choices", "options", "distractors", "responses")
    return [column for column in columns if len(columns) == 1 or column.endswith(plurals)]


def flagged(values: Sequence[Any]) -> tuple[int, ...] | None:
    """The places of the ones in a list of zeros and ones, or None for any other list."""
    flags = [str(value).strip().lower().removesuffix(".0") for value in values]
    if not flags or not set(flags) <= {"0", "1", "false", "true"}:
        return None
    return tuple(at for at, flag in enumerate(flags) if flag in ("1", "true"))


def unlettered(options: Options) -> Options | None:
    """The options without the "A)" and "B)" that they start with, or None if they do not."""
    found = [match for name in options.names if (match := _LETTERED.fullmatch(name))]
    letters = "".join(match[1] for match in found)
    if letters.upper() != ascii_uppercase[: len(options.items)]:
        return None
    items = (replace(item, name=m[2]) for item, m in zip(options.items, found, strict=False))
    return replace(options, items=tuple(items), labels=tuple(letters))


def _from_entries(row: Row, entries: Sequence[Any], verbatim: bool) -> Options:
    talks = [chats.turns(entry) if isinstance(entry, list) else [] for entry in entries]
    if talks and all(talks):
        return _from_chats(row, talks)
    items = tuple(read_item(row, entry, TEXTS) for entry in entries)
    if verbatim:
        items = tuple(
            Item(entry) if isinstance(entry, str) and item.name else item
            for entry, item in zip(entries, items, strict=True)
        )
    if not all(isinstance(entry, dict) for entry in entries):
        return Options(items)
    objects = [keyed(row.path, row.place, entry).values for entry in entries]
    return _annotated(row, items, {key: [o.get(key) for o in objects] for key in _LABELS + _MARKS})


def _from_object(row: Row, value: dict[str, Any], verbatim: bool) -> Options:
    """Lists side by side, or a mapping of label to text, text to score or name to description."""
    lists = {
        key: inner
        for key, inner in keyed(row.path, row.place, value).values.items()
        if isinstance(inner, list)
    }
    if key := next((key for key in _LISTS if key in lists), None):
        return _annotated(row, _from_entries(row, lists[key], verbatim).items, lists)
    # Parquet gives every row the keys of all the others, as nulls.
    value = {str(key): inner for key, inner in value.items() if inner is not None}
    keys, inners = list(value), list(value.values())
    scores = all(isinstance(inner, int | float | UserString) for inner in inners)
    if all(map(_LABEL.fullmatch, keys)) and not (scores and flagged(inners)):
        return Options(_from_entries(row, inners, verbatim).items, tuple(keys))
    if scores:
        best = max(map(float, inners))
        marked = tuple(at for at, score in enumerate(inners) if float(score) == best)
        return Options(_from_entries(row, keys, verbatim).items, marked=marked)
    if not all(isinstance(inner, str) for inner in inners):
        raise row.error(f"{brief(value)} is no list of items. Name one with --column items=PATH.")
    described = [{"name": name, "description": text} for name, text in value.items()]
    return _from_entries(row, described, verbatim)


def _annotated(row: Row, items: tuple[Item, ...], beside: dict[str, list[Any]]) -> Options:
    """The items, with the labels and marks among the lists that run beside them."""
    whole = {
        key: [row.to_text(value, key) for value in values]
        for key, values in beside.items()
        if len(values) == len(items) and all(isinstance(v, str | int | float) for v in values)
    }
    marks = (flagged(whole[key]) for key in _MARKS if key in whole)
    marked = next(filter(None, marks), ())
    key = next((key for key in _LABELS if len(set(whole.get(key, ()))) == len(items)), "")
    names = tuple(whole.get(key, ()))
    if key != "id" and all(map(_LABEL.fullmatch, names)):
        return Options(items, labels=names, marked=marked)
    return Options(items, ids=names, marked=marked)


def _from_columns(
    row: Row, columns: Sequence[str], delimiter: str | None, verbatim: bool
) -> Options:
    lists = listing(columns)
    cells = [(c, row.entries(c, delimiter) if c in lists else row.get(c)) for c in columns]
    while cells and (cells[-1][1] is None or not str(cells[-1][1]).strip()):
        cells.pop()  # a row may have fewer items than the table has columns
    found = [
        (column, entry)
        for column, cell in cells
        for entry in (cell if isinstance(cell, list) else [cell])
    ]
    options = _from_entries(row, [entry for _, entry in found], verbatim)
    return replace(options, columns=tuple(column for column, _ in found))


def _from_chats(row: Row, talks: Sequence[Sequence[chats.Turn]]) -> Options:
    """Each conversation from where they part. A column `turn` tells how far they were judged."""
    if (judged := str(row.get("turn"))).isdecimal():
        talks = [chats.first_exchanges(talk, int(judged)) for talk in talks]
    shared = min(chats.shared_turns(talks), *(len(talk) - 1 for talk in talks))
    items = tuple(Item(chats.as_text(talk[shared:])) for talk in talks)
    return Options(items, opening=chats.as_text(talks[0][:shared]))


def _conversations(
    row: Row, columns: Sequence[str], prompt: Sequence[str]
) -> list[list[chats.Turn]]:
    """The conversation in each column, if each holds one."""
    if all(talks := [chats.turns(row.get(column)) for column in columns]):
        return talks
    if not prompt:
        talks = [chats.transcript_turns(str(row.get(column))) for column in columns]
        return talks if all(talks) else []
    # A list of the user's turns, and for each rival a list of its replies.
    asked, *rivals = [_texts(row.get(column)) for column in (prompt[-1], *columns)]
    if not asked or any(len(replies) != len(asked) for replies in rivals):
        return []
    return [
        [
            turn
            for said, reply in zip(asked, replies, strict=True)
            for turn in (chats.Turn("user", said), chats.Turn("assistant", reply))
        ]
        for replies in rivals
    ]


def _texts(value: Any) -> list[str]:
    if isinstance(value, str) and (QUOTED_START.match(value) or value.startswith("[null")):
        value = array(value)
    texts = isinstance(value, list) and all(isinstance(entry, str | None) for entry in value)
    return [entry or "" for entry in value] if texts else []
