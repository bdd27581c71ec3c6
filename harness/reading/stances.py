"""Tell what a sentence does with the names in it: choose them, reject them, or mention them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.layout import ReplyLine, Series
from listbias.harness.reading.names import Pick

_CONTEXT_CHARACTERS = 160  # characters on either side of a name; a bound, so that time stays linear


class Stance(IntEnum):
    """From the weakest claim to be the answer to the strongest."""

    WRONG = 0  # "B is wrong"
    ASIDE = 1  # "not B", "if it rains, B", "B is tempting"
    MENTIONED = 2  # "B orbits with ..."
    IMPLIED = 3  # "The largest is B": the answer only where nothing rivals it
    STATED = 4  # "B.", "I pick B", "B is better", a list
    MARKED = 5  # "Answer: B", "Therefore B is better"
    FINAL = 6  # "Final answer: B", \boxed{B}


@dataclass(frozen=True)
class Statement:
    picks: tuple[Pick, ...]
    stance: Stance
    adds: bool = False  # "Then B"
    review: bool = False  # a list with remarks, or a part of a list: it may only weigh the items
    equated: bool = False  # "The priority is B", and no more
    stressed: bool = False  # "The priority is **B**"
    ranked: bool = False  # its order is part of what it says

    @cached_property
    def names(self) -> frozenset[str | None]:
        return frozenset(pick.name for pick in self.picks)

    @property
    def is_outright(self) -> bool:
        return self.stance >= Stance.STATED and not self.review


@dataclass(frozen=True)
class Sentence:
    text: str
    statements: list[Statement]


def line_sentences(
    line: ReplyLine, intro: str, select: int | None, in_list: bool
) -> Iterator[Sentence]:
    """The line's sentences, each with a statement for every series of names in it.

    `intro` is the line that leads into this one. `in_list` is true for a line within a list.
    """
    remaining = iter(line.series)
    for i, text in enumerate(grammar.SENTENCE.split(line.text)):
        sentence_series = [next(remaining) for _ in range(text.count("◆"))]
        lead = f"{intro} " if intro and i == 0 else ""
        statements: list[Statement] = []
        for mark, series in zip(re.finditer("◆", text), sentence_series, strict=True):
            before = text[max(mark.start() - _CONTEXT_CHARACTERS, 0) : mark.start()]
            after = text[mark.end() : mark.end() + _CONTEXT_CHARACTERS]
            stance = stance_of(lead, before, after, series, select)
            if in_list and (grammar.BLANK.match(before) and _ends_sentence(after)):
                stance = min(stance, Stance.MENTIONED)
            adds = bool(cues.NEXT.search(before))
            review = line.depth > 0 and stance <= Stance.STATED
            follows_is = before.endswith((": ", " is "))
            equated, stressed = follows_is and _ends_sentence(after), follows_is and series.bold
            statements.append(Statement(series.picks, stance, adds, review, equated, stressed))
        yield Sentence(text if "◆" in lead + text else lead + text, statements)


def stance_of(lead: str, before: str, after: str, series: Series, select: int | None) -> Stance:
    """How strongly the words `before` and `after` a series choose it."""
    opens = bool(grammar.BLANK.match(before))
    if opens:
        before = lead[-_CONTEXT_CHARACTERS:] + before
    if cues.LOSES_TO.match(before) and (_ends_sentence(after) or cues.IS_JUSTIFIED.match(after)):
        return Stance.IMPLIED
    if (negative := _negative_stance(before, after, series, select)) is not None:
        return negative
    clause = grammar.CLAUSE.split(before)[-1]
    closed, concludes = grammar.CLOSED.match(after), cues.CONCLUDES.search(lead + before)
    if series.picks[0].by_label and re.match(" ?=", after):  # a variable, as in "C = 50 + Y"
        return Stance.MENTIONED
    if closed and cues.MARKER.search(before):
        return Stance.FINAL if cues.FINAL.search(clause) else Stance.MARKED
    sums_up = concludes and "◆" not in before
    chosen = cues.IS_CHOSEN.match(after) or (sums_up and cues.IS_PREFERRED.match(after))
    if (closed and cues.CHOOSES.search(before)) or (
        chosen and cues.OUTRIGHT.match(after, chosen.end()) and not cues.COUNTERED.search(after)
    ):
        return Stance.MARKED if concludes else Stance.STATED
    several = len(series.picks) == select != 1
    if opens and (_ends_sentence(after) or (several and closed) or cues.IS_JUSTIFIED.match(after)):
        return Stance.STATED
    if before.endswith(": ") and len(series.picks) > 1 and _ends_sentence(after):
        return Stance.STATED
    if select != 1 and closed and cues.NEXT.search(before):
        return Stance.STATED
    if before.endswith(" is ") and cues.NEXT.search(before):  # "The first is A" only counts off
        return Stance.MENTIONED
    if _ends_sentence(after) and _is_conclusion(before, series):
        return Stance.STATED
    is_complement = closed and (series.bold or cues.EQUATED.search(before))
    is_subject = grammar.BLANK.match(clause) and cues.IS_PRAISED.match(after)
    implies = chosen or is_complement or is_subject or (opens and grammar.REMARK.match(after))
    return Stance.IMPLIED if implies and not cues.BUT.search(after) else Stance.MENTIONED


def _is_conclusion(before: str, series: Series) -> bool:
    """Whether a name that ends its sentence is a result: "..., so B", "This matches option B"."""
    alone = grammar.BLANK.match(re.split(r"\b(?:but|so|elimination)\b|[;—]", before)[-1])
    derived = cues.CONCLUDES.search(before) and cues.EQUATED.search(before)
    decided = series.picks[0].by_label or re.search(r"(?:^\w+:|should be(?: the)?) $", before)
    return bool(alone or (derived and decided))


def _negative_stance(before: str, after: str, series: Series, select: int | None) -> Stance | None:
    """WRONG if the words around a series reject it, ASIDE if they leave it open, or else None."""
    clause, rest = grammar.CLAUSE.split(before)[-1], grammar.CLAUSE.split(after, 1)[0]
    verdict = after.lstrip(" :(–—-").removeprefix("is ")
    if cues.CROSSED.match(verdict) or cues.IS_DISMISSED.match(after):
        return Stance.WRONG
    turn, near = grammar.TURN.split(before)[-1], " ".join(clause.split(" ")[-12:])
    predicate = "" if grammar.REMARK.match(rest) else re.split("[◆:]", rest)[0]
    if (
        series.either
        or cues.REJECTS.search(near)
        or cues.ASIDE.search(near)
        or (not series.picks[0].by_label and grammar.UNLISTED.match(after))
        or cues.ALL_BUT.search(before)
        or cues.SUPPOSES.search(turn)
        or cues.IS_CONDITIONAL.match(after)
        or cues.IS_REJECTED.search(predicate[:60])
        or cues.IS_ASIDE.search(predicate)
        or (select == 1 and cues.SECOND_CHOICE.search(clause + predicate))
        or (cues.IS_ASKED.match(after) and not before.endswith(" about "))
    ):
        return Stance.ASIDE
    return None


def _ends_sentence(after: str) -> bool:
    """Whether nothing follows but chatter or a remark in brackets."""
    return bool(grammar.BLANK.match(re.sub(r"^ ?\([^()◆]*\)", "", after)))
