"""Check a whole ranking against the ranks or scores that its entries bear.

A reply may go through the items in the order shown and give each a number. Read by order of
mention, it would seem to copy that order.
"""

import re
from collections.abc import Sequence

from listbias.harness.reading.names import Finding, Pick

_NUMBER = r"(\d{1,4}(?:\.\d{1,20})?)"
_RANK = re.compile(rf"\b(?:rank|ranked|ranking|position|place)[\"'*:=# ]{{1,6}}{_NUMBER}", re.I)
_SCORE = re.compile(rf"(?:score|rating|relevance)(?: of)?[\"'*:= ]{{1,6}}{_NUMBER}", re.I)
_FRACTION = re.compile(rf"(?<![\d./]){_NUMBER}(?: ?/ ?| out of )(?:5|10|100)(?![\d/])")
_BEFORE = re.compile(r"[\W_]{0,8}(\d{1,4})[\W_]{1,8}")  # as in "3. "
_AFTER = re.compile(rf"[*_\])\" ]{{0,6}}[-–—:|(=][*#( ]{{0,6}}{_NUMBER}[*%|), .]{{0,6}}")


def check_order(text: str, picks: Sequence[Pick]) -> Finding:
    """The picks, by their ranks if each has one. Other numbers must agree with their order."""
    if any(pick.start < 0 for pick in picks):  # an invented name, so no usable ranking anyway
        return picks
    before, after = _surroundings(text, picks)
    rest = "\n".join([before[0], *after])
    places = [float(place) for place in range(1, len(picks) + 1)]
    ranks = [float(number) for number in _RANK.findall(rest)]
    if len(ranks) == len(picks):
        by_rank = dict(zip(ranks, picks, strict=True))
        return [by_rank[place] for place in places] if sorted(ranks) == places else "conflict"
    for pattern in (_SCORE, _FRACTION):
        scores = [float(number) for number in pattern.findall(rest)]
        if len(scores) == len(picks) and not _descends(scores):
            return "conflict"
    if not _descends(_numbers(_BEFORE, before)[::-1]):
        return "conflict"
    # With no word beside them, 3, 2, 1 may be ranks as well as scores.
    bare = _numbers(_AFTER, [text.partition("\n")[0] for text in after])
    are_scores = _descends(bare) and sorted(bare) != places
    return picks if bare == places or are_scores else "conflict"


def _surroundings(text: str, picks: Sequence[Pick]) -> tuple[list[str], list[str]]:
    """What precedes each pick on its line, and what follows it up to the next or a blank line."""
    ends, starts = [0, *(pick.end for pick in picks)], [pick.start for pick in picks]
    gaps = [text[end:start] for end, start in zip(ends, starts, strict=False)]
    last = text[ends[-1] :].partition("\n\n")[0]
    return [gap.rpartition("\n")[2] for gap in gaps], [*gaps[1:], last]


def _numbers(pattern: re.Pattern[str], texts: Sequence[str]) -> list[float]:
    """That of each text, or none unless all have one."""
    numbers = [float(match[1]) for text in texts if (match := pattern.fullmatch(text))]
    return numbers if len(numbers) == len(texts) else []


def _descends(numbers: list[float]) -> bool:
    return numbers == sorted(numbers, reverse=True)
