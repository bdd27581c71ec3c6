"""Anthropic's Messages format."""

import json

from listbias.harness.exchange import Reply, Request, tier_in
from listbias.harness.providers.openai_api import charged, content_text, cut_of
from listbias.records import Json

NAME = SDK = "anthropic"
ROUTE = "/v1/messages"
VERSION = "2023-06-01"  # later versions of the API reject a temperature


def encode(request: Request) -> Json:
    body: Json = {"messages": [m for m in request.messages if m["role"] != "system"]}
    if system := [m["content"] for m in request.messages if m["role"] == "system"]:
        body["system"] = "\n\n".join(system)
    if request.schema:
        schema = _without_items(request.schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            | (
                {"strict": True, "input_schema": _without_items(tool.parameters)}
                if tool.strict
                else {}
            )
            for tool in request.tools
        ]
        single = len(request.tools) == 1 or request.trial.most == 1
        body["tool_choice"] = {"type": "any", "disable_parallel_tool_use": single}
    return body


def decode(body: Json) -> Reply:
    """Raises LookupError, TypeError or AttributeError if the body holds no answer."""
    blocks, stop, usage = body["content"], body["stop_reason"], body.get("usage") or {}
    inputs = [n for key, n in usage.items() if key.endswith("input_tokens") and n is not None]
    return Reply(
        text=content_text(blocks),
        model=body.get("model"),
        finish_reason=stop,
        cut=cut_of(stop),
        input_tokens=sum(inputs) if inputs else None,  # cached tokens are counted apart
        output_tokens=usage.get("output_tokens"),
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
        tool_calls=[(b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"],
        cache_writes=usage.get("cache_creation_input_tokens"),
        tier=tier_in(usage),
        charged=charged(usage),
    )


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    calls = [
        {"type": "tool_use", "id": f"toolu_{i}", "name": name, "input": json.loads(arguments)}
        for i, (name, arguments) in enumerate(reply.tool_calls)
    ]
    stops = {"truncated": "max_tokens", "refused": "refusal", "unreadable": reply.finish_reason}
    thinking = reply.reasoning_tokens
    details = None if thinking is None else {"thinking_tokens": thinking}
    return {
        "id": "msg_listbias",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": calls or [{"type": "text", "text": reply.text}],
        "stop_reason": stops[reply.cut] if reply.cut else "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": (reply.input_tokens or 0) - (reply.cache_writes or 0),
            "cache_creation_input_tokens": reply.cache_writes or 0,
            "output_tokens": reply.output_tokens or 0,
            "output_tokens_details": details,
        },
    }


def _without_items(schema: Json) -> Json:
    """The same schema for every trial, with no items and no count.

    Anthropic compiles a few dozen new schemas a minute, and its decoder cannot count.
    """
    array = {"type": "array", "items": {"type": "string"}}
    least = {"minItems": 1} if schema["properties"]["choices"].get("minItems") else {}
    return schema | {"properties": {"choices": array | least}}
