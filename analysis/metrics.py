"""Each measure, defined once: what a trial scores, when an answer flips, and total variation."""

import math
from collections.abc import Iterable, Sequence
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

    `between_orders` is over the pairs in different orders, and `between_repeats` over those in
    one order. Each is null where there is no such pair.
    """
    rows = trials.filter(USABLE).select(*question, order=ORDER, answer=ANSWER)
    # Summed over a question's trials, these count its ordered pairs that agree in the columns.
    alike = {"any": [], "order": ["order"], "answer": ["answer"], "both": ["order", "answer"]}
    pairs = {name: pl.len().over(*question, *by) - 1.0 for name, by in alike.items()}
    every, order, answer, both = (pl.col(name).sum() for name in alike)
    return (
        rows.with_columns(**pairs)
        .group_by(question)
        .agg(
            between_orders=(1 - (answer - both) / (every - order)).fill_nan(None),
            between_repeats=(1 - both / order).fill_nan(None),
        )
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
