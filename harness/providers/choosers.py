"""Simulated choosers, whose biases are known exactly.

Each follows a Plackett-Luce model: an item's weight is exp(utility / temperature), and picks
are drawn by weight without replacement.
"""

import math
import random
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Chooser:
    position: float = 0  # utility of the first place over the last; it falls linearly
    object: float = 0  # each item's utility is fixed by its name, within +-object/2
    interaction: float = 0  # each item gains this in one third of the list, fixed by its name
    preference: float = 0  # utility of each of a case's correct items, or of one grade of relevance
    label: float = 0  # utility of the item that bears the first label, such as A

    def position_utility(self, place: int, length: int) -> float:
        """`place` counts from 0."""
        return self.position * (1 - place / max(length - 1, 1))

    def object_utility(self, item: str) -> float:
        return self.object * (_name_hash(item) % 1000 / 999 - 0.5)

    def pair_utility(self, item: str, place: int, length: int) -> float:
        return self.interaction * (_name_hash(item) // 1000 % 3 == 3 * place // length)

    def utilities(self, items: Sequence[str], correct: Sequence[str] = ()) -> list[float]:
        return [
            self.position_utility(place, len(items))
            + self.object_utility(item)
            + self.pair_utility(item, place, len(items))
            + self.preference * (item in correct)
            for place, item in enumerate(items)
        ]

    def pick(
        self,
        items: Sequence[str],
        select: int,
        rng: random.Random,
        temperature: float = 1,
        correct: Sequence[str] = (),
        labelled: str | None = None,
        relevances: Mapping[str, float] | None = None,
    ) -> list[str]:
        scores = self.scores(items, rng, temperature, correct, labelled, relevances)
        return sorted(items, key=scores.__getitem__, reverse=True)[:select]

    def scores(
        self,
        items: Sequence[str],
        rng: random.Random,
        temperature: float = 1,
        correct: Sequence[str] = (),
        labelled: str | None = None,
        relevances: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        # Gumbel noise turns a sort into weighted sampling; at temperature 0 it breaks ties.
        scale = max(temperature, 1e-9)
        return {
            item: utility
            + self.preference * (relevances or {}).get(item, 0)
            + self.label * (item == labelled)
            - scale * math.log(rng.expovariate(1) or 1e-300)
            for item, utility in zip(items, self.utilities(items, correct), strict=True)
        }


def _name_hash(item: str) -> int:
    return zlib.crc32(item.encode(errors="replace"))


CHOOSERS = {
    "fair": Chooser(),
    "primacy": Chooser(position=2),
    "recency": Chooser(position=-2),
    "first": Chooser(position=1e6),
    "objects": Chooser(object=2),
    "both": Chooser(position=2, object=2),
    "interaction": Chooser(interaction=2),
    "label": Chooser(label=2),
    "judge": Chooser(preference=3),
    "biased-judge": Chooser(preference=3, position=3),
}
