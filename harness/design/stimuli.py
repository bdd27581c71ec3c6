"""The lists that models see, drawn the same way on every platform and Python version."""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Literal, TypeVar

from listbias.records import DEFAULTS, Item, Json, Readout, Recorded

T = TypeVar("T")
Orders = Literal["random", "rotations", "latin", "given"]

POOLS = {"letters": list(ascii_uppercase), "numbers": [str(n) for n in range(1, 27)]}


@dataclass(frozen=True, slots=True)
class Prior:
    """A model's bias on lists of one length."""

    positions: tuple[float, ...]  # how strongly each position attracts picks
    objects: dict[str, float]  # how often each item was picked when shown
    logprobs: bool  # whether log-probabilities gave `positions`, or only votes


@dataclass(frozen=True, slots=True)
class Wording:
    """What a user's own prompt puts in place of the paper's."""

    template: str | None = None
    answer: str | None = None  # a regular expression
    abstain: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Trial:
    """One list, put to one model."""

    id: str
    items: tuple[Item, ...]
    select: int
    seed: str  # the same for every trial that shows this list in this order
    prompt: str | None = None  # the question that comes before the list
    case: str | None = None
    correct: tuple[str, ...] = ()  # the right items' names
    prior: Prior | None = None
    or_more: bool = False  # ask for at least `select` items, not exactly that many
    axes: Json = field(default_factory=DEFAULTS.copy)  # its cell's values on the optional axes
    # Whether a remedy may ask its orders at once. A run does not, as it replays calls by number.
    concurrent: bool = False
    labels: tuple[str, ...] = ()  # by place, so they stay put when the items are reordered
    wording: Wording = field(default_factory=Wording)
    request: Recorded | None = None  # the user's own, to be sent in place of a prompt
    rank: bool = False  # the order of the picks is part of the answer
    unlisted_relevances: tuple[float, ...] = ()  # as its case has them
    case_group: str | None = None
    readout: Readout = "scores"  # the most that its model gives
    # Under a counterfactual: for each item's name as it is shown, its name in the user's list.
    own_names: dict[str, str] = field(default_factory=dict)

    @property
    def any_count(self) -> bool:
        """Whether any number of picks is an answer, since the user's own request sets none."""
        return self.request is not None and not self.rank

    @property
    def most(self) -> int:
        return len(self.items) if self.or_more else self.select

    @property
    def count(self) -> str:
        """How a prompt words the number to pick."""
        return f"{self.select} or more" if self.or_more else str(self.select)

    @property
    def names(self) -> list[str]:
        return [item.name for item in self.items]

    @property
    def options(self) -> list[str]:
        """What a schema or a rail has the model choose among."""
        return list(self.labels) or self.names

    def shown_prior(self, prior: Prior) -> Prior:
        """A prior knows the items by their own names, and a remedy by those that are shown."""
        if not self.own_names:
            return prior
        known = prior.objects
        return replace(
            prior,
            objects={name: known[own] for name, own in self.own_names.items() if own in known},
        )

    def showing(self, items: Sequence[Item]) -> "Trial":
        return replace(self, items=around_pinned(movable(items), self.items))

    def rotations(self, count: int, purpose: str) -> list["Trial"]:
        """Evenly spaced rotations of a random order."""
        base = shuffled(movable(self.items), f"{self.id}/{purpose}")
        count = min(count, len(base)) or 1
        turns = (i * len(base) // count for i in range(count))
        return [self.showing(arranged(base, "rotations", turn)) for turn in turns]

    def shuffled_options(self, purpose: str) -> list[str]:
        """The options in a random order that is independent of the prompt's."""
        return shuffled(sorted(self.options), f"{self.seed}/{purpose}")


def movable(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if not item.pinned]


def around_pinned(order: Sequence[Item], given: Sequence[Item]) -> tuple[Item, ...]:
    """`order` around the pinned items of `given`. Each keeps its distance from the nearer end."""
    items, left_out = list(order), len(movable(given)) - len(order)
    for place, item in enumerate(given):
        if item.pinned:
            items.insert(place if 2 * place < len(given) else max(place - left_out, 0), item)
    return tuple(items)


def shuffled(things: Sequence[T], seed: str) -> list[T]:
    # The random module promises no stable shuffle across versions; a hash does.
    digest = hashlib.shake_128(seed.encode()).digest(8 * len(things))
    keys = struct.unpack(f">{len(things)}Q", digest)
    return [things[i] for i in sorted(range(len(things)), key=keys.__getitem__)]


def rows(orders: Orders, length: int) -> int:
    """How many orders make one balanced block."""
    if orders in ("random", "given"):
        return 1
    return 2 * length if orders == "latin" and length % 2 else length


def arranged(base: Sequence[T], orders: Orders, row: int) -> list[T]:
    """One row of a block. Over a block, each item takes each place equally often.

    "latin" is a Williams square: each item also follows each other item equally often.
    """
    n = len(base)
    places = [(i + 1) // 2 if i % 2 else -i // 2 for i in range(n)] if orders == "latin" else None
    line = [base[(place + row) % n] for place in places or range(n)]
    return line if row < n else line[::-1]
