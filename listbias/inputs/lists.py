"""A pool or cases, from a user's file or from a list given in code."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from listbias.errors import InputError, unknown
from listbias.inputs.build.cases import build_cases
from listbias.inputs.build.pins import pin_cases, pin_items
from listbias.inputs.build.pools import build_pool
from listbias.inputs.build.ratings import agreement_text
from listbias.inputs.guess import layout, long_table
from listbias.inputs.guess.attributes import guess_pool_attributes, parse_attributes
from listbias.inputs.guess.cases import guess_cases
from listbias.inputs.guess.layout import CASE_FIELDS, POOL_FIELDS
from listbias.inputs.guess.qrels import find_qrels
from listbias.inputs.read.files import read_file, rows_from_code
from listbias.inputs.read.tables import header_names
from listbias.inputs.rows import Row, check_parsed, column_key, fold, log
from listbias.records import Case, Item


@dataclass(frozen=True)
class Contents:
    entries: tuple[Item, ...] | tuple[Case, ...]
    question: str | None  # of a pool, where its rows have one


def read_list(
    source: Path | Sequence[Any],
    *,
    columns: Mapping[str, str] | None = None,
    items: Path | None = None,
    answers: Path | None = None,
    pinned: Sequence[str] = (),
    attributes: Sequence[str] = (),
) -> Contents:
    """The pool or the cases in `source`. Rows with a prompt and items of their own are cases.

    `columns` gives the path of a field, as in `{"prompt": "question.stem"}`. `items` is one list
    for every case, `answers` holds right answers by id or qrels, and `pinned` items keep their
    place. `attributes` are fields of the items, each as `NAME` or `NAME=FIELD`.
    """
    flags = {name.strip().lower(): text for name, text in (columns or {}).items()}
    wanted = parse_attributes(attributes)
    shared = _read_shared_list(items, wanted) if items else ()
    decisive = flags.keys() - {"group"}  # both a pool's item and a case may have a group
    as_cases = bool(shared or answers or decisive & {*CASE_FIELDS})
    for name in flags.keys() - {*CASE_FIELDS, *POOL_FIELDS}:
        raise unknown("field", name, CASE_FIELDS if as_cases else (*CASE_FIELDS, *POOL_FIELDS))
    rows, flags, is_table = _read_rows(source, flags, shared, as_cases)
    asked = [column_key(field) for field in wanted.values()]
    later = {f: flags[f] for f in ("correct", "raters") if answers and f in flags}  # in that file
    own = {field: text for field, text in flags.items() if field not in later}
    if not shared and (gathered := long_table.gather(rows, own, asked)):
        rows, flags, as_cases = gathered[0], gathered[1] | later, True
    for name in flags.keys() - CASE_FIELDS if as_cases else ():
        raise unknown("field", name, CASE_FIELDS)
    entries: tuple[Item, ...] | tuple[Case, ...]
    question = None
    if as_cases or "prompt" in flags or (not decisive and layout.are_cases(rows, is_table)):
        entries = cases = _read_cases(
            rows, flags, shared, answers, pinned, {} if shared else wanted
        )
        lists = [items for items, _ in groupby(case.items for case in cases)]
    else:
        fields = layout.guess_pool(rows, flags, is_table, asked)
        fields = guess_pool_attributes(rows, fields, wanted)
        entries = pool = pin_items(build_pool(rows, fields), pinned)
        lists = [pool]
        question = long_table.shared_question(rows, fields.paths())
    held = {fold(item.name) for items in lists for item in items if item.pinned}
    for name in pinned:
        if fold(name) not in held:
            log.warning("%s has no item %r, so --pinned has no effect on it.", rows[0].path, name)
    return Contents(entries, question)


def _read_rows(
    source: Path | Sequence[Any], flags: Mapping[str, str], shared: Sequence[Item], as_cases: bool
) -> tuple[list[Row], dict[str, str], bool]:
    """The rows, the flags that go with them, and whether they are a table's."""
    expected = layout.expected_list(flags, as_cases)
    raw = read_file(source, expected) if isinstance(source, Path) else rows_from_code(source)
    rows, flags = layout.named_rows(raw, flags, shared)
    if not rows:
        where = source if isinstance(source, Path) else "The list"
        raise InputError(f"{where} holds an empty list. Add at least two items, or one case.")
    return rows, flags, bool(header_names(raw))


def _read_shared_list(path: Path, attributes: Mapping[str, str]) -> tuple[Item, ...]:
    rows, flags, is_table = _read_rows(path, {}, (), as_cases=False)
    if {row.get("key") for row in rows} == set(map(str, range(len(rows)))):  # {"0": name, ...}
        rows, flags = sorted(rows, key=lambda row: int(row.get("key"))), {"item": "value"}
    fields = layout.guess_pool(rows, flags, is_table, map(column_key, attributes.values()))
    return build_pool(rows, guess_pool_attributes(rows, fields, attributes))


def _read_cases(
    rows: Sequence[Row],
    flags: Mapping[str, str],
    shared: tuple[Item, ...],
    answers: Path | None,
    pinned: Sequence[str],
    attributes: Mapping[str, str],
) -> tuple[Case, ...]:
    qrels = find_qrels(answers, flags) if answers else None
    answer_rows = _read_answers(answers) if answers and not qrels else []
    fields, answers_by_id = guess_cases(rows, flags, shared, answer_rows, qrels, attributes)
    built = build_cases(rows, fields, shared, answers_by_id, qrels)
    cases = pin_cases(rows[0].path, built, pinned)
    is_plain = fields["correct"].spelling in ("", "text") and fields["group"].path in ("", "group")
    if fields["raters"].paths or not (fields.native and is_plain):
        graded = sum(case.items[0].relevance is not None for case in cases)
        hint = " If there are any, name them with --column correct=PATH or --answers FILE."
        log.warning(
            f"{rows[0].path}: read {len(cases):,} cases. Their columns were taken as if you had "
            f"typed {fields.flags()}. "
            + _right_answers_text(cases)
            + (f" {graded:,} of the cases also grade each item's relevance." if graded else "")
            + (f" {agreement_text([c.ratings for c in cases])}" if fields["raters"].paths else "")
            + ("" if graded or any(case.correct for case in cases) else hint)
        )
    return cases


def _right_answers_text(cases: Sequence[Case]) -> str:
    counts = Counter(min(len(case.correct), 2) for case in cases)
    if len(counts) == 1:
        texts = "No case has a right answer.", "Each has one right answer."
        return (*texts, "Each has several right answers.")[next(iter(counts))]
    kinds = {1: "one right answer", 2: "several right answers", 0: "no right answer, or a tie"}
    parts = [
        f"{counts[kind]:,} {'has' if counts[kind] == 1 else 'have'} {words}"
        for kind, words in kinds.items()
        if counts[kind]
    ]
    return f"Of them, {', '.join(parts[:-1])} and {parts[-1]}."


def _read_answers(path: Path) -> list[Row]:
    rows = layout.named_answers(read_file(path, layout.ANSWERS))
    check_parsed(rows)
    if not rows:
        raise InputError(f"{path} holds no answers. Fill it in, or drop --answers.")
    return rows
