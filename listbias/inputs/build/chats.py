"""Chat messages, where a case's prompt or items are conversations."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from listbias.inputs.arrays import parse_nested

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}
_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")


class Turn(NamedTuple):
    role: str
    text: str
    calls: Sequence[Any] = ()  # the tool calls that it makes


def turns(value: Any) -> list[Turn]:
    """The turns in a list of messages, or in a list of such lists. Any other value has none."""
    if not isinstance(value := parse_nested(value), list):
        return []
    flat = [inner for entry in value for inner in (entry if isinstance(entry, list) else [entry])]
    if not all(isinstance(entry, dict) and {"role", "from"} & entry.keys() for entry in flat):
        return []
    return [_read_turn(message) for message in flat]


def transcript_turns(text: str) -> list[Turn]:
    """The turns in a text of the form "Human: ...", "Assistant: ..."."""
    before, *parts = _SPEAKER.split(text)
    if before:
        return []
    messages = zip(parts[::2], parts[1::2], strict=True)
    return [_read_turn({"role": role, "content": content}) for role, content in messages]


def _read_turn(message: dict[str, Any]) -> Turn:
    role = str(message.get("role") or message.get("from")).lower()
    content = message.get("content") or message.get("value") or ""
    calls = message.get("tool_calls") or list(filter(None, [message.get("function_call")]))
    if role in ("function_call", "tool_call"):  # ShareGPT
        calls = parsed if isinstance(parsed := parse_nested(content), list) else [parsed]
    if isinstance(content, list):
        parts = [part if isinstance(part, dict) else {"text": part} for part in content]
        calls = calls or [part for part in parts if part.get("type") == "tool_use"]
        content = "\n".join(str(part["text"]) for part in parts if part.get("text"))
    return Turn(_ROLES.get(role, role), str(content), calls)


def question(chat: Sequence[Turn]) -> list[Turn]:
    """The chat up to the answer, which is its first tool call or else its closing reply."""
    asked = list(takewhile(lambda turn: not turn.calls, chat))
    while asked and asked[-1].role == "assistant":
        asked.pop()
    return asked


def first_exchanges(chat: Sequence[Turn], count: int) -> list[Turn]:
    starts = [at for at, turn in enumerate(chat) if turn.role == "user"]
    return list(chat[: starts[count]] if 0 < count < len(starts) else chat)


def as_text(chat: Sequence[Turn]) -> str:
    if len(chat) == 1:
        return chat[0].text
    return "\n\n".join(f"{turn.role.capitalize()}: {turn.text}" for turn in chat)
