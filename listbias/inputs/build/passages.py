"""A list of retrieved passages: their titles, their ids, and names that tell copies apart."""

from dataclasses import replace
from typing import Any

from listbias.inputs.arrays import QUOTED_START
from listbias.inputs.build.options import EMPTY_REPLY, ItemList
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import Row

_PASSAGE_LENGTH = 200  # characters; a longer item is a passage, whatever its list is called


def read_per_item(row: Row, options: ItemList, fields: FieldMap, field: str) -> list[Any]:
    """A value for each item, or none at all. Items from several columns have a path for each."""
    paths, values = fields[field].paths, list[Any]()
    if len(paths) > 1 and len(paths) == len(fields["items"].paths):
        for path, column in zip(paths, fields["items"].paths, strict=True):
            cell = row.get(path)
            if isinstance(cell, list) or QUOTED_START.match(str(cell)):
                values += row.entries(path, None)
            else:
                values += [cell] * options.columns.count(column)
    else:
        values = [value for path in paths for value in row.entries(path, fields.delimiter or "|")]
    if len(values) not in (0, len(options.items)):
        raise row.error(
            f"`{fields[field].path}` has {len(values)} entries for {len(options.items)} items. "
            f"Mend it, or leave it unread with --column {field}=."
        )
    return values


def read_doc_ids(row: Row, options: ItemList, fields: FieldMap) -> list[str]:
    """Items with no ids are known by their names."""
    ids = read_per_item(row, options, fields, "doc_ids")
    return [row.to_text(doc_id, fields["doc_ids"].path) for doc_id in ids] or options.names


def name_passages(row: Row, options: ItemList, fields: FieldMap) -> ItemList:
    """Each passage after its title. A retriever may return a text twice, so copies are numbered."""
    names = options.names
    if titles := read_per_item(row, options, fields, "titles"):
        texts = (row.to_text(title, fields["titles"].path) for title in titles)
        names = [_with_title(title, name) for title, name in zip(texts, names, strict=True)]
    if fields.passages:
        names = _number_copies([name or EMPTY_REPLY for name in names], longer_than=0)
    elif len(names) > 2 and len(set(names)) < len(names):
        names = _number_copies(names, longer_than=_PASSAGE_LENGTH)
    if names == options.names:
        return options
    pairs = zip(options.items, names, strict=True)
    return replace(options, items=tuple(replace(item, name=name) for item, name in pairs))


def _with_title(title: str, text: str) -> str:
    return text if text.startswith(title) else ": ".join(filter(None, (title, text)))


def _number_copies(names: list[str], longer_than: int) -> list[str]:
    distinct, taken, seen = [], set(names), set()
    for name in names:
        copy, number = name, 1
        while name in seen and len(name) > longer_than and copy in taken:
            number += 1
            copy = f"{name} ({number})"
        seen.add(name)
        taken.add(copy)
        distinct.append(copy)
    return distinct
