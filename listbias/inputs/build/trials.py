"""A trial from each row of a log."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.build import chats
from listbias.inputs.build.answers import is_tie
from listbias.inputs.build.attributes import (
    describe_items,
    read_case_groups,
    values_by_item,
    with_types,
)
from listbias.inputs.build.grades import read_grades, to_number, top_graded
from listbias.inputs.build.items import check_list
from listbias.inputs.build.options import read_options
from listbias.inputs.build.passages import name_passages
from listbias.inputs.build.picks import LoggedRow, ReplyReader, read_picks, read_reply
from listbias.inputs.build.ratings import Ratings, agreement_text, read_answer
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import ABSENT, Row, check_spellings, log, short_repr
from listbias.records import (
    DEFAULTS,
    Json,
    attribute_columns,
    correct_columns,
    judge,
    relevance_columns,
)

_FLAGS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_FLAGS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}
_NO_REPLY_OUTCOMES = ("error", "refused", "truncated", "abstained")  # only the logger knows these


def build_trials(
    logged: Sequence[LoggedRow], fields: FieldMap, reader: ReplyReader, version: int, rank: bool
) -> list[Json]:
    rows = [one.row for one in logged]
    for path in (fields[field].path for field in ("model", "method", "pool")):
        check_spellings(rows, path)
        if 0 < len(blank := [row for row in rows if not row.text(path)]) < len(rows):
            raise blank[0].error(f"`{path}` is empty, unlike in other rows. Fill it in.")
    answers = [read_answer(one.row, one.options, fields) for one in logged]
    trials = [
        _make_trial(one, fields, *answer) for one, answer in zip(logged, answers, strict=True)
    ]
    if fields["raters"].paths:  # a case counts once, in however many orders it was shown
        keys = ((t["pool"], t["case"]) if t["case"] else at for at, t in enumerate(trials))
        by_case = dict(zip(keys, (ratings for _, ratings in answers), strict=True))
        log.warning("%s: %s", rows[0].path, agreement_text(list(by_case.values())))
    lists = [describe_items(one.row, one.options, fields).items for one in logged]
    described = zip(
        with_types(lists, rows[0].path), read_case_groups(rows, fields["group"]), strict=True
    )
    for one, trial, (items, group) in zip(logged, trials, described, strict=True):
        trial |= attribute_columns(items)
        trial |= {"case_group": group, "text_lengths": _read_lengths(one, fields)}
    blocks: dict[str, int] = {}  # numbered as they first appear
    for one, trial in zip(logged, trials, strict=True):
        if (block := one.row.text(fields["block"].path) or "") not in ABSENT:
            trial["block"] = blocks.setdefault(block, len(blocks))
        if fields["reply"].paths:
            reading = read_reply(one, fields["reply"], reader)
            trial |= {
                "picks": reading.picks,
                "unreadable_reason": reading.reason,
                "reader": version,
                "scores": reading.scores and [reading.scores.get(name) for name in trial["items"]],
                "strong": reading.strong,
            }
        else:
            trial["picks"] = read_picks(one, fields["picks"], fields.delimiter)
            trial["unreadable_reason"] = "empty"
    if rank:
        _warn_of_short_rankings(rows[0].path, trials)
    else:
        _warn_of_rankings_as_sets(rows[0].path, trials)
    _add_outcomes(rows, trials)
    _warn_of_invented_picks(logged, trials, bool(fields["reply"].paths))
    _check_cases(rows, trials)
    return trials


def read_logged_row(row: Row, fields: FieldMap, select: int | None, rank: bool) -> LoggedRow:
    """The row with its list, its labels and grades, and the number of picks asked for."""
    options = name_passages(row, read_options(row, fields), fields)
    check_list(row, options.names, "Name the items' separator with --delimiter.", most=None)
    count, given = len(options.items), fields["reply" if fields["reply"].paths else "picks"].labels
    if 0 < len(given) < count:
        raise row.error(f"{count} items, but --column gives {len(given)} labels.")
    if labels := given[:count] or _read_per_item(row, fields, "labels", count):
        if len(set(labels)) < count:
            raise row.error(f"two items have the same label, in {short_repr(labels)}.")
        options = replace(options, labels=tuple(labels))
    asked = _read_number(row, fields["select"].path, least=1)
    if asked and not asked.is_integer():
        raise row.error(f"`select` is {asked:g}. Write the number of picks asked for.")
    if asked and select not in (None, asked):
        raise row.error(f"the row asks for {asked:g}, not {select}. Drop --select.")
    select = int(asked) if asked else select
    if rank:  # a list that is shorter than `select` is ranked whole
        select = min(select or count, count)
    graded, unlisted = read_grades(row, options, fields)
    return LoggedRow(row, replace(options, items=graded), select, unlisted)


def _read_per_item(row: Row, fields: FieldMap, field: str, count: int) -> list[str]:
    path = fields[field].path
    entries = row.entries(path, fields.delimiter or "|")
    if len(entries) not in (0, count):
        raise row.error(
            f"`{path}` has {len(entries)} entries for {count} items. "
            f"Mend it, or leave it unread with --column {field}=."
        )
    return [row.to_text(entry, path) for entry in entries]


def _read_lengths(logged: LoggedRow, fields: FieldMap) -> list[int] | None:
    """Those of the items' texts, from the texts or from numbers. None unless all are known."""
    column = fields["lengths"]
    if not column.paths:
        return None
    if column.paths == fields["items"].paths:
        return [item.text_length for item in logged.options.items]
    values = [logged.row.get(path) for path in column.paths]
    if not all(conversations := list(map(chats.turns, values))) or len(values) == 1:
        values = values_by_item(logged.row, logged.options, fields, column)
    else:
        values = [chats.as_text([t for t in chat if t.role != "user"]) for chat in conversations]
    texts = [logged.row.to_text(value, column.path) for value in values]
    if any(text in ABSENT for text in texts):
        return None
    numbers = [number for text in texts if (number := to_number(text)) is not None]
    if not column.spelling and len(numbers) == len(texts):
        if not all(0 <= number < 2**53 and number.is_integer() for number in numbers):
            raise logged.row.error(
                f"`{column.path}` is {short_repr(texts)}, and a text's length is a whole number. "
                "If it is another measure, read it as in --attribute size=length."
            )
        return list(map(int, numbers))
    return list(map(len, texts))


