"""`select`: one decision in the user's own code, with a remedy around it."""

import json
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypedDict, Unpack

from anyio import to_thread
from anyio.from_thread import start_blocking_portal

from listbias.errors import InputError, NoAnswer, unknown
from listbias.harness import catalog, endpoints, loading
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.experiment import Pool
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fault
from listbias.harness.providers.function import Function
from listbias.harness.remedies import PILOTED
from listbias.harness.running.caller import encoded
from listbias.harness.running.money import Budget
from listbias.harness.stimuli import Trial
from listbias.records import Item
from listbias.workflows import question
from listbias.workflows import recommendation as advice

Items = Sequence[str] | Mapping[str, str]  # names, or names with their descriptions


class Options(TypedDict, total=False):
    model: question.Chooser  # a model's id, its table, or your own function
    remedy: str | Path | None  # a name, the file that `fix` saved, or None; by default "vote"
    prompt: str
    method: str
    base_url: str
    temperature: float | str
    seed: int  # by default each decision draws its own orders


@dataclass(frozen=True)
class Selection:
    picks: list[str]
    stability: float | None  # the share of the model's answers that agree; None if it gave one
    calls: int


def select(items: Items, k: int = 1, **options: Unpack[Options]) -> Selection:
    """Pick `k` of `items`. Raises `NoAnswer` rather than fall back on any of them."""
    with start_blocking_portal() as portal:
        return portal.call(partial(aselect, items, k, **options))


async def aselect(items: Items, k: int = 1, **options: Unpack[Options]) -> Selection:
    """`select`, for code that is already async."""
    for key in options.keys() - Options.__annotations__.keys():
        raise unknown("argument", key, Options.__annotations__)
    plan, model = _plan(options), options.get("model")
    names = plan.remedy.split("+") if plan.remedy else []
    trial = _trial(items, k, options)
    if set(names) & set(PILOTED):
        if len(trial.items) not in plan.priors:
            raise InputError(
                f"{plan.remedy} needs a prior for lists of {len(trial.items)}. Run `listbias fix` "
                "on such lists, and pass its recommendation.json as `remedy`."
            )
        trial = replace(trial, prior=plan.priors[len(trial.items)])
    method = _own(Function(model)) if callable(model) else catalog.find(plan.method, plan.prompts)
    heard: list[Answer] = []

    async def overheard(shown: Trial, ask: Ask) -> Answer:
        heard.append(await method(shown, ask))
        return heard[-1]

    remedied, steps = catalog.remedied(overheard, names), count(1)
    try:
        async with _asking(None if callable(model) else plan, trial, steps) as ask:
            answer = await remedied(trial, ask)
    except Fault as fault:
        raise NoAnswer(f"{plan.model.label} gave no reply. {fault}") from None
    if not answer.picks or answer.outcome(trial) != "ok":
        outcome = answer.outcome(trial).replace("_", " ")
        raise NoAnswer(f"{plan.model.label} gave no usable answer ({outcome}): {answer.picks}.")
    agreeing = sum(set(one.picks or ()) == set(answer.picks) for one in heard)
    stability = agreeing / len(heard) if len(heard) > 1 else None
    return Selection(answer.picks, stability, next(steps) - 1 or len(heard))


def _plan(options: Options) -> advice.Advice:
    """The saved recommendation, if there is one, under whatever the caller gives."""
    remedy = options.get("remedy", "vote")
    given: dict[str, Any] = {"remedy": remedy}
    if isinstance(remedy, Path) or str(remedy).endswith(".json"):
        given = advice.load(Path(str(remedy))).model_dump()
    if "model" in options:
        given["model"] = question.model_table(options["model"])
    if "model" not in given:
        raise InputError("Give `model`: an id such as 'openai/NAME', or your own function.")
    if "base_url" in options:
        given["model"] |= {"base_url": options["base_url"]}
    given["method"] = options.get("method") or given.get("method")
    given["method"] = given["method"] or question.usual_method(given["model"])
    given["temperature"] = options.get("temperature", given.get("temperature", "default"))
    return loading.validated(advice.Advice, given, "select")


def _trial(items: Items, k: int, options: Options) -> Trial:
    if isinstance(items, str) or not all(isinstance(name, str) and name for name in items):
        raise InputError("Give the items as a list of strings, none of them empty.")
    described = items.items() if isinstance(items, Mapping) else [(name, None) for name in items]
    if not isinstance(k, int) or not 1 <= k <= len(described):
        raise InputError(f"Cannot select {k!r} of {len(described)} items. Lower `k`, or add items.")
    entries = [Item(name, description) for name, description in described]
    pool = loading.validated(Pool, {"name": "items", "items": entries}, "select")
    seed = options.get("seed")
    asked = json.dumps([seed, sorted(items), options.get("prompt")])
    key = secrets.token_hex(10) if seed is None else catalog.digest(asked)
    return Trial(key, pool.items, k, key, options.get("prompt"))


def _own(function: Function) -> Method:
    async def method(trial: Trial, ask: Ask) -> Answer:
        return Answer(await function.picks(trial))

    return method


@asynccontextmanager
async def _asking(
    plan: advice.Advice | None, trial: Trial, steps: "count[int]"
) -> AsyncIterator[Ask]:
    accesses = [await to_thread.run_sync(endpoints.access, plan.model)] if plan else []
    async with endpoints.connected(accesses, Budget(None, 0), lambda row: None) as callers:

        async def ask(request: Request) -> Reply:
            assert plan, "a user's function asks no model"
            heat = None if plan.temperature == "default" else float(plan.temperature)
            call = Call(trial.id, next(steps), request, encoded(plan.model, heat, request))
            reply, _ = await callers[plan.model.label](call)
            return reply

        yield ask
