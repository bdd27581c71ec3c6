"""Exact limits for a rate, which hold at every sample size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ERROR = 0.025  # of each end of an interval


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def lower(hits: Any, size: Any, error: float) -> Any:
    """Clopper and Pearson's limit. It errs on the safe side if a trial can score a fraction."""
    from scipy import special  # a run's headline table does without it

    inside = special.betaincinv(np.maximum(hits, 1e-9), size - hits + 1, error)
    return np.where(hits > 0, inside, 0)


def upper(hits: Any, size: Any, error: float) -> Any:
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
