"""From a decision's raw sureness to its chance of being right, and how well that chance holds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from listbias.analysis.stats.cells import Floats

_EDGE = 1e-9  # a sureness of 0 or 1 counts as this far from it
_TAIL = 3  # log odds beyond this are drawn in, so that a few extreme ones do not set the slope
# The prior: models are mostly too sure. The intercept is that of a decision of average sureness.
_SLOPE, _SLOPE_SD, _INTERCEPT_SD = 0.8, 0.6, 2.5
_LEAST_SLOPE = 0.01  # a surer decision never gets less confidence
_BINS = 10


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of log odds that are measured from a blind guess's, so lengths may differ."""

    intercept: float
    slope: float

    def confidence(self, sureness: ArrayLike, rivals: ArrayLike) -> Floats:
        """`rivals` is the number of items that were not picked, or not ranked first."""
        evidence, guess = _log_odds(sureness, rivals)
        return np.asarray(expit(guess + self.intercept + self.slope * evidence))


def fit(
    sureness: ArrayLike, rivals: ArrayLike, right: ArrayLike, weights: ArrayLike = 1
) -> Calibration:
    """The posterior mode. The `weights` of one case's trials should add up to 1."""
    from scipy.optimize import minimize

    evidence, guess = _log_odds(sureness, rivals)
    hits, weight = np.asarray(right, float), np.broadcast_to(weights, evidence.shape)
    centre = np.average(evidence, weights=weight)
    design = np.column_stack([np.ones_like(evidence), evidence - centre])
    prior = np.array([_SLOPE * centre, _SLOPE])
    precision = np.array([_INTERCEPT_SD, _SLOPE_SD]) ** -2.0

    def loss_and_gradient(params: Floats) -> tuple[float, Floats]:
        odds, shift = guess + design @ params, params - prior
        loss = weight @ (np.logaddexp(0, odds) - hits * odds) + precision @ shift**2 / 2
        return loss, design.T @ (weight * (expit(odds) - hits)) + precision * shift

    bounds = [(None, None), (_LEAST_SLOPE, None)]
    level, slope = minimize(loss_and_gradient, prior, jac=True, bounds=bounds).x
    return Calibration(round(float(level - slope * centre), 6), round(float(slope), 6))


def calibration_error(confidence: ArrayLike, right: ArrayLike, weights: ArrayLike = 1) -> float:
    """The expected calibration error (ECE), over ten bins of equal width."""
    stated, hits, weight = np.broadcast_arrays(confidence, np.asarray(right, float), weights)
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, weight * (stated - hits))).sum() / weight.sum())


def brier_score(confidence: ArrayLike, right: ArrayLike, weights: ArrayLike = 1) -> float:
    """The mean squared error. Unlike the ECE, it rewards telling right decisions from wrong."""
    stated, hits, weight = np.broadcast_arrays(confidence, np.asarray(right, float), weights)
    return float(np.average((stated - hits) ** 2, weights=weight))


def _log_odds(sureness: ArrayLike, rivals: ArrayLike) -> tuple[Floats, Floats]:
    """Those of the sureness over a blind guess, and those of the guess."""
    guess = -np.log(np.maximum(rivals, 1))
    over_guess = logit(np.clip(sureness, _EDGE, 1 - _EDGE)) - guess
    return _TAIL * np.arcsinh(over_guess / _TAIL), guess
