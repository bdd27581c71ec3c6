"""`sim/`: a simulated chooser that answers as a model would."""

import json
import random
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import cast

import anyio.lowlevel

from listbias.errors import InputError, unknown
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Reply, Request
from listbias.harness.providers import Call, Engine, openai_api
from listbias.harness.providers.choosers import CHOOSERS, Chooser
from listbias.harness.reading import read_plain


class Simulated(Engine):
    def __init__(self, model: Model) -> None:
        name, params = model.name, model.params
        if name not in CHOOSERS:
            raise unknown("chooser", name, CHOOSERS)
        known = [field.name for field in fields(Chooser)]
        for key, value in params.items():
            if key not in known:
                raise unknown("chooser parameter", key, known)
            if not isinstance(value, int | float):
                raise InputError(f"The chooser parameter {key!r} must be a number.")
        self.model = model.id
        self.chooser = replace(CHOOSERS[name], **cast(dict[str, float], params))

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        await anyio.lowlevel.checkpoint()
        reply = self.reply(call.request, json.loads(call.body).get("temperature"), call.key)
        return json.dumps(openai_api.respond(reply)), {}

    def reply(self, request: Request, temperature: float | None, seed: str) -> Reply:
        trial, prompt = request.trial, request.messages[-1]["content"]
        sent = sum(tokens(message["content"]) for message in request.messages)
        if request.score:  # only a dry run asks this
            scores = [0.0] * len(request.score["continuations"])
            return Reply("", self.model, None, None, sent, 0, scores=scores)
        if request.purpose == "extract":
            picks = read_plain(prompt.split("+++")[1], trial.options) or []
        else:
            temperature = 1 if temperature is None else temperature
            rng = random.Random(seed)
            count = trial.select + 1 if trial.or_more else trial.select
            grades = {item.name: item.relevance for item in trial.items if item.relevance}
            correct = () if grades else trial.correct
            picks = self.chooser.pick(
                trial.names, count, rng, temperature, correct, _first_labelled(trial), grades
            )
            picks = list(map(dict(zip(trial.names, trial.options, strict=True)).__getitem__, picks))
        text, calls = json.dumps({"choices": picks}), []
        if len(request.tools) == 1 and request.tools[0].strict:
            text, calls = "", [(request.tools[0].name, text)]
        elif request.tools:
            offered = dict(zip(trial.options, request.tools, strict=True))
            text, calls = "", [(offered[pick].name, "{}") for pick in picks]
        elif request.purpose == "list" and not request.schema:
            text = "\n".join(f"- {pick}" for pick in picks)
        return Reply(text, self.model, None, None, sent, tokens(text), calls)


def _first_labelled(trial: Trial) -> str | None:
    first = min(trial.labels, key=lambda label: (len(label), label), default=None)
    return trial.names[trial.labels.index(first)] if first else None


def tokens(text: str) -> int:
    """A rough count that needs no tokenizer: a token for each short word, mark or line."""
    return len(_TOKEN.findall(text))


_TOKEN = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|\n\s*|\S")
