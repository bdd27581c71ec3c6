"""Choices that another system logged, read as trials."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError, unknown
from listbias.inputs import answers, fields, picks
from listbias.inputs.columns import (
    ColumnSpec,
    describe_spelling,
    given_column,
    given_labels,
    top_level_names,
)
from listbias.inputs.fields import ABSENT, Row, fold, log, short_repr
from listbias.inputs.options import read_options
from listbias.inputs.picks import LoggedRow
from listbias.inputs.rows import read_file
from listbias.inputs.tables import FileTable, read_csv
from listbias.records import DEFAULTS, Reading, judge

_NAME_FIELDS = ("model", "method", "pool")
_USUAL_FIELDS = (
    "items",
    "picks",
    *_NAME_FIELDS,
    "temperature",
    "select",
    "case",
    "correct",
    "simulated",
)
_FIELDS = (*_USUAL_FIELDS, "reply", "labels", "block", "groups")
_FLAGS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_FLAGS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}
_NO_REPLY_OUTCOMES = (
    "error",
    "refused",
    "truncated",
    "abstained",
)  # only the logger can know these

ColumnSpecs = Mapping[str, ColumnSpec]  # each field's column, which has no paths if it is unread
LoggedTrial = dict[str, Any]


def read_log(
    path: Path,
    columns: Mapping[str, str],
    delimiter: str | None,
    select: int | None,
    reader: picks.ReplyReader,
    version: int,
) -> tuple[list[LoggedTrial], dict[str, str]]:
    """A trial for each row, and the column of each field. `reader` reads whole replies."""
    for field in columns.keys() - _FIELDS:
        raise unknown("field", field, _FIELDS)
    rows = _read_rows(path, columns)
    specs = _find_columns(rows, columns)
    separator = delimiter
    if not separator and len(specs["items"].paths) == 1:
        separator = fields.list_delimiter(rows, str(specs["items"]), "Choose with --delimiter.")
    logged_rows = _read_lists(rows, specs, separator, select, required=columns.keys())
    trials = [_make_trial(logged, specs) for logged in logged_rows]
    _add_correct(trials, logged_rows, specs["correct"])
    _add_blocks(trials, [row.text(str(specs["block"])) for row in rows])

    if specs["reply"].paths or picks.are_replies(logged_rows, specs["picks"], delimiter, reader):
        column = specs["reply"] if specs["reply"].paths else specs["picks"]
        readings, read_by = picks.read_replies(logged_rows, column, reader), version
    else:
        separator = delimiter or picks.picks_delimiter(logged_rows, specs["picks"]) or separator
        picked, read_by = picks.read_picks(logged_rows, specs["picks"], separator), None
        readings = [Reading(chosen, "empty" if chosen is None else None) for chosen in picked]
    for trial, reading in zip(trials, readings, strict=True):
        trial |= {"picks": reading.picks, "reader": read_by, "unreadable_reason": reading.reason}
    _add_outcomes(rows, trials)
    _check_cases(rows, trials)
    # Trial ids rest on these names, so an optional field that is not read is left out.
    names = {
        field: str(specs[field]) for field in _FIELDS if field in _USUAL_FIELDS or field in columns
    }
    with_spellings = {field: columns[field] for field in columns if specs[field].spelling}
    return trials, names | with_spellings


def _read_rows(path: Path, columns: Mapping[str, str]) -> list[Row]:
    names_by_field = {field: top_level_names(columns.get(field, field)) for field in _FIELDS}
    known, pick_names = (
        set().union(*names_by_field.values()),
        names_by_field["picks"] | names_by_field["reply"],
    )

    def count_known(names: set[str]) -> int:
        return len(names & known)

    content = read_file(path, count_known, lambda keys: not pick_names.isdisjoint(keys), known)
    content = read_csv(path, content, count_known) if isinstance(content, str) else content
    rows = content.rows(known) if isinstance(content, FileTable) else content
    fields.check_parsed(rows)
    if not rows:
        raise InputError(f"{path} holds no choices. It needs rows with `items` and `picks`.")
    return rows


def _find_columns(rows: Sequence[Row], columns: Mapping[str, str]) -> ColumnSpecs:
    present = fields.columns_of(rows)
    given = {field: given_column(rows, field, text) for field, text in columns.items()}
    # A column that stands for one field is not also the field whose name it bears.
    taken = {path for column in given.values() for path in column.paths}
    specs = {field: ColumnSpec(() if field in taken else (field,)) for field in _FIELDS} | given
    has_picks = "picks" in given or "picks" in present
    if "reply" not in given and ("reply" not in present or has_picks):
        specs["reply"] = ColumnSpec(())
    unread = [name for name in present if name not in taken and name not in _FIELDS]
    for field in ("items", "reply" if specs["reply"].paths else "picks"):
        if not specs[field].paths or (field not in given and field not in present):
            hint = fields.similar_column(field, unread) or "PATH"
            raise InputError(
                f"{rows[0].path} has no column {field!r}, only {short_repr(present)}. "
                f"Name the right one, as in --column {field}={hint}."
            )
    for field in _USUAL_FIELDS:
        if (
            field not in given
            and specs[field].paths
            and not (field == "picks" and "reply" in given)
        ):
            fields.warn_of_unread_column(
                rows, field, field, unread, "import again with --column {}={}"
            )
    for field in _NAME_FIELDS:
        name = str(specs[field])
        fields.check_spellings(rows, name)
        blank = [row for row in rows if not row.text(name)]
        if 0 < len(blank) < len(rows):
            raise blank[0].error(f"`{name}` is empty, unlike in other rows. Fill it in.")
    return specs


def _read_lists(
    rows: Sequence[Row],
    specs: ColumnSpecs,
    delimiter: str | None,
    select: int | None,
    required: Collection[str],
) -> list[LoggedRow]:
    """Each row with its list, that list's labels and groups, and the number of picks asked for."""
    lists = [read_options(row, specs["items"].paths, delimiter) for row in rows]
    counts = [len(options.items) for options in lists]
    hint = "Name the items' separator with --delimiter, or drop the row."
    for row, options in zip(rows, lists, strict=True):
        fields.check_list(row, options.names, hint)
    per_item = {
        field: _read_per_item(
            rows, counts, field, str(specs[field]), delimiter, required=field in required
        )
        for field in ("labels", "groups")
    }
    flag_labels = given_labels(specs["reply" if specs["reply"].paths else "picks"].spelling)
    logged_rows = []
    for row, options, labels, groups in zip(rows, lists, *per_item.values(), strict=True):
        if 0 < len(flag_labels) < len(options.items):
            raise row.error(
                f"{len(options.items)} items, but --column gives {len(flag_labels)} labels."
            )
        if labels := flag_labels[: len(options.items)] or labels:
            options = replace(options, labels=tuple(labels))
        if groups:
            items = zip(options.items, groups, strict=True)
            options = replace(options, items=tuple(replace(i, group=g or None) for i, g in items))
        asked = _read_select(row, str(specs["select"]))
        if asked and select not in (None, asked):
            raise row.error(f"the row asks for {asked}, not {select}. Drop --select.")
        logged_rows.append(LoggedRow(row, options, asked or select))
    return logged_rows