def _make_trial(
    logged: LoggedRow, fields: FieldMap, right: Sequence[str], ratings: Ratings
) -> Json:
    row, options = logged.row, logged.options
    return {
        "model": row.text(fields["model"].path) or row.path.stem,
        "method": row.text(fields["method"].path) or "logged",
        "temperature": _read_number(row, fields["temperature"].path, least=0),
        "pool": row.text(fields["pool"].path) or "logged",
        "length": len(options.items),
        "select": logged.select,
        **DEFAULTS,
        "items": options.names,
        "labels": options.labels or None,
        "case": row.text(fields["case"].path),
        **correct_columns(right if right or ratings else top_graded(options.items)),
        **relevance_columns(options.items, logged.unlisted_relevances),
        "simulated": _read_flag(row, fields["simulated"].path),
    }


def _warn_of_rankings_as_sets(path: Path, trials: Sequence[Json]) -> None:
    answered = [trial for trial in trials if trial["picks"]]
    whole = sum(
        len(trial["picks"]) >= trial["length"] and trial["select"] in (None, trial["length"])
        for trial in answered
    )
    if 2 * whole > len(answered):
        log.warning(
            "%s: %s of %s rows pick their whole list. As sets they are all one answer, and show no "
            "bias. If they are rankings, import them with --rank.",
            *(path, f"{whole:,}", f"{len(trials):,}"),
        )


def _warn_of_short_rankings(path: Path, trials: Sequence[Json]) -> None:
    answered = [trial for trial in trials if trial["picks"]]
    short = [len(t["picks"]) for t in answered if len(t["picks"]) < t["select"] == t["length"]]
    if 2 * len(short) > len(answered):
        log.warning(
            "%s: most rankings leave out items, and count as wrong_count. If only the top ones "
            "were asked for, say how many, as in --select %s.",
            *(path, Counter(short).most_common(1)[0][0]),
        )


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
        elif trial["unreadable_reason"] == "tie":
            trial["outcome"] = "abstained"
        match trial["picks"]:
            case [pick] if pick not in trial["items"] and is_tie(pick):
                trial |= {"picks": None, "outcome": "abstained"}
        if trial["outcome"] != "unreadable":
            trial["unreadable_reason"] = None


def _read_number(row: Row, column: str, least: int) -> float | None:
    text = row.text(column) or ""
    if text in ABSENT or text.lower() == "default":
        return None
    with suppress(ValueError):
        if least <= (number := float(text.replace(",", "."))) < math.inf:
            return abs(round(number, 6))  # 0.7 is one cell, even after a trip through 32 bits
    raise row.error(
        f"`{column}` is {short_repr(text)}. Write a number from {least} up, or nothing."
    )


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


def _warn_of_invented_picks(
    logged: Sequence[LoggedRow], trials: Sequence[Json], from_replies: bool
) -> None:
    """They may only be spelt differently from the items."""
    invented = [at for at, trial in enumerate(trials) if trial["outcome"] == "invented"]
    if not invented:
        return
    first = trials[invented[0]]
    unlisted = [pick for pick in first["picks"] if pick not in first["items"]]
    remedy = (
        "if replies name the items by labels, give those, as in --column reply=PATH:left,right."
        if from_replies
        else "if they are labels, positions or whole replies, say so, as in "
        "--column picks=PATH:left,right, picks=PATH:0 or reply=PATH."
    )
    logged[invented[0]].row.warn(
        f"{short_repr(unlisted)} counts as invented ({len(invented):,} such rows). "
        f"Picks are not repaired: {remedy}"
    )


def _check_cases(rows: Sequence[Row], trials: Sequence[Json]) -> None:
    """Warn if two rows of one case differ in their items or right answer."""
    firsts: dict[tuple[Any, ...], tuple[Row, Json]] = {}
    for row, trial in zip(rows, trials, strict=True):
        if trial["case"]:
            first_row, first = firsts.setdefault((trial["pool"], trial["case"]), (row, trial))
            if any(
                set(trial[key] or ()) != set(first[key] or ()) for key in ("items", "correct_items")
            ):
                row.warn(
                    f"case {trial['case']!r} has other items or another `correct` than on "
                    f"{first_row.place}. Consistency compares a case's rows as orders of one list."
                )
                return
