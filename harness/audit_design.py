"""An audit's trials: one endless sequence, of which every sample is a beginning.

Each trial shows the list, or the next case in turn, in a new random order. A few early ones are
asked again, in the same order and in another, to count flips. In an experiment with two repeats
that makes the even indices new orders, and the odd ones their repeats.
"""

import heapq
from collections.abc import Iterator, Mapping
from itertools import count, islice

from listbias.harness import loading
from listbias.harness.experiment import Experiment
from listbias.harness.grid import Grid
from listbias.harness.stimuli import shuffled

_EARLY, _ASKED_AGAIN = 200, 0.25  # a share of the first orders
_GOLDEN = (5**0.5 - 1) / 2  # its multiples keep step with no cycle of cases


def sequence(cases: Mapping[int, int], seed: int) -> Iterator[tuple[int, int]]:
    """Each trial's length and index, given how many cases have each length."""

    def turns(length: int, start: float) -> Iterator[tuple[float, int, int]]:
        return (((block + start) / cases[length], length, block) for block in count())

    lengths = shuffled(sorted(cases), f"{seed}/lengths")
    streams = (turns(length, (at + 0.5) / len(lengths)) for at, length in enumerate(lengths))
    asked = set()
    for turn, (_, length, block) in enumerate(heapq.merge(*streams)):
        indices = [2 * block]
        if turn < _EARLY and turn * _GOLDEN % 1 < _ASKED_AGAIN:
            indices += [2 * block + 1, 2 * (block + cases[length])]
        for index in indices:
            if (length, index) not in asked:
                asked.add((length, index))
                yield length, index


class Sample(Grid):
    """The first `trials` of the sequence, over all the lengths of an experiment's one pool."""

    def __init__(self, experiment: Experiment, trials: int) -> None:
        paired = experiment.model_copy(update={"repeats": 2})
        super().__init__(loading.load(paired, 1))
        cells = {cell.stimuli.length: cell for cell in self.cells}
        cases = {length: len(cell.stimuli.cases) or 1 for length, cell in cells.items()}
        first = islice(sequence(cases, experiment.seed), trials)
        self.jobs = [(cells[length], index) for length, index in first]
        self.notes["sample"] = trials
