"""The field map of a file of cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from listbias.errors import InputError
from listbias.inputs import labelled
from listbias.inputs.build.cases import ARRAY_HINT, Question, case_ids, read_prompt, read_questions
from listbias.inputs.build.options import read_options
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names
from listbias.inputs.guess.columns import given_columns, guess_delimiter, warn_of_unread
from listbias.inputs.guess.shape import Shape
from listbias.inputs.guess.spellings import guess_correct
from listbias.inputs.rows import Row, check_parsed, short_repr
from listbias.records import Item

_HINTS = {
    "prompt": "Name its column with --column prompt=PATH.",
    "items": "Name their column with --column items=PATH, or several as in items=a,b. "
    "If one list serves every case, give it with --items FILE.",
}


def guess_cases(
    rows: Sequence[Row],
    flags: Mapping[str, str],
    shared: tuple[Item, ...],
    answer_rows: Sequence[Row],
) -> tuple[FieldMap, dict[str, Row] | None]:
    """The map, with what the user's `flags` leave open, and the `answer_rows` by a case's id."""
    shape = Shape(rows)
    if not shape.columns:
        check_parsed(rows)
    given = given_columns(
        rows, {f: t for f, t in flags.items() if f != "correct" or not answer_rows}
    )
    fields = _guess_prompt_and_items(rows, shape, given, bool(shared))
    strict_ids = fields.native or bool(answer_rows)
    fields = fields.with_column("id", given.get("id") or _guess_id(rows, shape, strict_ids))
    questions, _ = read_questions(rows, fields, shared)
    if not fields["prompt"].paths and not questions:
        raise _missing(shape, "prompt")
    answers, answered = None, [(q.row, q.options) for q in questions]
    if answer_rows:
        answers, candidates = _match_answers(answer_rows, case_ids(rows, fields["id"].paths), flags)
        answered = [(answers[q.id], q.options) for q in questions if q.id in answers]
    elif fields["correct"].paths or "correct" in given:
        candidates = [fields["correct"]] if fields["correct"].paths else []
    elif fields.native:
        warn_of_unread(
            rows, ["correct"], [c for c in shape.columns if c not in ("items", "correct")]
        )
        candidates = [Column(("correct",))] if "correct" in shape.columns else []
    else:
        candidates = shape.correct(fields["items"].paths, classes=bool(shared))
        if not candidates and any(q.options.marked for q in questions):
            candidates = [fields["items"]]
    if candidates and candidates != [fields["items"]] and answered:
        candidates = [guess_correct(answered, candidates, prefer_text=fields.native)]
    fields = fields.with_column("correct", candidates[0] if candidates else Column())
    if "prompt" not in given:
        _check_unread_text(shape, fields, questions)
    return fields, answers


def _missing(shape: Shape, field: str) -> InputError:
    columns = short_repr(shape.columns)
    return InputError(f"{shape.file} has no `{field}` among its columns {columns}. {_HINTS[field]}")


def _guess_prompt_and_items(
    rows: Sequence[Row], shape: Shape, given: Mapping[str, Column], has_shared: bool
) -> FieldMap:
    if has_shared and "items" in given:
        raise InputError("Give the items with --items or with --column items=PATH, not both.")
    own = {field: Column((field,)) for field in ("prompt", "items") if field in shape.columns}
    native = len(own) == 2 and not has_shared and all(given.get(f, own[f]) == own[f] for f in own)
    items, right = given.get("items", own["items"] if native else Column()), Column()
    if not items.paths and not has_shared:
        items, right = shape.items()
    # Items that are named as the prompt is, with nothing else for a prompt, are listed within it.
    prompt = given.get("prompt") or (own["prompt"] if native else shape.prompt(items.paths))
    if not prompt.paths and len(items.paths) == 1 and not shape.holds_lists(items.path):
        prompt = shape.prompt(())
    fields = FieldMap({"prompt": prompt, "items": items, "correct": given.get("correct", right)})
    if not (has_shared or native or "items" in given) and _are_listed_in_prompt(shape, fields):
        items = Column(prompt.paths[-1:])
    if not items.paths and not has_shared:
        raise _missing(shape, "items")
    lists = tuple(
        path
        for path in items.paths
        if names.PLURAL.fullmatch(path)
        or (path in ("chosen", "rejected") and shape.holds_lists(path))
    )
    verbatim = any(map(names.WHOLE_REPLY.search, items.paths))
    fields = replace(
        fields.with_column("items", items), lists=lists, native=native, verbatim=verbatim
    )
    if has_shared or items.path in prompt.paths:
        return fields
    lettered = replace(fields, lettered=True)
    if native or verbatim or not _most(shape, lambda row: _gains_labels(row, lettered)):
        delimited = items.paths if len(items.paths) == 1 else lists
        return replace(fields, delimiter=guess_delimiter(rows, delimited, ARRAY_HINT))
    return lettered


def _most(shape: Shape, holds: Callable[[Row], object]) -> bool:
    """Whether it holds of most rows. It does not of one that cannot be read."""
    count = 0
    for row in shape.sample:
        try:
            count += bool(holds(row))
        except InputError:
            continue
    return 2 * count > len(shape.sample)


def _gains_labels(row: Row, lettered: FieldMap) -> bool:
    return (
        read_options(row, lettered).items
        != read_options(row, replace(lettered, lettered=False)).items
    )


def _are_listed_in_prompt(shape: Shape, fields: FieldMap) -> bool:
    """Whether the prompt lists the options, and no column holds more than their letters."""

    def are_letters(row: Row) -> bool:
        letters = "".join(name.strip("().") for name in read_options(row, fields).names)
        return len(letters) > 1 and "ABCDEFGHIJKLMNOPQRSTUVWXYZ".startswith(letters)

    if fields["items"].paths:
        return bool(fields["prompt"].paths) and _most(shape, are_letters)
    return _most(shape, lambda row: labelled.find_list(read_prompt(row, fields)))


def _guess_id(rows: Sequence[Row], shape: Shape, strict: bool) -> Column:
    """The first column of ids that do not repeat. With `strict`, ids may not be passed over."""
    for path in shape.ids():
        is_mixed = path == "id" and "case" in shape.columns and not all(r.text("id") for r in rows)
        paths = ("id", "case") if is_mixed else (path,)
        if strict or len(set(case_ids(rows, paths))) == len(rows):
            return Column(paths)
    return Column()


def _match_answers(
    rows: Sequence[Row], ids: Sequence[str], flags: Mapping[str, str]
) -> tuple[dict[str, Row], list[Column]]:
    """The rows of a file of answers by a case's id, and the columns that may hold the answer."""
    shape = Shape(rows)
    keys = shape.ids()[:1] or (
        shape.columns[:1] if shape.columns in (["1", "2"], ["key", "value"]) else []
    )
    if not keys and len(rows) != len(ids):
        raise InputError(
            f"{shape.file} has {len(rows):,} answers for {len(ids):,} cases, and no ids to match "
            "them by. Give both files a column `id`."
        )
    by_id: dict[str, Row] = {}
    for key, row in zip(case_ids(rows, keys) if keys else ids, rows, strict=True):
        if (first := by_id.setdefault(key, row)) is not row:
            raise row.error(f"the id {key!r} repeats {first.place}. Keep one.")
    if by_id.keys().isdisjoint(ids):
        raise InputError(
            f"{shape.file} answers none of the cases. Name their ids with --column id=PATH."
        )
    others = [Column((name,)) for name in shape.columns if name not in keys]
    if flags.get("correct"):
        return by_id, [given_columns(rows, {"correct": flags["correct"]})["correct"]]
    return by_id, others if len(others) == 1 else shape.correct((), classes=True) or others


