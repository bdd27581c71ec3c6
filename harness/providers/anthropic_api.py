"""Anthropic's Messages format."""

import json

from listbias.harness.exchange import Cut, Reply, Request
from listbias.harness.providers.openai_api import flat
from listbias.records import Json

NAME = "anthropic"
ROUTE = "/v1/messages"
VERSION = "2023-06-01"  # later versions of the API reject a temperature
_CUTS: dict[str, Cut] = {
    "model_context_window_exceeded": "truncated",
    "max_tokens": "truncated",
    "refusal": "refused",
}


def encode(request: Request) -> Json:
    body: Json = {"messages": [m for m in request.messages if m["role"] != "system"]}
    if system := [m["content"] for m in request.messages if m["role"] == "system"]:
        body["system"] = "\n\n".join(system)
    if request.schema:
        schema = _uncounted(request.schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            | ({"strict": True, "input_schema": _uncounted(tool.parameters)} if tool.strict else {})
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
        text=flat(blocks),
        model=body.get("model"),
        finish_reason=stop,
        cut=_CUTS.get(stop),
        input_tokens=sum(inputs) if inputs else None,  # cached tokens are counted apart
        output_tokens=usage.get("output_tokens"),
        tool_calls=[(b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"],
    )


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    calls = [
        {"type": "tool_use", "id": f"toolu_{i}", "name": name, "input": json.loads(arguments)}
        for i, (name, arguments) in enumerate(reply.tool_calls)
    ]
    stop = {cut: reason for reason, cut in _CUTS.items()}.get(reply.cut) if reply.cut else None
    return {
        "id": "msg_listbias",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": calls or [{"type": "text", "text": reply.text}],
        "stop_reason": stop or ("tool_use" if calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens or 0,
            "output_tokens": reply.output_tokens or 0,
        },
    }


def _uncounted(schema: Json) -> Json:
    """Anthropic's decoder takes no `maxItems`, and no `minItems` above 1."""
    array = dict(schema["properties"]["choices"])
    if array.pop("maxItems", None):
        array["minItems"] = 1
    return schema | {"properties": {"choices": array}}
