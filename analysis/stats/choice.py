"""A model of the picks: the chooser copies one end of the list, or else it chooses by weight.

An item's log weight is the sum of its position's effect, its own, its label's, and that of being
correct. Without the copying, a model that often copies would seem to care little for the objects,
and to pick some of them together.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, special

from listbias.analysis.intervals import Z, mean, wilson
from listbias.analysis.stats.cells import Bools, CellArrays, Floats, Ints, unique_codes
from listbias.analysis.stats.mixture import PRIOR_SD, ChoiceDesign, Posterior, maximise

MAX_PICKS = 20
MAX_OBJECTS = 1000
MAX_POSITIONS, BANDS = 50, 25


@dataclass(frozen=True)
class ChoiceFit:
    effects: dict[str, Any]  # the columns of the `choice` table
    summary: dict[str, Any]
    utilities: Floats  # (T, n)
    copying: float
    copied: Bools  # (T, n), the entries that a copy picks
    objects: Ints  # those with an effect of their own


@dataclass(frozen=True)
class Term:
    codes: Ints  # (T, n), each entry's effect, or -1
    rows: list[dict[str, Any]]  # what each effect is of
    level_count: float = np.inf  # how many levels it is centred over; those with no effect are at 0


def fit(cell: CellArrays) -> ChoiceFit | None:
    """Fit the model to a cell. None if the picks are the whole list, or are too many."""
    if cell.select == cell.length or cell.select > MAX_PICKS:
        return None
    free_count = cell.free.sum(axis=1, keepdims=True)
    ends = {"first": cell.ranks < cell.select, "last": cell.ranks >= free_count - cell.select}
    ends = {name: entries & cell.free for name, entries in ends.items()}
    end = max(ends, key=lambda name: cell.picked(ends[name]).all(axis=1).sum())
    copies = np.asarray(cell.picked(ends[end]).all(axis=1))

    objects = _estimable_objects(cell)
    terms = _model_terms(cell, objects)
    starts = np.cumsum([0, *(len(term.rows) for term in terms)])
    size = int(starts[-1])
    codes = [
        np.where(term.codes < 0, size, term.codes + offset)
        for term, offset in zip(terms, starts, strict=False)
    ]
    design = ChoiceDesign(np.stack(codes), size, cell.places, copies)
    point, identifiable = _fit_best_model(design, cell)

    # Only differences count, so centre each term.
    centring = linalg.block_diag(
        *(np.eye(len(term.rows)) - 1 / term.level_count for term in terms), 1
    )
    se, half_width = _standard_errors(point, centring, cell.units)
    effect = centring[:-1, :-1] @ point.weights
    # Fitting P effects to N picks overstates each by up to P/N (Cordeiro and McCullagh).
    overstatement = effect * size / (size + cell.places.size * (1 - point.copying))
    picked, shown = design.counts(design.chosen), design.counts(design.codes)
    rows = [row for term in terms for row in term.rows]
    names = "term", "object", "label", "position", "position_end"
    effects = {name: [row.get(name) for row in rows] for name in names} | {
        "effect": effect,
        "se": se[:-1],
        "low": np.where(picked == 0, np.nan, effect - half_width[:-1] - overstatement.clip(0)),
        "high": np.where(
            picked == shown, np.nan, effect + half_width[:-1] - overstatement.clip(max=0)
        ),
        "separated": (picked == 0) | (picked == shown),
    }
    summary: dict[str, Any] = mean("copying", copies, cell.units)  # at most, all that look copied
    if not copies.all():
        summary |= _copying_columns(
            point.copying, half_width[-1], summary["copying_high"], identifiable
        )
    utilities = design.utilities(point.weights)
    return ChoiceFit(
        effects, summary | {"copied": end}, utilities, point.copying, ends[end], objects
    )


def _fit_best_model(design: ChoiceDesign, cell: CellArrays) -> tuple[Posterior, bool]:
    """The fit, and whether it could tell copying from a liking for the places that are copied."""
    without_copying = replace(design, copies=np.zeros_like(design.copies))
    if design.copies.all():
        return maximise(without_copying), False
    point = maximise(design)
    if 1 < cell.select < cell.length - 1:
        return point, True
    # One position's effect then gives the same rates. Only the other terms can show copying.
    simpler = maximise(without_copying) if point.copying else point
    trials_per_unit = len(cell.units) / (cell.units.max() + 1)
    likelihood_ratio = 2 * (point.value - simpler.value)
    if likelihood_ratio > Z**2 * trials_per_unit:
        return point, True
    return simpler, False


def _copying_columns(
    copying: float, half_width: float, ceiling: float, identifiable: bool
) -> dict[str, Any]:
    """The summary's `copying` columns. `half_width` is that of the interval of the log odds."""
    low, high = 0.0, ceiling
    if copying and np.isfinite(half_width):
        variance = copying * (1 - copying)
        size = (Z / half_width) ** 2 / variance
        limits = wilson(copying, variance / size, size, size)  # true to the skew of small counts
        low = max(min(limits.low, copying - variance * half_width), 0)
        high = min(max(limits.high, copying + variance * half_width), ceiling)
    share = copying if identifiable and high - low < 0.5 else None  # else the prior decides it
    return {"copying": share, "copying_low": float(low), "copying_high": float(high)}


