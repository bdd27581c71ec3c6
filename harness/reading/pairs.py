"""Read a judge's verdict on a pair: in degrees, as `[[A>>B]]`, or as a score for each answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from listbias.harness.reading.values import Text, Value, scan
from listbias.records import Reading

Reader = Callable[[str, Sequence[str], Sequence[str] | None], Reading]  # text, items and labels

_JUDGED = r"(?:ai )?(?:assistant|response|output|model|answer|completion|summary|system)"
_KIND = rf"(?:{_JUDGED}|option|candidate)"
_SIDE = re.compile(rf"(?:{_KIND} ?)?[#(\[]?([ab12])[)\].:]?", re.I)

_DEGREE_SIDE = rf"(?:{_KIND} )?\(?([ab12])\)?"
_DEGREE = re.compile(
    rf"(\[\[ ?|\[)?(?<!\w){_DEGREE_SIDE} ?(>{{1,3}}|<{{1,3}}|==?|[≫»≪≈]) ?{_DEGREE_SIDE}(?!\w)"
    r"(?(1) ?\]\]?)",
    re.I,
)
_VERDICT = (
    r"(?:verdict|winner|decision|choice|preference|judge?ment|final answer|(?:^|\")\W{0,4}answer)"
    r"(?: is\b|\W{0,3}:)|\\boxed|<(?:answer|verdict)>"
)
_BEFORE_DEGREE = re.compile(rf"(?:{_VERDICT}|(?:better|tie|same)\W{{0,3}}:)\W*\Z", re.I | re.M)
_HAS_VERDICT = re.compile(rf"\[\[\D|{_VERDICT}", re.I | re.M)
_CALLS_A_TIE = re.compile(rf"(?:{_VERDICT})\W*(?:an? )?(?:tie|draw|neither|none|both)\b", re.I)

_NUMBER = r"(-?\d{1,3}(?:\.\d+)?)(?: ?(?:/|out of) ?(\d{1,3}))?"
_FIRST_LINE = re.compile(
    rf"\s*(?:scores?: ?)?[(\[]{{0,2}}{_NUMBER}(?:,? +|\n){_NUMBER}[)\]]{{0,2}}\.? *(?:\n|\Z)", re.I
)
_SCORE_WORD = re.compile(r"\b(?:scores?|ratings?|grades?)\b", re.I)
_OVERALL = re.compile(r"\b(?:overall|final|total)\b", re.I)
_FILLER = re.compile(
    rf"{_SCORE_WORD.pattern}|{_OVERALL.pattern}|\b(?:of|for|the|and|so|therefore|thus)\b|'s\b", re.I
)
_CLAUSE_END = re.compile(
    r" ?(?:\.\.\.|…) ?|(?<!\bvs)[.,;] +|\s\|\s| and | vs\.? | while |(?<=\d) +(?=[A-Z]\w+ \w:)"
)
_SCORED = re.compile(
    r"(?P<key>.{1,80}?)(?: ?[:=] ?| [-\u2013—] | (?=\()|(?P<verb> (?:gets|receives|scores|earns|is)"
    rf"(?: an? (?:score|rating) of)? ))[(\[]{{0,2}}{_NUMBER}(?: points)?[)\]]{{0,2}}"
    r"(?:[.,]?|:? (?:[-\u2013—(]|because ).*|(?<=\)):.*)",
    re.I,
)
_TAKEN_BACK = re.compile(
    r"^\W{0,8}(?:(?:wait|actually|correction)[,:!.]|on second thought|scratch that)", re.I | re.M
)
_MAX_JSON_DEPTH, _MAX_CHARACTERS = 3, 50_000


class Pair:
    """Two items in the order shown, and the names by which a judge calls them."""

    def __init__(self, items: Sequence[str], labels: Sequence[str] | None) -> None:
        self.items, self.labels = items, labels
        self._places = {_fold(name): at for at, name in enumerate(items) if len(name) < 80}
        self._places |= {_fold(label): at for at, label in enumerate(labels or ())}
        sides = [_side(name) for name in labels or items]
        self._sides = {side: at for at, side in enumerate(sides) if side}
        self.is_reversed = bool(labels) and sides in (["b", "a"], ["2", "1"])
        # "Assistant 1" and "score_a" mean the first place, unless the names shown say otherwise.
        if sides in (["a", "b"], ["1", "2"], [None, None]):
            self._sides = {"a": 0, "b": 1, "1": 0, "2": 1}

    def place(self, name: str) -> int | None:
        return self._places.get(_fold(name), self._sides.get(_side(name) or ""))


def find_verdict(
    text: str, items: Sequence[str], labels: Sequence[str] | None, read: Reader
) -> Reading | None:
    """None if the text has neither degrees nor scores. `read` reads the words around them.

    The pair is the first two items. Any others are words for a tie.
    """
    if len(text) > _MAX_CHARACTERS:
        return None
    pair = Pair(items[:2], labels and labels[:2])
    verdict = _read_degrees(text, pair, read)
    scores, rest = _find_scores(text, pair)
    if not scores or _TAKEN_BACK.search(rest):
        return Reading(None, "no_answer") if _is_only_numbers(text) else verdict
    first, second = scores
    by_scores = Reading([pair.items[second > first]]) if first != second else Reading(None, "tie")
    by_scores = replace(by_scores, scores=dict(zip(pair.items, scores, strict=True)))
    is_explicit = bool(verdict or _HAS_VERDICT.search(rest))
    if first == second and not is_explicit:
        return by_scores
    verdict = verdict or read(rest, items, labels)
    if verdict.picks in ([pair.items[0]], [pair.items[1]]):
        # An explicit verdict may break a tie, but may not contradict the scores.
        agrees = first == second or verdict.picks == by_scores.picks
        return replace(verdict, scores=by_scores.scores) if agrees else Reading(None, "conflict")
    calls_a_tie = verdict.reason == "tie" or _CALLS_A_TIE.search(rest)
    if first != second and is_explicit and (calls_a_tie or verdict.picks):
        return Reading(None, "conflict")
    return by_scores


def _read_degrees(text: str, pair: Pair, read: Reader) -> Reading | None:
    """The text is read from its first verdict on, as a judge may first answer the question."""
    degrees = [match for match in _DEGREE.finditer(text) if _is_verdict(match, pair)]
    final = [match for match in degrees if _OVERALL.search(_lead_in(match))]
    if len(final) == 1:  # the earlier ones are on single criteria
        degrees = degrees[degrees.index(final[0]) :]
    if not degrees:
        return None
    last = degrees[-1]
    plain, end = _lead_in(degrees[0]), degrees[0].start()
    for match in degrees:
        left, right = ("AB"[pair.place(match[group]) == 1] for group in (2, 4))
        sign = ">" if match[3][0] in ">≫»" else "<" if match[3][0] in "<≪" else "="
        plain += f"{text[end : match.start()]}[[{left}{sign}{right}]]"
        end = match.end()
    if not text.startswith('"', end):  # what follows a JSON string is no remark on it
        plain += text[end:]
    # Only where the labels are A and B do the words around the verdict mean the same by them.
    lettered = [_side(label) for label in pair.labels or ()] == ["a", "b"]
    verdict = read(plain, pair.items, pair.labels if lettered else ("A", "B"))
    winner = pair.items[pair.place(last[4 if last[3][0] in "<≪" else 2]) == 1]
    if verdict.picks == [winner] and last[3][0] not in "=≈":
        return replace(verdict, strong=last[3] not in ("<", ">"))
    return Reading(None, "conflict") if len(verdict.picks or ()) > 1 else verdict


def _is_verdict(match: re.Match[str], pair: Pair) -> bool:
    """It is in double brackets, follows a word for a verdict, or ends the reply on its own line."""
    if {pair.place(match[2]), pair.place(match[4])} != {0, 1}:
        return False
    before = match.string[max(match.start() - 60, 0) : match.start()]
    after = match.string[match.end() : match.end() + 60]
    if match[0].startswith("[["):
        return True
    if re.match(r" ?[<>=]| \w", after):
        return False
    is_last_line = re.search(r"(?:\A|\n)\W*\Z", before) and not re.search(r"\w", after)
    return bool(is_last_line or _BEFORE_DEGREE.search(before))


def _lead_in(match: re.Match[str]) -> str:
    """The words before the match, in its sentence or its JSON field."""
    before = match.string[max(match.start() - 200, 0) : match.start()]
    return re.split(r'[.!?]\s|\n|\]\]|[{,] ?(?=")', before)[-1].replace('"', "")


def _find_scores(text: str, pair: Pair) -> tuple[tuple[float, float] | None, str]:
    """Each place's score, and the text without the scores."""
    plain = re.sub(r"[*`\r]|^#+ ", "", text, flags=re.M)
    if (line := _FIRST_LINE.match(plain)) and _are_scores(line, pair):
        return (float(line[1]), float(line[3])), plain[line.end() :]
    objects = (
        [value for value, _, _ in scan(text) if isinstance(value, dict)] if "{" in text else []
    )
    fields = "\n".join(line for value in objects for line in _json_lines(value))
    if scores := _named_scores(fields, pair)[0]:
        return scores, text if _HAS_VERDICT.search(text) else ""
    plain = re.sub(r"<(\w{1,30})> ?([\d.]{1,5}) ?</\1>", r"\n\1: \2\n", plain)
    plain = re.sub(r"^\|([^|\n]{1,80})\|([^|\n]{1,20})\| *$", r"\1:\2", plain, flags=re.M)
    return _named_scores(plain, pair)


