"""How well the raters of the cases agree."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from listbias.inputs.build.ratings import TIE, majority, pair_agreement
from listbias.records import Case


@dataclass(frozen=True)
class RaterAgreement:
    raters: int  # the most that rated one case
    cases: int  # with at least one rating
    agreement: float | None  # the chance that two raters of a case agree; None if no case has two
    alpha: float | None  # Krippendorff's: 0 is chance, 1 is full agreement
    no_majority: int
    ties: int  # the cases that most raters call a tie


def agreement(cases: Iterable[Case]) -> RaterAgreement | None:
    rated = [case for case in cases if any(vote is not None for vote in case.ratings)]
    if not rated:
        return None
    majorities = [majority(case.ratings) for case in rated]
    return RaterAgreement(
        raters=max(len(case.ratings) - case.ratings.count(None) for case in rated),
        cases=len(rated),
        agreement=pair_agreement(case.ratings for case in rated),
        alpha=krippendorff_alpha(rated),
        no_majority=majorities.count(None),
        ties=majorities.count(TIE),
    )


def krippendorff_alpha(cases: Sequence[Case]) -> float | None:
    """For nominal votes. None if no case has two, or if chance alone gives full agreement.

    A vote's category is its item's place in the file, or a tie. Votes can agree by chance only
    among lists of one length, so the expected disagreement is summed over the lengths.
    """
    observed, totals = 0.0, dict[int, Counter[int]]()
    for case in cases:
        names = [item.name for item in case.items]
        votes = Counter(names.index(v) if v else -1 for v in case.ratings if v is not None)
        if votes.total() > 1:
            observed += _disagreement(votes)
            totals.setdefault(len(names), Counter()).update(votes)
    expected = sum(map(_disagreement, totals.values()))
    return 1 - observed / expected if expected else None


def _disagreement(votes: Counter[int]) -> float:
    """How many of the votes would differ from another one drawn at random."""
    total = votes.total()
    return (total**2 - sum(count**2 for count in votes.values())) / (total - 1)
