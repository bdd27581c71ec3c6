"""A model of the picks: the chooser copies one end of the list, or else it chooses by weight.

An item's log weight is the sum of its position's effect, its own, its label's, and that of being
correct. Without the copying, a model that often copies would seem to care little for the objects,
and to pick some of them together.

Effects are against the mean position, object, label or level. Each has a normal prior, which keeps
it finite where something is never picked, or always. Fitting many effects overstates each, so an
interval reaches that much further towards 0.

Copying and a steep liking for the first places can look alike, so `copying` is null where its
interval is wider than one half. With one pick, or all but one, copying enters the model only if it
fits significantly better. If every reply is a copy, the effects describe those replies.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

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
    name: str
    codes: Ints  # (T, n), each entry's effect, or -1
    rows: list[dict[str, Any]]  # what each effect is of
    level_count: float = np.inf  # how many levels it is centred over; those with no effect are at 0
    values: Floats | None = None  # (T, n), of a number: what its one effect is multiplied by
    prior_sd: float = PRIOR_SD


@dataclass(frozen=True)
class ChoiceModel:
    """Some terms, fitted to a cell."""

    cell: CellArrays
    terms: list[Term]
    design: ChoiceDesign
    point: Posterior
    identifiable: bool  # whether copying could be told from a liking for the places copied

    @classmethod
    def fit(cls, cell: CellArrays, terms: list[Term], start: Floats | None = None) -> Self:
        design = make_design(cell, terms)
        return cls(cell, terms, design, *_fit_best_model(design, cell, start))

    def indices(self, name: str) -> Ints:
        """Where a term's effects stand among the weights."""
        return np.flatnonzero([term.name == name for term in self.terms for _ in term.rows])

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """Only differences count, so each term is centred. The errors end with that of copying."""
        centring = linalg.block_diag(
            *(np.eye(len(term.rows)) - 1 / term.level_count for term in self.terms), 1
        )
        errors = _standard_errors(self.point, centring, self.cell.units, self.design)
        return centring[:-1, :-1] @ self.point.weights, *errors

    def effects(self) -> dict[str, Any]:
        """The columns of the `choice` table."""
        design, (effect, se, half_width) = self.design, self._centred
        # Fitting P effects to N picks overstates each by up to P/N (Cordeiro and McCullagh).
        chosen_picks = self.cell.places.size * (1 - self.point.copying)
        overstatement = effect * design.size / (design.size + chosen_picks)
        picked, shown = design.counts(design.chosen), design.counts(design.codes)
        rows = [{"term": term.name} | row for term in self.terms for row in term.rows]
        names = "term", "object", "label", "level", "position", "position_end"
        return {name: [row.get(name) for row in rows] for name in names} | {
            "effect": effect,
            "se": se[:-1],
            "low": np.where(picked == 0, np.nan, effect - half_width[:-1] - overstatement.clip(0)),
            "high": np.where(
                picked == shown, np.nan, effect + half_width[:-1] - overstatement.clip(max=0)
            ),
            "separated": (picked == 0) | (picked == shown),
        }

    def copying_summary(self) -> dict[str, Any]:
        copies = self.design.copies
        summary: dict[str, Any] = mean("copying", copies, self.cell.units)  # all that look copied
        if not copies.all():
            summary |= _copying_columns(
                self.point.copying, self._centred[2][-1], summary["copying_high"], self.identifiable
            )
        return summary | {"copied": copied_end(self.cell)[0]}


