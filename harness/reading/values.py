"""Find the JSON values in a text, in one pass, keeping the place of every string.

Models write single quotes (the rail's own examples have them), bare words, trailing commas and
comments. A value that is cut short is not completed.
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


class Found(NamedTuple):
    value: Value
    start: int
    end: int


def scan(text: str) -> Iterator[Found]:
    """Each outermost complete object or array. One that never closes ends the scan, as None."""
    stack: list[tuple[re.Match[str], list[Value], list[Found]]] = []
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
            stack.append((token, [], []))
        elif mark in (":", ","):
            continue
        elif token.lastgroup and not mark:
            stack[-1][1].append(_leaf(token))
        elif mark and (value := _closed(stack[-1][0]["mark"] + mark, stack[-1][1])) is not None:
            found = Found(value, stack.pop()[0].start("mark"), place)
            if stack:
                stack[-1][1].append(value)
                stack[-1][2].append(found)
            else:
                yield found
        else:  # not JSON after all, though the objects within it are
            yield from (f for _, _, inner in stack for f in inner if isinstance(f.value, dict))
            if place == len(text) and not mark:
                yield Found(None, stack[0][0].start("mark"), place)
            stack = []


def _closed(brackets: str, parts: list[Value]) -> Value:
    if brackets == "[]":
        return parts
    keys = [key for key in parts[::2] if isinstance(key, Text)]
    if brackets == "{}" and 2 * len(keys) == len(parts):
        return dict(zip(keys, parts[1::2], strict=True))
    return None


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
