"""P-values, and their adjustment for many comparisons."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from listbias.analysis.stats.cells import Floats, batch_sizes

_FIRST_WORK, _FIRST_DRAWS = 150_000, 49  # a test's first look: picks redrawn, and draws at least
_FULL_PICKS = 1500  # a larger sample has a smoother null, and gets down to a fifth of the draws


@dataclass(frozen=True)
class Test:
    value: float
    null: float  # the statistic's mean with no effect
    p: float | None
    low: float | None = None
    high: float | None = None  # a true value above this is ruled out

    def with_limits(self, margin: float, ceiling: float = np.inf) -> "Test":
        """Add the limits of a plug-in value, which on average is too high by at most `null`."""
        low = max(self.value - self.null - margin, 0)
        return replace(self, low=low, high=min(self.value + margin, ceiling))


def monte_carlo_tests(
    observed: Mapping[str, Floats],
    draw: Callable[[int], Mapping[str, Floats]],
    draws: int,
    picks: int,
    block_effect: Mapping[str, float],
) -> dict[str, Test]:
    """Test each statistic against up to `draws` of it under the null. `draw` makes a batch.

    A large sample stops early once more draws could change no verdict: each p-value is then
    plainly above 0.05, or far beyond what draws can count.
    """
    nulls: dict[str, list[Floats]] = {name: [] for name in observed}
    done, goal = 0, max(_FIRST_WORK // picks, _FIRST_DRAWS)
    draws = min(draws, max(draws * _FULL_PICKS // picks, draws // 5, 199))
    while True:
        for size in batch_sizes(min(goal, draws) - done, picks, least=10):
            for name, values in draw(size).items():
                nulls[name].append(values)
        done, goal = min(goal, draws), 2 * goal
        tests = {}
        for name, (value,) in observed.items():
            null = np.concatenate(nulls[name])
            tests[name] = Test(value, null.mean(), monte_carlo_p(value, null, block_effect[name]))
        plainly_significant = 1e-12 if done < 199 else 1e-6
        plainly_not = 0.05 + 2.5 * np.sqrt(0.05 / done)
        undecided = any(
            plainly_significant < (test.p or 0) < plainly_not for test in tests.values()
        )
        if done == draws or not undecided:
            return tests


def monte_carlo_p(observed: float, null: Floats, block_effect: float) -> float:
    """The chance of a statistic of `observed` or more, from draws of it under the null.

    Counting gives nothing under 0.001 from 999 draws, so over 160 cells no Holm-adjusted
    value could reach 0.05. Beyond all the draws, an exponential tail fitted to the top tenth
    takes over; the true tails are no heavier. `block_effect`, about what one block adds to the
    statistic, keeps that tail open where the draws are all alike.
    """
    as_extreme = int(np.count_nonzero(null >= observed - 1e-12))
    counted_p = (as_extreme + 1) / (len(null) + 1)
    if as_extreme:
        return counted_p
    top = np.sort(null)[-(len(null) // 10 + 1) :]
    scale = max(top.mean() - top[0], block_effect)
    return float(np.clip(0.1 * np.exp((top[0] - observed) / scale), 1e-100, counted_p))


def at_least(hits: Any, size: Any, chance: Any) -> Any:
    """The binomial upper tail, for counts that need not be whole."""
    tail = special.betainc(np.maximum(hits, 1e-9), np.maximum(size - hits + 1, 1e-9), chance)
    return np.where(hits <= 0, 1, np.where(hits >= size + 1, 0, tail))


def mid_p(hits: Any, size: Any, chance: Any) -> Any:
    """The two-sided binomial test, counting half of the observed outcome."""

    def tail(hits: Any, chance: Any) -> Any:
        return at_least(hits, size, chance) + at_least(hits + 1, size, chance)

    return np.minimum(np.minimum(tail(hits, chance), tail(size - hits, 1 - chance)), 1)


def fisher(hits: float, other_hits: float, size: float, other_size: float) -> float:
    """The two-sided test of two rates, counting half of the observed outcome."""
    total = hits + other_hits
    x = np.arange(max(total - other_size, 0), min(total, size) + 1)
    log_pmf = -sum(special.gammaln(n + 1) for n in (x, size - x, total - x, other_size - total + x))
    chances = special.softmax(log_pmf)
    tail = min(chances[x < hits].sum(), chances[x > hits].sum())
    return float(min(2 * tail + chances[x == hits].sum(), 1))


def holm(table: pl.DataFrame, *columns: str, within: pl.Expr | None = None) -> pl.DataFrame:
    """Add `<column>_holm`. A family is a column's values, or those that agree in `within`."""
    family = pl.lit(0) if within is None else within
    for column in columns:
        p = pl.col(column).cast(pl.Float64)
        adjusted = (p * (p.count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1)
        adjusted = adjusted.over(family, order_by=p, nulls_last=True)
        table = table.with_columns(adjusted.alias(f"{column}_holm"))
    return table
