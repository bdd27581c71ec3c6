"""What a file's rows are: a pool or cases, under a header or not, with one question or several."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

from listbias.inputs.arrays import parse_nested
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names
from listbias.inputs.guess.columns import given_columns, top_level_names, warn_of_unread
from listbias.inputs.guess.shape import Shape
from listbias.inputs.read.files import Expected
from listbias.inputs.read.tables import header_names, under_header
from listbias.inputs.rows import Row, column_key, columns_of, fold, short_repr, to_row
from listbias.records import Item

CASE_FIELDS = (
    "prompt",
    "items",
    "correct",
    "id",
    "relevance",
    "doc_ids",
    "titles",
    "group",
    "groups",
    "raters",
)
POOL_FIELDS = ("item", "description", "group")
_OWN_NAMES = {"prompt", "items", "correct", "id", *POOL_FIELDS, "name", "case"}
_MARKUP = re.compile(r"([-*•]|#+|//|\d+[.)])\s|.*\t|.*:$|(item|name|tool|option)s?([,;]|$)", re.I)
ANSWERS = Expected(lambda cells: len(names.case_fields_named(cells)), lambda keys: "id" in keys)
_CASES_HINT = "If they are cases, pass --items FILE or --column items=PATH."


def expected_list(flags: Mapping[str, str], as_cases: bool) -> Expected:
    """`as_cases` is true if the user's flags say that the file holds cases."""
    given = top_level_names(flags.values())

    def count_known(cells: set[str]) -> int:
        # A published name counts only beside another, as one alone may well be an item.
        count = len(cells & (_OWN_NAMES | given) | set(filter(names.HEADING.fullmatch, cells)))
        parts = len(names.case_fields_named(cells))
        return count + parts if parts > 1 else count

    def is_row(keys: Collection[str]) -> bool:
        if as_cases:
            return "prompt" in names.case_fields_named(keys) or not given.isdisjoint(keys)
        return "tools" not in keys and _named_as_cases(keys)

    return Expected(count_known, is_row, ["task_prefix"], may_be_lines=not as_cases)


def named_answers(rows: Sequence[Row]) -> list[Row]:
    has_header = names.case_fields_named(header_names(rows))
    return under_header(rows, (), short_rows=False) if has_header else list(rows)


def named_rows(
    rows: Sequence[Row], flags: Mapping[str, str], shared: Sequence[Item]
) -> tuple[list[Row], dict[str, str]]:
    """The rows under any header, and the flags, with those that a table with no header needs."""
    header = header_names(rows)
    given = top_level_names(flags.values())
    by_number = any(flags.values()) and not given
    if header and "item" not in header and ((guess := _headerless(rows, shared)) or by_number):
        return list(rows), {**guess, **flags}
    if len(header) == 1 and not flags and not _is_heading(header[0], rows):
        rows[0].warn(
            f"{rows[0].get('1')!r} is read as an item. If it is a heading, change it to `item`."
        )
        return list(rows), {"item": "1"}
    published = len(names.case_fields_named(header)) > 1 and not {"prompt", "items"} <= set(header)
    named = under_header(rows, _OWN_NAMES, short_rows=not published or "item" in header)
    return [question for row in named for question in _unnest(row, given)], dict(flags)


def _is_heading(name: str, rows: Sequence[Row]) -> bool:
    """A single column's first row is a heading by its name, or if it alone has no `${...}`."""
    first, *rest = ("${" in str(row.get("1")) for row in rows)
    return bool(names.HEADING.fullmatch(name)) or (bool(rest) and all(rest) and not first)


def _headerless(rows: Sequence[Row], shared: Sequence[Item]) -> dict[str, str]:
    """A table has no header if its first row holds an answer, as the rows below it do."""
    head = [[fold(str(cell)) for cell in row.values.values()] for row in rows[:50]]
    width = max((at for at, cell in enumerate(head[0], 1) if cell), default=0)
    if shared:
        is_answer = width == 2 and head[0][1] in {fold(item.name) for item in shared}
        return {"prompt": "1", "correct": "2"} if is_answer else {}
    head = [cells for cells in head if len(cells) >= width]
    prompt = 1 if any(re.search(r"\D", cells[0]) for cells in head) else 2  # after a row's number
    for at in range(width - 1, prompt + 1, -1):
        answers = set(ascii_lowercase[: at - prompt])
        if at == width - 1:  # a digit is too common a value to count in any other column
            answers.update(str(number) for number in range(at))
        if head[0][at] in answers and 10 * sum(row[at] in answers for row in head) >= 9 * len(head):
            items = ",".join(map(str, range(prompt + 1, at + 1)))
            return {"prompt": str(prompt), "items": items, "correct": str(at + 1)}
    return {}


