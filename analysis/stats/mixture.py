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
class Design:
    codes: Ints  # (terms, T, n): each entry's effect in each term. `size` stands for none.
    size: int  # P, the number of effects
    places: Ints  # (T, k)
    copies: Bools  # (T,), the trials whose picks are the ones that copying gives

    def utilities(self, weights: Floats) -> Floats:
        utilities: Floats = np.append(weights, 0).take(self.codes).sum(axis=0)
        return utilities

    def counts(self, codes: Ints) -> Ints:
        return np.bincount(codes.ravel(), minlength=self.size + 1)[:-1]

    @cached_property
    def chosen(self) -> Ints:
        return np.take_along_axis(self.codes, self.places[None], axis=2)


@dataclass(frozen=True)
class Point:
    """The log posterior at some weights, with the copying share at its best for them.

    The derivatives have one more parameter than the weights: the share's log odds.
    """

    weights: Floats
    copying: float
    value: float
    scores: Floats  # (T, P + 1), each trial's gradient
    curvature: Floats  # the negated Hessian, made positive where it is not


def maximise(design: Design) -> Point:
    """By Newton's method, from the odds of each effect in the trials that are surely no copy."""
    rest = ~design.copies
    picked, shown = design.counts(design.chosen[:, rest]), design.counts(design.codes[:, rest])
    chance = design.places.shape[1] / design.codes.shape[2]
    # -log(1 - p) is proportional to the weight of an item that is picked with chance p.
    rate = (picked + chance) / (shown + 1)
    point = evaluate(design, np.log(np.log1p(-rate) / np.log1p(-chance)))
    for _ in range(100):
        gradient = np.append(point.scores[:, :-1].sum(axis=0) - point.weights / PRIOR_SD**2, 0)
        step = linalg.solve(point.curvature, gradient, assume_a="pos")
        if gradient @ step < 0.01 or np.abs(step).max() < 0.1:  # too small to move the curvature
            copying = special.expit(special.logit(point.copying) + step[-1].clip(-0.1, 0.1))
            value = point.value + gradient @ step / 2
            return replace(point, weights=point.weights + step[:-1], copying=copying, value=value)
        step = step[:-1] / max(1, np.abs(step[:-1]).max() / 4)
        while (tried := evaluate(design, point.weights + step)).value < point.value - 1e-9:
            step /= 2
        point = tried
    return point


def evaluate(design: Design, weights: Floats) -> Point:
    (_, trials, _), width, chosen = design.codes.shape, design.size + 1, design.chosen
    utilities = design.utilities(weights)
    picked = np.take_along_axis(utilities, design.places, axis=1)
    np.put_along_axis(utilities, design.places, -np.inf, axis=1)
    top = utilities.max(axis=1, keepdims=True)
    share = np.exp(utilities - top)  # of each item that was passed over
    total = share.sum(axis=1, keepdims=True)
    share /= total
    logs, slope, bend = _race(picked - top - np.log(total))

    chances = np.exp(logs[design.copies]).clip(1e-100)
    copying = _best_share(chances, trials)
    mixed = copying + (1 - copying) * chances
    chose = np.ones(trials)  # the chance that each trial was not copied
    chose[design.copies] -= copying / mixed
    value = np.log(mixed).sum() + logs[~design.copies].sum()
    value += (trials + 0.5 - len(chances)) * np.log1p(-copying)

    def summed(factors: Floats, codes: Ints, rows: Ints, height: int) -> Floats:
        """A (height, width) table of the factors' sums."""
        cells = rows * width + codes
        sums = np.bincount(
            cells.ravel(), np.broadcast_to(factors, cells.shape).ravel(), height * width
        )
        return sums.reshape(height, width).astype(float, copy=False)

    # The chain rule, from each pick's lead over the rest back to the weights.
    each = np.arange(trials)[:, None]
    pull, rest = slope.sum(axis=1, keepdims=True), summed(share, design.codes, each, trials)
    scores = summed(slope, chosen, each, trials) - pull * rest
    bend, pull = bend * chose[:, None, None], pull * chose[:, None]
    lever = summed(bend.sum(axis=2), chosen, each, trials)
    lever -= (bend.sum(axis=(1, 2))[:, None] + pull) * rest / 2
    half = lever.T @ rest + np.diag(pull[:, 0] @ rest) / 2
    for one, other in combinations(design.codes, 2):
        half += summed(pull * share, one, other, width)
    for one in chosen:
        half -= summed(bend, chosen[:, :, None], one[:, :, None], width) / 2

    # The last row and column, of no effect, now serve the log odds of copying.
    complete = half + half.T + np.eye(width) / PRIOR_SD**2
    complete[-1], complete[:, -1], scores[:, -1] = 0, 0, -1
    complete[-1, -1] = (trials + 0.5) * copying * (1 - copying) or 1
    doubt = scores[design.copies] * np.sqrt(chose * (1 - chose))[design.copies, None]
    curvature = complete - doubt.T @ doubt
    if linalg.lapack.dpotrf(curvature)[1]:
        # A mixture need not be concave. With its bends turned, Newton's step still climbs.
        bends, axes = linalg.eigh(curvature)
        curvature = (axes * np.abs(bends).clip(1e-3)) @ axes.T
    scores *= chose[:, None]
    scores[:, -1] += 1 - copying
    return Point(weights, copying, value - weights @ weights / PRIOR_SD**2 / 2, scores, curvature)


def _best_share(chances: Floats, trials: int) -> float:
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


def _race(lead: Floats) -> tuple[Floats, Floats, Floats]:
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
    least = min(max(lead.max(), 0) + 14 / (select + 1), 16)
    log_x = np.arange(np.log(select + 1) + 2, -least, -step)[:, None]
    z = np.exp(lead)[:, None] * np.exp(log_x)  # (k, nodes, T)
    come = -np.expm1(-z.clip(max=40, out=z))
    mass = come.prod(axis=0) * np.exp(log_x - np.exp(log_x)) * step
    total = mass.sum(axis=0)
    first = z / come - z
    weighted = first * (mass / total)
    slope = weighted.sum(axis=1).T
    bend = np.einsum("ixt,jxt->tij", weighted, first) - slope[:, :, None] * slope[:, None]
    bend[:, range(select), range(select)] += slope - np.einsum("ixt,ixt->ti", weighted, z + first)
    return np.log(total), slope, bend
