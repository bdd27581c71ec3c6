"""The scores of ranked trials, and the distance between two rankings, as polars expressions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from listbias.analysis.stats import rankings
from listbias.analysis.trials import ANSWERED, CORRECT, FREE, USABLE

_RANKED = pl.col("ranked")
_GRADED = _RANKED & ANSWERED & (pl.col("relevances").is_not_null() | CORRECT.is_not_null())


def _by_row(where: pl.Expr, function: Callable[..., float | None], *columns: pl.Expr) -> pl.Expr:
    """The function of each row's `columns`. It is null, and costs nothing, outside `where`."""

    def apply(rows: pl.Series) -> pl.Series:
        table = rows.struct.unnest()
        wanted = table["where"].fill_null(False)
        values = [function(*row) for row in table.filter(wanted).drop("where").iter_rows()]
        nulls = pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
        return nulls.scatter(wanted.arg_true(), pl.Series(values, dtype=pl.Float64))

    fields = [column.alias(f"column_{number}") for number, column in enumerate(columns)]
    return pl.struct(*fields, where=where).map_batches(apply, pl.Float64, is_elementwise=True)


def _with_grades(
    score: Callable[[Any, Mapping[str, float], Sequence[float]], float], answer: pl.Expr
) -> pl.Expr:
    """Where a case has right items and no grades, each of those has the grade 1."""

    def of_row(given: Any, items: list[str], grades: Any, correct: Any, unlisted: Any) -> float:
        grades = grades or [float(item in correct) for item in items]
        return score(given, dict(zip(items, grades, strict=True)), unlisted or ())

    columns = map(pl.col, ("items", "relevances", "correct_items", "unlisted_relevances"))
    return _by_row(_GRADED, of_row, answer, *columns)


def kendall_distance(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """From 0 for equal rankings to 1 for reversed ones. Each is a struct of picks and length."""
    columns = one.struct["picks"], other.struct["picks"], one.struct["length"]
    return (1 - _by_row(one.is_not_null(), rankings.kendall_tau, *columns)) / 2


# A ranking that drops, repeats or invents an item is never mended, and scores 0.
NDCG = _with_grades(
    rankings.ndcg, pl.col("picks").fill_null([]).list.head(USABLE * pl.col("length"))
)
NDCG_CHANCE = _with_grades(rankings.chance_ndcg, pl.col("select"))
NDCG_AS_SHOWN = _with_grades(rankings.ndcg, pl.col("items").list.head("select"))
NDCG_BEST = _with_grades(rankings.best_ndcg, pl.col("select"))
ORDER_TAU = _by_row(_RANKED & USABLE, rankings.order_tau, pl.col("picks"), FREE)
