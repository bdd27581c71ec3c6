"""P-values, and their adjustment for many comparisons."""

from typing import Any

import numpy as np
import polars as pl
from scipy import special

from listbias.analysis.stats.cells import Floats


def monte_carlo(seen: float, null: Floats, grain: float) -> float:
    """The chance of a statistic of `seen` or more, from draws of it under the null.

    Counting gives nothing under 0.001 from 999 draws, so over 160 cells no Holm-adjusted
    value could reach 0.05. Beyond all the draws, an exponential tail fitted to the top tenth
    takes over; the true tails are no heavier. `grain`, about what one block adds to the
    statistic, keeps that tail open where the draws are all alike.
    """
    reached = int(np.count_nonzero(null >= seen - 1e-12))
    counted = (reached + 1) / (len(null) + 1)
    if reached:
        return counted
    top = np.sort(null)[-(len(null) // 10 + 1) :]
    scale = max(top.mean() - top[0], grain)
    return float(np.clip(0.1 * np.exp((top[0] - seen) / scale), 1e-100, counted))


def at_least(hits: Any, size: Any, chance: Any) -> Any:
    """The binomial upper tail, for counts that need not be whole."""
    inside = special.betainc(np.maximum(hits, 1e-9), np.maximum(size - hits + 1, 1e-9), chance)
    return np.where(hits <= 0, 1, np.where(hits >= size + 1, 0, inside))


def mid_p(hits: Any, size: Any, chance: Any) -> Any:
    """The two-sided binomial test, counting half of the observed outcome."""

    def tail(hits: Any, chance: Any) -> Any:
        return at_least(hits, size, chance) + at_least(hits + 1, size, chance)

    return np.minimum(np.minimum(tail(hits, chance), tail(size - hits, 1 - chance)), 1)


def holm(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Add `<column>_holm`. A column's values are one family."""
    for column in columns:
        p = table[column].cast(pl.Float64).to_numpy()
        order = np.argsort(p)[: table[column].count()]
        adjusted = np.full(len(p), np.nan)
        adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
        table = table.with_columns(pl.Series(f"{column}_holm", adjusted, nan_to_null=True))
    return table
