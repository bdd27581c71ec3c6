"""The orders that should even out the picks from a plain list, and how even they prove to be.

Pinned items keep their places, so only the others' shares are evened out and measured.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from listbias.analysis.intervals import unit
from listbias.analysis.stats import choice, even_orders, gate
from listbias.analysis.stats.binomial import ERROR, Estimate
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, encode, with_shared_keys
from listbias.analysis.trials import NO_PINNED_PICK, USABLE
from listbias.records import Json

GIVEN, ONE_ORDER, ORDER_SET, SHUFFLE = "as given", "one order", "set of orders", "shuffle"
CANDIDATES = ONE_ORDER, ORDER_SET, SHUFFLE  # from the simplest
_WORTH_A_SET = 0.03  # of predicted object TV, over one order
_WORTH_AN_ORDER = 0.015  # the same, for a larger set over a smaller
_DETERMINISTIC = 0.95  # the share of orders that get the same picks each time
_LEAST_TRIALS = 10


@dataclass(frozen=True)
class Proposal:
    """Each order is of the whole list, with any pinned items in their places."""

    order: list[str]
    order_set: list[list[str]] | None  # if several should do better than one
    favourites: list[str]  # the free items, from the most picked in the order as given, as fitted
    is_given: bool = False  # whether `order` is the order as given


def propose(trials: pl.DataFrame, given: Sequence[str]) -> Proposal | None:
    """From trials that showed the list in random orders. None if no model can be fitted."""
    usable = trials.filter(USABLE, NO_PINNED_PICK).sort("index", "method")
    if usable.height < _LEAST_TRIALS:
        return None
    cell = encode(with_shared_keys(usable.with_columns(unit=unit())))
    free = cell.free[0]
    if set(cell.objects) != set(given) or cell.select >= free.sum():
        return None
    if not (fitted := choice.fit(cell)):
        return None
    codes = np.sort(cell.items[0, free])
    names = [cell.objects[code] for code in codes]
    chooser = _chooser(fitted, cell, names)
    known = _known_shares(cell, codes)
    sets = even_orders.search_among(*known) if known else even_orders.search(chooser)
    several, several_tv = even_orders.smallest_near_best(sets, _WORTH_AN_ORDER)
    (one,), one_tv = sets[0]

    def whole(order: Ints) -> list[str]:
        moved = iter(order)
        return [names[next(moved)] if free[i] else name for i, name in enumerate(given)]

    [shares] = chooser.shares(np.array([[names.index(n) for n in given if n in names]]))
    return Proposal(
        whole(one),
        [whole(order) for order in several] if several_tv <= one_tv - _WORTH_A_SET else None,
        [names[index] for index in (-shares).argsort(kind="stable")],
        whole(one) == list(given),
    )


def _chooser(fitted: choice.ChoiceFit, cell: CellArrays, names: list[str]) -> even_orders.Chooser:
    """The fitted model, for the free items and places."""
    effects = fitted.effects

    def term(name: str) -> dict[int, float]:
        rows = np.flatnonzero(np.array(effects["term"]) == name)
        errors = np.nan_to_num(effects["se"][rows])
        shrunk = even_orders.shrink(effects["effect"][rows], errors)
        return dict(zip(rows.tolist(), shrunk.tolist(), strict=True))

    positions, free = np.zeros(cell.length), cell.free[0]
    for row, effect in term("position").items():
        positions[effects["position"][row] - 1 : effects["position_end"][row]] = effect
    by_name = {effects["object"][row]: effect for row, effect in term("object").items()}
    objects = np.array([by_name.get(name, 0.0) for name in names])
    copied = fitted.copied[0, free].astype(float)
    return even_orders.Chooser(positions[free], objects, fitted.copying, copied, cell.select)


def _known_shares(cell: CellArrays, codes: Ints) -> tuple[Ints, Floats] | None:
    """The orders shown and their picks, if the chooser repeats itself. No model is needed then."""
    shown = np.searchsorted(codes, cell.items[:, cell.free[0]])
    orders, which, times = np.unique(shown, axis=0, return_inverse=True, return_counts=True)
    counts = np.zeros(orders.shape)
    np.add.at(counts, (which.reshape(-1, 1), np.searchsorted(codes, cell.picks)), 1)
    alike = np.count_nonzero(counts, axis=1)[times > 1] == cell.select
    if not len(alike) or alike.mean() < _DETERMINISTIC:
        return None
    return orders, counts / counts.sum(axis=1, keepdims=True)


def compare(trials: pl.DataFrame, methods: Mapping[str, str], proposal: Proposal) -> pl.DataFrame:
    """A row for each way to order the list, of which the first is `GIVEN`.

    `gain` is the fall in object TV from that row. The candidates share its error, since the best
    of them is reported. `top_rate` is how often `top_item`, the most picked, is among the picks.
    `top_place` is where that item stands in the order as given.

    If the evenest order is the one given, its row repeats that row's trials, and has no gain.
    """
    if proposal.is_given:
        methods = {GIVEN: methods[GIVEN], ONE_ORDER: "", **methods} | {ONE_ORDER: methods[GIVEN]}
    by_name = {name: trials.filter(method=method) for name, method in methods.items()}
    picks = {name: _tally(rows, proposal.favourites) for name, rows in by_name.items()}
    error, given = ERROR / len(methods.keys() & CANDIDATES), picks[GIVEN]
    rows = []
    for name, tally in picks.items():
        row: Json = {"orders": name, "trials": by_name[name].height}
        row["is_given"] = methods[name] == methods[GIVEN]
        row["usable"] = by_name[name].select(USABLE.mean()).item()
        row["top_rate"] = tally and float(tally.counts.max() / tally.size)
        row["top_item"] = tally and proposal.favourites[int(tally.counts.argmax())]
        shown = by_name[name]["items"].head(1).explode().to_list() if name == GIVEN else []
        row["top_place"] = shown.index(row["top_item"]) + 1 if row["top_item"] in shown else None
        row["fair_rate"] = tally and tally.select / len(proposal.favourites)
        estimates = {"object_tv": tally and _object_tv(tally, ERROR), "gain": None}
        if given and tally and not row["is_given"]:
            estimates["gain"] = _fall(_object_tv(given, error), _object_tv(tally, error))
        for column, value in estimates.items():
            ends = astuple(value) if value else [None] * 3
            row |= zip([column, f"{column}_low", f"{column}_high"], ends, strict=True)
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _tally(trials: pl.DataFrame, favourites: list[str]) -> gate.Picks | None:
    """The items stand for places, from the likeliest favourite, which sharpens the lower limit.

    A deal that is shown again is no new draw.
    """
    usable = trials.filter("independent", USABLE, NO_PINNED_PICK)
    if usable.is_empty():
        return None
    times = dict(usable["picks"].explode().value_counts().rows())
    counts = np.array([[times.get(name, 0) for name in favourites]])
    return gate.Picks.of({len(favourites): counts}, usable["select"][0])


def _object_tv(picks: gate.Picks, error: float) -> Estimate:
    """Corrected for sampling noise. The value keeps within the 95% limits, whatever `error` is."""
    low, high = (float(end[0]) for end in gate.interval(picks, ERROR))
    value = float(np.clip(gate.corrected_tv(picks)[0], low, high))
    return Estimate(value, *(float(end[0]) for end in gate.interval(picks, error)))


def _fall(before: Estimate, after: Estimate) -> Estimate:
    """Between independent estimates, by Zou and Donner's MOVER.

    The upper limit adds both errors in full, since a TV near 0 can only be overestimated.
    """
    fall = before.value - after.value
    return Estimate(
        fall,
        fall - math.hypot(before.value - before.low, after.high - after.value),
        before.high - after.low,
    )
