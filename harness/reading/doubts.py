"""Decide whether the rest of a reply makes its answer too uncertain to accept."""

from listbias.harness.reading import cues
from listbias.harness.reading.stances import Sentence, Stance, Statement


def is_doubtful(
    chosen: Statement, sentences: list[Sentence], select: int | None, length: int
) -> bool:
    """The less explicit the answer, the less it takes to doubt it. `length` is the list's."""
    index = max(i for i, sentence in enumerate(sentences) if _gives_answer(sentence, chosen))
    later = sentences[index:]
    texts = ["◆" + later[0].text.partition("◆")[2], *(sentence.text for sentence in later[1:])]
    statements = [each for sentence in later for each in sentence.statements]
    wrong = [each.names for each in statements if each.stance == Stance.WRONG]
    if select == length:  # a whole ranking holds the bad items too
        wrong = [names for names in wrong if names == chosen.names]
    if any(names <= chosen.names for names in wrong):
        return True
    if any(map(cues.RETRACTS.search, texts)):
        return True
    if len(chosen.picks) == 1 and any(map(cues.REOPENS.search, texts)):
        return True
    rivals = [sentence.text for sentence in later if _names_rival(sentence, chosen)]
    if select and select != len(chosen.picks):  # a wrong count, or a reply not understood?
        return bool(rivals) or (chosen.review and select == 1)
    if _explains_another_item(chosen, later):
        return True
    if chosen.stance >= Stance.MARKED:
        return bool(cues.BUT.search(texts[0]) and cues.DECLINES.search(texts[0]))
    if cues.BREAKS_OFF.search(texts[-1][-100:]) or any(map(cues.DECLINES.search, texts)):
        return True
    if (
        later[1:]
        and later[0].text == "◆"
        and index
        and cues.BEGINS.match(sentences[index - 1].text)
    ):
        return True  # the name is only the first heading of a review
    if chosen.stance == Stance.STATED:
        return select == 1 and any(
            cues.PREFERS.search(text) for text in rivals if text != later[0].text
        )
    # An implied answer may be only a remark, so any sign that there is no answer suffices.
    before = [sentence.text for sentence in sentences[:index] if "◆" not in sentence.text]
    if any(map(cues.NEGATES.search, before)) or any(map(cues.UNSURE.search, before + texts)):
        return True
    return any(cues.DEFERS.search(text.rpartition("◆")[2]) for text in before + texts)


def _gives_answer(sentence: Sentence, chosen: Statement) -> bool:
    return any(
        each.picks[0] == chosen.picks[0]
        or (each.names == chosen.names and each.stance >= Stance.STATED)
        for each in sentence.statements
    )


def _explains_another_item(chosen: Statement, later: list[Sentence]) -> bool:
    """Whether a label is followed by praise of one other item, and by nothing else."""
    remarks = [each for sentence in later[1:] for each in sentence.statements]
    if len(remarks) != 1 or not chosen.picks[0].by_label or remarks[0].picks[0].by_label:
        return False
    return remarks[0].stance == Stance.IMPLIED and not remarks[0].names & chosen.names


def _names_rival(sentence: Sentence, chosen: Statement) -> bool:
    return any(s.stance > Stance.ASIDE and s.names - chosen.names for s in sentence.statements)
