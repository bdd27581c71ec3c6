"""Differences between groups of cases, with limits that hold for all the pairs of groups at once.

So they hold for the best group and the worst too, although those are chosen after the fact. Limits
are combined by Zou and Donner's MOVER, of which Newcombe's interval for two rates is a case.
"""

import math
from dataclasses import astuple

import numpy as np

from listbias.analysis.intervals import Z
from listbias.analysis.stats import binomial
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import Floats


def pair_error(groups: int, claims: int = 1) -> float:
    """The error of each end of one pair's interval, by Bonferroni's rule over so many claims."""
    return ERROR / math.comb(groups, 2) / claims


def pairwise(rates: Floats, lows: Floats, highs: Floats, claims: int) -> tuple[Floats, Floats]:
    """The limits of each row's rate less each column's, from the rates' own Wilson limits.

    Those give each rate's effective size. Wilson's limits fail far out in the tails, where many
    groups take them, so Clopper and Pearson's are used at that size.
    """
    far_end = np.where(rates > 0.5, lows, highs)
    sizes = Z**2 * far_end * (1 - far_end) / (rates - far_end) ** 2
    error = pair_error(len(rates), claims)
    below = rates - binomial.lower(rates * sizes, sizes, error)
    above = binomial.upper(rates * sizes, sizes, error) - rates
    differences, reach_down = rates[:, None] - rates, np.hypot(below[:, None], above)
    low, high = differences - reach_down, differences + reach_down.T
    np.fill_diagonal(low, 0)
    np.fill_diagonal(high, 0)
    return low, high


def gap_between(rates: Floats, lows: Floats, highs: Floats, best: int, worst: int) -> Estimate:
    """That pair's gap, from `pairwise`. The interval holds the widest true gap as well."""
    return Estimate(rates[best] - rates[worst], max(lows[best, worst], 0), highs.max())


def share_closed(gap: Estimate, worst_change: Estimate, best_change: Estimate) -> Estimate:
    """The worst group's rise, less any rise of the best, as a share of a gap that is above 0.

    A fall of the best group closes nothing, and no more than the whole gap can be closed.
    """
    from scipy.optimize import brentq  # slow to import, and seldom needed

    narrowing = _difference(worst_change, best_change)
    closed = Estimate(*map(min, astuple(narrowing), astuple(worst_change)))

    def excess(share: float, end: str) -> float:
        low, high = sorted([share * gap.low, share * gap.high])
        return float(getattr(_difference(closed, Estimate(share * gap.value, low, high)), end))

    most = 4 / gap.low
    limits = (brentq(excess, -most, most, args=(end,)) for end in ("low", "high"))
    return Estimate(*(min(share, 1.0) for share in (closed.value / gap.value, *limits)))


def _difference(one: Estimate, other: Estimate) -> Estimate:
    value = one.value - other.value
    return Estimate(
        value,
        value - math.hypot(one.value - one.low, other.high - other.value),
        value + math.hypot(one.high - one.value, other.value - other.low),
    )
