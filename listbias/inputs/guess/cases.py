"""The field map of a file of cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from listbias.errors import InputError
from listbias.inputs.build.cases import ARRAY_HINT, Question, as_lines, case_ids, read_questions
from listbias.inputs.build.grades import Qrels
from listbias.inputs.build.options import whole_labelled_list
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names, passages
from listbias.inputs.guess.attributes import ItemFields, guess_attributes, guess_case_group
from listbias.inputs.guess.columns import given_columns, guess_delimiter, warn_of_unread
from listbias.inputs.guess.ratings import find_raters, guess_answers
from listbias.inputs.guess.shape import Shape
from listbias.inputs.rows import Row, check_parsed, column_key, index_rows, short_repr
from listbias.records import Item

ANSWER_FIELDS = ("correct", "raters")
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
    qrels: Qrels | None,
    attributes: Mapping[str, str],
) -> tuple[FieldMap, dict[str, Row] | None]:
    """The map, with what the user's `flags` leave open, and the `answer_rows` by a case's id."""
    shape = Shape(rows)
    if not shape.columns:
        check_parsed(rows)
    own_flags = {f: text for f, text in flags.items() if f not in ANSWER_FIELDS or not answer_rows}
    given = given_columns(rows, own_flags)
    fields = _guess_lists(rows, _guess_prompt_and_items(shape, given, bool(shared)), shape)
    lists = fields["items"].paths
    fields = passages.guess_passages(shape, fields, given, judged=bool(qrels))
    if "id" in given:
        fields = fields.with_column("id", given["id"])
    elif qrels:
        fields = fields.with_column("id", passages.guess_query_id(rows, shape, lists, qrels))
    else:
        nested = passages.nested_query_ids(shape, lists) if fields.passages else []
        strict = fields.native or bool(answer_rows)
        fields = fields.with_column("id", _guess_id(rows, shape, nested, strict))
    questions, _ = read_questions(rows, fields, shared)
    if not fields["prompt"].paths and not questions:
        raise _missing(shape, "prompt")
    listed = [(q.row, q.options) for q in questions]
    answers, answered = None, listed
    if answer_rows:
        answers, candidates = match_answers(answer_rows, case_ids(rows, fields["id"].paths), flags)
        answered = [(answers[q.id], q.options) for q in questions if q.id in answers]
    elif fields["correct"].paths or "correct" in given:
        candidates = [fields["correct"]] if fields["correct"].paths else []
    elif (qrels or fields["relevance"].paths) and not (
        fields.native and "correct" in shape.columns and not qrels
    ):
        candidates = []  # the grades say which items are right
    elif fields.native:
        read = {"correct", *fields.paths(), *map(column_key, attributes.values())}
        warn_of_unread(rows, ["correct"], [name for name in shape.columns if name not in read])
        candidates = [Column(("correct",))] if "correct" in shape.columns else []
    else:
        candidates = shape.correct(lists, classes=bool(shared))
        if not candidates and any(q.options.marked for q in questions):
            candidates = [fields["items"]]
    fields = fields.with_column("correct", candidates[0] if candidates else Column())
    if answered:
        answer_shape = Shape(answer_rows) if answer_rows else shape
        raters = given_raters(answer_rows or rows, flags)
        is_open = not (qrels or fields["relevance"].paths or flags.keys() & ANSWER_FIELDS)
        # A file's own column of right answers comes before its raters' votes.
        if is_open and (not candidates or (answer_rows and not answer_shape.correct(()))):
            found = find_raters(answer_shape, answered, () if answer_rows else lists)
            raters = found if found.paths else None
        if raters or candidates != [fields["items"]]:
            spelt = guess_answers(answered, candidates, raters, prefer_text=fields.native)
            fields = replace(fields, columns={**fields.columns, **spelt})
    per_item = ItemFields(shape, lists, listed)
    if listed and (not shared or "groups" in given):
        fields = guess_attributes(shape, per_item, fields, given, attributes)
    fields = fields.with_column("group", guess_case_group(shape, per_item, fields, given, listed))
    if "prompt" not in given:
        _check_unread_text(shape, fields, questions, lists)
    return fields, answers


def given_raters(rows: Sequence[Row], flags: Mapping[str, str]) -> Column | None:
    if flags.get("raters") and flags.get("correct"):
        raise InputError("Give the right answers with --column correct= or raters=, not both.")
    return given_columns(rows, {f: flags[f] for f in flags if f == "raters"}).get("raters")


def _missing(shape: Shape, field: str) -> InputError:
    columns = short_repr(shape.columns)
    return InputError(f"{shape.file} has no `{field}` among its columns {columns}. {_HINTS[field]}")


def _guess_prompt_and_items(shape: Shape, given: Mapping[str, Column], shared: bool) -> FieldMap:
    if shared and "items" in given:
        raise InputError("Give the items with --items or with --column items=PATH, not both.")
    own: dict[str, Column] = {
        field: Column((field,)) for field in ("prompt", "items") if field in shape.columns
    }
    if len(own) == 2 and not shared and all(given.get(f, own[f]) == own[f] for f in own):
        return FieldMap({**own, **given}, native=True)
    items, right = (
        (given.get("items", Column()), Column()) if shared or "items" in given else shape.items()
    )
    # One column may be both the question and the items, which are then listed within it.
    taken = () if names.last_name(items.path) in names.QUESTIONS else items.paths
    prompt = given.get("prompt") or shape.prompt(taken)
    if not items.paths and not shared:
        if not shape.lists_options(prompt):
            raise _missing(shape, "items")
        items = Column(prompt.paths[-1:])
    return FieldMap({"prompt": prompt, "items": items, "correct": given.get("correct", right)})


def _guess_lists(rows: Sequence[Row], fields: FieldMap, shape: Shape) -> FieldMap:
    """The map, with how the cells of its items hold them."""
    paths = fields["items"].paths
    rivals = [path for path in paths if names.RIVALS.fullmatch(names.last_name(path))]
    # A column of negatives may hold only empty lists.
    rivals = [path for path in rivals if shape.holds_lists(path) or "[]" in shape.values(path)]
    lists = (*filter(names.PLURAL.fullmatch, paths), *rivals)
    verbatim = any(map(names.WHOLE_REPLY.search, paths))
    lettered, delimited = not (fields.native or verbatim), lists
    if len(paths) == 1 and paths[0] not in fields["prompt"].paths:
        delimited = paths
        rows = [row for row in rows if not (lettered and whole_labelled_list(row.get(paths[0])))]
    delimiter = guess_delimiter(rows, delimited, ARRAY_HINT)
    return replace(fields, delimiter=delimiter, lists=lists, verbatim=verbatim, lettered=lettered)


def _guess_id(rows: Sequence[Row], shape: Shape, nested: Sequence[str], strict: bool) -> Column:
    """The first column of ids that do not repeat. With `strict`, ids may not be passed over."""
    for path in (*shape.ids(), *nested):
        is_mixed = path == "id" and "case" in shape.columns and not all(r.text("id") for r in rows)
        paths = ("id", "case") if is_mixed else (path,)
        if strict or len(set(case_ids(rows, paths))) == len(rows):
            return Column(paths)
    return Column()


def match_answers(
    rows: Sequence[Row], ids: Sequence[str], flags: Mapping[str, str]
) -> tuple[dict[str, Row], list[Column]]:
    """The rows of a file of answers by a case's id, and the columns that may hold the answer."""
    shape = Shape(rows)
    keys = shape.columns[:1] if shape.columns in (["1", "2"], ["key", "value"]) else shape.ids()[:1]
    if not keys and len(rows) != len(ids):
        raise InputError(
            f"{shape.file} has {len(rows):,} answers for {len(ids):,} cases, and no ids to match "
            "them by. Give both files a column `id`."
        )
    by_id = index_rows(rows, case_ids(rows, keys) if keys else ids, "the id ")
    if by_id.keys().isdisjoint(ids):
        raise InputError(f"{shape.file} answers no case. Name their ids with --column id=PATH.")
    others = [Column((name,)) for name in shape.columns if name not in keys]
    if flags.get("correct"):
        return by_id, [given_columns(rows, {"correct": flags["correct"]})["correct"]]
    return by_id, others if len(others) == 1 else shape.correct((), classes=True) or others


