"""Plain-text tables."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from listbias.formatting import with_interval

if TYPE_CHECKING:
    import polars as pl

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [[_escape_unprintable(str(cell)) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def headline(rates: "pl.DataFrame") -> str:
    """The three rates of each cell, under a title for each model, pool and count."""
    from listbias.analysis.wording import level
    from listbias.records import DEFAULTS

    has_unusable = (rates["usable"] < rates["answered"]).any()
    primacy = ["primacy", "among usable"] if has_unusable else ["primacy"]
    primacy_rates = ["primacy", "primacy_usable"] if has_unusable else ["primacy"]
    header = "method", "temp", "length", "usable", *primacy, "chance", "correspondence"
    varied_axes = [axis for axis, default in DEFAULTS.items() if (rates[axis] != default).any()]
    parts = []
    for (model, pool, select, *levels), cells in rates.group_by(
        "model", "pool", "select", *varied_axes, maintain_order=True
    ):
        rows = [
            [
                cell["method"],
                "default" if cell["temperature"] is None else f"{cell['temperature']:g}",
                cell["length"],
                f"{cell['usable']}/{cell['answered']}",
                *(_format_rate(cell, name) for name in primacy_rates),
                f"{100 * (cell['primacy_chance'] or 0):.2g}%".replace("1e+02", "100"),
                _format_rate(cell, "correspondence"),
                _format_rate(cell, "correct_count"),
            ]
            for cell in cells.iter_rows(named=True)
        ]
        title = ", ".join([f"{model}: {select} from {pool}", *map(level, varied_axes, levels)])
        if cells["simulated"].any():
            title += " (simulated)"
        parts.append(f"{_escape_unprintable(title)}\n{table([*header, 'correct count'], rows)}")
    notes = "Brackets hold 95% intervals"
    if rates["enforced"].list.len().sum():
        notes += "; * marks a rate that the decoder enforces"
    notes += "."
    if has_unusable:
        notes += "\nPrimacy is a share of all answers, so unusable ones lower it."
        notes += " Set chance against its share among the usable."
    return "\n\n".join([*parts, notes])


def _format_rate(cell: dict[str, Any], name: str) -> str:
    if cell[name] is None:
        return "-"
    estimate = cell[name], cell[f"{name}_low"], cell[f"{name}_high"]
    text = with_interval(*estimate, "5.1f", scale=100, unit="%", limit_spec=".0f")
    return f"{text}*" if name in cell["enforced"] else text


def _escape_unprintable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