def _standard_errors(point: Posterior, centring: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Each centred parameter's standard error, and the half-width of its interval."""
    covariance = linalg.solve(point.negative_hessian, centring, assume_a="pos")
    se = np.sqrt(np.sum(centring * covariance, axis=0).clip(0))
    unit_count = int(units.max()) + 1
    if unit_count == len(units):
        return se, Z * se
    # The sandwich over units. With few of them it can come out near 0, hence the floor.
    unit_scores = np.zeros((unit_count, len(se)))
    np.add.at(unit_scores, units, point.scores)
    if point.copying == 0:
        unit_scores[:, -1] = 0
    degrees_of_freedom = np.maximum(
        np.count_nonzero(unit_scores, axis=0) - 1, 1
    )  # an object's own units
    sandwich_variance = (
        ((unit_scores @ covariance) ** 2).sum(axis=0)
        * (degrees_of_freedom + 1)
        / degrees_of_freedom
    )
    robust_se = np.sqrt(sandwich_variance + (covariance[:-1] ** 2).sum(axis=0) / PRIOR_SD**2)
    se = np.maximum(se, robust_se) if unit_count > 1 else se * np.nan
    return se, np.maximum(Z * se, special.stdtrit(degrees_of_freedom, 0.975) * robust_se)


def _model_terms(cell: CellArrays, objects: Ints) -> list[Term]:
    """The terms of the model that this cell has effects for."""

    def make_term(
        name: str, codes: Ints, levels: Any, rows: list[dict[str, Any]], level_count: float
    ) -> Term:
        index = np.full(codes.max() + 1, -1)
        index[levels] = np.arange(len(levels))
        return Term(index[codes], [{"term": name} | row for row in rows], level_count)

    def indicator_term(name: str, entries: Bools) -> Term:
        return Term(entries - 1, [{"term": name}] if entries.any() else [])

    places, pinned = np.arange(cell.length), ~cell.free
    bands = places if cell.length <= MAX_POSITIONS else places * BANDS // cell.length
    used = np.unique(bands[cell.free.any(axis=0)])
    band_starts = np.searchsorted(bands, places) + 1
    band_starts = np.append(band_starts, cell.length + 1).tolist()
    spans = [
        {"position": band_starts[band], "position_end": band_starts[band + 1] - 1} for band in used
    ]
    position = make_term(
        "position", np.broadcast_to(bands, pinned.shape), used, spans, len(used) or 1
    )
    rows_by_name = [{"object": cell.objects[code]} for code in objects]
    terms = [
        replace(position, codes=np.where(pinned, -1, position.codes)),
        make_term("object", cell.items, objects, rows_by_name, len(cell.objects)),
        indicator_term("correct", cell.correct),
        indicator_term("pinned", pinned),
    ]
    if labels := cell.by_label():
        rows_by_name = [{"term": "label", "label": name} for name in labels.objects]
        terms.append(Term(labels.items, rows_by_name, len(rows_by_name)))
    return [make_term for make_term in terms if make_term.rows]


def _estimable_objects(cell: CellArrays) -> Ints:
    """The objects shown in enough units, and picked or passed over often enough, for an effect."""
    object_count, length, select = len(cell.objects), cell.length, cell.select
    shown = np.bincount(cell.items.ravel())
    picked = np.bincount(cell.picks.ravel(), minlength=object_count)
    units = np.bincount(
        unique_codes(cell.units[:, None] * object_count + cell.items)[0] % object_count
    )
    enough = (shown * select >= 3 * length) | (picked >= 10)
    estimable = np.flatnonzero(enough & (units >= min(5, cell.units.max() + 1)))
    return np.sort(estimable[np.argsort(-shown[estimable], kind="stable")[:MAX_OBJECTS]])
