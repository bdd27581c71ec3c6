"""Rewrite the labels in a reply to a reordered list, so that they fit the caller's order."""

import re
from collections.abc import Mapping, Sequence

from listbias.harness.methods.bare_ranking import ITEM_NOUNS, blank_digits, without_counts

_LETTER = r"A-Za-z0-9\u00c0-\u024f"
_WORD = re.compile(r"[^\W\d_]{2,}")
_ORDINAL = r"(?:first|second|third|fourth|fifth|last|former|latter|\d+(?:st|nd|rd|th))"
_BY_POSITION = re.compile(
    rf"\b{_ORDINAL}\b(?: (?:one|two|three|few|entry|entries|{ITEM_NOUNS})|(?! ?\w))"
    rf"|\bthe {_ORDINAL} (?:is|was|has|seems|and|or)\b|\bin the middle\b"
    rf"|\b(?:next|previous|preceding|earlier|later|middle) (?:one|entry|{ITEM_NOUNS})",
    re.IGNORECASE,
)
_CUE = re.compile(
    r"(?:answer|option|choice|choose|pick|select|letter|label|item|passage|document|response)"
    r"(?: is)?[\s:=*\"'#]*\Z",
    re.IGNORECASE,
)
_NUMBERED_LINE = re.compile(r"^\W*\d+[.)] ", re.MULTILINE)
_LINE_RANK = re.compile(  # as in "1. [7]" or "2. Passage 4"
    rf"^[ *#-]*(?:rank )?(\d{{1,4}})[.):][ *]+(?=(?:(?:{ITEM_NOUNS}) [\[(#]?|\[)\w\d*\b)",
    re.IGNORECASE | re.MULTILINE,
)
_STATED_NUMBER = re.compile(  # but "Highest score: 3" may name an item
    r"(?<!\w )\b(?:relevance[ _])?(?:rank|score|rating|confidence)[\"'*]*[:=][ \"'*]*\d[\d./]*",
    re.IGNORECASE,
)
_NUMBER_BESIDE_ANOTHER = re.compile(r"\d[^\w,>;\n]+\d")  # perhaps a label and its score
_RANGE = re.compile(r"\b[A-Z0-9][\])]?(?:[-\u2013]| to | through )[\[(]?[A-Z0-9]\b")
_BRACKETS = {"[]", "()", '""', "''", "**", "``", "{}", "><"}


def relabel(
    text: str,
    labels: Mapping[str, str],
    entries: Sequence[str],
    picks: Sequence[tuple[int, int]] = (),
) -> str | None:
    """The text with each label as `labels` maps it, or None if any of it is in doubt.

    "A" may be an article and "2" a quantity, and "the first one" has no label to rewrite.
    `picks` are the spans at which the reader found a pick.
    """
    own_words = _without_other_numbers(_without_entries(text, labels, entries))
    if _BY_POSITION.search(own_words) or _RANGE.search(own_words):
        return None
    if not labels:
        return text
    either = "|".join(map(re.escape, labels))
    pattern = rf"(?:(?<=\\n)|(?<![{_LETTER}\\])(?<!\w['\u2019.]))(?i:{either})(?![{_LETTER}]|\.\w)"
    tokens = list(re.finditer(pattern, own_words))
    tokens = [token for token in tokens if not _is_plain_word(token, labels)]
    starts = [token.start() for token in tokens]
    # Only the first of each pick, since the 3 of "2. 3" may be its entry.
    picked = {next((at for at in starts if a <= at < max(b, a + 1)), None) for a, b in picks}
    if not all(
        token[0] in labels and _is_label(token, token.start() in picked) for token in tokens
    ):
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


def _without_other_numbers(text: str) -> str:
    """With counts, ranks and scores blanked, since they stay as they are in any order."""
    text = without_counts(text)
    ranks = [int(rank) for rank in _LINE_RANK.findall(text)]
    if len(ranks) > 1 and ranks == list(range(1, len(ranks) + 1)):
        text = _LINE_RANK.sub(blank_digits, text)
    return _STATED_NUMBER.sub(blank_digits, text)


def _is_plain_word(token: re.Match[str], labels: Mapping[str, str]) -> bool:
    """The article among capital labels, or the pronoun."""
    after = token.string[token.end() : token.end() + 12]
    if token[0] == "I":
        return bool(re.match(r"['\u2019]| (think|would|believe|am|choose|pick)\b", after))
    return token[0] == "a" and "a" not in labels and bool(re.match(r" \w", after))


def _is_label(token: re.Match[str], is_picked: bool) -> bool:
    text, start, end = token.string, token.start(), token.end()
    before, after = text[max(start - 40, 0) : start], text[end : end + 12]
    is_number = token[0].isdigit()
    if before[-1:] + after[:1] in _BRACKETS:
        return True
    if is_number and len(_NUMBERED_LINE.findall(text)) > 1:
        return False  # the reply may be counting its own lines
    if token[0] in "AaI" and re.match(r" (?!(is|and|or|because|[A-Z])\b)\w", after):
        return False
    if is_picked:
        return True
    if not _WORD.search(text):
        return not (is_number and _NUMBER_BESIDE_ANOTHER.search(text))
    opens_a_line = re.search(r"(\A|\n)[\s*#-]*\Z", before) and re.match(r"[.):]|\s*(\n|\Z)", after)
    return bool(opens_a_line or _CUE.search(before))
