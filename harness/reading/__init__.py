"""Read the picks out of a reply: those that a careful person would name, or none.

`reasoning` removes the model's thinking. `values` finds JSON, and `structured` reads its answer. In
free text, `names` and `mentions` find the items, `layout` and `lists` parse the Markdown, `stances`
tells picks from mentions by the words in `cues`, `prose` selects the answer, and `doubts` rejects
it if the rest of the reply makes it uncertain.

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


def strip_reasoning(reply: str) -> str:
    """The reply without its reasoning, whether the block is whole, unopened or unclosed."""
    start, end = reasoning.answer_span(reply)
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
    if bullets and (exact := _exact_items([line[2:] for line in lines], items, labels)):
        return exact
    return _read_exact_json(text, items, labels) or _pick_names(
        _read_picks(reply, items, select, labels)
    )


def read_json(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Sequence[str] | None = None,
) -> list[str] | None:
    """As `read_plain`, for a reply that was asked to be JSON: prose alone is not read."""
    exact = _read_exact_json(reply, items, labels)
    return exact or _pick_names(_read_picks(reply, items, select, labels, json_only=True))


def answer_start(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Sequence[str] | None = None,
) -> int | None:
    """The offset in the reply at which the answer names its first pick, if that is an item."""
    picks = _read_picks(reply, items, select, labels)
    return picks[0].start if picks and picks[0].name in items else None


def _read_exact_json(
    text: str, items: Sequence[str], labels: Sequence[str] | None
) -> list[str] | None:
    """The picks of a reply that is exactly the JSON asked for. Most are, so this is a fast path."""
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"choices": list(choices), **others} if not others:
                    return _exact_items(choices, items, labels)
    return None


def _exact_items(
    picks: list[str], items: Sequence[str], labels: Sequence[str] | None
) -> list[str] | None:
    """`picks` if each is an item and none is also a label, or else None."""
    return picks if all(pick in items and pick not in (labels or ()) for pick in picks) else None


def _read_picks(
    reply: str,
    items: Sequence[str],
    select: int | None,
    labels: Sequence[str] | None,
    json_only: bool = False,
) -> list[Pick] | None:
    # Their patterns take 0.2 s to compile, and a run of tidy replies never needs them.
    from listbias.harness.reading import prose, structured

    offset, text = reasoning.answer_text(reply)
    names = _cached_names(tuple(items), tuple(labels or ()))
    picks: Sequence[Pick] | None = None
    json_answer = structured.find_answer(text, names, select, arrays=json_only)
    if not json_answer:
        picks = None if json_only else prose.find_answer(text, names, select)
    elif prose.overrules(text[json_answer.end :], json_answer.picks or [], names, select):
        offset += json_answer.end
        picks = None if json_only else prose.find_answer(text[json_answer.end :], names, select)
    elif json_only or any(pick.name in items for pick in json_answer.picks or ()):
        picks = json_answer.picks
    else:  # JSON that names no item may be only a quotation
        without_json = text[: json_answer.start].ljust(json_answer.end) + text[json_answer.end :]
        picks = prose.find_answer(without_json, names, select) or json_answer.picks
    return None if picks is None else [pick._replace(start=pick.start + offset) for pick in picks]


_cached_names = lru_cache(maxsize=8)(Names)


def _pick_names(picks: list[Pick] | None) -> list[str] | None:
    return None if picks is None else [pick.name or "" for pick in picks]
