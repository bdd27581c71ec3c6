"""Items that must keep their place when a list is shuffled."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from listbias.inputs.fields import fold, log
from listbias.records import Item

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
    """The lists with the items `names` pinned, whatever their case and full stop."""
    wanted = {fold(name): name for name in names}
    present = {fold(name): name for name in {item.name: 0 for items in lists for item in items}}
    for key in wanted.keys() - present.keys():
        log.warning("%s has no item %r, so --pinned has no effect on it.", path, wanted[key])
    free = [(key, name) for key, name in present.items() if key not in wanted]
    if loose := [name for key, name in free if _OF_THE_OTHERS.fullmatch(key)]:
        flags = " ".join(f'--pinned "{name}"' for name in loose[:8])
        log.warning(
            "%s: %r refers to the other items, yet it is shuffled with them. "
            "To keep it in its place, pass %s.",
            *(path, loose[0], flags),
        )
    if lettered := [name for key, name in free if _BY_LETTER.fullmatch(key)]:
        log.warning(
            "%s: %r seems to name other items by their letters, which shuffling changes. "
            "--pinned does not help with that: reword or remove such cases.",
            *(path, lettered[0]),
        )
    if not wanted:
        return list(lists)
    return [
        tuple(replace(item, pinned=True) if fold(item.name) in wanted else item for item in items)
        for items in lists
    ]
