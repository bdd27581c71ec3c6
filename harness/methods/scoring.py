"""What a model that scores any text allows: remedies that rank the items, and exact chances."""

import json
import math
from dataclasses import replace
from functools import partial
from statistics import fmean

from listbias.errors import InputError
from listbias.harness.design.stimuli import Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request, Score, each, user
from listbias.harness.methods.formats import entry

ROTATIONS = 12  # at most
BLANK = "N/A"
_BEGUN = '{"choices": ['


async def separate(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Show the question without the list, and score each item as its answer.

    Every order leads to the same call, though rounding in bfloat16 can turn a near tie. A template
    is written around a list, so only the system prompt and the question are kept.
    """
    asked = await first_request(method, _sort_items(trial))
    system = [message for message in asked.messages if message["role"] == "system"]
    messages = [*system, user(asked.trial.prompt or BLANK)]
    items = sorted(trial.items, key=lambda item: item.name)
    score = Score(begun='The answer is "', continuations=[f'{entry(item)}"' for item in items])
    reply = await ask(Request(trial, messages, score=score))
    return rank_by_logprob(dict(zip(sorted(trial.names), reply.scores, strict=True)), trial)


async def contrast(method: Method, trial: Trial, ask: Ask, strength: float = 0.5) -> Answer:
    """Subtract the model's liking for each item when the question is left out.

    That liking is mostly for short or common words.
    """
    pair = [trial, replace(trial, prompt=BLANK)]
    asked, blank = (one.logprobs for one in await each(partial(_score_items, method), pair, ask))
    return rank_by_logprob({name: asked[name] - strength * blank[name] for name in asked}, trial)


async def average(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Average each item's log-probability over the rotations of an order that its names fix."""
    turns = replace(_sort_items(trial), id="").rotations(ROTATIONS, "average")
    shown = [trial.showing(turn.items) for turn in turns]
    answers = await each(partial(_score_items, method), shown, ask)
    return rank_by_logprob(
        {n: fmean(one.logprobs[n] for one in answers) for n in trial.names}, trial
    )


async def trained(method: Method, trial: Trial, ask: Ask, strength: float | None = None) -> Answer:
    """Score under the task's soft prompt, less the bias's, by default at the saved strength."""
    request = await first_request(method, trial)
    return await _score_options(request, ask, as_reply(request.trial) | {"strength": strength})


async def with_exact_probabilities(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The answer of a method that makes one call, with the chances of every other answer."""
    probabilities = []

    async def ask_for_probabilities(request: Request) -> Reply:
        option = dict(zip(request.trial.names, request.trial.options, strict=True))
        wanted = {"order": [option[name] for name in trial.names], "seed": trial.seed}
        reply = await ask(request := replace(request, exact=wanted))
        # A reply that was saved without them stays, and a second call gets them.
        probabilities.append(reply.exact or (await ask(request)).exact)
        return reply

    return replace(await method(trial, ask_for_probabilities), exact=probabilities[0])


def as_reply(trial: Trial) -> Score:
    """Each option as the first pick of a reply under the schema."""
    end = "]" if trial.select == 1 else ","
    quoted = [json.dumps(option, ensure_ascii=False) for option in trial.options]
    return {"begun": _BEGUN, "continuations": [option + end for option in quoted]}


def text_after(begun: str, continuation: str) -> str:
    """What must come next in the reply. A token may join it to the continuation's end."""
    if begun != _BEGUN:
        return ""
    return "}" if continuation.endswith("]") else ' "'


class _Intercepted(Exception):
    """Ends a method at the request that it would have sent."""


async def first_request(method: Method, trial: Trial) -> Request:
    async def interrupt(request: Request) -> Reply:
        raise _Intercepted(request)

    try:
        await method(trial, interrupt)
    except _Intercepted as asked:
        return asked.args[0]  # type: ignore[no-any-return]
    raise InputError("A method that asks no model has nothing to score. Use another method.")


async def _score_items(method: Method, trial: Trial, ask: Ask) -> Answer:
    """A method that scores goes its own way. Any other lends its prompt."""
    request = await first_request(method, trial)
    if request.score:
        return await method(trial, ask)
    return await _score_options(request, ask, as_reply(request.trial))


async def _score_options(request: Request, ask: Ask, score: Score) -> Answer:
    shown = request.trial
    reply = await ask(Request(shown, request.messages, tools=request.tools, score=score))
    return rank_by_logprob(dict(zip(shown.names, reply.scores, strict=True)), shown)


def rank_by_logprob(logprobs: dict[str, float], trial: Trial) -> Answer:
    """Ties are broken by a draw among the sorted names, which no place can sway."""
    names = shuffled(sorted(logprobs), json.dumps([trial.prompt, sorted(logprobs)]))
    names.sort(key=lambda name: -logprobs[name])
    odds = {name: math.exp(logprobs[name] - logprobs[names[0]]) for name in names}
    total = sum(odds.values())
    chances = {name: odd / total for name, odd in odds.items()}
    return Answer(names[: trial.select], chances=chances, scores=chances, logprobs=logprobs)


def _sort_items(trial: Trial) -> Trial:
    return trial.showing(sorted(trial.items, key=lambda item: item.name))