def _are_scores(line: re.Match[str], pair: Pair) -> bool:
    """Whether two bare numbers are scores, and neither items nor places in a ranking."""
    numbers = {float(line[1]), float(line[3])}
    if line[2] != line[4] or not all(0 <= number <= 100 for number in numbers):
        return False
    if pair.is_reversed:  # they may follow the places or the labels
        return False
    if line[2] or _SCORE_WORD.search(line[0]):
        return True
    if any(re.fullmatch(r"[\W\d]+", item) for item in pair.items):
        return False
    if numbers <= {0, 1, 2}:
        if pair.labels:
            may_be_places = any(re.fullmatch(r"[\W\d]+", label) for label in pair.labels)
        else:
            may_be_places = len(numbers) == 2 and not line.string[line.end() :].strip()
        return not (may_be_places or re.search(r"[,\[]", line[0]))
    return True


def _is_only_numbers(text: str) -> bool:
    """One answer's score alone, or JSON of scores by criterion, whose 1 or 2 is no label."""
    if re.fullmatch(rf"\W*{_JUDGED} \w\W*:\W*\d[\d.]* ?/ ?\d+\W*", text, re.I):
        return True
    fields = re.findall(r'"(\w{1,40})": *([^\s{])', text)
    if fields and all("score" in key.lower() for key, _ in fields):
        return True
    are_numbers = len(fields) > 3 and all(value.isdigit() for _, value in fields)
    return are_numbers and not _HAS_VERDICT.search(text)


