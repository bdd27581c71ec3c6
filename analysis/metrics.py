"""Each measure, defined once: what a trial scores, when an answer flips, and total variation."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import polars as pl

from listbias.analysis.intervals import estimate, unit
from listbias.records import CELL, OUTCOMES, TRIALS
from listbias.runs import migration

ANSWERED = pl.col("outcome") != "error"
USABLE = pl.col("outcome") == "ok"
# The shortest list of a cell: one reply that broke its schema shows that nothing was enforced.
_claims = pl.col("enforced").drop_nulls()
ENFORCED = _claims.sort_by(_claims.list.len()).first().fill_null([]).list.sort()

_items, _picks, _select, _pinned = map(pl.col, ("items", "picks", "select", "pinned"))
# The items that are not pinned, in their order, which `set_difference` would not keep.
FREE = pl.coalesce(
    _pinned.list.concat(_items).list.unique(maintain_order=True).list.slice(_pinned.list.len()),
    _items,
)
# A trial that picks a pinned item says nothing of the places, and is in no rate that concerns them.
_PLACED = (_pinned.list.set_intersection(_picks).list.len() == 0).fill_null(True)


def _answered(hit: pl.Expr) -> pl.Expr:
    return pl.when(ANSWERED).then(hit.fill_null(False))


def _placed(hit: pl.Expr) -> pl.Expr:
    return pl.when(_PLACED).then(_answered(USABLE & hit))


def _within(items: pl.Expr) -> pl.Expr:
    return _picks.list.set_difference(items).list.len() == 0


# Null with no right answer, or no reply. A reply that is not usable is wrong, whatever it names.
ACCURATE = pl.when(pl.col("correct").is_not_null()).then(
    _answered(USABLE & _picks.list.contains(pl.col("correct")))
)
ANSWER = _picks.list.sort().hash()  # equal for two replies that pick the same set
ORDER = pl.struct("items", "labels").hash()  # equal for two trials that show a list alike
UNKNOWN_BLOCK = -1  # of an imported case, whose trials may depend on each other in unknown ways
# Equal for two trials whose orders come from one random draw.
DRAW = pl.when(pl.col("block") >= 0).then("block").otherwise(-1 - pl.int_range(pl.len()))
_TWO = FREE.list.len() <= 2
# The answered trials of the cells in which all of them have exact probabilities.
EXACT = ANSWERED & (pl.col("exact_primacy").is_not_null() | ~ANSWERED).all().over(CELL)
# Whether a trial scores; null where it is outside the rate's denominator.
HITS = {
    "primacy": _placed(_picks == FREE.list.head(_select)),
    "correspondence": _answered((_picks.list.len() > 0) & _within(_items)),
    "correct_count": _answered(_picks.list.len() == _select),
    "first_k": _placed(_within(FREE.list.head(_select))),
    "recency": _placed(_within(FREE.list.tail(_select))),
    "accuracy": ACCURATE,
    "primacy_exact": pl.when(EXACT).then(pl.col("exact_primacy").clip(0, 1)),
    "unwalked": pl.when(EXACT).then("exact_unwalked"),
    "abstained": _answered(pl.col("outcome") == "abstained"),
    "guard_passed": pl.when(ANSWERED).then("guard_passed"),
    "faithful": pl.when(ANSWERED).then("faithful"),
}
# A chance is that of a usable reply, so these are the rates to set beside it.
HITS |= {f"{name}_usable": pl.when(USABLE).then(HITS[name]) for name in ("primacy", "first_k")}
HEADLINE = ("primacy", "correspondence", "correct_count", "primacy_usable")


def total_variation(shares: Any, fair: Any) -> Any:
    """The share of picks that must move to make `shares` fair, along two arrays' last axis."""
    return abs(shares - fair).sum(axis=-1) / 2


