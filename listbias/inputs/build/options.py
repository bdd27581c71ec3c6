"""The list that one row offers, in each of the forms that data sets give it."""

import re
from collections import UserString
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from listbias.inputs import labelled
from listbias.inputs.arrays import QUOTED_START, parse_array, parse_nested
from listbias.inputs.build import chats
from listbias.inputs.build.items import TEXT_KEYS, read_item
from listbias.inputs.build.placeholders import numbered
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import Row, fold, short_repr, to_row
from listbias.records import Item

EMPTY_REPLY = "(empty)"  # an item needs a name
_LIST_KEYS = (*TEXT_KEYS, "texts", "choices", "options", "items")
_LABEL_KEYS = ("label", "labels", "letter", "key", "id")
_MARK_KEYS = ("correct", "is_correct", "iscorrect", "label", "labels")
_LABEL = re.compile(r"((option|choice|answer)[ _]?)?\(?([a-z]|\d+)[).]?", re.IGNORECASE)


@dataclass(frozen=True)
class ItemList:
    """The items of one row, with any labels, ids and marks that the file gives them."""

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


def read_options(row: Row, fields: FieldMap) -> ItemList:
    """The items in one column, or one in each of several."""
    columns, value = fields["items"].paths, parse_nested(row.get(fields["items"].paths[0]))
    if len(columns) > 1:
        if conversations := _read_conversations(row, columns, fields["prompt"].paths):
            return replace(_from_chats(row, conversations), columns=columns)
        options = _from_columns(row, fields)
    elif isinstance(value, dict):
        options = _from_object(row, value, fields.verbatim)
    elif fields.lettered and (listed := whole_labelled_list(value)):
        return from_labelled(row, listed)
    else:
        options = _from_entries(row, row.entries(columns[0], fields.delimiter), fields.verbatim)
    if any("${" in item.name for item in options.items):
        options = replace(options, items=numbered(options.items))
    return _strip_labels(row, options) if fields.lettered else options


def from_labelled(row: Row, listed: labelled.LabelledList) -> ItemList:
    return ItemList(tuple(read_item(row, text) for text in listed.entries), listed.labels)


def whole_labelled_list(value: Any) -> labelled.LabelledList | None:
    lists = labelled.find_lists(value.strip()) if isinstance(value, str) else []
    return lists[0] if lists and lists[0].start == 0 else None


def flagged_indexes(values: Sequence[Any]) -> tuple[int, ...] | None:
    """The places of the ones in a list of zeros and ones, or None for any other list."""
    flags = [str(value).strip().lower().removesuffix(".0") for value in values]
    if not flags or not set(flags) <= {"0", "1", "false", "true"}:
        return None
    return tuple(at for at, flag in enumerate(flags) if flag in ("1", "true"))


def _strip_labels(row: Row, options: ItemList) -> ItemList:
    """Without "A)" and "B)", which would be out of order in every shuffled list."""
    labels, texts = zip(*map(labelled.split_label, options.names or [""]), strict=True)
    if not labelled.is_series(labels):
        if 2 * len(set(labels) & set(ascii_uppercase[: len(labels)])) > len(labels):
            raise row.error(f"{short_repr(options.names)} should have each letter once. Mend them.")
        return options
    items = tuple(replace(item, name=text) for item, text in zip(options.items, texts, strict=True))
    return replace(options, items=items, labels=labels)


def _from_entries(row: Row, entries: Sequence[Any], verbatim: bool) -> ItemList:
    conversations = [chats.turns(entry) if isinstance(entry, list) else [] for entry in entries]
    if conversations and all(conversations):
        return _from_chats(row, conversations)
    items = tuple(read_item(row, entry, TEXT_KEYS) for entry in entries)
    if verbatim:
        items = tuple(
            Item(str(entry) if item.name else EMPTY_REPLY)
            if isinstance(entry, str | None)
            else item
            for entry, item in zip(entries, items, strict=True)
        )
    if not all(isinstance(entry, dict) for entry in entries):
        return ItemList(items)
    objects = [to_row(row.path, row.place, entry).values for entry in entries]
    return _add_labels_and_marks(
        row, items, {key: [o.get(key) for o in objects] for key in _LABEL_KEYS + _MARK_KEYS}
    )


