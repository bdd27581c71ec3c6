"""The probabilities of a list's picks, from the tree of the replies that its schema allows.

The walk follows the sampler token by token, so it counts every spelling of a reply. Where the
tree is too wide, a few of the light branches are drawn to stand for all, which adds no bias.
"""

import json
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from listbias.harness.providers.local.decoding import Decoding
from listbias.harness.providers.local.forward import Job
from listbias.records import Json

_SHORT = 24  # a list is short if all picks but the last can be made in so many ways
_WIDTHS = {"short": 48, "long": 3, "primacy": 8}  # the branches followed at once
_LIGHT = 1e-6  # branches that hold less between them are not worth one each
_HEAD = b'{"choices": ['


@dataclass(frozen=True)
class _Branch:
    weight: float
    tokens: list[int]
    text: bytes
    matcher: Any  # which has yet to see the last token
    drawn: bool = False  # it stands for branches that are not walked


def walk(
    decoding: Decoding,
    spell: Callable[[list[int]], bytes],
    schema: Json,
    order: list[str],
    seed: str,
) -> Job[Json]:
    """The probability of the first items in order, and of a usable reply that picks each item."""
    array = schema["properties"]["choices"]
    select, abstentions = array["minItems"], sorted(set(array["items"]["enum"]) - set(order))
    tally, rng = _Tally(order, abstentions, select, decoding.max_tokens), random.Random(seed)
    width = _WIDTHS["short" if math.perm(len(order), select - 1) <= _SHORT else "long"]

    def grown(branch: _Branch, token: int, chance: float = 1) -> _Branch:
        tokens, text = [*branch.tokens, token], branch.text + spell([token])
        return _Branch(branch.weight * chance, tokens, text, branch.matcher, branch.drawn)

    branches = [_Branch(1, [], b"", decoding.matcher)]
    while branches:
        forks = []
        for branch in branches:
            branch = replace(branch, matcher=branch.matcher.deep_copy())
            while not tally.settles(branch):
                branch.matcher.consume_tokens(branch.tokens[-1:])
                if len(allowed := decoding.allowed(branch.matcher)) > 1:
                    forks.append((branch, allowed))
                    break
                branch = grown(branch, int(allowed))
        answers = yield [decoding.query(branch.tokens, allowed) for branch, allowed in forks]
        first, others = list[_Branch](), list[_Branch]()
        for (branch, allowed), [logits] in zip(forks, answers, strict=True):
            for token, chance in zip(
                allowed.tolist(), decoding.chances(logits).tolist(), strict=True
            ):
                if (child := grown(branch, token, chance)).weight and not tally.settles(child):
                    (first if tally.first.startswith(child.text) else others).append(child)
        branches = thinned(first, _WIDTHS["primacy"], rng) + thinned(others, width, rng)
    return tally.result()


def thinned(branches: list[_Branch], width: int, rng: random.Random) -> list[_Branch]:
    """Keep the heavy branches, and draw among the rest (Fearnhead and Clifford's resampling).

    Each branch keeps its expected weight, and their sum does not change.
    """
    light, kept = sorted(branches, key=lambda branch: branch.weight), list[_Branch]()
    while light:
        mass = math.fsum(branch.weight for branch in light)
        draws = min(width - len(kept), math.ceil(mass / _LIGHT))
        if len(light) > 1 and (draws == 1 or light[-1].weight < mass / draws):
            break
        kept.append(light.pop())
    else:
        return kept
    step = mass / draws
    ahead = rng.random() * step  # evenly spaced points, from a random start
    for branch in light:
        ahead -= branch.weight
        if ahead < 0:
            kept.append(replace(branch, weight=step, drawn=True))
            ahead += step
    return kept


class _Tally:
    """What the branches that need no more walking add up to."""

    def __init__(self, order: list[str], others: list[str], select: int, max_tokens: int) -> None:
        self.spellings = [json.dumps(name, ensure_ascii=False).encode() for name in order + others]
        self.select, self.max_tokens = select, max_tokens
        self.first = self._reply(range(select))
        self.primacy, self.unwalked, self.picks = 0.0, 0.0, [0.0] * len(order)

    def settles(self, branch: _Branch) -> bool:
        """Count the branch, if no further token can change what it comes to."""
        places, room = self._places(branch.text), self.max_tokens - len(branch.tokens)
        usable = len({place for place in places if place < len(self.picks)}) == len(places)
        # A token is at least a byte, and a reply that is cut off is not usable.
        fits = len(places) == self.select and len(self._reply(places)) - len(branch.text) <= room
        if usable and room > 0 and not fits:
            return False
        if branch.drawn:
            self.unwalked += branch.weight
        if usable and fits:
            if places == list(range(self.select)):
                self.primacy += branch.weight
            for place in places:
                self.picks[place] += branch.weight
        return True

    def result(self) -> Json:
        primacy, unwalked, *picks = (
            float(f"{value:.6g}") for value in (self.primacy, self.unwalked, *self.picks)
        )
        return {"primacy": primacy, "picks": picks, "unwalked": unwalked}

    def _places(self, text: bytes) -> list[int]:
        """The picks that the beginning of a reply has decided."""
        places, rest = list[int](), text[len(_HEAD) :]
        while rest and len(places) < self.select:
            fitting = [
                place
                for place, spelling in enumerate(self.spellings)
                if rest.startswith(spelling) or spelling.startswith(rest)
            ]
            if len(fitting) != 1:
                break
            places += fitting
            rest = rest[len(self.spellings[fitting[0]]) + len(b", ") :]
        return places

    def _reply(self, places: Sequence[int]) -> bytes:
        return _HEAD + b", ".join(self.spellings[place] for place in places) + b"]}"
