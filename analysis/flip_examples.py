"""The cases whose answers flip most, each with two replies that show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from listbias.analysis.measures import SETS
from listbias.analysis.trials import ORDER, USABLE
from listbias.records import Item


@dataclass(frozen=True)
class FlipExample:
    """One reply, and the list as it was shown."""

    order: tuple[str, ...]
    labels: tuple[str, ...] | None
    picks: tuple[str, ...]


@dataclass(frozen=True)
class FlippedCase:
    case: str | None
    items: tuple[str, ...]  # in the order as given
    flips: float
    replies: tuple[FlipExample, FlipExample]


def most_flipped(
    trials: pl.DataFrame,
    questions: pl.DataFrame,
    given: Mapping[str | None, Sequence[Item]],
    count: int,
) -> tuple[FlippedCase, ...]:
    """Those that flip most beyond their own noise. `given` has each case's items."""
    flips = pl.col("between_orders")
    excess = flips - pl.col("between_repeats").fill_null(0)
    top = questions.filter(flips > 0).sort(-excess, -flips, "case").head(count)
    return tuple(
        FlippedCase(
            case,
            tuple(item.name for item in given[case]),
            share,
            _two_replies(trials.filter(USABLE, pl.col("case").eq_missing(case))),
        )
        for case, share in top.select("case", flips).iter_rows()
    )


def _two_replies(trials: pl.DataFrame) -> tuple[FlipExample, FlipExample]:
    """Two orders with different answers: the steadiest orders, and the commonest answers."""
    order, answer = pl.col("order"), pl.col("answer")
    rows = trials.with_columns(order=ORDER, answer=SETS.answer.hash()).sort(
        answer.n_unique().over(order), -pl.len().over(answer).cast(int), "index"
    )
    for first in rows.iter_rows(named=True):
        others = rows.filter(order != first["order"], answer != first["answer"])
        if others.height:
            break
    one, two = (
        FlipExample(
            tuple(row["items"]), row["labels"] and tuple(row["labels"]), tuple(row["picks"])
        )
        for row in (first, others.row(0, named=True))
    )
    return one, two
