"""Find the answer among all that a reply in free text states."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from listbias.harness.reading import cues, doubts, layout, lists
from listbias.harness.reading.mentions import Masked
from listbias.harness.reading.names import Names, Pick
from listbias.harness.reading.stances import Sentence, Stance, Statement

LIMIT = 50_000  # characters, once reasoning is taken out
MENTIONS = 1_000  # names, beyond two copies of the list; only a reply that loops has more


def answer(text: str, names: Names, select: int | None) -> tuple[Pick, ...] | None:
    sentences = _standing(_sentences(text, names, select))
    statements = [each for sentence in sentences for each in sentence.statements]
    chosen = _decided(statements, names, select)
    if not chosen or None in chosen.names or doubts.doubted(chosen, sentences, select):
        return None
    return chosen.picks


def overrules(text: str, picks: list[Pick], names: Names, select: int | None) -> bool:
    """Whether a text that follows these picks takes them back, or gives another answer."""
    if not text.strip("` \n"):
        return False
    sentences, given = _sentences(text[:LIMIT], names, select), {pick.name for pick in picks}
    stated = [each for s in sentences for each in s.statements if each.stance >= Stance.STATED]
    return doubts.withdrawn([sentence.text for sentence in sentences]) or any(
        each.names - given and not each.review and len(each.picks) == len(picks) for each in stated
    )


def _sentences(text: str, names: Names, select: int | None) -> list[Sentence]:
    masked = Masked(text, names, select) if len(text) <= LIMIT else None
    if not masked or len(masked.picks) > MENTIONS + 2 * len(names.items):
        return []
    return list(_without_digressions(lists.read(list(layout.lines(masked)), select), select))


def _without_digressions(sentences: Iterable[Sentence], select: int | None) -> Iterator[Sentence]:
    """Once there is an answer, a section such as "Alternatives" adds nothing to it."""
    answered = False
    for section, part in groupby(sentences, key=lambda sentence: sentence.section):
        digresses = answered and cues.DIGRESSES.search(section)
        for sentence in part:
            said = sentence.statements
            own = cues.PERSONAL.search(sentence.text) and not any(each.review for each in said)
            yield sentence.set_aside(below=Stance.MARKED) if digresses and not own else sentence
            answered |= any(e.stance >= Stance.STATED and _counted(e, select) for e in said)


def _standing(sentences: list[Sentence]) -> list[Sentence]:
    """What follows the last change of mind after which the reply chooses again."""
    chooses = False
    for i in reversed(range(len(sentences))):
        text, statements = sentences[i].text, sentences[i].statements
        if retraction := cues.RETRACTS.search(text):
            statements = statements[text.count("◆", 0, retraction.start()) :]
        chooses |= any(each.stance >= Stance.CONCLUDED for each in statements)
        if retraction and chooses:
            return [Sentence(text[retraction.end() :], statements), *sentences[i + 1 :]]
    return sentences


def _decided(statements: list[Statement], names: Names, select: int | None) -> Statement | None:
    live = [each for each in statements if each.stance >= Stance.MENTIONED]
    echoes = [each for each in live if _echoes(each, names, select)]
    live = [each for each in live if not _echoes(each, names, select)]
    claims = [each for each in live if each.stance >= Stance.STATED]
    # Beside an answer, a list of another length with remarks only weighs the options.
    reviews = [each for each in claims if each.review and not _counted(each, select)]
    claims = [each for each in claims if each not in reviews]
    if (conclusion := _conclusion(live)) and _counted(conclusion, select):
        claims = [each for each in claims if not each.review or each.names == conclusion.names]
        claims.append(conclusion)
    if claims:
        return _strongest(claims, select)
    if (implied := _unrivalled(live, names, select)) and _counted(implied, select):
        return implied
    closing = list(takewhile(lambda each: not each.review, reversed(live)))
    if (reviews or echoes) and (implied := _unrivalled(closing, names, select)):
        return _counted(implied, select)
    if reviews:
        return _joined(reviews, select)
    # The whole list and nothing else is an answer, with the wrong count.
    plain = [each for each in echoes if each.stance >= Stance.STATED and not each.review]
    return plain[0] if plain and len(live) <= len(names.items) else None


def _conclusion(live: list[Statement]) -> Statement | None:
    """A conclusion after which nothing else is named, unless a field gave another answer first."""
    if live and live[0].field and live[0].names != live[-1].names and len(live[0].picks) == 1:
        return None
    closing = takewhile(lambda each: each.names == live[-1].names, reversed(live))
    return next((each for each in closing if each.stance == Stance.CONCLUDED), None)


def _echoes(statement: Statement, names: Names, select: int | None) -> bool:
    whole = len(statement.picks) >= len(names.items) > 1 and statement.names >= set(names.items)
    return whole and select != len(names.items) and statement.stance < Stance.FINAL


def _counted(statement: Statement, select: int | None) -> Statement | None:
    return statement if select in (None, len(statement.picks)) else None


def _strongest(claims: list[Statement], select: int | None) -> Statement | None:
    """The claim that outranks all that disagree with it, and is not followed by one."""
    size = select or max(len(each.picks) for each in claims)
    whole = [each for each in claims if len(each.picks) == size]
    if not whole or (select is None and any(each.adds for each in claims[1:])):
        return _joined(claims, select)
    best = max(whole, key=lambda each: each.stance)
    place = claims.index(best)
    for i, other in enumerate(claims):
        if other.names <= best.names:
            continue
        if other.stance > best.stance or (i > place and not other.review):
            return None
        if other.stance == best.stance and not (i < place and other.names > best.names):
            return None
    return best


def _joined(claims: list[Statement], select: int | None) -> Statement | None:
    """An answer given in parts ("First Q. Then M and T."), or one of the wrong length."""
    first = max(claims, key=lambda each: len(each.picks))
    if all(each.names <= first.names for each in claims):
        return first
    picks: dict[str | None, Pick] = {}
    for each in claims:
        if each.names.intersection(picks) and not each.names.issubset(picks):
            return None
        picks |= {pick.name: pick for pick in each.picks if pick.name not in picks}
    return _counted(Statement(tuple(picks.values()), min(each.stance for each in claims)), select)


def _unrivalled(live: list[Statement], names: Names, select: int | None) -> Statement | None:
    """With no answer stated: all that is in bold, the one thing named, or a list of inventions."""
    known = {*names.items, None}
    listed = [each for each in live if each.names & known]
    if (bold := [each for each in listed if each.bold]) and (joined := _joined(bold, select or 1)):
        return replace(joined, bold=True)
    widest = max(listed, key=lambda each: (len(each.names), each.stance), default=None)
    named = {name for each in listed for name in each.names}
    alone = widest and widest.names == named and _counted(widest, select)
    if alone and alone.stance >= Stance.IMPLIED:
        return alone
    if len(named) == select != 1 and (parts := _joined(listed, select)):
        return replace(parts, stance=Stance.MENTIONED)
    # One item is singled out, and all the others are dealt with together.
    if len(listed) == 2 and widest and len(widest.names) == len(names.items) - 1 > 1:
        single = min(listed, key=lambda each: len(each.names))
        return single if single.stance >= Stance.IMPLIED else None
    if len(named) >= (select or 1):
        return None
    invented = [each for each in live if not each.names & known and len(each.picks) > 1]
    return next((each for each in invented if each.stance == Stance.IMPLIED), None)
