"""Read the lists in a reply: bullets, tables, headings, or names one to a line."""

# ruff: noqa: RUF001  (replies use these dashes, quotes and letters)

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.layout import HEADING, PARAGRAPH, Line, Series
from listbias.harness.reading.names import Pick
from listbias.harness.reading.stances import (
    Sentence,
    Stance,
    Statement,
    sentences,
    stance,
    stranger,
)

# Before an entry's name: a tick box, or a caption such as "Best overall:".
_HEAD = re.compile(r"[^\w◆]{0,12}(?:(?P<caption>[^◆:.]{1,30}):[^\w◆]{0,6})?(?:the |an? )?◆", re.I)
_REMARK = re.compile(r" ?(?:$|[^\w\s'])")
_NAME = re.compile(r"\W*(\w[^◆]{0,59}?)(?:[.!]?$| ?[:(,]| [-–—] |\. )")
_WORD = re.compile(r"[\w+#-]+")


@dataclass
class _List:
    intro: str
    entries: list[Line]
    remarks: list[list[Line]] = field(default_factory=lambda: [[]])  # what stands under each entry


def read(lines: list[Line], select: int | None) -> Iterator[Sentence]:
    """The reply's sentences in order, each list coming as one more before those within it."""
    for group in _grouped(lines):
        statement = _statement(group, select) if len(group.entries) > 1 else None
        if statement:
            yield Sentence("", [statement], group.entries[0].section)
        for sentence in _sentences(group, select):
            if statement and statement.stance <= Stance.ASIDE:
                sentence = sentence.set_aside(below=Stance.CONCLUDED)
            yield sentence


def _sentences(group: _List, select: int | None) -> Iterator[Sentence]:
    listed = len(group.entries) > 1
    for entry, remarks in zip(group.entries, group.remarks, strict=True):
        yield from sentences(entry, "" if listed else group.intro, select, listed)
        intro = ""
        for line in remarks:
            yield from sentences(line, intro, select, listed=not intro or line.depth > 0)
            intro = _as_intro(line)


def head(line: Line) -> tuple[Pick, ...] | None:
    """The names that a line opens with, if the rest of it is only a remark on them."""
    if not (match := _HEAD.match(line.text)) or line.series[0].either:
        return None
    rest = line.text[match.end() :]
    if line.depth == PARAGRAPH:
        ranked = not match["caption"] or cues.NEXT.search(match["caption"])
        fits = ranked and _REMARK.match(rest)
    else:
        fits = grammar.CLOSED.match(rest) or grammar.SUBJECT.match(rest)
    return line.series[0].picks if fits else None


def _grouped(lines: list[Line]) -> list[_List]:
    groups: list[_List] = []
    for i, line in enumerate(lines):
        last = groups[-1].entries[-1] if groups else None
        if last and _under(line, last):
            groups[-1].remarks[-1].append(line)
        elif last and _beside(line, last):
            groups[-1].entries.append(line)
            groups[-1].remarks.append([])
        else:
            groups.append(_List(_as_intro(lines[i - 1]) if i else "", [line]))
    return groups


def _under(line: Line, entry: Line) -> bool:
    """Whether the line is a remark on the entry."""
    if line.depth <= entry.depth:
        return False
    if entry.depth > PARAGRAPH:
        return line.depth % 2 == 1 or bool(head(entry)) or not head(line)
    introduces = entry.depth == PARAGRAPH and entry.text.endswith(":")
    return bool(head(entry)) and not (introduces and head(line))


def _beside(line: Line, entry: Line) -> bool:
    """Whether the line is the next entry of the same list."""
    if line.depth != entry.depth:
        return False
    if line.depth > PARAGRAPH:
        return True
    first, second = head(entry), head(line)
    if first and second:
        alike = line.block == entry.block or _bare(entry) == _bare(line)
        return len(first) == len(second) == 1 and alike
    # A lone word among bare names is an invented pick.
    words = [each.text for each in (entry, line) if _WORD.fullmatch(each.text)]
    lone = [w for w in words if not (grammar.BLANK.match(w) or cues.MARKER.search(f"{w}: "))]
    return line.block == entry.block and len(lone) + _bare(entry) + _bare(line) == 2


def _bare(line: Line) -> bool:
    return bool(re.fullmatch(r"[^\w◆]*◆[^\w◆]*", line.text))


def _as_intro(line: Line) -> str:
    """The line's last sentence, if it leads into the next line."""
    text = line.text[-200:].rpartition(". ")[2]
    titled = line.depth == HEADING or (text.count(" ") < 4 and text[-1].isalpha())
    if text.endswith((":", " is")):
        return text
    return f"{text.rstrip('?')}:" if titled and "◆" not in text else ""


def _statement(group: _List, select: int | None) -> Statement | None:
    entries, heads = group.entries, [head(entry) for entry in group.entries]
    notes = [
        " . ".join([entry.text.replace("◆", "", 1), *(line.text for line in remarks[:3])])[:400]
        for entry, remarks in zip(entries, group.remarks, strict=True)
    ]
    crossed = [bool(cues.CROSSED.search(note)) for note in notes]
    ticked = [bool(cues.TICKED.search(n)) and not c for n, c in zip(notes, crossed, strict=True)]
    sorted_out = 0 < sum(ticked) < len(entries) and (any(crossed) or len(entries) != select)
    if sorted_out and all(heads):
        picks = [p for names, tick in zip(heads, ticked, strict=True) if tick for p in names or ()]
        return Statement(tuple(picks), Stance.STATED, review=len(picks) != select)
    picks = []
    for entry, names in zip(entries, heads, strict=True):
        name = None if names else _NAME.match(entry.text)
        if not names and not (name and name[1].count(" ") < 6):
            return None
        picks += names or [stranger(name[1] if name else "")]
    found = stance(group.intro + " ", "", "", Series(tuple(picks), False, False), select)
    captions = [m["caption"] or "" for entry in entries if (m := _HEAD.match(entry.text))]
    faulted = all(cues.IS_REJECTED.search(note[:40]) for note in notes)
    mixed = any(cues.REJECTS.search(each) or cues.ASIDE.search(each) for each in captions)
    if faulted or mixed or any(crossed):
        found = Stance.ASIDE
    elif not any(heads):  # all invented, or no picks at all
        whole = len(entries) == select or select is None
        found = min(found, Stance.IMPLIED if whole else Stance.ASIDE)
    review = not all(map(_bare, entries)) or any(group.remarks)
    return Statement(tuple(picks), found, review=review)
