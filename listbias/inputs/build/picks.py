"""What a logged model picked, given as items, labels, positions or its whole reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from listbias.inputs.arrays import parse_nested, split
from listbias.inputs.build.answers import is_tie, item_index
from listbias.inputs.build.items import read_item
from listbias.inputs.build.options import ItemList
from listbias.inputs.field_map import Column
from listbias.inputs.rows import ABSENT, DELIMITERS, Row, fold
from listbias.records import Reading

Picks = list[str] | None
# A reply, the items shown, the number of picks asked for if that is known, and the labels shown
ReplyReader = Callable[[str, Sequence[str], int | None, Sequence[str] | None], Reading]


@dataclass(frozen=True, slots=True)
class LoggedRow:
    """A row of a log, and the list that its model saw."""

    row: Row
    options: ItemList
    select: int | None
    unlisted_relevances: tuple[float, ...] = ()


def read_picks(logged: LoggedRow, column: Column, delimiter: str | None) -> Picks:
    """The row's picks as items. One that names no item stays as it was logged."""
    row, options, value = logged.row, logged.options, parse_nested(logged.row.get(column.path))
    text = "" if isinstance(value, list | dict) else row.to_text(value, column.path)
    if text in options.names or isinstance(value, dict):
        entries = [text or value]
    elif text in ABSENT and not isinstance(value, list):
        return None
    else:
        entries = row.entries(column.path, _separator(text, options) or delimiter)
    picks = [
        read_item(row, entry).name if isinstance(entry, dict) else row.to_text(entry, column.path)
        for entry in entries
    ]
    if column.spelling == "text":
        return picks
    places = [item_index(pick, options, column) for pick in picks]
    return [
        pick if at is None else options.names[at] for pick, at in zip(picks, places, strict=True)
    ]


def _separator(text: str, options: ItemList) -> str | None:
    """The first that parts an item, a label, a letter or a number from the rest of the text."""
    known = {*options.names, *options.labels, *ascii_uppercase}
    for separator in filter(text.__contains__, DELIMITERS):
        if any(part in known or part.isdecimal() for part in split(text, separator)):
            return separator
    return None


def read_reply(logged: LoggedRow, column: Column, reader: ReplyReader) -> Reading:
    """What `reader` finds in the row's reply."""
    options, reply = logged.options, logged.row.text(column.path) or ""
    if reply in ABSENT and reply not in options.names:
        return Reading(None, "empty")
    if is_tie(reply) and fold(reply) not in options.places:
        return Reading(None, "tie")
    count = len(options.items)
    numbers = [str(number) for number in range(count + 1)]
    by_spelling = {"text": [], "letter": list(ascii_uppercase), "0": numbers, "1": numbers[1:]}
    labels = by_spelling.get(column.spelling, options.labels)[:count]
    select = logged.select or (1 if count == 2 else None)  # "A>B" picks one of a pair
    return reader(reply, options.names, select, labels if len(labels) == count else None)
