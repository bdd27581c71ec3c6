"""Search for the order, or the few orders, under which a chooser's picks are most even.

An order is an array of item numbers, by place. Of a set of orders, each decision draws one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from listbias.analysis.stats.cells import Floats, Ints, total_variation

MAX_ORDERS = 8
_ROUNDS = 40  # of swaps, for each order of a set
_BATCH_ELEMENTS = 10_000  # of the swapped orders that are tried at once


@dataclass(frozen=True)
class Chooser:
    """The choice model of one list of n items."""

    positions: Floats  # (n,), log weights
    objects: Floats  # (n,), log weights
    copying: float  # the share of answers that copy one end of the list
    copied: Floats  # (n,), 1 at the places that a copy picks
    select: int

    def shares(self, orders: Ints) -> Floats:
        """(B, n): each item's share of the picks under each of B orders."""
        weights = np.exp((self.objects[orders] + self.positions).clip(-30, 30))
        by_place = (1 - self.copying) * _inclusion(weights, self.select)
        by_place += self.copying * self.copied
        shares = np.empty_like(by_place)
        np.put_along_axis(shares, orders, by_place / self.select, axis=1)
        return shares

    def object_tv(self, orders: Ints) -> float:
        return _object_tv(self.shares(orders))


def shrink(effects: Floats, errors: Floats) -> Floats:
    """Empirical Bayes estimates, so that the search does not balance one noise against another."""
    variances = np.append(0, np.geomspace(1e-3, 100, 60))[:, None]
    totals = variances + errors**2 + 1e-12
    best = (np.log(totals) + effects**2 / totals).sum(axis=1).argmin()
    shrunk: Floats = effects * variances[best] / totals[best]
    return shrunk


def search(chooser: Chooser) -> list[tuple[Ints, float]]:
    """The evenest set found of each size from one up, with its predicted object TV."""
    length, rng = len(chooser.objects), np.random.default_rng(0)
    # The favourites in the weakest places, which is the best one order if nothing is copied.
    pull = chooser.positions + 100 * chooser.copying * chooser.copied
    balanced = np.empty(length, int)
    balanced[pull.argsort(kind="stable")] = (-chooser.objects).argsort(kind="stable")
    sets = []
    for size in range(1, min(length, MAX_ORDERS) + 1):
        rotated = np.array([np.roll(balanced, i * length // size) for i in range(size)])
        starts = [rotated, np.tile(balanced, (size, 1))] if size > 1 else [rotated]
        best = min((_improve(chooser, start, rng) for start in starts), key=chooser.object_tv)
        sets.append((best, chooser.object_tv(best)))
    return sets


def search_among(orders: Ints, shares: Floats) -> list[tuple[Ints, float]]:
    """The same among orders whose `shares` are known, as those of a deterministic chooser are."""
    taken: list[int] = []
    sets = []
    for size in range(1, min(len(orders), MAX_ORDERS) + 1):
        spread = ((shares[taken].sum(axis=0) + shares) ** 2).sum(axis=1)
        spread[taken] = np.inf
        taken.append(int(spread.argmin()))
        sets.append((orders[taken[:size]], _object_tv(shares[taken])))
    return sets


def smallest_near_best(sets: Sequence[tuple[Ints, float]], tolerance: float) -> tuple[Ints, float]:
    least = min(tv for _, tv in sets)
    return next((orders, tv) for orders, tv in sets if tv <= least + tolerance)


def _object_tv(shares: Floats) -> float:
    return float(total_variation(shares.mean(axis=0), 1 / shares.shape[1]))


def _improve(chooser: Chooser, orders: Ints, rng: np.random.Generator) -> Ints:
    """Swap two items of an order while that lowers the squared shares, which unlike TV is seldom
    flat. On a long list each step tries a sample of the swaps.
    """
    shares = chooser.shares(orders)
    firsts, seconds = np.triu_indices(length := orders.shape[1], 1)
    rows = np.arange(min(len(firsts), max(_BATCH_ELEMENTS // length, 10)))
    for _ in range(_ROUNDS):
        improved = False
        for index, order in enumerate(orders):
            tried = rng.choice(len(firsts), len(rows), replace=False)
            first, second = firsts[tried], seconds[tried]
            swapped = np.tile(order, (len(rows), 1))
            swapped[rows, first], swapped[rows, second] = order[second], order[first]
            total, new = shares.sum(axis=0), chooser.shares(swapped)
            spread = ((total - shares[index] + new) ** 2).sum(axis=1)
            if spread[best := spread.argmin()] < total @ total - 1e-9:
                orders[index], shares[index], improved = swapped[best], new[best], True
        if not improved:
            break
    return orders


def _inclusion(weights: Floats, select: int) -> Floats:
    """Each entry's chance of being among the picks: exact for one, and else Rosén's estimate."""
    time = select / weights.sum(axis=1, keepdims=True)
    if select == 1:
        chances: Floats = weights * time
        return chances
    for _ in range(60):  # Newton's method on a concave function, which climbs from below
        waiting = np.exp(-weights * time)
        short = select - (1 - waiting).sum(axis=1, keepdims=True)
        if short.max() < 1e-6:
            break
        time += short / (weights * waiting).sum(axis=1, keepdims=True)
    return np.asarray(1 - waiting)
