"""Parse the PATH of `--column FIELD=PATH`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from listbias.errors import InputError
from listbias.inputs.fields import (
    Row,
    column_key,
    columns_of,
    path_steps,
    short_repr,
    similar_column,
)

SPELLINGS = {
    "text": "the item's text",
    "label": "the item's label",
    "letter": "a letter, where A is the first item",
    "0": "a position, where 0 is the first item",
    "1": "a position, where 1 is the first item",
}


@dataclass(frozen=True)
class ColumnSpec:
    """Where a field is read from, and how its answers are written: `PATH,PATH:SPELLING`."""

    paths: tuple[str, ...]
    spelling: str | None = None  # a key of SPELLINGS, or the items' labels, comma-separated

    @classmethod
    def parse(cls, text: str, columns: Collection[str]) -> "ColumnSpec":
        if column_key(text) in columns:
            return cls((column_key(text),))
        listed, _, spelling = (part.strip() for part in text.partition(":"))
        if spelling and spelling not in SPELLINGS and "," not in spelling:
            raise InputError(
                f"{text!r} is no column, and {spelling!r} does not say how answers are written. "
                "After the colon, write 0, 1, letter, label, text, or the labels, as in a,b."
            )
        paths = (path.strip() for path in listed.split(",") if path.strip())
        keys = (column_key(path) if column_key(path) in columns else path for path in paths)
        return cls(tuple(keys), spelling or None)

    def __str__(self) -> str:
        return ",".join(self.paths)


def given_column(rows: Sequence[Row], name: str, text: str) -> ColumnSpec:
    """The column that the user gave for the field `name`, which some row must have."""
    present = columns_of(rows)
    column = ColumnSpec.parse(text, present)
    for path in column.paths:
        if path not in present and all(row.get(path) is None for row in rows):
            hint = similar_column(path, present) or similar_column(name, present) or "PATH"
            raise InputError(
                f"{rows[0].path} has no column {path!r}, only {short_repr(present)}. "
                f"Name the right one, as in --column {name}={hint}."
            )
    return column


def top_level_names(text: str) -> set[str]:
    """The names at the top of a row that `--column FIELD=text` may refer to."""
    paths = text.partition(":")[0].split(",")
    names = {column_key(text), *(path_steps(path)[0] for path in paths)}
    return {name for name in names if name.strip() and not name.isdecimal()}


def describe_spelling(spelling: str) -> str:
    return SPELLINGS.get(spelling, f"one of {spelling}")


def given_labels(spelling: str | None) -> list[str]:
    """The labels in a spelling such as `left,right`. Any other spelling has none."""
    if not spelling or "," not in spelling:
        return []
    return [label.strip() for label in spelling.split(",")]
