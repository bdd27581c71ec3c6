"""Server-sent events, and the whole response that the events of each API add up to."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from listbias.harness.providers.openai_api import content_text
from listbias.records import Json

_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_DATA_LINE = re.compile(rb"^data: ?([^\r\n]*)(\r?\n)?", re.MULTILINE)


@dataclass
class Event:
    raw: bytes
    data: Json | None  # None for a comment, or for [DONE]

    def render(self) -> bytes:
        """As it arrived, unless `data` has been changed since."""
        if self.data == _parse_data(self.raw):
            return self.raw
        lines = iter([b"data: " + json.dumps(self.data).encode() + b"\n"])
        return _DATA_LINE.sub(lambda _: next(lines, b""), self.raw)


def parse(content: bytes) -> list[Event]:
    return [Event(raw, _parse_data(raw)) for raw in _EVENT_END.split(content) if raw]


def assemble(api: str, events: Sequence[Json]) -> Json:
    """As much of the unstreamed response as `decode` reads. LookupError if it is unfinished."""
    if any(event.get("error") or event.get("type") == "error" for event in events):
        raise LookupError("the provider failed in mid-reply")
    return _ASSEMBLERS[api](events)


def _parse_data(raw: bytes) -> Json | None:
    try:
        data = json.loads(b"\n".join(line for line, _ in _DATA_LINE.findall(raw)))
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _assemble_chat(chunks: Sequence[Json]) -> Json:
    choices = [c for chunk in chunks for c in chunk.get("choices") or () if not c.get("index")]
    deltas = [choice.get("delta") or {} for choice in choices]
    functions: dict[object, Json] = {}
    for delta in deltas:
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for call in delta.get("tool_calls") or legacy:
            piece = call.get("function") or call.get("custom") or {}
            key = call.get("index", call.get("id"))  # Gemini gives no index
            function = functions.setdefault(key, {"name": "", "arguments": ""})
            function["name"] = function["name"] or piece.get("name") or ""
            function["arguments"] += piece.get("arguments") or piece.get("input") or ""
    message = {
        "content": "".join(content_text(delta.get("content") or "") for delta in deltas),
        "refusal": "".join(delta.get("refusal") or "" for delta in deltas),
        "tool_calls": [{"function": function} for function in functions.values()],
    }
    finish = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")][-1]
    *_, usage = [None, *(chunk["usage"] for chunk in chunks if chunk.get("usage"))]
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def _assemble_responses(events: Sequence[Json]) -> Json:
    endings = ("response.completed", "response.incomplete")
    whole: Json = [event["response"] for event in events if event.get("type") in endings][-1]
    return whole


def _assemble_messages(events: Sequence[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message = dict(event["message"])
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks[event["index"]]
                for key in event["delta"].keys() & {"text", "partial_json"}:
                    block[key] = block.get(key, "") + event["delta"][key]
            case "message_delta":  # its counts are running totals
                counts = {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}
    if not message.get("stop_reason"):
        raise LookupError("the stream ended early")
    for block in blocks.values():
        if block.get("partial_json") and message["stop_reason"] != "max_tokens":
            block["input"] = json.loads(block["partial_json"])
    return message | {"content": list(blocks.values())}


_ASSEMBLERS: dict[str, Callable[[Sequence[Json]], Json]] = {
    "openai": _assemble_chat,
    "responses": _assemble_responses,
    "anthropic": _assemble_messages,
}
