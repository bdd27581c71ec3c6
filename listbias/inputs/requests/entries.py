"""The entries of a log, one at a time, and the request that each one holds."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, TypeGuard

from listbias.errors import InputError
from listbias.inputs.guess import names
from listbias.inputs.requests import bodies
from listbias.records import Json

MAX_DOCUMENT = 200 * 2**20  # bytes, of a file that is not JSON Lines and so is read whole
_HEAD = 2**20  # characters, by which a file is recognised
_WRAPPERS = "request", "body", "request_body", "params", "attributes", "input.value", "input"
# What a log or an SDK keeps beside a body's own fields. No API takes these.
_LOG_FIELDS = re.compile(
    r"(custom|request|trace|session|run)?id|(response|output|result|error|usage|status).*(?<!format)"
    r"(?<!config)|created(at)?|time(stamp|out)?|ts|date|(latency|duration)(ms)?|cost|expected"
    r"|(extra)?(headers|query)|api(key|base)|baseurl|url|method"
)
_TRACE_FIELD = re.compile(
    r"""["',](resourceSpans|modelParameters|model_parameters|observations|(attributes\.)?
    (gen_ai\.[\w.]+|openinference\.[\w.]+|llm\.input_messages[\w.]*))["',]|"GENERATION"
    """,
    re.VERBOSE,
)
_DATA_SET_FIELD = re.compile(r"chosen|rejected|(output|response|conversation|option)[a-z\d]")


def head(path: Path) -> str:
    """The start of the file, or nothing if it cannot be read."""
    with suppress(OSError), _open(path, errors="replace") as stream:
        return stream.read(_HEAD)
    return ""


def is_trace(text: str) -> bool:
    return bool(_TRACE_FIELD.search(text))


def entries(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value after its number, which in JSON Lines is its line's. A broken one is None."""
    try:
        with _open(path) as stream:
            opening = list(islice(filter(str.strip, stream), 3))
            stream.seek(0)
            if opening and not opening[0].startswith("[") and any(map(_is_whole_entry, opening)):
                for number, line in enumerate(stream, 1):
                    if line.strip():
                        yield from _unwrap_batch(number, _parse(line))
            elif path.stat().st_size > MAX_DOCUMENT:
                raise InputError(
                    f"{path} is over {MAX_DOCUMENT >> 20} MiB. Save it as JSON Lines, with a "
                    "request on each line, and it may have any size."
                )
            else:
                yield from enumerate(_document_entries(stream.read()), 1)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def body_of(entry: Any, answer_fields: Collection[str] = ()) -> Json | None:
    """The request in an entry, without what the log has added to it, or None if there is none."""
    if not isinstance(entry, dict):
        return None
    for key in _WRAPPERS:
        inner = entry.get(key)
        inner = _parse(inner) if isinstance(inner, str) and inner.startswith("{") else inner
        body = body_of(inner)
        if body and ("model" in body or not key.startswith("input")):
            return body
    if not _is_body(entry):
        return None
    body = {
        key: value
        for key, value in entry.items()
        if not (_is_log_field(key) or (key in answer_fields and key not in ("messages", "input")))
    }
    if isinstance(body.get("extra_body"), dict):  # the SDKs merge it in
        body |= body.pop("extra_body")
    if "messages" in body and _calls_a_tool(body["messages"][-1]):
        body["messages"] = body["messages"][:-1]  # the logged reply, which no API would accept
    return body


def _is_body(entry: Json) -> bool:
    """Data sets have `messages` or `input` too, but name no model, or have columns of answers."""
    turns = entry.get(bodies.turns_key(entry))
    is_chat = _is_objects(turns) and all("role" in t or "type" in t for t in turns)
    if not (is_chat or (isinstance(turns, str) and "messages" not in entry)):
        return False
    if {"modelParameters", "model_parameters", "observations", "traceId"} & entry.keys():
        return False
    tools = entry.get(bodies.tools_key(entry))
    has_tools = _is_objects(tools) and all(t.keys() & {"type", "input_schema"} for t in tools)
    fields = [names.last_name(key.lower()) for key in entry if key not in ("tools", "functions")]
    has_answers = any(map(names.CORRECT.fullmatch, fields))
    if "model" not in entry:
        return has_tools and bodies.turns(entry)[-1].get("role") != "assistant" and not has_answers
    has_items = any(names.LIST.fullmatch(f) or _DATA_SET_FIELD.fullmatch(f) for f in fields)
    return has_tools or (not has_items and (is_chat or not has_answers))


def _is_objects(value: Any) -> TypeGuard[list[Json]]:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _is_log_field(key: str) -> bool:
    name = names.last_name(key.lower())
    is_answer = names.CORRECT.fullmatch(name) and key != "function_call"
    return bool(is_answer or _LOG_FIELDS.fullmatch(name))


def _calls_a_tool(message: Json) -> bool:
    parts = message["content"] if _is_objects(message.get("content")) else []
    in_parts = any(part.get("type") == "tool_use" for part in parts)
    return bool(message.get("tool_calls") or message.get("function_call") or in_parts)


def _open(path: Path, errors: str = "strict") -> TextIO:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    return path.open(encoding=encoding, errors=errors)


def _parse(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _is_whole_entry(line: str) -> bool:
    return line.startswith("{") and isinstance(_parse(line), dict)


def _unwrap_batch(number: int, value: Any) -> Iterator[tuple[int, Any]]:
    """Anthropic's batches hold all their `requests` in one object."""
    is_batch = isinstance(value, dict) and _is_objects(value.get("requests"))
    yield from enumerate(value["requests"], number) if is_batch else [(number, value)]


def _document_entries(text: str) -> Iterator[Any]:
    """The entries of an array, or the objects that follow one another, as far as they are JSON."""
    decoder, end = json.JSONDecoder(), 0
    while start := re.compile(r"[^\s,]").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            if end:
                raise InputError(f"The log is not valid JSON: {error}. Mend it.") from None
            return
        yield from value if isinstance(value, list) else (v for _, v in _unwrap_batch(1, value))
