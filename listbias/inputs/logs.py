"""Choices that another system logged, read as trials."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from listbias.errors import InputError, unknown
from listbias.inputs import fields
from listbias.inputs.fields import ABSENT, Row, brief, column_key
from listbias.inputs.lists import read_item
from listbias.inputs.rows import read_file
from listbias.inputs.tables import Table, read_csv
from listbias.records import DEFAULTS, judge

_LABELS = ("model", "method", "pool")
_FIELDS = ("items", "picks", *_LABELS, "temperature", "select", "case", "correct", "simulated")
_FLAGS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_FLAGS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}
_POSITION = re.compile(r"\d+(\.0)?|[A-Za-z]")
_NO_REPLY = ("error", "refused", "truncated")  # outcomes that only the logger can know

Names = Mapping[str, str]  # the column that holds each field; "" where none is to be read
Trial = dict[str, Any]


def read_log(
    path: Path, columns: Names, delimiter: str | None, select: int | None
) -> tuple[list[Trial], Names]:
    """A trial for each row, and the columns that they were read from."""
    for field in columns:
        if field not in _FIELDS:
            raise unknown("field", field, _FIELDS)
    renamed = {field: column_key(name) for field, name in columns.items()}
    # A column that stands for one field is not also the field whose name it bears.
    names = {field: "" if field in renamed.values() else field for field in _FIELDS} | renamed
    known = set(names.values()) - {""}
    found = read_file(path, known, lambda keys: names["picks"] in keys, known)
    found = read_csv(path, found, known) if isinstance(found, str) else found
    rows = found.rows(known) if isinstance(found, Table) else found
    if not rows:
        raise InputError(f"{path} holds no choices. It needs rows with `items` and `picks`.")
    _check_columns(rows, names, [field for field in renamed if renamed[field]])
    return _trials(rows, names, delimiter, select), names


def _check_columns(rows: Sequence[Row], names: Names, renamed: Sequence[str]) -> None:
    present = fields.columns_of(rows)
    unread = [column for column in present if column not in names.values()]
    for field in ("items", "picks", *renamed):
        if names[field] not in present:
            hint = fields.near_miss(names[field] or field, unread) or "NAME"
            raise InputError(
                f"{rows[0].path} has no column {names[field] or field!r}, only "
                f"{brief(present)}. Name the right one, as in --column {field}={hint}."
            )
    for field, name in names.items():
        if name:
            fields.point_out(rows, field, name, unread, "import again with --column {}={}")
    for field in _LABELS:
        fields.check_spellings(rows, names[field])
        blank = [row for row in rows if not row.text(names[field])]
        if 0 < len(blank) < len(rows):
            raise blank[0].error(f"`{names[field]}` is empty, unlike in other rows. Fill it in.")


def _trials(
    rows: Sequence[Row], names: Names, delimiter: str | None, select: int | None
) -> list[Trial]:
    mark = delimiter or fields.list_delimiter(rows, names["items"], "Choose with --delimiter.")
    trials = [_trial(row, names, mark) for row in rows]
    mark = delimiter or _picks_delimiter(rows, trials, names["picks"]) or mark
    for row, trial in zip(rows, trials, strict=True):
        trial["picks"] = _picks(row, names["picks"], trial["items"], mark)
    _check_picks(rows, trials)
    _check_cases(rows, trials)
    usual = select
    for row, trial in zip(rows, trials, strict=True):
        if trial["select"] is None:
            trial["select"] = usual = usual or _commonest_count(row.path, trials)
        elif select not in (None, trial["select"]):
            raise row.error(f"the row asks for {trial['select']}, not {select}. Drop --select.")
        if trial["select"] > trial["length"]:
            raise row.error(
                f"{trial['select']} picks cannot be made from {trial['length']} items. "
                "Give each row the number that was asked for, in a column `select`."
            )
        logged = row.values.get("outcome")
        lost = trial["picks"] is None and logged in _NO_REPLY
        trial["outcome"] = (
            logged if lost else judge(trial["items"], trial["picks"], trial["select"])
        )
    return trials


def _trial(row: Row, names: Names, delimiter: str | None) -> Trial:
    items = _names(row, names["items"], delimiter)
    fields.check_list(row, items, "Name the items' separator with --delimiter, or drop the row.")
    unread = " To leave the column unread, pass --column correct=."
    return {
        "model": row.text(names["model"]) or row.path.stem,
        "method": row.text(names["method"]) or "logged",
        "temperature": _temperature(row, names["temperature"]),
        "pool": row.text(names["pool"]) or "logged",
        "length": len(items),
        "select": _select(row, names["select"]),
        **DEFAULTS,
        "items": items,
        "case": row.text(names["case"]),
        "correct": fields.correct_item(row, names["correct"], items, unread),
        "simulated": _flag(row, names["simulated"]),
    }


def _names(row: Row, column: str, delimiter: str | None) -> list[str]:
    return [
        read_item(row, entry).name if isinstance(entry, dict) else row.to_text(entry, column)
        for entry in row.entries(column, delimiter)
    ]


def _picks(row: Row, column: str, items: list[str], delimiter: str | None) -> list[str] | None:
    value = row.values.get(column)
    if isinstance(value, dict):
        return [read_item(row, value).name]
    if not isinstance(value, list):
        text = row.to_text(value, column)
        if text in items:
            return [text]
        if text in ABSENT:
            return None
    return _names(row, column, delimiter)


def _picks_delimiter(rows: Sequence[Row], trials: Sequence[Trial], column: str) -> str | None:
    """The mark that most often splits a text of picks into the row's own items."""
    counts = Counter(
        mark
        for row, trial in zip(rows, trials, strict=True)
        if isinstance(text := row.values.get(column), str) and text.strip() not in trial["items"]
        for mark in fields.DELIMITERS
        if mark in text and not set(fields.split(text, mark)).isdisjoint(trial["items"])
    )
    return max(counts, key=counts.__getitem__, default=None)


