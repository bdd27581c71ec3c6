"""The groups and attributes of a list's items, and their types and spellings across a file."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.arrays import parse_array, parse_nested
from listbias.inputs.build.options import ItemList
from listbias.inputs.build.passages import read_per_item
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.rows import ABSENT, DELIMITERS, Row, column_key, fold, log, short_repr, to_row
from listbias.records import Item

MAX_LEVELS = 100
_UNIT = re.compile(r"[$€£¥₹%\s'\u2019]")
_NUMBER = (
    r"[-+]?(([1-9]\d{{0,2}}({thousands}\d{{3}})+|\d+)({point}\d*)?|{point}\d+)([eE][-+]?\d\d?)?"
)
# By the decimal mark, in order of preference
_NUMBERS = {
    ".": re.compile(_NUMBER.format(point=r"\.", thousands=",")),
    ",": re.compile(_NUMBER.format(point=",", thousands=r"\.")),
}


def read_cell(row: Row, path: str) -> Any:
    """The value at a path, which may lead through an object that has an object for each item."""
    if (value := row.get(path)) is not None or "." not in path:
        return parse_nested(value)
    parent, _, key = path.rpartition(".")
    holder = parse_nested(row.get(parent))
    entries = [v for v in holder.values() if v is not None] if isinstance(holder, dict) else []
    if not all(isinstance(entry, dict) for entry in entries):
        return None
    values = [to_row(row.path, row.place, entry).get(key) for entry in entries]
    return values if any(value is not None for value in values) else None


def values_by_item(row: Row, options: ItemList, fields: FieldMap, column: Column) -> list[Any]:
    """A value for each item, which is None where the row has none."""
    count = len(options.items)
    if len(column.paths) > 1 and len(column.paths) == len(fields["items"].paths):
        return read_per_item(row, options, fields.with_column("values", column), "values")
    if len(column.paths) > 1:
        values = [row.get(path) for path in column.paths[:count]]
    elif isinstance(cell := read_cell(row, column.path), dict):
        by_key = {column_key(str(key)): value for key, value in cell.items()}
        keys = (options.names, options.labels, options.ids, options.columns)
        known = max(keys, key=lambda names: len(by_key.keys() & map(column_key, names)))
        values = [by_key.get(column_key(key)) for key in known]
    elif isinstance(cell, list):
        values = cell or [None] * count
    else:
        values = split_by_item(row.to_text(cell, column.path), count)
    if len(values) != count:
        raise row.error(
            f"`{column.path}` has {len(values)} entries for {count} items. Give each item one, "
            "which may be empty."
        )
    return values


def split_by_item(text: str, count: int) -> list[Any]:
    """A cell's entries, split at the delimiter that gives `count` of them, if any does."""
    if text in ABSENT:
        return [None] * count
    if (entries := parse_array(text)) is not None:
        if not re.search("None['\"]", text):  # unquoted, it is Python's word for no value
            entries = [None if entry == "None" else entry for entry in entries]
        return entries or [None] * count
    splits = [text.split(mark) for mark in DELIMITERS if mark in text] or [[text]]
    return next((parts for parts in splits if len(parts) == count), splits[0])


def describe_items(row: Row, options: ItemList, fields: FieldMap) -> ItemList:
    """The items with the groups and attributes that the row gives them, all still as text."""

    def texts(column: Column) -> list[str]:
        return [row.to_text(v, column.path) for v in values_by_item(row, options, fields, column)]

    if not fields["groups"].paths and not fields.attributes:
        return options
    groups = texts(fields["groups"]) if fields["groups"].paths else [""] * len(options.items)
    by_name = {name: texts(column) for name, column in fields.attributes.items()}
    items = tuple(
        replace(
            item,
            group=item.group if groups[at] in ABSENT else groups[at],
            attributes=tuple((name, values[at]) for name, values in by_name.items()),
        )
        for at, item in enumerate(options.items)
    )
    return replace(options, items=items)


def with_types(lists: Sequence[tuple[Item, ...]], path: Path) -> list[tuple[Item, ...]]:
    """All of a file's lists, with each attribute typed, and each level and group spelt one way."""
    distinct = {id(items): items for items in lists}  # cases may share one list
    texts, groups = defaultdict[str, list[str]](list), list[str]()
    for item in (item for items in distinct.values() for item in items):
        if item.group:
            groups.append(item.group)
        for name, text in item.attributes:
            texts[name].append(str(text))
    spelt = spell_alike(groups)
    if not texts and all(spelt.get(group, group) == group for group in groups):
        return list(lists)
    values = {name: typed_values(name, given, path) for name, given in texts.items()}

    def typed(item: Item) -> Item:
        pairs = ((name, values[name].get(str(text))) for name, text in item.attributes)
        attributes = tuple((name, value) for name, value in pairs if value is not None)
        return replace(item, group=spelt.get(item.group or "", item.group), attributes=attributes)

    distinct = {key: tuple(map(typed, items)) for key, items in distinct.items()}
    return [distinct[id(items)] for items in lists]


def spell_alike(texts: Iterable[str]) -> dict[str, str]:
    """For each text that is not missing, the commonest spelling of its level.

    "None" is a level like any other, as of a degree.
    """
    counts = Counter(text for text in texts if text not in ABSENT or text == "None")
    usual = {"true": "true", "false": "false"}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(fold(text), " ".join(text.split()))
    return {text: usual[fold(text)] for text in counts}


def typed_values(name: str, texts: Sequence[str], path: Path) -> dict[str, str | float]:
    """Each text that is not missing, as a number if all are numbers, or else as a level."""
    bare = {text: _digits(text) for text in dict.fromkeys(texts) if text not in ABSENT}
    if not bare:
        raise InputError(f"{path}: no item has a value for `{name}`. Fill it in, or leave it out.")
    readings = [
        {text: _to_float(digits, point) for text, digits in bare.items()}
        for point, pattern in _NUMBERS.items()
        if all(map(pattern.fullmatch, bare.values()))
    ]
    if readings:
        if readings[0] != readings[-1] and (text := next((t for t in bare if "," in t), None)):
            log.warning(
                "%s: in `%s`, %r is read as %g. If its comma is a decimal mark, write a point.",
                *(path, name, text, readings[0][text]),
            )
        return dict(readings[0])
    levels = spell_alike(texts)
    words = [t for t in bare if not any(number.fullmatch(bare[t]) for number in _NUMBERS.values())]
    cause = f"{path}: `{name}` is a category, as {short_repr((words or [*bare])[0])} is no number"
    if (count := len(set(levels.values()))) > MAX_LEVELS:
        raise InputError(
            f"{cause}. It has {count:,} different values, and the limit is {MAX_LEVELS}. "
            "Merge them into fewer, or write each as a number."
        )
    if 2 * len(words) < len(bare):
        log.warning("%s. To read it as a number, mend that value or leave it empty.", cause)
    return dict(levels)


def _digits(text: str) -> str:
    """Without a currency or a percent sign. Accounts write -2 as (2) or 2-."""
    plain = _UNIT.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", plain)


def _to_float(digits: str, point: str) -> float:
    return float(digits.replace("," if point == "." else ".", "").replace(",", "."))


def read_case_groups(rows: Sequence[Row], column: Column) -> list[str | None]:
    """Each row's group. Several paths give its parts, as of a language and a region."""
    texts = [" ".join(filter(None, map(row.text, column.paths))) for row in rows]
    return list(map(spell_alike(texts).get, texts))