def as_rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    lists = [np.asarray(column, object).tolist() for column in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def can_fit(cell: CellArrays) -> bool:
    """Not if the picks are the whole list, or are too many."""
    return cell.select < cell.length and cell.select <= MAX_PICKS


def fit(cell: CellArrays) -> ChoiceFit | None:
    """Fit the model with no attributes, in which an object's effect is all of the liking for it."""
    if not can_fit(cell):
        return None
    objects = estimable_objects(cell)
    model = ChoiceModel.fit(cell, model_terms(cell, objects))
    return ChoiceFit(
        model.effects(),
        model.copying_summary(),
        model.design.utilities(model.point.weights),
        model.point.copying,
        copied_end(cell)[1],
        objects,
    )


def copied_end(cell: CellArrays) -> tuple[str, Bools]:
    """The end of the list that is more often picked whole, and its entries."""
    free_count = cell.free.sum(axis=1, keepdims=True)
    ends = {"first": cell.ranks < cell.select, "last": cell.ranks >= free_count - cell.select}
    ends = {name: entries & cell.free for name, entries in ends.items()}
    return max(ends.items(), key=lambda end: cell.picked(end[1]).all(axis=1).sum())


def make_design(cell: CellArrays, terms: list[Term]) -> ChoiceDesign:
    starts = np.cumsum([0, *(len(term.rows) for term in terms)])
    size, absent = int(starts[-1]), cell.items < 0
    codes = [
        np.where((term.codes < 0) | absent, size, term.codes + offset)
        for term, offset in zip(terms, starts, strict=False)
    ]
    values = None
    if any(term.values is not None for term in terms):
        ones = np.ones(absent.shape)
        values = np.stack([ones if term.values is None else term.values for term in terms])
    return ChoiceDesign(
        np.stack(codes),
        size,
        cell.places,
        copies=np.asarray(cell.picked(copied_end(cell)[1]).all(axis=1)),
        values=values,
        prior_sd=np.array([term.prior_sd for term in terms for _ in term.rows]),
        absent=absent if absent.any() else None,
    )


def _fit_best_model(
    design: ChoiceDesign, cell: CellArrays, start: Floats | None
) -> tuple[Posterior, bool]:
    """The fit, and whether it could tell copying from a liking for the places that are copied."""
    without_copying = replace(design, copies=np.zeros_like(design.copies))
    if design.copies.all():
        return maximise(without_copying, start), False
    point = maximise(design, start)
    if 1 < cell.select < cell.length - 1:
        return point, True
    # One position's effect then gives the same rates. Only the other terms can show copying.
    simpler = maximise(without_copying, start) if point.copying else point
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


def _standard_errors(
    point: Posterior, centring: Floats, units: Ints, design: ChoiceDesign
) -> tuple[Floats, Floats]:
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
    robust_se = np.sqrt(sandwich_variance + design.prior_precision @ covariance[:-1] ** 2)
    se = np.maximum(se, robust_se) if unit_count > 1 else se * np.nan
    return se, np.maximum(Z * se, special.stdtrit(degrees_of_freedom, 0.975) * robust_se)


def indicator_term(name: str, entries: Bools) -> Term:
    return Term(name, entries - 1, [{}] if entries.any() else [])


def model_terms(cell: CellArrays, objects: Ints) -> list[Term]:
    """The terms of the model that this cell has effects for."""
    object_codes = np.full(len(cell.objects), -1)
    object_codes[objects] = np.arange(len(objects))
    object_rows = [{"object": cell.objects[code]} for code in objects]
    terms = [
        _position_term(cell),
        Term("object", object_codes[cell.items], object_rows, len(cell.objects)),
        indicator_term("correct", cell.correct),
        indicator_term("pinned", ~cell.free & (cell.items >= 0)),
    ]
    if labels := cell.by_label():
        label_rows = [{"label": name} for name in labels.objects]
        terms.append(Term("label", labels.items, label_rows, len(label_rows)))
    return [term for term in terms if term.rows]


def _position_term(cell: CellArrays) -> Term:
    """A long list's places are taken in bands. A shorter list is stretched to the longest."""
    places = np.arange(cell.length)
    bands = places if cell.length <= MAX_POSITIONS else places * BANDS // cell.length
    stretch = (cell.length - 1) / ((cell.items >= 0).sum(axis=1, keepdims=True) - 1)
    entry_bands = bands.take((places * stretch).round().astype(int), mode="clip")
    used, codes = unique_codes(entry_bands[cell.free])
    entry_codes = np.full(cell.items.shape, -1)
    entry_codes[cell.free] = codes
    starts = np.searchsorted(bands, np.arange(bands[-1] + 2)).tolist()
    rows = [{"position": starts[band] + 1, "position_end": starts[band + 1]} for band in used]
    return Term("position", entry_codes, rows, len(rows))


def estimable_objects(cell: CellArrays) -> Ints:
    """The objects shown in enough units, and picked or passed over often enough, for an effect."""
    object_count, length, select = len(cell.objects), cell.length, cell.select
    present = cell.items >= 0
    shown = np.bincount(cell.items[present])
    picked = np.bincount(cell.picks.ravel(), minlength=object_count)
    unit_objects = (cell.units[:, None] * object_count + cell.items)[present]
    units = np.bincount(unique_codes(unit_objects)[0] % object_count)
    enough = (shown * select >= 3 * length) | (picked >= 10)
    estimable = np.flatnonzero(enough & (units >= min(5, cell.units.max() + 1)))
    return np.sort(estimable[np.argsort(-shown[estimable], kind="stable")[:MAX_OBJECTS]])
