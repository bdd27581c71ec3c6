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
        """The weighted mean of `of`, by default the shares, over the cases that have a pair."""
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
    """The shares of content, order and noise. None if no case was answered in two orders.

    `same` is each case's chance that two independent draws from the design give one order.
    Such pairs belong to the total, and `orders` leaves them out.
    """
    if not orders.size:
        return None
    total, same_order_chance = orders.mean(chance), orders.mean(same)
    max_different_chance = float(np.max(1 - same))
    between_orders = Observed(
        orders.mean(orders.shares * (1 - same)) / max_different_chance, orders.size
    ).estimate(error)
    # Two replies in one order cannot differ more often than two in different orders.
    between_repeats = repeats.estimate(error) or Estimate(
        math.nan, 0, between_orders.high * max_different_chance / (1 - same_order_chance)
    )

    def share(base: float, orders_weight: float, repeats_weight: float) -> Estimate:
        """`base` plus a weighted sum of the two flip rates, each as a share of the total."""
        terms = (
            (orders_weight * max_different_chance / total, between_orders),
            (repeats_weight / total, between_repeats),
        )
        value = base + sum(weight * part.value for weight, part in terms)
        ends = [sorted((weight * part.low, weight * part.high)) for weight, part in terms]
        lows, highs = zip(*ends, strict=True)
        low, high = base + sum(lows), base + sum(highs)
        if repeats.size:  # the two errors seldom add up in full (Zou and Donner's MOVER)
            middles = [weight * part.value for weight, part in terms]
            low = value - math.dist(lows, middles)
            high = value + math.dist(highs, middles)
        return Estimate(*np.clip([value, low, high], 0, 1).tolist())

    parts = share(1, -1, -same_order_chance), share(0, 1, same_order_chance - 1), share(0, 0, 1)
    whole = sum(part.value for part in parts)  # above 1 if a part came out negative
    rescaled = [
        Estimate(part.value / whole, min(part.low, part.value / whole), part.high) for part in parts
    ]
    return Variation(*rescaled)
