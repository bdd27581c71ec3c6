"""Which item an answer names: by its text, its label, its letter or its position.

One answer rarely tells: 2 may be the second item, the third, or the item "2". So the whole file
decides, by the spelling that explains most of its answers.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs import chats
from listbias.inputs.arrays import nested
from listbias.inputs.columns import SPELLINGS, Column, described, given_labels
from listbias.inputs.fields import (
    ABSENT,
    Row,
    brief,
    column_key,
    fold,
)
from listbias.inputs.options import Options, flagged

TIE = re.compile(r"(tie|draw|equal|both|neither)([ _]\(?(both)?[ _]?(bad|good)\)?)?|a ?= ?b")
# "b", "(b)", "model_b", "output (b)", "b>a", "2.0", "option2"
_LETTER = re.compile(r"(?:[a-z]+[ _-])?[([]*([a-z])[])]*(?: ?>+ ?[a-z])?")
_NUMBER = re.compile(r"(?:[a-z]+[ _]?)?[([]*(\d{1,9})(?:\.0)?[])]*")

Answers = list[str | int]  # what a row says is right; a number is a place that is already known
Places = list[tuple[int | None, ...]]  # for each row, the place of each answer
Reading = tuple[str, str]  # a column, and its spelling


def read_answers(row: Row, paths: Sequence[str], options: Options) -> Answers:
    """The right answers that a row gives, as yet unread. Several columns hold a flag each."""
    if len(paths) > 1:
        flags = flagged([row.get(path) for path in paths])
        if flags is None or len(paths) != len(options.items):
            raise row.error(f"{', '.join(paths)} should hold a 0 or a 1 for each item.")
        return list(flags)
    if paths[0] in options.columns:
        return [at for at, column in enumerate(options.columns) if column == paths[0]]
    value = row.get(paths[0])
    if isinstance(value, str) and value in options.names:
        return [value]
    if chat := chats.turns(value := nested(value)):
        value = next((turn.calls for turn in chat if turn.calls), None)
    if not isinstance(value, list | dict):
        text = row.to_text(value, paths[0])
        if text in ABSENT and text not in options.names:
            return []
        if options.places.get(fold(text)) is not None:
            return [text]
        value = row.entries(paths[0], None)
    entries = value if isinstance(value, list) else [value]
    if len(entries) == len(options.items) and (flags := flagged(entries)) is not None:
        return list(flags)
    return list(dict.fromkeys(row.to_text(_called(entry), paths[0]) for entry in entries))


def _called(entry: Any) -> Any:
    """The tool's name, if the entry is a call of one."""
    if not isinstance(entry, dict):
        return entry
    for key in ("name", "function", "tool", "item", "text"):
        if entry.get(key):
            return _called(entry[key])
    filled = [key for key, arguments in entry.items() if arguments is not None]
    return filled[0] if len(filled) == 1 else entry


def place(answer: str | int, options: Options, spelling: str) -> int | None:
    """The place of the item that `answer` names, or None if it names none."""
    if isinstance(answer, int):
        return answer
    if spelling == "text" and answer in options.names:
        return options.names.index(answer)
    folded = fold(answer)
    if spelling == "text":
        return options.places.get(folded)
    if spelling == "letter":
        at = ord(match[1]) - ord("a") if (match := _LETTER.fullmatch(folded)) else -1
    elif spelling in ("0", "1"):
        at = int(match[1]) - int(spelling) if (match := _NUMBER.fullmatch(folded)) else -1
    else:
        named = options.ids or [column for column in options.columns if not column.isdecimal()]
        labels = [_bare(label) for label in given_labels(spelling) or options.labels or named]
        at = labels.index(_bare(answer)) if _bare(answer) in labels else -1
    return at if 0 <= at < len(options.items) else None


def _bare(label: str) -> str:
    return column_key(label).strip("()[]").removesuffix(".0")


def explained(places: Places) -> int:
    return sum(bool(row) and None not in row for row in places)


def choose(path: Path, field: str, readings: Mapping[Reading, Places]) -> Reading:
    """The reading that explains most rows. Two that do so equally must agree."""
    counts = {reading: explained(places) for reading, places in readings.items()}
    best = [reading for reading in readings if counts[reading] == max(counts.values())]
    # A position is only inferred, so it yields to the file's labels and to another column's text.
    sure = [reading for reading in best if reading[1] in ("text", "label", "letter")]
    best = [
        (column, spelling)
        for column, spelling in best
        if not any(
            (other != column and spelling in ("0", "1"))
            or (way == "label" and spelling in ("letter", "0", "1"))
            for other, way in sure
        )
    ]
    rivals = [reading for reading in best if readings[reading] != readings[best[0]]]
    if not rivals or not counts[best[0]]:
        return best[0]
    ways = " or ".join(
        f"--column {field}={column}:{spelling} ({described(spelling)})"
        for column, spelling in (best[0], *rivals)
    )
    columns = " and ".join(dict.fromkeys(f"`{column}`" for column, _ in (best[0], *rivals)))
    raise InputError(
        f"{path}: the answers in {columns} are ambiguous, as they fit more than one reading. "
        f"Say which is meant, with {ways}."
    )


@dataclass(frozen=True)
class Settled:
    column: str
    spelling: str
    answers: list[str | InputError | None]  # each row's right item, or why it has none


def settle(
    rows: Sequence[Row], lists: Sequence[Options], columns: Sequence[Column], *, by_text: bool
) -> Settled:
    """The rows' right answers, from the best of `columns`. `by_text` tries text first."""
    said = {
        str(column): [_try_answers(row, column, one) for row, one in zip(rows, lists, strict=True)]
        for column in columns
    }
    readings: dict[Reading, Places] = {}
    for column in columns:
        given = said[str(column)]
        for spelling in [column.spelling] if column.spelling else SPELLINGS:
            readings[str(column), spelling] = places = [
                tuple(place(answer, one, spelling) for answer in row)
                if isinstance(row, list)
                else ()
                for row, one in zip(given, lists, strict=True)
            ]
            if by_text and 2 * explained(places) >= sum(map(bool, given)):
                break
    name, spelling = best = choose(rows[0].path, "correct", readings)
    found = zip(rows, lists, said[name], readings[best], strict=True)
    return Settled(name, spelling, [_right_item(*parts, best) for parts in found])


def _try_answers(row: Row, column: Column, options: Options) -> Answers | InputError:
    try:
        return read_answers(row, column.paths, options)
    except InputError as error:
        return error


def _right_item(
    row: Row,
    options: Options,
    said: Answers | InputError,
    places: Sequence[int | None],
    reading: Reading,
) -> str | InputError | None:
    """None for a tie, for the -1 of a withheld answer, and where several items are right."""
    if isinstance(said, InputError):
        return said
    if None not in places:
        return options.names[places[0] or 0] if len(set(places)) == 1 else None
    stray = str(said[places.index(None)])
    if TIE.fullmatch(fold(stray)) or stray in ("-1", "-1.0"):
        return None
    return row.error(
        f"`{reading[0]}` is {brief(stray)}, which is none of {brief(options.names)} "
        f"when read as {described(reading[1])}. Mend it, or name the right answers with "
        "--column correct=PATH. With no PATH, none are read."
    )
