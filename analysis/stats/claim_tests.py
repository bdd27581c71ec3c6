"""The test of each claim about a chooser: in one cell, and over the cells of a series."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import special

from listbias.analysis.intervals import mean
from listbias.analysis.stats.cells import CellArrays, same_items
from listbias.analysis.stats.information import information
from listbias.analysis.stats.randomisation import (
    Strata,
    ascending,
    fair,
    object_tests,
    position_tests,
)
from listbias.analysis.stats.significance import Test, at_least

Streams = Callable[[str], np.random.Generator]  # random numbers of their own for each purpose
Columns = dict[str, Any]


def in_cell(cell: CellArrays, streams: Streams, draws: int) -> tuple[Columns, Columns]:
    """The cell's columns of the summary, and its `information` table."""
    ranks, rising = cell.picked(cell.ranks), cell.select > 1
    orders = math.factorial(cell.select)
    counts = {
        "primacy": (
            (ranks == np.arange(cell.select)).all(axis=1),
            math.perm(cell.length, cell.select),
        ),
        "first_k": ((ranks < cell.select).all(axis=1), math.comb(cell.length, cell.select)),
    }
    found: Columns = {}
    if rising:
        counts |= {
            "as_listed": (ascending(cell.places), orders),
            "sorted": (ascending(cell.picks), orders),
        }
        for name in ("as_listed", "sorted"):
            found |= mean(name, counts[name][0], cell.units)
    # Independent trials have binomial counts. Others are relabelled, as for the distances.
    exact = cell.plain and cell.units.max() + 1 == len(cell.units)
    tests, by_object = _tests([cell], [] if exact else list(counts), streams, draws)
    for name, (hits, ways) in counts.items():
        if exact:
            found[f"{name}_p"] = float(at_least(hits.sum(), len(hits), 1 / ways))
        elif name in tests:
            found[f"{name}_p"] = tests[name].p
    for name in tests.keys() & {"position", "object", "label"}:
        columns = f"{name}_tv", f"{name}_tv_null", f"{name}_p", f"{name}_tv_low", f"{name}_tv_high"
        found |= zip(columns, asdict(tests[name]).values(), strict=True)
    if not tests:
        return found, by_object
    link = tests["mi"]
    found |= {"mutual_information": link.value, "mi_null": link.null, "mi_p": link.p}
    found |= {"mi_corrected": link.value - link.null, "mi_low": link.low, "mi_high": link.high}
    return found | _mean_position([cell]) | {"neutrality": _neutrality(cell)}, by_object


def pooled(strata: Strata, streams: Streams, draws: int) -> Iterator[Columns]:
    """A row for each claim. A list that several cells share is one block, relabelled once."""
    tests = _tests(strata, ["first_k", "mean_position"], streams, draws)[0]
    if not tests:
        return
    depth = _mean_position(strata)
    value, low, high = depth.values()
    tests["mean_position"] = Test(value, 0.5, tests["mean_position"].p, low, high)
    ranks = np.concatenate([cell.picked(cell.ranks) for cell in strata])
    first = mean("rate", ((ranks >= 0) & (ranks < ranks.shape[1])).all(axis=1), _units(strata))
    tests["first_k"] = replace(tests["first_k"], low=first["rate_low"], high=first["rate_high"])
    sizes = {"trials": len(ranks), "units": int(_units(strata).max()) + 1}
    names = {"first_k": "primacy", "mi": "interaction"}
    for name, test in tests.items():
        if test.p is not None:
            yield {"claim": names.get(name, name)} | sizes | asdict(test)


def _tests(
    strata: Strata, others: list[str], streams: Streams, draws: int
) -> tuple[dict[str, Test], Columns]:
    """The tests of position, object, label and their link, and any `others` that are named."""
    strata = [cell for cell in strata if cell.picked(cell.free).any()]
    if not strata:
        return {}, {}
    by_place = ["position", *(name for name in others if name != "sorted")]
    found = position_tests(strata, by_place, streams("position"), draws)
    # A case's items are relabelled once for all its orders: that a model keeps giving one answer
    # to one question is no liking for the object.
    by_case = [replace(cell, blocks=same_items(cell.units, cell.items)) for cell in strata]
    by_object = ["object", *(name for name in others if name == "sorted")]
    found |= object_tests(by_case, by_object, streams("object"), draws)
    if labelled := [labels for cell in strata if (labels := cell.by_label())]:
        found["label"] = object_tests(labelled, ["object"], streams("label"), draws)["object"]
    position, object_ = (
        found[name].value / max(found[name].null, 1e-9) for name in ("position", "object")
    )
    found["mi"], addends = information(strata, position > object_, streams("mi"), draws)
    if any((cell.correct >= 0).any() for cell in strata):  # preferring the right answer is no bias
        found["object"] = Test(found["object"].value, np.nan, None)
    if all(cell.select == cell.length for cell in strata):
        found |= {
            name: replace(found[name], p=None)
            for name in found.keys() & {"position", "object", "label", "first_k", "mean_position"}
        }
    return found, addends


def _units(strata: Strata) -> Any:
    starts = np.cumsum([0, *(cell.units.max() + 1 for cell in strata)])
    return np.concatenate([cell.units + start for cell, start in zip(strata, starts, strict=False)])


def _mean_position(strata: Strata) -> Columns:
    depths = np.concatenate([cell.picked(cell.depths) for cell in strata])
    placed = (depths >= 0).any(axis=1)
    return mean("mean_position", np.nanmean(depths[placed], axis=1), _units(strata)[placed])


def _neutrality(cell: CellArrays) -> float:
    picked = np.bincount(cell.places[cell.picked(cell.free)], minlength=cell.length)
    due = fair(cell).sum(axis=0)
    return 1 - float(special.rel_entr(picked, due).sum() / picked.sum())
