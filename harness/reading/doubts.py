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
    if select and select != len(chosen.picks):  # a wrong count, or a reply not understood?
        bold = any(e.bold and e.names - chosen.names for s in sentences for e in s.statements)
        return bool(rivalling) or bold or (chosen.review and select == 1)
    if chosen.stance < Stance.MARKED and _unfinished(chosen, sentences):
        return True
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
        (
            each.picks[0] == chosen.picks[0]
            and (each.stance >= Stance.STATED or chosen.stance < Stance.STATED)
        )
        or (each.names == chosen.names and each.stance >= Stance.STATED)
        for each in sentence.statements
    )


def _rivals(sentence: Sentence, chosen: Statement) -> bool:
    return any(s.stance > Stance.ASIDE and s.names - chosen.names for s in sentence.statements)


def _unfinished(chosen: Statement, sentences: list[Sentence]) -> bool:
    """The reply stops in mid-sentence, or sets out to weigh every item and gets to only one."""
    alone = all(each.names == chosen.names for s in sentences for each in s.statements)
    surveys = alone and any(cues.SURVEYS.search(sentence.text) for sentence in sentences)
    last = sentences[-1].text
    return bool(cues.BREAKS_OFF.search(last[-100:])) or (surveys and last.startswith(("◆ ", "◆:")))


def _reopened(chosen: Statement, texts: list[str], rivalling: list[Sentence]) -> bool:
    """Another item is put level with the pick, or above it."""
    return any(map(cues.REOPENS.search, texts)) or any(
        (chosen.stance <= Stance.STATED and cues.PREFERS.search(sentence.text))
        or (chosen.stance <= Stance.MARKED and cues.OBJECTS.search(sentence.text))
        for sentence in rivalling
    )


def _only_in_passing(chosen: Statement, texts: list[str], place: int) -> bool:
    """An answer that is merely implied gives way to any sign that the reply has none."""
    if not chosen.bold and _faint(chosen, texts[place], texts[:place]):
        return True
    return any(cues.DEFERS.search(text.rpartition("◆")[2]) for text in texts[place:]) or any(
        cues.DECLINES.search(text) or cues.UNSURE.search(text) or _answers_otherwise(text)
        for text in texts
    )


def _faint(chosen: Statement, sentence: str, earlier: list[str]) -> bool:
    """Whether the sentence may be a remark on the item, and no answer at all."""
    before, _, after = sentence.partition("◆")
    earlier = [text for text in earlier if not (grammar.BLANK.match(text) or text.endswith("!"))]
    singles_out = cues.EQUATES.search(sentence) or cues.IS_PRAISED.match(after)
    describes = grammar.SUBJECT.match(after) and not singles_out
    leads = [*earlier, grammar.TURN.split(before)[-1]]
    return bool(
        cues.BUT.search(sentence)
        or (chosen.stance < Stance.IMPLIED and not cues.INTENDS.search(sentence))
        or (earlier and (describes or chosen.picks[0].by_label))
        or (describes and cues.GOES_ON.search(after))
        or any(cues.NEGATES.search(text) for text in leads if "◆" not in text)
    )


def _contradicted(chosen: Statement, sentences: list[Sentence]) -> bool:
    """A label is given, and the words that go with it name one other item and never its own."""
    spelled = {
        each.names
        for sentence in sentences
        for each in sentence.statements
        if not each.picks[0].by_label and None not in each.names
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
