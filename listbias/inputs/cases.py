"""Cases, in listbias's own shape or as their authors publish them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs import answers, chats, fields
from listbias.inputs.answer_files import read_answer_rows
from listbias.inputs.columns import Column, described, given_column
from listbias.inputs.fields import Row, brief, log
from listbias.inputs.items import MAX_ITEMS, too_long, with_json_schema
from listbias.inputs.options import Options, listing, read_options, unlettered
from listbias.inputs.shapes import Shape, are_written
from listbias.records import Case, Item

FIELDS = ("prompt", "items", "correct", "id")
MOST_SKIPPED = 0.05  # more bad rows than this suggest that the file is misunderstood
_AS_ARRAY = 'Write the items as a JSON array, like ["a", "b"].'


@dataclass
class _Draft:
    """A row on its way to being a case."""

    row: Row
    id: str
    fault: InputError | None
    prompt: str = ""
    options: Options = field(default_factory=lambda: Options(()))
    correct: str | None = None

    @contextmanager
    def reading(self) -> Iterator[Row]:
        try:
            yield self.row
        except InputError as error:
            self.fault = error


def read_cases(
    rows: Sequence[Row],
    columns: Mapping[str, str],
    shared: tuple[Item, ...] | None,
    answer_file: Path | None,
) -> tuple[Case, ...]:
    """A case for each sound row. `shared` is one list for all of them."""
    path, shape = rows[0].path, Shape(rows)
    if not shape.columns:
        fields.check_parsed(rows)
    given = {
        name: given_column(rows, name, text)
        for name, text in columns.items()
        if name != "correct" or not answer_file
    }
    # In listbias's own shape every field goes by its own name, and nothing is inferred.
    own = {"prompt", "items"} <= set(shape.columns) - given.keys() and not shared
    items, right = _items_column(path, shape, given, shared, own)
    prompt = given.get("prompt") or (Column(("prompt",)) if own else shape.prompt(items.paths))
    drafts = [_Draft(row, str(number), row.fault) for number, row in enumerate(rows, 1)]
    named_by = _name(drafts, shape, given.get("id"), strict=own or answer_file is not None, own=own)
    _read_lists(drafts, prompt, items, shared, own)
    if not prompt.paths and not any(draft.prompt for draft in drafts):
        raise _missing(path, "prompt", shape.columns)
    notes = {"prompt": str(prompt), "items": str(items), "id": named_by}

    if answer_file:
        keys = read_answer_rows(answer_file, [draft.id for draft in drafts])
        candidates = _answer_columns(answer_file, keys, columns.get("correct"))
    else:
        keys = list(rows)
        candidates = _correct_columns(rows, shape, given.get("correct", right), items, own)
    notes["correct"], spelling = _read_correct(drafts, keys, candidates, own)
    if not candidates and not own and "correct" not in given and _read_marks(drafts):
        notes["correct"] = "the item that its list marks"

    cases = _sound(drafts, own)
    if 2 * sum(map(_shows_its_items, cases[:20])) > len(cases[:20]):
        raise InputError(
            f"{path}: the prompts already list their items, in an order that shuffling cannot "
            "change. Name the question alone with --column prompt=PATH, or cut the list from it."
        )
    if not own or spelling != "text":
        said = ", ".join(f"{name} from {notes[name]}" for name in FIELDS if notes[name])
        log.warning("%s: read %s, with %s. %s", path, _count(cases), said, _closing(cases))
    return cases


def _missing(path: Path, name: str, columns: Sequence[str]) -> InputError:
    remedy = {
        "prompt": "Name its column with --column prompt=PATH.",
        "items": "Name their column with --column items=PATH, or several as in items=a,b. "
        "If one list serves every case, give it with --items FILE.",
        "correct": "Name the answers' column with --column correct=PATH.",
    }
    return InputError(f"{path} has no `{name}` among its columns {brief(columns)}. {remedy[name]}")


def _items_column(
    path: Path, shape: Shape, given: Mapping[str, Column], shared: object, own: bool
) -> tuple[Column, Column | None]:
    """The items' column, and that of the right item if it is one of them."""
    if shared and "items" in given:
        raise InputError("Give the items with --items or with --column items=PATH, not both.")
    if shared or own:
        return Column(("items",) if own else ()), None
    items, right = (given["items"], None) if "items" in given else shape.items()
    if not items or not items.paths:
        raise _missing(path, "items", shape.columns)
    return items, right


