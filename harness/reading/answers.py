"""Turn a reply into its trial's answer, using the trial's answer pattern and labels."""

import re
from collections.abc import Callable, Sequence

from listbias.harness import reading
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Reply

Reader = Callable[[str, Sequence[str], int | None, Sequence[str] | None], list[str] | None]


def from_text(reply: Reply, trial: Trial) -> Answer:
    # Free text that was cut off may have had more picks to come.
    return (
        Answer(None, reply.cut)
        if reply.cut
        else _read_answer(reading.read_plain, reply.text, trial)
    )


def from_json(reply: Reply, trial: Trial) -> Answer:
    """Read a JSON reply. A complete answer counts even if the reply was cut off after it."""
    answer = _read_answer(reading.read_json, reply.text, trial)
    complete = reply.cut == "truncated" and answer.picks is not None
    return answer if complete or not reply.cut else Answer(None, reply.cut)


def start(text: str, trial: Trial) -> int | None:
    """Where in a reply its first pick is named."""
    if trial.wording.answer:
        matches = list(re.finditer(trial.wording.answer, text))
        return matches[-1].start(1) if matches and matches[-1][1] else None
    return reading.answer_start(text, *_reader_arguments(trial))


def _read_answer(reader: Reader, text: str, trial: Trial) -> Answer:
    pattern, abstain = trial.wording.answer, trial.wording.abstain
    if pattern:
        matches = list(re.finditer(pattern, reading.strip_reasoning(text)))
        reader = reading.read_plain
        text = (matches[-1][1] or "") if matches else ""
    picks = reader(text, *_reader_arguments(trial))
    return Answer(None, "abstained") if picks and set(picks) <= set(abstain) else Answer(picks)


def _reader_arguments(trial: Trial) -> tuple[list[str], int | None, list[str] | None]:
    """The items, number of picks and labels for the reader. Words for abstaining count as items."""
    extra = [word for word in trial.wording.abstain if word not in trial.names]
    labels = [*trial.labels, *extra] if trial.labels else None
    return [*trial.names, *extra], None if trial.or_more else trial.select, labels
