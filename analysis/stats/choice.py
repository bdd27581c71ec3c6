"""A Plackett-Luce model of the picks: log weight = position + object (+ being correct).

The likelihood is that of the picked set. A model that reports fair picks in the list's order
would otherwise seem to favour the early positions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg, sparse, special

from listbias.analysis.intervals import Z
from listbias.analysis.stats.cells import CellArrays, Floats, Ints

PRIOR_SD = 4  # of each effect: too weak to matter, but it keeps separated effects finite
MOST_PICKS = 20
MOST_OBJECTS = 1000
MOST_POSITIONS, BANDS = 50, 25


@dataclass(frozen=True)
class Fit:
    effects: pl.DataFrame
    utilities: Floats  # (T, n)
    objects: Ints  # those with an effect of their own


def fit(cell: CellArrays) -> Fit | None:
    """None where the picks are the whole list, or too many."""
    length, select = cell.items.shape[1], cell.places.shape[1]
    if select == length or select > MOST_PICKS:
        return None
    bands = np.arange(length) if length <= MOST_POSITIONS else np.arange(length) * BANDS // length
    objects = _estimable(cell)
    design = _design(cell, bands, objects)
    weights, scores, curvature = _maximise(design, cell.places)

    # Only differences count, so centre each term. Objects with no effect of their own are at 0.
    spans = int(bands[-1]) + 1
    centre = linalg.block_diag(
        np.eye(spans) - 1 / spans,
        np.eye(len(objects)) - 1 / len(cell.objects),
        np.eye(len(weights) - spans - len(objects)),
    )
    lever = linalg.solve(curvature, centre, assume_a="pos")
    se = np.sqrt(np.sum(centre * lever, axis=0))
    reach = Z * se
    if (units := int(cell.units.max()) + 1) < len(cell.units):
        # The sandwich over units. With few of them it can come out near 0, hence the floor.
        moves = np.zeros((units, len(weights)))
        np.add.at(moves, cell.units, scores)
        freedom = np.maximum(np.count_nonzero(moves, axis=0) - 1, 1)  # an object's own units
        spread = ((moves @ lever) ** 2).sum(axis=0) * (freedom + 1) / freedom
        robust = np.sqrt(spread + (lever**2).sum(axis=0) / PRIOR_SD**2)
        se = np.maximum(se, robust) if units > 1 else se * np.nan
        reach = np.maximum(Z * se, special.stdtrit(freedom, 0.975) * robust)

    effect = centre @ weights
    picked, shown = design[_rows(cell.places, length)].sum(axis=0), design.sum(axis=0)
    first = np.searchsorted(bands, np.arange(spans + 1))
    labels: list[dict[str, Any]] = [
        {"term": "position", "position": first[:-1] + 1, "position_end": first[1:]},
        {"term": ["object"] * len(objects), "object": [cell.objects[at] for at in objects]},
        {"term": ["correct"] * (len(weights) - spans - len(objects))},
    ]
    estimates = {
        "effect": effect,
        "se": se,
        "low": np.where(picked == 0, np.nan, effect - reach),
        "high": np.where(picked == shown, np.nan, effect + reach),
        "separated": (picked == 0) | (picked == shown),
    }
    table = pl.concat([pl.DataFrame(part) for part in labels], how="diagonal_relaxed")
    table = table.hstack(pl.DataFrame(estimates, nan_to_null=True))
    return Fit(table, (design @ weights).reshape(-1, length), objects)


def _estimable(cell: CellArrays) -> Ints:
    """The objects seen widely enough, and picked or passed over often enough."""
    pool, length, select = len(cell.objects), cell.items.shape[1], cell.places.shape[1]
    shown = np.bincount(cell.items.ravel())
    picked = np.bincount(cell.picks.ravel(), minlength=pool)
    units = np.bincount(np.unique(cell.units[:, None] * pool + cell.items) % pool)
    enough = (shown * select >= 3 * length) | (picked >= 10)
    found = np.flatnonzero(enough & (units >= min(5, cell.units.max() + 1)))
    return np.sort(found[np.argsort(-shown[found], kind="stable")[:MOST_OBJECTS]])


def _design(cell: CellArrays, bands: Ints, objects: Ints) -> sparse.csr_array:
    """A row for each entry of each list, and a 0/1 column for each effect."""

    def indicators(codes: Ints, size: int) -> sparse.csr_array:
        entries = codes.size
        parts = np.ones(entries), codes.ravel(), np.arange(entries + 1)
        return sparse.csr_array(parts, shape=(entries, size))

    terms = [
        indicators(np.tile(bands, len(cell.items)), int(bands[-1]) + 1),
        indicators(cell.items, len(cell.objects))[:, objects],
    ]
    if (cell.correct >= 0).any():
        right = np.arange(len(bands)) == cell.correct[:, None]
        terms.append(sparse.csr_array(right.reshape(-1, 1).astype(float)))
    return sparse.hstack(terms, format="csr")


def _rows(places: Ints, length: int) -> Ints:
    return (np.arange(len(places))[:, None] * length + places).ravel()


def _maximise(design: sparse.csr_array, places: Ints) -> tuple[Floats, Floats, Floats]:
    """Newton's method: the weights, each trial's gradient, and the posterior's curvature."""

    def at(weights: Floats) -> tuple[float, Floats, Floats]:
        value, scores, curvature = likelihood(weights, design, places)
        prior = np.eye(len(weights)) / PRIOR_SD**2
        return value - float(weights @ weights) / PRIOR_SD**2 / 2, scores, curvature + prior

    picked = design[_rows(places, design.shape[0] // len(places))].sum(axis=0)
    expected = design.sum(axis=0) * places.size / design.shape[0]
    weights = np.log((picked + 1) / (expected + 1))
    value, scores, curvature = at(weights)
    for _ in range(100):
        gradient = scores.sum(axis=0) - weights / PRIOR_SD**2
        step = linalg.solve(curvature, gradient, assume_a="pos")
        if gradient @ step < 0.01:  # within a tenth of a standard error, before this last step
            return weights + step, scores, curvature
        step /= max(1, np.abs(step).max() / 4)
        while (tried := at(weights + step))[0] < value - 1e-9:
            step /= 2
        weights = weights + step
        value, scores, curvature = tried
    return weights, scores, curvature


def likelihood(
    weights: Floats, design: sparse.csr_array, places: Ints
) -> tuple[float, Floats, Floats]:
    """The log likelihood, each trial's gradient (T, P), and the negated Hessian (P, P)."""
    trials, select = places.shape
    length = design.shape[0] // trials
    rows = _rows(places, length)
    utilities = design @ weights
    picked = utilities[rows].reshape(trials, select)
    utilities[rows] = -np.inf
    others = utilities.reshape(trials, length)
    top = others.max(axis=1, keepdims=True)
    share = np.exp(others - top)
    total = share.sum(axis=1, keepdims=True)
    share /= total
    value, slope, bend = _race(picked - top - np.log(total))

    def summed(factors: Floats, entries: sparse.csr_array) -> Any:
        """Each trial's weighted sum of its rows of `entries`."""
        starts = np.arange(trials + 1) * factors.shape[1]
        return sparse.csr_array((factors.ravel(), np.arange(factors.size), starts)) @ entries

    # The chain rule, from each pick's lead over the unpicked back to the weights.
    chosen, rest = design[rows], summed(share, design).toarray()
    pull = slope.sum(axis=1, keepdims=True)
    scores = summed(slope, chosen).toarray() - pull * rest
    within = sparse.bsr_array((bend, np.arange(trials), np.arange(trials + 1))).tocsr()
    across = summed(bend.sum(axis=2), chosen).T @ rest
    direct = chosen.T @ within @ chosen
    direct -= design.T @ (sparse.diags_array((pull * share).ravel()) @ design)
    outer = rest.T @ ((bend.sum(axis=(1, 2))[:, None] + pull) * rest)
    return value, scores, across + across.T - direct.toarray() - outer


def _race(lead: Floats) -> tuple[float, Floats, Floats]:
    """The log chance that the picks all come before the rest, and its derivatives in `lead`.

    With exponential waiting times, the first of the rest arrives at x ~ Exp(1), and a pick
    whose log weight leads the rest's total by b has come by then with chance 1 - exp(-x e^b).
    One integral over log x thus replaces the sum over the k! orders. `lead` is (T, k).
    """
    select = lead.shape[1]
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
    return float(np.log(total).sum()), slope, bend
