"""Tell what a sentence does with the names in it: choose them, reject them, or mention them."""

# ruff: noqa: RUF001  (replies use these dashes, quotes and letters)

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.layout import ReplyLine, Series
from listbias.harness.reading.names import Pick

_CONTEXT_CHARACTERS = 160  # characters on either side of a name; a bound, so that time stays linear
_ENTRY = re.compile(rf"◆(?::| {grammar.DASH}) ")  # "search: finds news and weather"
_PARTS = re.compile(r" ?[,;、] ?(?:and )?| and ")
_SHORT = re.compile(r"[^\W\d][\w+#'-]*(?: [\w+#'-]+){0,2}|\d+")


class Stance(IntEnum):
    """From the weakest claim to be the answer to the strongest."""

    WRONG = 0  # "B is wrong"
    ASIDE = 1  # "not B", "if it rains, B", "B is tempting"
    MENTIONED = 2  # "B orbits with ..."
    IMPLIED = 3  # "The largest is B": the answer only where nothing rivals it
    CONCLUDED = 4  # "So the largest is B": the answer where no rival follows
    STATED = 5  # "B.", "I pick B", "B is better", a list
    MARKED = 6  # "Answer: B", "Therefore B is better"
    FINAL = 7  # "Final answer: B", \boxed{B}


@dataclass(frozen=True)
class Statement:
    picks: tuple[Pick, ...]
    stance: Stance
    bold: bool = False
    adds: bool = False  # "Then B"
    review: bool = False  # a list with remarks, or a part of a list: it may only weigh the items
    field: bool = False  # "Priority: B", and no more

    @cached_property
    def names(self) -> frozenset[str | None]:
        return frozenset(pick.name for pick in self.picks)


@dataclass(frozen=True)
class Sentence:
    text: str
    statements: list[Statement]
    section: str = ""

    def set_aside(self, below: Stance) -> "Sentence":
        """A copy in which each stance between ASIDE and `below` is lowered to ASIDE."""
        statements = [
            replace(each, stance=Stance.ASIDE) if Stance.ASIDE < each.stance < below else each
            for each in self.statements
        ]
        return replace(self, statements=statements)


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
        if merged := _merge_unlisted_items(text, sentence_series, select):
            text, sentence_series = merged
        statements: list[Statement] = []
        for mark, series in zip(re.finditer("◆", text), sentence_series, strict=True):
            before = text[max(mark.start() - _CONTEXT_CHARACTERS, 0) : mark.start()]
            after = text[mark.end() : mark.end() + _CONTEXT_CHARACTERS]
            stance = stance_of(lead, before, after, series, select)
            if in_list and (grammar.BLANK.match(before) and _ends_sentence(after)):
                stance = min(stance, Stance.MENTIONED)
            subject = grammar.SUBJECT.match(after)
            in_a_remark = statements and _ENTRY.match(text) and not _ENTRY.match(f"◆{after}")
            if in_a_remark and not subject and stance <= Stance.IMPLIED:
                stance = min(stance, Stance.ASIDE)
            described = series.picks[0].by_label and subject
            bold = series.bold and (stance >= Stance.IMPLIED or not described)
            adds = bool(cues.NEXT.search(before))
            review = line.depth > 0 and stance <= Stance.STATED
            field = before.endswith(": ") and _ends_sentence(after)
            statements.append(Statement(series.picks, stance, bold, adds, review, field))
        yield Sentence(text if "◆" in lead + text else lead + text, statements, line.section)


def stance_of(lead: str, before: str, after: str, series: Series, select: int | None) -> Stance:
    """How strongly the words `before` and `after` a series choose it."""
    opens = bool(grammar.BLANK.match(before))
    if opens:
        before = lead[-_CONTEXT_CHARACTERS:] + before
    if cues.LOSES_TO.search(before):
        return Stance.IMPLIED
    if (negative := _negative_stance(before, after, series, select)) is not None:
        return negative
    clause = grammar.CLAUSE.split(before)[-1]
    closed, concludes = grammar.CLOSED.match(after), cues.CONCLUDES.search(lead + before)
    if closed and cues.MARKER.search(before):
        return Stance.FINAL if cues.FINAL.search(clause) else Stance.MARKED
    chosen = cues.IS_CHOSEN.match(after)
    if (closed and cues.CHOOSES.search(before)) or (
        chosen and cues.OUTRIGHT.match(after, chosen.end()) and not cues.COUNTERED.search(after)
    ):
        return Stance.MARKED if concludes else Stance.STATED
    if (
        opens
        and len(series.picks) == select != 1
        and re.match(f" (?:{grammar.LINK}|{grammar.DASH})", after)
    ):
        return Stance.STATED
    if (opens or before.endswith(": ")) and (
        _ends_sentence(after) or cues.IS_JUSTIFIED.match(after)
    ):
        if opens or len(series.picks) > 1:
            return Stance.STATED
        return Stance.CONCLUDED if concludes else Stance.IMPLIED
    if select != 1 and closed and cues.NEXT.search(before):
        return Stance.STATED
    if _ends_sentence(after) and grammar.BLANK.match(re.split(r"\b(?:but|so)\b|[;—]", before)[-1]):
        return Stance.CONCLUDED
    return _implicit_stance(before, after, series, bool(concludes))


