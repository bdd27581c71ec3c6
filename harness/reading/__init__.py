"""Read the picks out of a reply: those that a careful person would name, or none.

`reasoning` takes out the model's thinking. `structured` reads JSON, which `values` finds. In free
text, `names` and `mentions` find the items, `layout` and `lists` read the Markdown, `stances`
tells picks from mentions by the words in `cues`, `prose` decides, and `doubts` may object.

`select` is the number asked for. It helps to tell an answer from an echo of the list, and nothing
is trimmed or padded to reach it. `labels` holds the label shown with each item.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from listbias.harness.reading import reasoning
from listbias.harness.reading.names import Names, Pick

VERSION = 2  # stored with each trial; raise it with any change to what is read


def spoken(reply: str) -> str:
    """The reply without its reasoning, whether the block is whole, unopened or unclosed."""
    start, end = reasoning.span(reply)
    return reply[start:end]


def read_plain(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Sequence[str] | None = None,
) -> list[str] | None:
    """The picks in free text or JSON, in the reply's order. An invented name stays as written."""
    if (text := reply.strip()) in items and text not in (labels or ()):
        return [text]
    if labels and text in labels and text not in items:
        return [items[labels.index(text)]]
    lines = text.split("\n")
    bullets = all(line.startswith("- ") for line in lines)
    if bullets and (tidy := _all_items([line[2:] for line in lines], items, labels)):
        return tidy
    return _tidy_json(text, items, labels) or _names(_read(reply, items, select, labels))


def read_json(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Sequence[str] | None = None,
) -> list[str] | None:
    """As `read_plain`, for a reply that was asked to be JSON: prose alone is not read."""
    tidy = _tidy_json(reply, items, labels)
    return tidy or _names(_read(reply, items, select, labels, json_only=True))


def answer_start(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Sequence[str] | None = None,
) -> int | None:
    """The offset in the reply at which the answer names its first pick, if that is an item."""
    picks = _read(reply, items, select, labels)
    return picks[0].start if picks and picks[0].name in items else None


def _tidy_json(text: str, items: Sequence[str], labels: Sequence[str] | None) -> list[str] | None:
    """Most replies are exactly what was asked for, and need none of the stages."""
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"choices": list(choices), **others} if not others:
                    return _all_items(choices, items, labels)
    return None


def _all_items(
    picks: list[str], items: Sequence[str], labels: Sequence[str] | None
) -> list[str] | None:
    return picks if all(pick in items and pick not in (labels or ()) for pick in picks) else None


def _read(
    reply: str,
    items: Sequence[str],
    select: int | None,
    labels: Sequence[str] | None,
    json_only: bool = False,
) -> list[Pick] | None:
    # Their patterns take 0.2 s to compile, and a run of tidy replies never needs them.
    from listbias.harness.reading import prose, structured

    offset, text = reasoning.answering(reply)
    names = _indexed(tuple(items), tuple(labels or ()))
    picks: Sequence[Pick] | None = None
    if not (found := structured.answer(text, names, select, arrays=json_only)):
        picks = None if json_only else prose.answer(text, names, select)
    elif prose.overrules(text[found.end :], found.picks or [], names, select):
        offset += found.end
        picks = None if json_only else prose.answer(text[found.end :], names, select)
    elif json_only or any(pick.name in items for pick in found.picks or ()):
        picks = found.picks
    else:  # JSON that names no item may be only a quotation
        around = text[: found.start].ljust(found.end) + text[found.end :]
        picks = prose.answer(around, names, select) or found.picks
    return None if picks is None else [pick._replace(start=pick.start + offset) for pick in picks]


_indexed = lru_cache(maxsize=8)(Names)


def _names(picks: list[Pick] | None) -> list[str] | None:
    return None if picks is None else [pick.name or "" for pick in picks]
