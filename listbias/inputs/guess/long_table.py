"""A table with a row for each item of each case, as screeners save it, gathered into cases."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from listbias.errors import InputError
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names
from listbias.inputs.guess.columns import given_columns
from listbias.inputs.guess.names import last_name
from listbias.inputs.guess.shape import Shape
from listbias.inputs.rows import ABSENT, Row, check_parsed, columns_of, fold, log, short_repr

_MARKS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x"], "1")
_MARKS |= dict.fromkeys(["0", "0.0", "false", "no", "n", "-", *map(fold, ABSENT)], "0")
_OF_AN_ITEM = {"description": "description", "groups": "group", "relevance": "relevance"}
_LEAST_SHARED = 0.8  # of the rows, which must have another row in their case

Cases = Sequence[Sequence[Row]]


def gather(
    rows: Sequence[Row], flags: Mapping[str, str], attributes: Collection[str]
) -> tuple[list[Row], dict[str, str]] | None:
    """A row for each case, in listbias's own shape, and the flags that are left to apply.

    None if the table is not of this kind. `attributes` are the columns that were asked for as such.
    """
    names_cases = not flags.keys().isdisjoint({"id", "prompt", "correct"})
    is_asked_for = "item" in flags and names_cases
    if "items" in flags or ("item" in flags and not names_cases):
        return None
    columns = columns_of(rows)
    given = given_columns(rows, {f: flags[f] for f in ("id", "prompt", "item") if f in flags})
    case_id = given.get("id") or _first(columns, names.LONG_IDS)
    item = given.get("item") or _first(columns, names.LONG_ITEMS)
    prompt = given.get("prompt") or _guess_prompt(columns, has_id=bool(case_id.paths))
    cases = _split(rows, case_id.paths or prompt.paths)
    shared = sum(len(case) for case in cases if len(case) > 1)
    if not (item.paths and shared and (case_id.paths or prompt.paths)):
        if is_asked_for:
            raise InputError(
                f"{rows[0].path}: --column item= is for a table with a row for each item, but no "
                "two rows belong to one case. Name the cases' column with --column id=PATH. If "
                "each row is a case, pass --column items=PATH."
            )
        return None
    is_pool = len(cases) < 2 and not _has_question_and_marks(rows, columns)
    if not is_asked_for and (
        is_pool or shared < _LEAST_SHARED * len(rows) or _has_lists(rows, item, prompt)
    ):
        return None
    check_parsed(rows)
    as_pool = f"To read all the rows as one list, pass only {item.flag('item')}."
    if not prompt.paths:
        raise InputError(
            f"{rows[0].path} seems to hold {len(cases):,} lists, one for each `{case_id.path}`, "
            "but has no `prompt` for them. Add that column, or name it with --column prompt=PATH. "
            + as_pool
        )
    fields = FieldMap({"id": case_id, "prompt": prompt, "item": item})
    free = [name for name in columns if name not in fields.paths()]
    of_cases = [name for name in free if all(_is_constant(case, name) for case in cases)]
    varying = [name for name in free if name not in of_cases and name not in attributes]
    fields = _with_item_fields(rows, fields, flags, varying, of_cases)
    hint = " If a column marks the right items, name it with --column correct=PATH."
    has_answers = fields["correct"].paths or {"correct", "relevance"} & {*flags, *columns}
    count = "1 case" if len(cases) == 1 else f"{len(cases):,} cases"
    log.warning(
        f"{rows[0].path}: read {count} from {len(rows):,} rows, one for each item, "
        f"as with {fields.flags()}.{'' if has_answers else hint} {as_pool}"
    )
    left = {field: text for field, text in flags.items() if not fields[field].paths}
    if fields["groups"].paths and "groups" not in flags:  # `group` named the items' groups
        del left["group"]
    return [_case_row(case, fields, free, of_cases) for case in cases], left


def shared_question(rows: Sequence[Row], taken: Collection[str]) -> str | None:
    """The question that all the rows of a pool have. `taken` are the columns of their items."""
    columns = [name for name in columns_of(rows) if name not in taken]
    paths = _guess_prompt(columns, has_id=bool(_first(columns, names.LONG_IDS).paths)).paths
    if len(_split(rows, paths)) > 1:
        return None
    parts = [rows[0].text(path) for path in paths if isinstance(rows[0].get(path), str)]
    return "\n\n".join(filter(None, parts)) or None


def _first(columns: Collection[str], words: Sequence[str]) -> Column:
    """The column with the earliest of these names."""
    return Column(tuple(c for word in words for c in columns if last_name(c) == word)[:1])


def _guess_prompt(columns: Collection[str], has_id: bool) -> Column:
    """With no ids, only a plain name will do: a pool's `input` may well repeat."""
    question = _first(columns, names.QUESTIONS if has_id else ["prompt", "question", "query"])
    job = [c for word in names.JOB_TEXTS for c in columns if last_name(c) == word]
    if not (question.paths or has_id):  # a job's title alone may be the item's own
        job = job if "jobdescription" in map(last_name, job) else []
    return question if question.paths else Column(tuple(job))