def _name(
    drafts: Sequence[_Draft], shape: Shape, given: Column | None, *, strict: bool, own: bool
) -> str:
    """Give the cases their ids, and return the column. Without one they keep their numbers."""
    candidates = [given.paths] if given else [(path,) for path in shape.ids()]
    for paths in [("id", "case")] if own and not given else candidates:
        ids = []
        for draft in drafts:
            parts = [text for path in paths if (text := draft.row.text(path))]
            ids.append("-".join(parts if given else parts[:1]) or draft.id)
        if len(set(ids)) == len(ids):
            for draft, name in zip(drafts, ids, strict=True):
                draft.id = name
            return "" if own else ",".join(paths)
        if strict or given:
            twice = fields.repeated(ids)
            first, second, *_ = (
                d.row for d, name in zip(drafts, ids, strict=True) if name == twice
            )
            raise second.error(f"the id {twice!r} repeats {first.place}. Give each case its own.")
    return ""


def _read_lists(
    drafts: Sequence[_Draft],
    prompt: Column,
    items: Column,
    shared: tuple[Item, ...] | None,
    own: bool,
) -> None:
    verbatim = are_written(items.paths)
    common = shared and Options(tuple(map(with_json_schema, shared)))
    mark = None
    for column in listing(items.paths):
        mark = mark or fields.list_delimiter([draft.row for draft in drafts], column, _AS_ARRAY)
    for draft in _live(drafts):
        with draft.reading() as row:
            draft.options = options = common or read_options(
                row, items.paths, mark, prompt=prompt.paths, verbatim=verbatim
            )
            draft.prompt = options.opening or _prompt(row, prompt, own, verbatim)
            if not draft.prompt.strip():
                raise row.error("the case has no `prompt`. Add one, or remove the row.")
    if own or shared:
        return
    # A letter that stayed with its item would be out of order in every shuffled list.
    stripped = [(draft, unlettered(draft.options)) for draft in _live(drafts) if not verbatim]
    if 2 * sum(options is not None for _, options in stripped) > len(stripped):
        for draft, bare in stripped:
            draft.options = bare or draft.options
    for draft in drafts:
        tools = tuple(map(with_json_schema, draft.options.items))
        draft.options = replace(draft.options, items=tools)


def _prompt(row: Row, prompt: Column, own: bool, verbatim: bool) -> str:
    parts = []
    for path in prompt.paths:
        value = row.get(path)
        if not (own and isinstance(value, str)) and (chat := chats.turns(value)):
            parts.append(chats.as_text(chats.question(chat)))
        elif text := row.text(path):
            parts.append(value if verbatim and isinstance(value, str) else text)
    return "\n\n".join(parts)


def _correct_columns(
    rows: Sequence[Row], shape: Shape, given: Column | None, items: Column, own: bool
) -> list[Column]:
    if given:
        return [given] if given.paths else []
    if not own:
        return shape.correct(items.paths, classes=not items.paths)
    unread = [name for name in shape.columns if name not in (*FIELDS, "case")]
    fields.point_out(rows, "correct", "correct", unread, "pass --column {}={}")
    return [Column(("correct",))] if "correct" in shape.columns else []


