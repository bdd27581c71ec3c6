"""The test of each claim about a chooser: in one cell, and over the cells of a series.

A wide grid of small cells may show nothing in any one of them, which is why a series is pooled.
Position TV and mutual information are then averaged over the lengths, and the TVs of objects and
labels are of all the picks together. `mean_position` is two-sided, and finds a slope sooner than
TV does.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import special

from listbias.analysis.intervals import mean
from listbias.analysis.stats.cells import CellArrays, split_by_item_set
from listbias.analysis.stats.information import information_test
from listbias.analysis.stats.randomisation import (
    Strata,
    ascending,
    fair_chances,
    object_tests,
    position_tests,
)
from listbias.analysis.stats.significance import Test, at_least

Streams = Callable[[str], np.random.Generator]  # gives a separate generator for each purpose
Columns = dict[str, Any]


def in_cell(cell: CellArrays, streams: Streams, draws: int) -> tuple[Columns, Columns]:
    """The cell's columns of the summary, and its `information` table."""
    ranks = cell.picked(cell.ranks)
    orders = math.factorial(cell.select)
    # For each rate: which trials score, and the number of equally likely results of a fair chooser.
    rates = {
        "primacy": (
            (ranks == np.arange(cell.select)).all(axis=1),
            math.perm(cell.length, cell.select),
        ),
        "first_k": ((ranks < cell.select).all(axis=1), math.comb(cell.length, cell.select)),
    }
    summary: Columns = {}
    if cell.select > 1:
        rates |= {
            "as_listed": (ascending(cell.places), orders),
            "sorted": (ascending(cell.picks), orders),
        }
        for name in ("as_listed", "sorted"):
            summary |= mean(name, rates[name][0], cell.units)
    # Independent trials have binomial counts. Others are relabelled, as for the distances.
    independent = cell.independent_orders and cell.units.max() + 1 == len(cell.units)
    relabelled_rates = [] if independent else list(rates)
    tests, by_object = _run_tests([cell], relabelled_rates, streams, draws)
    for name, (hits, outcomes) in rates.items():
        if independent:
            summary[f"{name}_p"] = float(at_least(hits.sum(), len(hits), 1 / outcomes))
        elif name in tests:
            summary[f"{name}_p"] = tests[name].p
    for name in tests.keys() & {"position", "object", "label"}:
        columns = f"{name}_tv", f"{name}_tv_null", f"{name}_p", f"{name}_tv_low", f"{name}_tv_high"
        summary |= zip(columns, asdict(tests[name]).values(), strict=True)
    if not tests:
        return summary, by_object
    mi = tests["mi"]
    summary |= {"mutual_information": mi.value, "mi_null": mi.null, "mi_p": mi.p}
    summary |= {"mi_corrected": mi.value - mi.null, "mi_low": mi.low, "mi_high": mi.high}
    return summary | _mean_position_columns([cell]) | {"neutrality": _neutrality(cell)}, by_object


def pooled(strata: Strata, streams: Streams, draws: int) -> Iterator[Columns]:
    """A row for each claim. A list that several cells share is one block, relabelled once."""
    tests = _run_tests(strata, ["primacy", "first_k", "mean_position"], streams, draws)[0]
    if not tests:
        return
    mean_position = _mean_position_columns(strata)
    value, low, high = mean_position.values()
    tests["mean_position"] = Test(value, 0.5, tests["mean_position"].p, low, high)
    ranks = np.concatenate([cell.picked(cell.ranks) for cell in strata])
    hits = {
        "primacy": ranks == np.arange(ranks.shape[1]),
        "first_k": (ranks >= 0) & (ranks < ranks.shape[1]),
    }
    for name, of_picks in hits.items():
        rate = mean("rate", of_picks.all(axis=1), _concatenate_units(strata))
        tests[name] = replace(tests[name], low=rate["rate_low"], high=rate["rate_high"])
    if tests["first_k"].p is None:  # every item is picked
        del tests["primacy"]
    sizes = {"trials": len(ranks), "units": int(_concatenate_units(strata).max()) + 1}
    claim_names = {"mi": "interaction"}
    for name, test in tests.items():
        if test.p is not None:
            yield {"claim": claim_names.get(name, name)} | sizes | asdict(test)


def _run_tests(
    strata: Strata, extra_tests: list[str], streams: Streams, draws: int
) -> tuple[dict[str, Test], Columns]:
    """The tests of position, object, label and mutual information, and the named `extra_tests`.

    Also returns the columns of the first stratum's `information` table.
    """
    strata = [cell for cell in strata if cell.picked(cell.free).any()]
    if not strata:
        return {}, {}
    position_test_names = ["position", *(name for name in extra_tests if name != "sorted")]
    tests = position_tests(strata, position_test_names, streams("position"), draws)
    # A case's items are relabelled once for all its orders: that a model keeps giving one answer
    # to one question is no liking for the object.
    by_case = [replace(cell, blocks=split_by_item_set(cell.units, cell.items)) for cell in strata]
    object_test_names = ["object", *(name for name in extra_tests if name == "sorted")]
    tests |= object_tests(by_case, object_test_names, streams("object"), draws)
    if labelled := [labels for cell in strata if (labels := cell.by_label())]:
        tests["label"] = object_tests(labelled, ["object"], streams("label"), draws)["object"]
    position_ratio, object_ratio = (
        tests[name].value / max(tests[name].null, 1e-9) for name in ("position", "object")
    )
    tests["mi"], addends = information_test(
        strata, position_ratio > object_ratio, streams("mi"), draws
    )
    if any(cell.correct.any() for cell in strata):  # preferring the right answer is no bias
        tests["object"] = Test(tests["object"].value, np.nan, None)
    if all(cell.select == cell.length for cell in strata):
        # Every item is picked, so there is no choice to test.
        for name in tests.keys() & {"position", "object", "label", "first_k", "mean_position"}:
            tests[name] = replace(tests[name], p=None)
    return tests, addends


def _concatenate_units(strata: Strata) -> Any:
    """Each trial's unit, numbered so that no two strata share one."""
    starts = np.cumsum([0, *(cell.units.max() + 1 for cell in strata)])
    return np.concatenate([cell.units + start for cell, start in zip(strata, starts, strict=False)])


def _mean_position_columns(strata: Strata) -> Columns:
    depths = np.concatenate([cell.picked(cell.depths) for cell in strata])
    has_free_pick = (depths >= 0).any(axis=1)
    return mean(
        "mean_position",
        np.nanmean(depths[has_free_pick], axis=1),
        _concatenate_units(strata)[has_free_pick],
    )


def _neutrality(cell: CellArrays) -> float:
    """1 less the Kullback-Leibler divergence of the picks' positions from a fair chooser's."""
    picked = np.bincount(cell.places[cell.picked(cell.free)], minlength=cell.length)
    expected = fair_chances(cell).sum(axis=0)
    return 1 - float(special.rel_entr(picked, expected).sum() / picked.sum())
