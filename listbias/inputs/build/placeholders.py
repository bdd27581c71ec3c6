"""`${column}` in an item's text, which a counterfactual fills."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from listbias.inputs.rows import column_key
from listbias.records import Item

# `${column}`, or `${column#2}`, which tells two items of one name apart. `$${` stands for `${`.
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^{}\n]+?)(?:#\d+)?\}")


def placeholders(text: str) -> list[str]:
    """The columns that the text asks for."""
    return [column_key(name) for name in _PLACEHOLDER.findall(text) if name]


def fill(text: str, value: Callable[[str], str]) -> str:
    """In one pass, so that a value is never taken for a placeholder."""
    return _PLACEHOLDER.sub(lambda found: value(column_key(found[1])) if found[1] else "${", text)


def numbered(items: Sequence[Item]) -> tuple[Item, ...]:
    """Items that are all named `${name}` become `${name#1}`, `${name#2}` and so on."""
    counts = Counter(item.name for item in items if "${" in item.name)

    def with_number(number: int, item: Item) -> Item:
        matches = _PLACEHOLDER.finditer(item.name) if counts[item.name] > 1 else ()
        if not (first := next((match for match in matches if match[1]), None)):
            return item
        before, after = item.name[: first.end(1)], item.name[first.end() :]
        return replace(item, name=f"{before}#{number}}}{after}")

    return tuple(with_number(number, item) for number, item in enumerate(items, 1))


def numbered_repeat(items: Sequence[Item]) -> str | None:
    """A name that several items have, apart from their numbers."""
    names = Counter(fill(i.name, "${{{}}}".format) for i in items if "#" in i.name)
    return next((name for name, count in names.items() if count > 1), None)
