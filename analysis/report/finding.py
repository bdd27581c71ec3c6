"""What a finding is, and how its sentences name the cells that they cover.

The report calls a cell a "setting", which a reader need not look up.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from listbias.analysis.verdicts import Verdict
from listbias.analysis.wording import KEYS, Record, setting_text, telling_apart
from listbias.records import CELL

MAX_EXAMPLES = 3  # examples in a finding


@dataclass(frozen=True)
class ReportFinding:
    topic: str
    verdict: Verdict | Literal["measured", "warning"]
    sentences: list[str]


def cell_suffix(row: Record, summary: pl.DataFrame, keys: Iterable[str] = KEYS) -> str:
    """A cell's name in brackets, as far as it differs from the run's other cells."""
    words = [setting_text(row, telling_apart(summary, list(keys)))]
    if row["simulated"] and not summary["simulated"].all():
        words.append("simulated")
    return f" ({', '.join(filter(None, words))})" if any(words) else ""


def among(part: int, whole: int, negated: bool = False) -> str:
    """As in " in 3 of 8 settings". Nothing if there is only one."""
    if whole == 1:
        return ""
    if part == whole and negated:
        return " in either setting" if whole == 2 else f" in any of {whole:,} settings"
    if part == whole:
        return " in both settings" if whole == 2 else f" in all {whole:,} settings"
    return f" in {part:,} of {whole:,} settings"


def largest(table: pl.DataFrame, by: pl.Expr | str) -> Record:
    """The row with the largest value of `by`."""
    return table.sort(by, descending=True, nulls_last=True, maintain_order=True).row(0, named=True)


def within(table: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` that belong to `cells`."""
    on = [key for key in CELL if key in table.columns]
    return table.join(cells, on, how="semi", nulls_equal=True, maintain_order="left")
