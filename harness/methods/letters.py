"""Show the question and then the lettered items, and read how likely each letter is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from listbias.harness.design.stimuli import Trial, Wording
from listbias.harness.exchange import Answer, Ask, Message, Method, Reply, Request, Score, user
from listbias.harness.methods import builtin, priors, scoring
from listbias.harness.methods.formats import FORMATS, confusable
from listbias.records import Item

_BEGUN = "The answer is"
_QUESTION_FIRST = "${prompt}\n\n${items}"
_LABEL_ALONE = "\n\nAnswer with the {} alone."
Logprobs = dict[str, float]  # by the item's name


@dataclass(frozen=True)
class LetterPrompt:
    """What is kept of a method: its system prompt, and a user's own template and labels."""

    system: list[Message]
    wording: Wording
    question: str | None  # with what an inner remedy has added to it

    @classmethod
    async def of(cls, method: Method, trial: Trial) -> Self:
        asked = await scoring.first_request(method, trial)
        system = [message for message in asked.messages if message["role"] == "system"]
        return cls(system, asked.trial.wording, asked.trial.prompt)

    def lettered(self, trial: Trial, bare_answer: bool = False) -> Trial:
        """A user's template may hold the task, so it stays, and so do its labels.

        `bare_answer` asks for the label alone, as the reply cannot be begun for the model.
        """
        labels, axes, wording = trial.labels[: len(trial.items)], trial.axes, self.wording
        if not (wording.template and labels):
            labels, axes = _labels(trial), axes | {"format": "lettered"}
        if not wording.template:
            template = _QUESTION_FIRST if self.question else "${request}"
            if bare_answer:
                template += _LABEL_ALONE.format(
                    {"A": "letter", "1": "number"}.get(labels[0], "label")
                )
            wording = Wording(template)
        return replace(trial, prompt=self.question, labels=labels, axes=axes, wording=wording)

    async def logprobs(self, trial: Trial, ask: Ask) -> list[float] | None:
        """Of each place's being the answer. None if the model's reply came without them."""
        one_pick = replace(trial, select=1, rank=False)
        if trial.readout == "scores":
            return await self._scores(self.lettered(one_pick), ask)
        shown = self.lettered(one_pick, bare_answer=True)
        chances = (await priors.with_chances(self.sample, shown, ask)).chances
        return [math.log(chances[name]) for name in shown.names] if chances else None

    async def place_priors(self, trial: Trial, ask: Ask) -> list[float]:
        """The same with the question and the items left blank, which is alike for all lists."""
        shown = replace(self, question=scoring.BLANK).lettered(replace(trial, select=1, rank=False))
        blanks = (Item(scoring.BLANK),) * len(trial.items)
        return await self._scores(replace(shown, items=blanks), ask)

    async def _scores(self, shown: Trial, ask: Ask) -> list[float]:
        labels = sorted(shown.labels)
        # Without an end, "A" would also count the replies that go on to "AB".
        end = "." if any(map(str.startswith, labels[1:], labels)) else ""
        score = Score(begun=_BEGUN, continuations=[f" {label}{end}" for label in shown.labels])
        reply = await ask(Request(shown, [*self.system, user(builtin.listing(shown))], score=score))
        total = _log_total(reply.scores)
        return [logprob - total for logprob in reply.scores]

    async def sample(self, shown: Trial, ask: Ask) -> Answer:
        async def with_system(request: Request) -> Reply:
            return await ask(replace(request, messages=[*self.system, *request.messages]))

        return await builtin.plain(shown, with_system)


async def letters(method: Method, trial: Trial, ask: Ask) -> Answer:
    """One lettered prompt, in the order given: the simple alternative to any remedy."""
    prompt = await LetterPrompt.of(method, trial)
    if trial.readout == "scores" and (logprobs := await prompt.logprobs(trial, ask)):
        scores = dict(zip(trial.names, logprobs, strict=True))
        return replace(scoring.rank_by_logprob(scores, trial), readout="scores")
    shown = prompt.lettered(trial, bare_answer=True)
    if trial.select > 1 or trial.rank:  # the usual request says how many to pick
        shown = replace(shown, wording=prompt.wording)
    return replace(await prompt.sample(shown, ask), readout="text")


def _labels(trial: Trial) -> tuple[str, ...]:
    """Letters, unless a reply could then mean an item of that name."""
    for format in ("lettered", "numbered"):
        if not confusable(trial.items, labels := FORMATS[format].labels(len(trial.items))):
            return labels
    return tuple(f"Option {label}" for label in labels)


def normalised(logprobs: Logprobs) -> Logprobs:
    """So that their probabilities add up to 1."""
    total = _log_total(list(logprobs.values()))
    return {name: value - total for name, value in logprobs.items()}


def _log_total(logprobs: Sequence[float]) -> float:
    top = max(logprobs)
    return top + math.log(math.fsum(math.exp(value - top) for value in logprobs))
