"""Pools and cases, read from a user's file."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs import fields
from listbias.inputs.fields import Row, brief, column_key, keyed, near_miss
from listbias.inputs.rows import read_file
from listbias.inputs.tables import Table, read_csv
from listbias.records import Case, Item

MAX_ITEMS = 1000

_POOL = ("item", "name", "description", "group")
_CASES = ("prompt", "items", "correct", "id", "case")
_KNOWN = _POOL + _CASES
_SCHEMAS = ("parameters", "input_schema", "inputschema")  # OpenAI, Anthropic, MCP
_HEADINGS = {
    noun + ending
    for noun in ("item", "name", "tool", "option", "choice", "candidate", "label")
    for ending in ("", "s", "_name")
}
_AS_ARRAY = 'Write the items as a JSON array, like ["a", "b"].'


def read_list(path: Path) -> tuple[Item, ...] | tuple[Case, ...]:
    """The pool or the cases in a file. Rows with their own `items` are cases."""
    rows = _rows(path)
    if not rows:
        raise InputError(f"{path} holds an empty list. Add at least two items, or one case.")
    columns = fields.columns_of(rows)
    return _cases(rows, columns) if _are_cases(columns) else _pool(rows, columns)


def read_item(row: Row, entry: Any) -> Item:
    """An item from a name, an object or a tool definition that stands in `row`."""
    if not isinstance(entry, dict):
        return Item(row.to_text(entry, "item"))
    outer = keyed(row.path, row.place, entry)
    tool = outer.values.get("function") or outer.values.get("custom")
    inner = keyed(row.path, row.place, tool) if isinstance(tool, dict) else outer
    if not (name := inner.text("item") or inner.text("name")):
        raise row.error(f"{brief(entry)} has no `item` or `name`. Add one, or remove the entry.")
    schema = next((inner.values[key] for key in _SCHEMAS if inner.values.get(key)), None)
    parameters = json.dumps(schema, default=float) if isinstance(schema, dict) else None
    return Item(name, inner.text("description"), outer.text("group"), parameters)


def _are_cases(columns: Collection[str]) -> bool:
    signs = len({"prompt", "items", "correct", "picks"}.intersection(columns))
    return signs > 1 or ({"item", "name"}.isdisjoint(columns) and _like_cases(columns))


def _like_cases(columns: Collection[str]) -> bool:
    others = [column for column in columns if column != "item"]
    return bool(near_miss("prompt", others) and near_miss("items", others))


def _rows(path: Path) -> list[Row]:
    known = {*_KNOWN, *_HEADINGS}
    found = read_file(path, known, lambda keys: "tools" not in keys and _are_cases(keys))
    if isinstance(found, str):
        # One known name beside a comma may be a phrase, such as "Name, in full".
        top = found.lstrip().partition("\n")[0]
        hits = {column_key(cell.strip(' "')) for cell in re.split("[,\t;|]", top)} & {*_KNOWN}
        if len(hits) + ("\t" in top) < 2:
            return _lines(path, found)
        found = read_csv(path, found, known)
    return _table(found) if isinstance(found, Table) else found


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


def _table(table: Table) -> list[Row]:
    path, lines = table.path, table.lines
    if not lines:
        return []
    number, header = lines[0]
    names = [column_key(cell) for cell in header]
    if "item" in names or "name" in names or _are_cases(names):
        return table.rows(_KNOWN, short_rows=True)
    top = Row(path, f"line {number}", {})
    first = next(at for at, cell in enumerate(header) if cell.strip())
    if names[first] in ("description", "group"):
        raise top.error("no column is named `item` or `name`. Give the items' column that name.")
    if sum(map(bool, names)) > 1 or names[first] in _HEADINGS:
        top.warn(
            f"read as the header, with the items under {header[first]!r}. "
            "To be sure, head the items' column `item`."
        )
    else:
        top.warn(f"{header[first]!r} is read as an item. If it is a heading, change it to `item`.")
        lines.insert(0, lines[0])
    lines[0] = number, [*header[:first], "item", *header[first + 1 :]]
    return table.rows(_KNOWN, short_rows=True)


def _pool(rows: Sequence[Row], columns: Sequence[str]) -> tuple[Item, ...]:
    if len(rows) > MAX_ITEMS:
        raise rows[MAX_ITEMS].error(_too_long(len(rows)))
    seen: dict[str, Row] = {}
    items = []
    for row in rows:
        items.append(item := read_item(row, row.values))
        if (first := seen.setdefault(item.name, row)) is not row:
            raise row.error(f"{brief(item.name)} repeats {first.place}. Remove or rename one.")
    fields.check_list(rows[0], list(seen), "Give each item its own line or entry.")
    fields.check_spellings(rows, "group")
    _point_out(rows, columns, ("description", "group"))
    if _like_cases(columns):
        rows[0].warn("the rows are read as one pool. Cases need the names `prompt` and `items`.")
    if fields.fold(items[-1].name) in ("total", "totals", "grand total"):
        rows[-1].warn(f"{items[-1].name!r} is read as an item. Remove it if it sums the rows.")
    return tuple(items)


def _cases(rows: Sequence[Row], columns: Sequence[str]) -> tuple[Case, ...]:
    for field in ("prompt", "items"):
        if field not in columns:
            near = near_miss(field, [name for name in columns if name not in _KNOWN])
            remedy = f"Rename {near!r} to {field!r}." if near else f"It has: {', '.join(columns)}."
            raise InputError(f"{rows[0].path} looks like cases, but has no `{field}`. {remedy}")
    delimiter = fields.list_delimiter(rows, "items", _AS_ARRAY)
    seen: dict[str, Row] = {}
    cases = []
    for number, row in enumerate(rows, 1):
        case = _case(row, delimiter)
        cases.append(case := replace(case, id=case.id or str(number)))
        if (first := seen.setdefault(case.id, row)) is not row:
            raise row.error(f"the id {case.id!r} repeats {first.place}. Give each case its own.")
    _point_out(rows, columns, ("correct",))
    return tuple(cases)


def _case(row: Row, delimiter: str | None) -> Case:
    if not (prompt := row.text("prompt")):
        raise row.error("the case has no `prompt`. Add one, or remove the row.")
    items = tuple(read_item(row, entry) for entry in row.entries("items", delimiter))
    names = [item.name for item in items]
    fields.check_list(row, names, _AS_ARRAY)
    if len(items) > MAX_ITEMS:
        raise row.error(_too_long(len(items)))
    correct = fields.correct_item(row, "correct", names)
    return Case(row.text("id") or row.text("case") or "", prompt, items, correct)


def _too_long(count: int) -> str:
    return f"the list has {count:,} items, and the limit is {MAX_ITEMS:,}. Shorten or split it."


def _point_out(rows: Sequence[Row], columns: Sequence[str], optional: Sequence[str]) -> None:
    unread = [column for column in columns if column not in _KNOWN]
    for field in optional:
        fields.point_out(rows, field, field, unread, "give it that name")
