"""Bounds on position TV that hold at every sample size, and the verdict that rests on them.

TV is the greatest excess, over all sets of positions, of the set's share of picks over its fair
share. One set's share is a mean over independent trials, so it has binomial limits.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from listbias.analysis.metrics import total_variation
from listbias.analysis.stats.binomial import ERROR as ERROR
from listbias.analysis.stats.binomial import lower, upper
from listbias.analysis.stats.cells import Floats, Ints

WIDTH = 0.15  # of the interval at which an audit with no gate stops
LEAST_USABLE = 0.5
_FIRST_LOOK, _GROWTH, _CAP_UNGATED, _CAP = 30, 1.5, 2_000, 50_000
_MOST_NEEDED = 1_000_000
_CUTS = [0, 1e-9, 0.01, 0.04, *(np.arange(1, 8) / 8 - 1e-9), 0.96, 1]  # 0 is first, 1 is last


@dataclass(frozen=True)
class Picks:
    """B samples' picks at M positions: those of every length of list, from first to last."""

    counts: Ints  # (B, M)
    lengths: Ints  # (M,), of the position's list
    places: Floats  # (M,), from 0 to 1
    trials: Ints  # (M,), usable trials of that length, the same in every sample
    select: int

    @classmethod
    def of(cls, by_length: Mapping[int, Ints], select: int) -> Self:
        """From (B, length) counts, each of at least one trial."""
        lengths = np.repeat(list(by_length), list(by_length))
        trials = np.repeat([c[0].sum() // select for c in by_length.values()], list(by_length))
        places = np.concatenate([np.linspace(0, 1, length) for length in by_length])
        order = places.argsort(kind="stable")
        counts = np.hstack(list(by_length.values()))[:, order]
        return cls(counts, lengths[order], places[order], trials[order], select)

    @property
    def size(self) -> int:
        return round(float(np.sum(self.trials / self.lengths)))

    @property
    def fair(self) -> Floats:
        return self.trials / self.lengths / self.size

    @property
    def most(self) -> float:
        """The TV of a chooser that always takes the same positions."""
        return float(self.fair @ (1 - self.select / self.lengths))

    @property
    def plug_in(self) -> Floats:
        tv: Floats = total_variation(self.counts / (self.size * self.select), self.fair)
        return tv


def interval(picks: Picks, error: float) -> tuple[Floats, Floats]:
    """Each end is on the wrong side of the true TV with a chance of at most `error`."""
    low = np.maximum(_low_by_stretches(picks, 0.9 * error), _low_by_any_set(picks, 0.1 * error))
    return low.clip(0, picks.most), _high(picks, error).clip(0, picks.most)


def _high(picks: Picks, error: float) -> Floats:
    """One set attains the true TV. Whichever it is, its upper limit is at most the highest."""
    order = np.argsort(-picks.counts / picks.fair, axis=1)
    # In halves of a position: with lists of several lengths, a set can lie between two steps.
    hits = np.take_along_axis(picks.counts, order, axis=1).repeat(2, axis=1).cumsum(axis=1)
    fair = picks.fair[order].repeat(2, axis=1).cumsum(axis=1) / 2
    distinct, where = np.unique(hits, return_inverse=True)
    limits = upper(distinct / (2 * picks.select), picks.size, error)
    high: Floats = (limits[where] - fair).max(axis=1)
    return high


def _low_by_stretches(picks: Picks, error: float) -> Floats:
    """Real biases favour one stretch of the list, or both ends. Those few sets share the error."""
    cuts = np.unique(np.searchsorted(picks.places, _CUTS))
    starts, ends = np.triu_indices(len(cuts), 1)
    positions = np.arange(len(picks.places))[:, None]
    within = (cuts[starts] <= positions) & (positions < cuts[ends])
    stretches = np.hstack([within, ~within]).astype(float)
    hits, fair = picks.counts @ stretches, picks.fair @ stretches
    distinct, where = np.unique(hits, return_inverse=True)
    limits = lower(distinct / picks.select, picks.size, error / len(fair))
    low: Floats = (limits[where] - fair).max(axis=1)
    return low


def _low_by_any_set(picks: Picks, error: float) -> Floats:
    """Hoeffding's bound, for all the 2^M sets at once."""
    sets = len(picks.fair) * math.log(2)
    return picks.plug_in - math.sqrt((sets - math.log(error)) / (2 * picks.size))


def verdict(
    low: Floats, high: Floats, limit: float, usable: int, answered: int, error: float
) -> Any:
    """Each sample's "pass", "fail" or "inconclusive"."""
    failed = (low > limit) | mostly_unusable(usable, answered, error)
    passed = (high <= limit) & (lower(usable, answered, error) >= LEAST_USABLE)
    return np.select([failed, passed], ["fail", "pass"], "inconclusive")


def mostly_unusable(usable: int, answered: int, error: float) -> bool:
    return bool(upper(usable, answered, error) < LEAST_USABLE)


def looks(positions: int, select: int, limit: float | None) -> list[int]:
    """The trials at each look. At the last, a fair chooser passes with room to spare."""
    cap = _CAP_UNGATED
    if limit is not None:
        root = (math.sqrt(positions / select) / 2 + 3.5) / max(limit, 1e-6)
        cap = min(max(math.ceil(root**2), _FIRST_LOOK), _CAP)
    steps = int(math.log(cap / _FIRST_LOOK, _GROWTH))
    return [round(cap / _GROWTH**step) for step in range(steps, -1, -1)]


def corrected(picks: Picks) -> Floats:
    """The TV of a chooser whose plug-in TV would, on average, be the one seen.

    That chooser is sought on the line from fair to the shares seen. So nothing is taken off
    where sampling adds nothing, as it would be by subtracting a fair chooser's score.
    """
    seen, chance, trials = picks.plug_in, picks.select / picks.lengths, picks.trials
    least = np.floor(trials * chance + 1e-9)  # a count above this is an excess
    weight = np.full((len(seen), 1), 0.5)
    for step in range(2, 14):
        rate = _between(picks, weight)
        above = special.bdtrc(least, trials, rate)
        hits_above = trials * rate * special.bdtrc(least - 1, trials - 1, rate)
        mean = np.nansum(hits_above - trials * chance * above, axis=1) / picks.size / picks.select
        weight += np.where(mean < seen - 1e-9, 1, -1)[:, None] * 0.5**step
    tv: Floats = weight[:, 0].round(3) * seen
    return tv


def _between(picks: Picks, weight: Any) -> Floats:
    """Each position's chance of being picked: fair at a weight of 0, as seen at 1."""
    chance = picks.select / picks.lengths
    rate: Floats = chance + weight * (picks.counts / picks.trials - chance)
    return rate.clip(0, 1)


def needed(picks: Picks, tv: float, limit: float, usable_share: float) -> float | None:
    """By what factor one sample must grow to settle the gate four times in five, if `tv` is true.

    None if a million trials would not do.
    """
    rng, rate = np.random.default_rng(0), _between(picks, tv / max(picks.plug_in[0], 1e-9))[0]
    for factor in 1.25 ** np.arange(1, 63):
        trials = np.round(picks.trials * factor).astype(int)
        counts = np.zeros((50, len(rate)), int)
        for length in np.unique(picks.lengths):
            own = picks.lengths == length
            shares = rate[own] / rate[own].sum()
            counts[:, own] = rng.multinomial(trials[own][0] * picks.select, shares, len(counts))
        more = replace(picks, counts=counts, trials=trials)
        answered = round(more.size / usable_share)
        if answered > _MOST_NEEDED:
            break
        found = verdict(*interval(more, ERROR), limit, more.size, answered, ERROR)
        if np.mean(found != "inconclusive") >= 0.8:
            return float(factor)
    return None
