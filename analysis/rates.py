"""The part of the summary that needs no test: each cell's counts, rates and chances."""

import math
from collections.abc import Iterable

import polars as pl

from listbias.analysis import flips
from listbias.analysis.estimators import agreements, for_sample_of_cases
from listbias.analysis.intervals import unit
from listbias.analysis.measures import ACCURACY, ACCURACY_CHANCE, PAPER_RATES
from listbias.analysis.ranking_scores import NDCG_CHANCE
from listbias.analysis.trials import (
    ANSWERED,
    ENFORCED,
    FREE,
    NO_PINNED_PICK,
    RECURS,
    SELECT,
    USABLE,
)
from listbias.records import CELL, OUTCOMES, sort_keys

HEADLINE = *PAPER_RATES, "primacy_usable", "accuracy", "order_tau", "ndcg"


def headline_rates(trials: pl.DataFrame) -> pl.DataFrame:
    """What `run` prints: `rates`, and how far two rankings of one case agree."""
    rankings = trials.with_columns(unit=unit()).filter("ranked", RECURS)
    if rankings.is_empty():
        return rates(trials)
    taus = agreements(flips.by_question(rankings, CELL), CELL, rankings)
    return rates(trials).join(taus, on=CELL, how="left", nulls_equal=True, maintain_order="left")


def rates(trials: pl.DataFrame | pl.LazyFrame, names: Iterable[str] = HEADLINE) -> pl.DataFrame:
    """A row per cell: counts by outcome, the named rates with their 95% intervals, and chances."""
    rows = trials.lazy().with_columns(unit=unit())
    chance = pl.when(ACCURACY.is_not_null()).then(ACCURACY_CHANCE)
    counts = (
        rows.with_columns(accuracy_chance=chance, ndcg_chance=NDCG_CHANCE)
        .group_by(CELL)
        .agg(
            trials=pl.len(),
            answered=ANSWERED.sum(),
            usable=USABLE.sum(),
            extra=pl.col("extra").sum(),
            **{f"n_{outcome}": (pl.col("outcome") == outcome).sum() for outcome in OUTCOMES},
            accuracy_chance=pl.col("accuracy_chance").mean(),
            ndcg_chance=pl.col("ndcg_chance").mean(),
            simulated=pl.col("simulated").any(),
            ranked=pl.col("ranked").any(),
            enforced=ENFORCED,
            oldest_reader=pl.col("reader").filter(ANSWERED).min(),
            newest_reader=pl.col("reader").filter(ANSWERED).max(),
        )
    )
    table = counts.collect().cast({pl.UInt32: pl.Int64})
    for more in (for_sample_of_cases(rows, CELL, names), _chances(rows)):
        table = table.join(more, on=CELL, how="left", nulls_equal=True)
    return table.sort(sort_keys(CELL), nulls_last=True)


def _chances(trials: pl.LazyFrame) -> pl.DataFrame:
    """What a fair chooser scores. A cell's lists may differ in how many of their items are free."""
    table = (
        trials.group_by(*CELL, free=FREE.list.len(), chosen=SELECT)
        .agg(weight=(USABLE & NO_PINNED_PICK).sum())
        .sort("free")
        .collect()
    )
    sizes = table.select("free", "chosen").rows()
    chances = {
        name: pl.Series([1 / ways(n, k) if k <= n else None for n, k in sizes], dtype=pl.Float64)
        for name, ways in (("primacy_chance", math.perm), ("first_k_chance", math.comb))
    }
    weight = pl.col("weight") + 1e-12  # a cell with no usable trial has its chances too
    means = (pl.col(*chances) * (weight / weight.sum())).sum()
    return table.with_columns(**chances).group_by(CELL).agg(means.replace(0, None))
