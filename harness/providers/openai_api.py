"""OpenAI's Chat Completions format, which local models and simulated choosers speak too."""

import json
from collections.abc import Sequence
from contextlib import suppress

from listbias.harness.exchange import Cut, Reply, Request, tier_in
from listbias.records import Json

NAME = SDK = "openai"
ROUTE = "/chat/completions"
# Gateways pass on the stop reasons of the service behind them, so one table serves every format.
_STOPS: dict[Cut | None, str] = {
    None: "stop stop_sequence end_turn eos eos_token complete completed "
    "tool_calls tool_call tool_use function_call",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refused": "content_filter refusal safety prohibited_content blocklist recitation",
}
_CUTS = {reason: cut for cut, reasons in _STOPS.items() for reason in reasons.split()}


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
    return body | _truthy_fields(score=request.score, exact=request.exact)  # which `hf/` adds


def decode(body: Json) -> Reply:
    """Raises LookupError, TypeError or AttributeError if the body holds no answer."""
    choice = body["choices"][0]
    finish, usage = choice.get("finish_reason"), body.get("usage") or {}
    # Gemini leaves the message out of a reply that it filtered or cut off.
    stopped_early = cut_of(finish) in ("refused", "truncated")
    message = choice.get("message") or {} if stopped_early else choice["message"]
    if finish == "error" or choice.get("error"):
        raise LookupError("the provider failed in mid-reply")
    functions = [call.get("custom") or call["function"] for call in message.get("tool_calls") or ()]
    functions = functions or list(filter(None, [message.get("function_call")]))
    return Reply(
        text=content_text(message.get("content") or message.get("refusal") or ""),
        model=body.get("model"),
        finish_reason=finish,
        cut="refused" if message.get("refusal") else cut_of(finish),
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=_billed_output(usage),
        reasoning_tokens=_reasoning_tokens(usage),
        tool_calls=[(call["name"], arguments_of(call)) for call in functions],
        logprobs=(choice.get("logprobs") or {}).get("content") or (),
        scores=choice.get("scores") or (),
        exact=choice.get("exact"),
        cache_writes=(usage.get("prompt_tokens_details") or {}).get("cache_write_tokens"),
        host=body.get("provider"),
        tier=tier_in(body),
        charged=charged(usage),
    )


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    message: Json = {"role": "assistant", "content": reply.text}
    stops = {"truncated": "length", "refused": "content_filter", "unreadable": reply.finish_reason}
    finish = stops[reply.cut] if reply.cut else None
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
    } | _truthy_fields(scores=reply.scores, exact=reply.exact)
    used = reply.input_tokens or 0, reply.output_tokens or 0
    cached = _truthy_fields(cache_write_tokens=reply.cache_writes)
    reasoning = None
    if reply.reasoning_tokens is not None:
        reasoning = {"reasoning_tokens": reply.reasoning_tokens}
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
        }
        | _truthy_fields(prompt_tokens_details=cached, completion_tokens_details=reasoning),
    } | _truthy_fields(provider=reply.host)


def cut_of(stop: object) -> Cut | None:
    """A reply that stopped for an unknown reason is not known to be whole."""
    return _CUTS.get(str(stop).lower().partition(":")[0], "unreadable") if stop else None


def content_text(content: str | Sequence[Json]) -> str:
    """The text of a message whose content may be a list of blocks. Thinking is left out."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")


def charged(usage: Json) -> float | None:
    """What OpenRouter took, plus what the host took where the user's own key paid it."""
    cost: float | None = usage.get("cost")
    with suppress(KeyError, TypeError):
        if usage["is_byok"]:
            cost += usage["cost_details"]["upstream_inference_cost"]
    return cost


def _truthy_fields(**keys: object) -> Json:
    return {key: value for key, value in keys.items() if value}


def _billed_output(usage: Json) -> int | None:
    """Some services count reasoning in the total alone."""
    output: int | None = usage.get("completion_tokens")
    with suppress(KeyError, TypeError):
        output = max(output or 0, usage["total_tokens"] - usage["prompt_tokens"])
    return output


def _reasoning_tokens(usage: Json) -> int | None:
    """As reported, or else what the total holds beyond the prompt and the completion."""
    reported: int | None = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    with suppress(KeyError, TypeError):
        hidden: int = usage["total_tokens"] - usage["prompt_tokens"] - usage["completion_tokens"]
        if not reported and hidden > 0:
            return hidden
    return reported


def arguments_of(call: Json) -> str:
    """Custom and built-in tools have other names for them."""
    keys = "arguments", "input", "action", "operation"
    arguments = next((call[key] for key in keys if key in call), None)
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
