"""Select the answer of a reply in free text: an explicit one, or else a stated or implied one.

The grades, from the strongest:

    final     "Final answer: B", a boxed B, "<answer>B</answer>", "[[B>>A]]"
    explicit  "The answer is B", "Therefore, B is better"
    stated    "B", "I'd go with B", a list, or the ticked or bold entries of a checklist
    implied   "The largest is Jupiter", "A is worse than B", or a name in bold

Two answers of one grade that disagree leave the reply unreadable, though a final answer outranks
what came before it. An implied one needs every other item to go unnamed, or only its own to be in
bold. Items that are only echoed, supposed or rejected do not compete. A reply that says that it
changed its mind is read from there on.
"""

from itertools import takewhile

from listbias.harness.reading import cues, doubts, layout, lists, sequences
from listbias.harness.reading.mentions import Masked
from listbias.harness.reading.names import Finding, Names, Pick
from listbias.harness.reading.stances import Sentence, Stance, Statement

MAX_CHARACTERS = 50_000  # characters, once reasoning is taken out
MAX_MENTIONS = 1_000  # names, beyond two copies of the list; only a reply that loops has more


def find_answer(text: str, names: Names, select: int | None, rank: bool) -> Finding:
    if (sentences := _parse_sentences(text, names, select)) is None:
        return "too_long"
    sentences = _after_last_retraction(sentences)
    if rank:
        sentences = sequences.as_rankings(sentences, select)
    named = [each for s in sentences for each in s.statements if each.stance > Stance.ASIDE]
    if any(cues.TIES.search(sentence.text) for sentence in sentences):
        return "conflict" if any(each.stance == Stance.FINAL for each in named) else "tie"
    candidates = [each for each in named if not _echoes_list(each, names, select)]
    if explicit := _explicit_answers(candidates, names, select):
        chosen = _decisive_answer(explicit, sentences, names)
    else:
        chosen = _unmarked_answer(candidates, names, select) or _whole_list(named, names)
    if not chosen:
        items = {name for each in candidates for name in each.names}.intersection(names.items)
        return "conflict" if len(items) > (select or 1) else "no_answer"
    if None in chosen.names or (rank and sequences.is_only_review(chosen, sentences)):
        return "conflict"
    is_doubted = doubts.is_doubtful(chosen, sentences, select, len(names.items))
    return "doubted" if is_doubted else chosen.picks


def states_answer(text: str, names: Names, select: int | None) -> bool:
    sentences = _parse_sentences(text, names, select) or []
    return any(each.is_outright for sentence in sentences for each in sentence.statements)


def overrules(text: str, picks: list[Pick], names: Names, select: int | None, rank: bool) -> bool:
    """Whether a text that follows these picks takes them back, or gives another answer."""
    sentences = _parse_sentences(text[:MAX_CHARACTERS], names, select) or []
    if rank:
        sentences = sequences.as_rankings(sentences, select)
    given = Statement(tuple(picks), Stance.STATED)
    stated = [each for sentence in sentences for each in sentence.statements if each.is_outright]
    return any(cues.RETRACTS.search(sentence.text) for sentence in sentences) or any(
        _disagrees(each, given) and len(each.picks) == len(picks) for each in stated
    )


def _parse_sentences(text: str, names: Names, select: int | None) -> list[Sentence] | None:
    """The text's sentences, or None if it is too long."""
    masked = Masked(text, names, select) if len(text) <= MAX_CHARACTERS else None
    if not masked or len(masked.picks) > MAX_MENTIONS + 2 * len(names.items):
        return None
    return list(lists.read_sentences(list(layout.lines(masked)), select))


def _after_last_retraction(sentences: list[Sentence]) -> list[Sentence]:
    """The sentences after the last retraction that a new choice follows, or else all of them."""
    chooses = False
    for i in reversed(range(len(sentences))):
        text, statements = sentences[i].text, sentences[i].statements
        if retraction := cues.RETRACTS.search(text):
            statements = statements[text.count("◆", 0, retraction.start()) :]
        chooses |= any(each.stance >= Stance.STATED for each in statements)
        if retraction and chooses:
            return [Sentence(text[retraction.end() :], statements), *sentences[i + 1 :]]
    return sentences


def _echoes_list(statement: Statement, names: Names, select: int | None) -> bool:
    """Whether the statement only repeats the whole list."""
    whole = len(statement.picks) >= len(names.items) > 1 and statement.names >= set(names.items)
    return whole and select != len(names.items) and statement.stance < Stance.FINAL


