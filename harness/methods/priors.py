"""Estimate a model's position and item bias from a pilot, for `calibrate` and `reorder`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from statistics import fmean

from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.reading import answers
from listbias.records import Json

_MIN_PILOT_TRIALS = 60
_BANDS = 30  # a longer list's places are pooled into this many
_FLOOR = 1e-4  # for an item that the top log-probabilities leave out


def rotations(length: int) -> int:
    """How many rotations of each list a pilot shows."""
    return min(length, _BANDS)


def pilot_size(length: int) -> int:
    return rotations(length) * math.ceil(_MIN_PILOT_TRIALS / rotations(length))


class Pilot:
    """The answers to rotated lists of one length, and the prior that they give."""

    def __init__(self, length: int) -> None:
        self.size, self.rotations = pilot_size(length), rotations(length)
        self.answers: dict[int, tuple[Trial, Answer]] = {}  # by the trial's index
        self._prior: Prior | None = None

    def add(self, index: int, trial: Trial, answer: Answer) -> None:
        self.answers[index] = trial, answer
        self._prior = None

    @property
    def complete(self) -> bool:
        return len(self.answers) >= self.size

    @property
    def prior(self) -> Prior | None:
        """From the answers so far, whatever order they arrived in. None if there are none."""
        if self.answers and not self._prior:
            self._prior = learn([self.answers[index] for index in sorted(self.answers)])
        return self._prior


async def with_chances(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The method's answer, with each item's chance where the provider gives log-probabilities."""
    replies: list[Reply] = []

    async def ask_for_logprobs(request: Request) -> Reply:
        replies.append(await ask(replace(request, logprobs=not replies)))
        return replies[-1]

    answer = await method(trial, ask_for_logprobs)
    if not (replies and answer.picks):
        return answer
    return replace(answer, chances=chances(replies[0].logprobs, trial))


def chances(tokens: Sequence[Json], trial: Trial) -> dict[str, float] | None:
    """Each item's chance of being named, or its label, where the answer names its first pick."""
    text = "".join(token["token"] for token in tokens)
    if (start := answers.start(text, trial)) is None:
        return None
    # An answer may give only what tells the labels apart: "a" for "Output (a)".
    head, tail = (len(commonprefix([x[::step] for x in trial.labels])) for step in (1, -1))  # noqa: RUF071
    short = [label[head : len(label) - tail] for label in trial.labels]
    spellings = [
        (len(option), option, options)
        for options in (trial.names, list(trial.labels), short)
        for option in options
        if option and re.match(rf"{re.escape(option)}(?!\w)", text[start:])
    ]
    if not spellings:
        return None
    _, pick, options = max(spellings)
    probabilities = _option_probabilities(tokens, text, start, pick, options)
    if not (total := sum(probabilities.values())):
        return None
    named = zip(trial.names, options, strict=True)
    return {name: max(probabilities[option] / total, _FLOOR) for name, option in named}


def _option_probabilities(
    tokens: Sequence[Json], text: str, start: int, pick: str, options: Sequence[str]
) -> dict[str, float]:
    """Where options begin alike, the reply's own path is followed until they part. An alternative
    that still fits several is split evenly between them.
    """
    probabilities, path_probability, end = dict.fromkeys(options, 0.0), 1.0, 0
    for token in tokens:
        place, end = end, end + len(token["token"])
        if end <= start:
            continue
        if token["logprob"] is None:
            return {}
        lead, so_far = text[place:start], text[start:place]
        for top in token.get("top_logprobs") or ():
            if top["token"] != token["token"] and top["logprob"] is not None:
                matching = _matching_options(
                    (so_far + top["token"].removeprefix(lead)).lstrip(), options
                )
                for option in matching:
                    probabilities[option] += (
                        path_probability * math.exp(top["logprob"]) / len(matching)
                    )
        path_probability *= math.exp(token["logprob"])
        if len(_matching_options(text[start:end], options)) <= 1:
            break
    probabilities[pick] += path_probability
    return probabilities


def _matching_options(text: str, options: Sequence[str]) -> list[str]:
    """The options that `text` begins, or else the one that it names before some closing mark."""
    begun = [option for option in options if text and option.startswith(text)]
    ended = [o for o in options if text.startswith(o) and not re.search(r"\w", text[len(o) :])]
    return begun or sorted(ended, key=len)[-1:]


def learn(pilot: Sequence[tuple[Trial, Answer]]) -> Prior:
    """Estimate the prior. Each item takes each position equally often, so items cancel out."""
    length = len(pilot[0][0].items)
    bands = [place * rotations(length) // length for place in range(length)]
    usable = [(trial, answer) for trial, answer in pilot if answer.outcome(trial) == "ok"]
    logs, taken, picked, shown = defaultdict(list), Counter[int](), Counter[str](), Counter[str]()
    for trial, answer in usable:
        shown.update(trial.names)
        picked.update(answer.picks or ())
        for band, name in zip(bands, trial.names, strict=True):
            taken[band] += name in (answer.picks or ())
            if answer.chances:
                logs[band].append(math.log(answer.chances[name]))
    by_logprobs = sum(bool(answer.chances) for _, answer in usable) > len(pilot) / 2
    position_priors = [
        math.exp(fmean(logs[band])) if by_logprobs else (taken[band] + 1) / bands.count(band)
        for band in bands
    ]
    chance_rate = pilot[0][0].select / length
    return Prior(
        positions=tuple(
            round(position_prior / sum(position_priors), 9) for position_prior in position_priors
        ),
        objects={
            name: round((picked[name] + chance_rate) / (n + 1), 6) for name, n in shown.items()
        },
        logprobs=by_logprobs,
    )
