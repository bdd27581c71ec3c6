"""`python/`: a user's function from a list to its picks, standing where a model would."""

import inspect
import json
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from typing import Any

from listbias.errors import InputError
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Reply
from listbias.harness.providers import Call, Engine, openai_api
from listbias.harness.providers.faults import Fatal
from listbias.harness.running.threads import DaemonPool
from listbias.records import Json

Choose = Callable[..., Any]


class Raised(Fatal):
    """The function raised `error`, which its author will want to see."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"The function raised {error!r}.")
        self.error = error


class Function(Engine):
    """Calls `choose(items)`, adding `k`, `prompt`, `descriptions` and `request` if it has them."""

    def __init__(self, model: Model, choose: Choose | None = None) -> None:
        if choose is None:
            raise InputError(f"{model.id} is a Python function. Pass the function as `model`.")
        self._choose, self._threads = choose, DaemonPool()
        weakref.finalize(self, self._threads.shutdown)
        try:
            named = inspect.signature(choose).parameters
            # A `descriptions` with a default holds the user's own.
            needed = {name for name in list(named)[1:] if named[name].default is named[name].empty}
            self._wants = named.keys() & {"k", "prompt"} | needed & {"descriptions", "request"}
        except ValueError:  # a builtin such as `min`
            self._wants = set()

    def close(self) -> None:
        """End the threads on which a sync function is called."""
        self._threads.shutdown()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        with closing(self):
            yield

    async def picks(self, trial: Trial, request: Json | None = None) -> list[str] | None:
        descriptions = {item.name: item.description for item in trial.items}
        offered = {"k": trial.select, "prompt": trial.prompt, "descriptions": descriptions}
        offered["request"] = request
        call = partial(self._choose, trial.names, **{key: offered[key] for key in self._wants})
        result = call() if inspect.iscoroutinefunction(call) else await self._threads.run(call)
        result = await result if inspect.isawaitable(result) else result
        if result is None:
            return None
        if trial.rank and isinstance(result, Mapping | set | frozenset):
            raise InputError(
                f"The function returned a {type(result).__name__}, which is no ranking. Return a "
                "list of names, the best first, as in "
                "`sorted(scores, key=scores.get, reverse=True)[:k]`."
            )
        several = isinstance(result, Iterable) and not isinstance(result, str)
        return [str(pick) for pick in (result if several else [result])]

    async def answer(self, trial: Trial, ask: Ask) -> Answer:
        """The function as a method, which asks no model."""
        return Answer(await self.picks(trial))

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        try:
            picks = await self.picks(call.request.trial, call.request.body)
        except Exception as error:
            raise Raised(error) from None
        reply = Reply(json.dumps({"choices": picks}), "python", None, None, 0, 0)
        if call.request.body is not None and call.request.tools:
            reply = replace(reply, text="", tool_calls=[(pick, "{}") for pick in picks or ()])
        return json.dumps(openai_api.respond(reply)), {}
