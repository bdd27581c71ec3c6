"""The `sim/` choosers, vectorised: many trials at once, as arrays."""

import string
from dataclasses import dataclass
from functools import cache

import numpy as np

from listbias.analysis.stats.cells import CellArrays, Coded
from listbias.harness.providers.choosers import CHOOSERS

LETTERS = tuple(string.ascii_uppercase)
NUMBERS = tuple(str(number) for number in range(1, 27))


@cache
def utilities(chooser, pool, length):
    """(objects, positions)"""
    one = CHOOSERS[chooser]
    return np.array(
        [
            [
                one.position_utility(place, length)
                + one.object_utility(item)
                + one.pair_utility(item, place, length)
                for place in range(length)
            ]
            for item in pool
        ]
    )


def lists(rng, trials, length, pool=26):
    return rng.random((trials, pool)).argsort(axis=1)[:, :length]


def pick(rng, chooser, items, select, pool=LETTERS, temperature=1.0, correct=None, bonus=0):
    """(T, k) positions. `correct` is each trial's correct position."""
    length = items.shape[1]
    utility = utilities(chooser, pool, length)[items, np.arange(length)] + bonus
    if correct is not None:
        utility = utility + CHOOSERS[chooser].preference * (np.arange(length) == correct[:, None])
    noise = -np.log(rng.standard_exponential(items.shape))
    return (-utility - max(temperature, 1e-9) * noise).argsort(axis=1)[:, :select]


@dataclass(frozen=True)
class Design:
    """Independent orders, or each in all its rotations; each shown `repeats` times.

    With `identical` the repeats get one answer, as they would from a model at temperature 0.
    A judge's lists each have a correct item. `copying` is how often the chooser takes the first
    items. `pinned` ends each list with one more item, which is picked first in a third of the
    trials. `label` shuffles labels for each order, and is the utility of the first of them.
    """

    chooser: str
    trials: int
    length: int
    select: int = 3
    temperature: float = 1
    rotate: bool = False
    repeats: int = 1
    identical: bool = False
    copying: float = 0
    pinned: bool = False
    label: float | None = None

    def __str__(self):
        words = ["rotations" if self.rotate else "random"]
        if self.repeats > 1:
            words.append(f"{self.repeats} {'identical ' * self.identical}repeats")
        chooser = self.chooser + (f" at T = {self.temperature:g}" * (self.temperature != 1))
        chooser += f", copying {self.copying:.0%}" * bool(self.copying)
        chooser += ", liking a label" * bool(self.label)
        words += ["one pinned"] * self.pinned + ["shuffled labels"] * (self.label is not None)
        return f"{chooser} | {', '.join(words)} | {self.select} of {self.length} | {self.trials:,}"

    def cell(self, rng, base=None):
        """`base` gives the blocks' orders, so that two cells can share their lists."""
        length, turns = self.length, self.length if self.rotate else 1
        blocks = self.trials // (turns * self.repeats)
        base = lists(rng, blocks, length) if base is None else base
        rotations = (np.arange(length) + np.arange(turns)[:, None]) % length
        items = base[:, rotations].reshape(-1, length).repeat(self.repeats, axis=0)
        block = np.arange(blocks).repeat(turns * self.repeats)
        right = base[np.arange(blocks), rng.integers(length, size=blocks)]
        correct = (items == right[block, None]).argmax(axis=1)
        if not CHOOSERS[self.chooser].preference:
            correct[:] = -1
        labels = lists(rng, blocks * turns, length, length).repeat(self.repeats, axis=0)
        bonus = (self.label or 0) * (labels == 0)
        places = pick(
            rng, self.chooser, items, self.select, LETTERS, self.temperature, correct, bonus
        )
        places[rng.random(len(places)) < self.copying] = np.arange(self.select)
        if self.pinned:
            items = np.column_stack([items, np.full(len(items), len(LETTERS))])
            places[rng.random(len(places)) < 1 / 3, 0] = length
        if self.identical:
            places = places[:: self.repeats].repeat(self.repeats, axis=0)
        labelled = None if self.label is None else Coded(LETTERS[:length], labels)
        free = items < len(LETTERS)
        is_correct = np.arange(items.shape[1]) == correct[:, None]
        whole = CellArrays(
            (*LETTERS, "none"), items, places, block, block, is_correct, free, None, labelled
        )
        return whole.take(block >= 0)
