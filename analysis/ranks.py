"""Whether rankings follow the order shown: the mean rank of each place, and a test of tau."""

import numpy as np
import polars as pl
from scipy import special

from listbias.analysis.intervals import estimate
from listbias.analysis.ranking_scores import ORDER_TAU
from listbias.analysis.stats.significance import holm
from listbias.analysis.trials import COUNTED, FREE, USABLE
from listbias.records import CELL, sort_keys

_length = pl.col("length")


def by_position(trials: pl.DataFrame) -> pl.DataFrame:
    """The table `ranks`: a row per cell and position, over usable rankings. Trials have a `unit`.

    Pinned items are passed over. The items that a top k leaves out share the remaining ranks.
    """
    rankings = (
        trials.lazy()
        .filter("ranked", USABLE, COUNTED, _length > 1)
        .select(*CELL, "unit", "simulated", "items", "picks", free=FREE)
        .with_row_index("row")
    )
    free = rankings.select("row", item="free", count=pl.col("free").list.len()).explode("item")
    ranked = (
        rankings.select("row", item="picks")
        .explode("item")
        .join(free, ["row", "item"], how="semi", maintain_order="left")
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("row"))
    )
    count, rank = pl.col("count"), pl.col("rank")
    rows = (
        rankings.select(
            "row", *CELL, "unit", "simulated", item="items", position=pl.int_ranges(1, _length + 1)
        )
        .explode("item", "position")
        .join(free, ["row", "item"], maintain_order="left")
        .join(ranked, ["row", "item"], how="left", maintain_order="left")
        .with_columns(rank.fill_null((rank.count().over("row") + 1 + count) / 2))
        .drop("row", "item")
        .collect()
    )
    by = [*CELL, "position"]
    counts = rows.group_by(by).agg(
        pl.col("simulated").any(), trials=pl.len(), chance=(count.mean() + 1) / 2
    )
    shares = estimate(rows.lazy(), by, {"mean_rank": (rank - 1) / (_length - 1)})
    return (
        shares.with_columns(pl.col("^mean_rank.*$") * (_length - 1) + 1)
        .rename({"mean_rank_low": "low", "mean_rank_high": "high"})
        .join(counts, on=by, nulls_equal=True)
        .sort(sort_keys(by), nulls_last=True)
    )


def order_tau_test(trials: pl.DataFrame) -> pl.DataFrame:
    """The summary's columns on the claim `order_tau`. Trials have a `unit`.

    A list was as likely to be shown backwards. For a fair ranker that would only change the sign
    of tau, so each unit's total has a random sign, and their sum is nearly normal.
    """
    units = (
        trials.filter("ranked", COUNTED)
        .select(*CELL, "unit", tau=ORDER_TAU)
        .drop_nulls("tau")
        .group_by(*CELL, "unit")
        .agg(pl.sum("tau").round(9))
    )
    tau = pl.col("tau").sort()  # summed in one order, whatever that of the rows
    cells = units.group_by(CELL).agg(z=(tau.sum() / tau.pow(2).sum().sqrt()).fill_nan(0))
    p = 2 * special.ndtr(-np.abs(cells["z"].to_numpy()))
    tests = cells.select(CELL).with_columns(order_tau_null=0.0, order_tau_p=pl.Series(p))
    return holm(tests, "order_tau_p")
