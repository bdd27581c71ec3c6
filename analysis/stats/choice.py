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
from listbias.analysis.stats.cells import Bools, CellArrays, Floats, Ints, dense
from listbias.analysis.stats.mixture import PRIOR_SD, Design, Point, maximise

MOST_PICKS = 20
MOST_OBJECTS = 1000
MOST_POSITIONS, BANDS = 50, 25


@dataclass(frozen=True)
class Fit:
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
    among: float = np.inf  # how many levels it is centred over; those with no effect are at 0


def fit(cell: CellArrays) -> Fit | None:
    """None where the picks are the whole list, or too many."""
    if cell.select == cell.length or cell.select > MOST_PICKS:
        return None
    free = cell.free.sum(axis=1, keepdims=True)
    ends = {"first": cell.ranks < cell.select, "last": cell.ranks >= free - cell.select}
    ends = {name: entries & cell.free for name, entries in ends.items()}
    end = max(ends, key=lambda name: cell.picked(ends[name]).all(axis=1).sum())
    copies = np.asarray(cell.picked(ends[end]).all(axis=1))

    objects = _estimable(cell)
    terms = _terms(cell, objects)
    starts = np.cumsum([0, *(len(term.rows) for term in terms)])
    size = int(starts[-1])
    codes = [
        np.where(t.codes < 0, size, t.codes + at) for t, at in zip(terms, starts, strict=False)
    ]
    design = Design(np.stack(codes), size, cell.places, copies)
    point, told_apart = _likeliest(design, cell)

    # Only differences count, so centre each term.
    centre = linalg.block_diag(*(np.eye(len(term.rows)) - 1 / term.among for term in terms), 1)
    se, reach = _errors(point, centre, cell.units)
    effect = centre[:-1, :-1] @ point.weights
    # Fitting P effects to N picks overstates each by up to P/N (Cordeiro and McCullagh).
    excess = effect * size / (size + cell.places.size * (1 - point.copying))
    picked, shown = design.counts(design.chosen), design.counts(design.codes)
    rows = [row for term in terms for row in term.rows]
    names = "term", "object", "label", "position", "position_end"
    effects = {name: [row.get(name) for row in rows] for name in names} | {
        "effect": effect,
        "se": se[:-1],
        "low": np.where(picked == 0, np.nan, effect - reach[:-1] - excess.clip(0)),
        "high": np.where(picked == shown, np.nan, effect + reach[:-1] - excess.clip(max=0)),
        "separated": (picked == 0) | (picked == shown),
    }
    summary: dict[str, Any] = mean("copying", copies, cell.units)  # at most, all that look copied
    if not copies.all():
        summary |= _share(point.copying, reach[-1], summary["copying_high"], told_apart)
    utilities = design.utilities(point.weights)
    return Fit(effects, summary | {"copied": end}, utilities, point.copying, ends[end], objects)


def _likeliest(design: Design, cell: CellArrays) -> tuple[Point, bool]:
    """The fit, and whether it could tell copying from a liking for the places that are copied."""
    choosing = replace(design, copies=np.zeros_like(design.copies))
    if design.copies.all():
        return maximise(choosing), False
    point = maximise(design)
    if 1 < cell.select < cell.length - 1:
        return point, True
    # One position's effect then gives the same rates. Only the other terms can show copying.
    simpler = maximise(choosing) if point.copying else point
    per_unit = len(cell.units) / (cell.units.max() + 1)
    return (
        (point, True) if 2 * (point.value - simpler.value) > Z**2 * per_unit else (simpler, False)
    )


def _share(copying: float, reach: float, most: float, told_apart: bool) -> dict[str, Any]:
    """`reach` is half of the interval of the share's log odds."""
    low, high = 0.0, most
    if copying and np.isfinite(reach):
        spread = copying * (1 - copying)
        size = (Z / reach) ** 2 / spread
        limits = wilson(copying, spread / size, size, size)  # true to the skew of small counts
        low = max(min(limits.low, copying - spread * reach), 0)
        high = min(max(limits.high, copying + spread * reach), most)
    share = copying if told_apart and high - low < 0.5 else None  # else the prior decides it
    return {"copying": share, "copying_low": float(low), "copying_high": float(high)}


def _errors(point: Point, centre: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Each centred parameter's standard error, and half of its interval."""
    lever = linalg.solve(point.curvature, centre, assume_a="pos")
    se = np.sqrt(np.sum(centre * lever, axis=0).clip(0))
    if (count := int(units.max()) + 1) == len(units):
        return se, Z * se
    # The sandwich over units. With few of them it can come out near 0, hence the floor.
    moves = np.zeros((count, len(se)))
    np.add.at(moves, units, point.scores)
    moves[:, -1] *= point.copying > 0
    freedom = np.maximum(np.count_nonzero(moves, axis=0) - 1, 1)  # an object's own units
    spread = ((moves @ lever) ** 2).sum(axis=0) * (freedom + 1) / freedom
    robust = np.sqrt(spread + (lever[:-1] ** 2).sum(axis=0) / PRIOR_SD**2)
    se = np.maximum(se, robust) if count > 1 else se * np.nan
    return se, np.maximum(Z * se, special.stdtrit(freedom, 0.975) * robust)


def _terms(cell: CellArrays, objects: Ints) -> list[Term]:
    def term(name: str, codes: Ints, levels: Any, rows: list[dict[str, Any]], among: float) -> Term:
        index = np.full(codes.max() + 1, -1)
        index[levels] = np.arange(len(levels))
        return Term(index[codes], [{"term": name} | row for row in rows], among)

    def flag(name: str, entries: Bools) -> Term:
        return Term(entries - 1, [{"term": name}] * bool(entries.any()))

    places, pinned = np.arange(cell.length), ~cell.free
    bands = places if cell.length <= MOST_POSITIONS else places * BANDS // cell.length
    used, first = np.unique(bands[cell.free.any(axis=0)]), np.searchsorted(bands, places) + 1
    first = np.append(first, cell.length + 1).tolist()
    spans = [{"position": first[band], "position_end": first[band + 1] - 1} for band in used]
    position = term("position", np.broadcast_to(bands, pinned.shape), used, spans, len(used) or 1)
    named = [{"object": cell.objects[at]} for at in objects]
    terms = [
        replace(position, codes=np.where(pinned, -1, position.codes)),
        term("object", cell.items, objects, named, len(cell.objects)),
        flag("correct", places == cell.correct[:, None]),
        flag("pinned", pinned),
    ]
    if labels := cell.by_label():
        named = [{"term": "label", "label": name} for name in labels.objects]
        terms.append(Term(labels.items, named, len(named)))
    return [term for term in terms if term.rows]


def _estimable(cell: CellArrays) -> Ints:
    """The objects seen widely enough, and picked or passed over often enough."""
    pool, length, select = len(cell.objects), cell.length, cell.select
    shown = np.bincount(cell.items.ravel())
    picked = np.bincount(cell.picks.ravel(), minlength=pool)
    units = np.bincount(dense(cell.units[:, None] * pool + cell.items)[0] % pool)
    enough = (shown * select >= 3 * length) | (picked >= 10)
    found = np.flatnonzero(enough & (units >= min(5, cell.units.max() + 1)))
    return np.sort(found[np.argsort(-shown[found], kind="stable")[:MOST_OBJECTS]])
