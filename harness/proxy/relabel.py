"""Rewrite the labels in a reply to a reordered list, so that they fit the caller's order."""

import re
from collections.abc import Mapping, Sequence

_LETTER = r"A-Za-z0-9\u00c0-\u024f"
_WORD = re.compile(r"[^\W\d_]{2,}")
_BY_POSITION = re.compile(
    r"\b(?:first|second|third|fourth|fifth|last|former|latter|\d+(?:st|nd|rd|th))\b"
    r"(?: (?:one|option|choice|answer|item|entry|passage|document|response)|(?! ?\w))",
    re.IGNORECASE,
)
_CUE = re.compile(
    r"(?:answer|option|choice|choose|pick|select|letter|label|item|passage|document|response)"
    r"(?: is)?[\s:=*\"'#]*\Z",
    re.IGNORECASE,
)
_NUMBERED_LINE = re.compile(r"^\W*\d+[.)] ", re.MULTILINE)
_RANGE = re.compile(r"\b[A-Z0-9][\])]?(?:[-\u2013]| to | through )[\[(]?[A-Z0-9]\b")
_BRACKETS = {"[]", "()", '""', "''", "**", "``", "{}", "><"}


def relabel(text: str, labels: Mapping[str, str], entries: Sequence[str]) -> str | None:
    """The text with each label as `labels` maps it, or None if any of it is in doubt.

    "A" may be an article and "2" a quantity, and "the first one" has no label to rewrite.
    """
    own_words = _without_entries(text, labels, entries)
    if _BY_POSITION.search(own_words) or _RANGE.search(own_words):
        return None
    if not labels:
        return text
    either = "|".join(map(re.escape, labels))
    pattern = rf"(?:(?<=\\n)|(?<![{_LETTER}\\])(?<!\w['\u2019.]))(?i:{either})(?![{_LETTER}]|\.\w)"
    tokens = list(re.finditer(pattern, own_words))
    tokens = [token for token in tokens if not _is_plain_word(token, labels)]
    if not all(token[0] in labels and _is_label(token) for token in tokens):
        return None
    for token in reversed(tokens):
        text = text[: token.start()] + labels[token[0]] + text[token.end() :]
    return text


def _without_entries(text: str, labels: Mapping[str, str], entries: Sequence[str]) -> str:
    """With each quoted entry blanked, since the C of "Vitamin C" is no label."""
    for entry in sorted(entries, key=len, reverse=True):
        if _WORD.search(entry) and entry not in labels:
            pattern = rf"(?<!\w){re.escape(entry)}(?!\w)"
            text = re.sub(pattern, lambda m: "~" * len(m[0]), text, flags=re.IGNORECASE)
    return text


def _is_plain_word(token: re.Match[str], labels: Mapping[str, str]) -> bool:
    """The article among capital labels, or the pronoun."""
    after = token.string[token.end() : token.end() + 12]
    if token[0] == "I":
        return bool(re.match(r"['\u2019]| (think|would|believe|am|choose|pick)\b", after))
    return token[0] == "a" and "a" not in labels and bool(re.match(r" \w", after))


def _is_label(token: re.Match[str]) -> bool:
    text, start, end = token.string, token.start(), token.end()
    before, after = text[max(start - 40, 0) : start], text[end : end + 12]
    is_number = token[0].isdigit()
    if before[-1:] + after[:1] in _BRACKETS:
        return True
    if is_number and len(_NUMBERED_LINE.findall(text)) > 1:
        return False  # the reply may be counting its own lines
    if not _WORD.search(text):
        return True
    if token[0] in "AaI" and re.match(r" (?!(is|and|or|because)\b)\w", after):
        return False
    opens_a_line = re.search(r"(\A|\n)[\s*#-]*\Z", before) and re.match(r"[.):]|\s*(\n|\Z)", after)
    return bool(opens_a_line or _CUE.search(before))
