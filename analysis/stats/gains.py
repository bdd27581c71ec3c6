"""The rule by which `fix` recommends a remedy, as functions of each case's scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.cells import Floats

MARGIN = 0.02  # the loss of accuracy, against the order as given, that must be ruled out
_Z_FOR_POWER = 2.8  # standard errors at which a difference is found four times in five


def mean(scores: Floats, alpha: float = 0.05) -> Estimate | None:
    """Student's interval for scores, or paired differences, between -1 and 1. NaN is no score.

    Half a case is added at each extreme, after Agresti and Min. A few cases that happen to agree
    would otherwise rule out a rare but total loss.
    """
    known = scores[~np.isnan(scores)]
    if not len(known):
        return None
    size = len(known) + 1
    centre = known.sum() / size
    error = math.sqrt((((known**2).sum() + 1) / size - centre**2) / len(known))
    half_width = float(special.stdtrit(max(len(known) - 1, 1), 1 - alpha / 2)) * error
    return Estimate(
        *np.clip([known.mean(), centre - half_width, centre + half_width], -1, 1).tolist()
    )


@dataclass(frozen=True)
class Gain:
    """A remedy's gain over each baseline. A gain in flips has the same value in both fields."""

    over_given: Estimate
    over_random: Estimate
    calls: float

    def slack(self, margin: float) -> float:
        """The loss against the given order that is tolerated: `margin` if it beats a random one."""
        return margin if self.over_random.low > 0 else 0.0

    def measured(self, margin: float) -> bool:
        """Whether it gains over the given order, and any loss beyond the tolerated is ruled out."""
        return self.over_given.value > 0 and self.over_given.low > -self.slack(margin)

    @property
    def promising(self) -> bool:
        """Whether it is worth trying on the checking slice, which is larger and decides."""
        gain = self.over_given
        return gain.value > 0 and (gain.value > _standard_error(gain) or self.over_random.low > 0)

    @property
    def merit(self) -> float:
        """The mean of the two gains, by which remedies are ranked.

        The given order is measured in fewer trials, and would alone rank remedies by luck.
        """
        return (self.over_given.value + self.over_random.value) / 2

    def growth(self, margin: float, cases: int) -> float:
        """By what factor the cases must grow to show a positive gain of this size.

        `cases` is 0 for a plain list. The variance that `mean` adds falls with their square.
        """
        gain = self.over_given
        tolerated = ((gain.value + self.slack(margin)) / _Z_FOR_POWER) ** 2
        if cases < 2:
            return _standard_error(gain) ** 2 / tolerated
        error = (gain.high - gain.low) / 2 / float(special.stdtrit(cases - 1, 0.975))
        variance = max(error**2 * cases - 1 / (cases + 1), 0)
        # The positive root of variance / needed + 1 / needed**2 = tolerated.
        needed = (variance + math.sqrt(variance**2 + 4 * tolerated)) / (2 * tolerated)
        return max(needed / cases, 1)


def winner(gains: Mapping[str, Gain]) -> str | None:
    """The cheapest promising remedy within a standard error of the best one."""
    candidates = {name: gain for name, gain in gains.items() if gain.promising}
    if not candidates:
        return None
    best = max(candidates.values(), key=lambda gain: gain.merit)
    near_best = [
        name
        for name in candidates
        if candidates[name].merit >= best.merit - _standard_error(best.over_random)
    ]
    return min(
        near_best, key=lambda name: (round(candidates[name].calls, 1), -candidates[name].merit)
    )


def _standard_error(estimate: Estimate) -> float:
    """A quarter of the 95% interval's width."""
    return (estimate.high - estimate.low) / 4
