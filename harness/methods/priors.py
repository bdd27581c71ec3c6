"""Estimate a model's position and item bias from a pilot, for `calibrate` and `reorder`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from os.path import commonprefix
from statistics import fmean

from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.reading import answers
from listbias.records import Json

_MIN_PILOT_TRIALS = 60
_BANDS = 30  # a longer list's places are pooled into this many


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
    if answer.chances or not (replies and answer.picks):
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
    return {name: max(probabilities[option] / total, answers.MIN_CHANCE) for name, option in named}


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
    logs, shown = defaultdict(list), Counter[str]()
    taken, picked = defaultdict[int, float](float), defaultdict[str, float](float)
    chance_rate = pilot[0][0].select / length
    for trial, answer in usable:
        shown.update(trial.names)
        credits = _pick_credits(trial, answer)
        for band, name in zip(bands, trial.names, strict=True):
            taken[band] += credits.get(name, 0)
            picked[name] += credits.get(name, 0)
            if answer.chances:
                logs[band].append(math.log(answer.chances[name]))
    for name, deserved in _deserved_credits(usable):
        picked[name] += chance_rate - deserved
    by_logprobs = sum(bool(answer.chances) for _, answer in usable) > len(pilot) / 2
    position_priors = [
        math.exp(fmean(logs[band])) if by_logprobs else (taken[band] + 1) / bands.count(band)
        for band in bands
    ]
    return Prior(
        positions=tuple(
            round(position_prior / sum(position_priors), 9) for position_prior in position_priors
        ),
        objects={
            name: round((picked[name] + chance_rate) / (n + 1), 6) for name, n in shown.items()
        },
        logprobs=by_logprobs,
    )


def _pick_credits(trial: Trial, answer: Answer) -> dict[str, float]:
    """A pick counts as one. A ranking may name every item, so it shares that credit out by rank."""
    picks = answer.picks or []
    if not (trial.rank or answer.ranked):
        return dict.fromkeys(picks, 1)
    points = len(picks) * (len(picks) + 1) / 2
    return {name: trial.select * (len(picks) - rank) / points for rank, name in enumerate(picks)}


def _deserved_credits(usable: Sequence[tuple[Trial, Answer]]) -> Iterator[tuple[str, float]]:
    """What each item would get from a perfect answer to each recorded request that has one.

    An item is a favourite only for what it gets beyond that. An item of only one request is left
    out, since its prior would give that request's answer away.
    """
    labelled = [(trial, answer) for trial, answer in usable if trial.request and trial.correct]
    names_by_case = {trial.case: trial.names for trial, _ in labelled}
    cases = Counter(name for names in names_by_case.values() for name in names)
    for trial, answer in labelled:
        credits = sorted(_pick_credits(trial, answer).values(), reverse=True)
        grades = {i.name: i.relevance or float(i.name in trial.correct) for i in trial.items}
        by_grade = defaultdict(list)  # items of one grade share its credits
        for grade, credit in zip_longest(sorted(grades.values(), reverse=True), credits):
            by_grade[grade].append(credit or 0)
        yield from ((n, fmean(by_grade[grade])) for n, grade in grades.items() if cases[n] > 1)
