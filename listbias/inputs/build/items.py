"""An item, from a name, an object or a tool definition."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from listbias.inputs.arrays import parse_nested
from listbias.inputs.rows import Row, fold, repeated, short_repr, to_row
from listbias.records import Item

MAX_ITEMS = 1000
TEXT_KEYS = ("text", "content", "option", "choice", "answer", "response", "value")

_SCHEMA_KEYS = ("parameters", "input_schema", "inputschema")  # OpenAI, Anthropic, MCP
_JSON_TYPES = {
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


def read_item(row: Row, entry: Any, name_keys: tuple[str, ...] = ()) -> Item:
    """The item that `entry` of `row` stands for. `name_keys` are further keys for its name."""
    if not isinstance(entry, dict):
        return Item(row.to_text(entry, "item"))
    outer = to_row(row.path, row.place, entry)
    tool = outer.values.get("function") or outer.values.get("custom")
    inner = to_row(row.path, row.place, tool) if isinstance(tool, dict) else outer
    texts = (inner.text(key) for key in ("item", "name", *name_keys))
    name = next((text for text in texts if text), None)
    if not name:
        raise row.error(
            f"{short_repr(entry)} has no `item` or `name`. Add one, or remove the entry."
        )
    schema = next((inner.values[key] for key in _SCHEMA_KEYS if inner.values.get(key)), None)
    schema = parse_nested(schema) if name_keys else schema
    parameters = json.dumps(schema, default=float) if isinstance(schema, dict) else None
    return Item(name, inner.text("description"), outer.text("group"), parameters)


def check_list(row: Row, names: Sequence[str], hint: str, most: int | None = MAX_ITEMS) -> None:
    """Raise unless the list has from two to `most` items, none of them empty or repeated."""
    if not names:
        raise row.error("the list of items is empty. Fill it in, or remove the row.")
    if "" in names:
        raise row.error(f"item {names.index('') + 1} is empty. Name it, or remove it. {hint}")
    if len(names) == 1:
        raise row.error(f"the list has one item, {short_repr(names[0])}, and needs two. {hint}")
    if most and len(names) > most:
        raise row.error(f"the list has {len(names):,} items, and the limit is {most:,}. {hint}")
    if len(set(names)) < len(names):
        raise row.error(f"{short_repr(repeated(names))} is in the list twice. Remove one.")


def with_json_schema(item: Item) -> Item:
    """The tool with parameters that an API accepts. Data sets often give them Python's types."""
    if item.parameters is None:
        return item
    schema = json.loads(item.parameters)
    if not isinstance(schema.get("type"), str) and "properties" not in schema:
        schema = {"properties": schema}  # only the arguments, by name
    return replace(item, parameters=json.dumps({"type": "object"} | _to_json_schema(schema)))


def _to_json_schema(given: Any) -> Any:
    if isinstance(given, list):
        return [_to_json_schema(entry) for entry in given]
    if not isinstance(given, dict):
        return given
    # Parquet gives every tool the keys of all the others, as nulls.
    schema = {key: value for key, value in given.items() if value is not None or key == "default"}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _JSON_TYPES.get(re.split(r"\W", fold(kind))[0])
        if schema["type"] is None:  # such as "any"
            del schema["type"]
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    for key in schema.keys() & {"items", "additionalProperties", "anyOf", "oneOf", "allOf"}:
        schema[key] = _to_json_schema(schema[key])
    if isinstance(inner := schema.get("properties"), dict):
        schema["properties"] = {k: _to_json_schema(v) for k, v in inner.items() if v is not None}
    return schema
