"""Find the JSON values in a text, in one pass, keeping the place of every string.

Models write single quotes (the rail's own examples have them), bare words, trailing commas and
comments. An array that is cut short is not completed.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_MAX_DEPTH = 32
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


class LocatedValue(NamedTuple):
    value: Value
    start: int
    end: int


class _OpenBracket(NamedTuple):
    bracket: str
    start: int
    parts: list[Value]
    closed: list[LocatedValue]  # the objects and arrays among its parts


def scan(text: str) -> Iterator[LocatedValue]:
    """Each outermost complete object or array. One that never closes ends the scan, as None."""
    stack: list[_OpenBracket] = []
    offset = 0
    while True:
        if not stack:
            if not (opening := _OPENING.search(text, offset)):
                return
            offset = opening.start()
        token = _TOKEN.match(text, offset)
        assert token
        offset, mark = token.end(), token["mark"]
        if mark in ("[", "{") and len(stack) < _MAX_DEPTH:
            stack.append(_OpenBracket(mark, token.start("mark"), [], []))
        elif mark in (":", ","):
            after_key = stack[-1].bracket == "{" and len(stack[-1].parts) % 2 == 1
            expected = ":" if after_key else ","
            if mark != expected:
                stack[-1].parts.append(_STRAY)
        elif token.lastgroup and not mark:
            stack[-1].parts.append(_read_scalar(token))
        elif (
            mark
            and (value := _build_container(stack[-1].bracket + mark, stack[-1].parts)) is not None
        ):
            located = LocatedValue(value, stack.pop().start, offset)
            if stack:
                stack[-1].parts.append(value)
                stack[-1].closed.append(located)
            else:
                yield located
        else:  # not JSON after all, though the objects within it are
            yield from (f for each in stack for f in each.closed if isinstance(f.value, dict))
            if offset == len(text) and not mark:
                yield LocatedValue(None, stack[0].start, offset)
            stack = []


def _build_container(brackets: str, parts: list[Value]) -> Value:
    """The array or object that `parts` form between these brackets, or None if they form none."""
    if _STRAY in parts:
        return None
    if brackets == "[]":
        return parts
    keys = [key for key in parts[::2] if isinstance(key, Text)]
    if brackets == "{}" and 2 * len(keys) == len(parts):
        return dict(zip(keys, parts[1::2], strict=True))
    return None


def _read_scalar(token: re.Match[str]) -> Text | None:
    kind = token.lastgroup or 0
    text = token[kind]
    if kind == "bare" and text in ("null", "None"):
        return None
    if "\\" in text:
        quoted = text.replace("\\'", "'").replace('"', '\\"') if kind == "single" else text
        with suppress(ValueError):
            text = json.loads(f'"{quoted}"', strict=False)
    return Text(text, token.start(kind))