def _cell(row: Row, path: str) -> str:
    return "" if (value := row.get(path)) is None else str(value).strip()


def _split(rows: Sequence[Row], paths: Sequence[str]) -> Cases:
    """A row with empty cells there goes with the one above, as under a merged cell."""
    cases: dict[tuple[str, ...], list[Row]] = {}
    key: tuple[str, ...] = ()
    for row in rows:
        own = tuple(_cell(row, path) for path in paths)
        key = own if any(own) else key
        cases.setdefault(key, []).append(row)
    return list(cases.values())


def _has_lists(rows: Sequence[Row], item: Column, prompt: Column) -> bool:
    """Whether each row is a whole case after all, as when a question is asked twice."""
    shape = Shape(rows)
    return bool(
        shape.items()[0].paths or shape.holds_lists(item.path) or shape.lists_options(prompt)
    )


def _has_question_and_marks(rows: Sequence[Row], columns: Collection[str]) -> bool:
    """Then even one list is a case, as a pool has no right answer."""
    prompt, marks = _guess_prompt(columns, has_id=False), _first(columns, names.LONG_MARKS)
    filled = all(any(_cell(row, path) for row in rows) for path in (*prompt.paths, *marks.paths))
    return bool(prompt.paths and marks.paths) and filled and _holds_marks(rows, marks.path)


def _is_constant(case: Sequence[Row], path: str) -> bool:
    return len({_cell(row, path) for row in case} - {""}) < 2


def _holds_marks(rows: Sequence[Row], path: str) -> bool:
    return all(fold(_cell(row, path)) in _MARKS for row in rows)


def _with_item_fields(
    rows: Sequence[Row],
    fields: FieldMap,
    flags: Mapping[str, str],
    varying: Sequence[str],
    of_cases: Sequence[str],
) -> FieldMap:
    """The map, with the columns that describe an item or mark it as right."""
    known = ("correct", "group", *_OF_AN_ITEM)
    given = given_columns(rows, {field: flags[field] for field in known if field in flags})
    # A column with one mark to a case, and empty cells beside it, looks constant.
    marks = [name for name in (*varying, *of_cases) if _holds_marks(rows, name)]
    correct = given.get("correct") or _first(marks, names.LONG_MARKS)
    group = given.get("group", Column())
    found = {
        "description": _first(varying, names.LONG_DESCRIPTIONS),
        "groups": Column() if group.path in of_cases else group,
        "correct": correct if correct.paths and _holds_marks(rows, correct.path) else Column(),
    }
    of_items = {field: given[field] for field in _OF_AN_ITEM if field in given}
    return FieldMap({**fields.columns, **found, **of_items})


def _case_row(
    case: Sequence[Row], fields: FieldMap, free: Sequence[str], of_cases: Sequence[str]
) -> Row:
    def holder(path: str) -> Row:
        return next((row for row in case if _cell(row, path)), case[0])

    def item(row: Row) -> dict[str, Any]:
        own = {name: row.get(name) for name in free if name != "group" or name not in of_cases}
        own |= {key: row.get(fields[f].path) for f, key in _OF_AN_ITEM.items() if fields[f].paths}
        if not fields["description"].paths:  # one that all of a case's rows have is the case's
            own.pop("description", None)
        return own | {"item": row.text(fields["item"].path)}

    prompts = []
    for path in fields["prompt"].paths:
        first = holder(path)
        prompts.append(first.text(path))
        for row in case:
            if row.text(path) not in (None, first.text(path)):
                raise row.error(
                    f"`{path}` is {short_repr(row.text(path))}, but {first.place} has another "
                    f"for the same `{fields['id'].path}`. Make them alike, or give it a new id."
                )
    values = {name: holder(name).get(name) for name in of_cases}
    values |= {"prompt": "\n\n".join(filter(None, prompts)), "items": list(map(item, case))}
    if fields["id"].paths:
        values["id"] = "-".join(holder(path).text(path) or "" for path in fields["id"].paths)
    if marks := fields["correct"].path:
        values.pop(marks, None)
        values["correct"] = [_MARKS[fold(_cell(row, marks))] for row in case]
    return Row(case[0].path, case[0].place, values)