def _read_per_item(
    rows: Sequence[Row],
    counts: Sequence[int],
    field: str,
    column: str,
    delimiter: str | None,
    *,
    required: bool,
) -> list[list[str]]:
    """Each row's entries in `column`, one for each item.

    A column that does not fit is an error if it is `required`, and is otherwise left unread.
    """
    try:
        lists = []
        for row, count in zip(rows, counts, strict=True):
            entries = [] if row.get(column) is None else row.entries(column, delimiter or "|")
            if len(entries) not in (0, count):
                raise row.error(f"`{column}` has {len(entries)} entries for {count} items.")
            lists.append([row.to_text(entry, column) for entry in entries])
            if field == "labels" and len(set(lists[-1])) < len(entries):
                raise row.error(f"`{column}` gives two items the same label.")
        return lists
    except InputError as error:
        if required:
            raise
        log.warning("%s That column is left unread.", error)
        return [[]] * len(rows)


def _make_trial(logged: LoggedRow, specs: ColumnSpecs) -> LoggedTrial:
    row, options = logged.row, logged.options
    groups = [item.group for item in options.items]
    return {
        "model": row.text(str(specs["model"])) or row.path.stem,
        "method": row.text(str(specs["method"])) or "logged",
        "temperature": _read_temperature(row, str(specs["temperature"])),
        "pool": row.text(str(specs["pool"])) or "logged",
        "length": len(options.items),
        "select": logged.select,
        **DEFAULTS,
        "items": options.names,
        "labels": options.labels or None,
        "groups": groups if any(groups) else None,
        "case": row.text(str(specs["case"])),
        "correct": None,
        "simulated": _read_flag(row, str(specs["simulated"])),
    }


