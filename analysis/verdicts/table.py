"""The `verdicts` table: how it is made, and how to look a claim up in it."""

from typing import cast

import polars as pl

from listbias.analysis.columns import conform
from listbias.analysis.stats.trend import SERIES
from listbias.analysis.verdicts import ALPHA, Verdict, attributes, claims, order
from listbias.records import CELL

# A cell's row has every axis, a series' lacks the length, and the whole run's has none.
OF_CELL = pl.col("length").is_not_null()
OF_SERIES = pl.col("length").is_null() & pl.col("model").is_not_null()


def make(
    summary: pl.DataFrame, pooled: pl.DataFrame, variation: pl.DataFrame, effects: pl.DataFrame
) -> pl.DataFrame:
    """For each claim: its cells, its series, and last the whole run, if that has several cells."""
    parts = [
        part for claim in claims.CLAIMS.values() for part in claims.rows(summary, pooled, claim)
    ]
    biases = pl.concat([conform("verdicts"), *(conform("verdicts", part) for part in parts)])
    position = biases.filter(OF_CELL, claim="position", verdict="found")
    others = [
        *order.rows(summary, variation, position),
        *attributes.rows(effects, summary.height > 1),
    ]
    return pl.concat([biases, *(conform("verdicts", part) for part in others)])


def overall(verdicts: pl.DataFrame, claim: str) -> Verdict | None:
    """The whole run's. None if the claim was not tested."""
    rows = verdicts.filter(claim=claim)
    return cast(Verdict, rows["verdict"][-1]) if rows.height else None


def of_model(verdicts: pl.DataFrame, claim: str, model: str) -> Verdict | None:
    """The whole run's rule, applied to one model's rows. None if it has none."""
    rows = verdicts.filter(claim=claim, model=model)
    if rows.is_empty():
        return None
    if claim == "order":
        return order.overall(rows)
    in_cells = rows.filter(OF_CELL)
    counts = in_cells.group_by(SERIES).len("cells")
    in_series = rows.filter(OF_SERIES).join(counts, SERIES, nulls_equal=True)
    pooled = verdicts.filter(OF_SERIES, pl.col("verdict") != "cannot be told", claim=claim)
    return claims.overall(in_cells, in_series, ALPHA / 2 if pooled.height else ALPHA)


def cells(summary: pl.DataFrame, verdicts: pl.DataFrame, claim: str) -> pl.DataFrame:
    """The rows of the summary that have a verdict on the claim, joined with it."""
    rows = verdicts.filter(OF_CELL, claim=claim).drop("simulated")
    return summary.join(rows, on=CELL, nulls_equal=True, maintain_order="left")
