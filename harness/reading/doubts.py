"""The reasons to hesitate over an answer, given the rest of the reply."""

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.stances import Sentence, Stance, Statement


def doubted(chosen: Statement, sentences: list[Sentence], select: int | None) -> bool:
    place = max(i for i, sentence in enumerate(sentences) if _gives(sentence, chosen))
    later = sentences[place:]
    texts = ["◆" + later[0].text.partition("◆")[2], *(sentence.text for sentence in later[1:])]
    said = [each for sentence in later for each in sentence.statements]
    if any(each.stance == Stance.WRONG and each.names <= chosen.names for each in said):
        return True
    if withdrawn(texts) or _contradicted(chosen, sentences):
        return True
    rivalling = [sentence for sentence in later if _rivals(sentence, chosen)]
    if select not in (None, len(chosen.picks)):  # a wrong count, or a reply not understood?
        return bool(rivalling) or (chosen.review and select == 1)
    if select == 1 and _reopened(chosen, texts, [s for s in rivalling if s is not later[0]]):
        return True
    if chosen.stance < Stance.CONCLUDED:
        return _only_in_passing(chosen, [sentence.text for sentence in sentences], place)
    return len(chosen.picks) == 1 and any(
        cues.DECLINES.search(text) or (cues.FINAL.search(text) and _answers_otherwise(text))
        for text in texts
    )


def withdrawn(texts: list[str]) -> bool:
    """Whether these sentences take back what came before them."""
    for i, text in enumerate(texts):
        if retraction := cues.RETRACTS.search(text):
            rest = " ".join([text[retraction.end() :], *texts[i + 1 :]])
            more = "◆" in rest or cues.REJECTS.search(rest) or cues.RETRACTS.search(rest)
            return bool(more) or not cues.MUSES.search(retraction[0])
    return False


def _gives(sentence: Sentence, chosen: Statement) -> bool:
    return any(
        (each.picks[0] == chosen.picks[0] and each.stance >= min(chosen.stance, Stance.STATED))
        or (each.names == chosen.names and each.stance >= Stance.STATED)
        for each in sentence.statements
    )


def _rivals(sentence: Sentence, chosen: Statement) -> bool:
    return any(s.stance > Stance.ASIDE and s.names - chosen.names for s in sentence.statements)


def _reopened(chosen: Statement, texts: list[str], rivalling: list[Sentence]) -> bool:
    """Another item is put level with the pick, or above it."""
    return any(map(cues.REOPENS.search, texts)) or any(
        (chosen.stance <= Stance.STATED and cues.PREFERS.search(sentence.text))
        or (chosen.stance <= Stance.MARKED and cues.OBJECTS.search(sentence.text))
        for sentence in rivalling
    )


def _only_in_passing(chosen: Statement, texts: list[str], place: int) -> bool:
    """An answer that is merely implied gives way to any sign that the reply has none."""
    by_label = chosen.picks[0].by_label
    opening = all(grammar.BLANK.match(text) or text.endswith("!") for text in texts[:place])
    if not chosen.bold and (cues.BUT.search(texts[place]) or (by_label and not opening)):
        return True
    return any(
        cues.DECLINES.search(text) or cues.UNSURE.search(text) or _answers_otherwise(text)
        for text in texts
    )


def _contradicted(chosen: Statement, sentences: list[Sentence]) -> bool:
    """A label is given, and the words that go with it name one other item and never its own."""
    spelled = {
        each.names
        for sentence in sentences
        for each in sentence.statements
        if not each.picks[0].by_label
        if each.names <= chosen.names
        or (each.stance >= Stance.IMPLIED and cues.EQUATES.search(sentence.text))
    }
    return chosen.picks[0].by_label and len(spelled) == 1 and not spelled.pop() <= chosen.names


def _answers_otherwise(sentence: str) -> bool:
    """Whether it gives an answer that is not in the list, as in "The answer is Lyon"."""
    words = sentence[:200].split(" ")
    return any(
        cues.MARKER.search(" ".join(words[:i]) + " ") and "◆" not in "".join(words[i : i + 3])
        for i in range(1, min(len(words), 12))
    )
