"""An audit's trials: one endless sequence, so that a larger sample extends a smaller one.

Each turn shows the list, or the next case, in a new random order or in its next rotation. A few
early turns are asked again, or in a second order, to count flips. In an experiment with two repeats
that makes the even indices new orders, and the odd ones their repeats.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Self

from listbias.harness.design import loading
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.grid import Grid
from listbias.harness.design.stimuli import shuffled

Slot = tuple[int, int]  # a length of list, and an index in its cell
_EARLY_TURNS, _REPEATED_SHARE = 200, 0.25  # a share of the first turns
_GOLDEN = (5**0.5 - 1) / 2  # irrational, so the repeats never fall into step with the cases


@dataclass(frozen=True)
class AuditDesign:
    cases: Mapping[int, int]  # how many have each length
    seed: int = 0
    rotated: bool = False
    paired: bool = False  # every case is also shown in an independent order, to count flips
    as_given: bool = False  # there is one order, and no flips to count

    @classmethod
    def of(cls, experiment: Experiment, paired: bool = False) -> Self:
        pool = experiment.pools[0]
        cases = Counter(len(case.items) for case in pool.cases) or {len(pool.items): 1}
        orders = experiment.orders
        return cls(cases, experiment.seed, orders == "rotations", paired, orders == "given")

    @property
    def one_pass(self) -> int:
        """The turns that show every case in every rotation, and weigh the cases alike."""
        return sum(self.cases.values()) * max(self.cases)

    @property
    def least_for_rotations(self) -> int:
        """The trials of one pass, and of the independent orders that go with it."""
        return sum(index % 2 == 0 for _, index in self._slots(self.one_pass))

    def first(self, trials: int) -> list[Slot]:
        slots = self._slots()
        if not (self.rotated and self.one_pass <= trials):
            return list(islice(slots, trials))
        # Repeats wait, so that a sample which can hold every rotation of every case does.
        opening = islice(slots, self.whole(1))
        ordered = sorted(opening, key=lambda slot: slot[1] % 2)
        return [*ordered, *islice(slots, max(trials - len(ordered), 0))][:trials]

    def whole(self, trials: int) -> int:
        """The least sample, of about `trials` or more, that ends with a pass."""
        return sum(1 for _ in self._slots(math.ceil(trials / self.one_pass) * self.one_pass))

    def counted(self, slots: list[Slot]) -> list[Slot]:
        """The slots that count towards rates: not repeats, nor second orders asked for flips."""
        asked = set(slots)
        turns = {n: next(t for t in count() if (n, 2 * t) not in asked) for n in self.cases}
        rounds = min((turns[n] + 1) / cases for n, cases in self.cases.items())
        return [
            (n, 2 * turn)
            for n, cases in self.cases.items()
            for turn in range(min(turns[n], math.ceil(rounds * cases)))
        ]

    def dependent(self, counted: list[Slot]) -> list[Slot]:
        """The slots that are not independent draws: a case's later rotations, in the first pass."""
        if not self.rotated or len(counted) >= self.one_pass:
            return []
        return [(length, index) for length, index in counted if index // 2 % length]

    def _slots(self, turns: int | None = None) -> Iterator[Slot]:
        """The slots of the first `turns` turns, or of all turns without end."""

        def stream(length: int, start: float) -> Iterator[tuple[float, int, int]]:
            return (
                ((turn_of_length + start) / self.cases[length], length, turn_of_length)
                for turn_of_length in count()
            )

        lengths = shuffled(sorted(self.cases), f"{self.seed}/lengths")
        streams = (stream(length, (at + 0.5) / len(lengths)) for at, length in enumerate(lengths))
        asked = set()
        for turn, (_, length, turn_of_length) in enumerate(islice(heapq.merge(*streams), turns)):
            for index in chain(
                [2 * turn_of_length], self._extra_indices(turn, length, turn_of_length)
            ):
                if (length, index) not in asked:
                    asked.add((length, index))
                    yield length, index

    def _extra_indices(self, turn: int, length: int, turn_of_length: int) -> Iterator[int]:
        """A turn's repeat, and its second order. That is one of the case's next pass, asked early.

        `turn_of_length` numbers the turn among those of its length.
        """
        if self.as_given:
            return
        again, cases = _is_repeated(turn), self.cases[length]
        if again:
            yield 2 * turn_of_length + 1
        if self.rotated:
            last_rotation = (
                turn_of_length < cases * length and turn_of_length % length == length - 1
            )
            if self.paired and length > 2 and last_rotation:
                yield 2 * (turn_of_length + cases * length)
        elif turn_of_length // cases % 2 == 0 if self.paired else again:
            yield 2 * (turn_of_length + cases)


def _is_repeated(turn: int) -> bool:
    return turn < _EARLY_TURNS and turn * _GOLDEN % 1 < _REPEATED_SHARE


class AuditSample(Grid):
    """The first `trials` of the sequence, over all the lengths of an experiment's one pool."""

    def __init__(self, experiment: Experiment, trials: int, paired: bool = False) -> None:
        super().__init__(loading.load(experiment.model_copy(update={"repeats": 2}), 1))
        cells = {cell.stimuli.length: cell for cell in self.cells}
        design = AuditDesign.of(experiment, paired)
        slots = design.first(trials)
        self.jobs = [(cells[length], index) for length, index in slots]
        counted = design.counted(slots)
        self.extra = {cells[length].trial_id(index) for length, index in set(slots) - set(counted)}
        self.dependent = {cells[n].trial_id(index) for n, index in design.dependent(counted)}
        self.notes |= {"sample": trials, "paired": paired}
