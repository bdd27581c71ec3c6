"""A case from each row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from listbias.errors import InputError
from listbias.inputs import labelled
from listbias.inputs.build import chats, grades
from listbias.inputs.build.attributes import describe_items, read_case_groups, with_types
from listbias.inputs.build.grades import Qrels
from listbias.inputs.build.items import check_list, with_json_schema
from listbias.inputs.build.options import ItemList, from_labelled, read_options
from listbias.inputs.build.passages import name_passages, read_doc_ids
from listbias.inputs.build.ratings import Ratings, read_answer
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import Row, check_parsed, fold, index_rows, log
from listbias.records import Case, Item

MAX_SKIPPED_SHARE = 0.05  # more bad rows than this suggest that the file is misunderstood
_AROUND_LABEL = re.compile(r"^(option|choice|answer) ?|[][()]")
ARRAY_HINT = 'Write the items as a JSON array, like ["a", "b"].'


@dataclass(frozen=True, slots=True)
class Question:
    """A row, read but for its right answer."""

    row: Row
    id: str
    prompt: str
    options: ItemList


Faults = list[tuple[Row, InputError]]


def case_ids(rows: Sequence[Row], paths: Sequence[str]) -> list[str]:
    """Each row's id, or else its number."""
    return [
        "-".join(filter(None, map(row.text, paths))) or str(at) for at, row in enumerate(rows, 1)
    ]


def read_questions(
    rows: Sequence[Row], fields: FieldMap, shared: tuple[Item, ...]
) -> tuple[list[Question], Faults]:
    """`shared` is one list of items for all the rows."""
    questions, faults, paths = [], Faults(), fields["items"].paths
    is_in_prompt = fields["items"].path in fields["prompt"].paths
    options, last_cells = ItemList(tuple(map(with_json_schema, shared))), None
    for case_id, row in index_rows(rows, case_ids(rows, fields["id"].paths), "the id ").items():
        try:
            check_parsed([row])
            cells = [row.get(path) for path in paths]
            # Rows that repeat a column's list share one copy of it.
            if paths and not is_in_prompt and (len(paths) > 1 or cells != last_cells):
                options, last_cells = read_options(row, fields), cells
                if not fields.native:
                    options = replace(options, items=tuple(map(with_json_schema, options.items)))
            named = name_passages(row, options, fields) if paths and not is_in_prompt else options
            prompt, cut_options = _cut_list(row, named.opening or _read_prompt(row, fields), named)
            if is_in_prompt and not cut_options.items:
                raise row.error(f"`{paths[0]}` lists no options, as in A. pear B. leek.")
            if paths and not fields.native and cut_options is named and _are_letters(named):
                raise row.error("the items are only letters, and the prompt lists no options.")
            if not prompt.strip():
                raise row.error("the case has no `prompt`. Add one, or remove the row.")
            questions.append(Question(row, case_id, prompt, cut_options))
        except InputError as error:
            faults.append((row, error))
    return questions, faults


def _are_letters(options: ItemList) -> bool:
    letters = [name.strip("().") for name in options.names]
    return bool(letters) and letters == list(ascii_uppercase[: len(letters)])


def _cut_list(row: Row, prompt: str, options: ItemList) -> tuple[str, ItemList]:
    """Take the options out of a prompt that lists them, where no shuffling would reach them."""
    if not options.items and (only := labelled.find_list(prompt)):
        return only.cut(), from_labelled(row, only)
    for listed in reversed(labelled.find_lists(prompt)):
        names, entries = list(map(fold, options.names)), list(map(fold, listed.entries))
        if [_AROUND_LABEL.sub("", name) for name in names] == list(map(fold, listed.labels)):
            return listed.cut(), replace(from_labelled(row, listed), marked=options.marked)
        if sorted(entries) == sorted(names):
            labels = tuple(listed.labels[entries.index(name)] for name in names)
            return listed.cut(), replace(options, labels=options.labels or labels)
        if entries[:-1] == names[:-1] and entries[-1].startswith(names[-1]):  # text follows inline
            last = listed.spans[-1][0]
            spans = (*listed.spans[:-1], (last, last + len(options.names[-1])))
            return replace(listed, spans=spans).cut(), options
    return prompt, options