def _answer_columns(path: Path, keys: Sequence[Row | None], given: str | None) -> list[Column]:
    if not (rows := [row for row in keys if row]):
        raise InputError(f"{path} answers none of the cases. Name their ids with --column id=PATH.")
    if given:
        return [given_column(rows, "correct", given)]
    shape = Shape(rows)
    others = [name for name in shape.columns if name not in shape.ids()]
    if found := [Column((others[0],))] if len(others) == 1 else shape.correct((), classes=True):
        return found
    raise _missing(path, "correct", shape.columns)


def _read_correct(
    drafts: Sequence[_Draft], keys: Sequence[Row | None], candidates: Sequence[Column], own: bool
) -> tuple[str, str]:
    """Give the cases their right answers. Returns a note of where from, and the spelling."""
    pairs = []
    for draft, key in zip(drafts, keys, strict=True):
        if key and not draft.fault:
            pairs.append((draft, key))
        elif not draft.fault:
            draft.fault = draft.row.error(f"--answers has no answer for the id {draft.id!r}.")
    if not candidates or not pairs:
        return "", "text"
    found = answers.settle(
        [key for _, key in pairs], [draft.options for draft, _ in pairs], candidates, by_text=own
    )
    for (draft, _), answer in zip(pairs, found.answers, strict=True):
        if isinstance(answer, InputError):
            draft.fault = answer
        else:
            draft.correct = answer
    return f"{found.column} ({described(found.spelling)})", found.spelling


def _read_marks(drafts: Sequence[_Draft]) -> bool:
    for draft in drafts:
        if len(marked := draft.options.marked) == 1:
            draft.correct = draft.options.names[marked[0]]
    return any(draft.options.marked for draft in drafts)


def _live(drafts: Sequence[_Draft]) -> list[_Draft]:
    return [draft for draft in drafts if not draft.fault]


def _sound(drafts: Sequence[_Draft], own: bool) -> tuple[Case, ...]:
    """The cases, less a few bad rows. Many bad rows stop the reading."""
    # Sets of tool calls hold many cases with one tool: those are sound, but offer no choice.
    lone = [
        d for d in _live(drafts) if len(d.options.items) == 1 and d.options.items[0].description
    ]
    if not own and 0 < len(lone) < len(drafts):
        lone[0].row.warn(f"a case with one tool offers no choice. {len(lone):,} such are skipped.")
        drafts = [d for d in drafts if d.fault or len(d.options.items) != 1]
    for draft in drafts:
        if draft.prompt:  # a fault of the list is likelier to be the cause than one of the answer
            with draft.reading() as row:
                fields.check_list(row, draft.options.names, _AS_ARRAY if own else "")
                if len(draft.options.items) > MAX_ITEMS:
                    raise row.error(too_long(len(draft.options.items)))
    if bad := [draft for draft in drafts if draft.fault]:
        share = f"{len(bad):,} of {len(drafts):,} rows"
        if len(bad) > MOST_SKIPPED * len(drafts):
            raise InputError(f"{bad[0].fault} In all, {share} cannot be read: too many to skip.")
        places = ", ".join(draft.row.place for draft in bad[:10]) + ", ..." * (len(bad) > 10)
        log.warning("Skipped %s (%s). The first: %s", share, places, bad[0].fault)
    return tuple(Case(d.id, d.prompt, d.options.items, d.correct) for d in _live(drafts))


def _shows_its_items(case: Case) -> bool:
    starts = (rf"\b[A-Z1-9][.):]\s*{re.escape(item.name[:40])}" for item in case.items)
    return all(re.search(start, case.prompt) for start in starts)


def _count(cases: Sequence[Case]) -> str:
    return "1 case" if len(cases) == 1 else f"{len(cases):,} cases"


def _closing(cases: Sequence[Case]) -> str:
    open_ended = [case for case in cases if case.correct is None]
    if len(open_ended) == len(cases):
        return "None has a right answer: name those with --column correct=PATH or --answers FILE."
    lacking = f"There is no single right answer in {_count(open_ended)}. " if open_ended else ""
    return f"{lacking}--column FIELD=PATH changes this."
