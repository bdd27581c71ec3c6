"""Find the list that a request's user messages hold as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from listbias.inputs import labelled
from listbias.inputs.requests import bodies
from listbias.records import Json, JsonPath, Span

# What stays in place before an entry, as in "Passage 3: ", "(c) " or "<doc id=3>".
_HEAD = r"[^\n]{{0,30}}?(?<![^\W_])(?P<label>{})(?![^\W_])[\"']?[.:)\]>]*\s*"
_BULLET = re.compile(r"\s*[-*•]\s+")
_SENTENCE_END = re.compile(r"[.?!](\s|\Z)")


@dataclass(frozen=True)
class TextList:
    spans: tuple[Span, ...]
    names: tuple[str, ...]  # by which a reply may name each entry
    labels: tuple[str, ...] = ()


def labelled_entries(body: Json) -> TextList | None:
    """Those of the last user message, or else one in each message, as RankGPT sends them."""
    user_messages = list(bodies.user_texts(body))
    texts = [text for message in user_messages for text in message]
    if one_each := _one_entry_a_text(texts):
        return one_each
    for path, text in reversed(user_messages[-1] if user_messages else []):
        if listed := labelled.find_list(text):
            ranges = _without_trailing_sentence(listed)
            spans = tuple(Span(path, start, end) for start, end in ranges)
            labels = listed.labels if listed.labels[0].isalnum() else ()
            return TextList(spans, tuple(text[start:end] for start, end in ranges), labels)
    return None


def matching_entries(body: Json, pattern: re.Pattern[str]) -> TextList | None:
    """Each match in the last user message. Its first group, if it has one, names it."""
    *_, last = [[], *bodies.user_texts(body)]
    found = [(path, m) for path, text in last for m in pattern.finditer(text) if m[0].strip()]
    if len(found) < 2:
        return None
    matches = [match for _, match in found]
    heads = _heads(matches)
    starts = [max(h.end(), m.start()) for h, m in zip(heads, matches, strict=False)]
    spans, entries = [], []
    for (path, match), start in zip(found, starts or [m.start() for m in matches], strict=True):
        entries.append(match.string[start : match.end()].rstrip())
        spans.append(Span(path, start, start + len(entries[-1])))
    if heads:
        return TextList(tuple(spans), tuple(entries), tuple(head["label"] for head in heads))
    if pattern.groups:
        return TextList(tuple(spans), tuple((match[1] or match[0]).strip() for match in matches))
    return TextList(tuple(spans), _short_names(entries))


def _one_entry_a_text(texts: Sequence[tuple[JsonPath, str]]) -> TextList | None:
    """Texts that start with [1], [2] and so on. Other labels might be a user's own replies."""
    spans, names = list[Span](), list[str]()
    for path, text in texts:
        if text.startswith(head := f"[{len(spans) + 1}] "):
            names.append(text[len(head) :].rstrip())
            spans.append(Span(path, len(head), len(head) + len(names[-1])))
    labels = tuple(str(number) for number in range(1, len(spans) + 1))
    return TextList(tuple(spans), tuple(names), labels) if len(spans) > 1 else None


def _without_trailing_sentence(listed: labelled.LabelledList) -> list[tuple[int, int]]:
    """In "A) red B) blue. Give one letter.", the instruction must not move with "blue"."""
    *others, (start, end) = listed.spans
    inline = "\n" not in listed.text[listed.start : start]
    if inline and not any(map(_SENTENCE_END.search, listed.entries[:-1])):
        stop = _SENTENCE_END.search(listed.text, start + 1, end)
        end = stop.start() if stop else end
    return [*others, (start, end)]


def _heads(matches: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """The label that opens each match or its line, if those count up from A, a, 1 or 0."""
    places = range(len(matches))
    series = [[chr(ord(first) + place) for place in places] for first in "Aa"]
    series += [[str(first + place) for place in places] for first in (1, 0)]
    starts = [match.start() for match in matches]
    line_starts = [match.string.rfind("\n", 0, match.start()) + 1 for match in matches]
    for labels in series:
        for positions in (starts, line_starts):
            heads = []
            for match, label, at in zip(matches, labels, positions, strict=True):
                head = re.compile(_HEAD.format(re.escape(label)))
                if found := head.match(match.string, at, match.end() - 1):
                    heads.append(found)
            openings = {head.string[head.start() : head.start("label")] for head in heads}
            if len(heads) == len(matches) and len(openings) == 1:
                return heads
    return []


def _short_names(entries: Sequence[str]) -> tuple[str, ...]:
    """Without bullets, and "name: description" as its name."""
    bare = [entry[m.end() :] if (m := _BULLET.match(entry)) else entry for entry in entries]
    names = tuple(entry.partition(": ")[0].strip() for entry in bare)
    return names if len(set(names)) == len(names) else tuple(bare)
