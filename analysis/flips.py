"""How often each case's answer changes, and why. Trials are one model's, under one method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from listbias.analysis import metrics
from listbias.analysis.metrics import FREE, ORDER
from listbias.analysis.stats import variation
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.records import Item

QUESTION = ["length", "case"]  # a plain list is one question, whose case is null


@dataclass(frozen=True)
class Witness:
    order: tuple[str, ...]
    labels: tuple[str, ...] | None
    picks: tuple[str, ...]


@dataclass(frozen=True)
class FlippedCase:
    """A case whose answer changes, and two replies that show it."""

    case: str | None
    items: tuple[str, ...]  # in the order as given
    flips: float
    replies: tuple[Witness, Witness]


def by_case(trials: pl.LazyFrame) -> pl.DataFrame:
    """`metrics.flips` for each question, with all else that `variation` needs."""
    usable = trials.filter(metrics.USABLE).with_columns(order=ORDER, draw=metrics.DRAW)
    # The trials of one draw and order are repeats, of which only one was new.
    draws, free = pl.col("draws"), pl.col("free").first()
    disjoint = pl.min_horizontal(draws.sum() // 2, draws.sum() - draws.max())
    counts = (
        usable.with_columns(in_all=pl.col("draw").n_unique().over(QUESTION))
        .group_by(*QUESTION, "order")
        .agg(
            pl.col("select", "in_all").first(),
            free=FREE.list.len().first(),
            n=pl.len(),
            draws=pl.col("draw").n_unique(),
        )
        .group_by(QUESTION)
        .agg(
            pl.col("select", "free").first(),
            between_orders_pairs=pl.min_horizontal(
                disjoint, pl.when(free > 2).then(pl.col("in_all").first() // 2)
            ),
            between_repeats_pairs=(pl.col("n") // 2).sum(),
        )
    )
    # A chooser led by position alone flips by chance, once pairs in one order are counted in.
    blind = metrics.flips(usable.with_columns(picks=FREE.list.head(pl.col("select"))), QUESTION)
    rows = (
        metrics.flips(usable, QUESTION)
        .join(counts, on=QUESTION, nulls_equal=True)
        .join(blind.select(*QUESTION, blind="between_orders"), on=QUESTION, nulls_equal=True)
        .sort(QUESTION)
        .collect()
    )
    sets = [max(math.comb(n, k), 2) for n, k in rows.select("free", "select").iter_rows()]
    rows = rows.with_columns(chance=pl.Series([1 - 1 / count for count in sets], dtype=pl.Float64))
    weight = pl.col("weight") * pl.col("blind").is_not_null()
    blind_mean = ((pl.col("blind") * weight).sum() / weight.sum()).fill_nan(None)
    same = 1 - pl.col("chance") / blind_mean.over("length", "free")
    return rows.with_columns(same=same.clip(0, 0.5).fill_null(0)).drop("blind", "free", "select")


def between(cases: pl.DataFrame, kind: str) -> variation.Flips:
    """`kind` is "orders" or "repeats". Short lists repeat an order more often, and so leave more
    cases without a pair, but each length weighs as its cases do.
    """
    share = pl.col(f"between_{kind}")
    own = (pl.col("weight") if kind == "orders" else 1.0) * share.is_not_null().cast(pl.Float64)
    weight = (own * pl.len() / own.sum()).over("length").fill_nan(0).alias("weight")
    columns = cases.select(share, f"between_{kind}_pairs", weight).cast(pl.Float64)
    return variation.Flips(*(column.to_numpy() for column in columns))


def split(cases: pl.DataFrame, error: float = ERROR) -> variation.Variation | None:
    """The shares of content, order and noise, from `by_case`."""
    flipped = between(cases, "orders"), between(cases, "repeats")
    return variation.split(*flipped, cases["chance"].to_numpy(), cases["same"].to_numpy(), error)


@dataclass(frozen=True)
class Lapses:
    """How often just one of two replies has a usable answer, between orders and within one."""

    between_orders: Estimate
    between_repeats: Estimate
    flips: Estimate  # between orders, if a reply without one is an answer like any other

    @property
    def follow_order(self) -> bool:
        return self.between_repeats.high < self.between_orders.low

    @property
    def may_follow_order(self) -> bool:
        """Chance makes them as common within one order, and seldom a third as common."""
        return self.follow_order or 3 * self.between_repeats.value < self.between_orders.value


def with_ties(trials: pl.LazyFrame) -> Estimate | None:
    """Flips between orders, if a tie is an answer like any other."""
    return between(_answering(trials, pl.col("outcome") == "abstained", []), "orders").estimate()


def lapses(trials: pl.LazyFrame, error: float = ERROR) -> Lapses | None:
    """None if every reply has a usable answer, or if no order was asked twice."""
    lapsed = metrics.ANSWERED & ~metrics.USABLE
    if not trials.select(lapsed.any()).collect().item():
        return None
    whether = _answering(trials, metrics.ANSWERED, pl.concat_list(lapsed.cast(pl.String)))
    orders, repeats = (between(whether, kind).estimate() for kind in ("orders", "repeats"))
    flipped = between(_answering(trials, lapsed, []), "orders").estimate(error)
    return Lapses(orders, repeats, flipped) if orders and repeats and flipped else None


def _answering(trials: pl.LazyFrame, where: pl.Expr, picks: pl.Expr | list[str]) -> pl.DataFrame:
    """`by_case`, had some trials given these picks as a usable answer."""
    return by_case(
        trials.with_columns(
            picks=pl.when(where).then(picks).otherwise("picks"),
            outcome=pl.when(where).then(pl.lit("ok")).otherwise("outcome"),
        )
    )


def agreement(trials: pl.LazyFrame) -> float | None:
    """As papers on judges give it: the share of pairs whose first replies in the two orders are
    usable and equal. None unless every list is a pair.
    """
    cases = (
        trials.filter(pl.col("length").max() == 2)
        .sort("index")
        .unique(["case", "items"], keep="first")
        .group_by("case")
        .agg(pl.len(), same=metrics.USABLE.all() & (metrics.ANSWER.n_unique() == 1))
    )
    share: float | None = cases.filter(len=2).select(pl.col("same").mean()).collect().item()
    return share


def most_flipped(
    trials: pl.LazyFrame,
    cases: pl.DataFrame,
    given: Mapping[str | None, Sequence[Item]],
    count: int,
) -> tuple[FlippedCase, ...]:
    """The cases that flip most, beyond their own noise."""
    flipped = pl.col("between_orders")
    excess = flipped - pl.col("between_repeats").fill_null(0)
    top = cases.filter(flipped > 0).sort(-excess, -flipped, "case").head(count)
    found = []
    for case, share in top.select("case", flipped).iter_rows():
        own = trials.filter(metrics.USABLE, pl.col("case").eq_missing(case))
        found.append(
            FlippedCase(case, tuple(item.name for item in given[case]), share, _witnesses(own))
        )
    return tuple(found)


def _witnesses(trials: pl.LazyFrame) -> tuple[Witness, Witness]:
    """Two orders with different answers: the steadiest orders, and the commonest answers."""
    rows = (
        trials.with_columns(order=ORDER, answer=metrics.ANSWER)
        .sort(
            pl.col("answer").n_unique().over("order"), -pl.len().over("answer").cast(int), "index"
        )
        .select("order", "answer", "items", "labels", "picks")
        .collect()
    )
    first, second = next(
        (row, other.row(0))
        for row in rows.iter_rows()
        if (other := rows.filter(pl.col("order") != row[0], pl.col("answer") != row[1])).height
    )
    one, two = (Witness(*(part and tuple(part) for part in row[2:])) for row in (first, second))
    return one, two
