"""OpenAI's Responses format, in which its newer models can both reason and call tools."""

from listbias.harness.exchange import Reply, Request, tier_in
from listbias.harness.providers import openai_api
from listbias.records import Json

NAME = "responses"
SDK = "openai"
ROUTE = "/responses"


def encode(request: Request) -> Json:
    chat = openai_api.encode(request)
    body: Json = {"input": chat["messages"], "store": False}
    if request.schema:
        body["text"] = {"format": {"type": "json_schema"} | chat["response_format"]["json_schema"]}
    if request.tools:  # here a tool is strict unless it says otherwise
        body["tools"] = [
            {"type": "function", "strict": False} | tool["function"] for tool in chat["tools"]
        ]
    if request.logprobs:
        body["include"] = ["message.output_text.logprobs"]
    alike = "tool_choice", "parallel_tool_calls", "top_logprobs"
    return body | {key: chat[key] for key in alike if key in chat}


def decode(body: Json) -> Reply:
    """Raises LookupError, TypeError or AttributeError if the body holds no answer."""
    if body.get("error") or body.get("status") in ("failed", "queued", "in_progress"):
        raise LookupError("the provider gave no reply")
    output, usage = body["output"], body.get("usage") or {}
    said = [i for i in output if i["type"] == "message" and i.get("phase") != "commentary"]
    parts = [part for message in said for part in message["content"]]
    calls = [item for item in output if item["type"].endswith("_call")]
    stop = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    refused = any(part["type"] == "refusal" for part in parts)
    return Reply(
        text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
        model=body.get("model"),
        finish_reason=stop,
        cut="refused" if refused else openai_api.cut_of(stop),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
        tool_calls=[(_tool_called(call), openai_api.arguments_of(call)) for call in calls],
        logprobs=[token for part in parts for token in part.get("logprobs") or ()],
        cache_writes=(usage.get("input_tokens_details") or {}).get("cache_write_tokens"),
        host=body.get("provider"),
        tier=tier_in(body),
        charged=openai_api.charged(usage),
    )


def _tool_called(call: Json) -> str:
    """As the request's `tools` name it: a built-in one by its type."""
    return str(call.get("namespace") or call.get("name") or call["type"].removesuffix("_call"))


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    calls = [
        {"type": "function_call", "call_id": f"call_{i}", "name": name, "arguments": given}
        for i, (name, given) in enumerate(reply.tool_calls)
    ]
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {
        "type": "message",
        "id": "msg_listbias",
        "role": "assistant",
        "status": "completed",
        "content": [text | {"logprobs": reply.logprobs}],
    }
    stops = {"truncated": "max_output_tokens", "refused": "content_filter", "unreadable": None}
    return {
        "id": "resp_listbias",
        "object": "response",
        "created_at": 0,
        "model": reply.model,
        "status": "incomplete" if reply.cut else "completed",
        "incomplete_details": {"reason": stops[reply.cut]} if reply.cut else None,
        "output": calls or [message],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage_of(reply),
    }


def usage_of(reply: Reply) -> Json:
    used = reply.input_tokens or 0, reply.output_tokens or 0
    return {
        "input_tokens": used[0],
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": reply.cache_writes or 0},
        "output_tokens": used[1],
        "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens or 0},
        "total_tokens": sum(used),
    }