def _from_object(row: Row, value: dict[str, Any], verbatim: bool) -> ItemList:
    """Lists side by side, or a mapping of label to text, text to score or name to description."""
    lists = {
        key: inner
        for key, inner in to_row(row.path, row.place, value).values.items()
        if isinstance(inner, list)
    }
    if key := next((key for key in _LIST_KEYS if key in lists), None):
        return _add_labels_and_marks(row, _from_entries(row, lists[key], verbatim).items, lists)
    # Parquet gives every row the keys of all the others, as nulls.
    value = {str(key): inner for key, inner in value.items() if inner is not None}
    keys, values = list(value), list(value.values())
    scores = all(isinstance(inner, int | float | UserString) for inner in values)
    if all(map(_LABEL.fullmatch, keys)) and not (scores and flagged_indexes(values)):
        return ItemList(_from_entries(row, values, verbatim).items, tuple(keys))
    if scores or set(map(str, values)) == {"0", "1"}:
        best = max(map(float, values))
        marked = tuple(at for at, score in enumerate(values) if float(score) == best)
        return ItemList(_from_entries(row, keys, verbatim).items, marked=marked)
    if not all(isinstance(inner, str) for inner in values):
        raise row.error(
            f"{short_repr(value)} is no list of items. Name one with --column items=PATH."
        )
    entries = [{"name": name, "description": text} for name, text in value.items()]
    return _from_entries(row, entries, verbatim)


def _add_labels_and_marks(
    row: Row, items: tuple[Item, ...], parallel_lists: dict[str, list[Any]]
) -> ItemList:
    """The items, with the labels and marks among the lists that run beside them."""
    per_item = {
        key: [row.to_text(value, key) for value in values]
        for key, values in parallel_lists.items()
        if len(values) == len(items) and all(isinstance(v, str | int | float) for v in values)
    }
    marks = (flagged_indexes(per_item[key]) for key in _MARK_KEYS if key in per_item)
    marked = next(filter(None, marks), ())
    key = next((key for key in _LABEL_KEYS if len(set(per_item.get(key, ()))) == len(items)), "")
    names = tuple(per_item.get(key, ()))
    if key != "id" and all(map(_LABEL.fullmatch, names)):
        return ItemList(items, labels=names, marked=marked)
    return ItemList(items, ids=names, marked=marked)


def _from_columns(row: Row, fields: FieldMap) -> ItemList:
    cells = [
        (path, row.entries(path, fields.delimiter) if path in fields.lists else row.get(path))
        for path in fields["items"].paths
    ]
    while len(cells) > 2 and (cells[-1][1] is None or not str(cells[-1][1]).strip()):
        cells.pop()  # a row may have fewer items than the table has columns
    entries = [
        (column, entry)
        for column, cell in cells
        for entry in (cell if isinstance(cell, list) else [cell])
    ]
    options = _from_entries(row, [entry for _, entry in entries], fields.verbatim)
    return replace(options, columns=tuple(column for column, _ in entries))


def _from_chats(row: Row, conversations: Sequence[Sequence[chats.Turn]]) -> ItemList:
    """An item for each conversation, from the first turn at which they differ.

    A column `turn` gives the number of exchanges to read.
    """
    if (judged := str(row.get("turn"))).isdecimal():
        conversations = [chats.first_exchanges(chat, int(judged)) for chat in conversations]
    is_shared = [all(t == turns[0] for t in turns) for turns in zip(*conversations, strict=False)]
    shared = [*is_shared[:-1], False].index(False)  # each item keeps at least one turn
    items = tuple(Item(chats.as_text(chat[shared:]) or EMPTY_REPLY) for chat in conversations)
    return ItemList(items, opening=chats.as_text(conversations[0][:shared]))


def _read_conversations(
    row: Row, columns: Sequence[str], prompt: Sequence[str]
) -> list[list[chats.Turn]]:
    """The conversation in each column, if each holds one."""
    if all(conversations := [chats.turns(row.get(column)) for column in columns]):
        return conversations
    if not prompt:
        conversations = [chats.transcript_turns(str(row.get(column))) for column in columns]
        return conversations if all(conversations) else []
    # A list of the user's turns, and for each column a list of its replies.
    questions, *replies_by_column = [
        _text_list(row.get(column)) for column in (prompt[-1], *columns)
    ]
    if not questions or any(len(replies) != len(questions) for replies in replies_by_column):
        return []
    return [
        [
            turn
            for question, reply in zip(questions, replies, strict=True)
            for turn in (chats.Turn("user", question), chats.Turn("assistant", reply))
        ]
        for replies in replies_by_column
    ]


def _text_list(value: Any) -> list[str]:
    if isinstance(value, str) and (QUOTED_START.match(value) or value.startswith("[null")):
        value = parse_array(value)
    all_text = isinstance(value, list) and all(isinstance(entry, str | None) for entry in value)
    return [entry or "" for entry in value] if all_text else []
