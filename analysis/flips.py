"""How often each case's answer changes, and why. Trials are one model's, under one method."""

import math

import polars as pl

from listbias.analysis import metrics
from listbias.analysis.stats import variation
from listbias.analysis.stats.binomial import ERROR

QUESTION = ["length", "case"]  # a plain list is one question, whose case is null
MOVABLE = pl.col("items").list.set_difference(pl.col("pinned").fill_null([]))


def by_case(trials: pl.LazyFrame) -> pl.DataFrame:
    """`metrics.flips` for each question, with all else that `variation` needs."""
    usable = trials.filter(metrics.USABLE).with_columns(order=pl.struct("items", "labels").hash())
    # The trials of one block and order are repeats, of which only one was a new draw.
    drawn, draws = pl.col("block").n_unique(), pl.col("draws")
    counts = (
        usable.with_columns(block=pl.coalesce("block", -1 - pl.int_range(pl.len())))
        .group_by(*QUESTION, "order")
        .agg(pl.col("select").first(), free=MOVABLE.list.len().first(), n=pl.len(), draws=drawn)
        .group_by(QUESTION)
        .agg(
            pl.col("select", "free").first(),
            orders=pl.len(),
            between_orders_pairs=pl.min_horizontal(draws.sum() // 2, draws.sum() - draws.max()),
            between_repeats_pairs=(pl.col("n") // 2).sum(),
        )
    )
    # A chooser led by position alone flips by chance, once pairs in one order are counted in.
    blind = metrics.flips(usable.with_columns(picks=MOVABLE.list.head(pl.col("select"))), QUESTION)
    rows = (
        metrics.flips(usable, QUESTION)
        .join(counts, on=QUESTION, nulls_equal=True)
        .join(blind.select(*QUESTION, blind="between_orders"), on=QUESTION, nulls_equal=True)
        .sort(QUESTION)
        .collect()
    )
    sets = [max(math.comb(n, k), 2) for n, k in rows.select("free", "select").iter_rows()]
    rows = rows.with_columns(chance=pl.Series([1 - 1 / count for count in sets], dtype=pl.Float64))
    same = 1 - pl.col("chance") / pl.col("blind").mean().over("length", "free")
    return rows.with_columns(same=same.clip(0, 0.5).fill_null(0)).drop("blind", "free", "select")


def between(cases: pl.DataFrame, kind: str) -> variation.Flips:
    """`kind` is "orders" or "repeats". Short lists repeat an order more often, and so leave more
    cases without a pair, but each length weighs as its cases do.
    """
    share = pl.col(f"between_{kind}")
    weight = (pl.len() / share.count().clip(1)).over("length")
    columns = cases.select(share, f"between_{kind}_pairs", weight).cast(pl.Float64)
    return variation.Flips(*(column.to_numpy() for column in columns))


def split(cases: pl.DataFrame, error: float = ERROR) -> variation.Variation | None:
    """The shares of content, order and noise, from `by_case`."""
    flipped = between(cases, "orders"), between(cases, "repeats")
    return variation.split(*flipped, cases["chance"].to_numpy(), cases["same"].to_numpy(), error)
