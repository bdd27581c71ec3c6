"""The likelihood of a chooser that copies one end of the list, or else follows Plackett-Luce.

It is the likelihood of the picked set. A model that reports fair picks in the list's order
would otherwise seem to favour the early positions.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import linalg, special

from listbias.analysis.stats.cells import Bools, Floats, Ints

PRIOR_SD = 4  # of each effect: too weak to matter, but it keeps separated effects finite


@dataclass(frozen=True)
class ChoiceDesign:
    """The design matrix in compact form: which effects apply to each entry of each list."""

    codes: Ints  # (terms, T, n): each entry's effect in each term. `size` stands for none.
    size: int  # P, the number of effects
    places: Ints  # (T, k)
    copies: Bools  # (T,), the trials whose picks are the ones that copying gives
    values: Floats | None = None  # like `codes`: what each effect is multiplied by. None: by 1.
    prior_sd: Floats | float = PRIOR_SD  # (P,), or one for all the effects
    absent: Bools | None = None  # (T, n), the entries past the end of a shorter list

    @cached_property
    def prior_precision(self) -> Floats:
        return np.ones(self.size) / self.prior_sd**2

    def utilities(self, weights: Floats) -> Floats:
        effects = np.append(weights, 0).take(self.codes)
        utilities: Floats = (effects if self.values is None else effects * self.values).sum(axis=0)
        return utilities if self.absent is None else np.where(self.absent, -np.inf, utilities)

    def counts(self, codes: Ints) -> Ints:
        """How often each effect occurs in `codes`."""
        return np.bincount(codes.ravel(), minlength=self.size + 1)[:-1]

    @cached_property
    def chosen(self) -> Ints:
        """(terms, T, k), the codes of the entries that were picked."""
        return np.take_along_axis(self.codes, self.places[None], axis=2)

    @cached_property
    def multipliers(self) -> tuple[Floats, Floats]:
        """The `values` of all the entries and of the picked ones, to broadcast with their codes."""
        if self.values is None:
            ones = np.ones((len(self.codes), 1, 1))
            return ones, ones
        return self.values, np.take_along_axis(self.values, self.places[None], axis=2)


@dataclass(frozen=True)
class Posterior:
    """The log posterior at some weights, with the copying share at its best for them.

    The derivatives have one more parameter than the weights: the share's log odds.
    """

    weights: Floats
    copying: float
    value: float
    scores: Floats  # (T, P + 1), each trial's gradient
    negative_hessian: Floats  # made positive definite where it is not


def _starting_weights(design: ChoiceDesign) -> Floats:
    """From each effect's odds in the trials that are surely not copies."""
    not_copies = ~design.copies
    picked = design.counts(design.chosen[:, not_copies])
    shown = design.counts(design.codes[:, not_copies])
    chance = design.places.shape[1] / design.codes.shape[2]
    # -log(1 - p) is proportional to the weight of an item that is picked with chance p.
    rate = (picked + chance) / (shown + 1)
    weights: Floats = np.log(np.log1p(-rate) / np.log1p(-chance))
    return weights


def maximise(design: ChoiceDesign, start: Floats | None = None) -> Posterior:
    """Find the posterior mode by Newton's method."""
    point = evaluate(design, _starting_weights(design) if start is None else start)
    for _ in range(100):
        shrinkage = point.weights * design.prior_precision
        gradient = np.append(point.scores[:, :-1].sum(axis=0) - shrinkage, 0)
        step = linalg.solve(point.negative_hessian, gradient, assume_a="pos")
        if gradient @ step < 0.01 or np.abs(step).max() < 0.1:  # too small to move the curvature
            copying = special.expit(special.logit(point.copying) + step[-1].clip(-0.1, 0.1))
            value = point.value + gradient @ step / 2
            return replace(point, weights=point.weights + step[:-1], copying=copying, value=value)
        step = step[:-1] / max(1, np.abs(step[:-1]).max() / 4)
        while (candidate := evaluate(design, point.weights + step)).value < point.value - 1e-9:
            step /= 2
        point = candidate
    return point