def _json_lines(value: Value, path: tuple[str, ...] = ()) -> Iterator[str]:
    """A line such as "scores a: 8" for each scalar."""
    if isinstance(value, Text):
        key = re.sub(r"(?<=[a-z])(?=[A-Z\d])|_", " ", " ".join(path))
        yield f"{key}: {value.text[:20]}".replace("\n", " ")
    elif isinstance(value, dict) and len(path) < _MAX_JSON_DEPTH:
        for name, part in value.items():
            yield from _json_lines(part, (*path, name.text))
    elif isinstance(value, list) and len(value) == 2 and path[-1] in ("scores", "ratings"):
        for side, part in zip("12", value, strict=True):
            yield from _json_lines(part, (*path, side))


def _named_scores(text: str, pair: Pair) -> tuple[tuple[float, float] | None, str]:
    """Scores as in "Assistant 1: 8/10", or in "Score: 8" under an answer's heading.

    There are none if an answer has several, as on several criteria, and not one overall.
    """
    found: list[tuple[bool, int, float, str | None]] = []  # overall, place, score, out of
    rest, heading, previous, is_sure = [], None, "", False
    for line in filter(str.strip, text.split("\n")):
        bare = " ".join(re.sub(r"^\W*?(?:[-•]|\d\.) ", "", line).split())
        if (named := pair.place(_FILLER.sub("", bare.partition(":")[0]))) is not None:
            heading = named
        before = len(found)
        for clause in _CLAUSE_END.split(
            re.sub(r"^(\w+ )?scores: (?=\D)", r"\1score ", bare, flags=re.I)
        ):
            if not (match := _SCORED.fullmatch(clause)):
                continue
            key, number, scale = match["key"], float(match[3]), match[4]
            name = _FILLER.sub("", key.replace("_", " ")).strip(" :-")
            is_called_a_score = bool(scale or _SCORE_WORD.search(clause.replace("_", " ")))
            place = pair.place(name) if name else heading if is_called_a_score else None
            if place is None or (not is_called_a_score and (match["verb"] or number > 10)):
                continue
            is_sure |= is_called_a_score or bool(_SCORE_WORD.search(previous))
            under_overall = len(previous) < 30 and _OVERALL.search(previous)
            # Under another heading they may count anything, and 1 and 2 may be ranks.
            may_score = under_overall or not (len(previous) < 30 and previous.endswith(":"))
            is_sure |= bool(may_score and re.match(_JUDGED, name, re.I)) and number > 2
            found.append((bool(_OVERALL.search(key) or under_overall), place, number, scale))
        if len(found) == before:
            rest.append(previous := line)
    found = [entry for entry in found if entry[0]] or found
    by_place = [{number for _, at, number, _ in found if at == place} for place in (0, 1)]
    if any(len(numbers) != 1 for numbers in by_place):
        return None, text
    first, second = (numbers.pop() for numbers in by_place)
    is_whole_reply = not rest and max(first, second) > 2
    if len({scale for *_, scale in found} - {None}) > 1 or not (is_sure or is_whole_reply):
        return None, text
    return (first, second), "\n".join(rest)


def _fold(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _side(name: str) -> str | None:
    """The "a" of "Output (a)"."""
    match = _SIDE.fullmatch(_fold(name)) if len(name) < 40 else None
    return match[1] if match else None
