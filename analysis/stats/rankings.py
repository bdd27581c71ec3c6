"""Kendall's tau and nDCG. In a ranking of the top k, the other items are tied for last place.

Tau is taken between two different orders, so a ranker that copies the list gets about 0 on a long
one, but -0.2 on three items and -1 on two. Pinned items count in `kendall_tau` and in nDCG, and not
in `order_tau`.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence

CUTOFF = 10  # the places that nDCG counts
_DISCOUNTS = [1 / math.log2(place + 2) for place in range(CUTOFF)]


def kendall_tau(one: Sequence[str], other: Sequence[str], length: int) -> float:
    """Tau-b between two rankings of equally many of a list's `length` items."""
    last = len(one)
    first, second = ({item: rank for rank, item in enumerate(r)} for r in (one, other))
    ranks = sorted((first.get(item, last), second.get(item, last)) for item in first | second)
    tied, tied_in_both = math.comb(length - last, 2), math.comb(length - len(ranks), 2)
    untied = math.comb(length, 2) - tied
    discordant = _inversions([rank for _, rank in ranks])
    return (untied - tied + tied_in_both - 2 * discordant) / untied


def order_tau(ranking: Sequence[str], shown: Sequence[str]) -> float | None:
    """Between a ranking and the order shown, over the pairs that the ranking orders.

    Items that are not among `shown` are passed over. None if that leaves no pair.
    """
    places = {item: place for place, item in enumerate(shown)}
    ranked = [places.pop(item) for item in ranking if item in places]
    untied = math.comb(len(shown), 2) - math.comb(len(places), 2)
    return 1 - 2 * _inversions([*ranked, *places.values()]) / untied if untied else None


def ndcg(ranking: Sequence[str], grades: Mapping[str, float], unlisted: Sequence[float]) -> float:
    """As trec_eval's `ndcg_cut`: the gain is the grade, and the ideal has the `unlisted` ones."""
    return _normalised([grades[item] for item in ranking[:CUTOFF]], [*grades.values(), *unlisted])


def chance_ndcg(count: int, grades: Mapping[str, float], unlisted: Sequence[float]) -> float:
    """The mean nDCG of `count` items in a random order."""
    mean_grade = sum(grades.values()) / len(grades)
    return _normalised([mean_grade] * count, [*grades.values(), *unlisted])


def best_ndcg(count: int, grades: Mapping[str, float], unlisted: Sequence[float]) -> float:
    """That of the best `count` items in the best order."""
    return _normalised(sorted(grades.values(), reverse=True)[:count], [*grades.values(), *unlisted])


def _normalised(gains: Sequence[float], judged: Sequence[float]) -> float:
    ideal = _dcg(sorted(judged, reverse=True))
    return _dcg(gains) / ideal if ideal else 0.0


def _dcg(gains: Sequence[float]) -> float:
    return sum(gain * discount for gain, discount in zip(gains, _DISCOUNTS, strict=False))


def _inversions(values: Sequence[int]) -> int:
    """The pairs in which the earlier value is the greater."""
    seen, count = list[int](), 0
    for value in values:
        place = bisect_right(seen, value)
        count += len(seen) - place
        seen.insert(place, value)
    return count
