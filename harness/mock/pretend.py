"""Simulated replies to any of the built-in prompts, for rehearsing a grid that has no recording."""

import json
import random
import re

from listbias.harness.exchange import Request, Tool, user
from listbias.harness.mock import replay
from listbias.harness.models import Model
from listbias.harness.providers import Api
from listbias.harness.providers.sim import Simulated
from listbias.harness.stimuli import Trial
from listbias.records import Item, Json

_COUNT = re.compile(r"Please (?:select|call) (\d+)")
_BULLET = re.compile(r"^- (.+?)(?:: .*)?$", re.MULTILINE)


class Pretend:
    def __init__(self, chooser: str) -> None:
        self._model = Simulated(Model(id=f"sim/{chooser}"))

    def answer(self, api: Api, body: Json, key: str | None) -> str:
        said = replay.messages(body)
        prompt = said[-1][1]
        tools = [Tool(t["name"], "", {}, t.get("strict", False)) for t in replay.tools(body)]
        names = [tool.name for tool in tools if not tool.strict] or _BULLET.findall(prompt)
        if not names:
            raise replay.Miss('A simulated chooser needs a list whose lines start with "- ".')
        count = int((_COUNT.findall(prompt) or [1])[-1])
        request = Request(
            Trial("", tuple(map(Item, dict.fromkeys(names))), count, ""),
            [user(text) for _, text in said],
            {"type": "object"} if replay.constrained(body) else None,
            tools,
            purpose="extract" if "\n+++\n" in prompt else "json" if len(said) > 1 else "list",
        )
        reply = self._model.reply(request, body.get("temperature"), key or str(random.random()))
        return json.dumps(api.respond(reply))