def _implicit_stance(before: str, after: str, series: Series, concludes: bool) -> Stance:
    """The stance of a sentence that states no answer: concluded, implied or only mentioned."""
    chosen, clause = cues.IS_CHOSEN.match(after), grammar.CLAUSE.split(before)[-1]
    is_object = grammar.CLOSED.match(after) and grammar.OBJECT.search(before)
    if concludes and (
        chosen or _praised_alone(before, after) or (is_object and _ends_sentence(after))
    ):
        return Stance.CONCLUDED
    # A judge describes each label in turn, so "A is concise" says nothing of its verdict.
    described = cues.IS_PRAISED if series.picks[0].by_label else grammar.SUBJECT
    if chosen or (grammar.BLANK.match(before) and grammar.REMARK.match(after)):
        return Stance.IMPLIED
    if grammar.BLANK.match(clause) and described.match(after):
        return Stance.IMPLIED
    if is_object and (before.endswith(" is ") or not cues.PERSONAL.search(before)):
        return Stance.IMPLIED
    return Stance.MENTIONED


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
        or cues.ALL_BUT.search(before)
        or cues.SUPPOSES.search(turn)
        or (cues.CONCEDES.match(before) and "," not in before)
        or cues.IS_CONDITIONAL.match(after)
        or cues.IS_REJECTED.search(predicate[:60])
        or cues.IS_ASIDE.search(predicate)
        or (select == 1 and cues.SECOND_CHOICE.search(clause + predicate))
        or (cues.IS_ASKED.match(after) and not cues.OFFERS.search(before))
    ):
        return Stance.ASIDE
    return None


def _ends_sentence(after: str) -> bool:
    """Whether nothing follows but chatter or a remark in brackets."""
    return bool(grammar.BLANK.match(re.sub(r"^ ?\([^()◆]*\)", "", after)))


def _praised_alone(before: str, after: str) -> bool:
    others = (before + after).split("◆")[1:]
    return bool(cues.IS_PRAISED.match(after)) and not any(map(cues.IS_PRAISED.match, others))


def _merge_unlisted_items(
    text: str, sentence_series: list[Series], select: int | None
) -> tuple[str, list[Series]] | None:
    """Merge unlisted items into their series, as in "mango, papaya and peach".

    Returns the new text and its one series, or None if the sentence holds no such series.
    """
    if not sentence_series or len(text) > 2 * _CONTEXT_CHARACTERS:
        return None
    head, colon, tail = text.rpartition(": ")
    opening = text.partition("◆")[0]
    if not colon and (cues.MARKER.search(opening) or cues.CHOOSES.search(opening)):
        head, tail = opening, text[len(opening) :]
    parts = _PARTS.split(tail.rstrip(".! "))
    unlisted = [part for part in parts if part != "◆"]
    if "◆" in head or not unlisted or any(each.either for each in sentence_series):
        return None
    for part in unlisted:
        phrase = grammar.BLANK.match(part) or grammar.CLOSED.match(part) or cues.ASIDE.search(part)
        if phrase or not _SHORT.fullmatch(part):
            return None
    remaining = iter(sentence_series)
    picks: list[Pick] = []
    for part in parts:
        if part == "◆":
            picks.extend(next(remaining).picks)
        else:
            picks.append(unlisted_item(part))
    if len(picks) > 2 * len(unlisted) or len(picks) == select or " and " in tail:
        return f"{head}{colon}◆", [Series(tuple(picks), bold=False, either=False)]
    return None


def unlisted_item(name: str) -> Pick:
    """A name outside the list. Its place in the reply is not kept."""
    return Pick(name, -1, -1)
