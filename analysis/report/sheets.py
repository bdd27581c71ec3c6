"""A table as a reader wants it, in text that the page and LaTeX both set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.naming import (
    SYMBOLS,
    Record,
    column_title,
    percent,
    simulation_warning,
    varying,
)
from listbias.formatting import with_interval

MOST_ROWS = 2000
_MINUS = "\N{MINUS SIGN}"
_ROOMY = 30  # characters; names that take more than this together go in headings


@dataclass(frozen=True)
class Sheet:
    name: str  # its file's stem
    title: str
    caption: str
    header: list[str]
    words: int  # how many of the first columns name a row; the rest are figures
    groups: dict[str, list[list[str]]]  # rows, under their heading
    data: pl.DataFrame


@dataclass(frozen=True)
class Column:
    source: str  # it is left out where the table has no value here
    write: Callable[[Record], str]


class Shaded(str):
    """A cell's text, which the page sets on a colour of this strength, from 0 to 1."""

    shade = 0.0


def sheet(
    name: str,
    title: str,
    note: str,
    table: pl.DataFrame,
    view: View,
    columns: Mapping[str, Column],
    terms: Sequence[str] = (),
    heading: str | None = None,
) -> Sheet | None:
    """To stay narrow, what all rows share goes in the caption, and what many do in a heading."""
    known = [source for source in table.columns if table[source].count()]
    columns = {head: column for head, column in columns.items() if column.source in known}
    if not columns:
        return None
    table = view.select(table if heading else view.sort(table), terms)
    table = view.sort(table, [*varying(table), *terms]) if set(terms) & set(view.where) else table
    simulated = table["simulated"] if "simulated" in table.columns else pl.Series([False])
    apart = [] if heading else varying(table)
    above = [heading] if heading else [key for key in apart if key not in SYMBOLS]
    if above and not heading and table.height < 3 * table.n_unique(above):
        taken = sum(max(len(view.name(key, x)) for x in table[key].unique()) for key in above)
        above = above[:-1] * (taken > _ROOMY)
    keys = [*(key for key in apart if key not in above), *(key for key in terms if key in known)]

    def key_text(row: Record, key: str) -> str:
        if key == "position" and row.get("position_end") not in (None, row[key]):
            return f"{row[key]} to {row['position_end']}"
        if key in ("term", "claim"):
            return column_title(row[key])
        return "" if row[key] is None and key not in SYMBOLS else view.name(key, row[key])

    def write(row: Record, column: Column) -> str:
        return "n/a" if row[column.source] is None else column.write(row)

    groups: dict[str, list[list[str]]] = {}
    for row in table.head(MOST_ROWS).iter_rows(named=True):
        cells = [*(key_text(row, key) for key in keys), *(write(row, c) for c in columns.values())]
        groups.setdefault(view.describe(row, above), []).append(cells)
    common = "" if heading else view.shared(table)
    parts = [
        f"{simulation_warning(simulated)}." * simulated.any(),
        common and f"For {common}.",
        note,
        "† The decoder enforces this rate."
        * any("†" in c for g in groups.values() for r in g for c in r[len(keys) :]),
        f"The first {MOST_ROWS:,} of {table.height:,} rows; the CSV file has them all."
        * (table.height > MOST_ROWS),
    ]
    header = [view.title(SYMBOLS.get(key) or column_title(key), key) for key in keys]
    header += [view.title(head, column.source) for head, column in columns.items()]
    return Sheet(name, title, " ".join(filter(None, parts)), header, len(keys), groups, table)


def number(name: str, form: str = ",", times: int = 1) -> Column:
    return Column(name, lambda row: _digits(row[name], form, times))


def share(name: str) -> Column:
    return Column(name, lambda row: percent(row[name]))


def estimate(name: str, prefix: str = "", form: str = ".3f", times: int = 1) -> Column:
    def write(row: Record) -> str:
        text = with_interval(
            row[name], row[f"{prefix}low"], row[f"{prefix}high"], form, scale=times
        )
        enforced = row.get("enforced")
        marked = enforced is True or name in (enforced or ())
        return text.replace("-", _MINUS) + (" †" if marked else "")

    return Column(name, write)


def rate(name: str) -> Column:
    return estimate(name, f"{name}_", ".1f", 100)


def beside(name: str, null: str, form: str = ".3f") -> Column:
    return Column(name, lambda row: f"{_digits(row[name], form)} ({_digits(row[null], form)})")


def p(name: str) -> Column:
    return Column(name, lambda row: "<0.001" if row[name] < 0.001 else f"{row[name]:.3f}")


def _digits(value: float | None, form: str, times: int = 1) -> str:
    return "n/a" if value is None else format(times * value, form).replace("-", _MINUS)
