"""What a case's several orders and its correct item reveal. Trials have a `unit` column."""

from dataclasses import asdict
from typing import Any

import polars as pl

from listbias.analysis.flips import by_case, split
from listbias.analysis.intervals import estimate
from listbias.analysis.metrics import ACCURATE, ANSWERED, FREE, flips
from listbias.records import CELL

_QUESTION = pl.coalesce("c" + pl.col("case"), "b" + pl.col("block").cast(pl.String))
_ITEM_SET = pl.col("items").list.sort().hash().cast(pl.String)
_WEIGHT = pl.col("weight")


def consistency(trials: pl.LazyFrame) -> pl.DataFrame:
    """The chance that two usable trials of one question pick the same set: `consistency` in
    independent orders, `rotation_consistency` in rotations of one, and `repeatability` in one.

    With no cases, two neighbouring blocks of the same items are one question.
    """
    two_blocks = pl.format("b{}/{}", pl.col("block") // 2, _ITEM_SET)
    question = pl.coalesce("c" + pl.col("case"), two_blocks)
    rows = trials.filter(_QUESTION.is_not_null()).with_columns(unit=question)
    flipped = flips(rows, [*CELL, "unit"]).collect().lazy()
    orders = estimate(flipped, CELL, {"consistency": 1 - pl.col("between_orders")}, _WEIGHT)
    kinds = {"rotation_consistency": "between_rotations", "repeatability": "between_repeats"}
    others = estimate(flipped, CELL, {name: 1 - pl.col(kind) for name, kind in kinds.items()})
    return orders.join(others, on=CELL, nulls_equal=True)


def accuracy(trials: pl.LazyFrame) -> pl.DataFrame:
    """Accuracy by the position of the correct item, unless it is pinned there."""
    by, correct = [*CELL, "position"], pl.col("correct")
    rows = (
        trials.filter(ANSWERED, correct.is_not_null())
        .filter(FREE.list.contains(correct))
        .select(*CELL, "unit", "simulated", position=_position(correct), hit=ACCURATE)
        .collect()
    )
    counts = rows.group_by(by).agg(pl.col("simulated").any(), trials=pl.len())
    return (
        estimate(rows.lazy(), by, {"accuracy": pl.col("hit")})
        .rename({"accuracy_low": "low", "accuracy_high": "high"})
        .join(counts, on=by, nulls_equal=True)
        .sort(by, nulls_last=True)
    )


def rstd(by_position: pl.DataFrame) -> pl.DataFrame:
    """The population SD of `accuracy` over the positions, times 100 (arXiv 2309.03882).

    `rstd_null` is what sampling alone would give, were the trials independent.
    """
    rate, trials = pl.col("accuracy"), pl.col("trials")
    overall = (rate * trials).sum() / trials.sum()
    noise = overall * (1 - overall) * (1 / trials).mean() * (1 - 1 / pl.len())
    spreads = {"rstd": rate.std(ddof=0), "rstd_null": noise.clip(0).sqrt()}
    return by_position.group_by(CELL).agg(
        **{name: pl.when(pl.len() > 1).then(100 * value) for name, value in spreads.items()}
    )


def circular_accuracy(trials: pl.LazyFrame) -> pl.DataFrame:
    """The share of cases right under every rotation, among the blocks that were answered in all.

    With repeats, it is the chance of being right in one pass through the rotations.
    """
    correct, block = pl.col("correct"), [*CELL, "unit", "case", "block"]
    moving = pl.when(FREE.list.contains(correct)).then(correct).otherwise(FREE.list.min())
    blocks = (
        trials.filter(ANSWERED, correct.is_not_null(), _QUESTION.is_not_null())
        .with_columns(unit=_QUESTION, turn=_position(moving), turns=FREE.list.len(), hit=ACCURATE)
        .group_by(*block, "turn")
        .agg(pl.col("hit").mean(), pl.col("turns").max())
        .group_by(block)
        .agg(hit=pl.when(pl.len() >= pl.col("turns").max()).then(pl.col("hit").sort().product()))
        .group_by(*CELL, "unit")
        .agg(pl.col("hit").sort().mean())
    )
    return estimate(blocks, CELL, {"circular_accuracy": pl.col("hit")})


def variation(trials: pl.DataFrame) -> dict[str, Any] | None:
    """One cell's shares of content, order and noise. With no case, each set of items is one."""
    if not trials.select(_QUESTION.count()).item():
        return None
    cases = by_case(trials.lazy().with_columns(case=pl.coalesce("case", _ITEM_SET)))
    if not (shares := split(cases)):
        return None
    return {"cases": cases.height} | {
        name + suffix: value
        for name, share in asdict(shares).items()
        for suffix, value in zip(("", "_low", "_high"), share.values(), strict=True)
    }


def _position(item: pl.Expr) -> pl.Expr:
    """From 1. With the item put before its list, it is the second to equal the first."""
    alike = pl.concat_list(item, "items").list.eval(
        (pl.element() == pl.element().first()).arg_true()
    )
    return alike.list.get(1, null_on_oob=True).cast(pl.Int64)
