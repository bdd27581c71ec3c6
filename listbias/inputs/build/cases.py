"""A case from each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from listbias.errors import InputError
from listbias.inputs import labelled
from listbias.inputs.build import chats
from listbias.inputs.build.answers import right_places
from listbias.inputs.build.items import check_list, with_json_schema
from listbias.inputs.build.options import ItemList, from_labelled, read_options
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import Row, fold, log
from listbias.records import Case, Item

MAX_SKIPPED_SHARE = 0.05  # more bad rows than this suggest that the file is misunderstood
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
    return ["-".join(filter(None, map(row.text, paths))) or str(at) for at, row in enumerate(rows, 1)]


def read_questions(
    rows: Sequence[Row], fields: FieldMap, shared: tuple[Item, ...]
) -> tuple[list[Question], Faults]:
    """`shared` is one list of items for all the rows."""
    questions, faults = [], Faults()
    paths, first_with_id = fields["items"].paths, dict[str, Row]()
    options, source = ItemList(tuple(map(with_json_schema, shared))), None
    for row, case_id in zip(rows, case_ids(rows, fields["id"].paths), strict=True):
        if (first := first_with_id.setdefault(case_id, row)) is not row:
            raise row.error(f"the id {case_id!r} repeats {first.place}. Give each case its own.")
        try:
            if row.fault:
                raise row.fault
            # Rows that repeat a list share one copy of it.
            if paths and not _is_in_prompt(fields) and (len(paths) > 1 or [row.get(paths[0])] != source):
                options, source = read_options(row, fields), [row.get(paths[0])]
                if not fields.native:
                    options = replace(options, items=tuple(map(with_json_schema, options.items)))
            questions.append(Question(row, case_id, *_prompt_and_options(row, fields, options)))
        except InputError as error:
            faults.append((row, error))
    return questions, faults


def _is_in_prompt(fields: FieldMap) -> bool:
    return fields["items"].path in fields["prompt"].paths


def _prompt_and_options(row: Row, fields: FieldMap, options: ItemList) -> tuple[str, ItemList]:
    """A list within the prompt is cut from it, as no shuffling would change its order."""
    prompt = options.opening or read_prompt(row, fields)
    if _is_in_prompt(fields):
        if not (listed := labelled.find_list(prompt)):
            raise row.error(f"`{fields['items'].path}` lists no options, as in A. pear B. leek.")
        prompt, options = listed.cut(), from_labelled(row, listed)
    for listed in reversed(labelled.find_lists(prompt)):
        if len(listed.labels) != len(options.items) or _is_in_prompt(fields):
            continue
        names = [fold(name) for name in options.names]
        if [name.strip("()[]") for name in names] == list(map(fold, listed.labels)):
            prompt, options = listed.cut(), replace(from_labelled(row, listed), marked=options.marked)
            break
        if all(any(fold(entry).startswith(name) for entry in listed.entries) for name in names):
            labels = dict(zip(map(fold, listed.entries), listed.labels, strict=True))
            if not options.labels and labels.keys() == set(names):
                options = replace(options, labels=tuple(labels[name] for name in names))
            prompt = listed.cut()
            break
    if not prompt.strip():
        raise row.error("the case has no `prompt`. Add one, or remove the row.")
    return prompt, options


def read_prompt(row: Row, fields: FieldMap) -> str:
    parts = []
    for path in fields["prompt"].paths:
        value = row.get(path)
        if not (fields.native and isinstance(value, str)) and (chat := chats.turns(value)):
            parts.append(chats.as_text(chats.question(chat)))
        elif isinstance(value, list):
            parts.append("\n".join(row.to_text(line, path) for line in value))
        elif text := row.text(path):
            parts.append(value if fields.verbatim and isinstance(value, str) else text)
    return "\n\n".join(filter(None, parts))


def build_cases(
    rows: Sequence[Row], fields: FieldMap, shared: tuple[Item, ...], answers: Mapping[str, Row] | None
) -> list[Case]:
    """The cases, without a few bad rows. `answers` has the rows of another file, by a case's id."""
    questions, faults = read_questions(rows, fields, shared)
    # Sets of tool calls hold many cases with one tool: those are valid, but offer no choice.
    choices = [q for q in questions if len(q.options.items) != 1 or not q.options.items[0].description]
    if not fields.native and 0 < len(choices) < len(questions):
        skipped = f"{len(questions) - len(choices):,}"
        log.warning("%s: a case with one tool offers no choice. Skipped: %s.", rows[0].path, skipped)
        questions = choices
    cases = []
    for question in questions:
        try:
            check_list(question.row, question.options.names, ARRAY_HINT if fields.native else "")
            correct = tuple(question.options.names[at] for at in _correct(question, fields, answers))
            cases.append(Case(question.id, question.prompt, question.options.items, correct))
        except InputError as error:
            faults.append((question.row, error))
    if faults:
        total, first = len(cases) + len(faults), faults[0][1]
        share = f"{len(faults):,} of {total:,} rows"
        if len(faults) > MAX_SKIPPED_SHARE * total:
            raise InputError(f"{first} In all, {share} cannot be read: too many to skip.")
        places = ", ".join(row.place for row, _ in faults[:10]) + (", ..." if faults[10:] else "")
        log.warning("Skipped %s (%s). The first: %s", share, places, first)
    return cases


def _correct(question: Question, fields: FieldMap, answers: Mapping[str, Row] | None) -> Sequence[int]:
    row, options = question.row, question.options
    if answers is not None:
        if question.id not in answers:
            raise row.error(f"--answers has no answer for the id {question.id!r}.")
        row = answers[question.id]
    elif fields["correct"].paths == fields["items"].paths:  # the list marks its right items
        return options.marked if len(options.marked) < len(options.items) else ()
    return right_places(row, options, fields["correct"]) if fields["correct"].paths else ()
