"""What a design can detect, before any call is made."""

import math
from statistics import NormalDist

POWER, ALPHA = 0.8, 0.05


def detectable_difference(units: int, comparisons: int = 1) -> float:
    """The gap between two cells' rates that is found with `POWER`, from `units` in each.

    It is for rates around one half, unpaired and all usable; other rates and shared lists show
    a smaller gap. `comparisons` is the number that Holm's adjustment will cover.
    """
    z = NormalDist().inv_cdf
    cohens_h = (z(1 - ALPHA / 2 / comparisons) + z(POWER)) * math.sqrt(2 / units)
    return math.sin(min(cohens_h, math.pi) / 2)
