"""Find a labelled list within a text: `A.`, `(A)`, `[1]` or `1.`, on lines or inline."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase

_MARKER = re.compile(
    r"""(?<![A-Za-z0-9.(\[]) (?P<open>[(\[\uff08])? (?P<label>[A-Za-z]|\d{1,3})
    (?P<close> [ ]?[)\]\uff09][.:]? | [\uff0e\u3001\uff1a] | [.:](?=\s) | (?<=[A-Z])[.:](?!\w\.)
    | (?<=^[A-Z])[ ] )
    """,
    re.VERBOSE | re.MULTILINE,
)
_BULLETS = re.compile(r"(?i:options|choices):\s*?((?:\n[-*•] .+){2,})")
_BULLET = re.compile(r"^(?P<label>[-*•]) ", re.MULTILINE)
_CUE = re.compile(r"\s*(\b(Answer|A)|答案)[:\uff1a]\s*\Z", re.IGNORECASE)
_HEADING = re.compile(r"(\b(answer )?(options|choices)( are)?|选项)[:\uff1a]\s*\Z", re.IGNORECASE)
_LAST_WORD = re.compile(r"[#*]*\ ?\b[^\W\d]+\ \Z")
_NO_ENTRY = re.compile(r"[\s,.>]*(or|and)?\s*")  # as between the labels of "(A), (B) or (C)"


@dataclass(frozen=True)
class LabelledList:
    text: str  # the whole text that holds the list
    start: int  # of the first label
    labels: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]  # of each entry, without its label

    @property
    def entries(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def cut(self) -> str:
        """The text without the list, its heading and a closing "Answer:"."""
        before = _HEADING.sub("", self.text[: self.start])
        after = _CUE.sub("", self.text[self.spans[-1][1] :])
        return f"{before.strip()}\n{after.strip()}".strip()


def find_list(text: str) -> LabelledList | None:
    """The list to choose from: the last, unless that is numbered steps after other labels."""
    chosen = None
    for later in find_lists(text):
        if len(later.labels) == 2 and re.match("A[ :\uff1a]", text[later.start :]):
            continue  # two speakers
        are_steps = chosen and not _is_plainly_numbered(chosen) and _is_plainly_numbered(later)
        if not are_steps or re.search(r"\b[B-D]\b", " ".join(later.entries)):
            chosen = later
    return chosen


def _is_plainly_numbered(listed: LabelledList) -> bool:
    return listed.labels[0].isdigit() and listed.text[listed.start] != "["


def find_lists(text: str) -> list[LabelledList]:
    """Every run of labels of one style that counts up from the start, in the text's order.

    Bullets count as labels under a heading such as "Options:".
    """
    markers = list(_MARKER.finditer(text))
    leading = [
        m
        for m in markers
        if not text[text.rfind("\n", 0, m.start()) + 1 : m.start()].strip(" \t-*")
    ]
    lists: list[LabelledList] = []
    bullets = [list(_BULLET.finditer(text, *lines.span(1))) for lines in _BULLETS.finditer(text)]
    for run in (*_runs(leading), *bullets, *_runs(markers)):
        listed = _to_list(text, run)
        nested = any(other.start <= listed.start < other.spans[-1][1] for other in lists)
        if not (nested or any(map(_NO_ENTRY.fullmatch, listed.entries))):
            lists.append(listed)
    return sorted(lists, key=lambda listed: listed.start)


def split_label(entry: str) -> tuple[str, str]:
    """The label that starts an entry, or "", and the rest."""
    marker = _MARKER.match(entry)
    if marker and (rest := entry[marker.end() :].strip()):
        return marker["label"], rest.removeprefix(f"{marker['label']})").strip() or rest  # "A)A)"
    return "", entry


def is_series(labels: Sequence[str]) -> bool:
    """Whether the labels are the first letters or numbers, in any order."""
    numbers = [str(number) for number in range(len(labels) + 1)]
    series = (set(ascii_lowercase[: len(labels)]), set(numbers[1:]), set(numbers[:-1]))
    return len(labels) > 1 and {label.lower() for label in labels} in series


def _runs(markers: Iterable[re.Match[str]]) -> list[list[re.Match[str]]]:
    runs: list[list[re.Match[str]]] = []
    awaited: dict[tuple[str, str, str], list[re.Match[str]]] = {}  # by the marker that comes next
    for marker in markers:
        label, style = marker["label"], (marker["open"], marker["close"].strip())
        if (run := awaited.pop((label, *style), None)) is None:
            if label not in ("A", "a", "0", "1"):
                continue
            runs.append(run := [])
        run.append(marker)
        following = str(int(label) + 1) if label.isdigit() else chr(ord(label) + 1)
        awaited[following, *style] = run
    return [run for run in runs if len(run) > 1]


def _to_list(text: str, run: Sequence[re.Match[str]]) -> LabelledList:
    word = _word_before_labels(text, run)
    rests = [text[m.end() : following.start() - len(word)] for m, following in pairwise(run)]
    entries = [re.sub(r"\n[ \t]*[-*] \Z", "", rest).strip() for rest in rests]
    # On lines of their own, a comma is a separator only if every entry has it.
    if not all("\n" in rest for rest in rests) or len({entry[-1:] for entry in entries}) == 1:
        entries = [entry.rstrip(",;|").rstrip() for entry in entries]
    # The last entry has several lines only if another has.
    ending = "\n\n" if any("\n" in entry for entry in entries) else "\n"
    rests.append(text[run[-1].end() :])
    entries.append(_CUE.sub("", rests[-1].lstrip().partition(ending)[0]).rstrip())
    starts = [m.end() + len(rest) - len(rest.lstrip()) for m, rest in zip(run, rests, strict=True)]
    spans = tuple((at, at + len(entry)) for at, entry in zip(starts, entries, strict=True))
    return LabelledList(text, run[0].start() - len(word), tuple(m["label"] for m in run), spans)


def _word_before_labels(text: str, run: Sequence[re.Match[str]]) -> str:
    """The word, with its space, that belongs to each label, as in "Option A:" and "Option B:"."""
    before = [_LAST_WORD.search(text, max(m.start() - 30, 0), m.start()) for m in run]
    words = {word[0] if word else "" for word in before}
    return words.pop() if len(words) == 1 else ""