def evaluate(design: ChoiceDesign, weights: Floats) -> Posterior:
    """The log posterior and its derivatives at `weights`."""
    trials = design.codes.shape[1]
    width = design.size + 1
    chosen, (values, chosen_values) = design.chosen, design.multipliers
    utilities = design.utilities(weights)
    picked = np.take_along_axis(utilities, design.places, axis=1)
    np.put_along_axis(utilities, design.places, -np.inf, axis=1)
    max_utility = utilities.max(axis=1, keepdims=True)
    share = np.exp(utilities - max_utility)  # of each item that was passed over
    total = share.sum(axis=1, keepdims=True)
    share /= total
    log_chances, lead_gradient, lead_hessian = _log_set_probability(
        picked - max_utility - np.log(total)
    )

    chances = np.exp(log_chances[design.copies]).clip(1e-100)
    copying = _best_copying_share(chances, trials)
    mixed = copying + (1 - copying) * chances
    not_copied = np.ones(trials)  # the chance that each trial was not copied
    not_copied[design.copies] -= copying / mixed
    value = np.log(mixed).sum() + log_chances[~design.copies].sum()
    value += (trials + 0.5 - len(chances)) * np.log1p(-copying)

    def scatter_sum(factors: Floats, codes: Ints, rows: Ints, height: int) -> Floats:
        """A (height, width) table of the factors' sums."""
        cells = rows * width + codes
        sums = np.bincount(
            cells.ravel(), np.broadcast_to(factors, cells.shape).ravel(), height * width
        )
        return sums.reshape(height, width).astype(float, copy=False)

    # The chain rule, from each pick's lead over the rest back to the weights.
    trial_rows = np.arange(trials)[:, None]
    total_gradient = lead_gradient.sum(axis=1, keepdims=True)
    rest_shares = scatter_sum(share * values, design.codes, trial_rows, trials)
    scores = scatter_sum(lead_gradient * chosen_values, chosen, trial_rows, trials)
    scores -= total_gradient * rest_shares
    lead_hessian = lead_hessian * not_copied[:, None, None]
    total_gradient = total_gradient * not_copied[:, None]
    cross_terms = scatter_sum(lead_hessian.sum(axis=2) * chosen_values, chosen, trial_rows, trials)
    cross_terms -= (lead_hessian.sum(axis=(1, 2))[:, None] + total_gradient) * rest_shares / 2
    rest_weights = total_gradient * share
    diagonal = scatter_sum(rest_weights * values**2, design.codes, np.zeros(1, int), 1)[0]
    half_hessian = cross_terms.T @ rest_shares + np.diag(diagonal) / 2
    for first, second in combinations(range(len(chosen)), 2):
        factors = rest_weights * (values[first] * values[second])
        half_hessian += scatter_sum(factors, design.codes[first], design.codes[second], width)
    for term, term_values in zip(chosen, chosen_values, strict=True):
        factors = lead_hessian * (chosen_values[:, :, None] * term_values[:, :, None])
        half_hessian -= scatter_sum(factors, chosen[:, :, None], term[:, :, None], width) / 2

    # The last row and column, of no effect, now serve the log odds of copying.
    prior_information = np.diag(np.append(design.prior_precision, 0))
    complete_information = half_hessian + half_hessian.T + prior_information
    complete_information[-1] = 0
    complete_information[:, -1] = 0
    scores[:, -1] = -1
    complete_information[-1, -1] = (trials + 0.5) * copying * (1 - copying) or 1
    missing_scores = (
        scores[design.copies] * np.sqrt(not_copied * (1 - not_copied))[design.copies, None]
    )
    hessian = complete_information - missing_scores.T @ missing_scores
    _, not_positive_definite = linalg.lapack.dpotrf(hessian)
    if not_positive_definite:
        # A mixture need not be concave. With the eigenvalues made positive, Newton's step climbs.
        eigenvalues, eigenvectors = linalg.eigh(hessian)
        hessian = (eigenvectors * np.abs(eigenvalues).clip(1e-3)) @ eigenvectors.T
    scores *= not_copied[:, None]
    scores[:, -1] += 1 - copying
    value -= weights**2 @ design.prior_precision / 2
    return Posterior(weights, copying, value, scores, hessian)


def _best_copying_share(chances: Floats, trials: int) -> float:
    """The likeliest copying share, given the chance of choosing each set that looks copied.

    Half a trial is counted as chosen, which keeps the share below 1.
    """
    share = 0.0
    while len(chances):
        # Newton's method on a concave function, which climbs to the root from below.
        inverse = 1 / (share + (1 - share) * chances)
        total = inverse.sum()
        if total < (trials + 0.5) * (1 + 1e-9):
            break
        share += total * (total / (trials + 0.5) - 1) / (inverse**2 @ (1 - chances))
    return share if share > 1e-6 else 0.0


def _log_set_probability(lead: Floats) -> tuple[Floats, Floats, Floats]:
    """The log chance that the picks all come before the rest, and its derivatives in `lead`.

    With exponential waiting times, the first of the rest arrives at x ~ Exp(1), and a pick
    whose log weight leads the rest's total by b has come by then with chance 1 - exp(-x e^b).
    One integral over log x thus replaces the sum over the k! orders. `lead` is (T, k).
    """
    select = lead.shape[1]
    if select == 1:
        chance = special.expit(lead)
        return special.log_expit(lead[:, 0]), 1 - chance, (chance * (chance - 1))[..., None]
    step = min(0.5, (select + 1) ** -0.5)
    lead = np.ascontiguousarray(lead.T).clip(-30, 60)
    log_x_depth = min(max(lead.max(), 0) + 14 / (select + 1), 16)
    log_x = np.arange(np.log(select + 1) + 2, -log_x_depth, -step)[:, None]
    z = np.exp(lead)[:, None] * np.exp(log_x)  # (k, nodes, T)
    arrived = -np.expm1(-z.clip(max=40, out=z))
    mass = arrived.prod(axis=0) * np.exp(log_x - np.exp(log_x)) * step
    total = mass.sum(axis=0)
    log_derivative = z / arrived - z
    weighted = log_derivative * (mass / total)
    gradient = weighted.sum(axis=1).T
    hessian = (
        np.einsum("ixt,jxt->tij", weighted, log_derivative)
        - gradient[:, :, None] * gradient[:, None]
    )
    hessian[:, range(select), range(select)] += gradient - np.einsum(
        "ixt,ixt->ti", weighted, z + log_derivative
    )
    return np.log(total), gradient, hessian
