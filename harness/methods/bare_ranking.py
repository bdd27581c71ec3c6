"""A reply that is a ranking and nothing more, so that another ranking can take its place."""

import re
from collections.abc import Sequence
from functools import lru_cache

from listbias.harness.design.stimuli import Trial

ITEM_NOUNS = (
    "passage|document|doc|item|option|choice|candidate|result|response|answer|product|identifier|id"
)
_WORD = r"[^\W\d]{2,}"
# A sentence of only these words, and of counts, is as true of one ranking as of another.
_NEUTRAL = re.compile(
    rf"(?:{ITEM_NOUNS})s|rank(?:s|ed|ings?)?|order(?:ed|ing)?|sorted|list(?:ed)?|top|best"
    r"|worst|most|least|highest|lowest|descending|decreasing|relevan(?:t|ce|cy)|search|query"
    r"|question|here|below|above|sure|okay|certainly|following|follows|provided|based|according"
    r"|i|my|your|their|the|these|all|a|s|is|are|would|have|of|on|in|by|to|from|for|as|json",
    re.IGNORECASE,
)
_COUNT = re.compile(
    rf"\b(?:top[ -]\d+|(?:the|these|all) \d+(?= (?:most \w+ )?(?:{ITEM_NOUNS})s\b))", re.IGNORECASE
)
_NEUTRAL_PHRASE = re.compile(  # "the final passage" would be none
    r"\b(?:query|question):? [\"“][^\"“”\n]*[\"”]|\b(?:my|final) (?:answer|ranking|order)\b",
    re.IGNORECASE,
)
_LONGEST_PREFACE = 400  # characters


def is_bare(text: str, shown: Trial, ranking: Sequence[str]) -> bool:
    return replace_ranking(text, shown, ranking, shown, ranking) is not None


def replace_ranking(
    text: str, shown: Trial, old: Sequence[str], given: Trial, new: Sequence[str]
) -> str | None:
    """The reply that ranks `shown` as `old`, rewritten to rank `given` as `new`.

    None if it says anything else, such as a reason or a score, which would no longer be true.
    """
    for before, after in ((shown.options, given.options), (shown.names, given.names)):
        spelt = [before[shown.names.index(name)] for name in old]
        if not all(option in text for option in spelt):
            continue
        key = "".join(f"{option}\0" for option in spelt)
        match = _pattern(len(spelt)).fullmatch(key + text)
        if match and _says_nothing_of_items(match["preface"], shown):
            for place, name in reversed(list(enumerate(new, 1))):
                start, end = (offset - len(key) for offset in match.span(f"at{place}"))
                text = text[:start] + after[given.names.index(name)] + text[end:]
            return text
    return None


def without_counts(text: str) -> str:
    """With the numbers of "the 10 passages" and "top 3" blanked, as they are no labels."""
    return _COUNT.sub(blank_digits, text)


def blank_digits(match: re.Match[str]) -> str:
    return re.sub(r"\d", "~", match[0])


@lru_cache(maxsize=32)
def _pattern(count: int) -> re.Pattern[str]:
    """Matches the options, each ended by NUL, and then a reply that names them in that order.

    With the options in the pattern itself, it would be compiled for each reply: 36 ms for 100.
    """
    places = range(1, count + 1)
    key = "".join(rf"(?P<option{place}>[^\0]*)\0" for place in places)
    entries = r"\W+".join(map(_entry, places))
    return re.compile(rf"(?s){key}(?P<preface>.{{,{_LONGEST_PREFACE}}}?)(?<!\w){entries}\W*")


def _entry(place: int) -> str:
    """The option, perhaps with its rank on either side, and after the word that all have."""
    rank = rf"(?i:rank|place|position)\W+{place}"
    numbering = rf"(?:(?:{rank}|{place}(?:st|nd|rd|th)?)\W+)?"
    word = rf"(?:(?P<word>{_WORD})\W+)?" if place == 1 else r"(?(word)(?P=word)\W+)"
    return rf"{numbering}{word}(?P<at{place}>(?P=option{place}))(?:\W+{rank})?"


def _says_nothing_of_items(preface: str, shown: Trial) -> bool:
    """Any two words pass, as a heading or a JSON key in any language."""
    words = re.findall(r"\w+", _NEUTRAL_PHRASE.sub("", without_counts(preface)))
    if not set(words).isdisjoint([*shown.labels, *shown.names]):
        return False
    is_heading = len(words) <= 2 and all(re.fullmatch(_WORD, word) for word in words)
    return is_heading or all(map(_NEUTRAL.fullmatch, words))
