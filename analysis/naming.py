"""How cells, rates and p-values are written, alike in figures, tables and findings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from listbias.analysis.measures import MEASURES
from listbias.formatting import rate_text
from listbias.records import AXES, CELL, DEFAULTS, LEVELS

Record = Mapping[str, Any]  # a row of a table

SYMBOLS = {axis.name: axis.symbol for axis in AXES if axis.symbol}
NAMED = [key for key in CELL if key not in SYMBOLS]  # the axes whose levels are words
ARM = ["model", "method"]
SWEPT = ["temperature", "length"]  # the axes that vary within a figure
OUTER = [key for key in CELL if key not in SWEPT]
KEYS = [*OUTER, *SWEPT]  # outermost first
CONDITIONS = [key for key in KEYS if key not in ARM]
PAIR = ["between", "baseline", "other", *ARM]  # what a contrast compares
_WORDS = {
    "length": "List length",
    "select": "Number of picks",
    "effort": "Reasoning effort",
    "size": "Parameters (millions)",
    "slot": "Label / place",
    "mi_null": "Null",
    "mi_corrected": "Less its null",
}


def words(column: str) -> str:
    """An axis or a measure, as a title."""
    if column in MEASURES:
        return MEASURES[column].label
    return _WORDS.get(column) or column.replace("_", " ").capitalize()


def level(key: str, value: Any) -> str:
    """One coordinate of a cell: "T = 0.5", or a model's label."""
    if key in LEVELS:
        return f"{key} = {value}"
    if key not in SYMBOLS:
        return str(value)
    return f"{SYMBOLS[key]} = {'default' if value is None else format(value, 'g')}"


def describe(row: Record, keys: Iterable[str]) -> str:
    return ", ".join(level(key, row[key]) for key in keys)


def varying(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    return [key for key in keys if key in cells.columns and cells[key].n_unique() > 1]


def telling(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    """`keys`, less each optional axis that stands at its default in all of `cells`."""
    known = [key for key in keys if key in cells.columns]
    return [key for key in known if key not in DEFAULTS or cells[key].ne(DEFAULTS[key]).any()]


def overall(contrasts: pl.DataFrame) -> pl.DataFrame:
    """Each pair's pooled contrasts, or its only cell's."""
    return contrasts.filter(pl.col("pooled") | ~pl.col("pooled").any().over(*PAIR, "measure"))


def percent(rate: float | None) -> str:
    """Never rounded to 0% or 100% unless it is so."""
    if rate is None:
        return "n/a"
    if rate in (0, 1):
        return f"{rate:.0%}"
    if 0.995 <= rate < 1:
        return f"{rate:.1%}" if rate < 0.9995 else ">99.9%"
    return f"{100 * rate:.2g}%" if abs(rate) < 0.1 else f"{rate:.0%}"


def interval(row: Record, name: str) -> str:
    return rate_text(row[name], row[f"{name}_low"], row[f"{name}_high"])


def p_value(p: float | None) -> str:
    if p is None:
        return "not tested"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def span(counts: pl.Series) -> str:
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (min(counts), max(counts))))


def sizes(cells: pl.DataFrame) -> str:
    each = "Each cell" if cells.height > 1 else "The cell"
    usable = "all" if cells["usable"].equals(cells["answered"]) else span(cells["usable"])
    return f"{each} has {span(cells['answered'])} answered trials, {usable} of them usable."


def simulation(simulated: pl.Series) -> str:
    """The warning that every figure and table of simulated trials bears."""
    return ("PARTLY " * (not simulated.all()) + "SIMULATED DATA") * simulated.any()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def reused_text(reused: int, since: str | None) -> str:
    when = f", from {since[:10]} {since[11:16]} UTC on" if since else ""
    return f"{reused:,} of the trials were asked by an earlier command{when}."
