"""OpenAI's Chat Completions format, which local models and simulated choosers speak too."""

import json
from collections.abc import Sequence

from listbias.harness.exchange import Cut, Reply, Request
from listbias.records import Json

NAME = "openai"
ROUTE = "/chat/completions"
_CUTS: dict[str, Cut] = {"length": "truncated", "content_filter": "refused"}


def encode(request: Request) -> Json:
    body: Json = {"messages": request.messages}
    if request.schema:
        schema = {"name": "choices", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            | ({"strict": True} if tool.strict else {})
            for tool in request.tools
        ]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        body["tool_choice"] = "required"
        if len(functions) == 1 or request.trial.most == 1:
            body["parallel_tool_calls"] = False
    if request.logprobs:
        body |= {"logprobs": True, "top_logprobs": 20}
    return body | _for_local(score=request.score, exact=request.exact)


def decode(body: Json) -> Reply:
    """Raises LookupError, TypeError or AttributeError if the body holds no answer."""
    choice = body["choices"][0]
    message, finish, usage = choice["message"], choice.get("finish_reason"), body.get("usage") or {}
    if finish == "error" or choice.get("error"):
        raise LookupError("the provider failed in mid-reply")
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return Reply(
        text=flat(message.get("content") or message.get("refusal") or ""),
        model=body.get("model"),
        finish_reason=finish,
        cut="refused" if message.get("refusal") else _CUTS.get(finish),
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=usage.get("completion_tokens"),
        tool_calls=[(call["name"], _as_text(call.get("arguments"))) for call in functions],
        logprobs=(choice.get("logprobs") or {}).get("content") or (),
        scores=choice.get("scores") or (),
        exact=choice.get("exact"),
    )


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    message: Json = {"role": "assistant", "content": reply.text}
    finish = {cut: reason for reason, cut in _CUTS.items()}.get(reply.cut) if reply.cut else None
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": f"call_{i}", "type": "function", "function": {"name": name, "arguments": given}}
            for i, (name, given) in enumerate(reply.tool_calls)
        ]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": finish or ("tool_calls" if reply.tool_calls else "stop"),
        "logprobs": {"content": reply.logprobs} if reply.logprobs else None,
    } | _for_local(scores=reply.scores, exact=reply.exact)
    used = reply.input_tokens or 0, reply.output_tokens or 0
    return {
        "id": "chatcmpl-listbias",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model,
        "choices": [choice],
        "usage": {
            "prompt_tokens": used[0],
            "completion_tokens": used[1],
            "total_tokens": sum(used),
        },
    }


def flat(content: str | Sequence[Json]) -> str:
    """The text of a message whose content may be a list of blocks. Thinking is left out."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")


def _for_local(**keys: object) -> Json:
    """What `hf/` adds to the format, where it is set."""
    return {key: value for key, value in keys.items() if value}


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
