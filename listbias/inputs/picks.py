"""What a logged model picked, given as items, labels, positions or its whole reply."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase

from listbias.errors import InputError
from listbias.inputs import answers
from listbias.inputs.answers import Places
from listbias.inputs.arrays import QUOTED_START, nested, split
from listbias.inputs.columns import Column, described
from listbias.inputs.fields import ABSENT, DELIMITERS, Row, brief, fold, log
from listbias.inputs.items import read_item
from listbias.inputs.options import Options

Picks = list[str] | None
# A reply, the items shown, the number of picks asked for if that is known, and the labels shown
Reader = Callable[[str, Sequence[str], int | None, Sequence[str] | None], Picks]

_LETTER = re.compile("[A-Za-z]")
_NUMBER = re.compile(r"\d+(\.0)?")
_SAMPLE = 500  # the replies that are read in several ways, to find their labels


@dataclass(frozen=True, slots=True)
class Shown:
    """A row of a log, and the list that its model saw."""

    row: Row
    options: Options
    select: int | None


def are_replies(
    shown: Sequence[Shown], column: Column, delimiter: str | None, reader: Reader
) -> bool:
    """Whether most of the column is no list of items or labels, and some of that can be read."""
    path = str(column)
    said = [one for one in shown if str(one.row.get(path)).strip() not in ABSENT]
    odd = [one for one in said if not _is_plain(one, column, delimiter)]
    ways = [column.spelling or "label", "letter", "1"]
    readable = (
        one
        for one in odd[:_SAMPLE]
        if answers.explained([_places(one, path, way, reader) for way in ways])
    )
    if not (first := next(readable, None)):
        return False
    if 2 * len(odd) <= len(said):
        first.row.warn(
            f"`{path}` names an item among other words, which counts as invented. If the column "
            f"holds whole replies, import again with --column reply={path}."
        )
    return 2 * len(odd) > len(said)


def _is_plain(one: Shown, column: Column, delimiter: str | None) -> bool:
    text = one.row.get(str(column))
    if not isinstance(text, str) or text in one.options.names or _is_tie(text):
        return True
    if QUOTED_START.match(text):  # an array, which is an error if it is torn
        return True
    ways = ["text", column.spelling or "label", "letter", "0", "1"]
    for mark in (None, *(mark for mark in (delimiter, *DELIMITERS) if mark and mark in text)):
        with suppress(InputError):
            if all(
                pick.isalnum()  # one invented word
                or any(answers.place(pick, one.options, way) is not None for way in ways)
                for pick in _listed(one, str(column), mark) or ()
            ):
                return True
    return False


def _is_tie(text: str) -> bool:
    return bool(answers.TIE.fullmatch(fold(text)))


def read_picks(shown: Sequence[Shown], column: Column, delimiter: str | None) -> list[Picks]:
    """Each row's picks as items. One that names no item stays as it was logged."""
    path = str(column)
    picked = [_listed(one, path, delimiter) for one in shown]
    if not (spelling := column.spelling or _spelling_of_picks(shown, picked, path)):
        _point_out_strangers(shown, picked)
        return picked
    if spelling == "text":
        return picked
    log.warning("%s: `%s` is read as %s.", shown[0].row.path, path, described(spelling))
    return [
        picks and [_item(pick, one.options, spelling) for pick in picks]
        for one, picks in zip(shown, picked, strict=True)
    ]


def picks_delimiter(shown: Sequence[Shown], column: Column) -> str | None:
    """The mark that most often splits a text of picks into the row's own items, or into labels."""
    counts = Counter(
        mark
        for one in shown
        if isinstance(text := one.row.get(str(column)), str)
        and text.strip() not in one.options.names
        for mark in DELIMITERS
        if mark in text
        and any(
            part in (*one.options.names, *one.options.labels)
            or _LETTER.fullmatch(part)
            or _NUMBER.fullmatch(part)
            for part in split(text, mark)
        )
    )
    return max(counts, key=counts.__getitem__, default=None)


def _listed(one: Shown, column: str, delimiter: str | None) -> Picks:
    row, value = one.row, one.row.get(column)
    if not isinstance(value, list | dict):
        text = row.to_text(value, column)
        if text in one.options.names:
            return [text]
        if text in ABSENT:
            return None
    entries = (
        [value] if isinstance(value := nested(value), dict) else row.entries(column, delimiter)
    )
    return [
        read_item(row, entry).name if isinstance(entry, dict) else row.to_text(entry, column)
        for entry in entries
    ]


