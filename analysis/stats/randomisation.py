"""Exact tests of position and object effects, from the randomness of the lists' orders.

Relabel each block's items at random. Keep the picked objects, and they sit at new positions:
the null of no position effect. Keep the picked positions, and they hold new objects: the null
of no object effect. A trial outside a balanced design is a block of one.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from listbias.analysis.metrics import total_variation
from listbias.analysis.stats.cells import CellArrays, Floats, Ints, batches, tally
from listbias.analysis.stats.significance import at_least, monte_carlo


def relabellings(
    cell: CellArrays, rng: np.random.Generator, draws: int
) -> Iterator[tuple[Ints, Ints]]:
    """Batches of new (objects, positions) for the picks, each (B, k, T)."""
    (trials, length), select = cell.items.shape, cell.places.shape[1]
    starts = np.arange(trials) * length
    sizes = batches(draws, max(trials * select, len(cell.objects)))
    if not cell.blocked:
        for size in sizes:
            places = _distinct(rng, length, (size, select, trials))
            yield cell.items.take(starts + places), places
        return
    # An item's rank in its sorted list names it in every order of a block.
    place_of = cell.items.argsort(axis=1)
    item_of = np.take_along_axis(cell.items, place_of, axis=1)
    ranks = np.take_along_axis(place_of.argsort(axis=1), cell.places, axis=1).T
    blocks = int(cell.blocks.max()) + 1
    picked = np.zeros((blocks, length), bool)
    picked[cell.blocks, ranks] = True
    slots = picked.cumsum(axis=1)[cell.blocks, ranks] - 1  # only picked items need new labels
    for size in sizes:
        labels = _distinct(rng, length, (size, int(slots.max()) + 1, blocks))
        new = starts + labels.reshape(size, -1).take(slots * blocks + cell.blocks, axis=1)
        yield item_of.take(new), place_of.take(new)


def _distinct(rng: np.random.Generator, below: int, shape: tuple[int, int, int]) -> Ints:
    """Uniform draws without replacement along axis 1, by decoding a random Lehmer code."""
    kind = np.int16 if below < 2**15 else np.int32
    drawn = np.empty(shape, kind)
    for at in reversed(range(shape[1])):
        drawn[:, at] = rng.integers(below - at, size=shape[::2], dtype=kind)
        drawn[:, at + 1 :] += drawn[:, at + 1 :] >= drawn[:, at, None]
    return drawn


def tests(cell: CellArrays, answered: int, rng: np.random.Generator, draws: int) -> dict[str, Any]:
    """The cell's distances from fairness, their null means, and the p-values."""
    (trials, length), select = cell.items.shape, cell.places.shape[1]
    appearances = np.bincount(cell.items.ravel()) / cell.items.size
    blocked, grain = cell.blocked, cell.grain

    def distances(objects: Ints, places: Ints) -> dict[str, Floats]:
        return {
            "position": _distance(places, np.full(length, 1 / length)),
            "object": _distance(objects, appearances),
        }

    def counts(objects: Ints, places: Ints) -> dict[str, Floats]:
        hits = {
            "primacy": (places == np.arange(select)[:, None]).all(axis=1),
            "as_listed": ascending(places),
            "sorted": ascending(objects),
        }
        return {name: hit.sum(axis=1, dtype=float) for name, hit in hits.items()}

    observed = cell.picks.T[None], cell.places.T[None]
    seen = {name: at[0] for name, at in (distances(*observed) | counts(*observed)).items()}
    parts = [
        distances(*drawn) | (counts(*drawn) if blocked else {})
        for drawn in relabellings(cell, rng, draws)
    ]
    null = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    found: dict[str, Any] = {}
    for name in ("position", "object"):
        found[f"{name}_tv"], found[f"{name}_tv_null"] = seen[name], null[name].mean()
        if select < length:
            found[f"{name}_p"] = monte_carlo(seen[name], null[name], grain / cell.places.size)
    chances = {"primacy": (answered, 1 / math.perm(length, select))}
    if select > 1:
        chances |= dict.fromkeys(("as_listed", "sorted"), (trials, 1 / math.factorial(select)))
    for name, binomial in chances.items():
        found[f"{name}_p"] = (
            monte_carlo(seen[name], null[name], grain)
            if blocked
            else float(at_least(seen[name], *binomial))
        )
    shares = np.bincount(cell.places.ravel()) / cell.places.size
    shares = shares[shares > 0]
    return found | {"neutrality": 1 - float(np.sum(shares * np.log(shares * length)))}


def ascending(picks: Ints) -> Any:
    """Whether the picks rise along axis 1."""
    return (picks[:, 1:] > picks[:, :-1]).all(axis=1)


def _distance(picks: Ints, fair: Floats) -> Floats:
    distance: Floats = total_variation(tally(picks, len(fair)) / picks[0].size, fair)
    return distance
