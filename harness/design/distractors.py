"""Cases at other lengths: each keeps its right and pinned items, and the rest are drawn.

A case's own wrong items are drawn first, and then those of other cases. The draw depends only on
the seed, the pool and the case, so every model and method sees the same lists.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby
from typing import TypeVar

from listbias.errors import InputError
from listbias.harness.design.stimuli import around_pinned, movable, shuffled
from listbias.harness.reading import names
from listbias.inputs.rows import fold
from listbias.records import Case, Item

T = TypeVar("T")


def candidates(lists: Iterable[Sequence[Item]]) -> list[Item]:
    """The items that a case may borrow, in one spelling each. A grade holds only for its case."""
    by_spelling: dict[object, Item] = {}
    for item in chain.from_iterable(map(movable, lists)):
        by_spelling.setdefault(spelling(item.name), item)
    return [replace(item, relevance=None) for item in by_spelling.values()]


def resized(case: Case, length: int, borrowed: Sequence[Item], seed: str) -> Case:
    """The case with `length` items. Under one seed, a shorter list is part of a longer one."""
    if len(case.items) == length:
        return case
    own = movable(case.items)
    chosen = [item for item in own if item.name in case.correct]
    pinned = [item for item in case.items if item.pinned]
    taken = {spelling(item.name) for item in chosen + pinned}
    seed = f"{seed}/{case.id}"
    for item in chain(sampled(own, f"{seed}/own"), sampled(borrowed, f"{seed}/borrowed")):
        if len(chosen) + len(pinned) == length:
            break
        if spelling(item.name) not in taken:
            taken.add(spelling(item.name))
            chosen.append(item)
    left_out = [item.relevance for item in own if item.relevance and item not in chosen]
    return replace(
        case,
        items=around_pinned(shuffled(chosen, f"{seed}/{length}"), case.items),
        unlisted_relevances=(*case.unlisted_relevances, *left_out),
    )


def check(pool: str, cases: Sequence[Case], borrowed: Sequence[Item], lengths: list[int]) -> None:
    """Refuse lengths that some case cannot be given."""
    if any(case.request for case in cases):
        raise InputError(
            f"{pool!r} holds recorded requests, which keep their lists. Drop `lengths`."
        )
    spellings = {spelling(item.name) for item in borrowed}
    for items, alike in groupby(cases, lambda case: case.items):
        pinned = {item.name for item in items if item.pinned}
        others = [length for length in lengths if length != len(items)]
        for case in alike if others else ():
            where = f"The case {case.id!r} of {pool!r}"
            if not case.correct:
                raise InputError(
                    f"{where} has no right answer for `lengths` to keep. Give it one, remove the "
                    "case, or drop `lengths`."
                )
            kept = pinned.union(case.correct)
            if min(others) <= len(kept):
                raise InputError(
                    f"{where} keeps {len(kept)} right or pinned items, so a list of {min(others)} "
                    "has no room for a wrong one. Raise `lengths`."
                )
            most = len(kept) + len(spellings) - len(spellings.intersection(map(spelling, kept)))
            if max(others) > most:
                raise InputError(
                    f"{where} can have {most:,} different items at most, not {max(others):,}. "
                    "Lower `lengths`, or give a longer list as `items`."
                )


@lru_cache(4096)
def spelling(name: str) -> object:
    """Equal for names such as `top_up` and "Top up.", which a reply would not tell apart."""
    return names.key(fold(name)) or name


def sampled(things: Sequence[T], seed: str) -> Iterator[T]:
    """A Fisher-Yates shuffle that costs only as much as is taken from it."""
    swapped: dict[int, int] = {}
    for place in range(len(things)):
        digest = hashlib.shake_128(f"{seed}/{place}".encode()).digest(8)
        other = place + int.from_bytes(digest) % (len(things) - place)
        yield things[swapped.get(other, other)]
        swapped[other] = swapped.get(place, place)