def _item(pick: str, options: Options, spelling: str) -> str:
    at = answers.place(pick, options, spelling)
    return pick if at is None else options.names[at]


def _spellings(shown: Sequence[Shown]) -> list[str]:
    """Where the items are themselves letters, a letter is an item. So it is with numbers."""
    ways = []
    for kind, spellings in ((_LETTER, ["letter"]), (_NUMBER, ["0", "1"])):
        alike = sum(all(map(kind.fullmatch, one.options.names)) for one in shown)
        ways += spellings if 2 * alike <= len(shown) else []
    return ways


def _spelling_of_picks(shown: Sequence[Shown], picked: Sequence[Picks], column: str) -> str | None:
    """How the picks are written, unless that is as items."""
    rows = [
        (one.options, picks)
        for one, picks in zip(shown, picked, strict=True)
        if picks and not _is_tie(picks[0])
    ]
    as_items = sum(set(picks).issubset(options.names) for options, picks in rows)
    if as_items == len(rows):
        return None
    readings: dict[answers.Reading, Places] = {
        (column, way): [
            tuple(answers.place(p, options, way) for p in picks) for options, picks in rows
        ]
        for way in ("label", *_spellings(shown))
    }
    best = max(map(answers.explained, readings.values()))
    labelled = answers.explained(readings[column, "label"])
    if best > as_items and (labelled or 2 * best > len(rows) - as_items):
        return answers.choose(shown[0].row.path, "picks", readings)[1]
    return "label" if labelled else None


def _point_out_strangers(shown: Sequence[Shown], picked: Sequence[Picks]) -> None:
    """Tell a log that spells its picks in another way from a model that invents them."""
    rows = [(one, picks) for one, picks in zip(shown, picked, strict=True) if picks]
    if rows and all(set(picks).isdisjoint(one.options.names) for one, picks in rows):
        one, picks = rows[0]
        one.row.warn(
            f"the picks {brief(picks)} are not among {brief(one.options.names)}, and no row's are. "
            "If they are positions or labels, say so, as in --column picks=PATH:0 or :left,right."
        )
    near = [
        (one.row, pick)
        for one, picks in rows
        for pick in picks
        if pick not in one.options.names and fold(pick) in one.options.places
    ]
    if near:
        row, pick = near[0]
        row.warn(
            f"the pick {brief(pick)} differs from an item only in case, spacing or a full stop. "
            f"Such picks count as invented ({len(near):,} in all)."
        )


def read_replies(shown: Sequence[Shown], column: Column, reader: Reader) -> list[Picks]:
    """The picks that `reader` finds in each row's reply."""
    path = str(column)
    spelling = column.spelling or ("label" if any(one.options.labels for one in shown) else None)
    if not spelling:
        sample = shown[:: len(shown) // _SAMPLE + 1]
        plain = answers.explained([_places(one, path, "text", reader) for one in sample])
        readings = {
            (path, way): [_places(one, path, way, reader) for one in sample]
            for way in _spellings(shown)
            # Replies that name items also hold stray numbers, which must not be taken for labels.
            if way == "letter" or 2 * plain < len(sample)
        }
        better = any(answers.explained(reading) > plain for reading in readings.values())
        spelling = answers.choose(shown[0].row.path, "reply", readings)[1] if better else "text"
    log.warning(
        "%s: `%s` is read as whole replies, in which a pick is %s.",
        *(shown[0].row.path, path, described(spelling)),
    )
    return [_read_reply(one, path, spelling, reader) for one in shown]


def _read_reply(one: Shown, column: str, spelling: str, reader: Reader) -> Picks:
    reply = one.row.text(column) or ""
    if reply in ABSENT and reply not in one.options.names:
        return None
    if _is_tie(reply) and fold(reply) not in one.options.places:
        return [reply]
    return reader(reply, one.options.names, one.select, _labels(one.options, spelling))


def _places(one: Shown, column: str, spelling: str, reader: Reader) -> tuple[int | None, ...]:
    return tuple(map(one.options.places.get, _read_reply(one, column, spelling, reader) or ()))


def _labels(options: Options, spelling: str) -> Sequence[str] | None:
    count = len(options.items)
    if spelling in ("0", "1"):
        return [str(at + int(spelling)) for at in range(count)]
    labels = {"text": (), "letter": ascii_uppercase}.get(spelling, options.labels)
    return list(labels[:count]) if len(labels) >= count else None
