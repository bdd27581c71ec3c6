"""95% intervals for rates whose trials may come in dependent units. Polars only."""

from collections.abc import Mapping, Sequence

import polars as pl

from listbias.records import CELL

Z = 1.959963984540054


def unit() -> pl.Expr:
    """What is independent within a cell: a case, else a block, else a trial.

    A cell's only case is the whole population, so there the blocks or trials count.
    """
    case, block = pl.col("case"), pl.col("block")
    several = case.n_unique().over(CELL) > 1
    return pl.coalesce(
        pl.when(several).then("c" + case),
        "b" + block.cast(pl.String),
        "t" + pl.int_range(pl.len()).cast(pl.String),
    )


def student(freedom: pl.Expr) -> pl.Expr:
    """The 97.5% point of Student's t, by its series in 1/freedom; within 0.5% of the truth."""
    x = 1 / freedom.clip(lower_bound=1)
    return Z + x * (2.37227 + x * (2.82250 + x * (2.55585 + x * (1.58953 + x * x * 1.406))))


def effective_size(rate: pl.Expr, variance: pl.Expr, trials: pl.Expr, squares: pl.Expr) -> pl.Expr:
    """How many independent trials would pin a rate as well (after Korn and Graubard).

    `variance` is the rate's plug-in variance over units; `squares` sums the units' squared
    sizes. The answer is never less than if each unit's trials were identical, which is also
    all that is known at a rate of 0 or 1. For independent trials it is their number.
    """
    units = trials**2 / squares
    spread = rate * (1 - rate)
    seen = pl.when(variance > 1e-14).then(spread / variance).otherwise(trials)
    seen = seen * (1 - 1 / units) * (Z / student(units - 1)) ** 2
    return pl.when(spread > 1e-12).then(pl.max_horizontal(seen, units)).otherwise(units)


def wilson(rate: pl.Expr, size: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    pull = Z**2 / size
    reach = (pull * rate * (1 - rate) + pull**2 / 4).sqrt()
    low, high = ((rate + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return pl.when(rate == 0).then(0.0).otherwise(low), pl.when(rate == 1).then(1.0).otherwise(high)


def estimate(rows: pl.LazyFrame, by: Sequence[str], hits: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """Each hit's mean with `_low` and `_high`, per group. A null hit is in no denominator.

    `rows` has a `unit` column.
    """
    units = (
        rows.select(*by, "unit", **{name: hit.cast(pl.Float64) for name, hit in hits.items()})
        .group_by(*by, "unit")
        .agg(pl.col(*hits).sum(), pl.col(*hits).count().cast(pl.Float64).name.suffix(" n"))
    )
    sums, columns = {}, {}
    for name in hits:
        hit, count = pl.col(name), pl.col(f"{name} n")
        # Sorted sums come out the same to the last bit, whatever the order of the rows.
        sums |= {
            name: hit.sort().sum() / count.sum(),
            f"{name} n": count.sum(),
            f"{name} hh": (hit * hit).sort().sum(),
            f"{name} hn": (hit * count).sort().sum(),
            f"{name} nn": (count * count).sum(),
        }
        rate = pl.col(name).fill_nan(None)
        hh, hn, nn = (pl.col(f"{name} {product}") for product in ("hh", "hn", "nn"))
        variance = (hh - 2 * rate * hn + rate**2 * nn) / count**2
        low, high = wilson(rate, effective_size(rate, variance, count, nn))
        columns |= {name: rate, f"{name}_low": low, f"{name}_high": high}
    return units.group_by(*by).agg(**sums).select(*by, **columns)
