"""The field map of a log of choices."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from listbias.inputs.build.answers import is_tie, item_index
from listbias.inputs.build.picks import LoggedRow, Picks, ReplyReader, read_picks, read_reply
from listbias.inputs.field_map import SPELLINGS, Column, FieldMap
from listbias.inputs.guess import columns, names
from listbias.inputs.guess.spellings import Reading, best_reading, count_resolved, guess_correct
from listbias.inputs.rows import ABSENT, Row, columns_of, log

USUAL_FIELDS = "items picks model method pool temperature select case correct simulated".split()
FIELDS = [*USUAL_FIELDS, "reply", "labels", "block", "groups"]
_SAMPLE_SIZE = 500  # the replies that are read in several ways, to find their labels

Read = Callable[[LoggedRow, Column], Picks]


def guess_columns(rows: Sequence[Row], flags: Mapping[str, str], delimiter: str | None) -> FieldMap:
    present, given = columns_of(rows), columns.given_columns(rows, flags)
    # A column that stands for one field is not also the field whose name it bears.
    taken = {path for column in given.values() for path in column.paths}
    specs = {field: Column(() if field in taken else (field,)) for field in FIELDS} | given
    if "reply" not in given and ("reply" not in present or "picks" in (*given, *present)):
        specs["reply"] = Column()
    unread = [name for name in present if name not in taken and name not in FIELDS]
    for field in ("items", "reply" if specs["reply"].paths else "picks"):
        if not specs[field].paths or (field not in given and field not in present):
            raise columns.missing_column(rows, field, field, unread)
    named = {*given, *taken, "picks"} if "reply" in given else {*given, *taken}
    columns.warn_of_unread(rows, [field for field in USUAL_FIELDS if field not in named], unread)
    paths = specs["items"].paths
    if not delimiter and len(paths) == 1:
        delimiter = columns.guess_delimiter(rows, paths, "Choose with --delimiter.")
    return FieldMap(specs, delimiter, lists=tuple(filter(names.PLURAL.fullmatch, paths)))


def guess_spellings(logged: Sequence[LoggedRow], fields: FieldMap, reader: ReplyReader) -> FieldMap:
    """The map, with how its right answers and its picks or replies are written."""
    fields = fields.with_column("correct", _guess_correct(logged, fields["correct"]))
    as_picks, as_reply = (
        partial(read_picks, delimiter=fields.delimiter),
        partial(read_reply, reader=reader),
    )
    if not fields["reply"].paths and _are_replies(logged, fields["picks"], as_picks, as_reply):
        fields = fields.with_column("reply", fields["picks"])
    if fields["reply"].paths:
        sample = logged[:: len(logged) // _SAMPLE_SIZE + 1]
        field, column = "reply", _guess_spelling(sample, "reply", fields["reply"], as_reply)
    else:
        field, column = "picks", _guess_spelling(logged, "picks", fields["picks"], as_picks)
    fields = fields.with_column(field, column)
    for name in ("correct", field):
        if name == "reply" or fields[name].spelling not in ("", "text"):
            flag, meaning = fields[name].flag(name), fields[name].meaning
            log.warning("%s: read as with %s (%s).", logged[0].row.path, flag, meaning)
    return fields


def _guess_correct(logged: Sequence[LoggedRow], column: Column) -> Column:
    if all(one.row.get(path) is None for one in logged for path in column.paths):
        return Column()
    spelt = guess_correct([(one.row, one.options) for one in logged], [column], prefer_text=True)
    values = {str(one.row.get(column.path)).strip().removesuffix(".0") for one in logged}
    if not column.spelling and spelt.spelling in ("0", "1") and values <= {"0", "1", *ABSENT}:
        raise logged[0].row.error(
            f"`{column.path}` holds only 0 and 1, which may say whether the pick was right. If so, "
            f"leave it unread with --column correct=. If it is a position, pass "
            f"{spelt.flag('correct')}."
        )
    return spelt


def _are_replies(
    logged: Sequence[LoggedRow], column: Column, as_picks: Read, as_reply: Read
) -> bool:
    """Whether the column holds whole replies: most values are prose, and some can be read."""
    spelt = [
        Column(column.paths, spelling) for spelling in (*SPELLINGS, column.spelling) if spelling
    ]

    def is_prose(one: LoggedRow) -> bool:
        text = one.row.get(column.path)
        if not isinstance(text, str) or is_tie(text) or re.fullmatch(r"\s*\[[^][]*\]\s*", text):
            return False
        return not all(
            pick.isalnum() or any(item_index(pick, one.options, way) is not None for way in spelt)
            for pick in as_picks(one, spelt[0]) or ()
        )

    answered = [one for one in logged if str(one.row.get(column.path)).strip() not in ABSENT]
    prose = list(filter(is_prose, answered))
    for one in prose[:_SAMPLE_SIZE]:
        if any(_places(one, as_reply(one, way)) for way in spelt):
            if 2 * len(prose) <= len(answered):
                one.row.warn(
                    f"`{column.path}` names an item among other words, which counts as invented. "
                    f"If the column holds whole replies, pass {column.flag('reply')}."
                )
            return 2 * len(prose) > len(answered)
    return False


def _guess_spelling(logged: Sequence[LoggedRow], field: str, column: Column, read: Read) -> Column:
    """The log's own labels, else the items, unless letters or numbers explain the other rows."""
    if column.spelling:
        return column

    def reading(spelling: str) -> Reading:
        return [_places(one, read(one, Column(column.paths, spelling))) for one in logged]

    if field == "reply" and any(one.options.labels for one in logged):
        return Column(column.paths, "label")
    as_text = reading("text")
    resolved, unresolved = count_resolved(as_text), as_text.count(None)
    spellings = ["label"] if unresolved else []
    # Among items, a stray letter or number is an invention. Prose holds stray numbers too.
    for kind, is_like in (["letter"], str.isalpha), (["0", "1"], str.isdecimal):
        alike = sum(
            all(is_like(n) and (len(n) == 1 or n.isdecimal()) for n in one.options.names)
            for one in logged
        )
        is_needed = unresolved > resolved or (
            unresolved and field == "reply" and kind == ["letter"]
        )
        if is_needed and 2 * alike <= len(logged):
            spellings += kind
    readings = {Column(column.paths, spelling): reading(spelling) for spelling in spellings}
    better = {way: one for way, one in readings.items() if count_resolved(one) > resolved}
    return (
        best_reading(logged[0].row.path, field, better) if better else Column(column.paths, "text")
    )


def _places(logged: LoggedRow, picks: Picks) -> tuple[int, ...] | None:
    if picks and is_tie(picks[0]):
        return ()
    names = logged.options.names
    return tuple(map(names.index, picks)) if picks and set(picks) <= set(names) else None