def _check_unread_text(
    shape: Shape, fields: FieldMap, questions: Sequence[Question], lists: Sequence[str]
) -> None:
    """Name any unread text that may belong to the question. Stop if the answers depend on it."""
    sample = questions[:: len(questions) // 50 + 1]
    for path in shape.texts([*fields.paths(), *lists]):
        if any(names.ASIDE.fullmatch(names.last_name(step)) for step in path.split(".")):
            continue
        texts = [(as_lines(q.row.get(path)), q.prompt) for q in sample]
        unseen = [text for text, prompt in texts if text not in prompt and prompt not in text]
        if not (prose := [text for text in unseen if " " in text.strip() or not text.isascii()]):
            continue
        flag = Column((path, *fields["prompt"].paths)).flag("prompt")
        firsts: dict[tuple[str, frozenset[str]], Row] = {}
        for q in questions if fields["correct"].paths and not fields.native else ():
            first = firsts.setdefault((q.prompt, frozenset(q.options.names[:50])), q.row)
            if all(first.get(key) != q.row.get(key) for key in (path, fields["correct"].path)):
                raise q.row.error(
                    f"the question is that of {first.place}, with another right answer, so "
                    f"`{path}` may belong to it. Read that too with {flag}, or leave it out with "
                    f"{fields['prompt'].flag('prompt')}."
                )
        sample[0].row.warn(
            f"`{path}` is not read, and holds text such as {short_repr(max(prose, key=len))}. "
            f"If it belongs to the question, pass {flag}."
        )
