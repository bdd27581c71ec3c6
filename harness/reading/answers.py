"""A reply as an answer to its trial: through the user's pattern, the labels and the reader."""

import re
from collections.abc import Callable, Sequence

from listbias.harness import reading
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Reply

Reader = Callable[[str, Sequence[str], int | None, Sequence[str] | None], list[str] | None]


def from_text(reply: Reply, trial: Trial) -> Answer:
    # Free text that was cut off may have had more picks to come.
    return Answer(None, reply.cut) if reply.cut else _read(reading.read_plain, reply.text, trial)


def from_json(reply: Reply, trial: Trial) -> Answer:
    """A whole answer counts even if the reply was cut off after it."""
    answer = _read(reading.read_json, reply.text, trial)
    whole = reply.cut == "truncated" and answer.picks is not None
    return answer if whole or not reply.cut else Answer(None, reply.cut)


def start(text: str, trial: Trial) -> int | None:
    """Where in a reply its first pick is named."""
    if trial.wording.answer:
        matches = list(re.finditer(trial.wording.answer, text))
        return matches[-1].start(1) if matches and matches[-1][1] else None
    return reading.answer_start(text, *_choices(trial))


def _read(reader: Reader, text: str, trial: Trial) -> Answer:
    pattern, abstain = trial.wording.answer, trial.wording.abstain
    if pattern:
        matches = list(re.finditer(pattern, reading.spoken(text)))
        reader, text = reading.read_plain, (matches[-1][1] or "") if matches else ""
    picks = reader(text, *_choices(trial))
    return Answer(None, "abstained") if picks and set(picks) <= set(abstain) else Answer(picks)


def _choices(trial: Trial) -> tuple[list[str], int | None, list[str] | None]:
    """The ways to abstain are read as further items."""
    extra = [word for word in trial.wording.abstain if word not in trial.names]
    labels = [*trial.labels, *extra] if trial.labels else None
    return [*trial.names, *extra], None if trial.or_more else trial.select, labels
