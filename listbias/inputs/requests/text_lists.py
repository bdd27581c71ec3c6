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
# A short heading with a first label, as in "[The Start of Assistant A's Answer]".
_FIRST_HEADING = re.compile(
    r"^(?P<before>[^\n]{0,40}?[^\W\d]{2}[ _(]{1,2})(?P<label>[Aa1])(?![^\W_])"
    r"(?P<after>[^\n.?]{0,20})$",
    re.MULTILINE,
)
# How the request that follows a list usually starts.
_REQUEST_LINE = re.compile(
    r"\n[\s#*]*((search )?query|question|answer|rank|which|please|now|respond|reply|return"
    r"|choose|select|decide|instructions?|your)\b",
    re.IGNORECASE,
)


class LeftOut(Exception):
    """The request cannot be audited. The reason is worded to follow "requests that"."""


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
        if listed := _headed_sections(text) or labelled.find_list(text):
            ranges = _entry_ranges(listed)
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


def _headed_sections(text: str) -> labelled.LabelledList | None:
    """Entries under headings that differ only in their label, as a judge is shown two answers."""
    for first in _FIRST_HEADING.finditer(text):
        labels, headings = [first["label"]], [first.span()]
        while True:
            label = str(int(labels[-1]) + 1) if labels[0] == "1" else chr(ord(labels[-1]) + 1)
            line = re.escape(first["before"] + label + first["after"])
            if not (found := re.compile(f"^{line}$", re.MULTILINE).search(text, headings[-1][1])):
                break
            labels.append(label)
            headings.append(found.span())
        ends = [start for start, _ in headings[1:]] + [len(text)]
        spans = [
            _stripped(text, start, end) for (_, start), end in zip(headings, ends, strict=True)
        ]
        if len(labels) > 1 and all(start < end for start, end in spans):
            return labelled.LabelledList(text, first.start(), tuple(labels), tuple(spans))
    return None


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    entry = text[start:end]
    return end - len(entry.lstrip()), start + len(entry.rstrip())


def _entry_ranges(listed: labelled.LabelledList) -> list[tuple[int, int]]:
    """The entries, less any closing line such as "[The End of Assistant A's Answer]"."""
    closing = listed.entries[0].rpartition("\n")[2]
    parts = re.split(rf"(?<![^\W_]){re.escape(listed.labels[0])}(?![^\W_])", closing)
    ranges: list[tuple[int, int]] = []
    for (start, end), label in zip(listed.spans, listed.labels, strict=True):
        limit = end if len(ranges) < len(listed.spans) - 1 else len(listed.text)
        closed_at = listed.text.find("\n" + label.join(parts), start, limit)
        if len(parts) < 2 or closed_at < 0:
            return [*listed.spans[:-1], (listed.spans[-1][0], _last_end(listed))]
        ranges.append(_stripped(listed.text, start, closed_at))
    return ranges


def _last_end(listed: labelled.LabelledList) -> int:
    """Where the last entry ends. No label shows that, and a request after it must not move."""
    text, others, (start, end) = listed.text, listed.entries[:-1], listed.spans[-1]
    if "\n" not in text[listed.start : start]:  # "A) red B) blue. Give one letter."
        stop = _SENTENCE_END.search(text, start + 1, end)
        return stop.start() if stop and not any(map(_SENTENCE_END.search, others)) else end
    rest = text[start:]
    requests = (m for m in _REQUEST_LINE.finditer(rest) if all(m[0] not in e for e in others))
    request = next(requests, None)
    rest = rest[: request.start() if request else None].rstrip()
    most_lines = max(entry.count("\n") + 1 for entry in others)
    apart = "\n\n" in text[listed.spans[0][1] : listed.spans[1][0]]
    if any("\n\n" in entry for entry in others):
        clear = bool(request) or "\n\n" not in rest
    else:
        rest = rest.partition("\n\n" if apart or most_lines > 1 else "\n")[0].rstrip()
        clear = apart or bool(request) or rest.count("\n") < most_lines
    if not clear:
        raise LeftOut("have a list whose end is unclear (--list REGEX marks its entries)")
    return start + len(rest)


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