def _whole_list(named: list[Statement], names: Names) -> Statement | None:
    """The whole list and nothing else is an answer too, whatever the count that was asked for."""
    alone = all(each.stance == Stance.MENTIONED for each in named[1:])
    whole = named and alone and named[0].is_outright and named[0].names >= set(names.items)
    return named[0] if whole else None


def _explicit_answers(
    candidates: list[Statement], names: Names, select: int | None
) -> list[Statement]:
    """The statements that are marked as the answer, if any has the count that was asked for."""
    marked = [each for each in candidates if each.stance >= Stance.MARKED]
    whole = [i for i, each in enumerate(marked) if select in (None, len(each.picks))]
    # Before the answer, a result that is no option, or has another count, is only working.
    listed = [i for i in whole if marked[i].names <= {*names.items, None}]
    return marked[(listed or whole)[0] :] if whole else []


def _decisive_answer(
    explicit: list[Statement], sentences: list[Sentence], names: Names
) -> Statement | None:
    """The strongest explicit answer, unless an equally explicit one disagrees with it."""
    best = max(explicit, key=lambda each: each.stance)
    rivals = explicit[explicit.index(best) :] + [
        each
        for sentence in _rival_sentences(best, sentences)
        for each in sentence.statements
        if each.is_outright and len(each.picks) == len(best.picks)
        if each.names <= set(names.items)
    ]
    return None if any(_disagrees(each, best) for each in rivals) else best


def _rival_sentences(best: Statement, sentences: list[Sentence]) -> list[Sentence]:
    """The sentences in which an unmarked answer counts as much as the explicit one.

    They are a bare name at either end, all before a further question, an opening that a list
    follows, and all that follows an answer which is not called final.
    """
    index = next(i for i, sentence in enumerate(sentences) if best in sentence.statements)
    earlier = [sentence.text for sentence in sentences[:index]]  # a list's own text is empty
    question = max((i for i, text in enumerate(earlier) if text.endswith("?")), default=0)
    ends = [each for each in (sentences[0], sentences[-1]) if each.text.strip(" .!") == "◆"]
    later = sentences[index:] if best.stance < Stance.FINAL else []
    return ends + sentences[: question or int("" in earlier)] + later


def _disagrees(other: Statement, best: Statement) -> bool:
    """Whether `other` names something else, or ranks the same items in another order."""
    if other.ranked and len(other.picks) == len(best.picks) and not other.review:
        return [pick.name for pick in other.picks] != [pick.name for pick in best.picks]
    return not other.names <= best.names


def _unmarked_answer(
    candidates: list[Statement], names: Names, select: int | None
) -> Statement | None:
    claims = [each for each in candidates if each.stance >= Stance.STATED]
    # Beside an answer, a list of another length with remarks only weighs the options.
    reviews = [each for each in claims if each.review and select not in (None, len(each.picks))]
    if claims := [each for each in claims if each not in reviews]:
        if select == 1:  # "The priority is High" competes with any answer that is not explicit
            claims += [each for each in candidates if each.equated and each.names <= {*names.items}]
        return _agreed_claim(claims, select)
    closing = list(takewhile(lambda each: each not in reviews, reversed(candidates)))
    implied = _implied_answer(closing[::-1], names, select)
    return implied or (_join_claims(reviews, select) if reviews else None)


def _agreed_claim(claims: list[Statement], select: int | None) -> Statement | None:
    """The first claim of the right length, unless another disagrees. A shortlist may precede it."""
    size = select or max(len(each.picks) for each in claims)
    best = next((each for each in claims if len(each.picks) == size), None)
    if not best or (select is None and any(each.adds for each in claims[1:])):
        return _join_claims(claims, select)
    shortlists = [each for each in claims[: claims.index(best)] if each.names > best.names]
    rivals = [each for each in claims if each not in shortlists]
    return None if any(_disagrees(each, best) for each in rivals) else best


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
    joined = Statement(tuple(picks.values()), min(each.stance for each in claims))
    return joined if select in (None, len(picks)) else None


def _implied_answer(
    candidates: list[Statement], names: Names, select: int | None
) -> Statement | None:
    """With no answer stated: the one thing that is named or in bold, or a list of inventions."""
    listed = [each for each in candidates if each.names & {*names.items, None}]
    if any(each.stressed for each in listed):  # it outranks a passing mention
        listed = [each for each in listed if each.stressed or each.stance > Stance.MENTIONED]
        listed = [each for each in listed if each.stressed or select in (None, len(each.picks))]
    implied = listed or [each for each in candidates if len(each.picks) > 1]
    best = max(implied, key=lambda each: (len(each.names), each.stance), default=None)
    if not best or best.stance < Stance.IMPLIED or select not in (None, len(best.picks)):
        return None
    return best if all(each.names <= best.names for each in listed) else None
