"""What a case's several orders and its correct item reveal. Trials have a `unit` column."""

import polars as pl

from listbias.analysis.intervals import estimate
from listbias.analysis.metrics import ANSWERED, HITS, USABLE
from listbias.records import CELL


def consistency(trials: pl.LazyFrame) -> pl.DataFrame:
    """The chance that two usable trials of one case (else of one block) pick the same set:
    `consistency` if their orders differ, `repeatability` if not. Cases weigh alike.
    """
    question = [*CELL, "unit"]
    rows = (
        trials.filter(USABLE)
        .select(
            *CELL,
            unit=pl.coalesce("c" + pl.col("case"), "b" + pl.col("block").cast(pl.String)),
            order=pl.col("items").hash(),
            picks=pl.col("picks").list.sort().hash(),
        )
        .drop_nulls("unit")
    )
    # Summed over a question's trials, these count its ordered pairs that agree in the columns.
    alike = {"any": [], "order": ["order"], "picks": ["picks"], "both": ["order", "picks"]}
    pairs = (
        rows.select(
            *question,
            **{name: pl.len().over(*question, *by) - 1.0 for name, by in alike.items()},
        )
        .group_by(question)
        .sum()
    )
    every, order, picks, both = map(pl.col, alike)
    shares = {"consistency": (picks - both) / (every - order), "repeatability": both / order}
    return estimate(pairs, CELL, {name: share.fill_nan(None) for name, share in shares.items()})


def accuracy(trials: pl.LazyFrame) -> pl.DataFrame:
    """Accuracy by the position of the correct item."""
    by = [*CELL, "position"]
    rows = (
        trials.filter(ANSWERED & pl.col("correct").is_not_null())
        .with_columns(item="items", position=pl.int_ranges(1, pl.col("items").list.len() + 1))
        .select(*by, "item", "correct", "unit", "simulated", hit=HITS["accuracy"])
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
