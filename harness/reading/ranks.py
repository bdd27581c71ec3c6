"""Order a ranking by the ranks or scores that its entries bear.

A reply may go through the items in the order shown and give each a number. Read by order of
mention, it would seem to copy that order.

Ranks must be 1 to k. Scores are read from the highest down, and a tie is unreadable unless the list
is numbered and already in that order. Numbers with no word to explain them may be ranks, scores or
places in the list shown, so they must agree with the order of mention. An `index` with a score is
read only for the whole list, which shows whether it counts from 0. Grades in words are not
compared.
"""

import re
from collections.abc import Callable, Sequence

from listbias.harness.reading.names import ORDINALS, Finding, Names, Pick

_NUMBER = r"(-?\d{1,12}(?:\.\d{1,20})?(?:e-?\d{1,2})?)"
_IS = r"(?: of| is)?[\"'*:=#( ]{1,6}(?:- )?"
_SCORE_WORD = "score|rating|relevance|probability|similarity"
_PLACE_WORD = "position|place|order|priority"
NUMBER_KEY = re.compile(rf"\w{{0,30}}(?:rank|ranking|{_PLACE_WORD}|{_SCORE_WORD})|#", re.I)

_RANK = re.compile(rf"(?<![a-z])rank(?:ed|ing)?{_IS}{_NUMBER}", re.I)
_ORDINAL = re.compile(
    rf"(?:^ ?|[^\w\s] ?|\b(?:is|comes|rank\w*) )(\d{{1,3}}(?=st|nd|rd|th)|{'|'.join(ORDINALS)})"
    r"(?:st|nd|rd|th)?(?: place| choice)?(?= ?$| ?[^\w\s-]| - )",
    re.I | re.M,
)
_PLACE = re.compile(rf"(?:(?:rank|{_PLACE_WORD}){_IS}|#[: ]{{0,2}}){_NUMBER}", re.I)
_SCORES = (
    re.compile(rf"(?:{_SCORE_WORD}){_IS}{_NUMBER}", re.I),
    re.compile(rf"(?<![\d./]){_NUMBER}(?: ?/ ?| out of )(?:5|10|100)(?![\d/])"),
)
_FORMER = re.compile(
    r"\b(?:original|previous|initial|input|old|was)[a-z]*[ _](?:rank|position)", re.I
)
_STARS = re.compile("(?:[★⭐]\ufe0f?)+")
_HEADING = re.compile(r"^\W{0,8}rank \d+\W*\Z", re.I | re.M)
_WORST_FIRST = re.compile(
    r"\b(?:least|worst|weakest)(?: \w+)? to (?:the )?(?:most|best|strongest)", re.I
)
_BEFORE = re.compile(r"[\W_]{0,8}(\d{1,4})[\W_]{1,8}")  # as in "3. "
_AFTER = re.compile(
    rf"[*_\])\" ]{{0,6}}[-–—:|(=][*#( ]{{0,6}}{_NUMBER}"
    r"(?:%.*| points| stars)?[*|) ]{0,6}(?:[,.]?$|[,.]? ?[-–—|(] ?\D)"
)
_PARALLEL = re.compile(r"(rank|score)s?[\"']: ?\[([-\d.,\s]{1,4000})\]")
_SCORED_LINE = re.compile(
    r"[-* ]{0,4}(?:(?:doc|document|passage):? )?(?P<name>.{1,200}?)[-,:( ]{1,4}"
    rf"(?P<note>(?:rank|(?:relevance )?(?:{_SCORE_WORD})){_IS}{_NUMBER})(?:/10)?[). ]{{0,3}}",
    re.I,
)


def scored_lines(text: str, names: Names) -> list[Pick]:
    """The entries of a reply that is only lines such as LlamaIndex's `Doc: 4, Relevance: 9`."""
    picks = []
    for line in re.finditer(r"\S.*", text):
        entry = _SCORED_LINE.fullmatch(line[0].rstrip())
        name = entry["name"].strip("[]") if entry else ""
        found = list(names.find(name))
        if not entry or len(found) != 1 or found[0].end - found[0].start < len(name):
            return []
        start = line.start() + entry.start("name")
        picks.append(Pick(found[0].name, start, line.end(), note=entry["note"]))
    return picks if all(pick.name for pick in picks) else []


