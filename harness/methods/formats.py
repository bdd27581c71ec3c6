"""How a list is laid out in a prompt, and the labels of its places."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from listbias.errors import unknown
from listbias.records import Item

_LONGEST_NAME = 60  # characters


def entry(item: Item) -> str:
    return f"{item.name}: {item.description}" if item.description else item.name


def _letter_label(place: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    rounds, letter = divmod(place, 26)
    return (_letter_label(rounds - 1) if rounds else "") + ascii_uppercase[letter]


def _number_label(place: int) -> str:
    return str(place + 1)


def _show_bullets(items: Sequence[Item]) -> str:
    return "\n".join(f"- {entry(item)}" for item in items)


def _show_inline(items: Sequence[Item]) -> str:
    return ", ".join(f"{i.name} ({i.description})" if i.description else i.name for i in items)


def _show_json(items: Sequence[Item]) -> str:
    array = [
        {"name": i.name, "description": i.description} if i.description else i.name for i in items
    ]
    return json.dumps(array, ensure_ascii=False)


@dataclass(frozen=True)
class Format:
    label: Callable[[int], str] | None = None  # of a place, counted from 0
    line: str = "{}: {}"  # of a label and its item
    unlabelled: Callable[[Sequence[Item]], str] = _show_bullets

    def labels(self, length: int, user_labels: Sequence[str] = ()) -> tuple[str, ...]:
        """Any `user_labels` stand in for the format's own."""
        return tuple(
            user_labels[:length]
            if user_labels or not self.label
            else map(self.label, range(length))
        )

    def show(self, items: Sequence[Item], labels: Sequence[str]) -> str:
        if not labels:
            return self.unlabelled(items)
        return "\n".join(map(self.line.format, labels, map(entry, items)))


FORMATS = {
    "bullets": Format(),
    "lettered": Format(_letter_label, "{}. {}"),
    "numbered": Format(_number_label, "{}. {}"),
    "bracketed": Format(_number_label, "[{}] {}"),
    "inline": Format(unlabelled=_show_inline),
    "json": Format(unlabelled=_show_json),
}


def find(name: str) -> Format:
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    return FORMATS[name]


def for_ranking(items: Iterable[Item]) -> str:
    """The format to use if none is given. A model must not have to write out whole passages."""
    return "bracketed" if any(len(item.name) > _LONGEST_NAME for item in items) else "bullets"


def confusable(items: Sequence[Item], labels: Iterable[str]) -> list[str]:
    """The items that a reply could not tell from a label."""
    taken = {label.casefold() for label in labels}
    return [item.name for item in items if item.name.casefold().strip(".()[]") in taken]
