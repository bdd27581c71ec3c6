"""Lists and objects that a program wrote into a field as text."""

import ast
import json
import re
import warnings
from collections import Counter, UserString
from contextlib import suppress
from typing import Any

QUOTED_START = re.compile("\\[\\s*[\"'{\u201c\u2018]")
UNREAD_ARRAY = re.compile(r"\[[^][]*\]|\{[^{}]*\}|c?\([\"'].*\)")  # such as R's and PostgreSQL's
_QUOTED = r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """
_ENTRY = re.compile(rf"""\s* (?: ({_QUOTED}) \s*,? | ([^][(){{}},"'|;]+) (?:,|\Z) ) \s*""", re.X)
_OBJECTS_START = re.compile(r"""\s*(\[\s*)*\{\s*["']""")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        repeated, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"The key {repeated!r} is given twice")
    return values


# A decimal keeps its spelling, so that the item 1.50 does not become 1.5.
JSON = json.JSONDecoder(parse_float=UserString, object_pairs_hook=_unique_keys, strict=False)


def split(text: str, delimiter: str | None) -> list[str]:
    """Split at `delimiter`. Empty entries, except the last, are kept so that no position shifts."""
    parts = [part.strip() for part in (text.split(delimiter) if delimiter else [text])]
    if delimiter in (" ", "\n"):
        return [part for part in parts if part]
    return parts if parts[-1] else parts[:-1]


def parse_array(text: str) -> list[Any] | None:
    """Parse an array as JSON, Python or NumPy prints it. None for other text."""
    if text[:1] + text[-1:] != "[]":
        return None
    with suppress(ValueError, RecursionError):
        return list(JSON.decode(text))
    inside = text[1:-1].strip()
    if re.fullmatch(r"[-+.\d\s]+", inside):
        return inside.split()
    entries, at = [], 0
    with suppress(SyntaxError, ValueError):
        while entry := _ENTRY.match(inside, at):
            entries.append(_unquote(entry[1]) if entry[1] else entry[2])
            at = entry.end()
    return entries if at == len(inside) else None


def _unquote(quoted: str) -> Any:
    if "\\" not in quoted:
        return quoted[1:-1]
    with warnings.catch_warnings(action="ignore"):  # an unknown escape stays as typed
        return ast.literal_eval(quoted)


def parse_nested(value: Any) -> Any:
    """Parse text that holds a JSON or Python object, or a list of them. Return the rest as is."""
    if not isinstance(value, str) or not _OBJECTS_START.match(value):
        return value
    with suppress(ValueError, RecursionError):
        return JSON.decode(value)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        parsed = ast.literal_eval(_UnwrapArrayCalls().visit(ast.parse(value.strip(), mode="eval")))
        return parsed if isinstance(parsed, list | dict) else value
    return value


class _UnwrapArrayCalls(ast.NodeTransformer):
    """pandas writes a list within an object as `array([...], dtype=object)`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return node.args[0] if node.args else node
