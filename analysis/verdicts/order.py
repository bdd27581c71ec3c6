"""Whether a case's answer depends on its order. Such effects cannot cancel between cases."""

import math

import polars as pl
from scipy import special

from listbias.analysis.intervals import Z
from listbias.analysis.stats.gate import WIDTH
from listbias.analysis.verdicts import ALPHA, Verdict
from listbias.analysis.verdicts.claims import whole_run
from listbias.records import CELL

# Rotations can show that the order matters, though not how much, nor that it does not.
ONLY_ROTATIONS = pl.col("consistency").is_null()
BY_TAU = pl.col("kendall_tau").is_not_null()
# With no order asked twice, flips cannot be split into order and noise.
UNSPLIT = pl.col("order").is_null() & (pl.col("value") > 0)


def rows(
    summary: pl.DataFrame, variation: pl.DataFrame, position: pl.DataFrame
) -> list[pl.DataFrame]:
    """The rows of the claim "order". Its value is the flips, and its chance the most that noise
    could give. Of rankings it is Kendall's distance. `position` has the cells in which position
    bias was found.
    """

    def flips(end: str) -> pl.Expr:
        tau_share = (1 + pl.col(f"kendall_tau{end}")) / 2
        return 1 - pl.coalesce(tau_share, f"consistency{end}", f"rotation_consistency{end}")

    leaning = position.select(*CELL, leaning=True)
    cells = summary.with_columns(value=flips(""), low=flips("_high"), high=flips("_low"))
    cells = cells.drop_nulls("value")
    if cells.is_empty():
        return []
    for more in (variation.drop("simulated"), leaning):
        cells = cells.join(more, on=CELL, how="left", nulls_equal=True, maintain_order="left")
    ways = [
        (math.perm if ranked else math.comb)(length, select)
        for length, select, ranked in cells["length", "select", "ranked"].rows()
    ]
    guesses_differ = pl.Series([1 - 1 / count for count in ways])
    cells = cells.with_columns(chance=pl.when(BY_TAU).then(0.5).otherwise(guesses_differ))
    widening = -float(special.ndtri(ALPHA / 2 / cells.height)) / Z  # for the number of cells

    def exceeds(value: pl.Expr, low: pl.Expr, floor: pl.Expr | int) -> pl.Expr:
        return (value - widening * (value - low) > floor) & (low > floor)

    verdict = (
        pl.when(
            exceeds(pl.col("order"), pl.col("order_low"), 0)
            | exceeds(pl.col("value"), pl.col("low"), pl.col("chance"))
            | (pl.col("leaning") & (pl.col("value") > 0))
        )
        .then(pl.lit("found"))
        .when(ONLY_ROTATIONS | UNSPLIT)
        .then(pl.lit("cannot be told"))
        .when(pl.coalesce("order_high", "high") <= WIDTH)
        .then(pl.lit("not found"))
        .otherwise(pl.lit("too few trials"))
    )
    parts = [cells.select(*CELL, "simulated", "value", "low", "high", "chance", verdict=verdict)]
    if summary.height > 1:
        parts.append(whole_run(cells, overall(parts[0])))
    return [part.with_columns(claim=pl.lit("order")) for part in parts]


def overall(cells: pl.DataFrame) -> Verdict:
    ranked: list[Verdict] = ["found", "cannot be told", "too few trials", "not found"]
    return next(verdict for verdict in ranked if verdict in cells["verdict"])
