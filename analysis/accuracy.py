"""Accuracy by the position of the correct item, and in all of a case's rotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from listbias.analysis.intervals import estimate
from listbias.analysis.measures import ACCURACY
from listbias.analysis.stats.binomial import Estimate, Observed
from listbias.analysis.trials import ANSWERED, CORRECT, COUNTED, FREE, QUESTION, RECURS, position_of
from listbias.records import CELL, sort_keys

_MOST_BANDS = 10
_correct = pl.col("correct")  # null with several right items, which have no one position


@dataclass(frozen=True)
class AccuracyBand:
    """How often the correct item is picked from positions `first` to `last`, counted from 1."""

    length: int
    first: int
    last: int
    trials: int
    rate: Estimate


def with_position(trials: pl.LazyFrame) -> pl.LazyFrame:
    """The trials whose correct item is not pinned, with its `position` and their `score`."""
    return (
        trials.filter(COUNTED, ANSWERED, _correct.is_not_null())
        .filter(FREE.list.contains(_correct))
        .with_columns(position=position_of(_correct), score=ACCURACY)
    )


def band_of(position: pl.Expr, most: int) -> tuple[pl.Expr, pl.Expr]:
    """The first and last positions of its band, of a list's `most` bands or fewer."""
    length = pl.col("length")
    width = (length + most - 1) // most
    first = (position - 1) // width * width + 1
    return first, pl.min_horizontal(first + width - 1, length)


def by_position(trials: pl.LazyFrame) -> pl.DataFrame:
    """For a sample of cases: a row per cell and position. Trials have a `unit`."""
    by = [*CELL, "position"]
    rows = with_position(trials).select(*by, "unit", "simulated", "score").collect()
    counts = rows.group_by(by).agg(pl.col("simulated").any(), trials=pl.len())
    return (
        estimate(rows.lazy(), by, {"accuracy": pl.col("score")})
        .rename({"accuracy_low": "low", "accuracy_high": "high"})
        .join(counts, on=by, nulls_equal=True)
        .sort(sort_keys(by), nulls_last=True)
    )


def bands(trials: pl.DataFrame) -> tuple[AccuracyBand, ...]:
    """For the cases given: each length's positions, or ten bands of them if there are more."""
    first, last = band_of(pl.col("position"), _MOST_BANDS)
    rows = (
        with_position(trials.lazy())
        .group_by("length", first=first, last=last)
        .agg(trials=pl.len(), accuracy=pl.col("score").mean())
        .sort("length", "first")
    )
    # A block has the correct item at each position once, so a position's trials are independent.
    return tuple(
        AccuracyBand(length, first, last, trials, Observed(accuracy, trials).estimate())
        for length, first, last, trials, accuracy in rows.collect().iter_rows()
    )


def by_length(all_bands: Sequence[AccuracyBand]) -> list[list[AccuracyBand]]:
    """The bands of each length of list, the commonest length first."""
    lengths = [list(group) for _, group in groupby(all_bands, lambda band: band.length)]
    return sorted(lengths, key=lambda group: -sum(band.trials for band in group))


def rstd(positions: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The population SD of `accuracy` over the positions, times 100 (arXiv 2309.03882).

    `rstd_null` is what sampling alone would give, were the trials independent.
    """
    accuracy, trials = pl.col("accuracy"), pl.col("trials")
    overall = (accuracy * trials).sum() / trials.sum()
    noise = overall * (1 - overall) * (1 / trials).mean() * (1 - 1 / pl.len())
    spreads = {"rstd": accuracy.std(ddof=0), "rstd_null": noise.clip(0).sqrt()}
    return positions.group_by(by).agg(
        **{name: pl.when(pl.len() > 1).then(100 * value) for name, value in spreads.items()}
    )


def rstd_of_commonest(all_bands: Sequence[AccuracyBand]) -> float | None:
    """On the commonest length, if each of its positions is a band that has trials."""
    commonest = by_length(all_bands)[0] if all_bands else []
    if not commonest or len(commonest) < commonest[0].length:
        return None
    rows = [(band.length, band.rate.value, band.trials) for band in commonest]
    positions = pl.DataFrame(rows, ["length", "accuracy", "trials"], orient="row")
    return float(rstd(positions, ["length"])["rstd"].item())


def circular(trials: pl.LazyFrame, by: Sequence[str]) -> pl.DataFrame:
    """The share of cases right under every rotation, among the blocks that were answered in all.

    With repeats, it is the chance of being right in one pass through the rotations.
    """
    block, score = [*by, "unit", "block"], pl.col("score")
    moving_item = pl.when(FREE.list.contains(_correct)).then(_correct).otherwise(FREE.list.min())
    cases = (
        trials.filter(COUNTED, ANSWERED, RECURS, CORRECT.is_not_null())
        .with_columns(
            unit=pl.when(pl.col("case").is_null())
            .then(pl.col("block").cast(str))
            .otherwise(QUESTION),
            rotation=position_of(moving_item),
            rotations=FREE.list.len(),
            score=ACCURACY,
        )
        .group_by(*block, "rotation")
        .agg(score.mean(), pl.col("rotations").max())
        .group_by(block)
        .agg(pl.when(pl.len() >= pl.col("rotations").max()).then(score.sort().product()))
        .group_by(*by, "unit")
        .agg(score.sort().mean())
    )
    return estimate(cases, by, {"circular_accuracy": score})


def circular_overall(trials: pl.DataFrame) -> Estimate | None:
    """Over all the lengths of one model's trials under one method."""
    row = circular(trials.lazy(), ["method"]).drop("method").drop_nulls()
    return Estimate(*row.row(0)) if row.height else None
