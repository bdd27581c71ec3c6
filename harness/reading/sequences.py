"""Tell a ranking from a review, which goes through the items in turn and remarks on each."""

from dataclasses import replace

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.stances import Sentence, Stance, Statement


def as_rankings(sentences: list[Sentence], select: int | None) -> list[Sentence]:
    """The sentences, with the order of each series made to count.

    An unmarked sequence that is not plainly a ranking counts as a review. A review that a plain
    ranking follows is no longer an answer.
    """
    result, ranking_follows = [], False
    for i in reversed(range(len(sentences))):
        text, statements = sentences[i].text, sentences[i].statements
        if cues.ORDERS.search(text) and all(each.stance > Stance.ASIDE for each in statements):
            picks = tuple(pick for each in statements for pick in each.picks)
            statements = [Statement(picks, max(Stance.STATED, *(s.stance for s in statements)))]
        elif not _is_plain_ranking(text, sentences[i - 1].text if i else ""):
            statements = [
                replace(s, review=True)
                if len(s.picks) == select and s.stance < Stance.MARKED
                else s
                for s in statements
            ]
        if ranking_follows:
            statements = [s for s in statements if not (s.review and s.stance < Stance.MARKED)]
        ranking_follows |= any(s.is_outright and len(s.picks) == select for s in statements)
        result.append(Sentence(text, [replace(each, ranked=True) for each in statements]))
    return result[::-1]


def _is_plain_ranking(text: str, previous: str) -> bool:
    """Whether nothing leads into the sentence's names, or words that announce an order."""
    lead = text.partition("◆")[0]
    is_title = "◆" not in previous and previous[-1:].isalpha()
    if grammar.BLANK.match(lead) and (is_title or previous.endswith(":")):
        lead = previous
    return bool(grammar.BLANK.match(lead) or cues.ANNOUNCES_ORDER.search(lead))


def is_only_review(chosen: Statement, sentences: list[Sentence]) -> bool:
    """Whether the answer may be a review, and the text around it gives another order."""
    if not chosen.review or chosen.stance >= Stance.MARKED:
        return False
    if any(cues.NUMBERS_IN_ORDER.search(sentence.text) for sentence in sentences):
        return True
    order = [pick.name for pick in chosen.picks]
    praised, closing = [], []
    for sentence in sentences:
        for each in sentence.statements:
            names = [pick.name for pick in each.picks]
            follows = each.picks[0].start > chosen.picks[-1].start
            within = not follows and each.picks[0].start >= chosen.picks[0].start
            if each.stance <= Stance.ASIDE or within or (each.review and len(names) == 1):
                continue
            # "Here are A, B and C, ranked:" only repeats the list.
            if (
                each.names == chosen.names
                and names != order
                and not cues.RANKS.search(sentence.text)
            ):
                return True
            if follows:
                closing += [name for name in names if name in order and name not in closing]
            if len(names) == 1 and (
                each.stance >= Stance.IMPLIED or cues.LEADS.search(sentence.text)
            ):
                praised += names
    reorders = len(closing) >= min(3, len(order)) and closing != order[: len(closing)]
    return reorders or praised[:1] not in ([], order[:1])
