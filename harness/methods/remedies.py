"""Remedies. Each wraps any method: an async function of that method, a trial and `ask`."""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import quote, unquote

from listbias.errors import InputError, unknown
from listbias.harness.design.stimuli import Prior, Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Method
from listbias.harness.methods import blend, letters, priors, scoring, voting
from listbias.harness.methods.builtin import text
from listbias.harness.reading.answers import MIN_CHANCE
from listbias.records import Item

Wrapper = Callable[[Method, Trial, Ask], Awaitable[Answer]]
CALIBRATED_VOTES = 3  # orders at most
EVEN = "even"


async def shuffle(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(trial.showing(shuffled(trial.items, f"{trial.id}/shuffle")), ask)


async def calibrate(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Divide each item's probability by its position's prior, or else weigh a few votes so."""
    prior = _prior_or_flat(trial)
    if not prior.logprobs:
        weights = [1 / position_prior for position_prior in prior.positions]
        return await voting.weighted_vote(method, trial, ask, CALIBRATED_VOTES, weights)
    answer = await priors.with_chances(method, trial, ask)
    if not answer.chances:
        return answer
    # Dividing the items that got no probability would break their tie by place.
    chances = {
        name: chance if chance > MIN_CHANCE else 0 for name, chance in answer.chances.items()
    }
    position_priors = zip(trial.names, prior.positions, strict=True)
    scores = {name: chances[name] / position_prior for name, position_prior in position_priors}
    return replace(
        answer, picks=voting.top_scorers(scores, trial), scores=voting.scale_to_total(scores, 1)
    )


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


async def even(method: Method, trial: Trial, ask: Ask, orders: Sequence[Sequence[str]]) -> Answer:
    """Show one of the orders that `fix` found. They say nothing of any other list."""
    if not is_ordered_by(trial, orders):
        return replace(await method(trial, ask), fell_back=True)
    items = _by_own_name(trial)
    order = shuffled(orders, f"{trial.id}/even")[0]
    return await method(trial.showing([items[name] for name in order if name in items]), ask)


def is_ordered_by(trial: Trial, orders: Sequence[Sequence[str]]) -> bool:
    """Whether the orders are of this list. They may leave out its pinned items."""
    items = _by_own_name(trial)
    return {name for name in items if not items[name].pinned} <= set(orders[0]) <= items.keys()


def _by_own_name(trial: Trial) -> dict[str, Item]:
    """Under a counterfactual, the name before a row was dealt to it."""
    return {trial.own_names.get(item.name, item.name): item for item in trial.items}


def even_name(orders: Sequence[Sequence[str]]) -> str:
    """As in "even:b,a,c/c,a,b". The name holds the orders, so that trial ids cover them."""
    spelt = (",".join(quote(name, safe=" ") for name in order) for order in orders)
    return f"{EVEN}:{'/'.join(spelt)}"


def _read_orders(spelt: str) -> list[list[str]]:
    orders = [[unquote(name) for name in order.split(",")] for order in spelt.split("/")]
    if not spelt or any(sorted(order) != sorted(set(orders[0])) for order in orders):
        raise InputError(
            "even needs orders that each name every item once, as in 'even:b,a,c/c,a,b'. "
            "`listbias fix` finds them for a plain list, and saves them in its recommendation."
        )
    return orders


async def filter_sample(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The model names every acceptable item, and the code draws among them."""
    answer = await method(replace(_add_to_prompt(trial, after=text("filter")), or_more=True), ask)
    named = list(dict.fromkeys(answer.picks or ()))
    if len(named) < trial.select or not set(named).issubset(trial.names):
        return answer
    drawn = shuffled(named, f"{trial.id}/sample")[: trial.select]
    return Answer(voting.sort_by_rankings(drawn, [named]))


async def notice(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_add_to_prompt(trial, before=text("notice")), ask)


async def examples(method: Method, trial: Trial, ask: Ask) -> Answer:
    return await method(_add_to_prompt(trial, before=text("examples")), ask)


async def self_review(method: Method, trial: Trial, ask: Ask) -> Answer:
    first = await method(trial, ask)
    if first.outcome(trial) != "ok":
        return first
    picks = first.picks or []
    if trial.rank:  # in the form that was asked for, since the items may be whole passages
        picks = [trial.options[trial.names.index(pick)] for pick in picks]
    return await method(_add_to_prompt(trial, after=text("review", picks=", ".join(picks))), ask)


async def rerun(method: Method, trial: Trial, ask: Ask) -> Answer:
    """No remedy: the method a second time, to show how much two runs differ anyway."""
    return await method(trial, ask)


@dataclass(frozen=True)
class Remedy:
    """All that a run, `fix` and `Selector` know about a remedy."""

    run: Callable[..., Awaitable[Answer]]  # takes the method, a trial and `ask`
    summary: str = ""  # what it does, in a few words
    pilot: Wrapper | None = None  # how to ask the trials of its pilot, if it needs a prior
    strengths: tuple[float, ...] = ()  # the values that `fix` tries, if it takes a `strength`
    order_invariant: bool = False  # the order of the list as given cannot change its answer
    only_reorders: bool = False  # it changes nothing else, so it suits a recorded request
    scoring: bool = False  # it ranks the items by log-probability, and samples no reply
    any_readout: bool = False  # it makes do with a model that cannot score
    needs_sampling: bool = False  # it works on sampled replies, so no scoring remedy can wrap it
    replaces_scoring: bool = False  # it scores in its own way, so it cannot wrap a scoring remedy
    cannot_rank: str | None = None  # why it is refused for rankings, if it is
    tried_by_default: bool = True  # by `fix`
    tried_after: str | None = None  # the remedy that `fix` has it wrap by default


REMEDIES: dict[str, Remedy] = {
    "shuffle": Remedy(shuffle, "asks once, in a random order", only_reorders=True),
    "vote": Remedy(
        voting.vote,
        "asks in several orders; the majority wins",
        only_reorders=True,
        needs_sampling=True,
    ),
    "calibrate": Remedy(
        calibrate,
        "corrects for the places that it favours",
        pilot=priors.with_chances,
        needs_sampling=True,
        cannot_rank="it corrects only the chance of being picked first",
    ),
    "reorder": Remedy(
        reorder,
        "shows one fixed order, whatever yours is",
        pilot=rerun,
        order_invariant=True,
        only_reorders=True,
    ),
    # `fix` tries it apart from the others, once their trials have given it its orders.
    EVEN: Remedy(
        even,
        "uses the evenest orders found",
        order_invariant=True,
        only_reorders=True,
        tried_by_default=False,
    ),
    "filter-sample": Remedy(
        filter_sample,
        "draws among the items it finds acceptable",
        needs_sampling=True,
        cannot_rank="it draws its picks at random",
    ),
    "notice": Remedy(notice, "tells it that the order means nothing"),
    "examples": Remedy(examples, "adds three worked examples to the prompt"),
    "self-review": Remedy(self_review, "lets it revise its answer", needs_sampling=True),
    "rerun": Remedy(rerun, "asks the same again", only_reorders=True, tried_by_default=False),
    "separate": Remedy(
        scoring.separate,
        "scores each item on its own",
        scoring=True,
        replaces_scoring=True,
        order_invariant=True,
    ),
    "contrast": Remedy(
        scoring.contrast,
        "discounts answers it likes regardless",
        scoring=True,
        strengths=(0.25, 0.5, 0.75, 1),
        tried_after="separate",
    ),
    "average": Remedy(
        scoring.average,
        "averages its scores over several orders",
        scoring=True,
        order_invariant=True,
    ),
    "letters": Remedy(
        letters.letters,
        "asks once, with the items lettered",
        scoring=True,
        replaces_scoring=True,
        any_readout=True,
    ),
    "blend": Remedy(
        blend.blend,
        "compares the items in a few fixed orders",
        scoring=True,
        replaces_scoring=True,
        any_readout=True,
        order_invariant=True,
        strengths=(blend.WEIGHT, 1, 0),
    ),
    "trained": Remedy(
        scoring.trained,
        "scores with the trained soft prompts",
        scoring=True,
        replaces_scoring=True,
        strengths=(0, 0.25, 0.5, 0.75, 1),
        tried_by_default=False,
    ),
}


def find(name: str) -> Remedy:
    """A remedy by its name, which may end in a strength, as in "contrast:0.75", or in orders."""
    kind, colon, number = name.partition(":")
    if kind not in REMEDIES:
        raise unknown("remedy", kind, REMEDIES)
    remedy = REMEDIES[kind]
    if kind == EVEN:
        return replace(remedy, run=partial(even, orders=_read_orders(number)))
    if not colon:
        return remedy
    with suppress(ValueError):
        if remedy.strengths and 0 <= (strength := float(number)) < math.inf:
            return replace(remedy, run=partial(remedy.run, strength=strength), strengths=())
    tunable = ", ".join(kind for kind, remedy in REMEDIES.items() if remedy.strengths)
    raise InputError(
        f"{name!r} is not a remedy. Only {tunable} take a strength, of 0 or more, as in "
        "'contrast:0.75'."
    )


def describe(names: str) -> str:
    """What these remedies, joined by "+", do."""
    return "; ".join(find(name).summary for name in names.split("+"))


def check_nesting(outer_name: str, inner_name: str) -> None:
    """Refuse a scoring remedy that would stop the remedy inside it from running."""
    outer, inner = find(outer_name), find(inner_name)
    if (outer.scoring and inner.needs_sampling) or (outer.replaces_scoring and inner.scoring):
        raise InputError(
            f"{outer_name} would take the place of {inner_name}. "
            f"Put {outer_name} first, or drop one."
        )


def check_for_rankings(names: Iterable[str]) -> None:
    """Refuse any of these remedies that cannot give a ranking."""
    for name in names:
        if reason := find(name).cannot_rank:
            raise InputError(f"{name} cannot rank, because {reason}. Use vote.")


def check_list(names: Iterable[str], trial: Trial) -> None:
    """Refuse a list that is not the one whose orders `even` has."""
    for kind, _, spelt in (name.partition(":") for name in names):
        if kind == EVEN and not is_ordered_by(trial, orders := _read_orders(spelt)):
            odd = min(set(orders[0]) ^ set(trial.names))
            raise InputError(
                f"The orders of `even` are for another list: only one of the two has {odd!r}. "
                "Run `listbias fix` on this list, or use shuffle."
            )


def default_names(
    with_scoring: bool = False, only_reordering: bool = False, with_any_readout: bool = False
) -> list[str]:
    """The remedies that `fix` compares unless it is given some."""
    return [
        f"{remedy.tried_after}+{name}" if remedy.tried_after else name
        for name, remedy in REMEDIES.items()
        if remedy.tried_by_default
        if with_scoring or not remedy.scoring or (with_any_readout and remedy.any_readout)
        if remedy.only_reorders or not only_reordering
    ]


def is_order_invariant(names: str) -> bool:
    """Whether any of these remedies, joined by "+", ignores the order that it is given."""
    return any(find(name).order_invariant for name in names.split("+"))


def with_strengths(name: str) -> list[str]:
    """The name with each strength of its last remedy, or as it is if there is none to choose."""
    strengths = find(name.rpartition("+")[2]).strengths
    return [f"{name}:{strength:g}" for strength in strengths] or [name]


def _prior_or_flat(trial: Trial) -> Prior:
    """Flat where no pilot has been answered, as in a dry run."""
    return trial.prior or Prior((1.0,) * len(trial.items), {}, False)


def _add_to_prompt(trial: Trial, before: str = "", after: str = "") -> Trial:
    return replace(trial, prompt="\n\n".join(filter(None, [before, trial.prompt, after])))
