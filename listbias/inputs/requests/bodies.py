"""What a request's body holds, whichever API it is written for."""

import json
from collections.abc import Iterator
from typing import Any

from listbias.records import Json, JsonPath

TOKEN_CAPS = "max_tokens", "max_completion_tokens", "max_output_tokens"

_ANTHROPIC_KEYS = {"system", "stop_sequences", "output_config", "mcp_servers"}
_ANTHROPIC_PARTS = {"tool_use", "tool_result", "image", "document", "thinking"}
_CHAT_KEYS = {"functions", "response_format", "max_completion_tokens", "stream_options", "stop"}
_CHAT_KEYS |= {"reasoning_effort", "seed", "logprobs", "n"}


def apis(body: Json) -> set[str]:
    """The APIs that it may be written for. A bare exchange of texts suits two of them."""
    if "messages" not in body:
        return {"decisions" if "questions" in body else "responses"}
    roles = {turn.get("role") for turn in turns(body)}
    part_types = {part.get("type") for turn in turns(body) for part in _parts(turn)}
    if any("function" in tool or "custom" in tool for tool in tools(body)):
        return {"openai"}
    if "functions" in body or not roles <= {"user", "assistant"} or "image_url" in part_types:
        return {"openai"}
    if tools(body) or _ANTHROPIC_KEYS & body.keys() or _ANTHROPIC_PARTS & part_types:
        return {"anthropic"}
    is_chat = _CHAT_KEYS & body.keys() or "max_tokens" not in body
    return {"openai"} if is_chat else {"openai", "anthropic"}


def turns_key(body: Json) -> str:
    return "messages" if "messages" in body else "input"


def turns(body: Json) -> list[Json]:
    """Its messages, and in a Responses body its calls and their results too."""
    given = body[turns_key(body)]
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def messages(body: Json) -> list[tuple[str, str]]:
    """Each turn's role and text, after any system prompt."""
    system = body.get("system") or body.get("instructions")
    opening = [{"role": "system", "content": system}] if system else []
    return [
        (turn.get("role", "tool"), _text_of(turn.get("content") or turn.get("output")))
        for turn in [*opening, *turns(body)]
    ]


def user_texts(body: Json) -> Iterator[list[tuple[JsonPath, str]]]:
    """For each user message that has any, its texts and their paths in the body."""
    key = turns_key(body)
    if isinstance(body[key], str):
        yield [((key,), body[key])]
        return
    for number, turn in enumerate(body[key]):
        path, content = (key, number, "content"), turn.get("content")
        if turn.get("role") != "user":
            continue
        if isinstance(content, str):
            yield [(path, content)]
        elif texts := [
            ((*path, at, "text"), part["text"])
            for at, part in enumerate(_parts(turn))
            if isinstance(part.get("text"), str)
        ]:
            yield list(texts)


def tools_key(body: Json) -> str:
    return "functions" if body.get("functions") and not body.get("tools") else "tools"


def tools(body: Json) -> list[Json]:
    return list(body.get(tools_key(body)) or ())


def definition(tool: Json) -> Json:
    """The part of a tool that has its name and description."""
    inner: Json = tool.get("function") or tool.get("custom") or tool
    return inner


def tool_name(tool: Json) -> str:
    """A built-in tool has no name, and its calls are named after its type."""
    return str(definition(tool).get("name") or tool["type"].removesuffix("_use_preview"))


def choice_questions(body: Json) -> list[Json]:
    """The questions of a Decisions body that have choices."""
    return [question for question in body.get("questions") or () if question["type"] == "choice"]


def choice_name(value: str | bool) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def schema(body: Json) -> Json | None:
    """The part of the body that asks for a JSON schema."""
    holder = body.get("output_config") or body.get("text") or {}
    return body.get("response_format") or holder.get("format")


def max_tokens(body: Json) -> int | None:
    return next((body[key] for key in TOKEN_CAPS if body.get(key)), None)


def effort(body: Json) -> str | None:
    """The reasoning effort that the body asks for."""
    for holder in (body.get("reasoning"), body.get("output_config")):
        if isinstance(holder, dict) and holder.get("effort"):
            return str(holder["effort"])
    return str(body["reasoning_effort"]) if body.get("reasoning_effort") else None


def request_key(body: str | Json) -> int:
    """Equal for two requests if a reply to one is a reply to the other.

    It leaves out what an endpoint may decline, and what a later version may word otherwise.
    """
    asked: Json = json.loads(body) if isinstance(body, str) else body
    offered = tuple(map(tool_name, tools(asked)))
    settings = (
        asked["model"],
        asked.get("temperature"),
        bool(schema(asked)),
        str(asked.get("score")),
        json.dumps(asked.get("questions"), sort_keys=True),
    )
    return hash((*settings, effort(asked), offered, *messages(asked)))


def _parts(turn: Json) -> list[Json]:
    return turn["content"] if isinstance(turn.get("content"), list) else []


def _text_of(content: Any) -> str:
    """Of a message's content: a text, or parts, of which a tool's result has content of its own."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict) and content.get("type") == "input_json":
        return json.dumps(content.get("data"), ensure_ascii=False)
    if isinstance(content, dict):
        return _text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""
