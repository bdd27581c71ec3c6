"""Choices that another system logged, read as trials."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError, unknown
from listbias.inputs import answers, fields, picks
from listbias.inputs.columns import Column, described, given_column, given_labels, top_names
from listbias.inputs.fields import ABSENT, Row, brief, fold, log
from listbias.inputs.options import read_options
from listbias.inputs.picks import Shown
from listbias.inputs.rows import read_file
from listbias.inputs.tables import Table, read_csv
from listbias.records import DEFAULTS, judge

_NAMING = ("model", "method", "pool")
_USUAL = ("items", "picks", *_NAMING, "temperature", "select", "case", "correct", "simulated")
_FIELDS = (*_USUAL, "reply", "labels", "block", "groups")
_FLAGS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_FLAGS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}
_NO_REPLY = ("error", "refused", "truncated", "abstained")  # only the logger can know these

Columns = Mapping[str, Column]  # where each field is; without a path where it is not read
Trial = dict[str, Any]


def read_log(
    path: Path,
    columns: Mapping[str, str],
    delimiter: str | None,
    select: int | None,
    reader: picks.Reader,
    version: int,
) -> tuple[list[Trial], dict[str, str]]:
    """A trial for each row, and the column of each field. `reader` reads whole replies."""
    for field in columns.keys() - _FIELDS:
        raise unknown("field", field, _FIELDS)
    rows = _rows(path, columns)
    where = _columns(rows, columns)
    mark = delimiter
    if not mark and len(where["items"].paths) == 1:
        mark = fields.list_delimiter(rows, str(where["items"]), "Choose with --delimiter.")
    shown = _shown(rows, where, mark, select, required=columns.keys())
    trials = [_trial(one, where) for one in shown]
    _add_correct(trials, shown, where["correct"])
    _add_blocks(trials, [row.text(str(where["block"])) for row in rows])

    if where["reply"].paths or picks.are_replies(shown, where["picks"], delimiter, reader):
        column = where["reply"] if where["reply"].paths else where["picks"]
        picked, read_by = picks.read_replies(shown, column, reader), version
    else:
        mark = delimiter or picks.picks_delimiter(shown, where["picks"]) or mark
        picked, read_by = picks.read_picks(shown, where["picks"], mark), None
    for trial, chosen in zip(trials, picked, strict=True):
        trial |= {"picks": chosen, "reader": read_by}
    _add_outcomes(rows, trials)
    _check_cases(rows, trials)
    # Trial ids rest on these names, so an optional field that is not read is left out.
    names = {field: str(where[field]) for field in _FIELDS if field in _USUAL or field in columns}
    return trials, names | {f: columns[f] for f in columns if where[f].spelling}


def _rows(path: Path, columns: Mapping[str, str]) -> list[Row]:
    tops = {field: top_names(columns.get(field, field)) for field in _FIELDS}
    known, chosen = set().union(*tops.values()), tops["picks"] | tops["reply"]

    def hits(names: set[str]) -> int:
        return len(names & known)

    found = read_file(path, hits, lambda keys: not chosen.isdisjoint(keys), known)
    found = read_csv(path, found, hits) if isinstance(found, str) else found
    rows = found.rows(known) if isinstance(found, Table) else found
    fields.check_parsed(rows)
    if not rows:
        raise InputError(f"{path} holds no choices. It needs rows with `items` and `picks`.")
    return rows


def _columns(rows: Sequence[Row], columns: Mapping[str, str]) -> Columns:
    present = fields.columns_of(rows)
    given = {field: given_column(rows, field, text) for field, text in columns.items()}
    # A column that stands for one field is not also the field whose name it bears.
    taken = {path for column in given.values() for path in column.paths}
    where = {field: Column(() if field in taken else (field,)) for field in _FIELDS} | given
    if "reply" not in given and ("reply" not in present or {"picks"} & {*given, *present}):
        where["reply"] = Column(())
    unread = [name for name in present if name not in taken and name not in _FIELDS]
    for field in ("items", "reply" if where["reply"].paths else "picks"):
        if not where[field].paths or (field not in given and field not in present):
            hint = fields.near_miss(field, unread) or "PATH"
            raise InputError(
                f"{rows[0].path} has no column {field!r}, only {brief(present)}. "
                f"Name the right one, as in --column {field}={hint}."
            )
    for field in _USUAL:
        if (
            field not in given
            and where[field].paths
            and not (field == "picks" and "reply" in given)
        ):
            fields.point_out(rows, field, field, unread, "import again with --column {}={}")
    for field in _NAMING:
        fields.check_spellings(rows, name := str(where[field]))
        blank = [row for row in rows if not row.text(name)]
        if 0 < len(blank) < len(rows):
            raise blank[0].error(f"`{name}` is empty, unlike in other rows. Fill it in.")
    return where


def _shown(
    rows: Sequence[Row],
    where: Columns,
    delimiter: str | None,
    select: int | None,
    required: Collection[str],
) -> list[Shown]:
    lists = [read_options(row, where["items"].paths, delimiter) for row in rows]
    counts = [len(options.items) for options in lists]
    remedy = "Name the items' separator with --delimiter, or drop the row."
    for row, options in zip(rows, lists, strict=True):
        fields.check_list(row, options.names, remedy)
    beside = {
        field: _beside(
            rows, counts, field, str(where[field]), delimiter, required=field in required
        )
        for field in ("labels", "groups")
    }
    fixed = given_labels(where["reply" if where["reply"].paths else "picks"].spelling)
    shown = []
    for row, options, labels, groups in zip(rows, lists, *beside.values(), strict=True):
        if 0 < len(fixed) < len(options.items):
            raise row.error(f"{len(options.items)} items, but --column gives {len(fixed)} labels.")
        if labels := fixed[: len(options.items)] or labels:
            options = replace(options, labels=tuple(labels))
        if groups:
            items = zip(options.items, groups, strict=True)
            options = replace(options, items=tuple(replace(i, group=g or None) for i, g in items))
        asked = _select(row, str(where["select"]))
        if asked and select not in (None, asked):
            raise row.error(f"the row asks for {asked}, not {select}. Drop --select.")
        shown.append(Shown(row, options, asked or select))
    return shown


def _beside(
    rows: Sequence[Row],
    counts: Sequence[int],
    field: str,
    column: str,
    mark: str | None,
    *,
    required: bool,
) -> list[list[str]]:
    """An entry for each item. Unless the user named it, the column may hold something else."""
    try:
        lists = []
        for row, count in zip(rows, counts, strict=True):
            entries = [] if row.get(column) is None else row.entries(column, mark or "|")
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


def _trial(one: Shown, where: Columns) -> Trial:
    row, options = one.row, one.options
    groups = [item.group for item in options.items]
    return {
        "model": row.text(str(where["model"])) or row.path.stem,
        "method": row.text(str(where["method"])) or "logged",
        "temperature": _temperature(row, str(where["temperature"])),
        "pool": row.text(str(where["pool"])) or "logged",
        "length": len(options.items),
        "select": one.select,
        **DEFAULTS,
        "items": options.names,
        "labels": options.labels or None,
        "groups": groups if any(groups) else None,
        "case": row.text(str(where["case"])),
        "correct": None,
        "simulated": _flag(row, str(where["simulated"])),
    }


def _add_correct(trials: Sequence[Trial], shown: Sequence[Shown], column: Column) -> None:
    rows = [one.row for one in shown]
    if all(row.get(path) is None for row in rows for path in column.paths):
        return
    found = answers.settle(rows, [one.options for one in shown], [column], by_text=True)
    values = {str(row.get(found.column)).strip().removesuffix(".0") for row in rows}
    if not column.spelling and found.spelling in ("0", "1") and values <= {"0", "1", *ABSENT}:
        raise rows[0].error(
            f"`{column}` holds only 0 and 1, which may say whether the pick was right. If so, "
            "leave it unread with --column correct=. If it is a position, pass --column "
            f"correct={column}:0 or :1."
        )
    for trial, answer in zip(trials, found.answers, strict=True):
        if isinstance(answer, InputError):
            raise answer
        trial["correct"] = answer
    if found.spelling != "text":
        way = described(found.spelling)
        log.warning("%s: `%s` is read as %s.", rows[0].path, column, way)


def _add_blocks(trials: Sequence[Trial], blocks: Sequence[str | None]) -> None:
    """Whole numbers are kept. Any other names are numbered as they first appear."""
    names = list(dict.fromkeys(name for name in blocks if name and name not in ABSENT))
    whole = all(name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in names)
    numbers = {name: int(name) if whole else at for at, name in enumerate(names)}
    for trial, name in zip(trials, blocks, strict=True):
        trial["block"] = numbers.get(name or "")


def _add_outcomes(rows: Sequence[Row], trials: Sequence[Trial]) -> None:
    usual = None
    for row, trial in zip(rows, trials, strict=True):
        if trial["select"] is None:
            trial["select"] = usual = usual or _commonest_count(row.path, trials)
        if trial["select"] > trial["length"]:
            raise row.error(
                f"{trial['select']} picks cannot be made from {trial['length']} items. "
                "Give each row the number that was asked for, in a column `select`."
            )
        trial["outcome"] = judge(trial["items"], trial["picks"], trial["select"])
        if trial["picks"] is None and row.get("outcome") in _NO_REPLY:
            trial["outcome"] = row.get("outcome")
    for trial in trials:
        match trial["picks"]:
            case [pick] if pick not in trial["items"] and answers.TIE.fullmatch(fold(pick)):
                trial |= {"picks": None, "outcome": "abstained"}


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
