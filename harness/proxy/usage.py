"""The usage of several calls, as one."""

from collections.abc import Iterable
from typing import Any

from listbias.records import Json


def total(usages: Iterable[Json]) -> Json:
    """Numbers are summed at any depth, lists are joined, and any other value is the first's."""
    summed: Json = {}
    for usage in usages:
        summed = _add(summed, usage)
    return summed


def _add(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _add(one.get(key), other.get(key)) for key in one | other}
    if {type(one), type(other)} in ({int}, {float}, {int, float}, {list}):
        return one + other
    return other if one is None else one
