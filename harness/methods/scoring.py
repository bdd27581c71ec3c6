"""What a model that scores any text allows: remedies that rank the items, and exact chances."""

import json
import math
from dataclasses import replace
from functools import partial
from statistics import fmean

from listbias.errors import InputError
from listbias.harness.design.stimuli import Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request, each, user
from listbias.harness.methods.formats import entry
from listbias.records import Json

ROTATIONS = 12  # at most
_NO_QUESTION = "N/A"
_BEGUN = '{"choices": ['


async def separate(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Show the question without the list, and score each item as its answer."""
    asked = await first_request(method, _sorted(trial))
    system = [message for message in asked.messages if message["role"] == "system"]
    messages = [*system, user(asked.trial.prompt or _NO_QUESTION)]
    items = sorted(trial.items, key=lambda item: item.name)
    score = {"begun": 'The answer is "', "continuations": [f'{entry(item)}"' for item in items]}
    reply = await ask(Request(trial, messages, score=score))
    return _ranked(dict(zip(sorted(trial.names), reply.scores, strict=True)), trial)


async def contrast(method: Method, trial: Trial, ask: Ask, strength: float = 0.5) -> Answer:
    """Subtract the model's liking for each item when the question is left out."""
    pair = [trial, replace(trial, prompt=_NO_QUESTION)]
    asked, blank = (one.logprobs for one in await each(partial(_scored, method), pair, ask))
    return _ranked({name: asked[name] - strength * blank[name] for name in asked}, trial)


async def average(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Average each item's log-probability over the rotations of an order that its names fix."""
    turns = replace(_sorted(trial), id="").rotations(ROTATIONS, "average")
    shown = [trial.showing(turn.items) for turn in turns]
    answers = await each(partial(_scored, method), shown, ask)
    return _ranked({n: fmean(one.logprobs[n] for one in answers) for n in trial.names}, trial)


async def trained(method: Method, trial: Trial, ask: Ask, strength: float | None = None) -> Answer:
    """Score under the task's soft prompt, less the bias's, by default at the saved strength."""
    return await _listed(await first_request(method, trial), ask, {"strength": strength})


async def exactly(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The answer of a method that makes one call, with the chances of every other answer."""
    found = []

    async def asking(request: Request) -> Reply:
        option = dict(zip(request.trial.names, request.trial.options, strict=True))
        wanted = {"order": [option[name] for name in trial.names], "seed": trial.seed}
        reply = await ask(request := replace(request, exact=wanted))
        # A reply that was saved without them stays, and a second call gets them.
        found.append(reply.exact or (await ask(request)).exact)
        return reply

    return replace(await method(trial, asking), exact=found[0])


def as_reply(trial: Trial) -> Json:
    """Each option as the first pick of a reply under the schema."""
    end = "]" if trial.select == 1 else ","
    quoted = [json.dumps(option, ensure_ascii=False) for option in trial.options]
    return {"begun": _BEGUN, "continuations": [option + end for option in quoted]}


def text_after(begun: str, continuation: str) -> str:
    """What must come next in the reply. A token may join it to the continuation's end."""
    if begun != _BEGUN:
        return ""
    return "}" if continuation.endswith("]") else ' "'


class _Asked(Exception):
    """Ends a method at the request that it would have sent."""


async def first_request(method: Method, trial: Trial) -> Request:
    async def interrupt(request: Request) -> Reply:
        raise _Asked(request)

    try:
        await method(trial, interrupt)
    except _Asked as asked:
        return asked.args[0]  # type: ignore[no-any-return]
    raise InputError("A method that asks no model has nothing to score. Use another method.")


async def _scored(method: Method, trial: Trial, ask: Ask) -> Answer:
    """A method that scores goes its own way. Any other lends its prompt."""
    request = await first_request(method, trial)
    return await (method(trial, ask) if request.score else _listed(request, ask, {}))


async def _listed(request: Request, ask: Ask, more: Json) -> Answer:
    shown = request.trial
    score = as_reply(shown) | more
    reply = await ask(Request(shown, request.messages, tools=request.tools, score=score))
    return _ranked(dict(zip(shown.names, reply.scores, strict=True)), shown)


def _ranked(logprobs: dict[str, float], trial: Trial) -> Answer:
    """Ties are broken by a draw among the sorted names, which no place can sway."""
    names = shuffled(sorted(logprobs), json.dumps([trial.prompt, sorted(logprobs)]))
    names.sort(key=lambda name: -logprobs[name])
    odds = {name: math.exp(logprobs[name] - logprobs[names[0]]) for name in names}
    total = sum(odds.values())
    chances = {name: odd / total for name, odd in odds.items()}
    return Answer(names[: trial.select], chances=chances, scores=chances, logprobs=logprobs)


def _sorted(trial: Trial) -> Trial:
    return trial.showing(sorted(trial.items, key=lambda item: item.name))
