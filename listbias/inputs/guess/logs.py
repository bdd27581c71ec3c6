"""The field map of a log of choices."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from listbias.inputs.build.answers import is_tie, item_index
from listbias.inputs.build.picks import LoggedRow, Picks, ReplyReader, read_picks, read_reply
from listbias.inputs.field_map import SPELLINGS, Column, FieldMap
from listbias.inputs.guess import columns, names, passages
from listbias.inputs.guess.attributes import ItemFields, guess_attributes, guess_case_group
from listbias.inputs.guess.cases import given_raters
from listbias.inputs.guess.ratings import find_raters, guess_answers
from listbias.inputs.guess.shape import Shape
from listbias.inputs.guess.spellings import best_reading, count_resolved
from listbias.inputs.rows import ABSENT, Row, columns_of, log
from listbias.records import Item

USUAL_FIELDS = "items picks model method pool temperature select case correct simulated".split()
FIELDS = [
    *USUAL_FIELDS,
    "reply",
    "labels",
    "block",
    "groups",
    "group",
    "lengths",
    "raters",
    *passages.FIELDS,
]
_SAMPLE_SIZE = 500  # the replies that are read in several ways, to find their labels
# A spelling is not tried where the items themselves look like it.
_LOOKALIKES = {"label": "", "letter": "[A-Za-z]", "0": r"\d+", "1": r"\d+"}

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
    paths = specs["items"].paths
    if not delimiter and len(paths) == 1:
        delimiter = columns.guess_delimiter(rows, paths, "Choose with --delimiter.")
    guessed_later = (*passages.FIELDS, "groups", "group", "lengths", "raters")
    specs = {field: column for field, column in specs.items() if field not in guessed_later}
    if "relevance" in present and "relevance" not in (*given, *taken):
        given["relevance"] = Column(("relevance",))
    fields = FieldMap(specs, delimiter, lists=tuple(filter(names.PLURAL.fullmatch, paths)))
    return passages.guess_passages(Shape(rows), fields, given)


def warn_of_unread(rows: Sequence[Row], fields: FieldMap, flags: Mapping[str, str]) -> None:
    """For the finished map, since a late guess may read a column, as `model_a` for the groups."""
    taken = {
        path for column in columns.given_columns(rows, flags).values() for path in column.paths
    }
    named = {*flags, *taken, "picks"} if "reply" in flags else {*flags, *taken}
    read = {*FIELDS, *taken, *fields.paths()}
    unread = [name for name in columns_of(rows) if name not in read]
    columns.warn_of_unread(rows, [field for field in USUAL_FIELDS if field not in named], unread)


def guess_descriptions(
    logged: Sequence[LoggedRow],
    fields: FieldMap,
    flags: Mapping[str, str],
    attributes: Mapping[str, str],
) -> FieldMap:
    """The map, with the items' groups, attributes and lengths, and the cases' groups."""
    rows, listed = [one.row for one in logged], [(one.row, one.options) for one in logged]
    shape, given = Shape(rows), columns.given_columns(rows, flags)
    lists = fields["items"].paths
    if fields.passages and len(lists) == 1 and shape.holds_lists(holder := lists[0].split(".")[0]):
        lists = (holder,)  # the passages themselves, and not their text
    per_item = ItemFields(shape, lists, listed)
    sample = ItemFields(shape, lists, listed[:: len(listed) // 200 + 1])
    lengths = given.get("lengths") or _guess_lengths(logged, fields, sample, attributes)
    others = {name: field for name, field in attributes.items() if name != "length"}
    fields = guess_attributes(shape, per_item, fields, given, others)
    fields = fields.with_column("group", guess_case_group(shape, per_item, fields, given, listed))
    for name in ("groups", "group"):
        if fields[name].path not in ("", name) and name not in given:
            log.warning("%s: read as with %s.", shape.file, fields[name].flag(name))
    return fields.with_column("lengths", lengths)


def _guess_lengths(
    logged: Sequence[LoggedRow],
    fields: FieldMap,
    per_item: ItemFields,
    attributes: Mapping[str, str],
) -> Column:
    """Where the items' texts or their lengths are, if the log has them.

    A log may call its items by ids or names. Their lengths say nothing of what the model saw, and
    a liking for "gpt-4" over "vicuna-13b" would pass for a liking for short answers.
    """
    if "length" in attributes and (column := per_item.find(attributes["length"])):
        return column
    if attributes.get("length", "length").lower() != "length":
        raise columns.missing_column(
            [one.row for one in logged], "lengths", attributes["length"], ()
        )
    items = [item for one in logged[:: len(logged) // 200 + 1] for item in one.options.items]
    if 4 * sum(map(_is_text, items)) > len(items):
        return fields["items"]
    for column in filter(None, map(per_item.find, names.TEXTS)):
        cells = (one.row.get(path) for one in logged[:50] for path in column.paths)
        if any(" " in str(v).strip() for c in cells for v in (c if isinstance(c, list) else [c])):
            return Column(column.paths, "text")
    if "lengths" in logged[0].row.values and per_item.is_per_item("lengths"):
        return Column(("lengths",))
    return fields["items"] if "length" in attributes else Column()


def _is_text(item: Item) -> bool:
    """Whether it has more than an id or a name. A Chinese character counts as half a word."""
    words = len(item.name.split()) + sum(character >= "\u2e80" for character in item.name) / 2
    return bool(item.description or item.parameters) or words >= 5 or len(item.name) >= 50


def guess_spellings(
    logged: Sequence[LoggedRow], fields: FieldMap, flags: Mapping[str, str], reader: ReplyReader
) -> FieldMap:
    """The map, with how its right answers and its picks or replies are written."""
    fields = replace(fields, columns={**fields.columns, **_guess_answers(logged, fields, flags)})
    as_picks = partial(read_picks, delimiter=fields.delimiter)

    def as_reply(row: LoggedRow, column: Column) -> Picks:
        return read_reply(row, column, reader).picks

    if not fields["reply"].paths and _are_replies(logged, fields["picks"], as_picks):
        fields = fields.with_column("reply", fields["picks"])
    if fields["reply"].paths:
        sample = logged[:: len(logged) // _SAMPLE_SIZE + 1]
        field, column = "reply", _guess_spelling(sample, "reply", fields["reply"], as_reply)
    else:
        field, column = "picks", _guess_spelling(logged, "picks", fields["picks"], as_picks)
    fields = fields.with_column(field, column)
    for name in ("correct", "raters", field):
        if (
            name == "reply"
            or (name == "raters" and fields[name].paths)
            or fields[name].spelling not in ("", "text")
        ):
            flag, meaning = fields[name].flag(name), fields[name].meaning
            log.warning("%s: read as with %s (%s).", logged[0].row.path, flag, meaning)
    return fields


def _guess_answers(
    logged: Sequence[LoggedRow], fields: FieldMap, flags: Mapping[str, str]
) -> dict[str, Column]:
    rows, column = [one.row for one in logged], fields["correct"]
    answered, raters = [(one.row, one.options) for one in logged], given_raters(rows, flags)
    if raters is None and all(row.get(path) is None for row in rows for path in column.paths):
        is_open = "correct" not in flags and not fields["relevance"].paths
        found = find_raters(Shape(rows), answered, fields.paths()) if is_open else Column()
        return {"correct": Column(), "raters": found}
    answers = guess_answers(answered, [column] if column.paths else [], raters, prefer_text=True)
    spelt = answers["correct"]
    values = {str(one.row.get(column.path)).strip().removesuffix(".0") for one in logged}
    if not column.spelling and spelt.spelling in ("0", "1") and values <= {"0", "1", *ABSENT}:
        raise logged[0].row.error(
            f"`{column.path}` holds only 0 and 1, which may say whether the pick was right. If so, "
            f"leave it unread with --column correct=. If it is a position, pass "
            f"{spelt.flag('correct')}."
        )
    return answers


def _are_replies(logged: Sequence[LoggedRow], column: Column, as_picks: Read) -> bool:
    """Whether most values hold more than items, labels and single words."""
    ways = [Column(column.paths, spelling) for spelling in (*SPELLINGS, column.spelling)]

    def is_prose(one: LoggedRow) -> bool:
        text = one.row.get(column.path)
        if not isinstance(text, str) or is_tie(text) or re.fullmatch(r"\s*\[[^][]*\]\s*", text):
            return False
        return not all(
            pick.isalnum() or any(item_index(pick, one.options, way) is not None for way in ways)
            for pick in as_picks(one, ways[0]) or ()
        )

    answered = [one for one in logged if str(one.row.get(column.path)).strip() not in ABSENT]
    return 2 * sum(map(is_prose, answered)) > len(answered)


def _guess_spelling(logged: Sequence[LoggedRow], field: str, column: Column, read: Read) -> Column:
    """The log's own labels, else the items, unless letters or numbers explain the other rows."""
    if column.spelling or (field == "reply" and any(one.options.labels for one in logged)):
        return Column(column.paths, column.spelling or "label")
    text = Column(column.paths, "text")
    as_text = [_places(one, read(one, text)) for one in logged]
    resolved, unresolved = count_resolved(as_text), as_text.count(None)
    # Among items, a stray letter or number is an invention. Prose holds stray numbers too.
    spellings = ["label", "letter"] if field == "reply" else ["label"]
    better = {}
    for spelling in _LOOKALIKES if unresolved > resolved else spellings:
        is_alike = re.compile(_LOOKALIKES[spelling]).fullmatch
        alike = sum(all(map(is_alike, one.options.names)) for one in logged)
        if unresolved and 2 * alike <= len(logged):
            spelt = Column(column.paths, spelling)
            reading = [_places(one, read(one, spelt)) for one in logged]
            if count_resolved(reading) > resolved:
                better[spelt] = reading
    return best_reading(logged[0].row.path, field, better) if better else text


def _places(logged: LoggedRow, picks: Picks) -> tuple[int, ...] | None:
    if picks and is_tie(picks[0]):
        return ()
    names = logged.options.names
    return tuple(map(names.index, picks)) if picks and set(picks) <= set(names) else None
