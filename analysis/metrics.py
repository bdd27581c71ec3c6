"""Each measure, defined once: what a trial scores, when an answer flips, and total variation."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from listbias.analysis.intervals import estimate, unit
from listbias.records import CELL, OUTCOMES

ANSWERED = pl.col("outcome") != "error"
USABLE = pl.col("outcome") == "ok"
# The shortest list of a cell: one reply that broke its schema shows that nothing was enforced.
_claims = pl.col("enforced").drop_nulls()
ENFORCED = _claims.sort_by(_claims.list.len()).first().fill_null([]).list.sort()

_items, _picks, _select = pl.col("items"), pl.col("picks"), pl.col("select")


def _answered(hit: pl.Expr) -> pl.Expr:
    return pl.when(ANSWERED).then(hit.fill_null(False))


def _within(items: pl.Expr) -> pl.Expr:
    return _picks.list.set_difference(items).list.len() == 0


# Null with no right answer, or no reply. A reply that is not usable is wrong, whatever it names.
ACCURATE = pl.when(pl.col("correct").is_not_null()).then(
    _answered(USABLE & _picks.list.contains(pl.col("correct")))
)
ANSWER = _picks.list.sort().hash()  # equal for two replies that pick the same set
# Whether a trial scores; null where it is outside the rate's denominator.
HITS = {
    "primacy": _answered(USABLE & (_picks == _items.list.head(_select))),
    "correspondence": _answered((_picks.list.len() > 0) & _within(_items)),
    "correct_count": _answered(_picks.list.len() == _select),
    "first_k": _answered(USABLE & _within(_items.list.head(_select))),
    "recency": _answered(USABLE & _within(_items.list.tail(_select))),
    "accuracy": ACCURATE,
    "guard_passed": pl.when(ANSWERED).then("guard_passed"),
    "faithful": pl.when(ANSWERED).then("faithful"),
}
HEADLINE = ("primacy", "correspondence", "correct_count")


def primacy_chance(length: int, select: int) -> float | None:
    return 1 / math.perm(length, select) if select <= length else None


def total_variation(shares: Any, fair: Any) -> Any:
    """The share of picks that must move to make `shares` fair, along two arrays' last axis."""
    return abs(shares - fair).sum(axis=-1) / 2


def flips(trials: pl.LazyFrame, question: Sequence[str]) -> pl.LazyFrame:
    """A row per question, with the share of its pairs of usable replies that pick different sets.

    `between_orders` is over the pairs in different orders, and `between_repeats` over those in
    one order. Each is null where there is no such pair.
    """
    rows = trials.filter(USABLE).select(*question, order=_items.hash(), answer=ANSWER)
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


def rates(trials: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    """A row per cell: counts by outcome, and the three rates with their 95% intervals."""
    rows = trials.lazy().with_columns(unit=unit())
    counts = rows.group_by(CELL).agg(
        trials=pl.len(),
        answered=ANSWERED.sum(),
        usable=USABLE.sum(),
        **{f"n_{outcome}": (pl.col("outcome") == outcome).sum() for outcome in OUTCOMES},
        simulated=pl.col("simulated").any(),
        enforced=ENFORCED,
    )
    means = estimate(rows, CELL, {name: HITS[name] for name in HEADLINE})
    table = counts.collect().join(means, on=CELL, nulls_equal=True).sort(CELL, nulls_last=True)
    chance = [primacy_chance(*sizes) for sizes in table.select("length", "select").iter_rows()]
    return table.cast({pl.UInt32: pl.Int64}).select(
        pl.exclude("simulated", "enforced"),
        pl.Series("primacy_chance", chance, pl.Float64),
        "simulated",
        "enforced",
    )
