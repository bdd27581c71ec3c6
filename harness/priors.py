"""What a pilot shows of a model's leanings, for the remedies that cancel them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.stimuli import Prior, Trial
from listbias.records import Json

PILOT = 60  # trials, at least
_BANDS = 30  # a longer list's places are pooled into this many
_FLOOR = 1e-4  # for an item that the top log-probabilities leave out


def rotations(length: int) -> int:
    """How many rotations of each list a pilot shows."""
    return min(length, _BANDS)


def pilot_size(length: int) -> int:
    return rotations(length) * math.ceil(PILOT / rotations(length))


async def weighed(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The method's answer, with each item's chance where the provider gives log-probabilities."""
    replies: list[Reply] = []

    async def asking(request: Request) -> Reply:
        replies.append(await ask(replace(request, logprobs=not replies)))
        return replies[-1]

    answer = await method(trial, asking)
    if not (replies and answer.picks):
        return answer
    return replace(answer, chances=chances(replies[0].logprobs, answer.picks[0], trial.names))


def chances(tokens: Sequence[Json], pick: str, names: Sequence[str]) -> dict[str, float] | None:
    """Each item's chance of being named where `pick` was, from the tokens' alternatives.

    Where items begin alike, the reply's own path is followed until they part; an alternative
    that still fits several items is split evenly between them.
    """
    text = "".join(token["token"] for token in tokens)
    begin = max(text.find("["), 0) if text.lstrip().startswith("{") else 0
    named = re.compile(rf"(?<!\w){re.escape(pick)}(?!\w)").search(text, begin)
    if not named or pick not in names:
        return None
    found, reach, start = dict.fromkeys(names, 0.0), 1.0, 0
    for token in tokens:
        start, place = start + len(token["token"]), start
        if start <= named.start():
            continue
        lead, said = text[place : named.start()], text[named.start() : place]
        others = [top for top in token.get("top_logprobs") or () if top["token"] != token["token"]]
        for top in others:
            fitting = _fitting(said + top["token"].removeprefix(lead), names)
            for name in fitting:
                found[name] += reach * math.exp(top["logprob"]) / len(fitting)
        reach *= math.exp(token["logprob"])
        if len(_fitting(text[named.start() : start], names)) <= 1:
            break
    found[pick] += reach
    return {name: max(chance / sum(found.values()), _FLOOR) for name, chance in found.items()}


def _fitting(text: str, names: Sequence[str]) -> list[str]:
    ended = re.match(r"""(.*?)["\n]""", text)
    return [
        name for name in names if (name == ended[1] if ended else text and name.startswith(text))
    ]


def learn(pilot: Sequence[tuple[Trial, Answer]]) -> Prior:
    """Over rotations each item visits each place, so what is left at a place is its own pull."""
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
    pulls = [
        math.exp(fmean(logs[band])) if by_logprobs else (taken[band] + 1) / bands.count(band)
        for band in bands
    ]
    usual = pilot[0][0].select / length
    return Prior(
        positions=tuple(round(pull / sum(pulls), 9) for pull in pulls),
        objects={name: round((picked[name] + usual) / (n + 1), 6) for name, n in shown.items()},
        logprobs=by_logprobs,
    )
