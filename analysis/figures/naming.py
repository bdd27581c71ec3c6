"""How cells, rates and p-values are written, alike in figures, tables and findings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

Row = Mapping[str, Any]

ALPHA = 0.05
KEYS = ["model", "method", "pool", "select", "temperature", "length"]  # outermost first
PAIR = ["between", "baseline", "other", "model", "method"]  # what a contrast compares
RATES = {"primacy": "Primacy", "correspondence": "Correspondence", "correct_count": "Correct count"}
MEASURES = {**RATES, "accuracy": "Accuracy"}  # those that are compared
_SYMBOLS = {"temperature": "T", "length": "n", "select": "k"}


def level(key: str, value: Any) -> str:
    """One coordinate of a cell: "T = 0.5", or a model's label."""
    if key not in _SYMBOLS:
        return str(value)
    return f"{_SYMBOLS[key]} = {'default' if value is None else format(value, 'g')}"


def describe(row: Row, keys: Iterable[str]) -> str:
    return ", ".join(level(key, row[key]) for key in keys)


def varying(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    return [key for key in keys if key in cells.columns and cells[key].n_unique() > 1]


def shared(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> str:
    """What all of `cells` have in common."""
    fixed = [key for key in keys if key in cells.columns and cells[key].n_unique() == 1]
    return ", ".join(dict.fromkeys(level(key, cells[key][0]) for key in fixed))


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


def interval(row: Row, name: str) -> str:
    low, high = percent(row[f"{name}_low"]), percent(row[f"{name}_high"])
    return f"{percent(row[name])} (95% interval {low} to {high})"


def p_value(p: float | None) -> str:
    if p is None:
        return "not tested"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
