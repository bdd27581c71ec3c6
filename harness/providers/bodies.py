"""What a request's body asks, whichever format it is written in."""

import json

from listbias.records import Json


def messages(body: Json) -> list[tuple[str, str]]:
    """Each message's role and text."""
    turns = body["messages"] if "messages" in body else body["input"]
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
    if system := body.get("system") or body.get("instructions"):
        turns = [{"role": "system", "content": system}, *turns]
    return [(message["role"], _content_text(message["content"])) for message in turns]


def tools(body: Json) -> list[Json]:
    return [tool.get("function", tool) for tool in body.get("tools") or ()]


def schema(body: Json) -> Json | None:
    """The part of the body that asks for a JSON schema."""
    holder = body.get("output_config") or body.get("text") or {}
    return body.get("response_format") or holder.get("format")


def max_tokens(body: Json) -> int | None:
    return (
        body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")
    )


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
    offered = tuple(tool["name"] for tool in tools(asked))
    settings = (
        asked["model"],
        asked.get("temperature"),
        bool(schema(asked)),
        str(asked.get("score")),
    )
    return hash((*settings, effort(asked), offered, *messages(asked)))


def _content_text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
