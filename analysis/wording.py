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
FIRST_PLACE_NOTE = "Of a ranking, only the first place counts as picked, as if k were 1."
FEWEST_TRIALS = 20  # a rate from fewer is not given in words
ENOUGH_USABLE = pl.col("usable") >= FEWEST_TRIALS
FAILURES = {
    "error": "no reply was obtained",
    "refused": "the model refused",
    "truncated": "the reply was cut off",
    "abstained": "the model declared a tie, or chose nothing",
    "unreadable": "no picks could be read from the reply",
    "wrong_count": "the number of picks was wrong",
    "invented": "a pick was not in the list",
    "duplicate": "an item was picked twice",
}
_SETTING_WORDS = {
    "temperature": "temperature {}",
    "length": "lists of {}",
    "select": "picking {}",
    "pool": "items from “{}”",
}
_WORDS = {
    "length": "List length",
    "select": "Number of picks",
    "effort": "Reasoning effort",
    "size": "Parameters (millions)",
    "slot": "Label / place",
    "mi_null": "Null",
    "mi_corrected": "Less its null",
}


def column_title(column: str) -> str:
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
    """The row's levels on `keys`, as in "gpt, T = 0.5"."""
    return ", ".join(level(key, row[key]) for key in keys)


def setting_text(row: Record, keys: Iterable[str]) -> str:
    """As `describe`, with no symbol: "gpt, temperature 0.5, lists of 10"."""
    return ", ".join(
        _SETTING_WORDS[key].format(level(key, row[key]).removeprefix(f"{SYMBOLS.get(key)} = "))
        if key in _SETTING_WORDS
        else level(key, row[key])
        for key in keys
    )


def listed(words: Sequence[str], last: str = "and", most: int = 4) -> str:
    """As in "a, b and c". Beyond `most`, the rest are counted."""
    shown = [*words[: most - 1], f"{len(words) - most + 1:,} more"] if len(words) > most else words
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def varying(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    """Those of `keys` that have more than one level in `cells`."""
    return [key for key in keys if key in cells.columns and cells[key].n_unique() > 1]


def select_follows_length(cells: pl.DataFrame) -> bool:
    """Whether `select` differs only as in rankings, where a shorter list is ranked whole."""
    select = pl.col("select")
    follows = (select == pl.min_horizontal(select.max(), "length")).all() & (select.n_unique() > 1)
    return bool(cells.select(follows).item())


def telling_apart(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    """`varying`, less a number of picks that only follows the length."""
    return [k for k in varying(cells, keys) if k != "select" or not select_follows_length(cells)]


def keys_worth_naming(cells: pl.DataFrame, keys: Sequence[str] = KEYS) -> list[str]:
    """`keys`, less each optional axis that stands at its default in all of `cells`."""
    known = [key for key in keys if key in cells.columns]
    return [key for key in known if key not in DEFAULTS or cells[key].ne(DEFAULTS[key]).any()]


def overall_contrasts(contrasts: pl.DataFrame) -> pl.DataFrame:
    """Each pair's pooled contrasts, or its only cell's."""
    return contrasts.filter(pl.col("pooled") | ~pl.col("pooled").any().over(*PAIR, "measure"))


def percent(rate: float | None) -> str:
    """A rate as a percentage, never rounded to 0% or 100% unless it is exactly so."""
    if rate is None:
        return "n/a"
    if rate in (0, 1):
        return f"{rate:.0%}"
    if 0.995 <= rate < 1:
        return f"{rate:.1%}" if rate < 0.9995 else ">99.9%"
    return f"{100 * rate:.2g}%" if abs(rate) < 0.1 else f"{rate:.0%}"


def interval(row: Record, name: str) -> str:
    """The row's rate `name`, with its interval."""
    return rate_text(row[name], row[f"{name}_low"], row[f"{name}_high"])


def p_value(p: float | None) -> str:
    if p is None:
        return "not tested"
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def range_text(counts: pl.Series) -> str:
    """The range of the counts, as in "90 to 100", or the one count if they are equal."""
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (min(counts), max(counts))))


def sample_size_text(cells: pl.DataFrame) -> str:
    """A sentence on how many trials each cell has."""
    each = "Each cell" if cells.height > 1 else "The cell"
    usable = "all" if cells["usable"].equals(cells["answered"]) else range_text(cells["usable"])
    return f"{each} has {range_text(cells['answered'])} answered trials, {usable} of them usable."


def simulation_warning(simulated: pl.Series) -> str:
    """The warning that every figure and table of simulated trials bears."""
    if not simulated.any():
        return ""
    return "SIMULATED DATA" if simulated.all() else "PARTLY SIMULATED DATA"


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 trial" or "2 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def comparison_text(
    kind: str, name: str, ahead: str | None, behind: str | None, step: float | None
) -> str:
    """The two items that an effect compares, as in "twice as long"."""
    if kind == "length":
        return "twice as long"
    if kind == "correct":
        return "the right answer, against a wrong one"
    if kind == "number":
        return f"{name} higher by {step:,.10g}"
    if kind == "position":
        return f"place {ahead}, against place {behind}"
    return f"{name} {quoted(ahead or '')}, against {quoted(behind or '')}"


def reused_text(reused: int, since: str | None) -> str:
    when = f", from {since[:10]} {since[11:16]} UTC on" if since else ""
    return f"{reused:,} of the trials were asked by an earlier command{when}."


def quoted(text: str, max_length: int = 40) -> str:
    """The text in quotes, with its middle cut out if it is long."""
    shortened = f"{text[: max_length // 2]} ... {text[-max_length // 2 :]}"
    return repr(shortened if len(shortened) < len(text) else text)