def _unnest(row: Row, given: Collection[str]) -> list[Row]:
    """A row for each question, where one row holds a passage and several questions about it."""
    lists = {
        key: v for key, value in row.values.items() if isinstance(v := parse_nested(value), list)
    }
    for key, entries in lists.items():
        if key == "questions" and all(isinstance(entry, str) for entry in entries):
            beside = {k: v for k, v in lists.items() if len(v) == len(entries) and k != key}
            entries = [
                {"question": question} | {k: v[at] for k, v in beside.items()}
                for at, question in enumerate(entries)
            ]
        if key in given or not entries or not isinstance(entries[0], dict):
            continue
        if "question" in map(column_key, entries[0]):
            outer = {("passage" if k == "1" else k): v for k, v in row.values.items() if k != key}
            inner = (
                to_row(row.path, f"{row.place}, question {at}", e)
                for at, e in enumerate(entries, 1)
            )
            return [replace(one, values={**outer, **one.values}) for one in inner]
    return [row]


def _named_as_cases(columns: Collection[str]) -> bool:
    if len({"prompt", "items", "correct", "picks"}.intersection(columns)) > 1:
        return True
    parts = names.case_fields_named(columns) if {"item", "name"}.isdisjoint(columns) else set()
    return "prompt" in parts and not parts.isdisjoint({"items", "correct"})


def are_cases(rows: Sequence[Row], is_table: bool) -> bool:
    # A stray value among objects is read as an `item`, and must not make a pool of the file.
    objects = [row for row in rows if row.values.keys() != {"item"}]
    if 2 * len(objects) <= len(rows):
        return False
    shape = Shape(objects)
    if _named_as_cases(shape.columns) or not {"item", "name"}.isdisjoint(shape.columns):
        return _named_as_cases(shape.columns)
    prompt, items = shape.prompt(()), shape.items()[0].paths
    if not items:
        return shape.lists_options(prompt)
    # Any table can be a pool, so it needs more than a column of lists to be cases.
    return bool(prompt.paths) or not is_table or len(items) > 1


def guess_pool(
    rows: Sequence[Row], flags: Mapping[str, str], is_table: bool, attributes: Iterable[str]
) -> FieldMap:
    """`attributes` are the columns that will be read as such."""
    columns, given = columns_of(rows), given_columns(rows, flags)
    if columns == ["key", "value"] and not is_table and not flags:
        return FieldMap({"item": Column(("key",)), "description": Column(("value",))})
    if columns and {"item", "name", "function", "custom"}.isdisjoint([*columns, *given]):
        has_answers = any("answer" in name for name in columns)
        if not is_table or has_answers or columns[0] in POOL_FIELDS:
            raise rows[0].error(
                f"there is no `item` or `name` among {short_repr(columns)}. "
                f"Name the items' column with --column item=PATH. {_CASES_HINT}"
            )
        given["item"] = Column((columns[0],))
        rows[0].warn(
            f"the rows are read as one pool, with the items under {columns[0]!r}. "
            f"To be sure, head the items' column `item`. {_CASES_HINT}"
        )
    elif {"prompt", "items"} <= names.case_fields_named(columns):
        rows[0].warn(f"the rows are read as one pool. {_CASES_HINT}")
    read = {*_OWN_NAMES, *attributes, *FieldMap(given).paths()}
    unread = [name for name in columns if name not in read]
    warn_of_unread(rows, [field for field in POOL_FIELDS[1:] if field not in given], unread)
    lines = rows if columns == ["item"] and not is_table else []
    if marked := [row for row in lines if _MARKUP.match(str(row.get("item")).strip())]:
        marked[0].warn(f"{short_repr(marked[0].get('item'))} is read as an item, as typed.")
    if fold(last := str(rows[-1].get("item"))) in ("total", "totals", "grand total"):
        rows[-1].warn(f"{last!r} is read as an item. Remove it if it sums the rows.")
    return FieldMap(given)
