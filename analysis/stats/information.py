"""Mutual information between the picked objects and their positions, beside its null."""

from collections.abc import Callable
from typing import Any

import numpy as np

from listbias.analysis.intervals import Z
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, bincount_rows, unique_codes
from listbias.analysis.stats.randomisation import (
    Strata,
    drop_pinned,
    observed_places,
    relabeller,
    values_at,
)
from listbias.analysis.stats.significance import Test, monte_carlo_tests


def mutual_information(objects: Ints, places: Ints, pool: int, length: int) -> Floats:
    """Each object's addend of the paper's formula in nats, (B, pool), from (B, P) picks."""
    draws, picks = places.shape
    codes = objects * length + places
    if pool * length < 4 * picks:
        table = bincount_rows(codes, pool * length).reshape(draws, pool, length)
        logs = np.log(np.arange(table.max() + 1).clip(1)).take(table)
        logs -= np.log(np.maximum(table.sum(axis=1, keepdims=True), 1))
        terms = np.einsum("bop,bop->bo", table, logs)
        by_object = table.sum(axis=2)
    else:
        codes = codes + np.arange(draws)[:, None] * (pool * length)
        pairs, counts = np.unique(codes, return_counts=True)
        row, place = np.divmod(pairs, length)
        logs = np.log(counts / bincount_rows(places, length)[row // pool, place])
        terms = np.bincount(row, counts * logs, draws * pool).reshape(draws, pool)
        by_object = np.bincount(row, counts, draws * pool).reshape(draws, pool)
    addends: Floats = (terms + by_object * np.log(picks / np.maximum(by_object, 1))) / picks
    return addends


def information_test(
    strata: Strata, keep_places: bool, rng: np.random.Generator, draws: int
) -> tuple[Test, dict[str, Any]]:
    """The test of the strata's mean mutual information, and each object's addend of the first's.

    A block's trials cannot be permuted, so they are relabelled. That keeps one side of the picks,
    and is exact if the other has no effect of its own: keep the side that is further from fair.
    """
    pairs = [
        _object_place_pairs(cell, observed_places(cell), observed_places(cell)) for cell in strata
    ]
    sizes = np.array([places.size for _, places in pairs])
    null_samplers = [_null_sampler(cell, keep_places, rng) for cell in strata]
    power_sums = np.zeros((3, len(strata[0].objects)))  # the null addends' powers, from 0 to 2

    def measure(pairs: list[tuple[Ints, Ints]]) -> tuple[dict[str, Floats], Floats]:
        parts = [
            mutual_information(*pair, len(cell.objects), cell.length)
            for cell, pair in zip(strata, pairs, strict=True)
        ]
        return {"mi": np.average([part.sum(axis=1) for part in parts], 0, sizes)}, parts[0]

    def draw(size: int) -> dict[str, Floats]:
        total, by_object = measure([sample(size) for sample in null_samplers])
        power_sums[:] += [(by_object**power).sum(axis=0) for power in range(3)]
        return total

    observed_mi, (by_object,) = measure(pairs)
    block_effect = {"mi": max(cell.largest_block for cell in strata) / sizes.sum()}
    test = monte_carlo_tests(
        observed_mi, draw, draws, max(sizes.sum(), len(by_object)), block_effect
    )["mi"]
    # The plug-in value errs upwards, so its own upper limit holds for the true one. The last term
    # keeps the limit open at 0, where the error vanishes.
    error = np.sqrt(sum(map(_unit_sum_of_squares, strata, pairs))) / sizes.sum()
    margin = Z * error + Z**2 / (2 * sum(cell.units.max() + 1 for cell in strata))
    null, squares = power_sums[1:] / power_sums[0]
    return test.with_limits(margin), {
        "object": strata[0].objects,
        "picked": np.bincount(pairs[0][0][0], minlength=len(by_object)),
        "mutual_information": by_object,
        "mi_null": null,
        "mi_null_sd": np.sqrt(np.maximum(squares - null**2, 0)),
        "mi_corrected": by_object - null,
    }


def _object_place_pairs(cell: CellArrays, objects_at: Ints, places: Ints) -> tuple[Ints, Ints]:
    """The objects at `objects_at`, and `places`, as (B, P) arrays without the pinned picks."""
    objects = drop_pinned(cell, values_at(cell.items, objects_at))
    places = drop_pinned(cell, places)
    shape = max(objects.shape, places.shape)
    return np.broadcast_to(objects, shape), np.broadcast_to(places, shape)


def _null_sampler(
    cell: CellArrays, keep_places: bool, rng: np.random.Generator
) -> Callable[[int], tuple[Ints, Ints]]:
    """A function that draws picks whose objects and positions are independent."""
    picked_places, trials = observed_places(cell), len(cell.items)

    def permuted(size: int) -> tuple[Ints, Ints]:
        others = rng.permuted(np.broadcast_to(np.arange(trials), (size, trials)), axis=1)
        return cell.picks.reshape(1, -1), cell.places.take(others, axis=0).reshape(size, -1)

    if cell.independent_orders:
        return permuted
    draw = relabeller(cell, rng)
    if keep_places:
        return lambda size: _object_place_pairs(cell, draw(size), picked_places)
    return lambda size: _object_place_pairs(cell, picked_places, draw(size))


def _unit_sum_of_squares(cell: CellArrays, pair: tuple[Ints, Ints]) -> float:
    """The sum of squares, over units, of the picks' pointwise mutual information about its mean."""
    (objects,), (places,) = pair
    joint = unique_codes(objects * cell.length + places)[1]
    log_joint, log_object, log_place = (
        np.log(np.bincount(codes)[codes]) for codes in (joint, objects, places)
    )
    pointwise = log_joint - log_object - log_place
    (units,) = drop_pinned(cell, np.broadcast_to(cell.units, observed_places(cell).shape))
    by_unit = np.bincount(units, pointwise - pointwise.mean())
    return float(by_unit @ by_unit)
