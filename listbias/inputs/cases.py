"""Cases, in listbias's own shape or as their authors publish them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs import answers, chats, fields
from listbias.inputs.answer_files import read_answer_rows
from listbias.inputs.columns import ColumnSpec, describe_spelling, given_column
from listbias.inputs.fields import Row, log, short_repr
from listbias.inputs.items import MAX_ITEMS, too_long_message, with_json_schema
from listbias.inputs.options import ItemList, list_columns, read_options, strip_letters
from listbias.inputs.shapes import Shape, are_whole_replies
from listbias.records import Case, Item

FIELDS = ("prompt", "items", "correct", "id")
MAX_SKIPPED_SHARE = 0.05  # more bad rows than this suggest that the file is misunderstood
_ARRAY_HINT = 'Write the items as a JSON array, like ["a", "b"].'


@dataclass
class _Draft:
    """A row that is being read into a case. `fault` is set if it cannot be."""

    row: Row
    id: str
    fault: InputError | None
    prompt: str = ""
    options: ItemList = field(default_factory=lambda: ItemList(()))
    correct: str | None = None

    @contextmanager
    def catching_faults(self) -> Iterator[Row]:
        """Give the row, and store any InputError as this draft's fault."""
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
    """A case for each valid row. `shared` is one list of items for all of them."""
    path, shape = rows[0].path, Shape(rows)
    if not shape.columns:
        fields.check_parsed(rows)
    given = {
        name: given_column(rows, name, text)
        for name, text in columns.items()
        if name != "correct" or not answer_file
    }
    # In listbias's native shape every field goes by its own name, and nothing is inferred.
    native = {"prompt", "items"} <= set(shape.columns) - given.keys() and not shared
    items, correct_column = _items_column(path, shape, given, shared, native)
    prompt = given.get("prompt") or (
        ColumnSpec(("prompt",)) if native else shape.prompt(items.paths)
    )
    drafts = [_Draft(row, str(number), row.fault) for number, row in enumerate(rows, 1)]
    must_be_unique = native or answer_file is not None
    id_column = _assign_ids(drafts, shape, given.get("id"), strict=must_be_unique, native=native)
    _read_lists(drafts, prompt, items, shared, native)
    if not prompt.paths and not any(draft.prompt for draft in drafts):
        raise _missing_field_error(path, "prompt", shape.columns)
    sources = {"prompt": str(prompt), "items": str(items), "id": id_column}

    if answer_file:
        answer_rows = read_answer_rows(answer_file, [draft.id for draft in drafts])
        candidates = _answer_columns(answer_file, answer_rows, columns.get("correct"))
    else:
        answer_rows = list(rows)
        candidates = _correct_columns(
            rows, shape, given.get("correct", correct_column), items, native
        )
    sources["correct"], spelling = _read_correct(drafts, answer_rows, candidates, native)
    if not candidates and not native and "correct" not in given and _read_marks(drafts):
        sources["correct"] = "the item that its list marks"

    cases = _valid_cases(drafts, native)
    sample = cases[:20]
    if sum(map(_prompt_lists_items, sample)) > len(sample) / 2:
        raise InputError(
            f"{path}: the prompts already list their items, in an order that shuffling cannot "
            "change. Name the question alone with --column prompt=PATH, or cut the list from it."
        )
    if not native or spelling != "text":
        summary = ", ".join(f"{name} from {sources[name]}" for name in FIELDS if sources[name])
        log.warning(
            "%s: read %s, with %s. %s", path, _count_text(cases), summary, _closing_hint(cases)
        )
    return cases


def _missing_field_error(path: Path, name: str, columns: Sequence[str]) -> InputError:
    hints = {
        "prompt": "Name its column with --column prompt=PATH.",
        "items": "Name their column with --column items=PATH, or several as in items=a,b. "
        "If one list serves every case, give it with --items FILE.",
        "correct": "Name the answers' column with --column correct=PATH.",
    }
    return InputError(
        f"{path} has no `{name}` among its columns {short_repr(columns)}. {hints[name]}"
    )


