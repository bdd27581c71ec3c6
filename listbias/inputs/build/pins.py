"""Items that speak of the other items, and so cannot be shuffled freely."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.rows import fold, log
from listbias.records import Case, Item

_OF_THE_OTHERS = re.compile(
    r"""(all|none|both|neither|any|either|each|more\ than\ one) (\ of)? (\ the)?
        (\ (above|below|foregoing|preceding|previous|these|those|them|other|given|listed|mentioned
            |options?|answers?|choices?|statements?))+ (\ (is|are)\ \w+)?
    | (tod[ao]s|ningun[ao]|nenhuma?|toutes|tous|aucune?|alle[s]?|keine[rs]?|nichts|tutt[ei]
        |nessun[ao]|geen|wszystkie|żadn[ae]|все|всё|ни|ничего|semua|tidak\ ada|tất\ cả|كل|جميع|لا)
        \ .{0,30} (anteriores|acima|ci-dessus|précédent|ces\ réponses|oben|obige|genannt|davon
        |precedenti|sopra|bovenstaand|powyższ|выше|перечисленн|di\ atas|trên|سبق) .{0,20}
    | yukar\u0131dakilerin\ (hepsi|hiçbiri) | (उपरोक्त|उपर्युक्त|इनमें)\ .{0,8} (सभी|कोई\ नहीं)
    | (以上|上述|上列|前述|上記|위의?\ ) (?!海) .{0,6}
        (皆|都|均|全|所有|すべて|いずれ|どれ|모두|없) .{0,8}
    """,
    re.VERBOSE,
)
_BY_LETTER = re.compile(
    r"""((both|either|neither|only|options?|answers?|choices?)\ )* ([a-e][,、\ ]*)+
    (\ (and|or|nor|y|et|und|и)\ |\ ?[&和与與及或と]\ ?) [a-e]
    (\ both|\ only|\ are\ \w+|[都均皆].{1,3})?""",
    re.VERBOSE,
)


def pin_items(items: tuple[Item, ...], names: Sequence[str]) -> tuple[Item, ...]:
    """Pin the items `names`, ignoring case and a full stop, and any like "All of the above"."""
    wanted = set(map(fold, names))
    return tuple(
        replace(item, pinned=True)
        if fold(item.name) in wanted or _OF_THE_OTHERS.fullmatch(fold(item.name))
        else item
        for item in items
    )


def pin_cases(path: Path, cases: Sequence[Case], names: Sequence[str]) -> tuple[Case, ...]:
    """The cases with their pins, less any with an item such as "Both A and B"."""
    kept, reference = list[Case](), ""
    for items, alike in groupby(cases, lambda case: case.items):
        lettered = [
            i.name for i in items if _BY_LETTER.fullmatch(re.sub(r"""['"()]""", "", fold(i.name)))
        ]
        if 0 < len(lettered) < len(items):  # were all such, the letters would be the question's
            reference = reference or lettered[0]
        else:
            pinned = pin_items(items, names)
            kept += [replace(case, items=pinned) for case in alike]
    if reference:
        cause = f"{path}: {reference!r} names other items by letters, which shuffling changes."
        if not kept:
            raise InputError(f"{cause} Every case has such an item: reword them.")
        log.warning("%s Left out: %s such cases.", cause, f"{len(cases) - len(kept):,}")
    return tuple(kept)
