"""Pools and cases, read from a user's file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from listbias.errors import InputError, unknown
from listbias.inputs import fields
from listbias.inputs.arrays import parse_nested
from listbias.inputs.cases import FIELDS, read_cases
from listbias.inputs.columns import given_column, top_level_names
from listbias.inputs.fields import Row, column_key, fold, short_repr, similar_column
from listbias.inputs.items import MAX_ITEMS, read_item, too_long_message
from listbias.inputs.pins import drop_letter_references, pin
from listbias.inputs.rows import read_file
from listbias.inputs.shapes import Shape, are_whole_replies, case_fields_named
from listbias.inputs.tables import FileTable, read_csv
from listbias.inputs.text import read_text
from listbias.records import Case, Item

_POOL_FIELDS = ("item", "description", "group")
_KNOWN_COLUMNS = {*_POOL_FIELDS, "name", *FIELDS, "case"}
_HEADINGS = {
    noun + ending
    for noun in ("item", "name", "tool", "option", "choice", "candidate", "label")
    for ending in ("", "s", "_name")
}
_CASES_HINT = "If they are cases, pass --items FILE or --column items=PATH."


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
    shared = _read_shared_list(items) if items else None
    as_cases = bool(shared or answers or given.keys() & FIELDS)
    for name in given.keys() - (FIELDS if as_cases else _POOL_FIELDS):
        raise unknown("field", name, FIELDS if as_cases else (*FIELDS, *_POOL_FIELDS))
    content = _read_content(path, as_cases, given.values())
    if isinstance(content, FileTable):
        if (guess := _guess_headerless_columns(content, given, shared)) is not None:
            content, given, as_cases = content.numbered(), guess | given, True
        rows = content.rows(_KNOWN_COLUMNS, short_rows={"prompt", "items"} <= set(content.names))
    else:
        rows = content
    if not as_cases and rows and given.keys().isdisjoint(_POOL_FIELDS):
        as_cases = _rows_are_cases(rows, isinstance(content, FileTable))
    if as_cases:
        cases = drop_letter_references(
            path, read_cases(_require_rows(path, rows), given, shared, answers)
        )
        lists = pin(path, [case.items for case in cases], pinned)
        return tuple(
            replace(case, items=case_items) for case, case_items in zip(cases, lists, strict=True)
        )
    if isinstance(content, FileTable):
        rows = (
            content.rows(_KNOWN_COLUMNS, short_rows=True)
            if "item" in given
            else _pool_rows(content)
        )
    elif len(rows) == 1 and not given and _is_name_mapping(rows[0].values):
        return pin(path, [_read_shared_list(path)], pinned)[0]
    return pin(path, [_read_pool(_require_rows(path, rows), given)], pinned)[0]


def _is_name_mapping(entry: Mapping[str, object]) -> bool:
    """Whether a lone object maps names to descriptions, and is not itself an item or a case."""
    texts = all(isinstance(value, str) for value in entry.values())
    return (
        texts
        and len(entry) > 1
        and _KNOWN_COLUMNS.isdisjoint(entry)
        and not case_fields_named(entry)
    )


def _require_rows(path: Path, rows: list[Row]) -> list[Row]:
    if not rows:
        raise InputError(f"{path} holds an empty list. Add at least two items, or one case.")
    return rows


def _read_shared_list(path: Path) -> tuple[Item, ...]:
    content = _read_content(path, as_cases=False)
    rows = _require_rows(path, _pool_rows(content) if isinstance(content, FileTable) else content)
    mapping = parse_nested(read_text(path)) if len(rows) == 1 and path.suffix == ".json" else None
    if isinstance(mapping, dict):
        # {"0": name, ...} or {name: description, ...}
        if mapping.keys() == set(map(str, range(len(mapping)))):
            entries = [{"item": mapping[key]} for key in sorted(mapping, key=int)]
        else:
            entries = [{"item": name, "description": text} for name, text in mapping.items()]
        rows = [Row(path, f"entry {at}", entry) for at, entry in enumerate(entries, 1)]
    return _read_pool(rows, {})


def _read_content(path: Path, as_cases: bool, given: Collection[str] = ()) -> list[Row] | FileTable:
    """The file's rows or table. `as_cases` is true if the user's flags say it holds cases."""
    given_names = set().union(*map(top_level_names, given))

    def count_known(names: set[str]) -> int:
        # A published name counts only beside another, as one alone may well be an item.
        count = len(names & (_KNOWN_COLUMNS | _HEADINGS | given_names))
        parts = len(case_fields_named(names))
        return count + parts if parts > 1 else count

    def is_case(keys: Collection[str]) -> bool:
        parts = case_fields_named(keys)
        if as_cases:
            return "prompt" in parts or not given_names.isdisjoint(keys)
        published = {"prompt", "correct"} <= parts and "name" not in keys
        return "tools" not in keys and (_named_as_cases(keys) or published)

    content = read_file(path, count_known, is_case)
    if not isinstance(content, str):
        return content
    # One known name beside a comma may be a phrase, such as "Name, in full".
    first_line = content.lstrip().partition("\n")[0]
    names = {column_key(cell.strip(' "')) for cell in re.split("[,\t;|]", first_line)}
    published = len(names) > 2 and len(case_fields_named(names)) > 1
    names_needed = 1 if "\t" in first_line else 2
    if as_cases or published or len(names & _KNOWN_COLUMNS) >= names_needed:
        return read_csv(path, content, count_known)
    return _rows_from_lines(path, content)


def _named_as_cases(columns: Collection[str]) -> bool:
    signs = len({"prompt", "items", "correct", "picks"}.intersection(columns))
    return signs > 1 or ({"item", "name"}.isdisjoint(columns) and _resemble_case_columns(columns))


def _resemble_case_columns(columns: Collection[str]) -> bool:
    others = [name for name in columns if name != "item"]
    return bool(similar_column("prompt", others) and similar_column("items", others))


def _rows_are_cases(rows: Sequence[Row], is_table: bool) -> bool:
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
    judged = are_whole_replies(shape.columns) and case_fields_named(shape.columns) & {
        "items",
        "correct",
    }
    return bool((not is_table or judged or shape.prompt(()).paths) and shape.items()[0])


def _guess_headerless_columns(
    table: FileTable, given: Mapping[str, str], shared: tuple[Item, ...] | None
) -> dict[str, str] | None:
    """Guess the columns of a table without a header. None if it seems to have a header.

    A table has no header if its first row holds an answer, as the rows below it do.
    """
    if not table.lines or "item" in table.names:
        return None
    width = len(table.numbered().names)
    head = [[fold(cell) for cell in cells] for _, cells in table.lines[:50] if len(cells) >= width]
    if shared and width == 2 and head[0][1] in {fold(item.name) for item in shared}:
        return {"prompt": "1", "correct": "2"}
    answer_columns = () if shared else range(width - 1, 2, -1)
    for at in answer_columns:
        valid_answers = set(ascii_lowercase[: at - 1])
        if at == width - 1:  # a digit is too common a value to count in any other column
            valid_answers.update(str(number) for number in range(at))
        matching = sum(row[at] in valid_answers for row in head)
        if head[0][at] in valid_answers and 10 * matching >= 9 * len(head):
            items = ",".join(map(str, range(2, at + 1)))
            return {"prompt": "1", "items": items, "correct": str(at + 1)}
    by_number = given and all(re.fullmatch(r"[\d, ]*(:.*)?", text) for text in given.values())
    return {} if by_number and any(given.values()) else None


def _rows_from_lines(path: Path, text: str) -> list[Row]:
    rows = [
        Row(path, f"line {number}", {"item": line})
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    for row in rows:
        line = row.values["item"].strip()
        heading = row is rows[0] and column_key(re.split("[,;]", line)[0]) in _HEADINGS
        if heading or re.match(r"([-*•]|#+|//|\d+[.)])\s|.*\t|.*:$", line):
            row.warn(f"{short_repr(line)} is read as an item, as typed. So is every other line.")
            break
    return rows


def _pool_rows(table: FileTable) -> list[Row]:
    path, lines, names = table.path, list(table.lines), table.names
    if not lines or "item" in names or "name" in names:
        return table.rows(_KNOWN_COLUMNS, short_rows=True)
    number, header = lines[0]
    header_row = Row(path, f"line {number}", {})
    first = next(at for at, cell in enumerate(header) if cell.strip())
    if names[first] in ("description", "group"):
        raise header_row.error(
            "no column is named `item` or `name`. Give the items' column that name."
        )
    if sum(map(bool, names)) > 1 or names[first] in _HEADINGS:
        hint = f" {_CASES_HINT}" if len(names) > 3 or "prompt" in case_fields_named(names) else ""
        header_row.warn(
            f"read as the header, with the items under {header[first]!r}. "
            f"To be sure, head the items' column `item`.{hint}"
        )
    else:
        header_row.warn(
            f"{header[first]!r} is read as an item. If it is a heading, change it to `item`."
        )
        lines.insert(0, lines[0])
    lines[0] = number, [*header[:first], "item", *header[first + 1 :]]
    return FileTable(path, lines).rows(_KNOWN_COLUMNS, short_rows=True)


def _read_pool(rows: Sequence[Row], given: Mapping[str, str]) -> tuple[Item, ...]:
    fields.check_parsed(rows)
    if paths := {name: str(given_column(rows, name, text)) for name, text in given.items()}:
        rows = [
            replace(row, values={**row.values, **{k: row.get(v) for k, v in paths.items()}})
            for row in rows
        ]
    columns = fields.columns_of(rows)
    if {"item", "name", "function", "custom"}.isdisjoint(columns):
        raise rows[0].error(
            f"there is no `item` or `name` among {short_repr(columns)}. "
            f"Name the items' column with --column item=PATH. {_CASES_HINT}"
        )
    if len(rows) > MAX_ITEMS:
        hint = f" {_CASES_HINT}" if len(columns) > 1 else ""
        raise rows[MAX_ITEMS].error(too_long_message(len(rows)) + hint)
    seen: dict[str, Row] = {}
    items = []
    for row in rows:
        item = read_item(row, row.values)
        items.append(item)
        if (earlier := seen.setdefault(item.name, row)) is not row:
            raise row.error(
                f"{short_repr(item.name)} repeats {earlier.place}. Remove or rename one."
            )
    fields.check_list(rows[0], list(seen), "Give each item its own line or entry.")
    fields.check_spellings(rows, "group")
    unread = [name for name in columns if name not in _KNOWN_COLUMNS]
    for field in ("description", "group"):
        fields.warn_of_unread_column(rows, field, field, unread, "pass --column {}={}")
    if _resemble_case_columns(columns):
        rows[0].warn(f"the rows are read as one pool. {_CASES_HINT}")
    if fold(items[-1].name) in ("total", "totals", "grand total"):
        rows[-1].warn(f"{items[-1].name!r} is read as an item. Remove it if it sums the rows.")
    return tuple(items)
