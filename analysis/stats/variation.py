"""Why answers vary: the shares due to content, to order and to sampling noise.

A chooser that knew nothing would give two different answers to a question with some `chance`.
That total splits in three, as variance does:

    noise    the chance that two answers in one order differ
    order    what is added when each has a random order of its own
    content  the rest: the agreement that outlasts any order
"""

import math
from dataclasses import dataclass

import numpy as np

from listbias.analysis.stats.binomial import ERROR, Estimate, Observed
from listbias.analysis.stats.cells import Floats


@dataclass(frozen=True)
class Flips:
    """Each of C cases' share of flips among its pairs of replies. NaN: it has no such pair."""

    shares: Floats
    pairs: Floats  # how many of them share no trial: a mean over all is at least as precise
    weights: Floats

    def mean(self, of: Floats | float | None = None) -> float:
        """Of the shares, or of other values, over the cases that have a pair."""
        known = ~np.isnan(self.shares)
        values = np.broadcast_to(self.shares if of is None else of, known.shape)
        return float(np.average(values[known], weights=self.weights[known]))

    @property
    def size(self) -> float:
        """The number of independent pairs that would be as precise."""
        known = ~np.isnan(self.shares)
        weights, pairs = self.weights[known], self.pairs[known].clip(min=1)
        return float(weights.sum() ** 2 / (weights**2 / pairs).sum()) if known.any() else 0

    def observed(self) -> Observed | None:
        return Observed(self.mean(), self.size) if self.size else None

    def estimate(self, error: float = ERROR) -> Estimate | None:
        observed = self.observed()
        return observed.estimate(error) if observed else None


@dataclass(frozen=True)
class Variation:
    """The values add up to 1. If no order was asked twice they are NaN, but the limits hold."""

    content: Estimate
    order: Estimate
    noise: Estimate


def split(
    orders: Flips, repeats: Flips, chance: Floats, same: Floats, error: float = ERROR
) -> Variation | None:
    """None if no case was answered in two orders.

    `same` is each case's chance that two independent draws from the design give one order.
    Such pairs belong to the total, and `orders` leaves them out.
    """
    if not orders.size:
        return None
    total, twice, most = orders.mean(chance), orders.mean(same), float(np.max(1 - same))
    apart = Observed(orders.mean(orders.shares * (1 - same)) / most, orders.size).estimate(error)
    # Two replies in one order cannot differ more often than two in different orders.
    alike = repeats.estimate(error) or Estimate(math.nan, 0, apart.high * most / (1 - twice))

    def share(base: float, by_apart: float, by_alike: float) -> Estimate:
        terms = (by_apart * most / total, apart), (by_alike / total, alike)
        value = base + sum(times * part.value for times, part in terms)
        lows, highs = zip(*(sorted((t * p.low, t * p.high)) for t, p in terms), strict=True)
        low, high = base + sum(lows), base + sum(highs)
        if repeats.size:  # the two errors seldom add up in full (Zou and Donner's MOVER)
            middles = [times * part.value for times, part in terms]
            low, high = value - math.dist(lows, middles), value + math.dist(highs, middles)
        return Estimate(*np.clip([value, low, high], 0, 1).tolist())

    parts = share(1, -1, -twice), share(0, 1, twice - 1), share(0, 0, 1)
    whole = sum(part.value for part in parts)  # above 1 if a part came out negative
    return Variation(
        *(Estimate(p.value / whole, min(p.low, p.value / whole), p.high) for p in parts)
    )
