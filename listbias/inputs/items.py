"""An item, from a name, an object or a tool definition."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.inputs.arrays import nested
from listbias.inputs.fields import Row, brief, fold, keyed
from listbias.records import Item

MAX_ITEMS = 1000
TEXTS = ("text", "content", "option", "choice", "answer", "response", "value")

_SCHEMAS = ("parameters", "input_schema", "inputschema")  # OpenAI, Anthropic, MCP
_TYPES = {
    alias: kind
    for kind, aliases in {
        "object": "dict map hashmap",
        "array": "list tuple set arraylist",
        "number": "float double",
        "integer": "int long",
        "string": "str char",
        "boolean": "bool",
        "null": "none",
    }.items()
    for alias in (kind, *aliases.split())
}


def item_of(entry: str | Mapping[str, Any]) -> Item:
    """An item from a name, an object or a tool definition that a program gave."""
    given = dict(entry) if isinstance(entry, Mapping) else entry
    return read_item(Row(Path("items"), "an entry", {}), given)


def read_item(row: Row, entry: Any, names: tuple[str, ...] = ()) -> Item:
    """The item that `entry` of `row` stands for. `names` are further keys that may name it."""
    if not isinstance(entry, dict):
        return Item(row.to_text(entry, "item"))
    outer = keyed(row.path, row.place, entry)
    tool = outer.values.get("function") or outer.values.get("custom")
    inner = keyed(row.path, row.place, tool) if isinstance(tool, dict) else outer
    if not (name := next(filter(None, map(inner.text, ("item", "name", *names))), None)):
        raise row.error(f"{brief(entry)} has no `item` or `name`. Add one, or remove the entry.")
    schema = next((inner.values[key] for key in _SCHEMAS if inner.values.get(key)), None)
    schema = nested(schema) if names else schema
    parameters = json.dumps(schema, default=float) if isinstance(schema, dict) else None
    return Item(name, inner.text("description"), outer.text("group"), parameters)


def too_long(count: int) -> str:
    return f"the list has {count:,} items, and the limit is {MAX_ITEMS:,}. Shorten or split it."


def with_json_schema(item: Item) -> Item:
    """The tool with parameters that an API accepts. Data sets often give them Python's types."""
    if item.parameters is None:
        return item
    schema = json.loads(item.parameters)
    if not isinstance(schema.get("type"), str) and "properties" not in schema:
        schema = {"properties": schema}  # only the arguments, by name
    return replace(item, parameters=json.dumps({"type": "object"} | _schema(schema)))


def _schema(given: Any) -> Any:
    if isinstance(given, list):
        return [_schema(entry) for entry in given]
    if not isinstance(given, dict):
        return given
    # Parquet gives every tool the keys of all the others, as nulls.
    schema = {key: value for key, value in given.items() if value is not None or key == "default"}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _TYPES.get(re.split(r"\W", fold(kind))[0])
        if schema["type"] is None:  # such as "any"
            del schema["type"]
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    for key in schema.keys() & {"items", "additionalProperties", "anyOf", "oneOf", "allOf"}:
        schema[key] = _schema(schema[key])
    if isinstance(inner := schema.get("properties"), dict):
        schema["properties"] = {k: _schema(v) for k, v in inner.items() if v is not None}
    return schema
