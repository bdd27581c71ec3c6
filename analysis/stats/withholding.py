"""The confidence below which to withhold decisions, so that the rest stay within an error rate.

It is fixed-sequence testing. Exact binomial tests take in more and more of the surest decisions,
and stop at the first failure, so together they err no more often than one. Where they start is
settled by other cases, before any answer is seen. benchmarks/max_error.py measures it.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, expit, logit

from listbias.analysis.stats.cells import Floats

_DRAWS = 200  # of the rehearsal that chooses the start
_ABOUT = 0.97  # of the best share
_MISFIT = 0.2  # log odds by which a calibration may be off, however many cases it has
_LEAST_SHARE = 0.1  # of the decisions: to keep fewer is not worth gathering cases for
_POWER = 0.8
_MOST_CASES = 20_000

Counts = NDArray[np.int64]


def threshold(
    confidence: ArrayLike,
    right: ArrayLike,
    max_error: float,
    expected: ArrayLike,
    alpha: float = 0.05,
) -> float | None:
    """Keep the decisions with at least this confidence. 0 keeps all; None means none can be kept.

    `confidence` and `right` hold one decision for each case, and none of those cases may have had
    a part in choosing the method or its calibration. `expected` holds the confidence of other
    cases, such as those of the fit. If that is wrong, less is kept, and the limit still holds.
    """
    order = np.argsort(-np.asarray(confidence, float), kind="stable")
    ranked, errors = (
        np.asarray(confidence, float)[order],
        np.cumsum(~np.asarray(right, bool)[order]),
    )
    if not len(sizes := _sizes(ranked, max_error, alpha)):
        return None
    start, _ = _rehearse(expected, len(ranked), max_error, alpha)
    lowest = None
    for kept in sizes[np.abs(sizes - start).argmin() :]:
        if bdtr(errors[kept - 1], kept, max_error) > alpha:
            break
        lowest = 0.0 if kept == len(ranked) else float(ranked[kept - 1])
    return lowest


def expected_share(expected: ArrayLike, cases: int, max_error: float, alpha: float = 0.05) -> float:
    """The share that `threshold` would keep on average, of so many cases with such confidence."""
    return _rehearse(expected, cases, max_error, alpha)[1]


def least_cases(max_error: float, alpha: float = 0.05) -> int:
    """How many decisions must be kept, if none of them is wrong."""
    return math.ceil(math.log(alpha) / math.log1p(-max_error))


def cases_needed(expected: ArrayLike, max_error: float, alpha: float = 0.05) -> int | None:
    """About how many cases with such confidence would show a threshold four times in five.

    None if even the surest tenth is wrong too often for any number within reach.
    """
    cases = least_cases(max_error, alpha)
    while cases <= max(_MOST_CASES, 10 * least_cases(max_error, alpha)):
        sizes = _sizes(ranked := _spread(expected, cases), max_error, alpha)
        kept = sizes[sizes >= _LEAST_SHARE * cases]
        error = np.cumsum(1 - ranked)[kept - 1] / kept
        if bdtr(_allowed(kept, max_error, alpha), kept, error).max() >= _POWER:
            return cases
        cases = math.ceil(cases * 1.2)
    return None


def _rehearse(expected: ArrayLike, cases: int, max_error: float, alpha: float) -> tuple[int, float]:
    """The start that keeps most if the confidence is about right, and the share that it keeps.

    An early start can fail on one unlucky error, and a late one may be past the limit.
    """
    ranked, rng = _spread(expected, cases), np.random.default_rng(0)
    if not len(sizes := _sizes(ranked, max_error, alpha)):
        return cases, 0
    # The standard error of a calibration's level, had it been fitted on the expected cases.
    variances = np.asarray(expected) * (1 - np.asarray(expected))
    doubt = rng.normal(0, math.hypot((1 + variances.sum()) ** -0.5, _MISFIT), (_DRAWS, 1))
    errors = np.cumsum(rng.random((_DRAWS, cases)) > expit(logit(ranked) + doubt), axis=1)
    passes = errors[:, sizes - 1] <= _allowed(sizes, max_error, alpha)
    reached, means = np.zeros(_DRAWS), np.zeros(len(sizes))
    for step in reversed(range(len(sizes))):
        reached = np.where(passes[:, step], np.maximum(reached, sizes[step]), 0)
        means[step] = reached.mean()
    # Of the starts that are about as good, the middle one is safest from both mistakes.
    return int(np.median(sizes[means >= _ABOUT * means.max()])), float(means.max() / cases)


def _sizes(ranked: Floats, max_error: float, alpha: float) -> Counts:
    """The numbers of decisions to test: each at which one more error is allowed, and then all.

    A threshold cannot part decisions of equal confidence, so each number takes in its ties.
    """
    sizes = np.arange(1, len(ranked) + 1)
    allowed = _allowed(sizes, max_error, alpha)
    steps = (allowed >= 0) & ((np.diff(allowed, prepend=-1) > 0) | (sizes == len(ranked)))
    return np.unique(np.searchsorted(-ranked, -ranked[steps], side="right"))


def _allowed(sizes: Counts, max_error: float, alpha: float) -> Counts:
    """The most errors with which so many decisions pass, by bisection; -1 if none do."""
    passing, failing = np.full(len(sizes), -1), sizes
    while (failing - passing > 1).any():
        middle = (passing + failing + 1) // 2
        passes = bdtr(middle, sizes, max_error) <= alpha
        passing, failing = np.where(passes, middle, passing), np.where(passes, failing, middle)
    return passing


def _spread(expected: ArrayLike, cases: int) -> Floats:
    """So many values that are distributed as these are, from the highest down."""
    return np.asarray(
        np.quantile(np.asarray(expected, float), np.linspace(1, 0, cases), method="hazen")
    )
