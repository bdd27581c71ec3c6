"""95% intervals for rates whose trials may come in dependent units. Polars only."""

from collections.abc import Mapping, Sequence

import polars as pl
import polars.selectors as cs

from listbias.records import CELL, TRIALS
from listbias.runs import migration

Z = 1.959963984540054


def unit() -> pl.Expr:
    """What is independent within a cell: a case, else a block, else a trial.

    A cell's only case is the whole population, so there the blocks or trials count.
    """
    case, block = pl.col("case"), pl.col("block")
    several = case.n_unique().over(cs.by_name(CELL, require_all=False)) > 1
    return pl.coalesce(
        pl.when(several).then("c" + case),
        "b" + block.cast(pl.String),
        "t" + pl.int_range(pl.len()).cast(pl.String),
    )


def wilson(
    table: pl.DataFrame, rate: pl.Expr, variance: pl.Expr, trials: pl.Expr, squares: pl.Expr
) -> pl.DataFrame:
    """Add Wilson's `low` and `high` at the rate's effective `size` (after Korn and Graubard).

    `variance` is the rate's plug-in variance over units; `squares` sums the units' squared
    sizes. The size is never less than if each unit's trials were identical, which is also all
    that is known at a rate of 0 or 1. For independent trials it is their number.
    """
    given = table.select(
        rate=rate, variance=variance, trials=trials, units=trials.cast(pl.Float64) ** 2 / squares
    )
    rate, variance, trials, units = map(pl.col, given.columns)
    spread, pull = rate * (1 - rate), Z**2 / pl.col("size")
    # The 97.5% point of Student's t, by its series in 1/freedom: within 0.5% of the truth.
    x = 1 / (units - 1).clip(lower_bound=1)
    t = Z + x * (2.37227 + x * (2.82250 + x * (2.55585 + x * (1.58953 + x * x * 1.406))))
    seen = pl.when(variance > 1e-14).then(spread / variance).otherwise(trials)
    seen = pl.when(spread > 1e-12).then(seen * (1 - 1 / units) * (Z / t) ** 2)
    reach = (pull * spread + pull**2 / 4).sqrt()
    found = given.with_columns(size=pl.max_horizontal(seen, units)).select(
        "size",
        low=pl.when(rate == 0).then(0.0).otherwise((rate + pull / 2 - reach) / (1 + pull)),
        high=pl.when(rate == 1).then(1.0).otherwise((rate + pull / 2 + reach) / (1 + pull)),
    )
    return table.with_columns(found)


def estimate(rows: pl.LazyFrame, by: Sequence[str], hits: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """Each hit's mean with `_low` and `_high`, per group. A null hit is in no denominator.

    `rows` has a `unit` column, and may come from a folder of any format.
    """
    rows = migration.table(rows, TRIALS)
    scores = rows.select(*by, "unit", **{name: hit.cast(pl.Float64) for name, hit in hits.items()})
    units = (
        scores.group_by(*by, "unit")
        .agg(pl.col(*hits).sum(), pl.col(*hits).count().cast(pl.Float64).name.suffix(" n"))
        .collect()
    )
    table = units.select(by).unique()
    for name in hits:
        hit, count, rate = pl.col(name), pl.col(f"{name} n"), pl.col("rate")
        # Sorted sums come out the same to the last bit, whatever the order of the rows.
        sums = units.group_by(by).agg(
            rate=(hit.sort().sum() / count.sum()).fill_nan(None),
            n=count.sum(),
            hh=(hit * hit).sort().sum(),
            hn=(hit * count).sort().sum(),
            nn=(count * count).sum(),
        )
        n, hh, hn, nn = map(pl.col, ("n", "hh", "hn", "nn"))
        found = wilson(sums, rate, (hh - 2 * rate * hn + rate**2 * nn) / n**2, n, nn)
        names = {"rate": name, "low": f"{name}_low", "high": f"{name}_high"}
        table = table.join(found.select(*by, *names).rename(names), on=by, nulls_equal=True)
    return table
