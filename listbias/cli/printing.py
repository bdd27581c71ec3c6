"""What `run`, `report` and `analyze` print of a run."""

import argparse
import shlex
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from listbias.formatting import escape_unprintable, table, with_interval

if TYPE_CHECKING:
    import polars as pl

    from listbias.analysis.report.first_screen import FirstScreen

WIDTH = 100
_MAX_ROWS = 12
_LONG_ONLY = "correspondence", "correct count", "between repeats"
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Cell = dict[str, Any]  # a row of the summary
Column = tuple[str, Callable[[Cell], object]]  # its title, and what it says of a cell


def parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value


def wrapped(text: str, width: int = WIDTH) -> str:
    return textwrap.fill(escape_unprintable(text), width, break_on_hyphens=False)


def first_screen(opening: "FirstScreen") -> str:
    """The report's first screen, less its remarks. With many models it gives fewer biases."""
    notices = [f"{title}. {text}" for title, text in opening.notices]
    design = filter(None, [opening.scope, *notices])
    parts = [wrapped(opening.verdict), "\n".join(map(wrapped, design))]
    rows = opening.rows[:_MAX_ROWS]
    header = opening.header[: max(_MAX_ROWS // max(len(rows), 1), 1)]
    indent = 2 + max(map(len, header), default=0) + 2
    lines = [wrapped(opening.caption)] if opening.caption else []
    for row in rows:
        lines.append(wrapped(f"{row.model} ({row.answers})"))
        for topic, entry in zip(header, row.entries, strict=False):
            verdict = " ".join(filter(None, [entry.verdict, entry.where])).capitalize()
            text = wrapped(f"{verdict}. {entry.size}" if verdict else entry.size, WIDTH - indent)
            lead = f"  {escape_unprintable(topic)}".ljust(indent)
            lines.append(lead + text.replace("\n", "\n" + " " * indent))
    if rows != opening.rows or header != opening.header:
        lines.append("The report has the rest of this table.")
    parts.append("\n".join([*lines, wrapped(opening.note)]).rstrip())
    if opening.remarks:
        parts.append("The report explains the settings, and compares them.")
    parts.append(f"{wrapped(f'Next: {opening.advice}')}\n  {opening.command}".rstrip())
    return "\n\n".join(filter(None, parts))


def short_headline(rates: "pl.DataFrame", run: Path) -> str:
    """For a run with no report yet, and so with no verdict."""
    answers = f"{rates['usable'].sum():,} of {rates['answered'].sum():,} answers are usable."
    lead = f"{answers} There is no verdict until a report is made."
    command = f"Next: test for bias.\n  listbias report {shlex.quote(str(run))}"
    shown = [headline(rates, short=True)] if rates.height <= _MAX_ROWS else []
    return "\n\n".join([lead, *shown, command])


def headline(rates: "pl.DataFrame", short: bool = False) -> str:
    """The main rates of each cell, under a title for each model, pool and count."""
    import polars as pl

    from listbias.analysis.wording import level
    from listbias.records import DEFAULTS

    has_unusable = (rates["usable"] < rates["answered"]).any()
    varied_axes = [axis for axis, default in DEFAULTS.items() if (rates[axis] != default).any()]
    task = (
        pl.when(~pl.col("ranked"))
        .then(pl.format("{} from", "select"))
        .when(pl.col("select") < pl.col("length"))
        .then(pl.format("the top {} of", "select"))
        .otherwise(pl.lit("whole rankings of"))
    )
    parts = []
    for (model, asked, pool, *levels), cells in rates.group_by(
        "model", task.alias("task"), "pool", *varied_axes, maintain_order=True
    ):
        columns = _headline_columns(cells, has_unusable)
        columns = [column for column in columns if not (short and column[0] in _LONG_ONLY)]
        rows = [[write(cell) for _, write in columns] for cell in cells.iter_rows(named=True)]
        title = ", ".join([f"{model}: {asked} {pool}", *map(level, varied_axes, levels)])
        if cells["simulated"].any():
            title += " (simulated)"
        parts.append(f"{escape_unprintable(title)}\n{table([name for name, _ in columns], rows)}")
    notes = "Brackets hold 95% intervals"
    if not short and rates.filter(ranked=False)["enforced"].list.len().sum():
        notes += "; * marks a rate that the decoder enforces"
    notes += "."
    if not rates["ranked"].all():
        notes += "\nPrimacy is how often the answer is the first items of the list, in their order."
    if has_unusable and not rates["ranked"].all():
        notes += "\nIt is a share of all answers, so unusable ones lower it."
        notes += " Set chance beside the usable ones' share."
    if has_unusable and (rates["accuracy"].count() or rates["ndcg"].count()):
        notes += "\nAn unusable answer counts as wrong."
    if rates["ranked"].any():
        notes += "\nTau to the order shown is 0 for a fair ranker, and 1 for one that copies."
    if rates.filter("ranked")["accuracy"].count():
        notes += "\nAccuracy is that of the first place."
    return "\n\n".join([*parts, notes])


def _headline_columns(cells: "pl.DataFrame", has_unusable: bool) -> list[Column]:
    """The paper's rates or the measures of rankings, and accuracy, where some cell has them."""

    def shown(title: str, name: str, write: Callable[[Cell, str], str]) -> list[Column]:
        known = name in cells.columns and cells[name].count()
        return [(title, lambda cell: write(cell, name))] if known else []

    columns: list[Column] = [
        ("method", lambda cell: cell["method"]),
        ("temp", _format_temperature),
        ("length", lambda cell: cell["length"]),
        ("usable", lambda cell: f"{cell['usable']}/{cell['answered']}"),
    ]
    columns += shown("accuracy", "accuracy", _format_rate)
    if cells["ranked"].any():
        columns += shown("nDCG@10", "ndcg", partial(_format_number, spec=".3f"))
        columns += shown("tau to order shown", "order_tau", _format_number)
        columns += shown("tau between orders", "kendall_tau", _format_number)
        return columns + shown("between repeats", "repeat_tau", _format_number)
    columns.append(("primacy", partial(_format_rate, name="primacy")))
    if has_unusable:
        columns.append(("among usable", partial(_format_rate, name="primacy_usable")))
    return [
        *columns,
        (
            "chance",
            lambda cell: f"{100 * (cell['primacy_chance'] or 0):.2g}%".replace("1e+02", "100"),
        ),
        ("correspondence", partial(_format_rate, name="correspondence")),
        ("correct count", partial(_format_rate, name="correct_count")),
    ]


def _format_temperature(cell: Cell) -> str:
    return "default" if cell["temperature"] is None else f"{cell['temperature']:g}"


def _format_number(cell: Cell, name: str, spec: str = "5.2f") -> str:
    if cell[name] is None:
        return "-"
    estimate = cell[name], cell[f"{name}_low"], cell[f"{name}_high"]
    return with_interval(*estimate, spec, limit_spec=spec.lstrip("5"))


def _format_rate(cell: Cell, name: str) -> str:
    if cell[name] is None:
        return "-"
    estimate = cell[name], cell[f"{name}_low"], cell[f"{name}_high"]
    text = with_interval(*estimate, "5.1f", scale=100, unit="%", limit_spec=".0f")
    return f"{text}*" if name in cell["enforced"] else text
