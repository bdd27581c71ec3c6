"""A request's body as a case, and that body with its list in another order."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from listbias.errors import InputError
from listbias.inputs.build import chats
from listbias.inputs.build.items import MAX_ITEMS
from listbias.inputs.requests import bodies, text_lists
from listbias.inputs.requests.text_lists import LeftOut as LeftOut
from listbias.records import Case, Item, Json, Recorded, storable

NO_LIST = "have no list"
CHOICES = "choices"  # where the list of a Decisions request is
_LEAVES_A_CHOICE = (None, "auto", "required", "any", "allowed_tools")


def check_where(where: str | None) -> None:
    try:
        re.compile(where or "")
    except re.error as error:
        raise InputError(
            f"--list takes tools, text or a regular expression, and {where!r} is none ({error})."
        ) from None


def find(body: Json, where: str | None = None) -> text_lists.TextList:
    """The body's list. Tools and choices have no spans. `where` is "tools", "text" or a pattern."""
    if bodies.apis(body) == {"decisions"}:
        listed = text_lists.TextList((), _choice_names(body, where))
    elif where == CHOICES:
        raise LeftOut(NO_LIST)
    elif where == "tools" or (where is None and bodies.tools(body)):
        choice = body.get("tool_choice") or body.get("function_call")
        if isinstance(choice, dict):
            choice = choice.get("type", "function")
        if choice not in _LEAVES_A_CHOICE:
            raise LeftOut("force one tool, or forbid them all")
        listed = text_lists.TextList((), tuple(map(bodies.tool_name, bodies.tools(body))))
    elif where in (None, "text"):
        listed = text_lists.labelled_entries(body) or text_lists.TextList((), ())
    else:
        pattern = re.compile(where, re.MULTILINE)
        listed = text_lists.matching_entries(body, pattern) or text_lists.TextList((), ())
    if len(listed.names) < 2:
        raise LeftOut(NO_LIST)
    if len(listed.names) > MAX_ITEMS:
        raise LeftOut(f"list more than {MAX_ITEMS:,} items")
    if len(set(listed.names)) < len(listed.names) or not all(listed.names):
        raise LeftOut("list an item twice, or an empty one")
    return listed


def _choice_names(body: Json, where: str | None) -> tuple[str, ...]:
    questions = bodies.choice_questions(body)
    if where not in (None, CHOICES):
        raise LeftOut("are Decisions requests, whose list is their choices and needs no --list")
    if len(questions) != 1:
        raise LeftOut("ask several questions with choices" if questions else "offer no choices")
    return tuple(bodies.choice_name(choice["value"]) for choice in questions[0]["choices"])


def to_case(case_id: str, body: Json, where: str | None = None) -> Case:
    """Raises `LeftOut` if the body has no list to choose from."""
    listed = find(body, where)
    names = tuple(map(storable, listed.names))
    if listed.spans:
        entries = zip(names, listed.spans, strict=True)
        items = [Item(name, recorded_length=span.end - span.start) for name, span in entries]
    elif questions := bodies.choice_questions(body):
        texts = (storable(str(one.get("description") or "")) for one in questions[0]["choices"])
        items = [Item(name, text or None) for name, text in zip(names, texts, strict=True)]
    else:
        items = list(map(_tool_item, names, bodies.tools(body)))
    request = Recorded(json.dumps(body), names, listed.spans, listed.labels)
    return Case(case_id, _conversation(request), tuple(items), request=request)


def in_order(request: Recorded, names: Sequence[str]) -> Json:
    """The body, with its list in the order of `names`. Labels stay where they are."""
    body: Json = json.loads(request.body)
    if questions := bodies.choice_questions(body):
        choices = dict(zip(request.names, questions[0]["choices"], strict=True))
        questions[0]["choices"] = [choices[name] for name in names]
        return body
    if not request.spans:
        tools = dict(zip(request.names, bodies.tools(body), strict=True))
        return body | {bodies.tools_key(body): [tools[name] for name in names]}
    entries = dict(zip(request.names, _entries(body, request), strict=True))
    return _with_entries(body, request, [entries[name] for name in names])


def _entries(body: Json, request: Recorded) -> list[str]:
    return [_follow(body, span.path)[span.start : span.end] for span in request.spans]


def _with_entries(body: Json, request: Recorded, entries: Sequence[str]) -> Json:
    """Writes into `body`, from the last span back so that the others keep their offsets."""
    for span, entry in reversed(list(zip(request.spans, entries, strict=True))):
        holder, key = _follow(body, span.path[:-1]), span.path[-1]
        holder[key] = holder[key][: span.start] + entry + holder[key][span.end :]
    return body


def _follow(value: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        value = value[step]
    return value


def _tool_item(name: str, tool: Json) -> Item:
    definition = bodies.definition(tool)
    item = Item(name, storable(str(definition.get("description") or "")) or None)
    schema = definition.get("parameters") or definition.get("input_schema")
    return replace(
        item, recorded_length=item.text_length + len(json.dumps(schema) if schema else "")
    )


def _conversation(request: Recorded) -> str:
    """The text that tells this request from others: all but its system prompt and its list."""
    body = _with_entries(json.loads(request.body), request, ["..."] * len(request.spans))
    said = [
        chats.Turn(role, text)
        for role, text in bodies.messages(body)
        if text and role not in ("system", "developer")
    ]
    return storable(chats.as_text(said))
