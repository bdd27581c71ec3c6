"""95% intervals for rates whose trials may come in dependent units."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from listbias.records import CELL

Z = 1.959963984540054


class Limits(NamedTuple):
    low: Any
    high: Any
    size: Any  # how many independent trials would be as precise


def unit() -> pl.Expr:
    """Each trial's unit of resampling within its cell: its case, deal or block, else itself.

    A cell's only case is the whole population, so there the deals, blocks or trials count.
    """
    case, block = pl.col("case"), pl.coalesce("deal", "block")
    has_several_cases = case.n_unique().over(cs.by_name(CELL, require_all=False)) > 1
    return pl.coalesce(
        pl.when(has_several_cases).then("c" + case),
        "b" + block.cast(pl.String),
        "t" + pl.int_range(pl.len()).cast(pl.String),
    )


@np.errstate(divide="ignore", invalid="ignore")
def wilson(rate: Any, variance: Any, trials: Any, squares: Any) -> Limits:
    """Wilson's limits at each rate's effective size (after Korn and Graubard).

    `variance` is the rate's plug-in variance over units; `squares` sums the units' squared
    sizes. The size is never less than if each unit's trials were identical, which is also all
    that is known at a rate of 0 or 1. For independent trials it is their number.
    """
    units = np.square(trials, dtype=float) / squares
    bernoulli_variance = rate * (1 - rate)
    # The 97.5% point of Student's t, by its series in 1/freedom: within 0.5% of the truth.
    x = 1 / np.maximum(units - 1, 1)
    t = Z + x * (2.37227 + x * (2.82250 + x * (2.55585 + x * (1.58953 + x * x * 1.406))))
    size_from_variance = np.where(variance > 1e-14, np.divide(bernoulli_variance, variance), trials)
    corrected_size = np.where(
        bernoulli_variance > 1e-12, size_from_variance * (1 - 1 / units) * (Z / t) ** 2, 0
    )
    size = np.maximum(corrected_size, units)
    shrinkage = Z**2 / size
    middle = rate + shrinkage / 2
    half_width = np.sqrt(shrinkage * np.maximum(bernoulli_variance, 0) + shrinkage**2 / 4)
    low = np.where(rate <= 0, 0, (middle - half_width) / (1 + shrinkage))
    high = np.where(rate >= 1, 1, (middle + half_width) / (1 + shrinkage))
    return Limits(low, high, size)


def mean(name: str, scores: Any, units: Any) -> dict[str, float]:
    """As `estimate`, for one array of scores and the array of their units."""
    sizes, rate = np.bincount(units), scores.mean()
    residuals = np.bincount(units, scores - rate) / len(scores)
    low, high, _ = wilson(rate, residuals @ residuals, len(scores), sizes @ sizes)
    return {name: float(rate), f"{name}_low": float(low), f"{name}_high": float(high)}


def estimate(
    rows: pl.LazyFrame,
    by: Sequence[str],
    hits: Mapping[str, pl.Expr],
    weight: pl.Expr | int = 1,
    *,
    graded: Collection[str] = (),
    draws: pl.Expr | int = 1,
) -> pl.DataFrame:
    """Each hit's mean with `_low` and `_high`, per group. A null hit is in no denominator.

    `rows` has a `unit` column. A `graded` hit scores fractions, which may all lie close together
    in a sample that missed a rare extreme one. So its variance allows for one more draw at the far
    end. Each row is the mean of so many `draws`.
    """
    scores = {name: hit.cast(pl.Float64) for name, hit in hits.items()}
    table = rows.select(*by, "unit", _weight=weight, _draws=draws, **scores).collect()
    table = table.with_row_index("_row")
    # Each group and each unit goes by its first row.
    first_row = pl.col("_row").first()
    firsts = table.select(group=first_row.over(by), unit=first_row.over(*by, "unit"))
    group_rows, groups = np.unique(firsts["group"].to_numpy(), return_inverse=True)
    unit_rows, units = np.unique(firsts["unit"].to_numpy(), return_inverse=True)
    weights = table["_weight"].to_numpy()

    def by_group(values: Any) -> Any:
        """Summed as whole numbers, they come out the same whatever the order of the rows."""
        return np.bincount(groups[unit_rows], (values * 2**40).round()) / 2**40

    columns: dict[str, Any] = {}
    for name in hits:
        score = table[name].to_numpy()
        known = ~np.isnan(score)
        total = np.bincount(units[known], (score * weights)[known], len(unit_rows))
        size = np.bincount(units[known], weights[known], len(unit_rows))
        sizes, squares = by_group(size), by_group(size**2)
        sizes[sizes == 0] = np.nan
        rate = by_group(total) / sizes
        residuals = by_group(total**2) - 2 * rate * by_group(total * size) + rate**2 * squares
        variance = residuals / sizes**2
        if name in graded:
            count = np.bincount(groups, table["_draws"].to_numpy() * known).clip(1)
            variance += (np.maximum(rate, 1 - rate) / count) ** 2
        low, high, _ = wilson(rate, variance, sizes, squares)
        columns |= {name: rate, f"{name}_low": low, f"{name}_high": high}
    return table.select(by)[group_rows].hstack(pl.DataFrame(columns, nan_to_null=True))
