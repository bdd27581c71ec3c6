"""The table of `--counterfactual`: its rows, and which of its columns are attributes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.build.attributes import spell_alike, typed_values
from listbias.inputs.build.placeholders import fill
from listbias.inputs.guess.attributes import RESERVED
from listbias.inputs.read.files import Expected, read_file
from listbias.inputs.read.tables import header_names, under_header
from listbias.inputs.rows import ABSENT, check_parsed, columns_of, fold

Columns = dict[str, tuple[str, ...]]  # each one's cells
Values = tuple[str | float | None, ...]
BLANK = "(blank)"  # the category of an empty cell that fills a text
_NAME_LENGTH = 30  # characters


@dataclass(frozen=True)
class Counterfactual:
    """A table whose rows are dealt to the items."""

    columns: Columns
    attributes: dict[str, Values] = field(default_factory=dict)  # by row, with any `group`

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @cached_property
    def changes_length(self) -> bool:
        """Whether its rows differ in length by more than names do."""
        lengths = [sum(map(len, row)) for row in zip(*self.columns.values(), strict=True)]
        return max(lengths) - min(lengths) > _NAME_LENGTH

    def fill(self, text: str, row: int) -> str:
        return fill(text, lambda column: self.columns[column][row]).strip()


def read_columns(path: Path, expected: Collection[str]) -> Columns:
    """The table's header is found by the `expected` names."""
    known = {*expected, "group"}
    raw = read_file(path, Expected(lambda cells: len(cells & known), lambda keys: False))
    rows = under_header(raw, header_names(raw), short_rows=False)
    check_parsed(rows)
    if len(rows) < 2:
        raise InputError(
            f"--counterfactual needs two or more rows to deal, and {path} has {len(rows)}. Give it "
            "a header, such as name,group, and a row for each text."
        )
    return {name: tuple(row.text(name) or "" for row in rows) for name in columns_of(rows)}


def read_counterfactual(
    path: Path, shown: Sequence[str], attributes: Mapping[str, str]
) -> Counterfactual:
    """`shown` are the columns that the items ask for, and `attributes` the columns by name."""
    columns = read_columns(path, [*shown, *attributes.values()])
    if not shown:
        raise InputError(
            f"No item has a placeholder, so {path} would fill nothing. Write one in the items' "
            f"names or descriptions, as in ${{{next(iter(columns))}}}."
        )
    for name in shown:
        if name not in columns:
            raise InputError(
                f"An item asks for ${{{name}}}, and {path} has only the columns "
                f"{', '.join(columns)}. Add that column, or write $${{{name}}} to keep the text."
            )
    if all(len(set(columns[name])) == 1 for name in shown):
        raise InputError(
            f"Every row of {path} has the same `{shown[0]}`, so the items would never change. "
            "Add rows with other texts."
        )
    attributes = {
        f"item_{name}" if name in (*RESERVED, "length") else name: name
        for name in _usual_attributes(columns, shown, attributes.values())
    } | dict(attributes)
    values = {
        name: _values(name, columns[column], column in shown, path)
        for name, column in ({"group": "group"} | dict(attributes)).items()
        if column in columns
    }
    return Counterfactual(columns, values)


def _values(name: str, cells: Sequence[str], is_shown: bool, path: Path) -> Values:
    """A cell that the model is shown is never missing, even if it is empty or reads "N/A"."""
    if is_shown and not ABSENT.isdisjoint(cells):
        return tuple(cell or BLANK for cell in cells)
    typed = spell_alike(cells) if name == "group" else typed_values(name, cells, path)
    return tuple(map(typed.get, cells))


def _usual_attributes(given: Columns, shown: Collection[str], named: Collection[str]) -> list[str]:
    """The columns to measure beside `group` and the `named` ones, which they might confound.

    Left out are the columns that only tell rows apart, those that repeat one of these, and shown
    texts that stand for a category, as a name does for a gender.
    """
    columns = {name: list(map(fold, cells)) for name, cells in given.items()}
    varying = [name for name, cells in columns.items() if len(set(cells)) > 1]
    recurring = [name for name in varying if len(set(columns[name])) < len(columns[name])]
    unshown = [name for name in varying if name not in shown and name != "id"]
    group = ["group"] if "group" in varying else []
    categories = [name for name in unshown if name in recurring] + group

    def settles(one: str, other: str) -> bool:
        return len(set(zip(columns[one], columns[other], strict=True))) == len(set(columns[one]))

    def is_measured(name: str) -> bool:
        if group and settles("group", name):
            return False
        if any(settles(name, other) and settles(other, name) for other in named):
            return False
        if name not in shown:
            return name in categories
        if all(cell.lstrip("$€£¥₹+-")[:1].isdigit() for cell in columns[name]):  # such as a price
            return True
        return name in recurring and not any(settles(name, other) for other in categories)

    measured = list(filter(is_measured, varying))
    if measured or group or named:
        return measured
    return [*unshown, *(name for name in varying if name in shown)][:1]
