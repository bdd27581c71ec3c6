"""What a finding is, and how its sentences name a cell."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from listbias.analysis.verdicts import Verdict
from listbias.analysis.wording import KEYS, Record, describe, varying

MAX_EXAMPLES = 3  # examples in a finding


@dataclass(frozen=True)
class ReportFinding:
    topic: str
    verdict: Verdict | Literal["measured", "warning"]
    sentences: list[str]


def cell_suffix(row: Record, summary: pl.DataFrame, keys: Iterable[str] = KEYS) -> str:
    """A cell's name in brackets, as far as it differs from the run's other cells."""
    words = [describe(row, varying(summary, list(keys)))]
    if row["simulated"] and not summary["simulated"].all():
        words.append("simulated")
    return f" [{', '.join(filter(None, words))}]" if any(words) else ""


def largest(table: pl.DataFrame, by: pl.Expr | str) -> Record:
    """The row with the largest value of `by`."""
    return table.sort(by, descending=True, nulls_last=True, maintain_order=True).row(0, named=True)