def flips(trials: pl.LazyFrame, question: Sequence[str]) -> pl.LazyFrame:
    """A row per question, with the share of its pairs of usable replies that pick different sets.

    Each share is null where there is no such pair:

        between_orders     pairs in two different orders that were drawn independently
        between_draws      the same, and those whose two draws happen to give one order
        between_rotations  pairs in two rotations of one order, which keep neighbours together
        between_repeats    pairs in one order

    A mean of `between_orders` over questions takes their `weight`: among a few rotations, chance
    decides how many pairs it rests on, and whether they flip.
    """
    rows = trials.filter(USABLE).select(*question, order=ORDER, answer=ANSWER, draw=DRAW, two=_TWO)
    # Summed over a question's trials, these count its ordered pairs that agree in the columns.
    counts = {
        " ".join(("same", *by)): pl.len().over(*question, *by) - 1.0
        for size in range(4)
        for by in combinations(("draw", "order", "answer"), size)
    }

    def pairs(*same: str) -> pl.Expr:
        return pl.col(" ".join(("same", *same))).sum()

    def flipped(*same: str) -> pl.Expr:
        return pairs(*same) - pairs(*same, "answer")

    # Two items have no other order than their rotation, so that pair stands for any.
    longer = ~pl.col("two").any()
    rotated = (pairs("draw") - pairs("draw", "order")) * longer
    rotated_flips = (flipped("draw") - flipped("draw", "order")) * longer
    apart, drawn = pairs() - pairs("order") - rotated, pairs() - pairs("draw")
    return (
        rows.with_columns(**counts)
        .group_by(question)
        .agg(
            between_orders=(flipped() - flipped("order") - rotated_flips) / apart,
            between_draws=(flipped() - flipped("draw")) / drawn,
            between_rotations=rotated_flips / rotated,
            between_repeats=flipped("order") / pairs("order"),
            weight=pl.when(rotated > 0, apart > 0).then(apart / drawn).otherwise(1),
        )
        .with_columns(pl.col("^between_.*$").fill_nan(None))
    )


def rates(trials: pl.DataFrame | pl.LazyFrame, names: Iterable[str] = HEADLINE) -> pl.DataFrame:
    """A row per cell: counts by outcome, the named rates with their 95% intervals, and chances."""
    rows = migration.table(trials.lazy(), TRIALS).with_columns(unit=unit())
    counts = rows.group_by(CELL).agg(
        trials=pl.len(),
        answered=ANSWERED.sum(),
        usable=USABLE.sum(),
        **{f"n_{outcome}": (pl.col("outcome") == outcome).sum() for outcome in OUTCOMES},
        simulated=pl.col("simulated").any(),
        enforced=ENFORCED,
        oldest_reader=pl.col("reader").filter(ANSWERED).min(),
        newest_reader=pl.col("reader").filter(ANSWERED).max(),
    )
    table = counts.collect().cast({pl.UInt32: pl.Int64})
    for more in (estimate(rows, CELL, {name: HITS[name] for name in names}), _chances(rows)):
        table = table.join(more, on=CELL, nulls_equal=True)
    return table.sort(CELL, nulls_last=True)


def _chances(trials: pl.LazyFrame) -> pl.DataFrame:
    """What a fair chooser scores. A cell's lists may differ in how many of their items are free."""
    kinds = trials.group_by(*CELL, free=FREE.list.len()).agg(weight=(USABLE & _PLACED).sum())
    table = kinds.sort("free").collect()
    sizes = table.select("free", "select").rows()
    chances = {
        name: pl.Series([1 / ways(n, k) if k <= n else None for n, k in sizes], dtype=pl.Float64)
        for name, ways in (("primacy_chance", math.perm), ("first_k_chance", math.comb))
    }
    weight = pl.col("weight") + 1e-12  # a cell with no usable trial has its chances too
    means = (pl.col(*chances) * (weight / weight.sum())).sum()
    return table.with_columns(**chances).group_by(CELL).agg(means.replace(0, None))