def _number(row: Row, column: str) -> float | None:
    text = row.text(column) or ""
    if text in ABSENT or text.lower() == "default":
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise row.error(f"`{column}` is {brief(text)}. Write a number, or nothing.") from None


def _temperature(row: Row, column: str) -> float | None:
    if (number := _number(row, column)) is None:
        return None
    if not 0 <= number < math.inf:
        raise row.error(f'`{column}` is {number:g}. Write a number from 0 up, or "default".')
    return abs(round(number, 6))  # 0.7 is one cell, even after a trip through 32 bits


def _select(row: Row, column: str) -> int | None:
    if (number := _number(row, column)) is None:
        return None
    if not (number >= 1 and number.is_integer()):
        raise row.error(f"`{column}` is {number:g}. Write the number of picks asked for.")
    return int(number)


def _flag(row: Row, column: str) -> bool:
    text = row.text(column) or "false"
    if text.lower() not in _FLAGS:
        raise row.error(f"`{column}` is {brief(text)}. Write true or false.")
    return _FLAGS[text.lower()]


def _commonest_count(path: Path, trials: Sequence[Trial]) -> int:
    counts = Counter(len(trial["picks"]) for trial in trials if trial["picks"]).most_common(2)
    if not counts or (len(counts) == 2 and counts[0][1] == counts[1][1]):
        raise InputError(
            f"{path} has no commonest number of picks. Say how many were asked for with --select."
        )
    return counts[0][0]


def _check_picks(rows: Sequence[Row], trials: Sequence[Trial]) -> None:
    """Tell a log that spells its picks in another way from a model that invents them."""
    picked = [(row, trial) for row, trial in zip(rows, trials, strict=True) if trial["picks"]]
    if picked and all(set(trial["picks"]).isdisjoint(trial["items"]) for _, trial in picked):
        row, trial = picked[0]
        message = (
            f"the picks {brief(trial['picks'])} are not among {brief(trial['items'])}, and no "
            "row's are. Log each pick as its list spells it, not as a position or a letter."
        )
        by_position = [all(map(_POSITION.fullmatch, trial[key])) for key in ("picks", "items")]
        if by_position == [True, False]:
            raise row.error(message)
        row.warn(message)
    near = [
        (row, pick)
        for row, trial in picked
        for pick in trial["picks"]
        if pick not in trial["items"] and fields.fold(pick) in map(fields.fold, trial["items"])
    ]
    if near:
        row, pick = near[0]
        row.warn(
            f"the pick {brief(pick)} differs from an item only in case, spacing or a full stop. "
            f"Such picks count as invented ({len(near):,} in all)."
        )


def _check_cases(rows: Sequence[Row], trials: Sequence[Trial]) -> None:
    firsts: dict[tuple[Any, ...], tuple[Row, Trial]] = {}
    for row, trial in zip(rows, trials, strict=True):
        if trial["case"]:
            there, first = firsts.setdefault((trial["pool"], trial["case"]), (row, trial))
            if trial["correct"] != first["correct"] or set(trial["items"]) != set(first["items"]):
                row.warn(
                    f"case {trial['case']!r} has other items or another `correct` than on "
                    f"{there.place}. Consistency compares a case's rows as orders of one list."
                )
                return
