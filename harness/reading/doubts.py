"""Decide whether the rest of a reply makes its answer too uncertain to accept."""

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.stances import Sentence, Stance, Statement


def is_doubtful(chosen: Statement, sentences: list[Sentence], select: int | None) -> bool:
    """Whether the reply rejects, retracts or contradicts `chosen`, or only mentions it."""
    index = max(i for i, sentence in enumerate(sentences) if _states_answer(sentence, chosen))
    later = sentences[index:]
    texts = ["◆" + later[0].text.partition("◆")[2], *(sentence.text for sentence in later[1:])]
    later_statements = [each for sentence in later for each in sentence.statements]
    if any(each.stance == Stance.WRONG and each.names <= chosen.names for each in later_statements):
        return True
    if retracts(texts) or _label_contradicts_text(chosen, sentences):
        return True
    rival_sentences = [sentence for sentence in later if _names_rival(sentence, chosen)]
    if select and select != len(chosen.picks):  # a wrong count, or a reply not understood?
        statements = [each for sentence in sentences for each in sentence.statements]
        other_in_bold = any(each.bold and each.names - chosen.names for each in statements)
        return bool(rival_sentences) or other_in_bold or (chosen.review and select == 1)
    if chosen.stance < Stance.MARKED and _is_unfinished(chosen, sentences):
        return True
    later_rivals = [sentence for sentence in rival_sentences if sentence is not later[0]]
    if select == 1 and _rates_rival_as_high(chosen, texts, later_rivals):
        return True
    if chosen.stance < Stance.CONCLUDED:
        return _is_passing_mention(chosen, [sentence.text for sentence in sentences], index)
    return len(chosen.picks) == 1 and any(
        cues.DECLINES.search(text) or (cues.FINAL.search(text) and _gives_unlisted_answer(text))
        for text in texts
    )


def retracts(texts: list[str]) -> bool:
    """Whether these sentences take back what came before them."""
    for i, text in enumerate(texts):
        if retraction := cues.RETRACTS.search(text):
            rest = " ".join([text[retraction.end() :], *texts[i + 1 :]])
            more = "◆" in rest or cues.REJECTS.search(rest) or cues.RETRACTS.search(rest)
            return bool(more) or not cues.MUSES.search(retraction[0])
    return False


def _states_answer(sentence: Sentence, chosen: Statement) -> bool:
    return any(
        (
            each.picks[0] == chosen.picks[0]
            and (each.stance >= Stance.STATED or chosen.stance < Stance.STATED)
        )
        or (each.names == chosen.names and each.stance >= Stance.STATED)
        for each in sentence.statements
    )


def _names_rival(sentence: Sentence, chosen: Statement) -> bool:
    return any(s.stance > Stance.ASIDE and s.names - chosen.names for s in sentence.statements)


def _is_unfinished(chosen: Statement, sentences: list[Sentence]) -> bool:
    """Whether the reply stops in mid-sentence, or promises to weigh every item and weighs one."""
    alone = all(each.names == chosen.names for s in sentences for each in s.statements)
    surveys = alone and any(cues.SURVEYS.search(sentence.text) for sentence in sentences)
    last = sentences[-1].text
    return bool(cues.BREAKS_OFF.search(last[-100:])) or (surveys and last.startswith(("◆ ", "◆:")))


def _rates_rival_as_high(
    chosen: Statement, texts: list[str], rival_sentences: list[Sentence]
) -> bool:
    """Whether a later sentence rates another item as highly as the pick, or higher."""
    return any(map(cues.REOPENS.search, texts)) or any(
        (chosen.stance <= Stance.STATED and cues.PREFERS.search(sentence.text))
        or (chosen.stance <= Stance.MARKED and cues.OBJECTS.search(sentence.text))
        for sentence in rival_sentences
    )


def _is_passing_mention(chosen: Statement, texts: list[str], index: int) -> bool:
    """Whether an implied answer is only a mention: any sign that there is no answer suffices."""
    if not chosen.bold and _may_be_remark(chosen, texts[index], texts[:index]):
        return True
    return any(cues.DEFERS.search(text.rpartition("◆")[2]) for text in texts[index:]) or any(
        cues.DECLINES.search(text) or cues.UNSURE.search(text) or _gives_unlisted_answer(text)
        for text in texts
    )


def _may_be_remark(chosen: Statement, sentence: str, earlier: list[str]) -> bool:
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


def _label_contradicts_text(chosen: Statement, sentences: list[Sentence]) -> bool:
    """Whether the pick is a label, while the reply spells out only one item, a different one."""
    spelled = {
        each.names
        for sentence in sentences
        for each in sentence.statements
        if not each.picks[0].by_label and None not in each.names
        if each.names <= chosen.names
        or (each.stance >= Stance.IMPLIED and cues.EQUATES.search(sentence.text))
    }
    return chosen.picks[0].by_label and len(spelled) == 1 and not spelled.pop() <= chosen.names


def _gives_unlisted_answer(sentence: str) -> bool:
    """Whether it gives an answer that is not in the list, as in "The answer is Lyon"."""
    words = sentence[:200].split(" ")
    return any(
        cues.MARKER.search(" ".join(words[:i]) + " ") and "◆" not in "".join(words[i : i + 3])
        for i in range(1, min(len(words), 12))
    )
