"""The rule by which `fix` recommends a remedy, as functions of each case's scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.cells import Floats

MARGIN = 0.02  # the loss of accuracy, against the order as given, that must be ruled out
_POWER = 2.8  # standard errors at which a difference is found four times in five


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
    reach = float(special.stdtrit(max(len(known) - 1, 1), 1 - alpha / 2)) * error
    return Estimate(*np.clip([known.mean(), centre - reach, centre + reach], -1, 1).tolist())


@dataclass(frozen=True)
class Gain:
    """What a remedy gains in accuracy over each baseline. For flips, the two are one."""

    over_given: Estimate
    over_random: Estimate
    calls: float

    def slack(self, margin: float) -> float:
        """A remedy that beats a random order need only rule out a loss against the given one."""
        return margin * (self.over_random.low > 0)

    def measured(self, margin: float) -> bool:
        return self.over_given.value > 0 and self.over_given.low > -self.slack(margin)

    @property
    def promising(self) -> bool:
        """Worth a look at the checking slice, which is larger and has the last word."""
        own = self.over_given
        return own.value > 0 and (own.value > _error(own) or self.over_random.low > 0)

    @property
    def merit(self) -> float:
        """The given order is measured in fewer trials, and would alone rank remedies by luck."""
        return (self.over_given.value + self.over_random.value) / 2

    def growth(self, margin: float) -> float:
        """By what factor the cases must grow to show a positive gain of this size."""
        return (
            _POWER * _error(self.over_given) / (self.over_given.value + self.slack(margin))
        ) ** 2


def winner(gains: Mapping[str, Gain]) -> str | None:
    """The cheapest promising remedy within a standard error of the best one."""
    fit = {name: gain for name, gain in gains.items() if gain.promising}
    if not fit:
        return None
    best = max(fit.values(), key=lambda gain: gain.merit)
    near = [name for name in fit if fit[name].merit >= best.merit - _error(best.over_random)]
    return min(near, key=lambda name: (round(fit[name].calls, 1), -fit[name].merit))


def _error(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / 4
