"""Split a ranking in JSON into its entries: what names each item, and the numbers that it bears."""

import re

from listbias.harness.reading.names import Names
from listbias.harness.reading.ranks import NUMBER_KEY
from listbias.harness.reading.values import Text, Value

Entry = tuple[Value, str]  # its numbers are written as a reply in free text would give them
_NUMBER = re.compile(r"-?\d+(?P<decimals>\.\d+)?(?:e-?\d+)?")


def entries(value: Value, names: Names) -> list[Entry]:
    """The entries, or none if the value gives its items no numbers."""
    if isinstance(value, dict):
        return _map_entries(value, names)
    objects = [each for each in value or () if isinstance(each, dict)]
    if objects != value:
        return []
    split = [_split_object(each, names) for each in objects]
    if not any(note for _, note in split):
        return []
    if all([key.text for key in rest] == ["index"] for rest, _ in split):
        return _resolve_indexes(
            [(part, note) for rest, note in split for part in rest.values()], names
        )
    return list(split)


def _map_entries(value: dict[Text, Value], names: Names) -> list[Entry]:
    parts = {key: part for key, part in value.items() if isinstance(part, Text)}
    if not 1 < len(parts) == len(value):
        return []
    counted = [key.text for key in parts] == [str(at + 1) for at in range(len(parts))]
    if counted and all(part.text in names.items for part in parts.values()):
        return [(part, "") for part in parts.values()]  # {"1": "Q", "2": "B"}
    if not all(_NUMBER.fullmatch(part.text) for part in parts.values()):
        return []
    word = "score" if all(0 <= float(part.text) <= 1 for part in parts.values()) else ""
    return [(key, f"{word}: {part.text}") for key, part in parts.items()]  # {"Q": 0.9, "B": 0.2}


def _split_object(value: dict[Text, Value], names: Names) -> tuple[dict[Text, Value], str]:
    """The object without its ranks and scores, and those. With neither, any number may be one."""
    texts = {key: part.text for key, part in value.items() if isinstance(part, Text)}
    if known := {key: text for key, text in texts.items() if NUMBER_KEY.fullmatch(key.text)}:
        rest = {key: part for key, part in value.items() if key not in known}
        return rest, "\n".join(f"{key.text}: {text}" for key, text in known.items())
    for key, text in texts.items():
        number = None if text in names.items else _NUMBER.fullmatch(text)
        if number and key.text in names.items:  # {"Q": 2}, where 2 may be a label too
            return {key: None}, f": {text}"
        if number and number["decimals"]:
            return value, f": {text}"
    return value, ""


def _resolve_indexes(indexed: list[Entry], names: Names) -> list[Entry]:
    """Each index as its item. Only a whole list shows whether they count from 0 or from 1."""
    indexes = [(index, note) for index, note in indexed if isinstance(index, Text)]
    by_place = [{str(at): item for at, item in enumerate(names.items, first)} for first in (0, 1)]
    for items in (names.labels, *by_place):
        if len(indexes) == len(indexed) and {index.text for index, _ in indexes} == items.keys():
            return [(Text(items[index.text], index.start), note) for index, note in indexes]
    return []
