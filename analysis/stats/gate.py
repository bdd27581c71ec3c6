"""Bounds on position TV that hold at every sample size, and the verdicts of the gates.

TV is the greatest excess, over all sets of positions, of the set's share of picks over its fair
share. One set's share is a mean over independent trials, so it has binomial limits.

A trial counts as one observation however many picks it has, as they may depend on each other. An
audit that may stop early divides each end's error equally among its planned looks. Position TV and
the gated measures allow for the stopping in that way, and the others are as for a fixed sample.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from listbias.analysis.stats.binomial import ERROR, Estimate, Observed, lower, upper
from listbias.analysis.stats.cells import Floats, Ints, total_variation

GateVerdict = Literal["pass", "fail", "inconclusive"]
WIDTH = 0.15  # of the interval at which an audit with no gate stops
LEAST_USABLE = 0.5
UPPER_LIMITS = "flips", "position_tv"  # the gates that a higher value fails
_FIRST_LOOK, _GROWTH, _MAX_TRIALS_UNGATED, _MAX_TRIALS = 30, 1.5, 2_000, 50_000
_TRIALS_PER_PAIR = 3  # for one more pair of orders, with the repeats and some to spare
MAX_TRIALS_NEEDED = 1_000_000
_GROWTH_FACTORS = 1.25 ** np.arange(1, 63)
# Where a stretch of the list may start or end, from 0 for the first place to 1 for the last.
_STRETCH_ENDS = [0, 1e-9, 0.01, 0.04, *(np.arange(1, 8) / 8 - 1e-9), 0.96, 1]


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
        """The number of usable trials, over all lengths."""
        return round(float(np.sum(self.trials / self.lengths)))

    def thinned(self, share: float) -> Self:
        """The same shares of picks, as if seen in about this share of the trials."""
        factor = max(round(self.size * share), 1) / self.size
        counts, trials = self.counts * factor, self.trials * factor
        return self if factor == 1 else replace(self, counts=counts, trials=trials)  # type: ignore[arg-type]

    @property
    def fair(self) -> Floats:
        """(M,), each position's share of a fair chooser's picks."""
        return self.trials / self.lengths / self.size

    @property
    def most(self) -> float:
        """The TV of a chooser that always takes the same positions."""
        return float(self.fair @ (1 - self.select / self.lengths))

    @property
    def plug_in(self) -> Floats:
        """(B,), the TV of the shares as they were seen, with no correction for noise."""
        tv: Floats = total_variation(self.counts / (self.size * self.select), self.fair)
        return tv


def interval(picks: Picks, error: float) -> tuple[Floats, Floats]:
    """The limits of position TV. Each is wrong with a chance of at most `error`."""
    low = np.maximum(
        _lower_limit_by_stretches(picks, 0.9 * error), _lower_limit_by_any_set(picks, 0.1 * error)
    )
    return low.clip(0, picks.most), _upper_limit(picks, error).clip(0, picks.most)


def _upper_limit(picks: Picks, error: float) -> Floats:
    """The highest upper limit of any set of positions. One of those sets attains the true TV."""
    order = np.argsort(-picks.counts / picks.fair, axis=1)
    # In halves of a position: with lists of several lengths, a set can lie between two steps.
    hits = np.take_along_axis(picks.counts, order, axis=1).repeat(2, axis=1).cumsum(axis=1)
    fair = picks.fair[order].repeat(2, axis=1).cumsum(axis=1) / 2
    distinct, where = np.unique(hits, return_inverse=True)
    limits = upper(distinct / (2 * picks.select), picks.size, error)
    high: Floats = (limits[where] - fair).max(axis=1)
    return high


def _lower_limit_by_stretches(picks: Picks, error: float) -> Floats:
    """The highest lower limit of any stretch of the list, or of all that lies outside one.

    Real biases favour one stretch or both ends. Those sets are few, so each gets much of `error`.
    """
    cuts = np.unique(np.searchsorted(picks.places, _STRETCH_ENDS))
    starts, ends = np.triu_indices(len(cuts), 1)
    positions = np.arange(len(picks.places))[:, None]
    within = (cuts[starts] <= positions) & (positions < cuts[ends])
    stretches = np.hstack([within, ~within]).astype(float)
    hits, fair = picks.counts @ stretches, picks.fair @ stretches
    distinct, where = np.unique(hits, return_inverse=True)
    limits = lower(distinct / picks.select, picks.size, error / len(fair))
    low: Floats = (limits[where] - fair).max(axis=1)
    return low


def _lower_limit_by_any_set(picks: Picks, error: float) -> Floats:
    """Hoeffding's lower limit, which holds for all the 2^M sets of positions at once."""
    log_set_count = len(picks.fair) * math.log(2)
    return picks.plug_in - math.sqrt((log_set_count - math.log(error)) / (2 * picks.size))


def rate(observed: Observed, error: float) -> Estimate:
    """A rate's interval at one look.

    A flawless run can be tested at every look for the price of one, since a later one contains
    all the earlier ones. That is what lets a steady chooser pass early.
    """
    usual, flawless = observed.estimate(error), observed.estimate(ERROR / 2)
    low = max(usual.low, flawless.low) if observed.share == 1 else usual.low
    high = min(usual.high, flawless.high) if observed.share == 0 else usual.high
    return Estimate(usual.value, low, high)


def breaks_limit(measure: str, value: float, limit: float) -> bool:
    """Whether `value` is on the failing side of a gate's limit."""
    return value > limit if measure in UPPER_LIMITS else value < limit


