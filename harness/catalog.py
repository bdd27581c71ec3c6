"""Methods by name, and what each asks for."""

import hashlib
import json
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from listbias.errors import InputError, unknown
from listbias.harness import ablation, custom, methods, priors
from listbias.harness.exchange import Method, Reply, Request
from listbias.harness.experiment import Prompt
from listbias.harness.providers.sim import Simulated
from listbias.harness.remedies import PILOTED, REMEDIES
from listbias.harness.stimuli import Trial
from listbias.records import Item

T = TypeVar("T")

METHODS: dict[str, Method] = {
    "two-step": methods.two_step,
    "direct": methods.direct,
    "plain": methods.plain,
    "json-schema": methods.json_schema,
    "two-step-schema": partial(methods.two_step, schema=True),
    "direct-schema": partial(methods.direct, schema=True),
    "tool-call": methods.tool_call,
    "tools": methods.tools,
    "random": methods.at_random,
    "json-line": ablation.json_line,
    "json-line-schema": partial(ablation.json_line, schema=True),
    "repeated": ablation.repeated,
    "repeated-schema": partial(ablation.repeated, schema=True),
    "rail-unlisted": ablation.rail_unlisted,
    "rail-unlisted-schema": partial(ablation.rail_unlisted, schema=True),
    "rail-shuffled": ablation.rail_shuffled,
    "rail-shuffled-schema": partial(ablation.rail_shuffled, schema=True),
}

# Every stored trial id rests on this trial: changing it would orphan every run.
_SPECIMEN = Trial("", (Item("Q", "q"), *map(Item, "BMAZ")), 3, "", "?")


def find(name: str, prompts: Mapping[str, Prompt]) -> Method:
    """A method by name, inside any remedies: "plain+notice+vote"."""
    base, *wrappers = name.split("+")
    return remedied(_base(base, prompts), wrappers)


def remedied(method: Method, names: Sequence[str]) -> Method:
    if sum(name in PILOTED for name in names) > 1:
        raise InputError(f"Use only one of {' and '.join(PILOTED)} in a method.")
    for name in names:
        if name not in REMEDIES:
            raise unknown("remedy", name, REMEDIES)
        method = partial(REMEDIES[name], method)
    return method


def pilot(name: str, prompts: Mapping[str, Prompt]) -> Method | None:
    """What a pilot must run, if one of the method's remedies needs a prior."""
    parts = name.split("+")
    for at, part in enumerate(parts[1:], 1):
        if part in PILOTED:
            inner = find("+".join(parts[:at]), prompts)
            return partial(priors.weighed, inner) if part == "calibrate" else inner
    return None


def _base(name: str, prompts: Mapping[str, Prompt]) -> Method:
    if name in prompts:
        if name in METHODS:
            raise InputError(f"{name!r} is the name of a built-in method. Rename your prompt.")
        return custom.method(name, prompts[name])
    if name not in METHODS:
        raise unknown("method", name, [*METHODS, *prompts])
    return METHODS[name]


def rehearse(method: Method, trial: Trial = _SPECIMEN) -> list[tuple[Request, Reply]]:
    """What the method would ask of a chooser that takes the first items. Nothing is sent."""
    chooser, asked = Simulated("first", {}), []

    async def ask(request: Request) -> Reply:
        asked.append((request, chooser.reply(request, 0, "")))
        return asked[-1][1]

    at_once(method(trial, ask))  # type: ignore[arg-type]
    return asked


def fingerprint(method: Method) -> str:
    """Changes with any text that the method sends, guardrails' own texts included."""
    return digest(
        [
            [request.messages, request.schema, [asdict(tool) for tool in request.tools]]
            for request, _ in rehearse(method)
        ]
    )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def at_once(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never has to wait, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("A method may await nothing but `ask`.")
