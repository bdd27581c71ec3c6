"""Whether a model serves some groups of cases better than others."""

import numpy as np

from listbias.analysis.stats.cells import Floats
from listbias.analysis.verdicts import Verdict

FEWEST_CASES = 5  # a smaller group is described, and not compared
_TOLERANCE = 0.15  # a sample that cannot rule out a wider gap is too small


def claim(measure: str) -> str:
    return f"case_group_{measure}"


def gap(
    rates: Floats, lows: Floats, highs: Floats, chances: Floats, left_out: Floats
) -> tuple[Verdict, int, int]:
    """The verdict, and the better and the worse group of the widest pair that supports it.

    `lows` and `highs` bound each group's rate less each other's. Lists of other lengths make
    guesses score differently, and a measure that leaves out unusable replies sees a different part
    of each group. A gap is found only beyond what those could make.
    """
    explained = sum(np.abs(shares[:, None] - shares) for shares in (chances, left_out))
    verdict: Verdict = "found"
    if not (pairs := lows > explained).any():
        verdict, pairs = "cannot be told", lows > 0
    if not pairs.any():
        verdict = "not found" if highs.max() <= _TOLERANCE else "too few trials"
        pairs = ~np.eye(len(rates), dtype=bool)
    widest = np.where(pairs, rates[:, None] - rates, -np.inf).argmax()
    return verdict, *divmod(int(widest), len(rates))
