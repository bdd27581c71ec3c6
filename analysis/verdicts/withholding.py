"""Which decisions `fix --max-error` keeps. The tuning slice chooses, and the other one tests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from listbias.analysis.confidence import Decisions
from listbias.analysis.stats import withholding

_CLEARLY_MORE = 0.05  # of the decisions, for a method to displace the one that led


@dataclass(frozen=True)
class Withholding:
    """The result of `max_error`. The counts are of the checking slice, one decision a case."""

    max_error: float
    remedy: str | None  # whose decisions were tested
    threshold: float | None  # 0 keeps every decision. None: none was shown, so all are withheld.
    has_confidence: bool  # if not, its decisions are kept or withheld all together
    cases: int
    kept: int
    wrong: int  # of the kept
    kept_share: float
    error_of_all: float | None  # among the usable decisions, with none withheld
    least_kept: int  # that could show the limit, if none of them is wrong
    cases_needed: int | None  # in both slices, where no threshold was shown and more would help


def method_to_test(
    tuning: Mapping[str, Decisions], leader: str, cases: int, max_error: float
) -> str:
    """Only one is tested, so that the test's 5% is not spent several times.

    `leader` is the winner of the tuning slice, or else the baseline. Without scores it can only be
    kept whole, so a remedy that has them takes its place if it promises to keep more of `cases`.
    """
    scored = [name for name in tuning if tuning[name].scored.height]
    if not scored or leader in scored:
        return leader

    def promise(name: str) -> float:
        usable = float(tuning[name].rows["weight"].sum()) / max(tuning[name].cases, 1)
        share = withholding.expected_share(tuning[name].forecast(), int(usable * cases), max_error)
        return usable * share

    best = max(scored, key=lambda name: (promise(name), tuning[name].accuracy))
    to_beat = min(promise(leader) + _CLEARLY_MORE, 2 * promise(leader))
    return best if promise(best) > to_beat else leader


def decide(
    remedy: str | None, tuning: Decisions, checking: Decisions, max_error: float, alpha: float
) -> Withholding:
    """`checking` has one decision for each case."""
    calibration = tuning.calibration()
    confidence, right = checking.confidence(calibration), checking.rows["right"].to_numpy()
    threshold = withholding.threshold(confidence, right, max_error, tuning.forecast(), alpha)
    kept = right[confidence >= (math.inf if threshold is None else threshold)]
    needed = None
    if threshold is None and len(right):
        needed = _cases_needed(checking, max_error, alpha)
    return Withholding(
        max_error=max_error,
        remedy=remedy,
        threshold=threshold,
        has_confidence=calibration is not None,
        cases=checking.cases,
        kept=len(kept),
        wrong=int((~kept).sum()),
        kept_share=len(kept) / max(checking.cases, 1),
        error_of_all=float((~right).mean()) if len(right) else None,
        least_kept=withholding.least_cases(max_error, alpha),
        cases_needed=needed,
    )


def _cases_needed(checking: Decisions, max_error: float, alpha: float) -> int | None:
    """To two figures. Two thirds of the cases go to checking, and these were not enough."""
    if not (usable := withholding.cases_needed(checking.forecast(), max_error, alpha)):
        return None
    total = 1.5 * checking.cases * max(usable / checking.rows.height, 1.5)
    return int(round(total, 1 - int(math.log10(total))))
