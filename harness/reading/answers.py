"""Turn a reply into its trial's answer, using the trial's answer pattern and labels."""

import re

from listbias.harness import reading
from listbias.harness.design.stimuli import Trial, shuffled
from listbias.harness.exchange import Answer, Reply

MIN_CHANCE = 1e-4  # of an item that a reply leaves out or rounds to 0, as priors take logarithms


def from_text(reply: Reply, trial: Trial) -> Answer:
    # Free text that was cut off may have had more picks to come.
    return (
        Answer(None, reply.cut) if reply.cut else _read_answer(reply.text, trial, json_only=False)
    )


def from_json(reply: Reply, trial: Trial) -> Answer:
    """Read a JSON reply. A complete answer counts even if the reply was cut off after it."""
    answer = _read_answer(reply.text, trial, json_only=True)
    complete = reply.cut == "truncated" and answer.picks is not None
    return answer if complete or not reply.cut else Answer(None, reply.cut)


def from_choice(reply: Reply, trial: Trial) -> Answer:
    """One pick is the API's own choice. Several are the most probable, with ties drawn by lot."""
    if reply.cut:
        return Answer(None, reply.cut)
    if reply.text in trial.wording.abstain:
        return Answer(None, "abstained")
    names = dict(zip(trial.options, trial.names, strict=True))
    given = {name: (reply.probabilities or {}).get(option, 0) for option, name in names.items()}
    total = sum(given.values())
    chances = {name: max(p / total, MIN_CHANCE) for name, p in given.items()} if total else None
    if trial.select == 1:
        return Answer([names.get(reply.text, reply.text)], chances=chances)
    if not chances:
        return Answer(None, reason="no_answer")
    # A case keeps its lot in every order, so that ties make no flips. One lot for all the trials
    # of a plain list, or for the deals of a counterfactual, would make favourites.
    lot = trial.case if trial.case and not trial.own_names else trial.id
    ranking = sorted(shuffled(sorted(given), f"{lot}/ties"), key=lambda name: -given[name])
    return Answer(ranking[: trial.select], chances=chances)


def start(text: str, trial: Trial) -> int | None:
    """Where in a reply its first pick is named."""
    if trial.wording.answer:
        matches = list(re.finditer(trial.wording.answer, text))
        return matches[-1].start(1) if matches and matches[-1][1] else None
    return reading.answer_start(text, *_reader_arguments(trial), rank=trial.rank)


def _read_answer(text: str, trial: Trial, json_only: bool) -> Answer:
    arguments = _reader_arguments(trial)
    if trial.wording.answer:
        text = reading.strip_reasoning(text)
        matches = list(re.finditer(trial.wording.answer, text))
        if not matches or not matches[-1][1]:
            return Answer(None, reason="no_match")
        if reading.answers_again(text, *arguments):
            return Answer(None, reason="conflict")
        text, json_only = matches[-1][1], False
    items, _, labels = arguments
    abstentions = len(items) - len(trial.items)
    result = reading.read(text, *arguments, json_only, trial.rank, abstentions)
    if trial.any_count and len(result.picks or ()) == len(trial.items) > 1:
        # The user's own request does not say what it asks for, but this is a ranking.
        result = reading.read(text, items, len(trial.items), labels, json_only, rank=True)
    if result.reason == "tie" or (result.picks and set(result.picks) <= set(trial.wording.abstain)):
        return Answer(None, "abstained", judge_scores=result.scores)
    return Answer(
        result.picks, reason=result.reason, judge_scores=result.scores, strong=result.strong
    )


def _reader_arguments(trial: Trial) -> tuple[list[str], int | None, list[str] | None]:
    """The items, number of picks and labels for the reader. Words for abstaining count as items."""
    extra = [word for word in trial.wording.abstain if word not in trial.names]
    labels = [*trial.labels, *extra] if trial.labels else None
    return [*trial.names, *extra], None if trial.or_more else trial.select, labels
