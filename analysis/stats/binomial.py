"""Exact limits for a rate, which hold at every sample size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ERROR = 0.025  # the chance that each end of an interval is on the wrong side of the truth


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def lower(hits: Any, size: Any, error: float) -> Any:
    """The Clopper-Pearson lower limit. It is conservative if a trial can score a fraction."""
    from scipy import special  # a run's headline table does without it

    limit = special.betaincinv(np.maximum(hits, 1e-9), size - hits + 1, error)
    return np.where(hits > 0, limit, 0)


def upper(hits: Any, size: Any, error: float) -> Any:
    """The Clopper-Pearson upper limit."""
    return 1 - lower(size - hits, size, error)


@dataclass(frozen=True)
class Observed:
    """A rate, and the number of independent draws in which it was seen."""

    share: float
    draws: float

    def estimate(self, error: float = ERROR) -> Estimate:
        hits = self.share * self.draws
        low, high = (float(limit(hits, self.draws, error)) for limit in (lower, upper))
        return Estimate(float(self.share), low, high)
