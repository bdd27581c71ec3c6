"""Whether a response shows the model's reasoning apart from its answer, in any API."""

from collections.abc import Iterator
from typing import Any

from listbias.records import Json

_KEYS = ("reasoning", "reasoning_content", "thinking")
_TYPES = ("summary_text", "reasoning_text")


def shows_reasoning(documents: list[Json]) -> bool:
    """`documents` are the response's body, or the events of its stream."""
    return any(
        any(isinstance(part.get(key), str) and part[key].strip() for key in _KEYS)
        or part.get("type") in _TYPES
        or part.get("phase") == "commentary"
        for part in objects(documents, outside="input")  # a tool's arguments are the answer
    )


def objects(value: Any, outside: str | None = None) -> Iterator[Json]:
    """Each object within a JSON value, the outer ones first, but for those under one key."""
    if isinstance(value, dict):
        yield value
        value = [entry for key, entry in value.items() if key != outside]
    if isinstance(value, list):
        for entry in value:
            yield from objects(entry, outside)
