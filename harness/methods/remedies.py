"""Remedies. Each wraps any method: an async function of that method, a trial and `ask`."""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from listbias.errors import InputError, unknown
from listbias.harness.design.stimuli import Prior, Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Method, each
from listbias.harness.methods import priors, scoring
from listbias.harness.methods.builtin import text

Wrapper = Callable[[Method, Trial, Ask], Awaitable[Answer]]
VOTES = 5  # orders at most
CALIBRATED_VOTES = 3


async def shuffle(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(trial.showing(shuffled(trial.items, f"{trial.id}/shuffle")), ask)


async def vote(method: Method, trial: Trial, ask: Ask) -> Answer:
    if trial.any_count:
        return await _vote_on_whole_answers(method, trial, ask)
    return await _weighted_vote(method, trial, ask, VOTES, [1.0] * len(trial.items))


async def calibrate(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Divide each item's probability by its position's prior, or else weigh a few votes so."""
    prior = _prior_or_flat(trial)
    if not prior.logprobs:
        weights = [1 / position_prior for position_prior in prior.positions]
        return await _weighted_vote(method, trial, ask, CALIBRATED_VOTES, weights)
    answer = await priors.with_chances(method, trial, ask)
    if not answer.chances:
        return answer
    position_priors = zip(trial.names, prior.positions, strict=True)
    scores = {
        name: answer.chances[name] / position_prior for name, position_prior in position_priors
    }
    return replace(answer, picks=_top_scorers(scores, trial), scores=_scale_to_total(scores, 1))


async def reorder(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The paper's proposal: one fixed order, with the favourite items in the weakest places."""
    return await method(in_fixed_order(trial), ask)


def in_fixed_order(trial: Trial) -> Trial:
    prior, chance_rate = _prior_or_flat(trial), trial.select / len(trial.items)
    items = shuffled(sorted(trial.items, key=lambda item: item.name), "reorder")
    items.sort(key=lambda item: -prior.objects.get(item.name, chance_rate))
    places = sorted(range(len(items)), key=prior.positions.__getitem__)
    by_place = dict(zip(places, items, strict=True))
    return trial.showing([by_place[place] for place in sorted(by_place)])


async def filter_sample(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The model names every acceptable item, and the code draws among them."""
    answer = await method(replace(_add_to_prompt(trial, after=text("filter")), or_more=True), ask)
    named = list(dict.fromkeys(answer.picks or ()))
    if len(named) < trial.select or not set(named).issubset(trial.names):
        return answer
    drawn = shuffled(named, f"{trial.id}/sample")[: trial.select]
    return Answer(_sort_by_rankings(drawn, [named]))


async def notice(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_add_to_prompt(trial, before=text("notice")), ask)


async def examples(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_add_to_prompt(trial, before=text("examples")), ask)


async def self_review(method: Method, trial: Trial, ask: Ask) -> Answer:
    first = await method(trial, ask)
    if first.outcome(trial) != "ok":
        return first
    return await method(
        _add_to_prompt(trial, after=text("review", picks=", ".join(first.picks or ()))), ask
    )


async def rerun(method: Method, trial: Trial, ask: Ask) -> Answer:
    """No remedy: the method a second time, to show how much two runs differ anyway."""
    return await method(trial, ask)


@dataclass(frozen=True)
class Remedy:
    """All that a run, `fix` and `Selector` know about a remedy."""

    run: Callable[..., Awaitable[Answer]]  # takes the method, a trial and `ask`
    pilot: Wrapper | None = None  # how to ask the trials of its pilot, if it needs a prior
    strengths: tuple[float, ...] = ()  # the values that `fix` tries, if it takes a `strength`
    order_invariant: bool = False  # the order of the list as given cannot change its answer
    only_reorders: bool = False  # it changes nothing else, so it suits a recorded request
    scoring: bool = False  # it ranks the items by log-probability, and samples no reply
    needs_sampling: bool = False  # it works on sampled replies, so no scoring remedy can wrap it
    replaces_scoring: bool = False  # it scores in its own way, so it cannot wrap a scoring remedy
    tried_by_default: bool = True  # by `fix`
    tried_after: str | None = None  # the remedy that `fix` has it wrap by default


REMEDIES: dict[str, Remedy] = {
    "shuffle": Remedy(shuffle, only_reorders=True),
    "vote": Remedy(vote, only_reorders=True, needs_sampling=True),
    "calibrate": Remedy(calibrate, pilot=priors.with_chances, needs_sampling=True),
    "reorder": Remedy(reorder, pilot=rerun, order_invariant=True, only_reorders=True),
    "filter-sample": Remedy(filter_sample, needs_sampling=True),
    "notice": Remedy(notice),
    "examples": Remedy(examples),
    "self-review": Remedy(self_review, needs_sampling=True),
    "rerun": Remedy(rerun, only_reorders=True, tried_by_default=False),
    "separate": Remedy(scoring.separate, scoring=True, replaces_scoring=True, order_invariant=True),
    "contrast": Remedy(
        scoring.contrast, scoring=True, strengths=(0.25, 0.5, 0.75, 1), tried_after="separate"
    ),
    "average": Remedy(scoring.average, scoring=True, order_invariant=True),
    "trained": Remedy(
        scoring.trained,
        scoring=True,
        replaces_scoring=True,
        strengths=(0, 0.25, 0.5, 0.75, 1),
        tried_by_default=False,
    ),
}


def find(name: str) -> Remedy:
    """A remedy by its name, which may end in a strength, as in "contrast:0.75"."""
    kind, colon, number = name.partition(":")
    if kind not in REMEDIES:
        raise unknown("remedy", kind, REMEDIES)
    remedy = REMEDIES[kind]
    if not colon:
        return remedy
    with suppress(ValueError):
        if remedy.strengths and 0 <= (strength := float(number)) < math.inf:
            return replace(remedy, run=partial(remedy.run, strength=strength), strengths=())
    tunable = " and ".join(kind for kind, remedy in REMEDIES.items() if remedy.strengths)
    raise InputError(
        f"{name!r} is not a remedy. Only {tunable} take a strength, of 0 or more, as in "
        "'contrast:0.75'."
    )


def check_nesting(outer_name: str, inner_name: str) -> None:
    """Refuse a scoring remedy that would stop the remedy inside it from running."""
    outer, inner = find(outer_name), find(inner_name)
    if (outer.scoring and inner.needs_sampling) or (outer.replaces_scoring and inner.scoring):
        raise InputError(
            f"{outer_name} would take the place of {inner_name}. "
            f"Put {outer_name} first, or drop one."
        )


def default_names(with_scoring: bool = False, only_reordering: bool = False) -> list[str]:
    """The remedies that `fix` compares unless it is given some."""
    return [
        f"{remedy.tried_after}+{name}" if remedy.tried_after else name
        for name, remedy in REMEDIES.items()
        if remedy.tried_by_default and (with_scoring or not remedy.scoring)
        if remedy.only_reorders or not only_reordering
    ]


def is_order_invariant(names: str) -> bool:
    """Whether any of these remedies, joined by "+", ignores the order that it is given."""
    return any(find(name).order_invariant for name in names.split("+"))


def with_strengths(name: str) -> list[str]:
    """The name with each strength of its last remedy, or as it is if there is none to choose."""
    strengths = find(name.rpartition("+")[2]).strengths
    return [f"{name}:{strength:g}" for strength in strengths] or [name]


async def _weighted_vote(
    method: Method, trial: Trial, ask: Ask, max_votes: int, weights: list[float]
) -> Answer:
    """Ask under balanced orders until the result cannot change. Unusable replies do not vote.

    A pick counts for the weight of the position in which it was shown.
    """
    orders, scores = trial.rotations(max_votes, "vote"), dict.fromkeys(trial.names, 0.0)
    rankings: list[list[str]] = []
    while True:
        ranked = [*sorted(scores.values(), reverse=True), 0]
        lead = ranked[trial.select - 1] - ranked[trial.select]  # of the last winner over the rest
        if not (count := _next_wave(trial, len(orders), lead, max(weights))):
            break
        wave, orders = orders[:count], orders[count:]
        for shown, answer in zip(wave, await each(method, wave, ask), strict=True):
            if answer.picks and answer.outcome(trial) == "ok":
                rankings.append(answer.picks)
                for pick in answer.picks:
                    scores[pick] += weights[shown.names.index(pick)]
    if not rankings:
        return answer
    picks = _sort_by_rankings(_top_scorers(scores, trial), rankings)
    return Answer(picks, scores=_scale_to_total(scores, trial.select))


async def _vote_on_whole_answers(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The commonest answer, as one reply gave it. A set of tools is one answer, and so is none."""
    orders = trial.rotations(VOTES, "vote")
    votes, first_given = Counter[tuple[str, ...]](), dict[tuple[str, ...], Answer]()
    while True:
        most, second, *_ = *sorted(votes.values(), reverse=True), 0, 0
        if not (count := _next_wave(trial, len(orders), most - second, 1)):
            break
        wave, orders = orders[:count], orders[count:]
        for answer in await each(method, wave, ask):
            if answer.picks is not None and answer.outcome(trial) == "ok":
                key = tuple(answer.picks if answer.ranked else sorted(answer.picks))
                votes[key] += 1
                first_given.setdefault(key, answer)
    if not votes:
        return answer
    return first_given[max(shuffled(sorted(votes), f"{trial.id}/ties"), key=votes.__getitem__)]


def _next_wave(trial: Trial, orders_left: int, lead: float, max_weight: float) -> int:
    """How many orders to ask now, which is none once the lead cannot be lost."""
    shortfall = orders_left * max_weight - lead
    if shortfall < 0 or not orders_left:
        return 0
    # This many votes are needed even if they all agree, so asking them at once wastes none.
    return int(shortfall / max_weight / 2) + 1 if trial.concurrent else 1


def _sort_by_rankings(picks: list[str], rankings: list[list[str]]) -> list[str]:
    """The picks in the order that the model's own rankings give them (a Borda count)."""
    points = Counter[str]()
    for ranking in rankings:
        for rank, name in enumerate(ranking):
            points[name] += len(ranking) - rank
    return sorted(picks, key=lambda pick: -points[pick])


def _scale_to_total(scores: Mapping[str, float], total: int) -> dict[str, float]:
    factor = total / sum(scores.values())
    return {name: score * factor for name, score in scores.items()}


def _top_scorers(scores: Mapping[str, float], trial: Trial) -> list[str]:
    """Ties are broken at random: the list's own order would bring the bias back."""
    names = shuffled(trial.names, f"{trial.id}/ties")
    return sorted(names, key=lambda name: -scores[name])[: trial.select]


def _prior_or_flat(trial: Trial) -> Prior:
    """Flat where no pilot has been answered, as in a dry run."""
    return trial.prior or Prior((1.0,) * len(trial.items), {}, False)


def _add_to_prompt(trial: Trial, before: str = "", after: str = "") -> Trial:
    return replace(trial, prompt="\n\n".join(filter(None, [before, trial.prompt, after])))
