"""A system's win rate before a judge, as it is and at equal lengths, with intervals over cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from listbias.analysis.stats.binomial import Estimate, Observed
from listbias.analysis.stats.cells import Floats, Ints

LEAST_OVERLAP = 5  # cases with the system's answer no longer, and as many with it no shorter
_PRIOR_SD = 4  # of each effect: too weak to matter, but it keeps separated effects finite


@dataclass(frozen=True)
class Showings:
    """A row for each order in which a pair was judged."""

    cases: Ints  # numbered from 0
    systems: Ints  # (rows, 2), by place, numbered from 0
    first_wins: Floats  # the first answer's mean result: 1 for a win, and 0.5 for a tie
    doublings: Floats  # log2 of the first answer's length over the second's
    first_is_right: Floats  # 1 if only it is right, -1 if only the second is, and else 0

    def signs(self, system: int) -> Floats:
        """1 in the rows where the system stands first, -1 where second, and else 0."""
        signs: Floats = (self.systems == system) @ np.array([1.0, -1.0])
        return signs

    def weights(self, system: int) -> Floats:
        """(2, rows): for each place, weights that sum to a half and are even over the cases."""
        weights: Floats = (self.systems == system).T.astype(float)
        for of_place in weights:
            of_place /= np.bincount(self.cases, of_place).clip(1)[self.cases]
            of_place /= 2 * of_place.sum()
        return weights

    def results(self, system: int, first_wins: Floats | None = None) -> Floats:
        first_wins = self.first_wins if first_wins is None else first_wins
        return 0.5 + self.signs(system) * (first_wins - 0.5)

    def win_rate(self, system: int) -> Estimate:
        """The system must have stood in both places."""
        return self._estimate(system, self.results(system))

    def overlap(self, system: int) -> tuple[int, int]:
        """In how many cases its answer is no longer than the other, and no shorter."""
        signs = self.signs(system)
        cases, longer_by = self.cases[signs != 0], (signs * self.doublings)[signs != 0]
        return len(np.unique(cases[longer_by <= 0])), len(np.unique(cases[longer_by >= 0]))

    def at_equal_lengths(self, system: int) -> Estimate | None:
        """The win rate, less what a logistic model says that the difference in length adds.

        None if its answer is nearly always the longer, or the shorter.
        """
        if not (self.signs(system) * self.doublings).any():
            return self.win_rate(system)
        if min(self.overlap(system)) < LEAST_OVERLAP:
            return None
        model = self._model
        results = self.results(system, self.first_wins - model.fitted + model.at_equal_lengths)
        signed_weights = self.weights(system).sum(axis=0) * self.signs(system)
        from_model = model.case_influence @ (signed_weights @ model.adjustment_gradient)
        return self._estimate(system, results, from_model)

    @cached_property
    def _model(self) -> "_LengthModel":
        return _fit(self)

    def _estimate(self, system: int, results: Floats, from_model: Floats | float = 0) -> Estimate:
        """Clopper-Pearson limits at the effective number of cases (after Korn and Graubard)."""
        weights = self.weights(system)
        by_place = 2 * weights @ results
        rate = float(by_place.mean().clip(0, 1).round(12))
        residuals = (weights * (results - by_place[:, None])).sum(axis=0)
        influence = np.bincount(self.cases, residuals) + from_model
        cases = 1 / np.square(np.bincount(self.cases, weights.sum(axis=0))).sum()
        # The results may all lie close together in a sample that missed a rare extreme one.
        variance = influence @ influence + (max(rate, 1 - rate) / cases) ** 2
        return Observed(rate, max(rate * (1 - rate), variance**0.5) / variance).estimate()


@dataclass(frozen=True)
class _LengthModel:
    fitted: Floats  # by row, the first answer's expected result
    at_equal_lengths: Floats
    adjustment_gradient: Floats  # (rows, effects), of the second less the first
    case_influence: Floats  # (cases, effects): how far each case moves each effect


def _fit(showings: Showings) -> _LengthModel:
    """Logistic regression on the systems, the place, the right answer and the lengths.

    Length has a slope and a step, since a judge may favour the longer answer by however little it
    is longer. With the slope alone, such a judge's adjusted rate is biased.
    """
    systems = map(showings.signs, range(showings.systems.max() + 1))
    place, doublings = np.ones(len(showings.cases)), showings.doublings
    design = np.column_stack(
        [*systems, place, showings.first_is_right, doublings, np.sign(doublings)]
    )
    effects, prior = np.zeros(design.shape[1]), np.eye(design.shape[1]) / _PRIOR_SD**2
    prior[-1, -1] /= 100  # so that the step, and no system, explains always taking the longer
    for _ in range(100):
        fitted = special.expit(design @ effects)
        slopes = design * (fitted * (1 - fitted))[:, None]
        covariance = np.linalg.inv(slopes.T @ design + prior)
        step = covariance @ (design.T @ (showings.first_wins - fitted) - prior @ effects)
        if np.abs(step).max() < 1e-8:
            break
        effects += step / max(1, np.abs(step).max())
    # A case draws the fit towards itself, so its residual is scaled up, as in a jackknife.
    leverage = np.bincount(showings.cases, ((slopes @ covariance) * design).sum(axis=1))
    scores = np.zeros((len(leverage), len(effects)))
    np.add.at(scores, showings.cases, design * (showings.first_wins - fitted)[:, None])
    scores /= 1 - leverage.clip(max=0.75)[:, None]
    level, gradient = np.zeros(len(design)), -slopes
    for side in (1, -1):  # equal lengths are halfway between barely longer and barely shorter
        design[:, -2], design[:, -1] = 0, side * (doublings != 0)
        expected = special.expit(design @ effects)
        level += expected / 2
        gradient += design * (expected * (1 - expected) / 2)[:, None]
    return _LengthModel(fitted, level, gradient, scores @ covariance)
