"""Exact tests of position and object effects, from the randomness of the lists' orders.

Relabel each block's free items at random. Keep the picked objects, and they sit at new positions:
the null of no position effect. Keep the picked positions, and they hold new objects: the null
of no object effect. A trial outside a balanced design is a block of one.

A test takes strata: one cell, or the trials of several cells by their lists' length.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from listbias.analysis.intervals import Z
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, tally, total_variation
from listbias.analysis.stats.significance import Test, simulate

Strata = Sequence[CellArrays]
_BY_PICK = ("position", "mean_position", "object")  # the other statistics count whole trials


def relabeller(cell: CellArrays, rng: np.random.Generator) -> Callable[[int], Ints]:
    """A function that draws B new sets of places for the picks, (B, k, T)."""
    trials, length = cell.items.shape
    if cell.plain:
        return lambda size: _distinct(rng, length, (size, cell.select, trials))
    # An item's rank in its sorted list names it in every order of a block. Pinned ones come last.
    place_of = np.where(cell.free, cell.items, cell.items + len(cell.objects)).argsort(axis=1)
    ranks, moves = cell.picked(place_of.argsort(axis=1)).T, cell.picked(cell.free).T
    blocks, starts = int(cell.blocks.max()) + 1, np.arange(trials) * length
    picked, free = np.zeros((blocks, length), bool), np.zeros(blocks, int)
    picked[cell.blocks, ranks], free[cell.blocks] = moves, cell.free.sum(axis=1)
    slots = (picked.cumsum(axis=1)[cell.blocks, ranks] - 1).clip(0)  # only picks need new labels
    width, pins = int(slots.max()) + 1, not cell.free.all()
    where, place_of = slots * blocks + cell.blocks, place_of.astype(np.min_scalar_type(-length))

    def draw(size: int) -> Ints:
        labels = _distinct(rng, free if pins else length, (size, width, blocks))
        new = labels.reshape(size, -1).take(where, axis=1)
        return np.asarray(place_of.take(starts + (np.where(moves, new, ranks) if pins else new)))

    return draw


def _distinct(rng: np.random.Generator, below: int | Ints, shape: tuple[int, int, int]) -> Ints:
    """Uniform draws without replacement along axis 1, by decoding a random Lehmer code."""
    kind = np.int16 if np.max(below) < 2**15 else np.int32
    drawn = np.empty(shape, kind)
    for at in reversed(range(shape[1])):
        drawn[:, at] = rng.integers(np.maximum(below - at, 1), size=shape[::2], dtype=kind)
        drawn[:, at + 1 :] += drawn[:, at + 1 :] >= drawn[:, at, None]
    return drawn


def observed(cell: CellArrays) -> Ints:
    """The places picked, shaped as one draw."""
    return cell.places.T[None]


def at(entries: Any, places: Ints) -> Any:
    """(T, n) values at (B, k, T) places."""
    return entries.take(places + np.arange(0, entries.size, entries.shape[1]))


def unpinned(cell: CellArrays, values: Any) -> Any:
    """(B, k, T) values of the picks become (B, P), without those of pinned items."""
    if cell.free.all():
        return values.reshape(len(values), -1)
    return values[:, cell.picked(cell.free).T]


def fair(cell: CellArrays) -> Floats:
    """(T, n), each entry's chance of being picked if the free items are treated alike."""
    picks, free = cell.picked(cell.free).sum(axis=1), np.maximum(cell.free.sum(axis=1), 1)
    chances: Floats = cell.free * (picks / free)[:, None]
    return chances


def ascending(picks: Ints) -> Any:
    """Whether the picks rise along axis 1."""
    return (picks[:, 1:] > picks[:, :-1]).all(axis=1)


def position_tests(
    strata: Strata, names: Collection[str], rng: np.random.Generator, draws: int
) -> dict[str, Test]:
    """Those named of `position`, `mean_position`, `primacy`, `first_k` and `as_listed`."""
    picks = sum(int(cell.picked(cell.free).sum()) for cell in strata)
    trials = sum(len(cell.items) for cell in strata)
    dues = [fair(cell).sum(axis=0) for cell in strata]

    def parts(cell: CellArrays, due: Floats, places: Ints) -> dict[str, Floats]:
        counts = tally(unpinned(cell, places), cell.length)
        ranks = places if cell.free.all() else at(cell.ranks, places)
        first = np.arange(cell.select)[:, None]
        every = {
            "position": lambda: total_variation(counts, due) / picks,
            "mean_position": lambda: (counts - due) @ np.linspace(0, 1, cell.length) / picks,
            "primacy": lambda: (ranks == first).all(axis=1).sum(axis=1) / trials,
            "first_k": lambda: ((ranks >= 0) & (ranks < len(first))).all(1).sum(axis=1) / trials,
            "as_listed": lambda: ascending(places).sum(axis=1) / trials,
        }
        return {name: every[name]() for name in names}  # type: ignore[no-untyped-call]

    def statistics(places: Sequence[Ints]) -> dict[str, Floats]:
        found = list(map(parts, strata, dues, places))
        return {name: np.abs(sum(part[name] for part in found)) for name in names}

    found = _tested(strata, statistics, rng, draws)
    return found | {"position": _with_limit(found["position"], strata)}


def object_tests(
    strata: Strata, names: Collection[str], rng: np.random.Generator, draws: int
) -> dict[str, Test]:
    """Those named of `object` and `sorted`."""
    pool = {name: at for at, name in enumerate({o: 0 for cell in strata for o in cell.objects})}
    codes = [np.array([pool[name] for name in cell.objects]) for cell in strata]
    due = np.zeros(len(pool))
    for cell, own in zip(strata, codes, strict=True):
        due[own] += np.bincount(cell.items.ravel(), fair(cell).ravel())
    trials = sum(len(cell.items) for cell in strata)

    def statistics(places: Sequence[Ints]) -> dict[str, Floats]:
        counts, rising = np.zeros((len(places[0]), len(pool))), np.zeros(len(places[0]))
        for cell, own, new in zip(strata, codes, places, strict=True):
            objects = at(cell.items, new)
            counts[:, own] += tally(unpinned(cell, objects), len(own))
            if "sorted" in names:
                rising += ascending(objects).sum(axis=1)
        every = {"object": total_variation(counts, due) / due.sum(), "sorted": rising / trials}
        return {name: every[name] for name in names}

    found = _tested(strata, statistics, rng, draws)
    return found | {"object": _with_limit(found["object"], strata)}


def _tested(
    strata: Strata,
    statistics: Callable[[Sequence[Ints]], dict[str, Floats]],
    rng: np.random.Generator,
    draws: int,
) -> dict[str, Test]:
    makers = [relabeller(cell, rng) for cell in strata]
    seen = statistics([observed(cell) for cell in strata])
    trials, select = sum(len(cell.items) for cell in strata), strata[0].select
    block = max(cell.grain for cell in strata) / trials
    grain = {name: block / (select if name in _BY_PICK else 1) for name in seen}
    width = max(trials * select, *(len(cell.objects) for cell in strata))
    return simulate(seen, lambda size: statistics([m(size) for m in makers]), draws, width, grain)


def _with_limit(distance: Test, strata: Strata) -> Test:
    """The true TV is one set's excess share of the picks, and the sample's TV is no less than that
    set's. A share's standard error is greatest at one half, with each unit's picks all alike.
    """
    sizes = np.concatenate([np.bincount(c.units, c.picked(c.free).sum(axis=1)) for c in strata])
    return distance.with_limits(Z * 0.5 * np.sqrt(sizes @ sizes) / sizes.sum(), most=1)