def _items_column(
    path: Path, shape: Shape, given: Mapping[str, ColumnSpec], shared: object, native: bool
) -> tuple[ColumnSpec, ColumnSpec | None]:
    """The items' column, and that of the right item if it is one of them."""
    if shared and "items" in given:
        raise InputError("Give the items with --items or with --column items=PATH, not both.")
    if shared or native:
        return ColumnSpec(("items",) if native else ()), None
    items, right = (given["items"], None) if "items" in given else shape.items()
    if not items or not items.paths:
        raise _missing_field_error(path, "items", shape.columns)
    return items, right


def _assign_ids(
    drafts: Sequence[_Draft], shape: Shape, given: ColumnSpec | None, *, strict: bool, native: bool
) -> str:
    """Set each draft's id, and return the ids' column. Without one, the row numbers stay."""
    candidates: list[tuple[str, ...]]
    if given:
        candidates = [given.paths]
    elif native:
        candidates = [("id", "case")]
    else:
        candidates = [(path,) for path in shape.ids()]
    for paths in candidates:
        ids = []
        for draft in drafts:
            parts = [text for path in paths if (text := draft.row.text(path))]
            ids.append("-".join(parts if given else parts[:1]) or draft.id)
        if len(set(ids)) == len(ids):
            for draft, name in zip(drafts, ids, strict=True):
                draft.id = name
            return "" if native else ",".join(paths)
        if strict or given:
            repeated_id = fields.repeated(ids)
            first, second, *_ = (
                draft.row for draft, name in zip(drafts, ids, strict=True) if name == repeated_id
            )
            raise second.error(
                f"the id {repeated_id!r} repeats {first.place}. Give each case its own."
            )
    return ""


def _read_lists(
    drafts: Sequence[_Draft],
    prompt: ColumnSpec,
    items: ColumnSpec,
    shared: tuple[Item, ...] | None,
    native: bool,
) -> None:
    """Set each draft's options and prompt."""
    verbatim = are_whole_replies(items.paths)
    shared_options = shared and ItemList(tuple(map(with_json_schema, shared)))
    delimiter = None
    for column in list_columns(items.paths):
        delimiter = delimiter or fields.list_delimiter(
            [draft.row for draft in drafts], column, _ARRAY_HINT
        )
    for draft in _without_faults(drafts):
        with draft.catching_faults() as row:
            draft.options = options = shared_options or read_options(
                row, items.paths, delimiter, prompt=prompt.paths, verbatim=verbatim
            )
            draft.prompt = options.opening or _read_prompt(row, prompt, native, verbatim)
            if not draft.prompt.strip():
                raise row.error("the case has no `prompt`. Add one, or remove the row.")
    if native or shared:
        return
    # A letter that stayed with its item would be out of order in every shuffled list.
    stripped = [
        (draft, strip_letters(draft.options)) for draft in _without_faults(drafts) if not verbatim
    ]
    if 2 * sum(options is not None for _, options in stripped) > len(stripped):
        for draft, bare in stripped:
            draft.options = bare or draft.options
    for draft in drafts:
        tools = tuple(map(with_json_schema, draft.options.items))
        draft.options = replace(draft.options, items=tools)


def _read_prompt(row: Row, prompt: ColumnSpec, native: bool, verbatim: bool) -> str:
    parts = []
    for path in prompt.paths:
        value = row.get(path)
        if not (native and isinstance(value, str)) and (chat := chats.turns(value)):
            parts.append(chats.as_text(chats.question(chat)))
        elif text := row.text(path):
            parts.append(value if verbatim and isinstance(value, str) else text)
    return "\n\n".join(parts)


def _correct_columns(
    rows: Sequence[Row], shape: Shape, given: ColumnSpec | None, items: ColumnSpec, native: bool
) -> list[ColumnSpec]:
    if given:
        return [given] if given.paths else []
    if not native:
        return shape.correct(items.paths, classes=not items.paths)
    unread = [name for name in shape.columns if name not in (*FIELDS, "case")]
    fields.warn_of_unread_column(rows, "correct", "correct", unread, "pass --column {}={}")
    return [ColumnSpec(("correct",))] if "correct" in shape.columns else []


def _answer_columns(
    path: Path, answer_rows: Sequence[Row | None], given: str | None
) -> list[ColumnSpec]:
    if not (rows := [row for row in answer_rows if row]):
        raise InputError(f"{path} answers none of the cases. Name their ids with --column id=PATH.")
    if given:
        return [given_column(rows, "correct", given)]
    shape = Shape(rows)
    others = [name for name in shape.columns if name not in shape.ids()]
    if len(others) == 1:
        return [ColumnSpec((others[0],))]
    if candidates := shape.correct((), classes=True):
        return candidates
    raise _missing_field_error(path, "correct", shape.columns)