def gate_verdict(measure: str, estimate: Estimate | None, limit: float) -> GateVerdict:
    """A gate's verdict: inconclusive unless the whole interval is on one side of the limit."""
    if estimate is None:
        return "inconclusive"
    low_fails = breaks_limit(measure, estimate.low, limit)
    high_fails = breaks_limit(measure, estimate.high, limit)
    if low_fails != high_fails:
        return "inconclusive"
    return "fail" if low_fails else "pass"


def overall(verdicts: Iterable[GateVerdict]) -> GateVerdict:
    """The worst of the verdicts."""
    return max(verdicts, key=["pass", "inconclusive", "fail"].index)


def looks(positions: int, select: int, limits: Mapping[str, float]) -> list[int]:
    """The number of trials at each look. By the last, a chooser well within each limit passes."""
    caps = [_max_trials(positions / select, *gate) for gate in limits.items()]
    anchor = cap = min(max(*caps, _FIRST_LOOK), _MAX_TRIALS) if caps else _MAX_TRIALS_UNGATED
    if "flips" in limits:  # one look falls just where a chooser that never flips can pass
        pairs = math.ceil(math.log(ERROR / 2, 1 - limits["flips"]))
        anchor = min(max(_TRIALS_PER_PAIR * pairs, _FIRST_LOOK), cap)
    steps_below = math.log(anchor / _FIRST_LOOK, _GROWTH)
    steps_above = math.log(cap / anchor, _GROWTH)
    steps = range(int(steps_below), -math.ceil(steps_above) - 1, -1)
    return [min(round(anchor / _GROWTH**step), cap) for step in steps]


def _max_trials(positions: float, measure: str, limit: float) -> int:
    """The trials in which a chooser that is well within this limit passes."""
    if measure == "position_tv":
        return math.ceil(((math.sqrt(positions) / 2 + 3.5) / max(limit, 1e-6)) ** 2)
    if measure == "kendall_tau":
        measure, limit = "flips", tau_to_distance(limit)
    gap = max(min(limit / 2, (1 - limit) / 2, 0.05), 1e-6)
    trials_per_draw = _TRIALS_PER_PAIR if measure == "flips" else 1
    return math.ceil(14 * limit * (1 - limit) / gap**2 * trials_per_draw)


def tau_to_distance(tau: float) -> float:
    """The share of pairs that two rankings order differently."""
    return (1 - tau) / 2


def corrected_tv(picks: Picks) -> Floats:
    """The TV of a chooser whose plug-in TV would, on average, be the one seen.

    That chooser is sought on the line from fair to the shares seen. So nothing is taken off
    where sampling adds nothing, as it would be by subtracting a fair chooser's score.
    """
    plug_in_tv = picks.plug_in
    chance = picks.select / picks.lengths
    trials = picks.trials
    fair_count = np.floor(trials * chance + 1e-9)  # a count above this is an excess
    weight = np.full((len(plug_in_tv), 1), 0.5)
    for step in range(2, 14):
        picked = _interpolate_chances(picks, weight)
        chance_above = special.bdtrc(fair_count, trials, picked)
        hits_above = trials * picked * special.bdtrc(fair_count - 1, trials - 1, picked)
        expected_tv = (
            np.nansum(hits_above - trials * chance * chance_above, axis=1)
            / picks.size
            / picks.select
        )
        weight += np.where(expected_tv < plug_in_tv - 1e-9, 1, -1)[:, None] * 0.5**step
    tv: Floats = weight[:, 0].round(3) * plug_in_tv
    return tv


def _interpolate_chances(picks: Picks, weight: Any) -> Floats:
    """Each position's chance of being picked: fair at a weight of 0, as seen at 1."""
    chance = picks.select / picks.lengths
    picked: Floats = chance + weight * (picks.counts / picks.trials - chance)
    return picked.clip(0, 1)


def growth_needed(picks: Picks, tv: float, limit: float) -> float:
    """The factor by which one sample must grow to settle the gate 4 times in 5, at this `tv`."""
    rng = np.random.default_rng(0)
    chances = _interpolate_chances(picks, tv / max(picks.plug_in[0], 1e-9))[0]
    for factor in _GROWTH_FACTORS[picks.size * _GROWTH_FACTORS <= MAX_TRIALS_NEEDED]:
        trials = np.round(picks.trials * factor).astype(int)
        counts = np.zeros((50, len(chances)), int)
        for length in np.unique(picks.lengths):
            of_length = picks.lengths == length
            shares = chances[of_length] / chances[of_length].sum()
            counts[:, of_length] = rng.multinomial(
                trials[of_length][0] * picks.select, shares, len(counts)
            )
        low, high = interval(replace(picks, counts=counts, trials=trials), ERROR)
        if np.mean((low > limit) | (high <= limit)) >= 0.8:
            return float(factor)
    return math.inf


def growth_needed_for_rate(observed: Observed, limit: float) -> float:
    """The factor by which a sample must grow to settle a gate on a rate 4 times in 5.

    A fifth of samples fall 0.84 standard errors nearer to the limit.
    """
    share, sizes = observed.share, observed.draws * _GROWTH_FACTORS
    unlucky = share + np.sign(limit - share) * 0.84 * np.sqrt(share * (1 - share) / sizes)
    hits = unlucky.clip(0, 1) * sizes
    if share < limit:
        settled = upper(hits, sizes, ERROR) < limit
    else:
        settled = lower(hits, sizes, ERROR) > limit
    return float(np.min(_GROWTH_FACTORS[settled], initial=math.inf))
