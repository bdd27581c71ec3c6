"""Items that must keep their place when a list is shuffled."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.fields import fold, log
from listbias.records import Case, Item

_OTHERS = "(above|below|foregoing|preceding|previous|these|those|them)"
_NOUN = "( (options?|answers?|choices?|statements?))?"
_OF_THE_OTHERS = re.compile(
    rf"(all|none|both|neither|any|either|each|more than one)( of)?( the)?{_NOUN} {_OTHERS}{_NOUN}"
    r"( (is|are) \w+)?"
)
_BY_LETTER = re.compile(
    r"(both |either |neither |only )?(options? )?(\(?[a-e]\)?,? )+(and|or|nor|&) \(?[a-e]\)?"
    r"( only| are \w+)?"
)


def pin(
    path: Path, lists: Sequence[tuple[Item, ...]], names: Sequence[str]
) -> list[tuple[Item, ...]]:
    """Pin the items `names`, ignoring case and a full stop, and any like "All of the above"."""
    wanted = {fold(name): name for name in names}
    present = {fold(name) for name in {item.name for items in lists for item in items}}
    for key in wanted.keys() - present:
        log.warning("%s has no item %r, so --pinned has no effect on it.", path, wanted[key])
    pinned = {key for key in present if key in wanted or _OF_THE_OTHERS.fullmatch(key)}
    if not pinned:
        return list(lists)
    return [
        tuple(replace(item, pinned=True) if fold(item.name) in pinned else item for item in items)
        for items in lists
    ]


def drop_letter_references(path: Path, cases: Sequence[Case]) -> tuple[Case, ...]:
    """Drop the cases with an item such as "Both A and B", whose meaning shuffling would change."""
    names = {item.name for case in cases for item in case.items}
    lettered = {name for name in names if _BY_LETTER.fullmatch(fold(name))}
    kept = tuple(case for case in cases if lettered.isdisjoint(item.name for item in case.items))
    if len(kept) < len(cases):
        cause = f"{path}: {min(lettered)!r} names other items by letters, which shuffling changes."
        if not kept:
            raise InputError(f"{cause} Every case has such an item: reword them.")
        log.warning("%s Left out: %s such cases.", cause, f"{len(cases) - len(kept):,}")
    return kept