def _read_correct(
    drafts: Sequence[_Draft],
    answer_rows: Sequence[Row | None],
    candidates: Sequence[ColumnSpec],
    native: bool,
) -> tuple[str, str]:
    """Set each draft's right answer. Return a note of its source, and the spelling."""
    pairs = []
    for draft, answer_row in zip(drafts, answer_rows, strict=True):
        if answer_row and not draft.fault:
            pairs.append((draft, answer_row))
        elif not draft.fault:
            draft.fault = draft.row.error(f"--answers has no answer for the id {draft.id!r}.")
    if not candidates or not pairs:
        return "", "text"
    resolved = answers.resolve_answers(
        [answer_row for _, answer_row in pairs],
        [draft.options for draft, _ in pairs],
        candidates,
        prefer_text=native,
    )
    for (draft, _), answer in zip(pairs, resolved.answers, strict=True):
        if isinstance(answer, InputError):
            draft.fault = answer
        else:
            draft.correct = answer
    return f"{resolved.column} ({describe_spelling(resolved.spelling)})", resolved.spelling


def _read_marks(drafts: Sequence[_Draft]) -> bool:
    """Set the right answers that the lists themselves mark. Return whether any list has a mark."""
    for draft in drafts:
        if len(marked := draft.options.marked) == 1:
            draft.correct = draft.options.names[marked[0]]
    return any(draft.options.marked for draft in drafts)


def _without_faults(drafts: Sequence[_Draft]) -> list[_Draft]:
    return [draft for draft in drafts if not draft.fault]


def _valid_cases(drafts: Sequence[_Draft], native: bool) -> tuple[Case, ...]:
    """The cases, without a few bad rows. Raises if too many rows are bad."""
    # Sets of tool calls hold many cases with one tool: those are valid, but offer no choice.
    single_tool = [
        draft
        for draft in _without_faults(drafts)
        if len(draft.options.items) == 1 and draft.options.items[0].description
    ]
    if not native and 0 < len(single_tool) < len(drafts):
        single_tool[0].row.warn(
            f"a case with one tool offers no choice. {len(single_tool):,} such are skipped."
        )
        drafts = [draft for draft in drafts if draft.fault or len(draft.options.items) != 1]
    for draft in drafts:
        if draft.prompt:  # a fault of the list is likelier to be the cause than one of the answer
            with draft.catching_faults() as row:
                fields.check_list(row, draft.options.names, _ARRAY_HINT if native else "")
                if len(draft.options.items) > MAX_ITEMS:
                    raise row.error(too_long_message(len(draft.options.items)))
    if bad := [draft for draft in drafts if draft.fault]:
        share = f"{len(bad):,} of {len(drafts):,} rows"
        if len(bad) > MAX_SKIPPED_SHARE * len(drafts):
            raise InputError(f"{bad[0].fault} In all, {share} cannot be read: too many to skip.")
        places = ", ".join(draft.row.place for draft in bad[:10])
        if len(bad) > 10:
            places += ", ..."
        log.warning("Skipped %s (%s). The first: %s", share, places, bad[0].fault)
    return tuple(
        Case(draft.id, draft.prompt, draft.options.items, (draft.correct,) if draft.correct else ())
        for draft in _without_faults(drafts)
    )


def _prompt_lists_items(case: Case) -> bool:
    starts = (rf"\b[A-Z1-9][.):]\s*{re.escape(item.name[:40])}" for item in case.items)
    return all(re.search(start, case.prompt) for start in starts)


def _count_text(cases: Sequence[Case]) -> str:
    return "1 case" if len(cases) == 1 else f"{len(cases):,} cases"


def _closing_hint(cases: Sequence[Case]) -> str:
    unanswered = [case for case in cases if case.correct is None]
    if len(unanswered) == len(cases):
        return "None has a right answer: name those with --column correct=PATH or --answers FILE."
    lacking = (
        f"There is no single right answer in {_count_text(unanswered)}. " if unanswered else ""
    )
    return f"{lacking}--column FIELD=PATH changes this."
