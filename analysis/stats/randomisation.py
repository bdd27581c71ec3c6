"""Exact tests of position and object effects, from the randomness of the lists' orders.

Relabel each block's free items at random. Keep the picked objects, and they sit at new positions:
the null of no position effect. Keep the picked positions, and they hold new objects: the null
of no object effect. A trial outside a balanced design is a block of one.

A test takes strata: one cell, or the trials of several cells by their lists' length.

Each case of an imported log is a block. The object test relabels once for a whole case, since
giving one answer to one question is no liking for an object. Power grows with the blocks more than
with the trials: with two items, five blocks can never reach 0.05.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from listbias.analysis.intervals import Z
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, bincount_rows, total_variation
from listbias.analysis.stats.significance import Test, monte_carlo_tests

Strata = Sequence[CellArrays]
_COUNTED_BY_PICK = (
    "position",
    "mean_position",
    "object",
)  # the other statistics count whole trials


def relabeller(cell: CellArrays, rng: np.random.Generator) -> Callable[[int], Ints]:
    """A function that draws B new sets of places for the picks, (B, k, T)."""
    trials, length = cell.items.shape
    if cell.independent_orders:
        return lambda size: _sample_without_replacement(rng, length, (size, cell.select, trials))
    # An item's rank in its sorted list names it in every order of a block. Pinned ones come last.
    place_of = np.where(cell.free, cell.items, cell.items + len(cell.objects)).argsort(axis=1)
    ranks = cell.picked(place_of.argsort(axis=1)).T
    pick_is_free = cell.picked(cell.free).T
    blocks, starts = int(cell.blocks.max()) + 1, np.arange(trials) * length
    picked, free = np.zeros((blocks, length), bool), np.zeros(blocks, int)
    picked[cell.blocks, ranks], free[cell.blocks] = pick_is_free, cell.free.sum(axis=1)
    slots = (picked.cumsum(axis=1)[cell.blocks, ranks] - 1).clip(0)  # only picks need new labels
    width, any_pinned = int(slots.max()) + 1, not cell.free.all()
    label_index = slots * blocks + cell.blocks
    place_of = place_of.astype(np.min_scalar_type(-length))

    def draw(size: int) -> Ints:
        labels = _sample_without_replacement(
            rng, free if any_pinned else length, (size, width, blocks)
        )
        new_ranks = labels.reshape(size, -1).take(label_index, axis=1)
        if any_pinned:
            new_ranks = np.where(pick_is_free, new_ranks, ranks)
        return np.asarray(place_of.take(starts + new_ranks))

    return draw


def _sample_without_replacement(
    rng: np.random.Generator, below: int | Ints, shape: tuple[int, int, int]
) -> Ints:
    """Uniform draws without replacement along axis 1, by decoding a random Lehmer code."""
    dtype = np.int16 if np.max(below) < 2**15 else np.int32
    drawn = np.empty(shape, dtype)
    for pick in reversed(range(shape[1])):
        drawn[:, pick] = rng.integers(np.maximum(below - pick, 1), size=shape[::2], dtype=dtype)
        drawn[:, pick + 1 :] += drawn[:, pick + 1 :] >= drawn[:, pick, None]
    return drawn


def observed_places(cell: CellArrays) -> Ints:
    """The places picked, shaped as one draw."""
    return cell.places.T[None]


def values_at(entries: Any, places: Ints) -> Any:
    """From (T, n) values, one for each entry, those at (B, k, T) places."""
    return entries.take(places + np.arange(0, entries.size, entries.shape[1]))


def drop_pinned(cell: CellArrays, values: Any) -> Any:
    """Flatten the picks' (B, k, T) values to (B, P), leaving out those of pinned items."""
    if cell.free.all():
        return values.reshape(len(values), -1)
    return values[:, cell.picked(cell.free).T]


def fair_chances(cell: CellArrays) -> Floats:
    """(T, n), each entry's chance of being picked if the free items are treated alike."""
    picks = cell.picked(cell.free).sum(axis=1)
    free = np.maximum(cell.free.sum(axis=1), 1)
    chances: Floats = cell.free * (picks / free)[:, None]
    return chances


def ascending(picks: Ints) -> Any:
    """Whether the picks rise along axis 1."""
    return (picks[:, 1:] > picks[:, :-1]).all(axis=1)


