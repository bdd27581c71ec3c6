"""Rank aggregation: one score for each item, from rankings of a list shown in several orders.

benchmarks/aggregation.py compares this rule with plain Borda, Kemeny and others.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist, fmean
from typing import NamedTuple

COPIED_WEIGHT = 0.25
_NORMAL = NormalDist()


class Ballot(NamedTuple):
    shown: Sequence[str]  # every item, in the order of the prompt
    ranking: Sequence[str]  # all of them or the top k, starting with the best


def aggregate(ballots: Sequence[Ballot]) -> dict[str, float]:
    """A weighted Borda count on normal scores, as a percentile from 0 (worst) to 1 (best).

    Normal scores make a step near either end of a ranking count for more than one in its middle.
    An item ranked straight after the one that it was shown after may only have been copied, so
    that rank has less weight.
    """
    names = sorted(ballots[0].shown)
    totals, weights = dict.fromkeys(names, 0.0), dict.fromkeys(names, 0.0)
    for shown, ranking in ballots:
        copied = {later for _, later in set(pairwise(shown)) & set(pairwise(ranking))}
        for name, rank in _ranks(ranking, names).items():
            weight = COPIED_WEIGHT if name in copied else 1
            totals[name] += weight * _NORMAL.inv_cdf(1 - (rank + 0.5) / len(names))
            weights[name] += weight
    # Rounded, so that equal scores tie whatever the order in which they were summed.
    return {name: round(_NORMAL.cdf(totals[name] / weights[name]), 9) for name in names}


def agreement(ranking: Sequence[str], reference: Sequence[str], names: Sequence[str]) -> float:
    """Of the pairs that `reference` puts in order, the share that `ranking` orders alike.

    For whole rankings it is (1 + Kendall's tau) / 2. A pair left out of `ranking` counts half.
    """
    ranks, ranked = _ranks(ranking, names), set(reference)
    ordered = [*reference, *(name for name in names if name not in ranked)]
    alike = [
        0.5 if ranks[better] == ranks[worse] else float(ranks[better] < ranks[worse])
        for place, better in enumerate(reference)
        for worse in ordered[place + 1 :]
    ]
    return fmean(alike) if alike else 1.0


def _ranks(ranking: Sequence[str], names: Sequence[str]) -> dict[str, float]:
    """Counted from 0. The items below a top k share the mean of the ranks that are left."""
    ranks = dict.fromkeys(names, (len(ranking) + len(names) - 1) / 2)
    return ranks | {name: float(rank) for rank, name in enumerate(ranking)}
