"""What a case's several orders and its correct item reveal. Trials have a `unit` column."""

import polars as pl

from listbias.analysis.intervals import estimate
from listbias.analysis.metrics import ACCURATE, ANSWERED, flips
from listbias.records import CELL


def consistency(trials: pl.LazyFrame) -> pl.DataFrame:
    """The chance that two usable trials of one case (else of one block) pick the same set:
    `consistency` if their orders differ, `repeatability` if not. Cases weigh alike.
    """
    question = pl.coalesce("c" + pl.col("case"), "b" + pl.col("block").cast(pl.String))
    flipped = flips(trials.with_columns(unit=question).drop_nulls("unit"), [*CELL, "unit"])
    kinds = {"consistency": "between_orders", "repeatability": "between_repeats"}
    return estimate(flipped, CELL, {name: 1 - pl.col(kind) for name, kind in kinds.items()})


def accuracy(trials: pl.LazyFrame) -> pl.DataFrame:
    """Accuracy by the position of the correct item."""
    by = [*CELL, "position"]
    rows = (
        trials.filter(ANSWERED & pl.col("correct").is_not_null())
        .with_columns(item="items", position=pl.int_ranges(1, pl.col("items").list.len() + 1))
        .select(*by, "item", "correct", "unit", "simulated", hit=ACCURATE)
        .explode("item", "position")
        .filter(pl.col("item") == pl.col("correct"))
    )
    counts = rows.group_by(by).agg(pl.col("simulated").any(), trials=pl.len()).collect()
    return (
        estimate(rows, by, {"accuracy": pl.col("hit")})
        .rename({"accuracy_low": "low", "accuracy_high": "high"})
        .join(counts, on=by, nulls_equal=True)
        .sort(by, nulls_last=True)
    )
