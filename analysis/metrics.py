"""The paper's three rates and their kin: what each trial scores, and each cell's mean."""

import math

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


# Whether a trial scores; null where it is outside the rate's denominator.
HITS = {
    "primacy": _answered(USABLE & (_picks == _items.list.head(_select))),
    "correspondence": _answered((_picks.list.len() > 0) & _within(_items)),
    "correct_count": _answered(_picks.list.len() == _select),
    "first_k": _answered(USABLE & _within(_items.list.head(_select))),
    "recency": _answered(USABLE & _within(_items.list.tail(_select))),
    "accuracy": pl.when(pl.col("correct").is_not_null()).then(
        _answered(_picks.list.contains(pl.col("correct")))
    ),
    "guard_passed": pl.when(ANSWERED).then("guard_passed"),
    "faithful": pl.when(ANSWERED).then("faithful"),
}
HEADLINE = ("primacy", "correspondence", "correct_count")


def primacy_chance(length: int, select: int) -> float | None:
    return 1 / math.perm(length, select) if select <= length else None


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