def put_in_order(text: str, picks: Sequence[Pick]) -> Finding:
    """The picks by their ranks, or else by their scores. Other numbers must agree with them."""
    if any(pick.start < 0 for pick in picks):  # an invented name, so no usable ranking anyway
        return picks
    before, after = _surroundings(text, picks)
    heading = _HEADING.search(text[: picks[0].start][-200:])
    notes = _FORMER.sub("", "\n".join([heading[0] if heading else before[0], *after]))
    notes = _STARS.sub(lambda stars: f"score: {len(stars[0])}", notes)
    places = [float(place) for place in range(1, len(picks) + 1)]
    for ranks in (_find_numbers(_RANK, notes), _find_numbers(_ORDINAL, notes)):
        if sorted(ranks) == places:
            return _sorted_by(ranks, picks)
        if not _ascends(ranks) or len(ranks) == len(picks):
            return "conflict"
    # These may be ranks, or else the places at which the items were shown.
    enumerators = _each_number(_BEFORE.fullmatch, before)
    if not (_ascends(_find_numbers(_PLACE, notes)) and _ascends(enumerators, ties=True)):
        return "conflict"
    if _WORST_FIRST.search(text) or not _parallel_arrays_agree(text):
        return "conflict"
    numbered = enumerators == places
    for pattern in _SCORES:
        scores = _find_numbers(pattern, notes)
        if len(scores) == len(picks):
            called_ranking = "rank" in text[: picks[0].start].lower()
            return _by_scores(scores, picks, numbered, numbered and called_ranking)
        if not _ascends(scores[::-1], ties=True):
            return "conflict"
    bare = _each_number(_AFTER.match, [each.partition("\n")[0] for each in after])
    if bare in ([], places):
        return picks
    if sorted(bare) == places:  # with no word beside them, 3, 2, 1 may be ranks as well as scores
        return "conflict"
    return _by_scores(bare, picks, numbered, must_descend=True)


def _by_scores(
    scores: list[float], picks: Sequence[Pick], numbered: bool, must_descend: bool
) -> Finding:
    """Only the numbers of a list break a tie, as the order of mention may be the order shown."""
    if _ascends(scores[::-1], ties=numbered):
        return picks
    if must_descend or len(set(scores)) < len(scores):
        return "conflict"
    return _sorted_by(scores, picks)[::-1]


def _surroundings(text: str, picks: Sequence[Pick]) -> tuple[list[str], list[str]]:
    """What precedes each pick on its line, and what follows it up to the next."""
    if notes := [pick.note for pick in picks if pick.note is not None]:
        return [""] * len(notes), notes
    ends, starts = [0, *(pick.end for pick in picks)], [pick.start for pick in picks]
    gaps = [text[end:start] for end, start in zip(ends, starts, strict=False)]
    before = [gap.rpartition("\n")[2] for gap in gaps]
    # The last entry has as many paragraphs as the one before it.
    last = text[ends[-1] :].split("\n\n")[: max(gaps[-1].count("\n\n"), 1)]
    after = [*gaps[1:], "\n\n".join(last)]
    match gaps[0].split("\n"):
        case [*_, header, rule, _] if "|" in header and "--" in rule:
            rows = [text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0] for at in starts]
            if all(notes := [_table_note(header, row) for row in rows]):
                return [""] * len(notes), notes
    return before, after


def _table_note(header: str, row: str) -> str:
    """The row's ranks and scores, each under its column's title."""
    cells = zip(header.strip("| ").split("|"), row.strip("| ").split("|"), strict=False)
    titled = [(re.sub(r"\(.*|\*", "", title).strip(), cell.strip()) for title, cell in cells]
    return "\n".join(
        f"{title}: {cell}"
        for title, cell in titled
        if NUMBER_KEY.fullmatch(title.replace(" ", "_")) and re.search(r"\d", cell)
    )


def _parallel_arrays_agree(text: str) -> bool:
    """Whether JSON's `"ranks": [...]` and `"scores": [...]` run from the best to the worst."""
    return all(
        _ascends(_find_numbers(re.compile(_NUMBER), array)[:: 1 if kind == "rank" else -1], True)
        for kind, array in _PARALLEL.findall(text)
    )


def _find_numbers(pattern: re.Pattern[str], text: str) -> list[float]:
    numbers = pattern.findall(text.lower())
    return [ORDINALS.index(each) + 1 if each in ORDINALS else float(each) for each in numbers]


def _each_number(match: Callable[[str], re.Match[str] | None], texts: list[str]) -> list[float]:
    """That of each text, or none unless all have one."""
    numbers = [float(number[1]) for text in texts if (number := match(text))]
    return numbers if len(numbers) == len(texts) else []


def _sorted_by(numbers: list[float], picks: Sequence[Pick]) -> list[Pick]:
    return [picks[at] for at in sorted(range(len(picks)), key=numbers.__getitem__)]


def _ascends(numbers: list[float], ties: bool = False) -> bool:
    return numbers == sorted(numbers if ties else set(numbers))