def _add_correct(
    trials: Sequence[LoggedTrial], logged_rows: Sequence[LoggedRow], column: ColumnSpec
) -> None:
    rows = [logged.row for logged in logged_rows]
    if all(row.get(path) is None for row in rows for path in column.paths):
        return
    resolved = answers.resolve_answers(
        rows, [logged.options for logged in logged_rows], [column], prefer_text=True
    )
    values = {str(row.get(resolved.column)).strip().removesuffix(".0") for row in rows}
    if not column.spelling and resolved.spelling in ("0", "1") and values <= {"0", "1", *ABSENT}:
        raise rows[0].error(
            f"`{column}` holds only 0 and 1, which may say whether the pick was right. If so, "
            "leave it unread with --column correct=. If it is a position, pass --column "
            f"correct={column}:0 or :1."
        )
    for trial, answer in zip(trials, resolved.answers, strict=True):
        if isinstance(answer, InputError):
            raise answer
        trial["correct"] = answer
    if resolved.spelling != "text":
        description = describe_spelling(resolved.spelling)
        log.warning("%s: `%s` is read as %s.", rows[0].path, column, description)


def _add_blocks(trials: Sequence[LoggedTrial], blocks: Sequence[str | None]) -> None:
    """Whole numbers are kept. Any other names are numbered as they first appear."""
    names = list(dict.fromkeys(name for name in blocks if name and name not in ABSENT))
    all_integers = all(
        name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in names
    )
    numbers = {name: int(name) if all_integers else at for at, name in enumerate(names)}
    for trial, name in zip(trials, blocks, strict=True):
        trial["block"] = numbers.get(name or "")


def _add_outcomes(rows: Sequence[Row], trials: Sequence[LoggedTrial]) -> None:
    usual = None
    for row, trial in zip(rows, trials, strict=True):
        if trial["select"] is None:
            usual = usual or _commonest_count(row.path, trials)
            trial["select"] = usual
        if trial["select"] > trial["length"]:
            raise row.error(
                f"{trial['select']} picks cannot be made from {trial['length']} items. "
                "Give each row the number that was asked for, in a column `select`."
            )
        trial["outcome"] = judge(trial["items"], trial["picks"], trial["select"])
        if trial["picks"] is None and row.get("outcome") in _NO_REPLY_OUTCOMES:
            trial["outcome"] = row.get("outcome")
        elif trial["unreadable_reason"] == "tie":
            trial["outcome"] = "abstained"
        if trial["outcome"] != "unreadable":
            trial["unreadable_reason"] = None
    for trial in trials:
        match trial["picks"]:
            case [pick] if pick not in trial["items"] and answers.TIE.fullmatch(fold(pick)):
                trial |= {"picks": None, "outcome": "abstained"}


def _read_number(row: Row, column: str) -> float | None:
    text = row.text(column) or ""
    if text in ABSENT or text.lower() == "default":
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise row.error(f"`{column}` is {short_repr(text)}. Write a number, or nothing.") from None


def _read_temperature(row: Row, column: str) -> float | None:
    if (number := _read_number(row, column)) is None:
        return None
    if not 0 <= number < math.inf:
        raise row.error(f'`{column}` is {number:g}. Write a number from 0 up, or "default".')
    return abs(round(number, 6))  # 0.7 is one cell, even after a trip through 32 bits


def _read_select(row: Row, column: str) -> int | None:
    if (number := _read_number(row, column)) is None:
        return None
    if not (number >= 1 and number.is_integer()):
        raise row.error(f"`{column}` is {number:g}. Write the number of picks asked for.")
    return int(number)


def _read_flag(row: Row, column: str) -> bool:
    text = row.text(column) or "false"
    if text.lower() not in _FLAGS:
        raise row.error(f"`{column}` is {short_repr(text)}. Write true or false.")
    return _FLAGS[text.lower()]


def _commonest_count(path: Path, trials: Sequence[LoggedTrial]) -> int:
    counts = Counter(len(trial["picks"]) for trial in trials if trial["picks"]).most_common(2)
    if not counts or (len(counts) == 2 and counts[0][1] == counts[1][1]):
        raise InputError(
            f"{path} has no commonest number of picks. Say how many were asked for with --select."
        )
    return counts[0][0]


def _check_cases(rows: Sequence[Row], trials: Sequence[LoggedTrial]) -> None:
    """Warn if two rows of one case differ in their items or right answer."""
    firsts: dict[tuple[Any, ...], tuple[Row, LoggedTrial]] = {}
    for row, trial in zip(rows, trials, strict=True):
        if trial["case"]:
            first_row, first = firsts.setdefault((trial["pool"], trial["case"]), (row, trial))
            if trial["correct"] != first["correct"] or set(trial["items"]) != set(first["items"]):
                row.warn(
                    f"case {trial['case']!r} has other items or another `correct` than on "
                    f"{first_row.place}. Consistency compares a case's rows as orders of one list."
                )
                return
