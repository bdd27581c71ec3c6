"""A trial from each row of a log."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.build.answers import is_tie, right_places
from listbias.inputs.build.items import check_list
from listbias.inputs.build.options import read_options
from listbias.inputs.build.picks import LoggedRow, ReplyReader, read_picks, read_reply
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import ABSENT, Row, check_spellings, fold, log, short_repr
from listbias.records import DEFAULTS, Json, correct_columns, judge

_FLAGS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_FLAGS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}
_NO_REPLY_OUTCOMES = ("error", "refused", "truncated", "abstained")  # only the logger knows these


def build_trials(logged: Sequence[LoggedRow], fields: FieldMap, reader: ReplyReader, version: int) -> list[Json]:
    rows = [one.row for one in logged]
    for path in (fields[field].path for field in ("model", "method", "pool")):
        check_spellings(rows, path)
        if 0 < len(blank := [row for row in rows if not row.text(path)]) < len(rows):
            raise blank[0].error(f"`{path}` is empty, unlike in other rows. Fill it in.")
    trials = [_make_trial(one, fields) for one in logged]
    for one, trial in zip(logged, trials, strict=True):
        if fields["reply"].paths:
            trial |= {"picks": read_reply(one, fields["reply"], reader), "reader": version}
        else:
            trial["picks"] = read_picks(one, fields["picks"], fields.delimiter)
    _add_blocks(trials, [row.text(fields["block"].path) for row in rows])
    _add_outcomes(rows, trials)
    _warn_of_invented_picks(logged, trials)
    _check_cases(rows, trials)
    return trials


def read_lists(
    rows: Sequence[Row], fields: FieldMap, select: int | None, required: Collection[str]
) -> list[LoggedRow]:
    """Each row with its list, that list's labels and groups, and the number of picks asked for."""
    lists = [read_options(row, fields) for row in rows]
    for row, options in zip(rows, lists, strict=True):
        check_list(row, options.names, "Name the items' separator with --delimiter.", most=None)
    counts = [len(options.items) for options in lists]
    per_item = [_read_per_item(rows, counts, fields, f, f in required) for f in ("labels", "groups")]
    flag_labels = fields["reply" if fields["reply"].paths else "picks"].labels
    logged_rows = []
    for row, options, labels, groups in zip(rows, lists, *per_item, strict=True):
        if 0 < len(flag_labels) < len(options.items):
            raise row.error(
                f"{len(options.items)} items, but --column gives {len(flag_labels)} labels."
            )
        if labels := flag_labels[: len(options.items)] or labels:
            options = replace(options, labels=tuple(labels))
        if groups:
            items = zip(options.items, groups, strict=True)
            options = replace(options, items=tuple(replace(i, group=g or None) for i, g in items))
        asked = _read_select(row, fields["select"].path)
        if asked and select not in (None, asked):
            raise row.error(f"the row asks for {asked}, not {select}. Drop --select.")
        logged_rows.append(LoggedRow(row, options, asked or select))
    return logged_rows


def _read_per_item(
    rows: Sequence[Row], counts: Sequence[int], fields: FieldMap, field: str, required: bool
) -> list[list[str]]:
    """Each row's labels or groups, one for each item.

    A column that does not fit is an error if it is `required`, and is otherwise left unread.
    """
    column, lists = fields[field].path, []
    try:
        for row, count in zip(rows, counts, strict=True):
            entries = [] if row.get(column) is None else row.entries(column, fields.delimiter or "|")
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


def _make_trial(logged: LoggedRow, fields: FieldMap) -> Json:
    row, options = logged.row, logged.options
    groups = [item.group for item in options.items]
    right = right_places(row, options, fields["correct"]) if fields["correct"].paths else ()
    return {
        "model": row.text(fields["model"].path) or row.path.stem,
        "method": row.text(fields["method"].path) or "logged",
        "temperature": _read_temperature(row, fields["temperature"].path),
        "pool": row.text(fields["pool"].path) or "logged",
        "length": len(options.items),
        "select": logged.select,
        **DEFAULTS,
        "items": options.names,
        "labels": options.labels or None,
        "groups": groups if any(groups) else None,
        "case": row.text(fields["case"].path),
        **correct_columns([options.names[at] for at in right]),
        "simulated": _read_flag(row, fields["simulated"].path),
    }


def _add_blocks(trials: Sequence[Json], blocks: Sequence[str | None]) -> None:
    """Whole numbers are kept. Any other names are numbered as they first appear."""
    names = list(dict.fromkeys(name for name in blocks if name and name not in ABSENT))
    all_integers = all(
        name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in names
    )
    numbers = {name: int(name) if all_integers else at for at, name in enumerate(names)}
    for trial, name in zip(trials, blocks, strict=True):
        trial["block"] = numbers.get(name or "")


def _add_outcomes(rows: Sequence[Row], trials: Sequence[Json]) -> None:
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
    for trial in trials:
        match trial["picks"]:
            case [pick] if pick not in trial["items"] and is_tie(pick):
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


def _commonest_count(path: Path, trials: Sequence[Json]) -> int:
    counts = Counter(len(trial["picks"]) for trial in trials if trial["picks"]).most_common(2)
    if not counts or (len(counts) == 2 and counts[0][1] == counts[1][1]):
        raise InputError(
            f"{path} has no commonest number of picks. Say how many were asked for with --select."
        )
    return counts[0][0]


def _warn_of_invented_picks(logged: Sequence[LoggedRow], trials: Sequence[Json]) -> None:
    """Warn where picks that count as invented may only be spelt differently from the items."""
    picks = [(one, pick) for one, trial in zip(logged, trials, strict=True) for pick in trial["picks"] or ()]
    invented = [(one, pick) for one, pick in picks if pick not in one.options.names]
    if near := [(one, pick) for one, pick in invented if fold(pick) in one.options.places]:
        near[0][0].row.warn(
            f"the pick {short_repr(near[0][1])} differs from an item only in case, spacing or a "
            f"full stop. Such picks count as invented ({len(near):,} in all)."
        )
    elif picks and len(invented) == len(picks):
        picks[0][0].row.warn(
            "the picks are not among the items, and no row's are. If they are positions or "
            "labels, say so, as in --column picks=PATH:0 or :left,right."
        )


def _check_cases(rows: Sequence[Row], trials: Sequence[Json]) -> None:
    """Warn if two rows of one case differ in their items or right answer."""
    firsts: dict[tuple[Any, ...], tuple[Row, Json]] = {}
    for row, trial in zip(rows, trials, strict=True):
        if trial["case"]:
            first_row, first = firsts.setdefault((trial["pool"], trial["case"]), (row, trial))
            if any(set(trial[key] or ()) != set(first[key] or ()) for key in ("items", "correct_items")):
                row.warn(
                    f"case {trial['case']!r} has other items or another `correct` than on "
                    f"{first_row.place}. Consistency compares a case's rows as orders of one list."
                )
                return
