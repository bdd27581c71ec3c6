"""Read the lists in a reply: bullets, tables, headings, or names one to a line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.layout import HEADING, PARAGRAPH, ReplyLine, Series
from listbias.harness.reading.names import Pick
from listbias.harness.reading.stances import Sentence, Stance, Statement, line_sentences, stance_of

# Before an entry's name: a tick box, or a caption such as "Best overall:".
_HEAD = re.compile(r"[^\w◆]{0,12}(?:(?P<caption>[^◆:.]{1,30}):[^\w◆]{0,6})?(?:the |an? )?◆", re.I)
_NAME = re.compile(r"\W*(\w[^◆]{0,59}?)(?:[.!]?$| ?[:(,]| [-–—] |\. )")
_UNSTATED = (Stance.MENTIONED, Stance.IMPLIED)
_WORD = re.compile(r"[\w+#-]+")


@dataclass
class _ListBlock:
    intro: str
    entries: list[ReplyLine]
    remarks: list[list[ReplyLine]]  # the lines under each entry


def read_sentences(lines: list[ReplyLine], select: int | None) -> Iterator[Sentence]:
    """The reply's sentences in order. Each list adds one for itself, before its entries' own."""
    for group in _group_lists(lines):
        statement = _list_statement(group, select) if len(group.entries) > 1 else None
        if statement:
            yield Sentence("", [statement])
        for sentence in _entry_sentences(group, select):
            if statement and statement.stance <= Stance.ASIDE:  # and so are its entries
                kept = [each for each in sentence.statements if each.stance not in _UNSTATED]
                sentence = Sentence(sentence.text, kept)
            yield sentence


def _entry_sentences(group: _ListBlock, select: int | None) -> Iterator[Sentence]:
    in_list = len(group.entries) > 1
    for entry, remarks in zip(group.entries, group.remarks, strict=True):
        yield from line_sentences(entry, "" if in_list else group.intro, select, in_list)
        intro = ""
        for line in remarks:
            yield from line_sentences(line, intro, select, in_list=not intro or line.depth > 0)
            intro = _as_intro(line)


def leading_picks(line: ReplyLine) -> tuple[Pick, ...] | None:
    """The names that a line opens with, if the rest of it is only a remark on them."""
    if not (match := _HEAD.match(line.text)) or line.series[0].either:
        return None
    rest = line.text[match.end() :]
    if line.depth == PARAGRAPH:
        ranked = not match["caption"] or cues.NEXT.search(match["caption"])
        fits = ranked and (not rest or grammar.REMARK.match(rest))
    else:
        fits = grammar.CLOSED.match(rest) or grammar.SUBJECT.match(rest)
    return line.series[0].picks if fits else None


def _group_lists(lines: list[ReplyLine]) -> list[_ListBlock]:
    groups: list[_ListBlock] = []
    for i, line in enumerate(lines):
        last = groups[-1].entries[-1] if groups else None
        if last and _is_remark_on(line, last):
            groups[-1].remarks[-1].append(line)
        elif last and _is_next_entry(line, last):
            groups[-1].entries.append(line)
            groups[-1].remarks.append([])
        else:
            groups.append(_ListBlock(_as_intro(lines[i - 1]) if i else "", [line], [[]]))
    return groups


def _is_remark_on(line: ReplyLine, entry: ReplyLine) -> bool:
    if line.depth <= entry.depth:
        return False
    if entry.depth > PARAGRAPH:
        return line.depth % 2 == 1 or bool(leading_picks(entry)) or not leading_picks(line)
    introduces = entry.depth == PARAGRAPH and entry.text.endswith(":")
    return bool(leading_picks(entry)) and not (introduces and leading_picks(line))


def _is_next_entry(line: ReplyLine, entry: ReplyLine) -> bool:
    if line.depth != entry.depth:
        return False
    if line.depth > PARAGRAPH:
        return True
    first, second = leading_picks(entry), leading_picks(line)
    if first and second:
        alike = line.block == entry.block or _is_bare_name(entry) == _is_bare_name(line)
        return len(first) == len(second) == 1 and alike
    # A lone word among bare names is an invented pick.
    words = [each.text for each in (entry, line) if _WORD.fullmatch(each.text)]
    lone = [w for w in words if not (grammar.BLANK.match(w) or cues.MARKER.search(f"{w}: "))]
    bare_names = [each for each in (entry, line) if _is_bare_name(each)]
    return line.block == entry.block and len(lone) + len(bare_names) == 2


def _is_bare_name(line: ReplyLine) -> bool:
    return bool(re.fullmatch(r"[^\w◆]*◆[^\w◆]*", line.text))


def _as_intro(line: ReplyLine) -> str:
    """The line's last sentence, if it leads into the next line."""
    text = line.text[-200:].rpartition(". ")[2]
    titled = line.depth == HEADING or (text.count(" ") < 4 and text[-1].isalpha())
    if text.endswith((":", " is")):
        return text
    return f"{text.rstrip('?')}:" if titled and "◆" not in text else ""


def _list_statement(group: _ListBlock, select: int | None) -> Statement | None:
    """What a list says as a whole: its picks and its stance. None if it is no list of names."""
    entries, heads = group.entries, [leading_picks(entry) for entry in group.entries]
    notes = [
        " . ".join([entry.text.replace("◆", "", 1), *(line.text for line in remarks[:3])])[:400]
        for entry, remarks in zip(entries, group.remarks, strict=True)
    ]
    ticked = [bool(cues.TICKED.search(note) and not cues.CROSSED.search(note)) for note in notes]
    if not any(ticked) and all(map(_is_bare_name, entries)):
        ticked = [entry.series[0].bold for entry in entries]
    if all(heads) and 0 < sum(ticked) < len(entries) != select:  # a checklist
        picks = [pick for names in compress(heads, ticked) for pick in names or ()]
        return Statement(tuple(picks), Stance.STATED, review=len(picks) != select)
    picks = []
    for entry, names in zip(entries, heads, strict=True):
        name = None if names else _NAME.match(entry.text)
        if not names and not (name and name[1].count(" ") < 6):
            return None
        picks += names or [Pick(name[1] if name else "", -1, -1)]
    list_stance = stance_of(
        group.intro + " ", "", "", Series(tuple(picks), bold=False, either=False), select
    )
    if cues.RANKS.search(group.intro) and not cues.NEGATES.search(group.intro):
        list_stance = max(list_stance, Stance.STATED)
    captions = [m["caption"] or "" for entry in entries if (m := _HEAD.match(entry.text))]
    all_rejected = all(cues.IS_REJECTED.search(note[:40]) for note in notes)
    mixed = any(cues.REJECTS.search(each) or cues.ASIDE.search(each) for each in captions)
    if all_rejected or mixed or any(map(cues.CROSSED.search, notes)):
        list_stance = Stance.ASIDE
    elif not any(heads):  # all invented, or no picks at all
        whole = len(entries) == select or select is None
        list_stance = min(list_stance, Stance.IMPLIED if whole else Stance.ASIDE)
    review = not all(map(_is_bare_name, entries)) or any(group.remarks)
    return Statement(tuple(picks), list_stance, review=review)