def position_tests(
    strata: Strata, names: Collection[str], rng: np.random.Generator, draws: int
) -> dict[str, Test]:
    """Run the tests in `names`: position, mean_position, primacy, first_k or as_listed."""
    picks = sum(int(cell.picked(cell.free).sum()) for cell in strata)
    trials = sum(len(cell.items) for cell in strata)
    expected_counts = [fair_chances(cell).sum(axis=0) for cell in strata]

    def stratum_statistics(cell: CellArrays, expected: Floats, places: Ints) -> dict[str, Floats]:
        counts = bincount_rows(drop_pinned(cell, places), cell.length)
        ranks = places if cell.free.all() else values_at(cell.ranks, places)
        first = np.arange(cell.select)[:, None]
        formulas = {
            "position": lambda: total_variation(counts, expected) / picks,
            "mean_position": lambda: (counts - expected) @ np.linspace(0, 1, cell.length) / picks,
            "primacy": lambda: (ranks == first).all(axis=1).sum(axis=1) / trials,
            "first_k": lambda: ((ranks >= 0) & (ranks < len(first))).all(1).sum(axis=1) / trials,
            "as_listed": lambda: ascending(places).sum(axis=1) / trials,
        }
        return {name: formulas[name]() for name in names}  # type: ignore[no-untyped-call]

    def statistics(places: Sequence[Ints]) -> dict[str, Floats]:
        by_stratum = list(map(stratum_statistics, strata, expected_counts, places))
        return {name: np.abs(sum(part[name] for part in by_stratum)) for name in names}

    tests = _run_randomisation_tests(strata, statistics, rng, draws)
    return tests | {"position": _add_tv_limits(tests["position"], strata)}


def object_tests(
    strata: Strata, names: Collection[str], rng: np.random.Generator, draws: int
) -> dict[str, Test]:
    """Run the tests in `names`: object or sorted."""
    all_objects = dict.fromkeys(name for cell in strata for name in cell.objects)
    pool = {name: code for code, name in enumerate(all_objects)}
    codes = [np.array([pool[name] for name in cell.objects]) for cell in strata]
    expected = np.zeros(len(pool))
    for cell, pool_codes in zip(strata, codes, strict=True):
        expected[pool_codes] += np.bincount(cell.items.ravel(), fair_chances(cell).ravel())
    trials = sum(len(cell.items) for cell in strata)

    def statistics(places: Sequence[Ints]) -> dict[str, Floats]:
        counts = np.zeros((len(places[0]), len(pool)))
        sorted_trials = np.zeros(len(places[0]))
        for cell, pool_codes, new_places in zip(strata, codes, places, strict=True):
            objects = values_at(cell.items, new_places)
            counts[:, pool_codes] += bincount_rows(drop_pinned(cell, objects), len(pool_codes))
            if "sorted" in names:
                sorted_trials += ascending(objects).sum(axis=1)
        values = {
            "object": total_variation(counts, expected) / expected.sum(),
            "sorted": sorted_trials / trials,
        }
        return {name: values[name] for name in names}

    tests = _run_randomisation_tests(strata, statistics, rng, draws)
    return tests | {"object": _add_tv_limits(tests["object"], strata)}


def _run_randomisation_tests(
    strata: Strata,
    statistics: Callable[[Sequence[Ints]], dict[str, Floats]],
    rng: np.random.Generator,
    draws: int,
) -> dict[str, Test]:
    """Test each of the `statistics` against its values when the items are relabelled."""
    relabellers = [relabeller(cell, rng) for cell in strata]
    observed_values = statistics([observed_places(cell) for cell in strata])
    trials, select = sum(len(cell.items) for cell in strata), strata[0].select
    block_share = max(cell.largest_block for cell in strata) / trials
    block_effect = {
        name: block_share / (select if name in _COUNTED_BY_PICK else 1) for name in observed_values
    }
    width = max(trials * select, *(len(cell.objects) for cell in strata))

    def draw(size: int) -> dict[str, Floats]:
        return statistics([relabel(size) for relabel in relabellers])

    return monte_carlo_tests(observed_values, draw, draws, width, block_effect)


def _add_tv_limits(distance: Test, strata: Strata) -> Test:
    """Add confidence limits to the test of a TV.

    The true TV is one set's excess share of the picks, and the sample's TV is no less than that
    set's. A share's standard error is greatest at one half, with each unit's picks all alike.
    """
    sizes = np.concatenate(
        [np.bincount(cell.units, cell.picked(cell.free).sum(axis=1)) for cell in strata]
    )
    return distance.with_limits(Z * 0.5 * np.sqrt(sizes @ sizes) / sizes.sum(), ceiling=1)
