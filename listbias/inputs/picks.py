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
from listbias.inputs.arrays import QUOTED_START, parse_nested, split
from listbias.inputs.columns import ColumnSpec, describe_spelling
from listbias.inputs.fields import ABSENT, DELIMITERS, Row, fold, log, short_repr
from listbias.inputs.items import read_item
from listbias.inputs.options import ItemList
from listbias.records import Reading

LoggedPicks = list[str] | None
# A reply, the items shown, the number of picks asked for if that is known, and the labels shown
ReplyReader = Callable[[str, Sequence[str], int | None, Sequence[str] | None], Reading]

_LETTER = re.compile("[A-Za-z]")
_NUMBER = re.compile(r"\d+(\.0)?")
_SAMPLE_SIZE = 500  # the replies that are read in several ways, to find their labels


@dataclass(frozen=True, slots=True)
class LoggedRow:
    """A row of a log, and the list that its model saw."""

    row: Row
    options: ItemList
    select: int | None


def are_replies(
    logged_rows: Sequence[LoggedRow], column: ColumnSpec, delimiter: str | None, reader: ReplyReader
) -> bool:
    """Whether the column holds whole replies: most values are prose, and some can be read."""
    path = str(column)
    answered = [logged for logged in logged_rows if str(logged.row.get(path)).strip() not in ABSENT]
    prose = [logged for logged in answered if not _is_bare_picks(logged, column, delimiter)]
    spellings = [column.spelling or "label", "letter", "1"]
    readable = (
        logged
        for logged in prose[:_SAMPLE_SIZE]
        if answers.count_resolved(
            [_reply_indexes(logged, path, spelling, reader) for spelling in spellings]
        )
    )
    if not (first := next(readable, None)):
        return False
    if 2 * len(prose) <= len(answered):
        first.row.warn(
            f"`{path}` names an item among other words, which counts as invented. If the column "
            f"holds whole replies, import again with --column reply={path}."
        )
    return 2 * len(prose) > len(answered)


def _is_bare_picks(logged: LoggedRow, column: ColumnSpec, delimiter: str | None) -> bool:
    """Whether the value is an item, a label or a list of them, rather than prose."""
    text = logged.row.get(str(column))
    if not isinstance(text, str) or text in logged.options.names or _is_tie(text):
        return True
    if QUOTED_START.match(text):  # an array, which is an error if it is incomplete
        return True
    spellings = ["text", column.spelling or "label", "letter", "0", "1"]
    present = [
        separator for separator in (delimiter, *DELIMITERS) if separator and separator in text
    ]
    for separator in (None, *present):
        with suppress(InputError):
            if all(
                pick.isalnum()  # one invented word
                or any(
                    answers.item_index(pick, logged.options, spelling) is not None
                    for spelling in spellings
                )
                for pick in _split_picks(logged, str(column), separator) or ()
            ):
                return True
    return False


def _is_tie(text: str) -> bool:
    return bool(answers.TIE.fullmatch(fold(text)))


def read_picks(
    logged_rows: Sequence[LoggedRow], column: ColumnSpec, delimiter: str | None
) -> list[LoggedPicks]:
    """Each row's picks as items. One that names no item stays as it was logged."""
    path = str(column)
    picked = [_split_picks(logged, path, delimiter) for logged in logged_rows]
    if not (spelling := column.spelling or _spelling_pick_contrasts(logged_rows, picked, path)):
        _warn_of_unlisted_picks(logged_rows, picked)
        return picked
    if spelling == "text":
        return picked
    log.warning(
        "%s: `%s` is read as %s.", logged_rows[0].row.path, path, describe_spelling(spelling)
    )
    return [
        picks and [_item_name(pick, logged.options, spelling) for pick in picks]
        for logged, picks in zip(logged_rows, picked, strict=True)
    ]


def picks_delimiter(logged_rows: Sequence[LoggedRow], column: ColumnSpec) -> str | None:
    """The delimiter that most often splits a row's picks into its items or labels."""
    counts = Counter(
        separator
        for logged in logged_rows
        if isinstance(text := logged.row.get(str(column)), str)
        and text.strip() not in logged.options.names
        for separator in DELIMITERS
        if separator in text
        and any(
            part in (*logged.options.names, *logged.options.labels)
            or _LETTER.fullmatch(part)
            or _NUMBER.fullmatch(part)
            for part in split(text, separator)
        )
    )
    return max(counts, key=counts.__getitem__, default=None)


def _split_picks(logged: LoggedRow, column: str, delimiter: str | None) -> LoggedPicks:
    row, value = logged.row, logged.row.get(column)
    if not isinstance(value, list | dict):
        text = row.to_text(value, column)
        if text in logged.options.names:
            return [text]
        if text in ABSENT:
            return None
    value = parse_nested(value)
    entries = [value] if isinstance(value, dict) else row.entries(column, delimiter)
    return [
        read_item(row, entry).name if isinstance(entry, dict) else row.to_text(entry, column)
        for entry in entries
    ]


def _item_name(pick: str, options: ItemList, spelling: str) -> str:
    at = answers.item_index(pick, options, spelling)
    return pick if at is None else options.names[at]


