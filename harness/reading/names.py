"""Match a list's items and labels in a text: whole, the longest first, in any script.

Case, accents, emphasis, a leading article, a plural and `_` for a space are forgiven where only one
item fits. "C++" does not name C, and the "A" of "A little" names nothing. A paraphrase, a
translation, a surname alone and a number in words are not matched.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from listbias.records import Reason

# Scripts that put no space around a name: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
# Emphasis, quotes, and the hyphen or underscore between two words are no part of a name.
_TOKEN = re.compile(
    r"(?:(?<![\w)])[-−–](?=\.?\d))?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?"
    rf"(?!{_LETTER})|{_LETTER}+|\n\s*|(?!(?<=\w)[-‑]\w)[^\s*_`\\\"'“”‘’\u200b\ufe0f]"
)
_JOINED_BEFORE = re.compile(
    rf"(?:{_LETTER}(?:\\?_|[-'’])|{_LETTER}{{2}}(?<!functions)\.|\d[/:^]|[°√±]|-\$|is [<>≤≥≠] ?"
    r"|(?:[√^_}]|frac|sqrt)\{|(?:√|sqrt)\(|\d ?(?:[×÷·]|\\times|\\cdot) ?)\Z"
)
_JOINED_AFTER = re.compile(
    rf"(?:\\?_|-|\.(?![A-Z][a-z])|['’](?!s\b)){_LETTER}|[+#]"
    r"|(?<=\d)(?:[/:^]\d|%|\^| ?[×÷·] ?\d| ?\\(?:d?frac|times|cdot))"
    r"|(?<=\d)[-+− ]{0,3}(?:[√π]|\\?(?:sqrt|pi)\b)|(?<=\d \w)/\w"
)
_CALLED_A_LABEL = re.compile(r"(?:option |#|\[)\Z", re.I)
_BRACKETS = frozenset("()[]{}<>.:#")
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()

NameTokens = tuple[str, ...]


class Pick(NamedTuple):
    """A name in a reply."""

    name: str | None  # an item, or a name outside the list; None where it could be either of two
    start: int
    end: int
    by_label: bool = False
    note: str | None = None  # its ranks and scores, where they do not simply follow it in the text


Finding = Sequence[Pick] | Reason  # the picks of a reply, or why it has none


class _Meaning(NamedTuple):
    """What a sequence of tokens may refer to."""

    shown: str  # the item or label, as the prompt shows it
    item: str
    is_label: bool


class Names:
    """The ways to name the items of one list."""

    def __init__(self, items: Sequence[str], labels: Sequence[str] | None) -> None:
        self.items = items
        self.labels = dict(zip(labels, items, strict=True)) if labels else {}
        self._meanings: dict[NameTokens, list[_Meaning]] = {}
        for item in items:
            self._meanings.setdefault(key(item), []).append(_Meaning(item, item, is_label=False))
        # An item that is its own label, such as "tie", is no part of the labels' pattern.
        shown = {label: item for label, item in self.labels.items() if label != item}
        cores = _distinctive_words(list(shown))
        for (label, item), core in zip(shown.items(), cores, strict=True):
            forms = (
                {core} if len(_label_words(label)) == 1 else {core, key(label), _label_words(label)}
            )
            for form in forms:
                self._meanings.setdefault(form, []).append(_Meaning(label, item, is_label=True))
        exact = set(self._meanings)
        for item in items:
            bare = {_label_words(item)} if item in self.labels else set()
            for form in (_variants(item) | bare) - exact:
                self._meanings.setdefault(form, []).append(_Meaning(item, item, is_label=False))
        self._lengths: dict[str, list[int]] = {}
        for form in sorted(filter(None, self._meanings), key=len, reverse=True):
            if len(form) not in (lengths := self._lengths.setdefault(form[0], [])):
                lengths.append(len(form))
        # Among letters any letter is a name, and among numbers any number: an invented one shows.
        kinds = [["".join(core) for core in cores], items] if shown else [items]
        self._letters = any(all(len(n) == 1 and n.isalpha() for n in kind) for kind in kinds)
        self._numbers = any(all(map(_is_number, kind)) for kind in kinds)

    def find(self, text: str) -> Iterator[Pick]:
        tokens = list(_TOKEN.finditer(text))
        folded, done = tuple(_fold_token(token[0]) for token in tokens), 0
        for i, token in enumerate(tokens):
            if i < done:
                continue
            start = token.start()
            for length in (*self._lengths.get(folded[i], ()), 1):
                form = folded[i : i + length]
                meanings = self._meanings.get(form, [])
                end = tokens[i + len(form) - 1].end()
                if (meanings or (length == 1 and self._resembles_names(token))) and _is_whole_name(
                    text, start, end
                ):
                    yield _resolve_pick(meanings, text, start, end)
                    done = i + len(form)
                    break

    def _resembles_names(self, token: re.Match[str]) -> bool:
        """Whether the token is a capital letter or a number, in a list whose names are all such."""
        capital = len(token[0]) == 1 and "A" <= token[0] <= "Z"
        return (self._letters and capital) or (self._numbers and _is_number(token[0]))


def _is_whole_name(text: str, start: int, end: int) -> bool:
    """Whether the span is no part of something longer, as C is of "C++", or 7 of "7/2"."""
    before = _JOINED_BEFORE.search(text, max(start - 10, 0), start)
    return not (before or _JOINED_AFTER.match(text, end))


def _resolve_pick(meanings: list[_Meaning], text: str, start: int, end: int) -> Pick:
    if len({meaning.item for meaning in meanings}) > 1:  # only the exact spelling tells them apart
        spelling = str.lower if text[end - 1].isdigit() else str  # Python 3.1 or 3.10
        written = spelling(text[start:end])
        meanings = [each for each in meanings if spelling(each.shown.rstrip(".")) == written]
    if _CALLED_A_LABEL.search(text, max(start - 8, 0), start):
        meanings = [meaning for meaning in meanings if meaning.is_label] or meanings
    if not meanings:
        return Pick(text[start:end], start, end)
    if len({meaning.item for meaning in meanings}) > 1:
        return Pick(None, start, end)
    return Pick(meanings[0].item, start, end, meanings[0].is_label)


@lru_cache(maxsize=1024)  # by name, since a list comes in a new order each time
def key(name: str) -> NameTokens:
    """A name's tokens, whatever its case, accents, emphasis and final stop."""
    tokens = tuple(map(_fold_token, _TOKEN.findall(name.strip())))
    return tokens[:-1] if len(tokens) > 1 and tokens[-1] in (".", "。") else tokens


