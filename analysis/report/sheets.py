"""Printed tables: rows of formatted text, which both the HTML page and LaTeX show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.wording import (
    SYMBOLS,
    Record,
    column_title,
    percent,
    simulation_warning,
    varying,
)
from listbias.formatting import with_interval

MAX_ROWS = 2000
_MINUS = "\N{MINUS SIGN}"
_MAX_NAMES_WIDTH = 30  # characters; names that take more than this together go in headings


@dataclass(frozen=True)
class Sheet:
    name: str  # its file's stem
    title: str
    caption: str
    header: list[str]
    words: int  # how many of the first columns name a row; the rest are figures
    groups: dict[str, list[list[str]]]  # rows, under their heading
    data: pl.DataFrame

    @property
    def height(self) -> int:
        return sum(map(len, self.groups.values()))

    def head(self, rows: int) -> "Sheet":
        groups: dict[str, list[list[str]]] = {}
        every = ((heading, row) for heading, group in self.groups.items() for row in group)
        for heading, row in islice(every, rows):
            groups.setdefault(heading, []).append(row)
        return replace(self, groups=groups)


@dataclass(frozen=True)
class SheetColumn:
    source: str  # it is left out where the table has no value here
    write: Callable[[Record], str]


def sheet(
    name: str,
    title: str,
    note: str,
    table: pl.DataFrame,
    view: View,
    columns: Mapping[str, SheetColumn],
    terms: Sequence[str] = (),
    heading: str | None = None,
) -> Sheet | None:
    """Format `table` for print. None if it has no value for any of the `columns`.

    To stay narrow, what all rows share goes in the caption, and what many do in a heading.
    """
    known = [source for source in table.columns if table[source].count()]
    columns = {head: column for head, column in columns.items() if column.source in known}
    if not columns:
        return None
    table = view.select(table if heading else view.sort(table), terms)
    table = view.sort(table, [*varying(table), *terms]) if set(terms) & set(view.where) else table
    simulated = table["simulated"] if "simulated" in table.columns else pl.Series([False])
    varying_keys = [] if heading else varying(table)
    heading_keys = [heading] if heading else [key for key in varying_keys if key not in SYMBOLS]
    if heading_keys and not heading and table.height < 3 * table.n_unique(heading_keys):
        names_width = sum(
            max(len(view.name(key, level)) for level in table[key].unique()) for key in heading_keys
        )
        heading_keys = heading_keys[:-1] if names_width > _MAX_NAMES_WIDTH else []
    keys = [
        *(key for key in varying_keys if key not in heading_keys),
        *(key for key in terms if key in known),
    ]

    def key_text(row: Record, key: str) -> str:
        if key == "position" and row.get("position_end") not in (None, row[key]):
            return f"{row[key]} to {row['position_end']}"
        if key == "claim" and row[key] == "primacy":  # it tests the first k in any order
            return column_title("first_k")
        if key in ("term", "claim"):
            return column_title(row[key])
        return "" if row[key] is None and key not in SYMBOLS else view.name(key, row[key])

    def write(row: Record, column: SheetColumn) -> str:
        return "n/a" if row[column.source] is None else column.write(row)

    groups: dict[str, list[list[str]]] = {}
    for row in table.head(MAX_ROWS).iter_rows(named=True):
        cells = [
            *(key_text(row, key) for key in keys),
            *(write(row, column) for column in columns.values()),
        ]
        groups.setdefault(view.describe(row, heading_keys), []).append(cells)
    common = "" if heading else view.shared(table)
    values = (text for rows in groups.values() for row in rows for text in row[len(keys) :])
    parts = []
    if simulated.any():
        parts.append(f"{simulation_warning(simulated)}.")
    if common:
        parts.append(f"For {common}.")
    parts.append(note)
    if any("†" in text for text in values):
        parts.append("† The decoder enforces this rate.")
    if table.height > MAX_ROWS:
        parts.append(f"The first {MAX_ROWS:,} of {table.height:,} rows; the CSV file has them all.")
    header = [view.title(SYMBOLS.get(key) or column_title(key), key) for key in keys]
    header += [view.title(head, column.source) for head, column in columns.items()]
    return Sheet(name, title, " ".join(filter(None, parts)), header, len(keys), groups, table)


def number(name: str, spec: str = ",", scale: int = 1) -> SheetColumn:
    return SheetColumn(name, lambda row: _format_number(row[name], spec, scale))


def share(name: str) -> SheetColumn:
    return SheetColumn(name, lambda row: percent(row[name]))


def estimate(name: str, prefix: str = "", form: str = ".3f", scale: int = 1) -> SheetColumn:
    def write(row: Record) -> str:
        text = with_interval(
            row[name], row[f"{prefix}low"], row[f"{prefix}high"], form, scale=scale
        )
        enforced = row.get("enforced")
        marked = enforced is True or name in (enforced or ())
        return text.replace("-", _MINUS) + (" †" if marked else "")

    return SheetColumn(name, write)


def rate(name: str) -> SheetColumn:
    return estimate(name, f"{name}_", ".1f", 100)


def with_null(name: str, null: str, spec: str = ".3f") -> SheetColumn:
    return SheetColumn(
        name, lambda row: f"{_format_number(row[name], spec)} ({_format_number(row[null], spec)})"
    )


def p_column(name: str) -> SheetColumn:
    return SheetColumn(name, lambda row: "<0.001" if row[name] < 0.001 else f"{row[name]:.3f}")


def _format_number(value: float | None, spec: str, scale: int = 1) -> str:
    return "n/a" if value is None else format(scale * value, spec).replace("-", _MINUS)
