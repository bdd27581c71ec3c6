"""Where each field stands in a file's rows, as `--column FIELD=PATH` gives it."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field

from listbias.errors import InputError
from listbias.inputs.rows import column_key

SPELLINGS = {
    "text": "the item's text",
    "label": "the item's label",
    "letter": "a letter, where A is the first item",
    "0": "a position, where 0 is the first item",
    "1": "a position, where 1 is the first item",
}


@dataclass(frozen=True)
class Column:
    """Where a field is read from, and how its answers are written: `PATH,PATH:SPELLING`."""

    paths: tuple[str, ...] = ()  # none if the field is not read
    spelling: str = ""  # a key of SPELLINGS, or the items' labels, comma-separated

    @classmethod
    def parse(cls, text: str, columns: Collection[str]) -> "Column":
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
        return cls(tuple(keys), spelling)

    @property
    def path(self) -> str:
        return ",".join(self.paths)

    @property
    def labels(self) -> list[str]:
        """Those in a spelling such as `left,right`."""
        return [label.strip() for label in self.spelling.split(",")] if "," in self.spelling else []

    @property
    def meaning(self) -> str:
        return SPELLINGS.get(self.spelling, f"one of {self.spelling}")

    def flag(self, field: str) -> str:
        text = f"{self.path}:{self.spelling}" if self.spelling else self.path
        return f"--column {shlex.quote(f'{field}={text}')}"


_UNREAD = Column()


@dataclass(frozen=True)
class FieldMap:
    """All that building needs to know of a file. The `columns` and the rows decide the rest."""

    columns: Mapping[str, Column]
    delimiter: str | None = None  # between the items in one cell
    lists: tuple[str, ...] = ()  # of several columns of items, those with several in each cell
    native: bool = False  # listbias's own shape, whose items stay as typed
    verbatim: bool = False  # the items are whole replies, which keep their spacing
    lettered: bool = False  # the items start with their labels, as in "A) pear"
    passages: bool = False  # the items were retrieved, so two may have the same text
    attributes: Mapping[str, Column] = dataclass_field(default_factory=dict)  # by their names

    def __getitem__(self, field: str) -> Column:
        return self.columns.get(field, _UNREAD)

    def with_column(self, field: str, column: Column) -> "FieldMap":
        return replace(self, columns={**self.columns, field: column})

    def paths(self) -> list[str]:
        """All that are read."""
        columns = (*self.columns.values(), *self.attributes.values())
        return [path for column in columns for path in column.paths]

    def flags(self) -> str:
        return " ".join(self[field].flag(field) for field in self.columns if self[field].paths)