def as_lines(value: Any) -> str:
    """A passage given in parts, such as sentences, or objects with a speaker and a text."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(as_lines, value)))
    if isinstance(value, dict):
        return ": ".join(filter(None, map(as_lines, value.values())))
    return "" if value is None else str(value)


def _read_prompt(row: Row, fields: FieldMap) -> str:
    parts = []
    for path in fields["prompt"].paths:
        value = row.get(path)
        if not (fields.native and isinstance(value, str)) and (chat := chats.turns(value)):
            parts.append(chats.as_text(chats.question(chat)))
        elif isinstance(value, list):
            parts.append(as_lines(value))
        elif text := row.text(path):
            parts.append(value if fields.verbatim and isinstance(value, str) else text)
    return "\n\n".join(filter(None, parts))


def build_cases(
    rows: Sequence[Row],
    fields: FieldMap,
    shared: tuple[Item, ...],
    answers: Mapping[str, Row] | None,
    qrels: Qrels | None = None,
) -> list[Case]:
    """The cases, without a few bad rows. `answers` has the rows of another file, by a case's id."""
    questions, faults = read_questions(rows, fields, shared)
    # Sets of tool calls hold many cases with one tool: those are valid, but offer no choice.
    choices = [
        q for q in questions if len(q.options.items) != 1 or not q.options.items[0].description
    ]
    if not fields.native and 0 < len(choices) < len(questions):
        skipped = f"{len(questions) - len(choices):,}"
        log.warning(
            "%s: a case with one tool offers no choice. Skipped: %s.", rows[0].path, skipped
        )
        questions = choices
    cases, doc_ids, case_rows = [], {}, []
    for question in questions:
        try:
            check_list(question.row, question.options.names, ARRAY_HINT if fields.native else "")
            options = describe_items(question.row, question.options, fields)
            if qrels:
                ids = doc_ids[question.id] = read_doc_ids(question.row, options, fields)
                judged = qrels.by_query.get(question.id, {})
                graded = grades.apply_grades(options.items, ids, judged)
            else:
                graded = grades.read_grades(question.row, options, fields)
            correct, ratings = _read_answer(question, fields, answers)
            case = Case(question.id, question.prompt, options.items, correct, ratings=ratings)
            cases.append(grades.with_grades(case, graded))
            case_rows.append(question.row)
        except InputError as error:
            faults.append((question.row, error))
    if faults:
        total, first = len(cases) + len(faults), faults[0][1]
        share = f"{len(faults):,} of {total:,} rows"
        if len(faults) > MAX_SKIPPED_SHARE * total:
            raise InputError(f"{first} In all, {share} cannot be read: too many to skip.")
        places = ", ".join(row.place for row, _ in faults[:10]) + (", ..." if faults[10:] else "")
        log.warning("Skipped %s (%s). The first: %s", share, places, first)
    if qrels:
        grades.check_matches(qrels, doc_ids)
    if not shared:
        lists = with_types([case.items for case in cases], rows[0].path)
        cases = [replace(case, items=items) for case, items in zip(cases, lists, strict=True)]
    groups = read_case_groups(case_rows, fields["group"])
    return [replace(case, group=group) for case, group in zip(cases, groups, strict=True)]


def _read_answer(
    question: Question, fields: FieldMap, answers: Mapping[str, Row] | None
) -> tuple[tuple[str, ...], Ratings]:
    """The right items, and any votes that they rest on."""
    row, options = question.row, question.options
    if answers is not None:
        if question.id not in answers:
            raise row.error(f"--answers has no answer for the id {question.id!r}.")
        row = answers[question.id]
    elif fields["correct"].paths and fields["correct"].paths == fields["items"].paths:
        # The list marks its right items.
        marked = options.marked if len(options.marked) < len(options.items) else ()
        return tuple(options.names[at] for at in marked), ()
    return read_answer(row, options, fields)
