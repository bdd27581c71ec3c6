"""Simulated replies to prompts as they arrive, for trying out a grid that has no recording."""

import json
import math
import random
import re
from contextlib import suppress
from dataclasses import replace

from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Reply, Request, Tool, user
from listbias.harness.mock.replay import Miss
from listbias.harness.providers import Api, decisions_api
from listbias.harness.providers.sim import Simulated, tokens
from listbias.inputs.requests import bodies
from listbias.records import Item, Json

_COUNT = re.compile(r"(?:Please select|Please call|rank all|rank the top) (\d+)")
_LINES = [  # a label, if there is one, and an item
    re.compile(rf"^{start} (.+?)(?:: .*)?$", re.MULTILINE)
    for start in (r"-()", r"([A-Z]{1,3}|\d+)\.", r"\[(\w+)\]")
]
_SECTION = re.compile(r"^\W*(\w+ \(?[A-Za-z1-9]\)?)[^\w\n]*\n+(.+)", re.MULTILINE)  # Output (a):
_USER_LABEL = re.compile(r"^(.{1,30}?): (.+?)(?:: .*)?$", re.MULTILINE)
_DECISION_FIELDS = {"model", "input", "questions", "safety_identifier"}
_DECISION_FIELDS |= {"prompt_cache_key", "prompt_cache_options"}


class SimulatedBackend:
    def __init__(self, chooser: str) -> None:
        self._model = Simulated(Model(id=f"sim/{chooser}"))

    def answer(self, api: Api, body: Json, key: str | None) -> str:
        if api is decisions_api:
            return json.dumps(self._decide(body, random.Random(key or random.random())))
        messages = bodies.messages(body)
        prompt = messages[-1][1]
        offered = bodies.tools(body)
        takes_picks = len(offered) == 1 and bodies.definition(offered[0]).get("strict", False)
        tools = [Tool(bodies.tool_name(tool), "", {}, takes_picks) for tool in offered]
        shown = [("", tool.name) for tool in tools if not tool.strict] or _parse_list(prompt)
        if not shown:
            raise Miss("A simulated chooser needs a list in a built-in format, or headed sections.")
        names = {label or name: name for label, name in shown}
        labels = tuple(names) if shown[0][0] else ()
        distinct = names.values() if len(set(names.values())) == len(names) else names
        count = int((_COUNT.findall(prompt) or [1])[-1])
        in_json = "<list name=" in prompt or '"choices"' in prompt
        request = Request(
            Trial("", tuple(map(Item, distinct)), count, "", labels=labels),
            [user(text) for _, text in messages],
            {"type": "object"} if bodies.schema(body) else None,
            tools,
            purpose="extract" if "\n+++\n" in prompt else "json" if in_json else "list",
        )
        reply = self._model.reply(request, body.get("temperature"), key or str(random.random()))
        text = _in_quoted_wording(reply.text, prompt) if labels else reply.text
        return json.dumps(api.respond(replace(reply, text=text, input_tokens=size(body))))

    def _decide(self, body: Json, rng: random.Random) -> Json:
        """It declines any question that has no choices."""
        if unknown := body.keys() - _DECISION_FIELDS:
            raise ValueError(f"Unknown parameter: {min(unknown)}")
        answers = [
            {"name": question.get("name")}
            | (self._choose(question, rng) if question["type"] == "choice" else {"type": "refusal"})
            for question in body["questions"]
        ]
        used = size(body) + tokens(json.dumps(body["questions"]))
        reply = Reply("", self._model.model, None, None, used, 0)
        return decisions_api.respond(reply) | {"answers": answers}

    def _choose(self, question: Json, rng: random.Random) -> Json:
        """The probabilities hold the chooser's noise, so their order follows its usual law."""
        values = {bodies.choice_name(one["value"]): one["value"] for one in question["choices"]}
        least, most = decisions_api.MIN_CHOICES, decisions_api.MAX_CHOICES
        if not least <= len(values) == len(question["choices"]) <= most:
            raise ValueError(f"A question needs {least} to {most} different choices.")
        labelled = next((label for label in ("A", "1") if label in values), None)
        scores = self._model.chooser.scores(list(values), rng, labelled=labelled)
        best = max(scores, key=scores.__getitem__)
        weights = {name: math.exp(score - scores[best]) for name, score in scores.items()}
        total = sum(weights.values())
        return {
            "type": "choice",
            "choice": values[best],
            "confidence": 1 / total,
            "probabilities": [
                {"value": values[name], "probability": weight / total}
                for name, weight in weights.items()
            ],
        }


def size(body: Json) -> int:
    """The tokens of a request's messages and tools."""
    texts = [text for _, text in bodies.messages(body)]
    texts += [json.dumps(bodies.definition(tool)) for tool in bodies.tools(body)]
    return sum(map(tokens, texts))


def _parse_list(prompt: str) -> list[tuple[str, str]]:
    """The list's labels and items, by place."""
    _, ours, listed = prompt.rpartition(" of the following:\n")
    first = listed.partition("\n")[0]
    if not ours or "\n+++\n" in prompt:
        matches = (pattern.findall(prompt) for pattern in (_SECTION, *_LINES))
        return next((pairs for pairs in matches if len(pairs) > 1), _LINES[0].findall(prompt))
    with suppress(ValueError, LookupError, TypeError):
        return [("", item if isinstance(item, str) else item["name"]) for item in json.loads(first)]
    for pattern in _LINES:
        if pattern.match(first):
            return pattern.findall(listed)
    if len(labelled := _USER_LABEL.findall(listed.partition("\n\n")[0])) > 1:
        return labelled
    return [("", name) for name in re.sub(r" \(.*?\)(?=, |$)", "", first).split(", ")]


def _in_quoted_wording(text: str, prompt: str) -> str:
    """A judge's prompt quotes the words to answer in, as in "Verdict: Output (a)"."""
    label = text.removeprefix("- ")
    quoted = re.findall(r'"([^"\n]{1,60})"', prompt) if " " in label else []
    return next((words for words in reversed(quoted) if label in words), text)
