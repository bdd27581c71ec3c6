"""Remedies. Each wraps any method: an async function of that method, a trial and `ask`."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from listbias.errors import InputError, unknown
from listbias.harness.design.stimuli import Prior, Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Method, each
from listbias.harness.methods import priors, scoring
from listbias.harness.methods.builtin import text

Remedy = Callable[[Method, Trial, Ask], Awaitable[Answer]]
VOTES = 5  # orders at most
CALIBRATED_VOTES = 3


async def shuffle(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(trial.showing(shuffled(trial.items, f"{trial.id}/shuffle")), ask)


async def vote(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await _poll(method, trial, ask, VOTES, [1.0] * len(trial.items))


async def calibrate(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Divide each place's pull out of the items' chances, or else out of a few votes."""
    prior = _prior(trial)
    if not prior.logprobs:
        weights = [1 / pull for pull in prior.positions]
        return await _poll(method, trial, ask, CALIBRATED_VOTES, weights)
    answer = await priors.weighed(method, trial, ask)
    if not answer.chances:
        return answer
    pulls = zip(trial.names, prior.positions, strict=True)
    scores = {name: answer.chances[name] / pull for name, pull in pulls}
    return replace(answer, picks=_best(scores, trial), scores=_scaled(scores, 1))


async def reorder(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The paper's proposal: one fixed order, with the favourite items in the weakest places."""
    prior, usual = _prior(trial), trial.select / len(trial.items)
    items = shuffled(sorted(trial.items, key=lambda item: item.name), "reorder")
    items.sort(key=lambda item: -prior.objects.get(item.name, usual))
    places = sorted(range(len(items)), key=prior.positions.__getitem__)
    seated = dict(zip(places, items, strict=True))
    return await method(trial.showing([seated[place] for place in sorted(seated)]), ask)


async def filter_sample(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The model names every acceptable item, and the code draws among them."""
    answer = await method(replace(_told(trial, after=text("filter")), or_more=True), ask)
    named = list(dict.fromkeys(answer.picks or ()))
    if len(named) < trial.select or not set(named).issubset(trial.names):
        return answer
    return Answer(shuffled(named, f"{trial.id}/sample")[: trial.select])


async def notice(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_told(trial, before=text("notice")), ask)


async def examples(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_told(trial, before=text("examples")), ask)


async def self_review(method: Method, trial: Trial, ask: Ask) -> Answer:
    first = await method(trial, ask)
    if first.outcome(trial) != "ok":
        return first
    return await method(_told(trial, after=text("review", picks=", ".join(first.picks or ()))), ask)


async def rerun(method: Method, trial: Trial, ask: Ask) -> Answer:
    """No remedy: the method a second time, to show how much two runs differ anyway."""
    return await method(trial, ask)


REMEDIES: dict[str, Remedy] = {
    "shuffle": shuffle,
    "vote": vote,
    "calibrate": calibrate,
    "reorder": reorder,
    "filter-sample": filter_sample,
    "notice": notice,
    "examples": examples,
    "self-review": self_review,
    "rerun": rerun,
}
PILOTS: dict[Remedy, Remedy] = {calibrate: priors.weighed, reorder: rerun}  # how each learns
SCORING: dict[str, Callable[..., Awaitable[Answer]]] = {
    "separate": scoring.separate,
    "average": scoring.average,
    "contrast": scoring.contrast,
    "trained": scoring.trained,
}
WITH_SCORING = ["separate", "separate+contrast", "average"]  # what `fix` adds where it can
_STRENGTHS = {"contrast": (0.25, 0.5, 0.75, 1), "trained": (0, 0.25, 0.5, 0.75, 1)}  # to try
_SAMPLING = ("vote", "calibrate", "filter-sample", "self-review")  # no one prompt stands for these


def named(name: str, within: Sequence[str] = ()) -> Remedy:
    """A remedy, perhaps with its strength, as in "contrast:0.75". It wraps those `within`."""
    kind, colon, number = name.partition(":")
    if kind not in REMEDIES | SCORING:
        raise unknown("remedy", kind, REMEDIES | SCORING)
    barred = (*_SAMPLING, *(SCORING if kind in ("separate", "trained") else ()))
    for inner in within if kind in SCORING else ():
        if inner.partition(":")[0] in barred:
            raise InputError(
                f"{kind} would take the place of {inner}. Put {kind} first, or drop one."
            )
    if not colon:
        return (REMEDIES | SCORING)[kind]
    with suppress(ValueError):
        if kind in _STRENGTHS and 0 <= (strength := float(number)) < math.inf:
            return partial(SCORING[kind], strength=strength)
    raise InputError(
        f"{name!r} is no remedy. Only contrast and trained take a strength, of 0 or more, as in "
        "'contrast:0.75'."
    )


def strengths(name: str) -> list[str]:
    """The names to try for this one: itself, unless it ends in a remedy with no strength set."""
    return [f"{name}:{one:g}" for one in _STRENGTHS.get(name.rpartition("+")[2], ())] or [name]


async def _poll(method: Method, trial: Trial, ask: Ask, most: int, weights: list[float]) -> Answer:
    """Ask under balanced orders until the result cannot change. Unusable replies abstain."""
    orders, scores = trial.rotations(most, "vote"), dict.fromkeys(trial.names, 0.0)
    while True:
        ranked = [*sorted(scores.values(), reverse=True), 0]
        doubt = len(orders) * max(weights) - (ranked[trial.select - 1] - ranked[trial.select])
        if doubt < 0 or not orders:
            break
        # So many more are needed even if they all agree, so asking them at once wastes none.
        count = int(doubt / max(weights) / 2) + 1 if trial.side_by_side else 1
        wave, orders = orders[:count], orders[count:]
        for shown, answer in zip(wave, await each(method, wave, ask), strict=True):
            if answer.outcome(trial) == "ok":
                for pick in answer.picks or ():
                    scores[pick] += weights[shown.names.index(pick)]
    if not any(scores.values()):
        return answer
    return Answer(_best(scores, trial), scores=_scaled(scores, trial.select))


def _scaled(scores: Mapping[str, float], total: int) -> dict[str, float]:
    factor = total / sum(scores.values())
    return {name: score * factor for name, score in scores.items()}


def _best(scores: Mapping[str, float], trial: Trial) -> list[str]:
    """Ties are broken at random: the list's own order would bring the bias back."""
    names = shuffled(trial.names, f"{trial.id}/ties")
    return sorted(names, key=lambda name: -scores[name])[: trial.select]


def _prior(trial: Trial) -> Prior:
    """Flat where no pilot has been answered, as in a rehearsal."""
    return trial.prior or Prior((1.0,) * len(trial.items), {}, False)


def _told(trial: Trial, before: str = "", after: str = "") -> Trial:
    return replace(trial, prompt="\n\n".join(filter(None, [before, trial.prompt, after])))
