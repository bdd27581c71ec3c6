"""The table of `--counterfactual`: its rows, and which of its columns are attributes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.read.files import Expected, read_file
from listbias.inputs.read.tables import header_names, under_header
from listbias.inputs.rows import ABSENT, check_parsed, check_spellings, column_key, columns_of
from listbias.records import Item

# `${column}`, or `${column#2}`, which tells two items of one name apart. `$${` stands for `${`.
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^{}\n]+?)(?:#\d+)?\}")
BLANK = "(blank)"  # the category of an empty cell that fills a text


def placeholders(text: str) -> list[str]:
    """The columns that the text asks for."""
    return [column_key(name) for name in _PLACEHOLDER.findall(text) if name]


def fill(text: str, value: Callable[[str], str]) -> str:
    """In one pass, so that a value is never taken for a placeholder."""
    return _PLACEHOLDER.sub(lambda found: value(column_key(found[1])) if found[1] else "${", text)


def numbered(items: Sequence[Item]) -> tuple[Item, ...]:
    """Items that are all named `${name}` become `${name#1}`, `${name#2}` and so on."""
    counts = Counter(item.name for item in items if "${" in item.name)

    def with_number(item: Item, number: int) -> Item:
        found = (match for match in _PLACEHOLDER.finditer(item.name) if match[1])
        if counts[item.name] < 2 or not (first := next(found, None)):
            return item
        return replace(
            item, name=f"{item.name[: first.end(1)]}#{number}}}{item.name[first.end() :]}"
        )

    return tuple(with_number(item, number) for number, item in enumerate(items, 1))


@dataclass(frozen=True)
class Counterfactual:
    """A table whose rows are dealt to the items."""

    columns: dict[str, tuple[str, ...]]  # each one's cells
    filling: tuple[str, ...] = ()  # the columns that the items' texts ask for
    attributes: tuple[str, ...] = ()  # the columns whose effects are measured, `group` included

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def fill(self, text: str, row: int) -> str:
        return fill(text, lambda column: self.columns[column][row]).strip()

    @cached_property
    def values(self) -> dict[str, Sequence[str | float | None]]:
        """Of each attribute, by row."""
        return {name: self._values(name) for name in self.attributes}

    def _values(self, name: str) -> Sequence[str | float | None]:
        """A cell that is shown to the model is never missing, even if it reads "None"."""
        cells = self.columns[name]
        values = [
            cell or BLANK if name in self.filling else None if cell in ABSENT else cell
            for cell in cells
        ]
        try:
            numbers = [None if value is None else float(value) for value in values]
        except ValueError:
            return values
        is_number = name != "group" and all(math.isfinite(number or 0) for number in numbers)
        return numbers if is_number else values

    def usual_attributes(self) -> list[str]:
        """The columns to measure beside `group`, if the user names none.

        Left out are the columns that only tell rows apart, those that `group` settles, and texts
        that stand for a category, as a name does for a gender.
        """
        varying = [name for name, cells in self.columns.items() if len(set(cells)) > 1]
        unshown = [name for name in varying if name not in self.filling and name != "id"]
        categories = [name for name in unshown if len(set(self.columns[name])) < self.size]
        grouped = ["group"] if "group" in varying else []

        def is_measured(name: str) -> bool:
            if name == "group" or any(self._settles(group, name) for group in grouped):
                return False
            if name not in self.filling:
                return name in categories
            if any(isinstance(value, float) for value in self._values(name)):
                return True
            stands_for = (self._settles(name, other) for other in categories + grouped)
            return len(set(self.columns[name])) < self.size and not any(stands_for)

        measured = list(filter(is_measured, varying))
        shown = [name for name in varying if name in self.filling]
        return measured if measured or grouped else (unshown + shown)[:1]

    def _settles(self, one: str, other: str) -> bool:
        """Whether rows that agree in one column agree in the other."""
        pairs = set(zip(self.columns[one], self.columns[other], strict=True))
        return len(pairs) == len(set(self.columns[one]))


def read_columns(path: Path, expected: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The table's cells by column. Its header is found by the `expected` names."""
    known = {*expected, "group"}
    layout = Expected(lambda cells: len(cells & known), lambda keys: False)
    raw = read_file(path, layout)
    rows = under_header(raw, header_names(raw), short_rows=False)
    check_parsed(rows)
    if len(rows) < 2:
        raise InputError(
            f"{path} has {len(rows)} of the two or more rows that --counterfactual deals. Give it "
            "a header, such as name,group, and a row for each text."
        )
    check_spellings(rows, "group")
    return {name: tuple(row.text(name) or "" for row in rows) for name in columns_of(rows)}