def _possible_spellings(logged_rows: Sequence[LoggedRow]) -> list[str]:
    """The spellings worth trying: not letters or numbers where most items are themselves such."""
    possible = []
    for pattern, spellings in ((_LETTER, ["letter"]), (_NUMBER, ["0", "1"])):
        alike = sum(all(map(pattern.fullmatch, logged.options.names)) for logged in logged_rows)
        if alike <= len(logged_rows) / 2:
            possible += spellings
    return possible


def _spelling_pick_contrasts(
    logged_rows: Sequence[LoggedRow], picked: Sequence[LoggedPicks], column: str
) -> str | None:
    """How the picks are written, unless that is as items."""
    rows = [
        (logged.options, picks)
        for logged, picks in zip(logged_rows, picked, strict=True)
        if picks and not _is_tie(picks[0])
    ]
    as_items = sum(set(picks).issubset(options.names) for options, picks in rows)
    if as_items == len(rows):
        return None
    readings: dict[answers.Reading, Places] = {
        (column, spelling): [
            tuple(answers.item_index(pick, options, spelling) for pick in picks)
            for options, picks in rows
        ]
        for spelling in ("label", *_possible_spellings(logged_rows))
    }
    best = max(map(answers.count_resolved, readings.values()))
    labelled = answers.count_resolved(readings[column, "label"])
    if best > as_items and (labelled or 2 * best > len(rows) - as_items):
        return answers.best_reading(logged_rows[0].row.path, "picks", readings)[1]
    return "label" if labelled else None


def _warn_of_unlisted_picks(
    logged_rows: Sequence[LoggedRow], picked: Sequence[LoggedPicks]
) -> None:
    """Warn where picks that count as invented may only be spelt differently from the items."""
    rows = [(logged, picks) for logged, picks in zip(logged_rows, picked, strict=True) if picks]
    if rows and all(set(picks).isdisjoint(logged.options.names) for logged, picks in rows):
        logged, picks = rows[0]
        logged.row.warn(
            f"the picks {short_repr(picks)} are not among {short_repr(logged.options.names)}, "
            "and no row's are. If they are positions or labels, say so, "
            "as in --column picks=PATH:0 or :left,right."
        )
    near_misses = [
        (logged.row, pick)
        for logged, picks in rows
        for pick in picks
        if pick not in logged.options.names and fold(pick) in logged.options.places
    ]
    if near_misses:
        row, pick = near_misses[0]
        row.warn(
            f"the pick {short_repr(pick)} differs from an item only in case, spacing or a "
            f"full stop. Such picks count as invented ({len(near_misses):,} in all)."
        )


def read_replies(
    logged_rows: Sequence[LoggedRow], column: ColumnSpec, reader: ReplyReader
) -> list[Reading]:
    """What `reader` finds in each row's reply."""
    path = str(column)
    spelling = column.spelling or (
        "label" if any(logged.options.labels for logged in logged_rows) else None
    )
    if not spelling:
        sample = logged_rows[:: len(logged_rows) // _SAMPLE_SIZE + 1]
        resolved_as_text = answers.count_resolved(
            [_reply_indexes(logged, path, "text", reader) for logged in sample]
        )
        readings = {
            (path, candidate): [
                _reply_indexes(logged, path, candidate, reader) for logged in sample
            ]
            for candidate in _possible_spellings(logged_rows)
            # Replies that name items also hold stray numbers, which must not be taken for labels.
            if candidate == "letter" or 2 * resolved_as_text < len(sample)
        }
        better = any(
            answers.count_resolved(reading) > resolved_as_text for reading in readings.values()
        )
        spelling = (
            answers.best_reading(logged_rows[0].row.path, "reply", readings)[1]
            if better
            else "text"
        )
    log.warning(
        "%s: `%s` is read as whole replies, in which a pick is %s.",
        *(logged_rows[0].row.path, path, describe_spelling(spelling)),
    )
    return [_read_reply(logged, path, spelling, reader) for logged in logged_rows]


def _read_reply(logged: LoggedRow, column: str, spelling: str, reader: ReplyReader) -> Reading:
    reply = logged.row.text(column) or ""
    if reply in ABSENT and reply not in logged.options.names:
        return Reading(None, "empty")
    if _is_tie(reply) and fold(reply) not in logged.options.places:
        return Reading(None, "tie")
    return reader(reply, logged.options.names, logged.select, _labels_for(logged.options, spelling))


def _reply_indexes(
    logged: LoggedRow, column: str, spelling: str, reader: ReplyReader
) -> tuple[int | None, ...]:
    return tuple(
        map(logged.options.places.get, _read_reply(logged, column, spelling, reader).picks or ())
    )


def _labels_for(options: ItemList, spelling: str) -> Sequence[str] | None:
    count = len(options.items)
    if spelling in ("0", "1"):
        return [str(at + int(spelling)) for at in range(count)]
    labels = {"text": (), "letter": ascii_uppercase}.get(spelling, options.labels)
    return list(labels[:count]) if len(labels) >= count else None
