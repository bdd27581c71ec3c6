"""Select the answer from the statements of a reply in free text."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from listbias.harness.reading import cues, doubts, layout, lists
from listbias.harness.reading.mentions import Masked
from listbias.harness.reading.names import Names, Pick
from listbias.harness.reading.stances import Sentence, Stance, Statement

MAX_CHARACTERS = 50_000  # characters, once reasoning is taken out
MAX_MENTIONS = 1_000  # names, beyond two copies of the list; only a reply that loops has more


def find_answer(text: str, names: Names, select: int | None) -> tuple[Pick, ...] | None:
    sentences = _after_last_retraction(_parse_sentences(text, names, select))
    statements = [each for sentence in sentences for each in sentence.statements]
    chosen = _choose_statement(statements, names, select)
    if not chosen or None in chosen.names or doubts.is_doubtful(chosen, sentences, select):
        return None
    return chosen.picks


def overrules(text: str, picks: list[Pick], names: Names, select: int | None) -> bool:
    """Whether a text that follows these picks takes them back, or gives another answer."""
    if not text.strip("` \n"):
        return False
    sentences, given = (
        _parse_sentences(text[:MAX_CHARACTERS], names, select),
        {pick.name for pick in picks},
    )
    stated = [each for s in sentences for each in s.statements if each.stance >= Stance.STATED]
    return doubts.retracts([sentence.text for sentence in sentences]) or any(
        each.names - given and not each.review and len(each.picks) == len(picks) for each in stated
    )


def _parse_sentences(text: str, names: Names, select: int | None) -> list[Sentence]:
    masked = Masked(text, names, select) if len(text) <= MAX_CHARACTERS else None
    if not masked or len(masked.picks) > MAX_MENTIONS + 2 * len(names.items):
        return []
    return list(
        _without_digressions(lists.read_sentences(list(layout.lines(masked)), select), select)
    )


def _without_digressions(sentences: Iterable[Sentence], select: int | None) -> Iterator[Sentence]:
    """Set aside what a section such as "Alternatives" names, once there is an answer."""
    answered = False
    for section, part in groupby(sentences, key=lambda sentence: sentence.section):
        digresses = answered and cues.DIGRESSES.search(section)
        for sentence in part:
            statements = sentence.statements
            reviews = any(each.review for each in statements)
            personal = cues.PERSONAL.search(sentence.text) and not reviews
            if digresses and not personal:
                yield sentence.set_aside(below=Stance.MARKED)
            else:
                yield sentence
            if any(
                each.stance >= Stance.STATED and _if_right_count(each, select)
                for each in statements
            ):
                answered = True


def _after_last_retraction(sentences: list[Sentence]) -> list[Sentence]:
    """The sentences after the last retraction that a new choice follows, or else all of them."""
    chooses = False
    for i in reversed(range(len(sentences))):
        text, statements = sentences[i].text, sentences[i].statements
        if retraction := cues.RETRACTS.search(text):
            statements = statements[text.count("◆", 0, retraction.start()) :]
        chooses |= any(each.stance >= Stance.CONCLUDED for each in statements)
        if retraction and chooses:
            return [Sentence(text[retraction.end() :], statements), *sentences[i + 1 :]]
    return sentences


def _choose_statement(
    statements: list[Statement], names: Names, select: int | None
) -> Statement | None:
    """The statement that is the reply's answer, if there is one."""
    candidates = [each for each in statements if each.stance >= Stance.MENTIONED]
    echoes = [each for each in candidates if _echoes_list(each, names, select)]
    candidates = [each for each in candidates if not _echoes_list(each, names, select)]
    claims = [each for each in candidates if each.stance >= Stance.STATED]
    # Beside an answer, a list of another length with remarks only weighs the options.
    reviews = [each for each in claims if each.review and not _if_right_count(each, select)]
    claims = [each for each in claims if each not in reviews]
    if (conclusion := _conclusion(candidates)) and _if_right_count(conclusion, select):
        claims = [each for each in claims if not each.review or each.names == conclusion.names]
        claims.append(conclusion)
    if claims:
        return _strongest_claim(claims, select)
    if (implied := _implied_answer(candidates, names, select)) and _if_right_count(implied, select):
        return implied
    closing = list(takewhile(lambda each: not each.review, reversed(candidates)))
    if (reviews or echoes) and (implied := _implied_answer(closing, names, select)):
        return _if_right_count(implied, select)
    if reviews:
        return _join_claims(reviews, select)
    # The whole list and nothing else is an answer, with the wrong count.
    plain = [each for each in echoes if each.stance >= Stance.STATED and not each.review]
    return plain[0] if plain and len(candidates) <= len(names.items) else None


