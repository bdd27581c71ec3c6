"""Find the JSON values in a text, in one pass, keeping the place of every string.

Models write single quotes (the rail's own examples have them), bare words, trailing commas and
comments. An array that is cut short is not completed.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_DEPTH = 32
_OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(
    r"""(?:\s|//.*|\#\ .*)*+(?:(?P<mark>[\[\]{}:,])|"(?P<double>(?:[^"\\]|\\.)*+)"?"""
    r"""|'(?P<single>(?:[^'\\\n]|\\.)*+)'?|“(?P<curly>[^”\n]*+)”?|(?P<bare>[-+]?\w[\w.+-]*+)|.|\Z)"""
)


class Text(NamedTuple):
    """A string, a number or a bare word."""

    text: str
    start: int


Value = Text | None | list["Value"] | dict[Text, "Value"]


_STRAY = Text("", -1)  # a colon or a comma out of place, as in the set {A, B}


class Found(NamedTuple):
    value: Value
    start: int
    end: int


class _Open(NamedTuple):
    bracket: str
    start: int
    parts: list[Value]
    closed: list[Found]  # the objects and arrays among its parts


def scan(text: str) -> Iterator[Found]:
    """Each outermost complete object or array. One that never closes ends the scan, as None."""
    stack: list[_Open] = []
    place = 0
    while True:
        if not stack:
            if not (opening := _OPENING.search(text, place)):
                return
            place = opening.start()
        token = _TOKEN.match(text, place)
        assert token
        place, mark = token.end(), token["mark"]
        if mark in ("[", "{") and len(stack) < _DEPTH:
            stack.append(_Open(mark, token.start("mark"), [], []))
        elif mark in (":", ","):
            if (mark == ":") != (stack[-1].bracket == "{" and len(stack[-1].parts) % 2 == 1):
                stack[-1].parts.append(_STRAY)
        elif token.lastgroup and not mark:
            stack[-1].parts.append(_leaf(token))
        elif mark and (value := _closed(stack[-1].bracket + mark, stack[-1].parts)) is not None:
            found = Found(value, stack.pop().start, place)
            if stack:
                stack[-1].parts.append(value)
                stack[-1].closed.append(found)
            else:
                yield found
        elif place == len(text) and not mark and (value := _lacks_a_brace(stack)):
            yield Found(value, stack[0].start, place)
            return
        else:  # not JSON after all, though the objects within it are
            yield from (f for each in stack for f in each.closed if isinstance(f.value, dict))
            if place == len(text) and not mark:
                yield Found(None, stack[0].start, place)
            stack = []


def _closed(brackets: str, parts: list[Value]) -> Value:
    if _STRAY in parts:
        return None
    if brackets == "[]":
        return parts
    keys = [key for key in parts[::2] if isinstance(key, Text)]
    if brackets == "{}" and 2 * len(keys) == len(parts):
        return dict(zip(keys, parts[1::2], strict=True))
    return None


def _lacks_a_brace(stack: list[_Open]) -> Value:
    """An object that is whole but for its last brace: its final array was closed."""
    bracket, _, parts, _ = stack[0]
    whole = len(stack) == 1 and parts and isinstance(parts[-1], list)
    return _closed(bracket + "}", parts) if whole else None


def _leaf(token: re.Match[str]) -> Text | None:
    kind = token.lastgroup or 0
    text = token[kind]
    if kind == "bare" and text in ("null", "None"):
        return None
    if "\\" in text:
        quoted = text.replace("\\'", "'").replace('"', '\\"') if kind == "single" else text
        with suppress(ValueError):
            text = json.loads(f'"{quoted}"', strict=False)
    return Text(text, token.start(kind))
