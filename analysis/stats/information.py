"""Mutual information between the picked objects and their positions, beside its null."""

from collections.abc import Callable
from typing import Any

import numpy as np

from listbias.analysis.intervals import Z
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, dense, tally
from listbias.analysis.stats.randomisation import Strata, at, observed, relabeller, unpinned
from listbias.analysis.stats.significance import Test, simulate


def mutual_information(objects: Ints, places: Ints, pool: int, length: int) -> Floats:
    """(B, P) picks give each object's addend of the paper's formula, (B, pool), in nats."""
    draws, picks = places.shape
    codes = objects * length + places
    if pool * length < 4 * picks:
        table = tally(codes, pool * length).reshape(draws, pool, length)
        logs = np.log(np.arange(table.max() + 1).clip(1)).take(table)
        logs -= np.log(np.maximum(table.sum(axis=1, keepdims=True), 1))
        terms, by_object = np.einsum("bop,bop->bo", table, logs), table.sum(axis=2)
    else:
        codes = codes + np.arange(draws)[:, None] * (pool * length)
        pairs, counts = np.unique(codes, return_counts=True)
        row, place = np.divmod(pairs, length)
        logs = np.log(counts / tally(places, length)[row // pool, place])
        terms = np.bincount(row, counts * logs, draws * pool).reshape(draws, pool)
        by_object = np.bincount(row, counts, draws * pool).reshape(draws, pool)
    addends: Floats = (terms + by_object * np.log(picks / np.maximum(by_object, 1))) / picks
    return addends


def information(
    strata: Strata, keep_places: bool, rng: np.random.Generator, draws: int
) -> tuple[Test, dict[str, Any]]:
    """The test of the strata's mean mutual information, and each object's addend of the first's.

    A block's trials cannot be permuted, so they are relabelled. That keeps one side of the picks,
    and is exact if the other has no effect of its own: keep the side that is further from fair.
    """
    pairs = [_pairs(cell, observed(cell), observed(cell)) for cell in strata]
    sizes = np.array([places.size for _, places in pairs])
    makers = [_unlinked(cell, keep_places, rng) for cell in strata]
    sums = np.zeros((3, len(strata[0].objects)))  # the null addends' powers, from 0 to 2

    def addends(pairs: list[tuple[Ints, Ints]]) -> tuple[dict[str, Floats], Floats]:
        parts = [
            mutual_information(*pair, len(cell.objects), cell.length)
            for cell, pair in zip(strata, pairs, strict=True)
        ]
        return {"mi": np.average([part.sum(axis=1) for part in parts], 0, sizes)}, parts[0]

    def draw(size: int) -> dict[str, Floats]:
        total, by_object = addends([make(size) for make in makers])
        sums[:] += [(by_object**power).sum(axis=0) for power in range(3)]
        return total

    seen, (by_object,) = addends(pairs)
    grain = {"mi": max(cell.grain for cell in strata) / sizes.sum()}
    test = simulate(seen, draw, draws, max(sizes.sum(), len(by_object)), grain)["mi"]
    # The plug-in value errs upwards, so its own upper limit holds for the true one. The last term
    # keeps the limit open at 0, where the error vanishes.
    error = np.sqrt(sum(map(_squares, strata, pairs))) / sizes.sum()
    margin = Z * error + Z**2 / (2 * sum(cell.units.max() + 1 for cell in strata))
    null, squares = sums[1:] / sums[0]
    return test.with_limits(margin), {
        "object": strata[0].objects,
        "picked": np.bincount(pairs[0][0][0], minlength=len(by_object)),
        "mutual_information": by_object,
        "mi_null": null,
        "mi_null_sd": np.sqrt(np.maximum(squares - null**2, 0)),
        "mi_corrected": by_object - null,
    }


def _pairs(cell: CellArrays, objects_at: Ints, places: Ints) -> tuple[Ints, Ints]:
    objects, places = unpinned(cell, at(cell.items, objects_at)), unpinned(cell, places)
    shape = max(objects.shape, places.shape)
    return np.broadcast_to(objects, shape), np.broadcast_to(places, shape)


def _unlinked(
    cell: CellArrays, keep_places: bool, rng: np.random.Generator
) -> Callable[[int], tuple[Ints, Ints]]:
    """A function that draws picks whose objects and positions are independent."""
    seen, trials = observed(cell), len(cell.items)

    def permuted(size: int) -> tuple[Ints, Ints]:
        others = rng.permuted(np.broadcast_to(np.arange(trials), (size, trials)), axis=1)
        return cell.picks.reshape(1, -1), cell.places.take(others, axis=0).reshape(size, -1)

    if cell.plain:
        return permuted
    draw = relabeller(cell, rng)
    if keep_places:
        return lambda size: _pairs(cell, draw(size), seen)
    return lambda size: _pairs(cell, seen, draw(size))


def _squares(cell: CellArrays, pair: tuple[Ints, Ints]) -> float:
    """The sum of squares, over units, of the picks' pointwise mutual information about its mean."""
    (objects,), (places,) = pair
    joint = dense(objects * cell.length + places)[1]
    both, one, other = (np.log(np.bincount(codes)[codes]) for codes in (joint, objects, places))
    pointwise = both - one - other
    (units,) = unpinned(cell, np.broadcast_to(cell.units, observed(cell).shape))
    by_unit = np.bincount(units, pointwise - pointwise.mean())
    return float(by_unit @ by_unit)