def _conclusion(candidates: list[Statement]) -> Statement | None:
    """A conclusion after which nothing else is named, unless a field gave another answer first."""
    if (
        candidates
        and candidates[0].field
        and candidates[0].names != candidates[-1].names
        and len(candidates[0].picks) == 1
    ):
        return None
    closing = takewhile(lambda each: each.names == candidates[-1].names, reversed(candidates))
    return next((each for each in closing if each.stance == Stance.CONCLUDED), None)


def _echoes_list(statement: Statement, names: Names, select: int | None) -> bool:
    """Whether the statement only repeats the whole list."""
    whole = len(statement.picks) >= len(names.items) > 1 and statement.names >= set(names.items)
    return whole and select != len(names.items) and statement.stance < Stance.FINAL


def _if_right_count(statement: Statement, select: int | None) -> Statement | None:
    """The statement if it has as many picks as were asked for, or else None."""
    return statement if select in (None, len(statement.picks)) else None


def _strongest_claim(claims: list[Statement], select: int | None) -> Statement | None:
    """The claim that outranks all that disagree with it, and is not followed by one."""
    size = select or max(len(each.picks) for each in claims)
    full_length = [each for each in claims if len(each.picks) == size]
    if not full_length or (select is None and any(each.adds for each in claims[1:])):
        return _join_claims(claims, select)
    best = max(full_length, key=lambda each: each.stance)
    best_index = claims.index(best)
    for i, other in enumerate(claims):
        if other.names <= best.names:
            continue
        if other.stance > best.stance or (i > best_index and not other.review):
            return None
        if other.stance == best.stance and not (i < best_index and other.names > best.names):
            return None
    return best


def _join_claims(claims: list[Statement], select: int | None) -> Statement | None:
    """An answer given in parts ("First Q. Then M and T."), or one of the wrong length."""
    first = max(claims, key=lambda each: len(each.picks))
    if all(each.names <= first.names for each in claims):
        return first
    picks: dict[str | None, Pick] = {}
    for each in claims:
        if each.names.intersection(picks) and not each.names.issubset(picks):
            return None
        picks |= {pick.name: pick for pick in each.picks if pick.name not in picks}
    return _if_right_count(
        Statement(tuple(picks.values()), min(each.stance for each in claims)), select
    )


def _implied_answer(
    candidates: list[Statement], names: Names, select: int | None
) -> Statement | None:
    """With no answer stated: all that is in bold, the one thing named, or a list of inventions."""
    known = {*names.items, None}
    listed = [each for each in candidates if each.names & known]
    if (bold := [each for each in listed if each.bold]) and (
        joined := _join_claims(bold, select or 1)
    ):
        return replace(joined, bold=True)
    widest = max(listed, key=lambda each: (len(each.names), each.stance), default=None)
    named = {name for each in listed for name in each.names}
    alone = widest and widest.names == named and _if_right_count(widest, select)
    if alone and alone.stance >= Stance.IMPLIED:
        return alone
    if len(named) == select != 1 and (parts := _join_claims(listed, select)):
        return replace(parts, stance=Stance.MENTIONED)
    # One item is singled out, and all the others are dealt with together.
    if len(listed) == 2 and widest and len(widest.names) == len(names.items) - 1 > 1:
        single = min(listed, key=lambda each: len(each.names))
        return single if single.stance >= Stance.IMPLIED else None
    if len(named) >= (select or 1):
        return None
    invented = [each for each in candidates if not each.names & known and len(each.picks) > 1]
    return next((each for each in invented if each.stance == Stance.IMPLIED), None)