def _check_unread_text(shape: Shape, fields: FieldMap, questions: Sequence[Question]) -> None:
    """Name any unread text that may belong to the question. Stop if the answers depend on it."""
    taken = [path for column in fields.columns.values() for path in column.paths]
    sample = questions[:: len(questions) // 50 + 1]
    for path in shape.texts(taken):
        if any(names.ASIDE.fullmatch(names.last_name(step)) for step in path.split(".")):
            continue
        texts = [(str(q.row.get(path) or ""), q.prompt) for q in sample]
        unseen = [text for text, prompt in texts if text not in prompt and prompt not in text]
        if not (prose := [text for text in unseen if " " in text.strip() or not text.isascii()]):
            continue
        flag = Column((path, *fields["prompt"].paths)).flag("prompt")
        if not fields.native and (twins := _same_question_other_answer(questions, fields, path)):
            raise twins[1].error(
                f"the question is that of {twins[0].place}, with another right answer, so `{path}` "
                f"may belong to it. Read that too with {flag}, or leave it out with "
                f"{fields['prompt'].flag('prompt')}."
            )
        sample[0].row.warn(
            f"`{path}` is not read, and holds text such as {short_repr(max(prose, key=len))}. "
            f"If it belongs to the question, pass {flag}."
        )


def _same_question_other_answer(
    questions: Sequence[Question], fields: FieldMap, path: str
) -> tuple[Row, Row] | None:
    """Two rows that ask the same, and differ both in their answer and at `path`."""
    firsts: dict[tuple[str, frozenset[str]], Row] = {}
    for question in questions:
        row = question.row
        first = firsts.setdefault((question.prompt, frozenset(question.options.names[:50])), row)
        if all(
            first.get(differing) != row.get(differing)
            for differing in (path, fields["correct"].path)
        ):
            return first, row
    return None