def _fold_token(token: str) -> str:
    if not token.isascii():
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", token))
        token = re.sub("[−–—]", "-", plain)
    if decimal := re.fullmatch(r"(-?)([\d,]*)\.(\d+)", token):  # 1.50 is 1.5, and 2.0 is 2
        token = f"{decimal[1]}{decimal[2] or 0}.{decimal[3]}".rstrip("0").rstrip(".")
    return "\n" if token.startswith("\n") else token.casefold().replace(",", "") or token


@lru_cache(maxsize=1024)
def _variants(name: str) -> set[NameTokens]:
    """Other forms of a name: without its article or punctuation, and its singular or plural."""
    if len(name) > 200:  # a passage, which a reply quotes or labels
        return set()
    form = key(name)
    forms = {form, form[1:]} if len(form) > 1 and form[0] in ("a", "an", "the") else {form}
    if form and len(last := form[-1]) > 3 and last.isalpha():
        others = {last[:-1]} if last[-1] == "s" else {last + "s", last + "es", last[:-1] + "ies"}
        forms |= {(*stem[:-1], other) for stem in forms for other in others}
    formula = re.sub(r"^\$(.+)\$$|^\\\((.+)\\\)$", r"\1\2", name)  # without its delimiters
    forms |= {key(formula), key(re.sub(r"(?<=[√^])\{(\w+)\}", r"\1", formula))}
    return forms | {key(re.sub(r"(?<=[^\W\d])[.,]", "", name))}


def _label_words(label: str) -> NameTokens:
    return tuple(token for token in key(label) if token not in _BRACKETS)


def _distinctive_words(labels: list[str]) -> list[NameTokens]:
    """What tells each label from the others: the "a" of "Output (a)"."""
    words = [_label_words(label) for label in labels]
    shared = {word for word in words[0] if all(word in other for other in words)} if words else ()
    return [
        tuple(word for word in label_words if word not in shared) or key(label)
        for label_words, label in zip(words, labels, strict=True)
    ]


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-−]?\d[\d,.]*", text))
