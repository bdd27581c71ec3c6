"""Show the question and then the lettered items, and read how likely each letter is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from listbias.harness.design.stimuli import Trial, Wording
from listbias.harness.exchange import Answer, Ask, Message, Method, Reply, Request, Score, user
from listbias.harness.methods import builtin, priors, scoring
from listbias.harness.methods.formats import FORMATS
from listbias.records import Item

_BEGUN = "The answer is"
_QUESTION_FIRST = "${prompt}\n\n${items}"
_LETTER_ALONE = "\n\nAnswer with the letter alone."  # where the reply cannot be begun for the model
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

    def lettered(self, trial: Trial, closing: str = "") -> Trial:
        """A user's template may hold the task, so it stays, and so do its labels."""
        count, wording = len(trial.items), self.wording
        labels, axes = trial.labels[:count], trial.axes
        if not (wording.template and labels):
            labels, axes = FORMATS["lettered"].labels(count), axes | {"format": "lettered"}
        if not wording.template:
            wording = Wording((_QUESTION_FIRST if self.question else "${request}") + closing)
        return replace(trial, prompt=self.question, labels=labels, axes=axes, wording=wording)

    async def logprobs(self, trial: Trial, ask: Ask) -> list[float] | None:
        """Of each place's being the answer. None if the model's reply came without them."""
        one_pick = replace(trial, select=1, rank=False)
        if trial.readout == "scores":
            return await self._scores(self.lettered(one_pick), ask)
        shown = self.lettered(one_pick, _LETTER_ALONE)
        chances = (await priors.with_chances(self.sample, shown, ask)).chances
        return [math.log(chances[name]) for name in shown.names] if chances else None

    async def place_priors(self, trial: Trial, ask: Ask) -> list[float]:
        """The same with the question and the items left blank, which is alike for all lists."""
        blank = replace(
            trial, items=(Item(scoring.BLANK),) * len(trial.items), select=1, rank=False
        )
        return await self._scores(replace(self, question=scoring.BLANK).lettered(blank), ask)

    async def _scores(self, shown: Trial, ask: Ask) -> list[float]:
        labels = sorted(shown.labels)
        # Without an end, "A" would also count the replies that go on to "AB".
        end = "." if any(map(str.startswith, labels[1:], labels)) else ""
        score = Score(begun=_BEGUN, continuations=[f" {label}{end}" for label in shown.labels])
        reply = await ask(Request(shown, [*self.system, user(builtin.listing(shown))], score=score))
        return [one - _log_total(reply.scores) for one in reply.scores]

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
    shown = prompt.lettered(trial, _LETTER_ALONE)
    if trial.select > 1 or trial.rank:  # the usual request says how many to pick
        shown = replace(shown, wording=prompt.wording)
    return replace(await prompt.sample(shown, ask), readout="text")


def normalised(logprobs: Logprobs) -> Logprobs:
    """So that their probabilities add up to 1."""
    total = _log_total(list(logprobs.values()))
    return {name: value - total for name, value in logprobs.items()}


def _log_total(logprobs: Sequence[float]) -> float:
    top = max(logprobs)
    return top + math.log(math.fsum(math.exp(value - top) for value in logprobs))
