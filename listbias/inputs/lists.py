"""Pools and cases, read from a user's file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from listbias.errors import InputError, unknown
from listbias.inputs import fields
from listbias.inputs.arrays import nested
from listbias.inputs.cases import FIELDS, read_cases
from listbias.inputs.columns import given_column, top_names
from listbias.inputs.fields import Row, brief, column_key, fold, near_miss
from listbias.inputs.items import MAX_ITEMS, item_of, read_item, too_long
from listbias.inputs.pins import pin, without_lettered
from listbias.inputs.rows import read_file
from listbias.inputs.shapes import Shape, are_written, parts_named
from listbias.inputs.tables import Table, read_csv
from listbias.inputs.text import read_text
from listbias.records import Case, Item

__all__ = ["MAX_ITEMS", "item_of", "read_item", "read_list"]

_POOL = ("item", "description", "group")
_KNOWN = {*_POOL, "name", *FIELDS, "case"}
_HEADINGS = {
    noun + ending
    for noun in ("item", "name", "tool", "option", "choice", "candidate", "label")
    for ending in ("", "s", "_name")
}
_AS_CASES = "If they are cases, pass --items FILE or --column items=PATH."


def read_list(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    items: Path | None = None,
    answers: Path | None = None,
    pinned: Sequence[str] = (),
) -> tuple[Item, ...] | tuple[Case, ...]:
    """The pool or the cases in a file. Rows with a prompt and items of their own are cases.

    `columns` gives the path of a field, as in `{"prompt": "question.stem"}`. `items` is one list
    for every case, `answers` holds right answers by id, and the `pinned` items keep their place.
    """
    given = {name.strip().lower(): text for name, text in (columns or {}).items()}
    shared = _shared_list(items) if items else None
    told = bool(shared or answers or given.keys() & FIELDS)
    for name in given.keys() - (FIELDS if told else _POOL):
        raise unknown("field", name, FIELDS if told else (*FIELDS, *_POOL))
    found = _read(path, told, given.values())
    if isinstance(found, Table):
        if (guess := _headerless(found, given, shared)) is not None:
            found, given, told = found.numbered(), guess | given, True
        rows = found.rows(_KNOWN, short_rows={"prompt", "items"} <= set(found.names))
    else:
        rows = found
    if told or (
        rows and given.keys().isdisjoint(_POOL) and _hold_cases(rows, isinstance(found, Table))
    ):
        cases = without_lettered(path, read_cases(_filled(path, rows), given, shared, answers))
        lists = pin(path, [case.items for case in cases], pinned)
        return tuple(replace(case, items=one) for case, one in zip(cases, lists, strict=True))
    if isinstance(found, Table):
        rows = found.rows(_KNOWN, short_rows=True) if "item" in given else _pool_rows(found)
    elif len(rows) == 1 and not given and _describes(rows[0].values):
        return pin(path, [_shared_list(path)], pinned)[0]
    return pin(path, [_pool(_filled(path, rows), given)], pinned)[0]


def _describes(entry: Mapping[str, object]) -> bool:
    """Whether a lone object maps names to descriptions, and is not itself an item or a case."""
    texts = all(isinstance(value, str) for value in entry.values())
    return texts and len(entry) > 1 and _KNOWN.isdisjoint(entry) and not parts_named(entry)


def _filled(path: Path, rows: list[Row]) -> list[Row]:
    if not rows:
        raise InputError(f"{path} holds an empty list. Add at least two items, or one case.")
    return rows


def _shared_list(path: Path) -> tuple[Item, ...]:
    found = _read(path, told=False)
    rows = _filled(path, _pool_rows(found) if isinstance(found, Table) else found)
    mapping = nested(read_text(path)) if len(rows) == 1 and path.suffix == ".json" else None
    if isinstance(mapping, dict):
        # {"0": name, ...} or {name: description, ...}
        if mapping.keys() == set(map(str, range(len(mapping)))):
            entries = [{"item": mapping[key]} for key in sorted(mapping, key=int)]
        else:
            entries = [{"item": name, "description": text} for name, text in mapping.items()]
        rows = [Row(path, f"entry {at}", entry) for at, entry in enumerate(entries, 1)]
    return _pool(rows, {})


def _read(path: Path, told: bool, given: Collection[str] = ()) -> list[Row] | Table:
    """The file's rows or table. `told` says that the user has called it a file of cases."""
    tops = set().union(*map(top_names, given))

    def known(names: set[str]) -> int:
        # A published name counts only beside another, as one alone may well be an item.
        parts = len(parts_named(names))
        return len(names & (_KNOWN | _HEADINGS | tops)) + parts * (parts > 1)

    def is_case(keys: Collection[str]) -> bool:
        parts = parts_named(keys)
        if told:
            return "prompt" in parts or not tops.isdisjoint(keys)
        published = {"prompt", "correct"} <= parts and "name" not in keys
        return "tools" not in keys and (_named_as_cases(keys) or published)

    found = read_file(path, known, is_case)
    if not isinstance(found, str):
        return found
    # One known name beside a comma may be a phrase, such as "Name, in full".
    top = found.lstrip().partition("\n")[0]
    names = {column_key(cell.strip(' "')) for cell in re.split("[,\t;|]", top)}
    published = len(names) > 2 and len(parts_named(names)) > 1
    if told or published or len(names & _KNOWN) + ("\t" in top) > 1:
        return read_csv(path, found, known)
    return _lines(path, found)


