"""Bounds on position TV that hold at every sample size, and the verdicts of the gates.

TV is the greatest excess, over all sets of positions, of the set's share of picks over its fair
share. One set's share is a mean over independent trials, so it has binomial limits.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from listbias.analysis.metrics import total_variation
from listbias.analysis.stats import binomial
from listbias.analysis.stats.binomial import ERROR, Estimate, lower, upper
from listbias.analysis.stats.cells import Floats, Ints

Verdict = Literal["pass", "fail", "inconclusive"]
WIDTH = 0.15  # of the interval at which an audit with no gate stops
LEAST_USABLE = 0.5
_FIRST_LOOK, _GROWTH, _CAP_UNGATED, _CAP = 30, 1.5, 2_000, 50_000
_PER_PAIR = 3  # trials that bring one more pair of orders, with the repeats and some to spare
MOST_NEEDED = 1_000_000
_FACTORS = 1.25 ** np.arange(1, 63)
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


def estimate(picks: Picks, error: float) -> Estimate:
    """Of one sample."""
    low, high = interval(picks, error)
    return Estimate(*(float(end[0]) for end in (corrected(picks).clip(low, high), low, high)))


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


def rate(share: float, size: float, error: float) -> Estimate:
    """A rate's interval at one look.

    A flawless run can be tested at every look for the price of one, since a later one contains
    all the earlier ones. That is what lets a steady chooser pass early.
    """
    found, flawless = binomial.rate(share, size, error), binomial.rate(share, size, ERROR / 2)
    low = max(found.low, flawless.low) if share == 1 else found.low
    return Estimate(found.value, low, min(found.high, flawless.high) if share == 0 else found.high)


def beyond(measure: str, value: float, limit: float) -> bool:
    return value < limit if measure in ("accuracy", "accuracy_given", "replies") else value > limit


def side(measure: str, seen: Estimate | None, limit: float) -> Verdict:
    ends = {beyond(measure, end, limit) for end in (seen.low, seen.high)} if seen else set()
    return "inconclusive" if len(ends) != 1 else "fail" if ends.pop() else "pass"


def usable(count: int, answered: int, error: float) -> Verdict:
    seen = binomial.rate(count / answered, answered, error) if answered else None
    return side("replies", seen, LEAST_USABLE)


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=["pass", "inconclusive", "fail"].index)


def looks(positions: int, select: int, limits: Mapping[str, float]) -> list[int]:
    """The trials at each look. At the last, a chooser well within each limit passes."""
    caps = [_cap(positions / select, *gate) for gate in limits.items()]
    anchor = cap = min(max(*caps, _FIRST_LOOK), _CAP) if caps else _CAP_UNGATED
    if "flips" in limits:  # one look falls just where a chooser that never flips can pass
        pairs = math.ceil(math.log(ERROR / 2, 1 - limits["flips"]))
        anchor = min(max(_PER_PAIR * pairs, _FIRST_LOOK), cap)
    down, up = math.log(anchor / _FIRST_LOOK, _GROWTH), math.log(cap / anchor, _GROWTH)
    steps = range(int(down), -math.ceil(up) - 1, -1)
    return [min(round(anchor / _GROWTH**step), cap) for step in steps]


def _cap(positions: float, measure: str, limit: float) -> int:
    if measure == "position_tv":
        return math.ceil(((math.sqrt(positions) / 2 + 3.5) / max(limit, 1e-6)) ** 2)
    gap = max(min(limit / 2, (1 - limit) / 2, 0.05), 1e-6)
    return math.ceil(14 * limit * (1 - limit) / gap**2 * (_PER_PAIR if measure == "flips" else 1))


def corrected(picks: Picks) -> Floats:
    """The TV of a chooser whose plug-in TV would, on average, be the one seen.

    That chooser is sought on the line from fair to the shares seen. So nothing is taken off
    where sampling adds nothing, as it would be by subtracting a fair chooser's score.
    """
    seen, chance, trials = picks.plug_in, picks.select / picks.lengths, picks.trials
    least = np.floor(trials * chance + 1e-9)  # a count above this is an excess
    weight = np.full((len(seen), 1), 0.5)
    for step in range(2, 14):
        picked = _between(picks, weight)
        above = special.bdtrc(least, trials, picked)
        hits_above = trials * picked * special.bdtrc(least - 1, trials - 1, picked)
        mean = np.nansum(hits_above - trials * chance * above, axis=1) / picks.size / picks.select
        weight += np.where(mean < seen - 1e-9, 1, -1)[:, None] * 0.5**step
    tv: Floats = weight[:, 0].round(3) * seen
    return tv


def _between(picks: Picks, weight: Any) -> Floats:
    """Each position's chance of being picked: fair at a weight of 0, as seen at 1."""
    chance = picks.select / picks.lengths
    picked: Floats = chance + weight * (picks.counts / picks.trials - chance)
    return picked.clip(0, 1)


def needed(picks: Picks, tv: float, limit: float) -> float:
    """The factor by which one sample must grow to settle the gate 4 times in 5, at this `tv`."""
    rng, chances = np.random.default_rng(0), _between(picks, tv / max(picks.plug_in[0], 1e-9))[0]
    for factor in _FACTORS[picks.size * _FACTORS <= MOST_NEEDED]:
        trials = np.round(picks.trials * factor).astype(int)
        counts = np.zeros((50, len(chances)), int)
        for length in np.unique(picks.lengths):
            own = picks.lengths == length
            shares = chances[own] / chances[own].sum()
            counts[:, own] = rng.multinomial(trials[own][0] * picks.select, shares, len(counts))
        low, high = interval(replace(picks, counts=counts, trials=trials), ERROR)
        if np.mean((low > limit) | (high <= limit)) >= 0.8:
            return float(factor)
    return math.inf


def needed_for_rate(share: float, size: float, limit: float) -> float:
    """The same for a rate. A fifth of samples fall 0.84 standard errors nearer to the limit."""
    sizes = size * _FACTORS
    unlucky = share + np.sign(limit - share) * 0.84 * np.sqrt(share * (1 - share) / sizes)
    hits = unlucky.clip(0, 1) * sizes
    settled = (
        upper(hits, sizes, ERROR) < limit if share < limit else lower(hits, sizes, ERROR) > limit
    )
    return float(np.min(_FACTORS[settled], initial=math.inf))