def _named_as_cases(columns: Collection[str]) -> bool:
    signs = len({"prompt", "items", "correct", "picks"}.intersection(columns))
    return signs > 1 or ({"item", "name"}.isdisjoint(columns) and _like_cases(columns))


def _like_cases(columns: Collection[str]) -> bool:
    others = [name for name in columns if name != "item"]
    return bool(near_miss("prompt", others) and near_miss("items", others))


def _hold_cases(rows: Sequence[Row], table: bool) -> bool:
    # A stray value among objects is read as an `item`, and must not make a pool of the file.
    objects = [row for row in rows if row.values.keys() != {"item"}]
    if 2 * len(objects) <= len(rows):
        return False
    shape = Shape(objects)
    if _named_as_cases(shape.columns):
        return True
    if not {"item", "name"}.isdisjoint(shape.columns):
        return False
    # Any table can be a pool, so it needs more than a column of lists to be cases.
    judged = are_written(shape.columns) and parts_named(shape.columns) & {"items", "correct"}
    return bool((not table or judged or shape.prompt(()).paths) and shape.items()[0])


def _headerless(
    table: Table, given: Mapping[str, str], shared: tuple[Item, ...] | None
) -> dict[str, str] | None:
    """The columns of a table whose first row holds an answer, as the rows below it do."""
    if not table.lines or "item" in table.names:
        return None
    width = len(table.numbered().names)
    head = [[fold(cell) for cell in cells] for _, cells in table.lines[:50] if len(cells) >= width]
    if shared and width == 2 and head[0][1] in {fold(item.name) for item in shared}:
        return {"prompt": "1", "correct": "2"}
    for at in range(width - 1, 2, -1) if not shared else ():
        # A digit is too common a value to count anywhere but at the end.
        marks = {*ascii_lowercase[: at - 1], *map(str, range(at if at == width - 1 else 0))}
        if head[0][at] in marks and 10 * sum(row[at] in marks for row in head) >= 9 * len(head):
            items = ",".join(map(str, range(2, at + 1)))
            return {"prompt": "1", "items": items, "correct": str(at + 1)}
    by_number = given and all(re.fullmatch(r"[\d, ]*(:.*)?", text) for text in given.values())
    return {} if by_number and any(given.values()) else None


def _lines(path: Path, text: str) -> list[Row]:
    rows = [
        Row(path, f"line {number}", {"item": line})
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    for row in rows:
        line = row.values["item"].strip()
        heading = row is rows[0] and column_key(re.split("[,;]", line)[0]) in _HEADINGS
        if heading or re.match(r"([-*•]|#+|//|\d+[.)])\s|.*\t|.*:$", line):
            row.warn(f"{brief(line)} is read as an item, as typed. So is every other line.")
            break
    return rows


def _pool_rows(table: Table) -> list[Row]:
    path, lines, names = table.path, list(table.lines), table.names
    if not lines or "item" in names or "name" in names:
        return table.rows(_KNOWN, short_rows=True)
    number, header = lines[0]
    top = Row(path, f"line {number}", {})
    first = next(at for at, cell in enumerate(header) if cell.strip())
    if names[first] in ("description", "group"):
        raise top.error("no column is named `item` or `name`. Give the items' column that name.")
    if sum(map(bool, names)) > 1 or names[first] in _HEADINGS:
        hint = f" {_AS_CASES}" if len(names) > 3 or "prompt" in parts_named(names) else ""
        top.warn(
            f"read as the header, with the items under {header[first]!r}. "
            f"To be sure, head the items' column `item`.{hint}"
        )
    else:
        top.warn(f"{header[first]!r} is read as an item. If it is a heading, change it to `item`.")
        lines.insert(0, lines[0])
    lines[0] = number, [*header[:first], "item", *header[first + 1 :]]
    return Table(path, lines).rows(_KNOWN, short_rows=True)


def _pool(rows: Sequence[Row], given: Mapping[str, str]) -> tuple[Item, ...]:
    fields.check_parsed(rows)
    if paths := {name: str(given_column(rows, name, text)) for name, text in given.items()}:
        rows = [
            replace(row, values={**row.values, **{k: row.get(v) for k, v in paths.items()}})
            for row in rows
        ]
    columns = fields.columns_of(rows)
    if {"item", "name", "function", "custom"}.isdisjoint(columns):
        raise rows[0].error(
            f"there is no `item` or `name` among {brief(columns)}. Name the items' column with "
            f"--column item=PATH. {_AS_CASES}"
        )
    if len(rows) > MAX_ITEMS:
        hint = f" {_AS_CASES}" if len(columns) > 1 else ""
        raise rows[MAX_ITEMS].error(too_long(len(rows)) + hint)
    seen: dict[str, Row] = {}
    items = []
    for row in rows:
        items.append(item := read_item(row, row.values))
        if (first := seen.setdefault(item.name, row)) is not row:
            raise row.error(f"{brief(item.name)} repeats {first.place}. Remove or rename one.")
    fields.check_list(rows[0], list(seen), "Give each item its own line or entry.")
    fields.check_spellings(rows, "group")
    unread = [name for name in columns if name not in _KNOWN]
    for field in ("description", "group"):
        fields.point_out(rows, field, field, unread, "pass --column {}={}")
    if _like_cases(columns):
        rows[0].warn(f"the rows are read as one pool. {_AS_CASES}")
    if fold(items[-1].name) in ("total", "totals", "grand total"):
        rows[-1].warn(f"{items[-1].name!r} is read as an item. Remove it if it sums the rows.")
    return tuple(items)
